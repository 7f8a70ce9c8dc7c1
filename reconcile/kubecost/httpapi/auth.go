package httpapi

import (
	"net/http"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
)

// authorize asks the API server whether the caller could do directly what the route does.
func (a *API) authorize(r *http.Request, route route) error {
	if a.Open {
		return nil
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); !strings.EqualFold(scheme, "Bearer") || token == "" {
		return refuse(http.StatusUnauthorized, "a Kubernetes bearer token is required")
	}
	identity := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
	if err := a.Client.Create(r.Context(), identity); err != nil {
		return err
	}
	if !identity.Status.Authenticated {
		return refuse(http.StatusUnauthorized, "the bearer token is not valid")
	}
	user := identity.Status.User
	extra := map[string]authorizationv1.ExtraValue{}
	for key, values := range user.Extra {
		extra[key] = authorizationv1.ExtraValue(values)
	}
	for _, resource := range route.resources {
		access := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: user.Username, UID: user.UID, Groups: user.Groups, Extra: extra,
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: route.verb, Group: resource.Group, Resource: resource.Resource},
		}}
		if err := a.Client.Create(r.Context(), access); err != nil {
			return err
		}
		if !access.Status.Allowed {
			return refuse(http.StatusForbidden, "%s may not %s %s in the whole cluster", user.Username, route.verb, resource)
		}
	}
	return nil
}
