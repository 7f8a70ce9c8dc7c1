package doctor

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/turndown-gitops/turndown/manifests"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/text"
)

// A need is a set of rights that have one purpose and one cure.
type need struct {
	purpose, cure string
	// roles with no namespace hold in all.
	roles []rbacv1.Role
}

// rights asks the API server what the controller's ServiceAccount may do.
func (e *exam) rights(ctx context.Context) ([]Result, error) {
	account, err := e.serviceAccount()
	if err != nil {
		return nil, err
	}
	user := fmt.Sprintf("system:serviceaccount:%s:%s", e.SystemNamespace, account)
	allowed, err := e.reviewer(ctx, user)
	if err != nil {
		return nil, err
	}
	needs, err := e.needs()
	if err != nil {
		return nil, err
	}
	var results []Result
	for _, need := range needs {
		denied, err := need.denied(allowed)
		if err != nil {
			return results, err
		}
		if len(denied) > 0 {
			results = append(results, Result{
				Status: Failure, Cure: need.cure,
				Message: fmt.Sprintf("for %s, the controller lacks the right to %s", need.purpose, text.Some(denied)),
			})
		}
	}
	return orOK(results, "%s has all that the schedules need", user), nil
}

type review func(authorizationv1.ResourceAttributes) (bool, error)

// reviewer asks about another user, or about oneself in the controller's pod, where only that is allowed.
func (e *exam) reviewer(ctx context.Context, user string) (review, error) {
	var self authenticationv1.SelfSubjectReview
	if err := e.Client.Create(ctx, &self); err != nil {
		return nil, err
	}
	if self.Status.UserInfo.Username == user {
		return func(attributes authorizationv1.ResourceAttributes) (bool, error) {
			question := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &attributes}}
			err := e.Client.Create(ctx, question)
			return question.Status.Allowed, err
		}, nil
	}
	groups := []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + e.SystemNamespace}
	return func(attributes authorizationv1.ResourceAttributes) (bool, error) {
		question := &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{User: user, Groups: groups, ResourceAttributes: &attributes},
		}
		err := e.Client.Create(ctx, question)
		return question.Status.Allowed, err
	}, nil
}

// denied lists the missing rights by resource, as "list/watch deployments.apps".
func (n need) denied(allowed review) ([]string, error) {
	var denied []string
	for _, role := range n.roles {
		for _, rule := range role.Rules {
			for _, question := range subjectsOf(rule, role.Namespace) {
				var verbs []string
				for _, question.Verb = range rule.Verbs {
					yes, err := allowed(question)
					if err != nil {
						return nil, err
					}
					if !yes {
						verbs = append(verbs, question.Verb)
					}
				}
				if len(verbs) > 0 {
					resource := schema.GroupResource{Group: question.Group, Resource: path.Join(question.Resource, question.Subresource)}
					denied = append(denied, strings.Join(verbs, "/")+" "+path.Join(resource.String(), question.Name))
				}
			}
		}
	}
	return denied, nil
}

// subjectsOf lists what a rule's verbs apply to: whole resources, or only the objects that it names.
func subjectsOf(rule rbacv1.PolicyRule, namespace string) []authorizationv1.ResourceAttributes {
	names := rule.ResourceNames
	if len(names) == 0 {
		names = []string{""}
	}
	var subjects []authorizationv1.ResourceAttributes
	for _, group := range rule.APIGroups {
		for _, resource := range rule.Resources {
			resource, subresource, _ := strings.Cut(resource, "/")
			for _, name := range names {
				subjects = append(subjects, authorizationv1.ResourceAttributes{
					Namespace: namespace, Group: group, Resource: resource, Subresource: subresource, Name: name,
				})
			}
		}
	}
	return subjects
}

