package overrides

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/policies/answer"
	"github.com/turndown-gitops/turndown/policies/cause"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/text"
)

// blindQuiet is how long nothing more must fall asleep before a user who has only records to go by takes a sleep for done.
const blindQuiet = 2 * time.Second

// A line of progress names a few workloads, each with its cause.
const maxPending, maxCause = 4, 600

// ErrTimedOut is the error of a Wait that ran out of time.
var ErrTimedOut = errors.New("timed out")

// Progress is how far an override has got, needs, pools and databases included.
type Progress struct {
	State       v1alpha1.OverrideState
	Done, Total int
	// Pending names what is not as asked yet, with the cause where there is one.
	Pending []string
	// Root is the first failure in the answers of the namespaces that it waits for, if there is one.
	Root *cause.Cause
}

func (p Progress) String() string {
	line := fmt.Sprintf("%d of %d ready", p.Done, p.Total)
	if p.State == v1alpha1.OverrideAsleep {
		line = fmt.Sprintf("%d of %d asleep", p.Done, p.Total)
	}
	if len(p.Pending) > 0 {
		line += "; waiting for " + text.Plain(strings.Join(p.Pending[:min(len(p.Pending), maxPending)], ", "))
	}
	if more := len(p.Pending) - maxPending; more > 0 {
		line += fmt.Sprintf(" and %d more", more)
	}
	if root := p.Root; root != nil {
		line += "\n  Cause: " + root.Summary + "\n  Details: " + text.Plain(root.String()) + "\n  What to do: " + root.Advice
	}
	return line
}

func (p *Progress) add(name, why string) {
	if p.Total++; why == "" {
		p.Done++
	} else {
		p.Pending = append(p.Pending, name+" ("+text.Cut(why, maxCause)+")")
	}
}

func (p *Progress) addCounts(counts v1alpha1.Progress, what string) {
	p.Done, p.Total = p.Done+int(counts.Done), p.Total+int(counts.Total)
	if counts.Done < counts.Total {
		p.Pending = append(p.Pending, fmt.Sprintf("%d of %s", counts.Total-counts.Done, what))
	}
}

// ProgressOf says how far one of a view's overrides has got. It is an error
// if a newer one in the same namespace keeps asleep what it should wake.
func ProgressOf(view inspect.View, answers *answer.Answers, o *decide.Override) (Progress, error) {
	p, tracked := Progress{State: o.Source.Spec.State}, view.Tracker().Progress(o)
	if !o.Asleep && tracked.Overruled > 0 && o.Scope().Schedule == "" {
		return p, errors.New("it is overruled: asleep under " + tracked.OverruledBy.Message)
	}
	for _, step := range tracked.Workloads {
		if step.Unwritten && view.Access == inspect.Summarized {
			step.Cause = cmp.Or(holdUp(answers.Of(step.Namespace)), step.Cause)
		}
		p.add(step.Kind.Kind+"/"+step.Name, step.Cause)
		if step.Cause != "" && p.Root == nil {
			p.Root = answers.Of(step.Namespace).Root()
		}
	}
	if view.Access == inspect.Summarized {
		// Only the controller sees the other namespaces and the pools.
		p.addCounts(o.Source.Status.Needs, "the workloads that it needs in other namespaces")
		p.addCounts(o.Source.Status.NodePools, "its node pools")
		p.addCounts(o.Source.Status.Databases, "its databases")
	} else {
		for _, step := range tracked.Needs {
			p.add(step.String(), step.Cause)
		}
		for _, pool := range view.PoolsMoved(o, tracked, view.Pools, view.Problems()) {
			p.add("NodePool/"+pool.Name, p.unlessIn(pool.Phase))
		}
		for _, database := range view.DatabasesMoved(o, tracked) {
			p.add("Database/"+database.Name, p.unlessIn(database.Phase))
		}
	}
	slices.Sort(p.Pending)
	if p.Root == nil && len(p.Pending) > 0 && o.Scope().Schedule == "" {
		p.Root = answers.Of(o.Source.Namespace).Root()
	}
	return p, nil
}

// holdUp says what a namespace waits for outside itself. A team's own evaluation sees no pool, database or other namespace.
func holdUp(a *answer.Answer) string {
	if len(a.Causes) == 0 || !a.Causes[0].IsOutside() || a.Causes[0].Level == cause.Warning {
		return ""
	}
	return cmp.Or(a.Causes[0].Detail.Text, a.Causes[0].Summary)
}

