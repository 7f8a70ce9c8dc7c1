package evaluate

import (
	"cmp"
	"slices"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/cause"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
)

// Inquiry follows what is not as wanted to its root. It is not safe for concurrent use.
type Inquiry struct {
	evaluation *Evaluation
	// told lists what the controller has said of a namespace.
	told func(namespace string) []cause.Cause
	// roots has why each need is not met, or nil for one that is.
	roots map[decide.NeedTarget]*cause.Cause
	// undeclared goes by namespace. It is nil until it is first asked for.
	undeclared map[string][]cause.Cause
}

// Inquire returns an inquiry that adds to the evaluation what the controller has told each namespace.
// Outside the controller, that is all that is known of pods, failed writes and clouds.
func (e *Evaluation) Inquire(told func(namespace string) []cause.Cause) *Inquiry {
	return &Inquiry{evaluation: e, told: told, roots: map[decide.NeedTarget]*cause.Cause{}}
}

// Of returns why a workload is not as wanted, or nil if it is, or if only its write is due.
func (q *Inquiry) Of(w Workload, plan Plan) *cause.Cause {
	s, object, unready := q.evaluation, w.String(), ""
	if !plan.Verdict.Asleep && w.Record == nil {
		unready = s.NotReady(w.Object)
	}
	var found []cause.Cause
	if problem := problemOf(w, plan.Verdict, plan.Step); problem != nil {
		problem := *problem
		problem.Object = object
		found = append(found, cause.OfProblem(problem))
	}
	for _, c := range q.told(w.Namespace) {
		// What was told of its pods may be a moment behind them.
		if c.Object == object && (unready != "" || !cause.IsOfPods(c.Reason)) {
			found = append(found, c)
		}
	}
	switch {
	case unready != "":
		if trouble, known := s.trouble(w.Object); known {
			found = append(found, causeOf(w, trouble))
		}
		found = append(found, cause.New(cause.NotReady, cause.Waiting, object, cause.About(w.Namespace, unready)))
	case plan.Waiting != "":
		found = append(found, inLine(object, plan))
	case plan.Step.State == sleeprule.Reprieved:
		found = append(found, gracePeriod(w, plan.Step))
	}
	if len(found) == 0 {
		return nil
	}
	return new(slices.MinFunc(found, cause.Compare))
}

func causeOf(w Workload, trouble placement.Trouble) cause.Cause {
	level := cause.Failure
	if trouble.Passing {
		level = cause.Waiting
	}
	return cause.New(trouble.Reason, level, w.String(), cause.About(w.Namespace, trouble.Words))
}

func inLine(object string, plan Plan) cause.Cause {
	return cause.New(cause.InLine, cause.Waiting, object, cause.Message{Text: "it waits for " + plan.Waiting, Private: true})
}

func gracePeriod(w Workload, step sleeprule.Step) cause.Cause {
	c := cause.New(cause.GracePeriod, cause.Waiting, w.String(), cause.About(w.Namespace, "it was created or raised in mid-sleep"))
	c.Until = step.Until
	return c
}

// Support lists what holds a namespace up from outside it: pools, databases, needs, and others whose turn comes first.
func (q *Inquiry) Support(namespace string) (found []cause.Cause) {
	s, object := q.evaluation, cause.Namespace(namespace)
	n := s.relations.namespaceResult(namespace)
	waking := len(n.wakes) > 0
	for _, need := range q.unmetNeeds(n) {
		if c := q.needCause(namespace, need); waking || c.Level == cause.Failure {
			found = append(found, c)
		}
	}
	ordered := s.Config.HasNeeds()
	for _, schedule := range s.Config.Reaching(namespace) {
		t := s.bySchedule[schedule.Name]
		ordered = ordered || len(schedule.Order) > 0
		if !waking {
			continue
		}
		for _, pool := range t.wakingPools {
			detail := cause.Message{Text: "it waits for node pool " + pool.Status.Name, Private: true}
			found = append(found, cause.New(cause.PoolStarting, cause.Waiting, object, detail))
		}
		if t.awaitsDatabase(s.Time) {
			detail := cause.Message{Text: "it waits for database " + t.wakingDatabase, Private: true}
			found = append(found, cause.New(cause.DatabaseStarting, cause.Waiting, object, detail))
		}
	}
	if len(found) > 0 || !ordered {
		return found
	}
	// Without this, a team would take a wait for another namespace for a controller that does not act.
	for _, due := range n.due {
		if plan := s.Plan(n.workloads[due.index], s.Time); plan.Waiting != "" {
			return []cause.Cause{inLine(object, plan)}
		}
	}
	return nil
}

// unmetNeeds lists the needs, in other namespaces, of a namespace's workloads that are wanted awake.
func (q *Inquiry) unmetNeeds(n *namespaceResult) (unmet []*decide.Need) {
	s := q.evaluation
	for _, schedule := range s.Config.Reaching(n.namespace) {
		if !slices.Contains(n.needing, schedule.Name) {
			continue
		}
		for _, need := range schedule.Needs {
			known := slices.ContainsFunc(unmet, func(other *decide.Need) bool { return other.NeedTarget == need.NeedTarget })
			if !known && need.Namespace != n.namespace && s.Config.Allows(need) && q.root(need) != nil {
				unmet = append(unmet, need)
			}
		}
	}
	return unmet
}

