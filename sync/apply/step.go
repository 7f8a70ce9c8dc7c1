package apply

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/sync/render"
)

// action is what a target needs.
type action int

const (
	leave action = iota
	create
	update
	replace // a binding
)

// step is a target and what the dry run found out about it.
type step struct {
	*target
	source *render.Object // nil in a repair
	action action
	// For an update: what to apply, locked to the version that was read.
	desired *unstructured.Unstructured
	// For a replacement: what to delete.
	replaced *replacement
	// extraSpec is set where others have added fields to the spec of one of our kinds.
	extraSpec bool
	// immutable is set where the server refuses to change a field of the live object.
	immutable bool
	// awaitsCRD is set where the server cannot judge it before its CRD is applied.
	awaitsCRD bool
}

var dryRun = []string{metav1.DryRunAll}

func (a *Applier) resourceOf(t *target) dynamic.ResourceInterface {
	return a.dynamic.Resource(t.resource).Namespace(t.id.Namespace)
}

func (a *Applier) serverSideApply(
	ctx context.Context, t *target, object *unstructured.Unstructured, dryRun []string,
) (*unstructured.Unstructured, error) {
	body, err := object.MarshalJSON()
	if err != nil {
		return nil, err
	}
	// The server reads this JSON as YAML.
	return a.resourceOf(t).Patch(ctx, t.id.Name, types.ApplyPatchType, text.EscapeJSON(body), metav1.PatchOptions{
		FieldManager: v1alpha1.SyncFieldManager, Force: ptr.To(true), FieldValidation: metav1.FieldValidationStrict, DryRun: dryRun,
	})
}

// plan finds the step's action by a dry run. It sets the action of a missing
// object even where the dry run fails.
func (a *Applier) plan(ctx context.Context, s *step) error {
	s.action, s.desired, s.replaced, s.extraSpec, s.seen = leave, nil, nil, false, absent
	desired, err := s.decode()
	if err != nil {
		return err
	}
	live, err := a.resourceOf(s.target).Get(ctx, s.id.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		if s.skipped = a.whyNotApply(s.id, desired, nil); s.skipped != "" {
			return nil
		}
		s.action = create
		_, err = a.serverSideApply(ctx, s.target, desired, dryRun)
		return err
	}
	if err != nil {
		return err
	}
	s.seen = fingerprintOf(live)
	if s.skipped = a.whyNotApply(s.id, desired, live); s.skipped != "" || createOnly(desired) {
		return nil
	}
	if changesRole(s.id, desired, live) {
		return a.planReplace(ctx, s, desired, live)
	}
	return a.planUpdate(ctx, s, desired, live)
}

func (a *Applier) planUpdate(ctx context.Context, s *step, desired, live *unstructured.Unstructured) error {
	sleeprule.Preserve(desired, live)
	if err := keepNeeds(desired, live); err != nil {
		return err
	}
	// With the live revision, so that only a real change shows as one.
	liveRevision := live.GetAnnotations()[v1alpha1.RevisionAnnotation]
	if err := annotate(desired, v1alpha1.RevisionAnnotation, liveRevision); err != nil {
		return err
	}
	merged, err := a.serverSideApply(ctx, s.target, desired, dryRun)
	if err != nil {
		return err
	}
	// Server-side apply keeps fields that others add. `disabled: true` added to
	// a schedule is drift all the same, and so are an adopted one's leftovers.
	s.extraSpec = slices.Contains(ownKinds, s.id.kind()) && desired.Object["spec"] != nil &&
		!equality.Semantic.DeepEqual(merged.Object["spec"], desired.Object["spec"])
	if !s.extraSpec && sameContent(merged, live) {
		s.revision = liveRevision
		return nil
	}
	// The lock keeps us from waking a workload that fell asleep since we read it.
	desired.SetResourceVersion(live.GetResourceVersion())
	s.action, s.desired = update, desired
	return nil
}

// sameContent ignores what the server keeps about an object.
func sameContent(a, b *unstructured.Unstructured) bool {
	content := func(object *unstructured.Unstructured) map[string]any {
		fields := maps.Clone(object.Object)
		delete(fields, "status")
		if metadata, ok := fields["metadata"].(map[string]any); ok {
			metadata = maps.Clone(metadata)
			delete(metadata, "managedFields")
			delete(metadata, "resourceVersion")
			fields["metadata"] = metadata
		}
		return fields
	}
	return equality.Semantic.DeepEqual(content(a), content(b))
}

// carryOut does what was planned, and plans again if the object has changed since.
func (a *Applier) carryOut(ctx context.Context, s *step) error {
	// A replacement may have been planned on a stand-in for its role.
	stale := s.action == update && s.desired == nil || s.action == replace
	backoff := retry.DefaultRetry
	backoff.Steps = 10 // a Deployment's status changes often while its pods come and go
	return retry.OnError(backoff, func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }, func() error {
		if stale {
			if err := a.plan(ctx, s); err != nil {
				return err
			}
		}
		stale = true
		if s.action == replace && s.replaced.own {
			var err error
			if s.skipped, err = a.whyKeepOwn(ctx, s); s.skipped != "" || err != nil {
				s.action = leave
				return err
			}
		}
		if s.action == leave {
			return nil
		}
		written, err := a.write(ctx, s)
		if err != nil {
			return err
		}
		s.seen, s.desired = fingerprintOf(written), nil
		log.FromContext(ctx).Info("Applied", "object", s.id.String(), "file", s.position.File)
		return nil
	})
}

func (a *Applier) write(ctx context.Context, s *step) (*unstructured.Unstructured, error) {
	desired := s.desired
	if s.action != update {
		var err error
		if desired, err = s.decode(); err != nil {
			return nil, err
		}
	}
	if err := annotate(desired, v1alpha1.RevisionAnnotation, s.revision); err != nil {
		return nil, err
	}
	if s.action == replace {
		return a.replaceBinding(ctx, s, desired)
	}
	if createOnly(desired) {
		return a.resourceOf(s.target).Create(ctx, desired, metav1.CreateOptions{FieldManager: v1alpha1.SyncFieldManager})
	}
	if s.extraSpec {
		// First, so that the controller never sees a mix of the two specs.
		replaced, err := a.replaceSpec(ctx, s.target, desired)
		if err != nil {
			return nil, err
		}
		desired.SetResourceVersion(replaced.GetResourceVersion())
	}
	return a.serverSideApply(ctx, s.target, desired, nil)
}

func (a *Applier) replaceSpec(ctx context.Context, t *target, desired *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	patch, err := json.Marshal([]operation{
		{"replace", "/metadata/resourceVersion", desired.GetResourceVersion()},
		{"add", "/spec", desired.Object["spec"]},
	})
	if err != nil {
		return nil, err
	}
	return a.resourceOf(t).Patch(ctx, t.id.Name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: v1alpha1.SyncFieldManager})
}
