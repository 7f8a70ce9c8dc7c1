package apply

import (
	"context"
	"fmt"
	"regexp"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/sync/render"
)

const (
	establishTimeout = 30 * time.Second
	// The server takes up a CRD's new schema a moment after the write.
	schemaTimeout = 3 * time.Second
	recheckPeriod = 100 * time.Millisecond
)

// dryRunAll plans every step and changes nothing. Stage by stage, it learns
// which of the objects that others depend on are yet to be written.
func (a *Applier) dryRunAll(ctx context.Context, r *rollout) []render.Finding {
	var findings []render.Finding
	for _, steps := range r.stages {
		findings = append(findings, forEach(steps, func(s *step) error { return a.dryRun(ctx, r, s) })...)
		for _, s := range steps {
			r.planned[s.id] = s.action
		}
	}
	return findings
}

func (a *Applier) dryRun(ctx context.Context, r *rollout, s *step) error {
	if a.carryOver(s.target) {
		return nil
	}
	if crd := r.definitions[s.id.kind()]; crd != nil && r.planned[idOf(crdKind, "", crd.Name)] != leave &&
		servedVersion(crd, s.resource.Version) != nil {
		s.awaitsCRD = true
		desired, err := s.decode()
		if err != nil {
			return err
		}
		return validateAgainst(servedVersion(crd, s.resource.Version), desired)
	}
	err := a.planAhead(ctx, r, s)
	if s.id.kind() == localScheduleKind && lacksNamespace(err) {
		// One team's missing namespace must not stop the others. The repair of drift keeps trying.
		s.action, s.failure = leave, err
		a.suspects.add(s.id)
		return nil
	}
	s.immutable = isImmutable(err)
	return err
}

// planAhead is plan for an object that may depend on others of its revision.
// Where those are not there yet, the server judges a stand-in instead.
func (a *Applier) planAhead(ctx context.Context, r *rollout, s *step) error {
	standIn, err := s.decode()
	if err != nil {
		return err
	}
	// It cannot exist yet, and the server is slow to say that a namespace is missing.
	if r.createsNamespaceOf(s.id) && a.whyNotApply(s.id, standIn, nil) == "" {
		s.action = create
		r.detach(s.id, standIn)
		return a.dryRunStandIn(ctx, s.resource, standIn)
	}
	refusal := a.plan(ctx, s)
	if !apierrors.IsNotFound(refusal) && !apierrors.IsForbidden(refusal) {
		return refusal
	}
	if !r.detach(s.id, standIn) {
		return refusal
	}
	if s.action == leave { // it exists, and is planned again when its turn comes
		s.action = update
	}
	return a.dryRunStandIn(ctx, s.resource, standIn)
}

func (a *Applier) dryRunStandIn(ctx context.Context, resource schema.GroupVersionResource, standIn *unstructured.Unstructured) error {
	t := &target{id: objectID{Namespace: standIn.GetNamespace(), Name: standIn.GetName()}, resource: resource}
	result, err := a.serverSideApply(ctx, t, standIn, dryRun)
	merged := err == nil && result.GetResourceVersion() != ""
	if err != nil {
		_, missing := a.resourceOf(t).Get(ctx, t.id.Name, metav1.GetOptions{})
		merged = missing == nil
	}
	if merged { // with a namesake. A creation is validated before that clash is found.
		_, err = a.resourceOf(t).Create(ctx, standIn, metav1.CreateOptions{DryRun: dryRun, FieldValidation: metav1.FieldValidationStrict})
	}
	// The quotas and admission rules of the stand-in's namespace say nothing about the real one.
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || lacksRights(err) || err != nil && undeclaredField.MatchString(err.Error()) {
		return err
	}
	return nil
}

var rbacRefusal = regexp.MustCompile(`cannot \w+ resource|RBAC permissions not currently held`)

func lacksRights(err error) bool {
	return apierrors.IsForbidden(err) && rbacRefusal.MatchString(err.Error())
}

func (r *rollout) createsNamespaceOf(id objectID) bool {
	return r.planned[idOf(namespaceKind, "", id.Namespace)] == create
}

// detach points an object's references to what its revision has yet to create
// at things that every cluster has. It reports whether there were any.
func (r *rollout) detach(id objectID, object *unstructured.Unstructured) (detached bool) {
	if r.createsNamespaceOf(id) {
		object.SetNamespace(metav1.NamespaceDefault)
		detached = true
	}
	if isBinding(id) {
		kind, _, _ := unstructured.NestedString(object.Object, "roleRef", "kind")
		name, _, _ := unstructured.NestedString(object.Object, "roleRef", "name")
		role := idOf(clusterRoleKind, "", name)
		if kind == roleKind.Kind {
			role = idOf(roleKind, id.Namespace, name)
		}
		// The role's own dry run has shown that we may grant it.
		if r.planned[role] != leave {
			object.Object["roleRef"] = map[string]any{"apiGroup": rbacv1.GroupName, "kind": clusterRoleKind.Kind, "name": "system:basic-user"}
			detached = true
		}
	}
	if account, _, _ := unstructured.NestedString(object.Object, "spec", "serviceAccountName"); id.Kind == "Pod" &&
		r.planned[idOf(serviceAccountKind, id.Namespace, account)] == create {
		unstructured.RemoveNestedField(object.Object, "spec", "serviceAccountName")
		detached = true
	}
	return detached
}

// dryRunAfterCRDs plans the steps that awaited their CRDs, which are now applied.
func (a *Applier) dryRunAfterCRDs(ctx context.Context, r *rollout) []render.Finding {
	var waiting []*step
	for _, steps := range r.stages {
		for _, s := range steps {
			if s.awaitsCRD {
				waiting = append(waiting, s)
			}
		}
	}
	deadline := time.Now().Add(schemaTimeout)
	return forEach(waiting, func(s *step) error {
		for {
			err := a.planAhead(ctx, r, s)
			if err == nil || ctx.Err() != nil || time.Now().After(deadline) {
				return err
			}
			time.Sleep(recheckPeriod)
		}
	})
}

func (a *Applier) awaitEstablished(ctx context.Context, name string) error {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	err := wait.PollUntilContextTimeout(ctx, recheckPeriod, establishTimeout, true, func(ctx context.Context) (bool, error) {
		if err := a.client.Get(ctx, client.ObjectKey{Name: name}, crd); err != nil {
			return false, err
		}
		names := apihelpers.FindCRDCondition(crd, apiextensionsv1.NamesAccepted)
		if names != nil && names.Status == apiextensionsv1.ConditionFalse {
			return false, fmt.Errorf("its names are refused: %s", names.Message)
		}
		return apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established), nil
	})
	if err != nil {
		return fmt.Errorf("the server does not serve it: %w", err)
	}
	return nil
}
