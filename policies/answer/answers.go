package answer

import (
	"slices"
	"sync"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/cause"
	"github.com/turndown-gitops/turndown/policies/evaluate"
)

// Facts are what a reader has from the controller, which alone sees pods, clouds, Git and its own failed writes.
type Facts struct {
	// Summaries go by namespace.
	Summaries map[string]*v1alpha1.TurndownSummary
	// Schedules have their latest status.
	Schedules []*v1alpha1.TurndownSchedule
	// StoppedAt is when the leader's lease was last renewed, if that is too long ago. Few may read it.
	StoppedAt time.Time
}

// Answers has those of all namespaces at one time. It is safe for concurrent use.
type Answers struct {
	// Next is when an answer can change though neither the evaluation nor the facts have, or zero.
	Next time.Time

	evaluation *evaluate.Evaluation
	facts      Facts
	now        time.Time
	// told is what the controller has said of each namespace.
	told map[string][]cause.Cause
	due  dueWrites

	// The answers are worked out when they are first asked for.
	mu      sync.Mutex
	tracker *evaluate.Tracker
	inquiry *evaluate.Inquiry
	answers map[string]*Answer
}

// New returns the answers at now, which is no earlier than the evaluation.
// A reader who follows the cluster passes the last ones, which tell a busy controller from one that does nothing.
func New(evaluation *evaluate.Evaluation, facts Facts, now time.Time, previous *Answers) *Answers {
	a := &Answers{
		evaluation: evaluation, facts: facts, now: now, told: map[string][]cause.Cause{},
		tracker: evaluation.Tracker(), answers: map[string]*Answer{},
	}
	for namespace, summary := range facts.Summaries {
		a.told[namespace] = cause.OfSummary(summary)
	}
	// A summary has nothing of a local schedule that is invalid, and may be missing or behind.
	for _, schedule := range facts.Schedules {
		for _, problem := range schedule.Status.Problems {
			namespace := cause.NamespaceOf(problem.Object)
			same := func(c cause.Cause) bool { return c.Object == problem.Object && c.Reason == problem.Reason }
			if namespace != "" && !slices.ContainsFunc(a.told[namespace], same) {
				a.told[namespace] = append(a.told[namespace], cause.OfProblem(problem))
			}
		}
	}
	a.inquiry = evaluation.Inquire(func(namespace string) []cause.Cause { return a.told[namespace] })
	a.findDue(previous)
	return a
}

// Of returns the answer for one namespace.
func (a *Answers) Of(namespace string) *Answer {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.answers[namespace] == nil {
		a.answers[namespace] = a.answer(namespace)
	}
	return a.answers[namespace]
}

// Notices lists what concerns every namespace: a controller that does not act, and a commit that it has refused.
func (a *Answers) Notices() (notices []cause.Cause) {
	if stopped, is := a.stopped(); is {
		notices = append(notices, stopped)
	} else if silent, is := a.anySilent(); is {
		notices = append(notices, silent)
	}
	if refusal, is := a.refusal(); is {
		notices = append(notices, refusal)
	}
	return notices
}

// refusal has its details only from the summary in the controller's namespace.
func (a *Answers) refusal() (cause.Cause, bool) {
	isRefusal := func(c cause.Cause) bool { return c.Reason == cause.CommitRefused }
	told := a.told[a.evaluation.Config.Inputs.SystemNamespace]
	if len(told) == 0 && len(a.facts.Summaries) == 1 {
		for namespace := range a.facts.Summaries {
			told = a.told[namespace]
		}
	}
	index := slices.IndexFunc(told, isRefusal)
	if index < 0 {
		return cause.Cause{}, false
	}
	refusal := told[index]
	refusal.Detail = cause.Message{Text: refusal.Detail.Text, Private: true}
	return refusal, true
}
