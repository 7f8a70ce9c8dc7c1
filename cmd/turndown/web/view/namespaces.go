package view

import (
	"slices"
	"strings"

	"github.com/turndown-gitops/turndown/policies/cause"
	"github.com/turndown-gitops/turndown/policies/evaluate"
)

// Filter narrows the list of namespaces. The zero value takes all.
type Filter struct {
	Search, Team string
	State        State
	Page         int
	// Keep is listed whatever its state, since the reader has just changed that.
	Keep string
}

// Namespaces is the list of namespaces.
type Namespaces struct {
	Filter Filter
	// Visible counts those that the reader may see, whatever the filter.
	Visible int
	Chips   []Chip
	Teams   []string
	Rows    []Summary
	Paging  Paging
}

// Chip is a filter by state, with how many it would leave.
type Chip struct {
	State State
	Count int
}

// Label is the filter in words.
func (c Chip) Label() string { return c.State.Label() }

// Summary is one namespace in a few words, with what its reader can do about it.
type Summary struct {
	Name, Team string
	State      State
	Why        string
	// Cause is what keeps it from being as Why has it, if anything does.
	Cause Problem
	Next  Next
	// Ready counts those of the Wanted awake workloads that are.
	Ready, Wanted int
	// Link opens the application.
	Link string
	// CanSleep is false where no hold would change anything.
	CanSleep, MayHold bool
	Wake, Stop        Offer
	OwnHolds          string
}

// Namespaces lists those that the reader may see.
func (c *Cluster) Namespaces(r Reader, filter Filter) Namespaces {
	page := Namespaces{Filter: filter, Chips: []Chip{{}, {State: Awake}, {State: Waking}, {State: Asleep}, {State: Trouble}, {State: Mine}}}
	search := strings.ToLower(strings.TrimSpace(filter.Search))
	var found []*namespace
	r.Load(c.names)
	for _, n := range c.visible(r, c.listed) {
		page.Visible++
		if n.team != "" {
			page.Teams = append(page.Teams, n.team)
		}
		if filter.Team != "" && n.team != filter.Team || !strings.Contains(n.Namespace+" "+strings.ToLower(n.team), search) {
			continue
		}
		for i, chip := range page.Chips {
			if n.isFiled(r, chip.State) {
				page.Chips[i].Count++
			}
		}
		if n.isFiled(r, filter.State) || n.Namespace == filter.Keep {
			found = append(found, n)
		}
	}
	slices.Sort(page.Teams)
	page.Teams = slices.Compact(page.Teams)
	found, page.Paging = paginate(found, filter.Page)
	r.LoadHolds(namesOf(found))
	for _, n := range found {
		page.Rows = append(page.Rows, c.summary(r, n, c.wakeOffer))
	}
	return page
}

// SeesAny reports whether the reader's list has a namespace.
func (c *Cluster) SeesAny(r Reader) bool {
	r.Load(c.names)
	return slices.ContainsFunc(c.names, r.Sees)
}

func namesOf(namespaces []*namespace) (names []string) {
	for _, n := range namespaces {
		names = append(names, n.Namespace)
	}
	return names
}

func (n *namespace) isFiled(r Reader, under State) bool {
	switch state := states[n.State]; under {
	case "":
		return true
	case Trouble:
		return n.Troubled()
	case Mine:
		return slices.ContainsFunc(n.holds, func(o hold) bool { return !o.Asleep && r.owns(o) })
	case Awake:
		return state == Awake || state == PartlyAsleep || state == Unscheduled
	case Asleep:
		return state == Asleep || state == FallingAsleep
	default:
		return state == under
	}
}

func (c *Cluster) summary(r Reader, n *namespace, wake func(Reader, *namespace) Offer) Summary {
	s := Summary{
		Name: n.Namespace, Team: plain(n.team), State: states[n.State], Why: c.why(r, n), Next: r.next(n.NextSleep, n.NextWake),
		Ready: n.Ready, Wanted: n.WantedAwake, CanSleep: n.Scheduled > 0, MayHold: r.MayHold(n.Namespace), OwnHolds: n.ownHolds(r),
	}
	if s.Next.Verb == "" && slices.ContainsFunc(n.Groups, func(g *evaluate.Standing) bool { return g.Plan.Verdict.Idle }) {
		s.Next.Verb = wakesOnUse
	}
	if len(n.Workloads) == 0 {
		s.Next = Next{Verb: "Nothing is installed here yet"}
	}
	if len(n.Causes) > 0 {
		// That a pod is starting says no more than the state does.
		if first := n.Causes[0]; first.Level == cause.Failure || first.Level == cause.Waiting && first.Reason != cause.NotReady {
			s.Cause = r.problem(first)
			s.Cause.Summary = phrase(s.Cause.Summary)
		}
	}
	if len(n.links) > 0 {
		s.Link = n.links[0]
	}
	if s.MayHold {
		s.Stop = c.stopOffer(r, n)
	}
	if s.MayHold && s.CanSleep {
		s.Wake = wake(r, n)
	}
	return s
}
