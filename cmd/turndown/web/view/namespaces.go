package view

import (
	"cmp"
	"slices"
	"strings"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/delivery"
)

// Filter narrows the list of namespaces. The zero value takes all.
type Filter struct {
	Search, Team string
	State        State
	Page         int
}

// Namespaces is the list of namespaces.
type Namespaces struct {
	Filter Filter
	// Visible counts those that the reader may see, whatever the filter.
	Visible int
	// Matching counts those that the search and the team leave, in any state.
	Matching int
	Counts   []StateCount
	Teams    []string
	Rows     []Summary
	Paging   Paging
}

// StateCount is how many namespaces a filter by state would leave.
type StateCount struct {
	State State
	Count int
}

// Summary is one namespace in a few words, with what its reader can do about it.
type Summary struct {
	Name, Team string
	State      State
	Why        string
	// Trouble is its first failure.
	Trouble Problem
	Next    Next
	// Ready counts those of the Wanted awake workloads that are.
	Ready, Wanted int
	// Starting is what its wake waits for outside the cluster.
	Starting string

	// CanSleep is false where no hold would change anything.
	CanSleep, MayHold bool
	// Sleeping is true if some of it is wanted asleep, and Extendable if it is awake until some time.
	Sleeping, Extendable bool
	// Held is true if the reader has a hold to let go of.
	Held bool
}

// Namespaces lists those that the reader may see.
func (c *Cluster) Namespaces(r Reader, filter Filter) Namespaces {
	page := Namespaces{Filter: filter, Counts: []StateCount{{State: Awake}, {State: Waking}, {State: Asleep}, {State: Trouble}}}
	search := strings.ToLower(strings.TrimSpace(filter.Search))
	var found []*namespace
	for _, n := range c.visible(r, c.listed) {
		if page.Visible++; n.team != "" {
			page.Teams = append(page.Teams, n.team)
		}
		if filter.Team != "" && n.team != filter.Team || !strings.Contains(n.name, search) && !strings.Contains(strings.ToLower(n.team), search) {
			continue
		}
		page.Matching++
		filed := n.state.filed()
		page.Counts[slices.IndexFunc(page.Counts, func(c StateCount) bool { return c.State == filed })].Count++
		if filter.State == "" || filter.State == filed {
			found = append(found, n)
		}
	}
	slices.Sort(page.Teams)
	page.Teams = slices.Compact(page.Teams)
	found, page.Paging = paginate(found, filter.Page)
	for _, n := range found {
		page.Rows = append(page.Rows, c.summary(r, n))
	}
	return page
}

func (c *Cluster) visible(r Reader, among []*namespace) []*namespace {
	if r.SeesAll() {
		return among
	}
	r.Load(c.names)
	return slices.DeleteFunc(slices.Clone(among), func(n *namespace) bool { return !r.Sees(n.name) })
}

func (c *Cluster) summary(r Reader, n *namespace) Summary {
	s := Summary{
		Name: n.name, Team: plain(n.team), State: n.state, Next: r.next(n.nextSleep, n.nextWake), Ready: n.ready, Wanted: n.wantedAwake,
		CanSleep: n.scheduled > 0, MayHold: r.MayHold(n.name), Sleeping: n.wantedAwake < n.scheduled, Extendable: !n.nextSleep.IsZero(),
		Held: slices.ContainsFunc(n.holds, func(o *decide.Override) bool { return endable(o) && decide.Holder(o.Source) == r.Name }),
	}
	if s.Next.Verb == "" && slices.ContainsFunc(n.verdictGroup, func(k verdictGroup) bool { return k.Plan.Verdict.Idle }) {
		s.Next.Verb = wakesOnUse
	}
	if n.state == Waking {
		s.Starting = n.starting.describe(r)
	}
	if n.state == Trouble {
		s.Trouble = cmp.Or(r.problems(n.problems[:1], n.name)...)
	}
	switch cfg := c.View.Config; {
	case len(n.verdictGroup) > 0:
		s.Why = c.why(r, n, n.verdictGroup[0].Plan.Verdict)
	case len(cfg.Reaching(n.name)) == 0 && len(cfg.Concerning(n.name)) > 0:
		s.Why = "Only a dry run selects it, so nothing here sleeps."
	case len(cfg.Reaching(n.name)) == 0 || cfg.Namespace(n.name, c.View.Time).Protected():
		s.Why = c.why(r, n, cfg.Namespace(n.name, c.View.Time))
	default:
		s.Why = "It has no workload that could sleep."
	}
	return s
}

// endable is false for a hold that reaches other namespaces too, that Git would bring back, or that has no holder to end it by.
func endable(o *decide.Override) bool {
	return o.Scope().Schedule == "" && decide.Holder(o.Source) != "" && !delivery.OwnedByGit(o.Source)
}

// Alerts are what concerns every page.
func (c *Cluster) Alerts(r Reader) (alerts []string) {
	for _, o := range c.View.Config.Overrides {
		if o.IsBrake() && r.Now.Before(o.Until) && o.Source.Namespace == c.View.Config.Inputs.SystemNamespace {
			alerts = append(alerts, r.held(o)+" Nothing sleeps until "+r.At(o.Until).Text+".")
			break
		}
	}
	// What this process cannot read says nothing of what the controller can.
	if cfg := c.View.Config; cfg.Blocked != "" && cfg.Inputs.Unknown == "" {
		alert := "No sleep starts while a policy is invalid. Ask the platform team to run turndown check."
		if cfg.Inputs.Blocked != "" {
			alert = "No sleep starts until turndown's CRDs are upgraded. Ask the platform team to run turndown doctor."
		}
		alerts = append(alerts, alert)
	}
	return alerts
}
