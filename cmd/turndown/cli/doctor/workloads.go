package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/hazard"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/reconcile/engine"
	"github.com/turndown-gitops/turndown/reconcile/kube/discovery"
	"github.com/turndown-gitops/turndown/reconcile/workload"
)

func (e *exam) schedules(context.Context) ([]Result, error) {
	cfg, err := e.cfg()
	if err != nil {
		return nil, err
	}
	var results []Result
	invalid := func(kind, name, effect string, errs field.ErrorList) {
		results = append(results, Result{
			Status: Failure, Message: fmt.Sprintf("%s/%s is invalid, so %s: %v", kind, name, effect, errs.ToAggregate()),
			Cure: "correct it; turndown check finds the line",
		})
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Invalid)) {
		if !strings.Contains(name, "/") {
			invalid(v1alpha1.ScheduleKind, name, "it asks for nothing", cfg.Invalid[name])
			continue
		}
		invalid(v1alpha1.LocalScheduleKind, name, "its namespace and its needs stay awake", cfg.Invalid[name])
		results[len(results)-1].Status = Warning // it is one team's affair
	}
	for _, policy := range cfg.Inputs.Policies {
		if _, errs := decide.CompilePolicy(policy); len(errs) > 0 {
			invalid(v1alpha1.PolicyKind, policy.Name, "no sleep starts", errs)
		}
	}
	for _, schedule := range cfg.Schedules {
		if problems := schedule.Source.Status.Problems; len(problems) > 0 {
			first := problems[0] // failures come before warnings
			results = append(results, Result{
				Status: Failure, Message: fmt.Sprintf("%s/%s: %s: %s", schedule.Source.ObjectKind(), schedule.Name, first.Object, first.Message),
				Cure: "turndown status lists every problem",
			})
			if first.Warning {
				results[len(results)-1].Status = Warning
			}
		}
	}
	return orOK(results, "%d valid, and none reports a problem", len(cfg.Schedules)), nil
}

func (e *exam) readConfig(ctx context.Context) (*decide.Config, error) {
	in, err := engine.ReadInputs(ctx, e.Config, e.SystemNamespace)
	if err != nil {
		return nil, err
	}
	return decide.NewConfig(in), nil
}

func (e *exam) takeEvaluation(ctx context.Context) (*evaluate.Evaluation, error) {
	cfg, err := e.cfg()
	if err != nil {
		return nil, err
	}
	rules, err := engine.Rules(ctx, e.Client, e.SystemNamespace, cfg.Limits.Rules)
	if err != nil {
		return nil, err
	}
	listing, err := discovery.List(ctx, e.Config, rules, "")
	if err != nil {
		return nil, err
	}
	// The controller itself may list only the default kinds.
	for _, rule := range listing.Forbidden {
		if target.DefaultKinds.Match(rule.Kind) {
			return nil, apierrors.NewForbidden(schema.GroupResource{Group: rule.Kind.Group, Resource: rule.Kind.Kind},
				"", errors.New("you may not list them"))
		}
	}
	return evaluate.EvaluateOnce(cfg, listing.Objects, e.now), nil
}

// flux has work only where a policy has turned the hold off.
func (e *exam) flux(ctx context.Context) ([]Result, error) {
	scheduled, err := e.scheduled()
	if err != nil {
		return nil, err
	}
	reverted, err := workload.RevertedByFlux(ctx, e.Config, slices.Collect(maps.Values(scheduled)), e.now)
	if err != nil {
		return nil, err
	}
	if cfg, _ := e.cfg(); len(reverted) == 0 {
		return []Result{ok("it would revert no workload that is yet to sleep")}, nil
	} else if cfg.Limits.FluxHold {
		return []Result{ok("it will be held off %d workloads while they sleep", len(reverted))}, nil
	}
	return []Result{{
		Status: Failure, Message: "a policy has fluxHold: false, and Flux would wake " + text.Some(reverted),
		Cure: "have their Kustomization (spec.ignore) or HelmRelease (spec.driftDetection.ignore) ignore the field, or remove fluxHold: false",
	}}, nil
}

// scheduled returns the workloads that sleep at some time.
func (e *exam) scheduled() (map[target.Ref]*sleeprule.Object, error) {
	s, err := e.evaluation()
	if err != nil {
		return nil, err
	}
	return hazard.Scheduled(s), nil
}
