package discovery

import (
	"context"
	"errors"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
)

const reviewTimeout = 5 * time.Second

// Refusal returns the error that a list of a resource would meet for lack of permission, without making that list.
// It is for resources that only some installs may read, where a refused request in the logs would look like a fault.
// In doubt it returns nil, and the list itself will tell.
func Refusal(ctx context.Context, config *rest.Config, resource schema.GroupVersionResource) error {
	client, err := authorization.NewForConfig(config)
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "list", Group: resource.Group, Resource: resource.Resource},
	}}
	review, err = client.SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
	if err != nil || review.Status.Allowed || review.Status.EvaluationError != "" {
		return nil
	}
	return apierrors.NewForbidden(resource.GroupResource(), "", errors.New("turndown may not list them"))
}
