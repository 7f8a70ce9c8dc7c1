package answer

import (
	"cmp"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/policies/cause"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/window"
)

// group is the scheduled workloads whose verdicts agree at all times.
type group struct {
	*evaluate.Standing
	count int
	// first is when their verdict next turns, and second when it turns back.
	first, second time.Time
}

func (a *Answers) answer(namespace string) *Answer {
	s, standings := a.evaluation, a.tracker.Standings(namespace)
	slices.SortFunc(standings, func(x, y evaluate.Standing) int {
		return cmp.Or(cmp.Compare(x.Workload.Name, y.Workload.Name), cmp.Compare(x.Workload.Kind.Kind, y.Workload.Kind.Kind))
	})
	answer, outside := &Answer{Namespace: namespace, Workloads: make([]Workload, len(standings))}, a.outside(namespace)
	var holdUp *cause.Cause
	if len(outside) > 0 && outside[0].Level != cause.Warning {
		holdUp = &outside[0]
	}
	var groups []*group
	for i := range standings {
		w := a.workload(&standings[i], holdUp)
		if isScheduled(w.Standing) {
			index := slices.IndexFunc(groups, func(g *group) bool { return g.Kin == w.Standing.Kin })
			if index < 0 {
				index, groups = len(groups), append(groups, a.newGroup(w.Standing))
			}
			groups[index].count++
			answer.count(w)
			w.Next = answer.foresee(w, groups[index])
		} else if w.IsLeftRunning() {
			answer.LeftRunning++
		}
		if dry := s.DryRun(); dry != nil && !w.Standing.Plan.Verdict.Asleep && dry.Verdict(w.Standing.Workload.Object, s.Time).Asleep {
			answer.WouldSleep++
		}
		answer.Workloads[i] = w
	}
	answer.State = answer.state()
	answer.setGrounds(s, groups)
	answer.setCauses(outside, a.told[namespace])
	if summary := a.facts.Summaries[namespace]; summary != nil {
		answer.Omitted = int(summary.Omitted)
	}
	return answer
}

// outside lists what holds a namespace up from beyond its workloads. Where the reader's own evaluation
// finds as much as the controller has told, it is taken instead, since it has the names that a summary lacks.
func (a *Answers) outside(namespace string) []cause.Cause {
	own := append(a.inquiry.Support(namespace), a.inquiry.Undeclared(namespace)...)
	if silence, is := a.silence(namespace); is {
		own = append(own, silence)
	}
	if refusal, is := a.refusal(); is && len(a.evaluation.Config.Concerning(namespace)) > 0 {
		own = append(own, refusal)
	}
	if cfg := a.evaluation.Config; cfg.Blocked != "" && cfg.Namespace(namespace, a.evaluation.Time).Asleep {
		detail := cause.Message{Text: "no sleep starts while " + cfg.Blocked, Private: true}
		own = append(own, cause.New(cause.SleepBlocked, cause.Warning, cause.Namespace(namespace), detail))
	}
	var told []cause.Cause
	for _, c := range a.told[namespace] {
		same := func(other cause.Cause) bool {
			return other.Reason == c.Reason && (other.Root == c.Root || c.Root == "")
		}
		if c.IsOutside() && !slices.ContainsFunc(own, same) {
			told = append(told, c)
		}
	}
	all := slices.SortedFunc(slices.Values(append(own, told...)), cause.Compare)
	// A need whose root is known says all that a mere wait for it would.
	rooted := slices.ContainsFunc(all, func(c cause.Cause) bool { return c.Root != "" })
	return slices.DeleteFunc(all, func(c cause.Cause) bool { return rooted && c.Reason == cause.NeedNotReady && c.Root == "" })
}

// isScheduled takes in a sleeping workload whose schedule has let go of it, since that is about to be woken.
func isScheduled(standing *evaluate.Standing) bool {
	verdict := standing.Plan.Verdict
	if verdict.Reason == evaluate.ReasonDelegated || verdict.Reason == evaluate.ReasonLeftFlux {
		return false
	}
	return !verdict.Protected() && len(verdict.Selecting) > 0 || standing.Workload.Record != nil
}

