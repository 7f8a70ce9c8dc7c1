package access

import (
	"context"

	authorizationv1 "k8s.io/api/authorization/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/cmd/turndown/web/signin"
	"github.com/turndown-gitops/turndown/reconcile/kube"
)

// A Right is a verb on a resource.
type Right struct{ Verb, Group, Resource string }

// The rights that the page goes by.
var (
	See  = Right{"list", "apps", "deployments"}
	Hold = Right{"create", kube.Overrides.Group, kube.Overrides.Resource}
	End  = Right{"delete", kube.Overrides.Group, kube.Overrides.Resource}
	// SeeSavings names a resource that is not served, so it gives nothing in the cluster itself.
	SeeSavings = Right{"list", kube.Overrides.Group, "turndownsavings"}
)

// A Question is about one namespace or, with none, about all.
type Question struct {
	Right
	Namespace string
}

func (q Question) attributes() *authorizationv1.ResourceAttributes {
	return &authorizationv1.ResourceAttributes{Namespace: q.Namespace, Verb: q.Verb, Group: q.Group, Resource: q.Resource}
}

// A Reviewer asks the API server.
type Reviewer func(context.Context, signin.Identity, Question) (bool, error)

// OfSubject asks about the reader, by name and groups.
func OfSubject(c client.Client) Reviewer {
	return func(ctx context.Context, who signin.Identity, q Question) (bool, error) {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: who.Name, Groups: who.Groups, ResourceAttributes: q.attributes(), Extra: map[string]authorizationv1.ExtraValue{},
		}}
		for key, values := range who.Extra {
			review.Spec.Extra[key] = values
		}
		err := c.Create(ctx, review)
		return err == nil && review.Status.Allowed, err
	}
}

// OfSelf asks about the client's own user. That needs no right, and takes in what a cloud grants.
func OfSelf(c client.Client) Reviewer {
	return func(ctx context.Context, _ signin.Identity, q Question) (bool, error) {
		review := &authorizationv1.SelfSubjectAccessReview{}
		review.Spec.ResourceAttributes = q.attributes()
		err := c.Create(ctx, review)
		return err == nil && review.Status.Allowed, err
	}
}
