// Package inspect tells people what is asleep and why, with the controller's own evaluator.
package inspect

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	k8sdiscovery "k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/answer"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/reconcile/engine"
	"github.com/turndown-gitops/turndown/reconcile/kube/discovery"
)

// Cluster is a cluster as one user may see it.
type Cluster struct {
	Config          *rest.Config
	Client          client.Client
	SystemNamespace string
}

// reading is the inputs that one user could read.
type reading struct {
	inputs decide.Inputs
	access Access
	facts  answer.Facts
}

// read takes the cluster's own objects if the user may read them all, and else the namespace's summary.
func (c Cluster) read(ctx context.Context, namespace string) (reading, error) {
	in, err := engine.ReadInputs(ctx, c.Config, c.SystemNamespace)
	if err != nil && !apierrors.IsForbidden(err) {
		return reading{}, err
	}
	r, complete := reading{inputs: in}, err == nil && in.Unknown == ""
	r.facts.Summaries = map[string]*v1alpha1.TurndownSummary{}
	r.inputs.Unknown = "" // what this user may not read does not block the controller
	if err != nil {
		r.access = RecordsOnly
	}
	if namespace == "" && complete {
		return r, nil
	} else if namespace == "" {
		return r, ignoreForbidden(c.addOwn(ctx, c.SystemNamespace, &r))
	}
	summary := &v1alpha1.TurndownSummary{}
	switch err := c.Client.Get(ctx, summaryKey(namespace), summary); {
	case err == nil && summary.Version <= v1alpha1.SummaryVersion:
		r.facts.Summaries[namespace] = summary
		if !complete {
			r.inputs, r.access = decide.InputsOf(summary), Summarized
		}
	case r.access == Full:
	case apierrors.IsNotFound(err) && !meta.IsNoMatchError(err):
		r.access = NoSummary
	case err != nil && !apierrors.IsForbidden(err) && !meta.IsNoMatchError(err):
		return r, fmt.Errorf("reading the summary of namespace %s: %w", namespace, err)
	}
	if complete {
		return r, nil
	}
	return r, ignoreForbidden(c.addOwn(ctx, namespace, &r))
}

