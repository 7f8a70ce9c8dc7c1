package view

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/delivery"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/policies/window"
)

const (
	maxWorkloads = 200
	maxProblems  = 20
	maxHolds     = 50
	maxLinks     = 20
)

// Namespace is the page of one namespace.
type Namespace struct {
	Summary
	// Notes add what the one sentence leaves out.
	Notes           []string
	Problems        []Problem
	Holds           []Hold
	Needs, NeededBy Related
	Workloads       []Workload
	// MoreWorkloads counts those that did not fit.
	MoreWorkloads int
	Links         []string
	Schedules     []Source
	Week          Week
	Use           Use
}

// Hold is an override that is in force.
type Hold struct {
	Who, Reason, Scope string
	Asleep             bool
	Until              Moment
	// Holder is set if the reader may end it. Mine is true if it is theirs.
	Holder string
	Mine   bool
}

// Related are some namespaces.
type Related struct {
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

// Namespace returns false for one that does not exist. The caller has checked that the reader may see it.
func (c *Cluster) Namespace(r Reader, name string) (Namespace, bool) {
	n := c.byName[name]
	if n == nil {
		return Namespace{}, false
	}
	page := Namespace{
		Summary: c.summary(r, n), Notes: c.notes(n), Problems: r.problems(n.problems[:min(len(n.problems), maxProblems)], name),
		Needs: c.related(r, n.needs), NeededBy: c.related(r, n.neededBy), Use: c.use(r, n),
	}
	page.Links = slices.Compact(slices.Sorted(slices.Values(n.links)))
	page.Links = page.Links[:min(len(page.Links), maxLinks)]
	for _, o := range n.holds[:min(len(n.holds), maxHolds)] {
		page.Holds = append(page.Holds, r.hold(o, name))
	}
	shown := n.workloads
	if len(shown) > maxWorkloads {
		// What is on its way, or stuck, is what the reader came for.
		unsettledFirst := func(a, b workload) int { return compareBool(a.settled(), b.settled()) }
		shown = slices.SortedStableFunc(slices.Values(shown), unsettledFirst)[:maxWorkloads]
		page.MoreWorkloads = len(n.workloads) - maxWorkloads
	}
	for _, w := range shown {
		page.Workloads = append(page.Workloads, Workload{w.Workload.Kind.Kind, plain(w.Workload.Name), w.state, podsOf(w), c.noteOn(r, n, w)})
	}
	var holidays []window.Holiday
	for _, schedule := range c.View.Config.Concerning(name) {
		page.Schedules = append(page.Schedules, sourceOf(schedule.Source))
		if slices.ContainsFunc(n.verdictGroup, func(k verdictGroup) bool { return k.Plan.Verdict.Schedule == schedule.Name }) {
			holidays = append(holidays, schedule.Holidays(r.Now, r.Now.Add(outlookLength))...)
		}
	}
	if n.scheduled > 0 {
		page.Week = r.week(n.outlook(), holidays)
	}
	return page, true
}

func (w workload) settled() bool {
	return w.state != Trouble && w.state != Waking && w.state != FallingAsleep
}

func (r Reader) hold(o *decide.Override, namespace string) Hold {
	source := o.Source
	hold := Hold{
		Who: r.holder(o), Reason: plain(source.Spec.Reason), Asleep: o.Asleep, Until: r.At(o.Until),
		Scope: plain(inspect.DescribeWorkloads(source.Spec.Workloads)), Mine: decide.Holder(source) == r.Name,
	}
	switch {
	case o.IsBrake():
		hold.Scope = "the whole cluster"
	case o.Scope().Schedule != "":
		hold.Scope = "schedule " + o.Scope().Schedule
	case delivery.OwnedByGit(source):
		hold.Who += " (from Git)"
	}
	if endable(o) && (hold.Mine && r.MayHold(namespace) || !hold.Mine && r.MayEnd(namespace)) {
		hold.Holder = decide.Holder(source)
	}
	return hold
}

func (c *Cluster) related(r Reader, names []string) (related Related) {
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
			related.Namespaces = append(related.Namespaces, Relative{name, n.state})
		}
	}
	return related
}

func (c *Cluster) notes(n *namespace) (notes []string) {
	dry := c.View.DryRun()
	if dry == nil {
		return notes
	}
	would := 0
	for _, w := range n.workloads {
		if !w.Plan.Verdict.Asleep && dry.Verdict(w.Workload.Object, c.View.Time).Asleep {
			would++
		}
	}
	if would > 0 {
		notes = append(notes, "If the dry runs were real, "+text.Count(would, "more workload")+" would be asleep at this hour.")
	}
	return notes
}

func podsOf(w workload) string {
	o := w.Workload.Object
	size, sized := o.AwakeSize()
	switch {
	case !sized:
		return ""
	case o.Record != nil:
		return fmt.Sprintf("%d of %d", o.Pods.Running, size)
	}
	return fmt.Sprintf("%d of %d", o.Pods.Ready, o.Pods.Wanted)
}

// noteOn says what the namespace's own sentence does not: why a workload differs from the rest, or is not there yet.
func (c *Cluster) noteOn(r Reader, n *namespace, w workload) string {
	verdict, step := w.Plan.Verdict, w.Plan.Step
	if w.state == Trouble {
		name := w.Workload.String()
		index := slices.IndexFunc(n.problems, func(p v1alpha1.Problem) bool { return p.Object == name })
		return cmp.Or(r.problems(n.problems[index:index+1], n.name)...).Message
	}
	switch {
	case verdict.Reason == evaluate.ReasonDelegated, w.state == Unscheduled:
		return c.why(r, n, verdict)
	case w.state == Waking && w.Step.Unwritten && !n.starting.none():
		return "It waits for " + n.starting.describe(r) + "."
	case w.Step.Cause != "":
		return Sentence(r.Tell(w.Step.Cause, "it waits for something in another namespace"))
	case step.State == sleeprule.Reprieved && !step.Until.IsZero():
		return "It was started during the sleep, so it runs until " + r.At(step.Until).Text + "."
	case step.State == sleeprule.Reprieved, step.State == sleeprule.Contested:
		return "It was started during the sleep, and is left running."
	case verdict.Asleep && w.state == Awake:
		return "It stays awake while no sleep may start."
	case verdict.Message != n.verdictGroup[0].Plan.Verdict.Message:
		return c.why(r, n, verdict)
	}
	return ""
}
