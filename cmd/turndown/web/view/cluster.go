// Package view turns an evaluation into what one reader is shown. It makes no request and writes no HTML.
//
// A Cluster is made once for each change, and holds everything. Its methods make the pages,
// and they alone decide what a Reader may learn: a page has no pointer back to the cluster.
package view

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/policies/answer"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/window"
)

const (
	// controllerTimeout is how long wakes may be due, with none made, before the page says that nobody makes them.
	controllerTimeout = 45 * time.Second
	// horizon is how far ahead a change is worth telling of.
	horizon = 366 * 24 * time.Hour
)

// Inputs are what a Cluster is made from.
type Inputs struct {
	View inspect.View
	// Schedules have their latest status.
	Schedules []*v1alpha1.TurndownSchedule
	// Problems are those that the controller has told each namespace of.
	Problems map[string][]v1alpha1.Problem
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
	schedules []*v1alpha1.TurndownSchedule
	// reach has each schedule's namespaces.
	reach map[string][]*namespace
	// due counts the wakes that wait for nothing but the controller. It has not fallen since dueSince.
	due      int
	dueSince time.Time
}

type namespace struct {
	name, team string
	state      State
	workloads  []workload
	// verdictGroup has one of each kind of scheduled workload, the most numerous of the awake ones first.
	verdictGroup           []verdictGroup
	scheduled, asleep      int
	wantedAwake, ready     int
	nextSleep, nextWake    time.Time
	problems               []v1alpha1.Problem
	holds                  []*decide.Override
	needs, neededBy, links []string
	// starting is what its wake waits for outside the cluster.
	starting starting
	// due counts its wakes that wait for nothing but the controller.
	due     int
	outlook func() outlook
}

type workload struct {
	*evaluate.Standing
	state State
}

type verdictGroup struct {
	*evaluate.Standing
	count int
}