// unlessIn says what phase a pool or a database is in, or nothing if that is as asked.
func (p *Progress) unlessIn(phase v1alpha1.Phase) string {
	if string(phase) == string(p.State) {
		return ""
	}
	return "it is " + string(phase)
}

// Wait calls show with each new state of progress, until all is as the written override asks.
// However short the timeout, it finishes one look, so that the error can say what is missing.
func (r Request) Wait(ctx context.Context, result *Result, timeout time.Duration, show func(Progress)) error {
	w := &waiter{request: r, written: result.written, started: time.Now(), sleptAt: time.Now(), slept: sets.New[target.Ref]()}
	w.answers = &answer.Answers{} // whatever is due has only just become so
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	last := ""
	err := inspect.Poll(limited, func() (bool, error) {
		progress, err := w.look(ctx)
		ctx = limited
		if err != nil {
			return false, err
		}
		if line := progress.String(); line != last {
			show(progress)
			last = line
		}
		return len(progress.Pending) == 0, nil
	})
	if err != nil && last != "" && errors.Is(limited.Err(), context.DeadlineExceeded) {
		counts, _, _ := strings.Cut(last, "\n") // the cause has just been shown
		return fmt.Errorf("%w with %s", ErrTimedOut, counts)
	}
	return err
}

type waiter struct {
	request Request
	written *v1alpha1.TurndownOverride
	started time.Time
	answers *answer.Answers
	// slept are the workloads seen with a record, and sleptAt is when the last was.
	slept   sets.Set[target.Ref]
	sleptAt time.Time
}

func (w *waiter) look(ctx context.Context) (Progress, error) {
	view, err := w.request.Look(ctx, w.request.namespace())
	if err != nil {
		return Progress{}, err
	}
	blind := view.Access == inspect.NoSummary || view.Access == inspect.RecordsOnly
	// It goes by name, since Renew may have made the override anew.
	index := slices.IndexFunc(view.Config.Overrides, func(o *decide.Override) bool {
		return o.Source.Namespace == w.written.Namespace && o.Source.Name == w.written.Name
	})
	if index < 0 || !view.Time.Before(view.Config.Overrides[index].Until) {
		return Progress{}, errors.New("the override has ended, or someone cancelled it")
	}
	o := view.Config.Overrides[index]
	if blind {
		return w.byRecords(view, o), nil
	}
	w.answers = view.Answers(w.answers)
	progress, err := ProgressOf(view, w.answers, o)
	if err == nil && o.Asleep && len(progress.Pending) == 0 {
		err = w.addEnding(ctx, view, o, &progress)
	}
	// Without a controller there may be nothing left to wait for, so its silence holds nobody up for long.
	unanswered := view.Access == inspect.Summarized && o.Source.Status.ObservedGeneration == 0
	if unanswered && len(progress.Pending) == 0 && time.Since(w.started) < controllerWait {
		progress.Pending = []string{"the controller"}
	}
	return progress, err
}

// byRecords is for a user with no schedules to go by.
// A namespace's wake then concerns each workload that a schedule would select by default.
func (w *waiter) byRecords(view inspect.View, o *decide.Override) Progress {
	p := Progress{State: w.request.State}
	for _, workload := range view.Workloads {
		if workload.Record != nil && !w.slept.Has(workload.Ref) {
			w.slept.Insert(workload.Ref)
			w.sleptAt = time.Now()
		}
		usual := w.request.namespace() != "" && target.DefaultKinds.Match(workload.Kind) && !workload.Excluded && workload.Owner == ""
		switch name := workload.Kind.Kind + "/" + workload.Name; {
		case !o.Reaches(&workload.Object.Object) || !w.slept.Has(workload.Ref) && (o.Asleep || !usual):
		case o.Asleep:
			running, final := view.StillRunning(workload.Object)
			p.add(name, map[bool]string{false: running}[final])
		case workload.Record != nil:
			p.add(name, "the controller has not changed it yet")
		default:
			p.add(name, view.NotReady(workload.Object))
		}
	}
	slices.Sort(p.Pending)
	if o.Asleep && time.Since(w.sleptAt) < blindQuiet {
		p.Pending = append(p.Pending, "the controller")
	}
	return p
}
