// Package view turns each namespace's answer into what one reader is shown. It makes no request and writes no HTML.
//
// A Cluster is made once for each change, and holds everything. Its methods make the pages,
// and they alone decide what a Reader may learn: a page has no pointer back to the cluster.
package view

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/policies/answer"
	"github.com/turndown-gitops/turndown/policies/cause"
	"github.com/turndown-gitops/turndown/policies/decide"
)

// Inputs are what a Cluster is made from.
type Inputs struct {
	View    inspect.View
	Answers *answer.Answers
	// Schedules have their latest status.
	Schedules []*v1alpha1.TurndownSchedule
	// Links are the addresses that each namespace serves.
	Links map[string][]string
	// Only is set if the view has just that namespace.
	Only string
}

// Cluster is everything at one time. It never changes.
type Cluster struct {
	View inspect.View
	Only string

	// listed are the namespaces that turndown has to do with, by name. byName has the others too.
	listed    []*namespace
	names     []string
	byName    map[string]*namespace
	schedules []*schedule
	notices   []cause.Cause
}

type namespace struct {
	*answer.Answer
	team string
	// holds has the newest first.
	holds                  []hold
	needs, neededBy, links []string
	outlook                func() outlook
	// unheld is the verdict on its first group without the holds that the page could end.
	unheld func() decide.Verdict
}

type schedule struct {
	*v1alpha1.TurndownSchedule
	// compiled is nil for one that is invalid.
	compiled *decide.Schedule
	reach    []*namespace
	outlook  func() outlook
}

// NewCluster gathers what belongs to each namespace and schedule.
func NewCluster(in Inputs) *Cluster {
	cfg := in.View.Config
	c := &Cluster{View: in.View, Only: in.Only, byName: map[string]*namespace{}, notices: in.Answers.Notices()}
	unheld := sync.OnceValue(c.withoutHolds)
	for _, known := range cfg.Inputs.Namespaces {
		if name := known.Name; !known.Terminating && (in.Only == "" || in.Only == name) {
			n := &namespace{Answer: in.Answers.Of(name), team: cfg.Team(name), links: slices.Compact(slices.Sorted(slices.Values(in.Links[name])))}
			n.outlook = sync.OnceValue(func() outlook { return c.outlookOf(n) })
			n.unheld = sync.OnceValue(func() decide.Verdict { return unheld().Workload(&n.Groups[0].Workload.Object.Object, c.View.Time) })
			c.byName[name] = n
		}
	}
	byID := c.addSchedules(in.Schedules)
	for _, name := range slices.Sorted(maps.Keys(c.byName)) {
		n, concerning := c.byName[name], cfg.Concerning(name)
		for _, compiled := range concerning {
			if s := byID[compiled.Name]; s != nil && !s.IsLocal() {
				s.reach = append(s.reach, n)
			}
		}
		hasOwnCause := slices.ContainsFunc(n.Causes, func(own cause.Cause) bool { return cause.NamespaceOf(own.Object) == name })
		if n.Scheduled > 0 || hasOwnCause || len(concerning) > 0 && !cfg.Namespace(name, c.View.Time).Protected() {
			c.listed, c.names = append(c.listed, n), append(c.names, name)
			c.addNeeds(n)
		}
	}
	c.addHolds(byID)
	return c
}

func (c *Cluster) addSchedules(sources []*v1alpha1.TurndownSchedule) map[string]*schedule {
	byID := map[string]*schedule{}
	for _, source := range sources {
		s := &schedule{TurndownSchedule: source, compiled: c.View.Config.Named(source.ID())}
		s.outlook = sync.OnceValue(func() outlook { return c.forecast(c.verdictsOn(s)) })
		if n := c.byName[source.Namespace]; n != nil {
			s.reach = []*namespace{n}
		}
		byID[source.ID()], c.schedules = s, append(c.schedules, s)
	}
	slices.SortFunc(c.schedules, func(a, b *schedule) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return byID
}

func (c *Cluster) addHolds(schedules map[string]*schedule) {
	for _, o := range c.View.Config.ActiveOverrides(c.View.Time) {
		var reached []*namespace
		switch n, s := c.byName[o.Source.Namespace], schedules[o.Scope().Schedule]; {
		case o.IsBrake():
			reached = c.listed
		case s != nil:
			reached = s.reach
		case n != nil && o.Scope().Schedule == "":
			reached = []*namespace{n}
		}
		held := hold{Override: o}
		if endable(o.Source) {
			held.endBy = decide.Holder(o.Source)
		}
		for _, n := range reached {
			n.holds = append(n.holds, held)
		}
	}
}

func (c *Cluster) addNeeds(n *namespace) {
	for _, group := range n.Groups {
		for _, selecting := range group.Plan.Verdict.Selecting {
			for _, need := range selecting.Needs {
				if need.Namespace == n.Namespace || !c.View.Config.Allows(need) || slices.Contains(n.needs, need.Namespace) {
					continue
				}
				n.needs = append(n.needs, need.Namespace)
				if needed := c.byName[need.Namespace]; needed != nil {
					needed.neededBy = append(needed.neededBy, n.Namespace)
				}
			}
		}
	}
	slices.Sort(n.needs)
}

func (c *Cluster) withoutHolds() *decide.Config {
	in := c.View.Config.Inputs
	in.Overrides = slices.DeleteFunc(slices.Clone(in.Overrides), endable)
	return c.View.Config.Next(in)
}

// visible keeps the namespaces that the reader may see.
func (c *Cluster) visible(r Reader, among []*namespace) []*namespace {
	if r.SeesAll() {
		return among
	}
	return slices.DeleteFunc(slices.Clone(among), func(n *namespace) bool { return !r.Sees(n.Namespace) })
}

// Alerts are what concerns every page.
func (c *Cluster) Alerts(r Reader) (alerts []Problem) {
	cfg := c.View.Config
	for _, notice := range c.notices {
		alerts = append(alerts, r.problem(notice))
	}
	for _, o := range cfg.Overrides {
		if o.IsBrake() && r.Now.Before(o.Until) && o.Source.Namespace == cfg.Inputs.SystemNamespace {
			advice := "Nothing can sleep until then. " + quoted(o.Source.Spec.Reason)
			alerts = append(alerts, Problem{ID: "brake", Summary: r.held(o) + ".", Advice: advice})
			break
		}
	}
	// What this process cannot read says nothing of what the controller can.
	if cfg.Blocked != "" && cfg.Inputs.Unknown == "" {
		detail := "A TurndownPolicy is invalid: run turndown check."
		if cfg.Inputs.Blocked != "" {
			detail = "turndown's CRDs must be upgraded: run turndown doctor."
		}
		alerts = append(alerts, Problem{
			ID: "blocked", Summary: "Nothing goes to sleep for now, because of a mistake in the setup.",
			Advice: "Waking still works. Tell the platform team.", Detail: detail,
		})
	}
	return alerts
}
