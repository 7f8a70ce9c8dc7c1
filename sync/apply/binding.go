package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	rbacvalidation "k8s.io/component-helpers/auth/rbac/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// A binding's roleRef cannot change, so a binding that Git gives another role
// is deleted and created anew. No other kind is: it may hold data.

// replacement is the live binding that a step deletes.
type replacement struct {
	live rbacv1.RoleBinding // a ClusterRoleBinding has the same fields
	// own is set where the controller's rights depend on it.
	own bool
}

func isBinding(id objectID) bool {
	return id.kind() == roleBindingKind || id.kind() == clusterRoleBindingKind
}

func asBinding(object *unstructured.Unstructured) (binding rbacv1.RoleBinding, err error) {
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &binding)
	return binding, err
}

// changesRole leaves a malformed binding to the server.
func changesRole(id objectID, desired, live *unstructured.Unstructured) bool {
	if !isBinding(id) {
		return false
	}
	next, nextErr := asBinding(desired)
	now, nowErr := asBinding(live)
	return nextErr == nil && nowErr == nil && (next.RoleRef.Kind != now.RoleRef.Kind || next.RoleRef.Name != now.RoleRef.Name)
}

// planReplace dry-runs both halves, so that no binding is deleted whose successor would be refused.
func (a *Applier) planReplace(ctx context.Context, s *step, desired, live *unstructured.Unstructured) (err error) {
	s.action, s.replaced = replace, &replacement{}
	if s.replaced.live, err = asBinding(live); err != nil {
		return err
	}
	if s.replaced.own, err = a.dependsOn(ctx, &s.replaced.live); err != nil {
		return err
	}
	if err := a.resourceOf(s.target).Delete(ctx, s.id.Name, metav1.DeleteOptions{DryRun: dryRun}); err != nil {
		return err
	}
	// The server validates and admits a creation before it finds that the name is taken.
	_, err = a.resourceOf(s.target).Create(ctx, desired, metav1.CreateOptions{DryRun: dryRun, FieldValidation: metav1.FieldValidationStrict})
	return client.IgnoreAlreadyExists(err)
}

// dependsOn reports whether a binding names the controller, or gives one of its groups the right to create bindings.
func (a *Applier) dependsOn(ctx context.Context, binding *rbacv1.RoleBinding) (bool, error) {
	byName, byGroup, err := a.subjectOf(ctx, binding)
	if err != nil || byName || !byGroup {
		return byName, err
	}
	rules, err := a.rulesOf(ctx, binding)
	return slices.ContainsFunc([]string{"rolebindings", "clusterrolebindings"}, func(resource string) bool {
		covered, _ := rbacvalidation.Covers(rules, []rbacv1.PolicyRule{
			{APIGroups: []string{rbacv1.GroupName}, Resources: []string{resource}, Verbs: []string{"create"}},
		})
		return covered
	}), err
}

// subjectOf asks the server who we are: from a CI job, that is no ServiceAccount.
func (a *Applier) subjectOf(ctx context.Context, binding *rbacv1.RoleBinding) (byName, byGroup bool, err error) {
	review := &authenticationv1.SelfSubjectReview{}
	if err := a.client.Create(ctx, review); err != nil {
		return false, false, fmt.Errorf("asking whether it gives the controller its rights: %w", err)
	}
	user := review.Status.UserInfo
	for _, subject := range binding.Subjects {
		switch subject.Kind {
		case rbacv1.ServiceAccountKind:
			if subject.Namespace == "" {
				subject.Namespace = binding.Namespace
			}
			byName = byName || user.Username == "system:serviceaccount:"+subject.Namespace+":"+subject.Name
		case rbacv1.UserKind:
			byName = byName || user.Username == subject.Name
		case rbacv1.GroupKind:
			byGroup = byGroup || slices.Contains(user.Groups, subject.Name)
		}
	}
	return byName, byGroup, nil
}

// rulesOf returns none for a role that is missing.
func (a *Applier) rulesOf(ctx context.Context, binding *rbacv1.RoleBinding) ([]rbacv1.PolicyRule, error) {
	if binding.RoleRef.Kind == roleKind.Kind {
		role := &rbacv1.Role{}
		err := a.client.Get(ctx, client.ObjectKey{Namespace: binding.Namespace, Name: binding.RoleRef.Name}, role)
		return role.Rules, client.IgnoreNotFound(err)
	}
	role := &rbacv1.ClusterRole{}
	err := a.client.Get(ctx, client.ObjectKey{Name: binding.RoleRef.Name}, role)
	return role.Rules, client.IgnoreNotFound(err)
}

// whyKeepOwn says why the controller's own binding stays as it is, or nothing.
// It is asked only once the revision's roles are applied.
func (a *Applier) whyKeepOwn(ctx context.Context, s *step) (string, error) {
	const cure = ": give the new binding another name, and delete this one by hand"
	if s.source == nil { // a repair writes no inventory, so nothing would prune its bridge
		return "it binds the controller, and was given another role in the cluster" + cure, nil
	}
	desired, err := s.decode()
	if err != nil {
		return "", err
	}
	next, err := asBinding(desired)
	if err != nil {
		return "", err
	}
	byName, byGroup, err := a.subjectOf(ctx, &next)
	if err != nil {
		return "", err
	}
	before, err := a.rulesOf(ctx, &s.replaced.live)
	if err != nil {
		return "", err
	}
	after, err := a.rulesOf(ctx, &next)
	if covered, _ := rbacvalidation.Covers(after, before); err != nil || covered && (byName || byGroup) {
		return "", err
	}
	return "its new roleRef would take rights from the controller, which could lock it out" + cure, nil
}

// bridgeOf names the copy that holds the subjects' rights while their binding is gone.
func bridgeOf(id objectID) objectID {
	id.Name = strings.ToLower(id.Kind) + "-being-replaced-" + id.Name
	return id
}

// replaceBinding deletes the live binding and creates desired. After a crash in between, the next
// attempt finds the binding missing and creates it; the inventory lists the bridge, so it is pruned.
func (a *Applier) replaceBinding(ctx context.Context, s *step, desired *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if s.source != nil { // a repair writes no inventory
		bridge, t := desired.DeepCopy(), &target{id: bridgeOf(s.id), resource: s.resource}
		bridge.SetName(t.id.Name)
		bridge.SetLabels(nil) // the controller's own label would keep it from being pruned
		bridge.SetAnnotations(map[string]string{v1alpha1.SourceAnnotation: s.position.File})
		if _, err := a.serverSideApply(ctx, t, bridge, nil); err != nil {
			return nil, fmt.Errorf("creating %s, which keeps its subjects' rights meanwhile: %w", t.id, err)
		}
	}
	// The lock keeps us from deleting a binding that another tool has just taken over.
	lock := &metav1.Preconditions{UID: &s.replaced.live.UID, ResourceVersion: &s.replaced.live.ResourceVersion}
	if err := a.resourceOf(s.target).Delete(ctx, s.id.Name, metav1.DeleteOptions{Preconditions: lock}); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	// The authorizer's cache may learn of the deletion before it learns of a new role.
	var written *unstructured.Unstructured
	err := retry.OnError(wait.Backoff{Steps: int(schemaTimeout / recheckPeriod), Duration: recheckPeriod},
		apierrors.IsForbidden, func() (err error) {
			written, err = a.serverSideApply(ctx, s.target, desired, nil)
			return err
		})
	return written, err
}