// workload takes what holds up the namespace, if anything does, for the cause of a write that has none of its own.
func (a *Answers) workload(standing *evaluate.Standing, holdUp *cause.Cause) Workload {
	o, verdict := standing.Workload, standing.Plan.Verdict
	w := Workload{
		Kind: o.Kind.Kind, Name: o.Name, State: Unscheduled, Grounds: groundsOf(verdict),
		Pods: o.Pods.Ready, WantedPods: o.Pods.Wanted, Standing: standing,
	}
	if size, sized := o.AwakeSize(); sized && o.Record != nil {
		w.Pods, w.WantedPods = o.Pods.Running, size
	}
	switch {
	case isScheduled(standing):
		w.Cause = a.inquiry.Of(o, standing.Plan)
		writing := standing.Plan.Step.Action == sleeprule.Wake || standing.Plan.Step.Action == sleeprule.Sleep
		if writing && holdUp != nil && (w.Cause == nil || w.Cause.Reason == cause.InLine) {
			w.Cause = holdUp
		}
		w.State = a.stateOf(w)
		if c := w.Cause; w.State == NotReady && c != nil && c.Reason == cause.NotReady {
			w.Cause = new(cause.New(c.Reason, cause.Failure, c.Object, c.Detail))
		}
	case verdict.Reason == evaluate.ReasonLeftFlux, verdict.Reason == evaluate.ReasonDelegated && o.Pods.Running == 0:
		w.State = Asleep
	case verdict.Reason == evaluate.ReasonDelegated:
		w.State = Awake
	}
	return w
}

// stateOf goes by nothing that a process remembers, so that all of them agree.
func (a *Answers) stateOf(w Workload) State {
	plan, step := w.Standing.Plan, w.Standing.Step
	failed := w.Cause != nil && w.Cause.Level == cause.Failure
	if plan.Verdict.Asleep {
		switch {
		case plan.Step.State == sleeprule.Asleep && step.Cause == "":
			return Asleep
		case step.Cause == "", w.Cause != nil && w.Cause.Reason == cause.GracePeriod:
			return Awake
		// Only the controller knows of a local volume, and whether the namespace has been watched for long enough.
		case step.Unwritten && (plan.Verdict.Idle || w.Cause != nil && w.Cause.Level != cause.Waiting):
			return Awake
		}
		return FallingAsleep
	}
	o := w.Standing.Workload
	unwritten := o.Record != nil || o.RecordErr != nil
	switch {
	case !unwritten && a.evaluation.NotReady(o.Object) == "":
		return Awake
	case failed:
		return NotReady
	case unwritten, o.Pods.Stale, a.now.Sub(plan.Verdict.Since) < decide.DefaultStepTimeout, w.Cause.Reason != cause.NotReady:
		return Waking
	case o.Pods.Ready > 0: // it is being updated or scaled, and nothing says that that fails
		return Awake
	}
	return NotReady
}

func (a *Answers) newGroup(standing *evaluate.Standing) *group {
	s, g := a.evaluation, &group{Standing: standing}
	after := func(t time.Time) time.Time {
		if t.IsZero() {
			return t
		}
		return NextChange(func(t time.Time) decide.Verdict { return s.Verdict(standing.Workload.Object, t) }, t).UTC()
	}
	g.first = after(s.Time)
	g.second = after(g.first)
	return g
}

func (answer *Answer) count(w Workload) {
	answer.Scheduled++
	// One that is due to wake still sleeps.
	if w.State == Asleep || w.Standing.Workload.Sleeps() {
		answer.Asleep++
	}
	if !w.Standing.Plan.Verdict.Asleep {
		answer.WantedAwake++
		if w.State == Awake && (w.Cause == nil || !cause.IsOfPods(w.Cause.Reason)) {
			answer.Ready++
		}
	}
}

// foresee adds a workload's next sleep and wake to the namespace's, and returns the first of them.
func (answer *Answer) foresee(w Workload, g *group) time.Time {
	sleep, wake := g.first, g.second
	if w.Standing.Plan.Verdict.Asleep {
		sleep, wake = wake, sleep
		switch c := w.Cause; {
		case w.State != Awake:
		case c != nil && !c.Until.IsZero() && (wake.IsZero() || c.Until.Before(wake)):
			sleep = c.Until.UTC()
		default:
			wake = time.Time{} // as things stand, it runs through this sleep
		}
	}
	answer.NextSleep, answer.NextWake = window.Soonest(answer.NextSleep, sleep), window.Soonest(answer.NextWake, wake)
	return window.Soonest(sleep, wake)
}

