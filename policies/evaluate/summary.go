package evaluate

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/cause"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/text"
)

const (
	maxSummaryProblems = 50
	maxProblem         = 1000

	// A summary looks this far ahead for needs. Three spans give the next sleep and the next wake.
	neededHorizon  = 8 * 24 * time.Hour
	maxNeededEdges = 100
	maxNeededSpans = 3
)

// Summarizer tells each namespace's team what concerns it, and nothing else.
type Summarizer struct {
	// Refusal is the commit that is not in force, if any. Only the summary in the controller's namespace has its Message.
	Refusal v1alpha1.Cause
	// Nights come from the schedules' status, which is newer than the evaluation.
	Nights []OwnNights

	evaluation *Evaluation
	inquiry    *Inquiry
	// These go by namespace.
	needed   map[string][]v1alpha1.NeededSpan
	problems map[string][]v1alpha1.Problem
	hasLocal map[string]bool
	// shared has the sharedProblems of each schedule.
	shared map[*decide.Schedule][]v1alpha1.Problem
}

// Summarizer does the work that all summaries share.
func (e *Evaluation) Summarizer() *Summarizer {
	z := &Summarizer{
		evaluation: e, inquiry: e.Inquire(e.failedSupport), needed: e.dependencies.forecast.of(e),
		shared: map[*decide.Schedule][]v1alpha1.Problem{}, problems: map[string][]v1alpha1.Problem{}, hasLocal: map[string]bool{},
	}
	for _, problem := range e.Problems() {
		if namespace := NamespaceOf(problem); namespace != "" {
			z.problems[namespace] = append(z.problems[namespace], problem)
		}
	}
	for _, schedule := range e.Config.Inputs.Schedules {
		z.hasLocal[schedule.Namespace] = true
	}
	for _, schedule := range e.Config.Schedules {
		if problems := e.sharedProblems(schedule); len(problems) > 0 {
			z.shared[schedule] = problems
		}
	}
	return z
}

// Complete reports whether the workloads of every schedule have been listed.
func (e *Evaluation) Complete() bool { return len(e.listing) == 0 }

// Problems lists those of all schedules, each once. It takes in the failed wake of a workload whose schedule is gone.
func (e *Evaluation) Problems() (problems []v1alpha1.Problem) {
	for _, t := range e.bySchedule {
		problems = append(problems, t.Problems...)
	}
	for _, due := range e.Due {
		if due.Failure != nil && due.Action != sleeprule.None {
			problems = append(problems, *due.Failure)
		}
	}
	slices.SortFunc(problems, CompareProblems)
	return slices.Compact(problems)
}

// NamespaceOf returns the namespace that a problem's object is, or is in, or nothing.
func NamespaceOf(problem v1alpha1.Problem) string { return cause.NamespaceOf(problem.Object) }

// Of returns a namespace's summary. It is not wanted where turndown has nothing to do.
func (z *Summarizer) Of(namespace string) (summary *v1alpha1.TurndownSummary, wanted bool) {
	s, cfg := z.evaluation, z.evaluation.Config
	summary = &v1alpha1.TurndownSummary{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: v1alpha1.SummaryName},
		Version:    v1alpha1.SummaryVersion, Inputs: cfg.Narrow(namespace, s.Time),
	}
	summary.Inputs.Needed = z.needed[namespace]
	nights := z.nightsOf(namespace)
	for i := range summary.Inputs.Schedules {
		summary.Inputs.Schedules[i].Nights = nights[summary.Inputs.Schedules[i].Name]
	}
	problems := z.problemsOf(namespace)
	slices.SortFunc(problems, CompareProblems)
	problems, causes := slices.Compact(problems), z.causesOf(namespace)
	summary.Problems, summary.Causes = Shorten(problems, maxSummaryProblems), causes[:min(len(causes), maxSummaryProblems)]
	summary.Omitted = int32(len(problems) + len(causes) - len(summary.Problems) - len(summary.Causes))
	if namespace == cfg.Inputs.SystemNamespace && z.Refusal.Reason != "" {
		summary.Causes = []v1alpha1.Cause{z.Refusal}
		return summary, true
	}
	platform := namespace == "kube-system" || slices.Contains(cfg.Inputs.OwnNamespaces(), namespace)
	return summary, !platform && (len(summary.Inputs.Schedules)+len(problems)+len(causes) > 0 || z.hasLocal[namespace])
}

func (z *Summarizer) causesOf(namespace string) (causes []v1alpha1.Cause) {
	for _, c := range z.inquiry.unseen(namespace) {
		causes = append(causes, c.Stored(namespace))
	}
	if refusal := z.Refusal; refusal.Reason != "" && len(z.evaluation.Config.Concerning(namespace)) > 0 {
		refusal.Message = "" // it quotes any file of the repository
		causes = append(causes, refusal)
	}
	return slices.Compact(causes)
}

func (z *Summarizer) problemsOf(namespace string) []v1alpha1.Problem {
	problems := slices.Clone(z.problems[namespace])
	for _, schedule := range z.evaluation.Config.Reaching(namespace) {
		problems = append(problems, z.shared[schedule]...)
	}
	return problems
}

// SummaryBasis is all that a summary is made from. It is far cheaper to compare than a summary is to make.
type SummaryBasis struct {
	configKey decide.ConfigKey
	edge      time.Time
	hasLocal  bool
	needed    []v1alpha1.NeededSpan
	refusal   v1alpha1.Cause
	nights    map[string][]v1alpha1.Night
	// Someone may be waiting to read these.
	Problems []v1alpha1.Problem
	Causes   []v1alpha1.Cause
}

