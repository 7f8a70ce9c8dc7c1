package scan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/turndown-gitops/turndown/cmd/turndown/cli/survey"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/text"
)

func (r *reader) readWorkloads(ctx context.Context) error {
	var surveys []*survey.Survey
	var forbidden []string
	take := func(namespace string) (readable bool, err error) {
		s, err := survey.Take(ctx, r.Config, r.Client, r.rules(), namespace)
		if s.Listing == nil || err != nil && len(s.Objects) == 0 {
			return false, err
		}
		if slices.ContainsFunc(s.Forbidden, func(rule *sleeprule.Rule) bool { return rule.Kind.Kind == "Deployment" }) && len(s.Objects) == 0 {
			return false, nil
		}
		if err != nil {
			s.Unseen = append(s.Unseen, "some workloads are left out: "+text.Plain(err.Error()))
		}
		for _, rule := range s.Forbidden {
			forbidden = append(forbidden, rule.Kind.String())
		}
		surveys, r.unseen = append(surveys, s), append(r.unseen, s.Unseen...)
		return true, nil
	}
	all, err := take("")
	if err != nil {
		return err
	}
	if !all {
		if err := r.readNamed(take); err != nil {
			return err
		}
	}
	if slices.Sort(forbidden); len(forbidden) > 0 {
		r.unseen = append(r.unseen, "you may not list "+strings.Join(slices.Compact(forbidden), ", ")+", so those are left out")
	}
	r.takeSurveys(surveys)
	return nil
}

// named returns the namespaces to read for a user who may not read all.
func (r *reader) named() []string {
	if names := slices.DeleteFunc(slices.Clone(r.Namespaces), target.IsGlob); len(names) > 0 {
		return names
	}
	return []string{r.OwnNamespace}
}

// rules are those of the kinds that may sleep, that stand behind one, or that set its size.
func (r *reader) rules() []*sleeprule.Rule {
	cfg := decide.NewConfig(r.cluster.Inputs)
	return slices.DeleteFunc(slices.Clone(cfg.Limits.Rules), func(rule *sleeprule.Rule) bool {
		selected := slices.ContainsFunc(cfg.Schedules, func(s *decide.Schedule) bool {
			return s.Workloads != nil && s.Workloads.Kinds.Match(rule.Kind)
		})
		return !selected && !rule.Operated && !rule.TakesOver && !target.DefaultKinds.Match(rule.Kind)
	})
}

// readNamed is for a user who may not list across namespaces.
func (r *reader) readNamed(take func(namespace string) (readable bool, err error)) error {
	byReadable := map[bool][]string{}
	for _, namespace := range r.named() {
		readable, err := take(namespace)
		if err != nil {
			return err
		}
		byReadable[readable] = append(byReadable[readable], namespace)
	}
	if len(byReadable[true]) == 0 {
		return fmt.Errorf("you may list Deployments neither in all namespaces nor in %s: name yours with --namespaces, or ask for the role view",
			text.Some(r.named()))
	}
	r.cluster.Partial = true
	r.unseen = append(r.unseen,
		"you may not list workloads in all namespaces, so only "+text.Some(byReadable[true])+" is scanned, and no needs are found")
	if refused := byReadable[false]; len(refused) > 0 {
		r.unseen = append(r.unseen, "you may not list the workloads of "+text.Some(refused))
	}
	return nil
}

func (r *reader) takeSurveys(surveys []*survey.Survey) {
	c, known := &r.cluster, sets.New[string]()
	c.WithServices = sets.New[string]()
	for _, namespace := range c.Inputs.Namespaces {
		known.Insert(namespace.Name)
	}
	for _, s := range surveys {
		c.Workloads, c.Calls = append(c.Workloads, s.Objects...), append(c.Calls, s.Calls...)
		for _, service := range s.Services {
			c.WithServices.Insert(service.Namespace)
		}
	}
	slices.SortFunc(c.Workloads, func(a, b *sleeprule.Object) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind.Kind, b.Kind.Kind))
	})
	for _, o := range c.Workloads {
		if !known.Has(o.Namespace) {
			known.Insert(o.Namespace)
			c.Inputs.Namespaces = append(c.Inputs.Namespaces, target.Namespace{Name: o.Namespace})
		}
	}
	c.Hazards = surveys[0].Hazards // of single namespaces, none has calls to another
}