func (answer *Answer) state() State {
	has := func(state State) bool {
		return slices.ContainsFunc(answer.Workloads, func(w Workload) bool { return w.State == state && isScheduled(w.Standing) })
	}
	for _, state := range []State{NotReady, Waking, FallingAsleep} {
		if has(state) {
			return state
		}
	}
	switch asleep := has(Asleep); {
	case answer.Scheduled == 0:
		return Unscheduled
	case asleep && has(Awake):
		return PartlyAsleep
	case asleep:
		return Asleep
	}
	return Awake
}

func (answer *Answer) setGrounds(s *evaluate.Evaluation, groups []*group) {
	weight := func(g *group) int {
		if g.Plan.Verdict.Asleep {
			return g.count - answer.Scheduled
		}
		return g.count
	}
	slices.SortStableFunc(groups, func(x, y *group) int { return cmp.Compare(weight(y), weight(x)) })
	for _, g := range groups {
		answer.Groups = append(answer.Groups, g.Standing)
	}
	switch {
	case len(groups) > 0:
		answer.Verdict = groups[0].Plan.Verdict
	case len(answer.Workloads) > 0:
		answer.Verdict = answer.Workloads[0].Standing.Plan.Verdict
	default: // it has no workload yet, so its hours speak for it
		answer.Verdict = s.Config.Namespace(answer.Namespace, s.Time)
		if answer.Verdict.Asleep {
			answer.State = Asleep
		} else if answer.Verdict.Schedule != "" {
			answer.State = Awake
		}
	}
	answer.Grounds = groundsOf(answer.Verdict)
	if use := s.Config.Inputs.Use[answer.Namespace]; answer.Reason == decide.ReasonInUse && use.By != "" {
		answer.Detail = cause.OfUse(answer.Namespace, use)
	}
	hasDryRun := len(s.Config.Concerning(answer.Namespace)) > len(s.Config.Reaching(answer.Namespace))
	if answer.State == Unscheduled && hasDryRun {
		answer.State, answer.Why = Awake, "Its schedule is only being tried out, so nothing sleeps yet."
	}
}

func (answer *Answer) setCauses(outside, told []cause.Cause) {
	moving := answer.State == NotReady || answer.State == Waking || answer.State == FallingAsleep
	for _, c := range outside {
		switch {
		case moving:
		case c.Level == cause.Waiting:
			continue
		case c.Reason == cause.NeedNotReady: // the namespace is up all the same
			c.Level = cause.Warning
		}
		answer.Causes = append(answer.Causes, c)
	}
	explained := map[string]bool{}
	for _, w := range answer.Workloads {
		if c := w.Cause; c != nil && !c.IsOutside() {
			explained[c.Object+c.Reason], answer.Causes = true, append(answer.Causes, *c)
		}
	}
	for _, c := range told {
		if !c.IsOutside() && !cause.IsOfPods(c.Reason) && c.Reason != cause.GracePeriod && !explained[c.Object+c.Reason] {
			answer.Causes = append(answer.Causes, c)
		}
	}
	slices.SortFunc(answer.Causes, cause.Compare)
	switch {
	case answer.Troubled(), len(answer.Causes) > 0 && answer.Causes[0].Reason == cause.ControllerStopped:
		answer.Advice = answer.Causes[0].Advice
	case answer.State == Waking:
		answer.Advice = "Wait for it to start."
	case answer.Asleep > 0 || answer.State == FallingAsleep:
		answer.Advice = AdviceToWake
	}
}

// NextChange is decide.NextChange with less patience for what may be awake for ever: a workload that no schedule
// gives hours, or one that is needed. That has an edge at each of its users' edges, and each costs a pass over the cluster.
func NextChange(verdictAt func(time.Time) decide.Verdict, from time.Time) time.Time {
	const fewEdges, horizon = 20, 8 * 24 * time.Hour
	edges := 0
	return decide.NextChange(func(t time.Time) decide.Verdict {
		verdict := verdictAt(t)
		endless := verdict.NeededBy != nil || !verdict.Asleep && !slices.ContainsFunc(verdict.Selecting, (*decide.Schedule).GivesHours)
		edges++
		if endless && edges > fewEdges && t.Sub(from) > horizon {
			verdict.Until = time.Time{}
		}
		return verdict
	}, from)
}