// Basis returns that of a namespace's summary.
func (z *Summarizer) Basis(namespace string) SummaryBasis {
	cfg := z.evaluation.Config
	return SummaryBasis{
		cfg.NamespaceConfigKey(namespace), cfg.NextEdgeIn(namespace, z.evaluation.Time), z.hasLocal[namespace],
		z.needed[namespace], z.Refusal, z.nightsOf(namespace), z.problemsOf(namespace), z.causesOf(namespace),
	}
}

// Equal reports whether both give the same summary.
func (b SummaryBasis) Equal(other SummaryBasis) bool {
	return b.configKey == other.configKey && b.edge.Equal(other.edge) && b.hasLocal == other.hasLocal &&
		slices.Equal(b.needed, other.needed) && slices.Equal(b.Problems, other.Problems) &&
		b.refusal == other.refusal && slices.Equal(b.Causes, other.Causes) && reflect.DeepEqual(b.nights, other.nights)
}

// Shorten returns the first problems, with messages of a length that is fit to store.
func Shorten(problems []v1alpha1.Problem, most int) (kept []v1alpha1.Problem) {
	for _, problem := range problems[:min(len(problems), most)] {
		problem.Message = text.Cut(problem.Message, maxProblem)
		kept = append(kept, problem)
	}
	return kept
}

// sharedProblems are those of a cluster schedule that hold up the wake of each of its
// namespaces. Those of a pool's sleep are left out, since they name other teams' pods.
func (e *Evaluation) sharedProblems(schedule *decide.Schedule) (problems []v1alpha1.Problem) {
	if schedule.Source.IsLocal() {
		return nil
	}
	for _, need := range schedule.Needs {
		if late := e.dependencies.progress[need.NeedTarget].late; late > 0 {
			problems = append(problems, v1alpha1.Problem{
				Object: v1alpha1.ScheduleKind + "/" + schedule.Name, Reason: "NeedNotReady", Warning: true,
				Message: fmt.Sprintf("one of its needs is late: %d of its workloads should be ready by now", late),
			})
		}
	}
	for _, pool := range e.sortedPools() {
		if pool.Problem == nil || len(pool.Keeps) > 0 {
			continue
		}
		if verdict := e.Pool(pool.Status.Provider, pool.Status.Name); !verdict.Asleep && slices.Contains(verdict.Selecting, schedule) {
			problems = append(problems, *pool.Problem)
		}
	}
	return append(problems, e.failedDatabaseWakes(schedule)...)
}

// forecast holds the result of neededSpans, for all the evaluations whose graphs of needs are made of the same parts.
type forecast struct {
	once  sync.Once
	spans map[string][]v1alpha1.NeededSpan
}

func (f *forecast) of(s *Evaluation) map[string][]v1alpha1.NeededSpan {
	f.once.Do(func() { f.spans = s.neededSpans() })
	return f.spans
}

// neededSpans walks from edge to edge, and notes when each target is needed on account of another namespace.
func (e *Evaluation) neededSpans() map[string][]v1alpha1.NeededSpan {
	d := e.dependencies
	if d.graph == nil {
		return nil
	}
	type key struct {
		decide.NeedTarget
		indirect bool
	}
	spans, open := map[key][]v1alpha1.NeededSpan{}, map[key]bool{}
	state, at := d.now, time.Time{}
	for range maxNeededEdges {
		needed := map[key]bool{}
		for target, by := range state.Causes() {
			if k := (key{target, by.Namespace == target.Namespace}); comesFromOutside(by, target.Namespace) {
				if needed[k] = true; !open[k] && len(spans[k]) < maxNeededSpans {
					span := v1alpha1.NeededSpan{Selector: target.Selector, From: metav1.NewTime(at), Indirect: k.indirect}
					open[k], spans[k] = true, append(spans[k], span)
				}
			}
		}
		for k := range open {
			if !needed[k] {
				spans[k][len(spans[k])-1].Until = metav1.NewTime(at)
				delete(open, k)
			}
		}
		if at = state.Until(); at.IsZero() || at.After(e.Time.Add(neededHorizon)) {
			break
		}
		state = d.graph.At(at)
	}
	byNamespace := map[string][]v1alpha1.NeededSpan{}
	inOrder := func(a, b key) int {
		return cmp.Compare(fmt.Sprint(a.Selector, a.indirect), fmt.Sprint(b.Selector, b.indirect))
	}
	for _, k := range slices.SortedFunc(maps.Keys(spans), inOrder) {
		byNamespace[k.Namespace] = append(byNamespace[k.Namespace], spans[k]...)
	}
	return byNamespace
}

func comesFromOutside(cause *decide.Cause, namespace string) bool {
	for ; cause != nil; cause = cause.Verdict.NeededBy {
		if cause.Namespace != namespace {
			return true
		}
	}
	return false
}

// neededElsewhere adds to a verdict what a summary says of other namespaces' needs.
func (e *Evaluation) neededElsewhere(o *sleeprule.Object, verdict decide.Verdict, at time.Time) decide.Verdict {
	for _, span := range e.Config.Inputs.NeededElsewhere {
		selector, err := labels.Parse(span.Selector)
		matches := func(o *sleeprule.Object) bool { return selector.Matches(o.Labels) }
		switch {
		case err != nil || !matches(o) && !slices.ContainsFunc(e.relations.behind(o), matches):
		case at.Before(span.From.Time):
			verdict.NeedsChangeAt(span.From.Time)
		case span.Until.IsZero() || at.Before(span.Until.Time):
			verdict = verdict.NeededElsewhere(o.Namespace, span.Indirect)
			verdict.NeedsChangeAt(span.Until.Time)
		}
	}
	return verdict
}