func ignoreForbidden(err error) error {
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

// addOwn adds a namespace's own objects, for a user who may not list them in all namespaces.
func (c Cluster) addOwn(ctx context.Context, namespace string, r *reading) error {
	var overrides v1alpha1.TurndownOverrideList
	if err := c.Client.List(ctx, &overrides, client.InNamespace(namespace)); err != nil {
		return err
	}
	r.inputs.Overrides = slices.DeleteFunc(r.inputs.Overrides, func(o *v1alpha1.TurndownOverride) bool { return o.Namespace == namespace })
	for i := range overrides.Items {
		r.inputs.Overrides = append(r.inputs.Overrides, &overrides.Items[i])
	}
	if r.access != Summarized {
		return nil
	}
	var schedules v1alpha1.TurndownLocalScheduleList
	if err := c.Client.List(ctx, &schedules, client.InNamespace(namespace)); err != nil && !meta.IsNoMatchError(err) {
		return err
	}
	for i := range schedules.Items {
		r.inputs.Schedules = append(r.inputs.Schedules, schedules.Items[i].AsSchedule())
	}
	return nil
}

// ReadConfig is Look without the workloads, so it works though one of their kinds cannot be listed.
func (c Cluster) ReadConfig(ctx context.Context, namespace string) (View, error) {
	r, err := c.read(ctx, namespace)
	if err != nil {
		return View{}, err
	}
	return View{Evaluation: evaluate.EvaluateOnce(decide.NewConfig(r.inputs), nil, time.Now()), Access: r.access}, nil
}

// Look evaluates one namespace, or all. The view may have other namespaces' workloads too.
func (c Cluster) Look(ctx context.Context, namespace string) (View, error) {
	r, err := c.read(ctx, namespace)
	if err != nil {
		return View{}, err
	}
	r.facts.Schedules, r.facts.StoppedAt = r.inputs.Schedules, c.StoppedAt(ctx)
	if r.access == Summarized { // the others are made from the summary, and have no status of their own
		r.facts.Schedules = slices.DeleteFunc(slices.Clone(r.inputs.Schedules), func(s *v1alpha1.TurndownSchedule) bool { return !s.IsLocal() })
	}
	return c.evaluate(ctx, r, namespace)
}

// evaluate adds the workloads to a reading.
func (c Cluster) evaluate(ctx context.Context, r reading, namespace string) (View, error) {
	cfg := decide.NewConfig(r.inputs)
	rules, _ := engine.Rules(ctx, c.Client, c.SystemNamespace, cfg.Limits.Rules) // few may read the controller's namespace
	listed := namespace
	if r.access == Full && (cfg.HasNeeds() || cfg.DryRun != nil && cfg.DryRun.HasNeeds()) {
		listed = "" // what it needs, and what needs it, may be anywhere
	}
	listing, err := discovery.List(ctx, c.Config, rules, listed)
	isStatefulSet := func(rule *sleeprule.Rule) bool { return rule.Kind == sleeprule.StatefulSet }
	if err == nil && listed != namespace && slices.ContainsFunc(listing.Forbidden, isStatefulSet) {
		listing, err = discovery.List(ctx, c.Config, rules, namespace)
	}
	if err != nil {
		return View{}, err
	}
	if r.access == Full {
		c.addSummaries(ctx, listed, &r)
	}
	now := time.Now()
	if r.access == Summarized {
		assumeWaking(cfg, namespace, now)
	}
	view := View{Access: r.access, facts: r.facts, forbidden: listing.Forbidden}
	view.Evaluation = evaluate.EvaluateListed(cfg, listing.Objects, listing.Forbidden, nil, now)
	view.known = view.Answers(nil)
	if view.Access == NoSummary && len(view.Sleepers()) > 0 {
		view.Access = RecordsOnly // some schedule did that
	}
	for _, schedule := range r.inputs.Schedules {
		view.problems = append(view.problems, schedule.Status.Problems...)
	}
	if summary := r.facts.Summaries[namespace]; summary != nil {
		view.problems = append(view.problems, summary.Problems...)
	}
	slices.SortFunc(view.problems, evaluate.CompareProblems)
	view.problems = slices.Compact(view.problems)
	return view, nil
}

// assumeWaking stands in for the phase, which a summary lacks: what is not ready soon after a wake is taken to be waking.
func assumeWaking(cfg *decide.Config, namespace string, now time.Time) {
	if verdict := cfg.Namespace(namespace, now); !verdict.Asleep && now.Sub(verdict.Since) < decide.DefaultStepTimeout {
		for _, schedule := range verdict.Selecting {
			if !schedule.Source.IsLocal() {
				schedule.Source.Status.WakeStartedAt = &metav1.Time{Time: verdict.Since}
			}
		}
	}
}

// Kinds takes a kind as kubectl does: Deployment, deployments.apps or deploy. The first of the result is the kind as typed.
func (c Cluster) Kinds(typed string) target.Kinds {
	kinds := target.Kinds{typed}
	if client, err := k8sdiscovery.NewDiscoveryClientForConfig(c.Config); err == nil {
		groups, _ := restmapper.GetAPIGroupResources(client) // without them, the kind's own name still works
		mapper := restmapper.NewShortcutExpander(restmapper.NewDiscoveryRESTMapper(groups), client, nil)
		found, _ := mapper.KindsFor(schema.ParseGroupResource(strings.ToLower(typed)).WithVersion(""))
		for _, kind := range found {
			kinds = append(kinds, kind.GroupKind().String())
		}
	}
	return kinds
}

// Poll calls look until it is done, fails, or ctx ends. It rests longer on a cluster that is slow to list.
func Poll(ctx context.Context, look func() (done bool, err error)) error {
	for {
		started := time.Now()
		if done, err := look(); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(max(500*time.Millisecond, 3*time.Since(started))):
		}
	}
}

// When writes a time in the user's zone, for people.
func When(t time.Time) string { return t.Local().Format("Mon 2006-01-02 15:04 MST") }
