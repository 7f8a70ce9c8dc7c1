package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/delivery"
)

const (
	fieldManager = "turndown-http"
	// statusTimeout is how long a POST waits for the leader to write the new schedule's status.
	statusTimeout = 10 * time.Second
	// endlessCancel is how long a sleep that has no wake is cancelled for.
	endlessCancel = 24 * time.Hour
)

// scheduleData is a schedule as Kubecost's routes show it.
type scheduleData struct {
	Current           string            `json:"current,omitempty"`
	ScaleDownID       string            `json:"scaleDownId,omitempty"`
	ScaleDownTime     *metav1.Time      `json:"scaleDownTime,omitempty"`
	ScaleDownMetadata map[string]string `json:"scaleDownMetadata,omitempty"`
	ScaleUpID         string            `json:"scaleUpID,omitempty"`
	ScaleUpTime       *metav1.Time      `json:"scaleUpTime,omitempty"`
	ScaleUpMetadata   map[string]string `json:"scaleUpMetadata,omitempty"`
}

func dataOf(s v1alpha1.ScheduleStatus) scheduleData {
	return scheduleData{s.Current, s.ScaleDownID, s.NextScaleDownTime, s.ScaleDownMetadata, s.ScaleUpID, s.NextScaleUpTime, s.ScaleUpMetadata}
}

// candidate is a schedule with its present or next sleep, overrides aside.
type candidate struct {
	*decide.Schedule
	from, until time.Time
}

// active picks the one schedule that Kubecost's routes know of: one in its own
// form before any other, and then the one that sleeps soonest. It is nil if none will sleep.
func (a *API) active(ctx context.Context, now time.Time) (*candidate, error) {
	var list v1alpha1.TurndownScheduleList
	if err := a.Client.List(ctx, &list); err != nil {
		return nil, err
	}
	var candidates []*candidate
	for i := range list.Items {
		source := &list.Items[i]
		schedule, errs := decide.CompileSchedule(source)
		if len(errs) > 0 || source.Spec.Disabled || source.Spec.DryRun || source.DeletionTimestamp != nil {
			continue
		}
		sleep, wake := schedule.NextEdges(now)
		if schedule.Asleep(now, now.Add(time.Second)).Contains(now) {
			sleep = now
		}
		if !sleep.IsZero() {
			candidates = append(candidates, &candidate{schedule, sleep, wake})
		}
	}
	if wholeCluster := slices.DeleteFunc(slices.Clone(candidates), func(c *candidate) bool { return !c.WholeCluster }); len(wholeCluster) > 0 {
		candidates = wholeCluster
	}
	if len(candidates) == 0 {
		return nil, nil
	}
	return slices.MinFunc(candidates, func(a, b *candidate) int { return cmp.Or(a.from.Compare(b.from), cmp.Compare(a.Name, b.Name)) }), nil
}

func (a *API) getSchedule(r *http.Request) (any, error) {
	active, err := a.active(r.Context(), time.Now())
	if active == nil {
		return success(scheduleData{}), err
	}
	return success(dataOf(active.Source.Status)), nil
}

func (a *API) postSchedule(r *http.Request) (any, error) {
	var body struct {
		Start  string          `json:"start"`
		End    string          `json:"end"`
		Repeat v1alpha1.Repeat `json:"repeat"`
	}
	if err := decodeBody(r, &body); err != nil {
		return nil, err
	}
	if body.Start == "" || body.End == "" {
		return nil, refuse(http.StatusBadRequest, "start and end are required")
	}
	schedule := &v1alpha1.TurndownSchedule{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "scheduled-turndown-"},
		Spec:       v1alpha1.ScheduleSpec{Start: body.Start, End: body.End, Repeat: cmp.Or(body.Repeat, v1alpha1.RepeatNone)},
	}
	compiled, errs := decide.CompileSchedule(schedule)
	if len(errs) > 0 {
		return nil, refusal{http.StatusBadRequest, errs.ToAggregate()}
	}
	if compiled.Over(time.Now()) {
		return nil, refuse(http.StatusBadRequest, "end has passed and the schedule does not repeat")
	}
	if err := a.Client.Create(r.Context(), schedule, client.FieldOwner(fieldManager)); err != nil {
		return nil, err
	}
	err := wait.PollUntilContextTimeout(r.Context(), 100*time.Millisecond, statusTimeout, false, func(ctx context.Context) (bool, error) {
		return a.Client.Get(ctx, client.ObjectKeyFromObject(schedule), schedule) == nil && schedule.Status.State != "", nil
	})
	if err != nil {
		return nil, refuse(http.StatusGatewayTimeout, "%s was created, but no controller has accepted it yet", schedule.Name)
	}
	return success(dataOf(schedule.Status)), nil
}

// cancel deletes only what Kubecost's controller would have: a schedule in its
// form that nothing would bring back. Any other skips its present or next sleep.
func (a *API) cancel(r *http.Request) (any, error) {
	now := time.Now()
	active, err := a.active(r.Context(), now)
	switch {
	case err != nil:
		return nil, err
	case active == nil:
		return nil, refuse(http.StatusNotFound, "there is no schedule to cancel")
	case active.WholeCluster && !delivery.OwnedByGit(active.Source):
		return success(""), a.Client.Delete(r.Context(), active.Source, client.Preconditions{UID: &active.Source.UID})
	}
	until := active.from.Add(endlessCancel)
	if spans := active.Asleep(active.from, active.from.AddDate(1, 0, 0)); !active.until.IsZero() && len(spans) > 0 {
		until = spans[0].Until
	}
	return success(""), a.Client.Create(r.Context(), &v1alpha1.TurndownOverride{
		ObjectMeta: metav1.ObjectMeta{Namespace: a.SystemNamespace, GenerateName: "cancel-"},
		Spec: v1alpha1.OverrideSpec{
			State: v1alpha1.OverrideAwake, Schedule: active.Name, Until: until.UTC().Format(time.RFC3339), Reason: "cancelled through /cancel",
		},
	}, client.FieldOwner(fieldManager))
}