// root returns why one of a need's workloads has no ready pod, or nil.
func (q *Inquiry) root(need *decide.Need) *cause.Cause {
	if root, known := q.roots[need.NeedTarget]; known {
		return root
	}
	q.roots[need.NeedTarget] = nil // needs may form a cycle
	s := q.evaluation
	var found []cause.Cause
	unwritten := false
	for _, w := range s.Needed(need) {
		trouble, _ := s.podTrouble(w.Object)
		// A pod in a crash loop looks ready between two crashes.
		crashes := trouble.Restarts && (w.Pods.Ready == 0 || w.Pods.Ready == 1 && !trouble.Until.IsZero())
		if !crashes && w.Record == nil && s.serves(w.Object) {
			continue
		}
		switch plan := s.Plan(w, s.Time); {
		case plan.Verdict.Asleep:
		case crashes:
			found = append(found, causeOf(w, trouble))
		default:
			asleep := cause.New(cause.NotReady, cause.Waiting, w.String(), cause.About(w.Namespace, "it has not been woken yet"))
			found, unwritten = append(found, *cmp.Or(q.Of(w, plan), &asleep)), unwritten || w.Record != nil
		}
	}
	if len(found) == 0 {
		return nil
	}
	root := slices.MinFunc(found, cause.Compare)
	if unwritten && root.Level != cause.Failure {
		for _, c := range slices.Concat(q.Support(need.Namespace), q.told(need.Namespace)) {
			if c.Level == cause.Failure && c.IsOutside() {
				c.Object = root.Object
				root = c
				break
			}
		}
	}
	q.roots[need.NeedTarget] = &root
	return &root
}

// needCause gives a team the reason of another's trouble without its words, which name that team's images, volumes and Secrets.
func (q *Inquiry) needCause(namespace string, need *decide.Need) cause.Cause {
	root := q.root(need)
	detail := cause.Message{
		Text:       "it needs " + root.Object + ", which is not ready: " + cmp.Or(root.Detail.Text, root.Summary),
		Namespaces: append(slices.Clone(root.Detail.Namespaces), need.Namespace), Private: root.Detail.Private,
		Otherwise: "it waits for something that it needs in another namespace",
	}
	if need.Schedule.Source.IsLocal() { // the team wrote that name itself
		detail.Otherwise = "it waits for its need of " + need.String() + " to be ready"
	}
	if root.Level != cause.Failure {
		return cause.New(cause.NeedNotReady, cause.Waiting, cause.Namespace(namespace), detail)
	}
	if root.Reason == cause.NoNodeFits { // the scheduler only counts nodes
		detail.Otherwise += ": " + root.Detail.Text
	}
	return cause.New(cause.NeedNotReady, cause.Failure, cause.Namespace(namespace), detail).WithRoot(cmp.Or(root.Root, root.Reason))
}

// unseen lists the causes in a namespace that a reader cannot work out from its workloads.
func (q *Inquiry) unseen(namespace string) []cause.Cause {
	s := q.evaluation
	n, found := s.relations.namespaceResult(namespace), append(q.Support(namespace), q.Undeclared(namespace)...)
	for _, index := range n.raised {
		found = append(found, gracePeriod(n.workloads[index], s.Plan(n.workloads[index], s.Time).Step))
	}
	for i := 0; len(s.troubles[namespace]) > 0 && i < len(n.workloads); i++ {
		if trouble, known := s.podTrouble(n.workloads[i].Object); known && s.isWatched(n.workloads[i]) {
			found = append(found, causeOf(n.workloads[i], trouble))
		}
	}
	slices.SortFunc(found, cause.Compare)
	return found
}

// isWatched is true for a workload that has been woken for a schedule or a need, or never slept.
func (e *Evaluation) isWatched(w Workload) bool {
	if !e.isCounted(w) || w.Record != nil {
		return false
	}
	verdict := e.Verdict(w.Object, e.Time)
	return isScheduled(w, verdict) && !verdict.Asleep || e.classOf(w.Object).IsNeeded()
}

// Down lists, in order, the causes of the workloads that should be awake and have no pod that serves.
// One that merely waits for a node to grow on is left out, so that pods that come and go make no commit.
func (e *Evaluation) Down() (found []cause.Cause) {
	for _, w := range e.Workloads {
		trouble, known := e.trouble(w.Object)
		if known && !trouble.Passing && (e.relations.scaled(w.Object).Pods.Ready == 0 || trouble.Restarts) && e.isWatched(w) {
			found = append(found, causeOf(w, trouble))
		}
	}
	slices.SortFunc(found, cause.Compare)
	return found
}

// failedSupport lists the failed wakes of a namespace's pools and databases, which its team is told of.
func (e *Evaluation) failedSupport(namespace string) []cause.Cause {
	told := &v1alpha1.TurndownSummary{}
	told.Namespace = namespace
	for _, schedule := range e.Config.Reaching(namespace) {
		told.Problems = append(told.Problems, e.sharedProblems(schedule)...)
	}
	return slices.DeleteFunc(cause.OfSummary(told), func(c cause.Cause) bool { return c.Level != cause.Failure })
}

// lateWake says, for a message to a namespace's team, what keeps its wake from ending.
func (e *Evaluation) lateWake(namespace string, late []Workload) (lines []string) {
	q := e.Inquire(e.failedSupport)
	found := append(q.Support(namespace), e.failedSupport(namespace)...)
	for _, w := range late {
		if c := q.Of(w, e.Plan(w, e.Time)); c != nil && c.Reason != cause.InLine {
			found = append(found, *c)
		}
	}
	slices.SortFunc(found, cause.Compare)
	for _, c := range found {
		line := c.For(cause.Team(namespace)).String()
		if c.Root != "" {
			line += ". " + c.Summary
		}
		lines = append(lines, line)
	}
	if e.isUnknown(namespace) {
		lines = append(lines, "Some kinds of workload cannot be listed, so they may still be asleep")
	}
	return slices.Compact(lines)
}
