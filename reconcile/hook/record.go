package hook

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/hooks"
)

// owedFor bounds how long a deleted schedule's hooks wait for a policy that allows their host.
const owedFor = 24 * time.Hour

// subject is a schedule whose hooks are being called. Once it is deleted, it is what its owed record has kept.
type subject struct {
	schedule *v1alpha1.TurndownSchedule
	deleted  bool
	// saved is what its owed record holds, or nil. A record that cannot be read is never overwritten.
	saved      *v1alpha1.TurndownSchedule
	unreadable bool
	// stored is that record as it was last read or written.
	stored *corev1.ConfigMap
}

// newSubject returns nil for a deleted schedule that is owed nothing. live may be nil.
func (r *run) newSubject(id scheduleID, live *v1alpha1.TurndownSchedule, record owedRecord) *subject {
	// A dry run calls no hook of its own, but one that was real until now is owed what a deleted schedule is.
	if live != nil && live.UID == id.uid && live.DeletionTimestamp == nil && !live.Spec.DryRun {
		return &subject{
			schedule: withValidHooks(live, record.schedule), saved: record.schedule, stored: record.object, unreadable: record.err != nil,
		}
	}
	if record.schedule == nil {
		return nil
	}
	s := &subject{schedule: record.schedule.DeepCopy(), deleted: true, saved: record.schedule, stored: record.object}
	hooks.EndSleep(s.schedule, r.Store.Clock().Now())
	return s
}

// withValidHooks puts the hooks that the sleep began with in the place of invalid ones. A typo at
// night wakes the workloads, and they need what the Sleep hooks have stopped. saved may be nil.
func withValidHooks(live, saved *v1alpha1.TurndownSchedule) *v1alpha1.TurndownSchedule {
	if saved == nil || len(hooks.Validate(live.Spec.Hooks, nil)) == 0 {
		return live
	}
	mended := *live
	mended.Spec.Hooks = saved.Spec.Hooks
	if last := len(live.Status.Transitions) - 1; last >= 0 && live.Status.NextScaleDownTime == nil {
		// An invalid schedule has no next sleep, but a hook that names one must still be called.
		mended.Status.NextScaleDownTime = new(live.Status.Transitions[last].Time)
	}
	return &mended
}

// cached costs no request, and may be out of date.
func (r *run) cached(id scheduleID) *subject {
	live, _ := r.schedules.Get(types.NamespacedName{Name: id.name})
	record, _ := r.owed.Get(r.owedName(id))
	return r.newSubject(id, live, record)
}

// read returns a live schedule even with an error about its owed record.
func (r *run) read(ctx context.Context, id scheduleID) (*subject, error) {
	live, stored := &v1alpha1.TurndownSchedule{}, &corev1.ConfigMap{}
	if err := r.Client.Get(ctx, client.ObjectKey{Name: id.name}, live); client.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err) {
		return nil, err
	}
	var record owedRecord
	if err := r.Client.Get(ctx, r.owedName(id), stored); err == nil {
		record = decodeOwed(stored)
	} else if !apierrors.IsNotFound(err) {
		record.err = err
	}
	return r.newSubject(id, live, record), record.err
}

// owedAfter returns what the owed record should hold beside these records, or nil if there should be none.
func (r *run) owedAfter(s *subject, records []v1alpha1.HookStatus) *v1alpha1.TurndownSchedule {
	switch now := r.Store.Clock().Now(); {
	case s.unreadable, len(hooks.Validate(s.schedule.Spec.Hooks, nil)) > 0 && !s.deleted:
		return s.saved
	case s.deleted && now.Sub(hooks.EndSleep(s.schedule, now)) > owedFor:
		return nil
	}
	return hooks.Owed(s.schedule, records)
}

func (r *run) isRecorded(s *subject, records []v1alpha1.HookStatus) bool {
	return equality.Semantic.DeepEqual(records, s.schedule.Status.Hooks) && equality.Semantic.DeepEqual(r.owedAfter(s, records), s.saved)
}

// record stores the hooks' records. The owed record comes first: the schedule may be deleted
// at any moment, and what a Sleep hook has captured must not go with it.
func (r *run) record(ctx context.Context, s *subject, records []v1alpha1.HookStatus, lock bool) error {
	r.recorded(records)
	if owed := r.owedAfter(s, records); !equality.Semantic.DeepEqual(owed, s.saved) {
		switch stored, err := r.storeOwed(ctx, idOf(s.schedule), s.stored, owed); {
		case err == nil:
			s.saved, s.stored = owed.DeepCopy(), stored
		case s.deleted:
			return err
		default: // the next evaluation tries again, and no call waits for that
			log.FromContext(ctx).Error(err, "A schedule would lose its Wake hooks if it were deleted now", "schedule", s.schedule.Name)
		}
		for _, record := range records {
			if s.deleted && record.Error != "" { // there is no status to say so
				log.FromContext(ctx).Error(errors.New(record.Error), "A deleted schedule's hook has not been called",
					"schedule", s.schedule.Name, "hook", record.Name)
			}
		}
	}
	if s.deleted || equality.Semantic.DeepEqual(records, s.schedule.Status.Hooks) {
		return nil
	}
	var patch struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Status   struct {
			Hooks []v1alpha1.HookStatus `json:"hooks"`
		} `json:"status"`
	}
	if patch.Metadata.UID, patch.Status.Hooks = s.schedule.UID, records; lock {
		patch.Metadata.ResourceVersion = s.schedule.ResourceVersion
	}
	encoded, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	return r.Client.Status().Patch(ctx, s.schedule.DeepCopy(), client.RawPatch(types.MergePatchType, encoded), client.FieldOwner(fieldManager))
}