func (e *exam) needs() ([]need, error) {
	yaml, err := manifests.Install(manifests.Options{Namespace: e.SystemNamespace, Components: []string{"node-pools"}})
	if err != nil {
		return nil, err
	}
	roles, err := decode[rbacv1.Role](yaml, "Role", "ClusterRole")
	if err != nil {
		return nil, err
	}
	named := func(name string) []rbacv1.Role {
		return slices.DeleteFunc(slices.Clone(roles), func(role rbacv1.Role) bool { return role.Name != name })
	}
	const reinstall = "apply this version's install again"
	base, view := splitView(named("turndown"))
	needs := []need{
		{"its default job", reinstall, base}, {"seeing what runs, without which no node pool or database starts to sleep", reinstall, view},
	}

	cfg, err := e.cfg()
	if err != nil {
		return needs, nil // the check of the schedules reports it
	}
	settings, err := e.settings()
	if err != nil {
		return nil, err
	}
	if settings["cloud"] != "" || slices.ContainsFunc(cfg.Schedules, func(s *decide.Schedule) bool {
		return len(s.Source.Spec.NodePools) > 0
	}) {
		needs = append(needs, need{"node pools", "add the component node-pools (in the chart, nodePools.enabled)", named("turndown-node-pools")})
	}
	kinds, err := e.kindNeeds(cfg)
	return append(needs, kinds...), err
}

// splitView takes the rules for the view of pods and nodes out of the base roles, as the controller does all else without them.
func splitView(roles []rbacv1.Role) (base, view []rbacv1.Role) {
	for _, role := range roles {
		rest, seeing := rbacv1.Role{ObjectMeta: role.ObjectMeta}, rbacv1.Role{ObjectMeta: role.ObjectMeta}
		for _, rule := range role.Rules {
			if sets.New(rule.Resources...).HasAny("pods", "jobs", "poddisruptionbudgets") {
				seeing.Rules = append(seeing.Rules, rule)
			} else {
				rest.Rules = append(rest.Rules, rule)
			}
		}
		base, view = append(base, rest), append(view, seeing)
	}
	return base, view
}

// kindNeeds has a need for each served kind that a schedule names.
func (e *exam) kindNeeds(cfg *decide.Config) ([]need, error) {
	var needs []need
	for _, rule := range cfg.Limits.Rules {
		if !slices.ContainsFunc(cfg.Schedules, func(s *decide.Schedule) bool {
			workloads := s.Source.Spec.Workloads
			return workloads != nil && len(workloads.Kinds) > 0 && s.Workloads.Kinds.Select(rule.Kind, rule.FullNameOnly)
		}) {
			continue
		}
		mapping, err := e.Client.RESTMapper().RESTMapping(rule.Kind)
		if meta.IsNoMatchError(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		cure := "add the component all-kinds (in the chart, allKinds.enabled)"
		if rule.Optional && rule.Kind == target.Service {
			cure = "add the component load-balancers (in the chart, loadBalancers.enabled)"
		} else if !rule.Optional && sleeprule.Find(sleeprule.Builtin(), rule.Kind) == nil {
			cure = "bind a ClusterRole with those rights to the controller's ServiceAccount"
		}
		needs = append(needs, need{"the kind " + rule.Kind.Kind, cure, []rbacv1.Role{{Rules: []rbacv1.PolicyRule{{
			APIGroups: []string{rule.Kind.Group}, Resources: []string{mapping.Resource.Resource}, Verbs: []string{"get", "list", "watch", "patch"},
		}}}}})
		for _, companion := range rule.Companions {
			if mapping, err := e.Client.RESTMapper().RESTMapping(companion.Kind); err == nil {
				needs = append(needs, need{"the kind " + companion.Kind.Kind, cure, []rbacv1.Role{{Rules: []rbacv1.PolicyRule{{
					APIGroups: []string{companion.Kind.Group}, Resources: []string{mapping.Resource.Resource}, Verbs: []string{"list", "watch"},
				}}}}})
			}
		}
	}
	return needs, nil
}
