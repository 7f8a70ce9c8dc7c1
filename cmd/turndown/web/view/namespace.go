package view

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/turndown-gitops/turndown/policies/answer"
	"github.com/turndown-gitops/turndown/policies/cause"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/policies/window"
)

const (
	maxWorkloads = 200
	maxHolds     = 20
	maxLinks     = 8
)

// Namespace is the page of one namespace. Each More counts what did not fit.
type Namespace struct {
	Summary
	// Notes add what the one sentence leaves out, and Detail is that sentence for operators.
	Notes  []string
	Detail string
	Links  []string
	// Opens is true if a visit should get an answer.
	Opens           bool
	Sleep           Offer
	Problems        Problems
	Holds           []Hold
	Needs, NeededBy Related
	Workloads       []Workload
	Schedules       []Source
	Week            Week
	Use             Use

	MoreLinks, MoreHolds, MoreWorkloads int
}

// Related are some namespaces.
type Related struct {
	// ID tells the list from others on its page.
	ID         string
	Namespaces []Relative
	// More counts those that did not fit. Hidden is true if there are some that the reader may not see.
	More   int
	Hidden bool
}

// Any reports whether there are some.
func (r Related) Any() bool { return len(r.Namespaces) > 0 || r.Hidden }

// Relative is one of them.
type Relative struct {
	Name  string
	State State
}

// Workload is one line of a namespace's workloads.
type Workload struct {
	Kind, Name string
	State      State
	Pods, Note string
}

// first returns at most limit, and how many more there are.
func first[T any](all []T, limit int) (some []T, more int) {
	return all[:min(len(all), limit)], max(0, len(all)-limit)
}

// Namespace returns false for one that does not exist. The caller has checked that the reader may see it.
func (c *Cluster) Namespace(r Reader, name string) (Namespace, bool) {
	n := c.byName[name]
	if n == nil {
		return Namespace{}, false
	}
	page := Namespace{
		Summary: c.summary(r, n, c.wakeDialog), Notes: notes(n), Detail: plain(n.Detail.For(r)), Use: c.use(r, n),
		Needs: c.related(r, "needs", n.needs), NeededBy: c.related(r, "needed-by", n.neededBy),
	}
	// The alerts have what concerns every namespace.
	page.Problems = r.problems(slices.DeleteFunc(slices.Clone(n.Causes), func(own cause.Cause) bool {
		return slices.ContainsFunc(c.notices, func(notice cause.Cause) bool { return notice.Reason == own.Reason })
	}), n.Omitted)
	if shown := page.Problems.Shown; len(shown) > 0 && shown[0].ID == page.Cause.ID {
		shown[0].Advice = "" // it stands at the top
	}
	page.Links, page.MoreLinks = first(n.links, maxLinks)
	page.Opens = page.State == Awake || page.State == Unscheduled || n.Verdict.Idle && n.Verdict.OnDemand.OnRequest
	if page.MayHold && page.CanSleep {
		page.Sleep = c.sleepDialog(r, n)
	}
	var holds []hold
	holds, page.MoreHolds = first(n.holds, maxHolds)
	for _, o := range holds {
		page.Holds = append(page.Holds, n.describe(r, o))
	}
	page.addWorkloads(r, n)
	var holidays []window.Holiday
	for _, s := range c.View.Config.Concerning(name) {
		page.Schedules = append(page.Schedules, sourceOf(s.Source))
		if slices.ContainsFunc(n.Groups, func(g *evaluate.Standing) bool { return g.Plan.Verdict.Schedule == s.Name }) {
			holidays = append(holidays, s.Holidays(r.Now, r.Now.Add(outlookLength))...)
		}
	}
	if page.CanSleep {
		page.Week = r.week(n.outlook(), Asleep, holidays)
	}
	return page, true
}

func (page *Namespace) addWorkloads(r Reader, n *namespace) {
	shown := n.Workloads
	if len(shown) > maxWorkloads {
		// What is on its way, or stuck, is what the reader came for.
		rank := func(w answer.Workload) int {
			return slices.Index([]answer.State{answer.FallingAsleep, answer.Waking, answer.NotReady}, w.State)
		}
		shown = slices.SortedStableFunc(slices.Values(shown), func(a, b answer.Workload) int { return cmp.Compare(rank(b), rank(a)) })
	}
	shown, page.MoreWorkloads = first(shown, maxWorkloads)
	for _, w := range shown {
		line := Workload{Kind: w.Kind, Name: plain(w.Name), State: states[w.State]}
		if _, sized := w.Standing.Workload.AwakeSize(); sized {
			line.Pods = fmt.Sprintf("%d of %d", w.Pods, w.WantedPods)
		}
		if w.Cause != nil {
			line.Note = plain(cmp.Or(w.Cause.Detail.For(r), w.Cause.Summary))
		} else if w.Detail.Text != n.Detail.Text {
			line.Note = plain(w.Detail.For(r))
		}
		page.Workloads = append(page.Workloads, line)
	}
}

func (c *Cluster) related(r Reader, id string, names []string) Related {
	related := Related{ID: id}
	r.Load(names)
	for _, name := range names {
		switch n := c.byName[name]; {
		case !r.Sees(name):
			related.Hidden = true
		case len(related.Namespaces) == pageSize:
			related.More++
		case n == nil:
			related.Namespaces = append(related.Namespaces, Relative{name, Unknown})
		default:
			related.Namespaces = append(related.Namespaces, Relative{name, states[n.State]})
		}
	}
	return related
}

func notes(n *namespace) (said []string) {
	if n.Asleep > 0 {
		running := slices.DeleteFunc(slices.Clone(n.Workloads), func(w answer.Workload) bool { return !w.IsLeftRunning() })
		running, more := first(running, maxListed)
		for _, w := range running {
			said = append(said, "Its part "+plain(w.Name)+" keeps running. "+w.Why)
		}
		if more > 0 {
			said = append(said, "The same goes for "+text.Count(more, "more part")+".")
		}
	}
	if n.WouldSleep > 0 {
		said = append(said, "If its trial run were real, "+text.Count(n.WouldSleep, "more part")+" would be asleep at this hour.")
	}
	return said
}
