package workload

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/reconcile/kube"
)

const writeTimeout = 30 * time.Second

var errNoEffect = errors.New("the API server accepted the write but changed nothing: an admission webhook undoes it")

// writer patches one workload, under an optimistic lock. It asks for metadata
// alone in reply, the cheapest answer there is.
type writer struct {
	client metadata.ResourceInterface
	object *sleeprule.Object
}

func newWriter(client metadata.Interface, resource schema.GroupVersionResource, object *sleeprule.Object) writer {
	return writer{client.Resource(resource).Namespace(object.Namespace), object}
}

// do makes a step's write. For a wake, sleepEnd is when the sleep was over.
func (w writer) do(ctx context.Context, step sleeprule.Step, sleepEnd time.Time) error {
	version := w.object.ResourceVersion
	if step.Action == sleeprule.Release {
		return w.release(ctx, step)
	}
	if step.Action == sleeprule.Wake && w.object.SkipsMissedRun() {
		marked, err := w.skipMissedRun(ctx, sleepEnd)
		switch {
		case err == nil:
			version = marked
		case apierrors.IsForbidden(err) || apierrors.IsInvalid(err):
			log.FromContext(ctx).Error(err, "Could not skip the missed run; waking all the same", "object", w.object.String())
		default:
			return err
		}
	}
	for {
		err := w.patch(ctx, types.MergePatchType, step.Patch(version))
		if err == nil {
			return nil
		}
		without, port, ok := step.WithoutRefusedPort(err)
		if !ok {
			return err
		}
		log.FromContext(ctx).Info("A saved node port is not free; waking with another", "object", w.object.String(), "port", port)
		step = without
	}
}

// release drops our claim. Handing a field back fails if its manager's entry has changed its shape; that must not keep the claim.
func (w writer) release(ctx context.Context, step sleeprule.Step) error {
	err := w.patch(ctx, types.JSONPatchType, step.ReleasePatch())
	if !apierrors.IsInvalid(err) {
		return err
	}
	// The patch goes by the places of entries, so on an object that has changed it can fail before the versions are compared.
	live, getErr := w.client.Get(ctx, w.object.Name, metav1.GetOptions{})
	if getErr == nil && live.ResourceVersion != w.object.ResourceVersion {
		return apierrors.NewConflict(schema.GroupResource{Group: w.object.Kind.Group, Resource: w.object.Kind.Kind}, w.object.Name, err)
	}
	return w.patch(ctx, types.JSONPatchType, w.object.BareReleasePatch())
}

// skipMissedRun tells the CronJob controller that every run before the sleep's end has been made.
func (w writer) skipMissedRun(ctx context.Context, sleepEnd time.Time) (version string, err error) {
	patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"status":{"lastScheduleTime":%q}}`,
		w.object.ResourceVersion, sleepEnd.Add(-time.Second).UTC().Format(time.RFC3339))
	result, err := w.client.Patch(ctx, w.object.Name, types.MergePatchType, patch,
		metav1.PatchOptions{FieldManager: v1alpha1.FieldManager}, "status")
	if err != nil {
		return "", err
	}
	return result.ResourceVersion, nil
}

// tryWake asks the server whether it would accept the wake that follows a sleep.
func (w writer) tryWake(ctx context.Context, sleep sleeprule.Step) error {
	options := metav1.PatchOptions{FieldManager: v1alpha1.FieldManager, DryRun: []string{metav1.DryRunAll}}
	_, err := w.client.Patch(ctx, w.object.Name, types.MergePatchType, sleep.TrialPatch(), options)
	return err
}

func (w writer) patch(ctx context.Context, patchType types.PatchType, patch []byte) error {
	options := metav1.PatchOptions{FieldManager: v1alpha1.FieldManager}
	// Looking for unknown fields costs the server time, and only a CRD may lack a rule's field.
	if kube.Scheme.IsGroupRegistered(w.object.Kind.Group) {
		options.FieldValidation = metav1.FieldValidationIgnore
	}
	result, err := w.client.Patch(ctx, w.object.Name, patchType, patch, options)
	if err == nil && result.ResourceVersion == w.object.ResourceVersion {
		return errNoEffect
	}
	return err
}

// overtaken reports whether a write failed only because the object has changed or gone since it was read.
func overtaken(err error) bool { return apierrors.IsConflict(err) || apierrors.IsNotFound(err) }