// NewCluster sums up every namespace. previous may be nil.
func NewCluster(in Inputs, previous *Cluster) *Cluster {
	cfg := in.View.Config
	c := &Cluster{View: in.View, Only: in.Only, byName: map[string]*namespace{}, reach: map[string][]*namespace{}}
	c.schedules = slices.SortedFunc(slices.Values(in.Schedules), func(a, b *v1alpha1.TurndownSchedule) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	for _, known := range cfg.Inputs.Namespaces {
		if !known.Terminating && (in.Only == "" || in.Only == known.Name) {
			c.byName[known.Name] = &namespace{name: known.Name, team: cfg.Team(known.Name), links: in.Links[known.Name]}
		}
	}
	c.addProblems(in)
	c.addReach()
	c.addHolds()
	c.addStarting()
	tracker := in.View.Tracker()
	for name, n := range c.byName {
		c.sumUp(n, tracker.Standings(name))
		if n.scheduled > 0 || len(n.problems) > 0 || len(cfg.Concerning(name)) > 0 && !cfg.Namespace(name, in.View.Time).Protected() {
			c.listed = append(c.listed, n)
		}
	}
	slices.SortFunc(c.listed, func(a, b *namespace) int { return cmp.Compare(a.name, b.name) })
	for _, n := range c.listed {
		c.names = append(c.names, n.name)
		c.addNeeds(n)
	}
	c.noteSilence(previous)
	return c
}

// addProblems takes the controller's word, since only it knows of a write that failed, and of the clouds.
func (c *Cluster) addProblems(in Inputs) {
	type key struct{ namespace, object, reason string }
	seen := map[key]bool{}
	add := func(name string, problem v1alpha1.Problem) {
		if n, k := c.byName[name], (key{name, problem.Object, problem.Reason}); n != nil && !seen[k] {
			seen[k], n.problems = true, append(n.problems, problem)
		}
	}
	for name, problems := range in.Problems {
		for _, problem := range problems {
			add(name, problem)
		}
	}
	for _, schedule := range c.schedules {
		for _, problem := range schedule.Status.Problems {
			add(evaluate.NamespaceOf(problem), problem)
		}
	}
}

func (c *Cluster) addReach() {
	for _, schedule := range c.schedules {
		if n := c.byName[schedule.Namespace]; n != nil {
			c.reach[schedule.ID()] = []*namespace{n}
		}
	}
	for name, n := range c.byName {
		for _, schedule := range c.View.Config.Concerning(name) {
			if !schedule.Source.IsLocal() {
				c.reach[schedule.Name] = append(c.reach[schedule.Name], n)
			}
		}
	}
	for _, reached := range c.reach {
		slices.SortFunc(reached, func(a, b *namespace) int { return cmp.Compare(a.name, b.name) })
	}
}

func (c *Cluster) addHolds() {
	for _, o := range c.View.Config.ActiveOverrides(c.View.Time) {
		for _, n := range c.reach[o.Scope().Schedule] {
			n.holds = append(n.holds, o)
		}
		if n := c.byName[o.Source.Namespace]; n != nil && o.Scope().Schedule == "" {
			n.holds = append(n.holds, o)
		}
		if o.IsBrake() {
			for _, n := range c.byName {
				n.holds = append(n.holds, o)
			}
		}
	}
}

func (c *Cluster) addNeeds(n *namespace) {
	for _, k := range n.verdictGroup {
		for _, schedule := range k.Plan.Verdict.Selecting {
			for _, need := range schedule.Needs {
				if need.Namespace == n.name || !c.View.Config.Allows(need) || slices.Contains(n.needs, need.Namespace) {
					continue
				}
				if n.needs = append(n.needs, need.Namespace); c.byName[need.Namespace] != nil {
					c.byName[need.Namespace].neededBy = append(c.byName[need.Namespace].neededBy, n.name)
				}
			}
		}
	}
	slices.Sort(n.needs)
}

func (c *Cluster) sumUp(n *namespace, standings []evaluate.Standing) {
	slices.SortFunc(standings, func(a, b evaluate.Standing) int {
		return cmp.Or(cmp.Compare(a.Workload.Name, b.Workload.Name), cmp.Compare(a.Workload.Kind.Kind, b.Workload.Kind.Kind))
	})
	var moving State
	n.workloads = make([]workload, len(standings))
	for i := range standings {
		w := workload{&standings[i], c.stateOf(&standings[i], n.problems)}
		if n.workloads[i] = w; w.state == Unscheduled {
			continue
		}
		n.count(w)
		if w.state == Waking || w.state == FallingAsleep && moving == "" {
			moving = w.state
		}
		if w.state == Waking && w.Step.Unwritten && w.Plan.Waiting == "" && n.starting.none() {
			n.due++
		}
	}
	c.due += n.due
	slices.SortFunc(n.problems, evaluate.CompareProblems)
	slices.SortStableFunc(n.verdictGroup, func(a, b verdictGroup) int {
		return cmp.Or(compareBool(a.Plan.Verdict.Asleep, b.Plan.Verdict.Asleep), cmp.Compare(b.count, a.count))
	})
	switch {
	case len(n.problems) > 0 && !n.problems[0].Warning:
		n.state = Trouble
	case moving != "":
		n.state = moving
	case n.asleep == 0:
		n.state = Awake
	case n.asleep < n.scheduled:
		n.state = PartlyAsleep
	default:
		n.state = Asleep
	}
	for _, k := range n.verdictGroup {
		switch next := c.nextChange(c.verdictsOn(k.Workload)); {
		case k.Plan.Verdict.Asleep:
			n.nextWake = window.Soonest(n.nextWake, next)
		default:
			n.nextSleep = window.Soonest(n.nextSleep, next)
		}
	}
	n.outlook = sync.OnceValue(func() outlook { return c.outlookOf(n) })
}

func (n *namespace) count(w workload) {
	if n.scheduled++; w.state == Asleep {
		n.asleep++
	}
	if !w.Plan.Verdict.Asleep {
		if n.wantedAwake++; w.Step.Cause == "" {
			n.ready++
		}
	}
	if index := slices.IndexFunc(n.verdictGroup, func(k verdictGroup) bool { return k.Kin == w.Kin }); index >= 0 {
		n.verdictGroup[index].count++
	} else {
		n.verdictGroup = append(n.verdictGroup, verdictGroup{w.Standing, 1})
	}
}

// noteSilence names the one failure that no controller can: that there is none.
func (c *Cluster) noteSilence(previous *Cluster) {
	if c.dueSince = c.View.Time; previous != nil && previous.due > 0 && c.due >= previous.due {
		c.dueSince = previous.dueSince
	}
	if c.View.Time.Sub(c.dueSince) <= controllerTimeout {
		return
	}
	for _, n := range c.listed {
		if n.due > 0 {
			n.state, n.problems = Trouble, slices.Insert(n.problems, 0, v1alpha1.Problem{
				Reason: "ControllerSilent", Message: "it should be waking, but the controller has not acted: ask the platform team to run turndown doctor",
			})
		}
	}
}

func (c *Cluster) stateOf(s *evaluate.Standing, problems []v1alpha1.Problem) State {
	verdict := s.Plan.Verdict
	if (verdict.Protected() || len(verdict.Selecting) == 0) && s.Workload.Record == nil {
		return Unscheduled
	}
	excused := false
	if len(problems) > 0 {
		name := s.Workload.String()
		for _, problem := range problems {
			if problem.Object == name && !problem.Warning {
				return Trouble
			}
			excused = excused || problem.Object == name
		}
	}
	// This process may have started after the wake did, or have missed the moment before the write.
	justWoken := c.View.Time.Sub(verdict.Since) < decide.DefaultStepTimeout
	switch pending := s.Step.Cause != ""; {
	case verdict.Asleep && pending:
		return FallingAsleep
	case verdict.Asleep && s.Plan.Step.State == sleeprule.Asleep:
		return Asleep
	case s.Step.Unwritten, pending && !excused && (justWoken || c.View.Recovering(s.Workload.Object)):
		return Waking
	}
	return Awake
}

type verdicts func(time.Time) decide.Verdict

func (c *Cluster) verdictsOn(w evaluate.Workload) verdicts {
	return func(t time.Time) decide.Verdict { return c.View.Verdict(w.Object, t) }
}

func (c *Cluster) nextChange(verdictAt verdicts) time.Time {
	if next := answer.NextChange(verdictAt, c.View.Time); next.Before(c.View.Time.Add(horizon)) {
		return next
	}
	return time.Time{}
}

// AwakeUntil returns when a namespace next starts to sleep, if it is awake and will.
func (c *Cluster) AwakeUntil(name string) time.Time {
	if n := c.byName[name]; n != nil {
		return n.nextSleep
	}
	return time.Time{}
}

// ReasonOf returns why someone holds a namespace awake, if they do and have said.
func (c *Cluster) ReasonOf(name, holder string) string {
	if n := c.byName[name]; n != nil {
		for _, o := range n.holds {
			if endable(o) && !o.Asleep && decide.Holder(o.Source) == holder {
				return o.Source.Spec.Reason
			}
		}
	}
	return ""
}

// Has reports whether an override is in force.
func (c *Cluster) Has(namespace, override string) bool {
	n := c.byName[namespace]
	return n != nil && slices.ContainsFunc(n.holds, func(o *decide.Override) bool { return o.Source.Name == override })
}

func compareBool(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}
