package review

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/plan"
	"github.com/turndown-gitops/turndown/policies/window"
	"github.com/turndown-gitops/turndown/sync/apply"
	"github.com/turndown-gitops/turndown/sync/render"
	"github.com/turndown-gitops/turndown/sync/validate"
)

// PlanOptions say what to plan.
type PlanOptions struct {
	Paths Paths
	Range window.Span
	// Base is the commit to compare with, if any.
	Base string
	// AllowEmpty is the controller's --allow-empty.
	AllowEmpty bool
	// Cluster is the one to apply the plan to, if any.
	Cluster *Cluster
}

// InvalidError is a revision that the controller would refuse, and so has no plan.
type InvalidError struct{ Report *Report }

func (e *InvalidError) Error() string { return e.Report.Summary() }

// Plan plans the paths as they are on disk.
func Plan(ctx context.Context, options PlanOptions) (*plan.Plan, error) {
	paths := options.Paths
	places, err := paths.places()
	if err != nil {
		return nil, err
	}
	results, err := paths.render(ctx, places, onDisk)
	if err != nil {
		return nil, err
	}
	heads := paths.validate(results, options.Range.From)
	report := newReport(heads)
	if slices.ContainsFunc(heads, refused) {
		return nil, &InvalidError{report}
	}
	var bases []*validate.Revision
	if options.Base != "" {
		if results, err = paths.render(ctx, places, atCommit(options.Base)); err != nil {
			return nil, err
		}
		bases = paths.validate(results, options.Range.From)
	}
	p := plan.New(options.Range, options.Base)
	p.Warnings, p.Errors = report.Lines(render.Warning), report.Lines(render.Error)
	invalid := slices.DeleteFunc(slices.Clone(bases), func(r *validate.Revision) bool { return !refused(r) })
	if errs := newReport(invalid).Lines(render.Error); len(errs) > 0 {
		p.Warnings = append(p.Warnings, fmt.Sprintf(
			"%s is invalid, so the cluster runs an earlier revision, and only its valid objects are compared: %s", options.Base, errs[0]))
	}
	if options.Cluster != nil {
		if len(heads) > 1 {
			return nil, fmt.Errorf("--live takes one cluster's path: give one of %s", strings.Join(report.Paths, ", "))
		}
		before, after := options.change(find(bases, heads[0].Path), heads[0])
		return p, options.Cluster.plan(ctx, p, places[0], heads[0], before, after)
	}
	for _, head := range heads {
		before, after := options.change(find(bases, head.Path), head)
		p.Add(head.Path, before, after)
	}
	for _, base := range bases {
		if find(heads, base.Path) == nil {
			p.Add(base.Path, paths.revisionOf(base), paths.revisionOf(nil))
			p.Warnings = append(p.Warnings, base.Path+" is no longer an overlay: a controller whose path is gone keeps its last good revision")
		}
	}
	return p, nil
}

func refused(revision *validate.Revision) bool { return revision.Err() != nil }

func find(revisions []*validate.Revision, path string) *validate.Revision {
	if index := slices.IndexFunc(revisions, func(r *validate.Revision) bool { return r.Path == path }); index >= 0 {
		return revisions[index]
	}
	return nil
}

// change returns both sides of one path. One with nothing to apply keeps what the controller would keep.
func (o PlanOptions) change(base, head *validate.Revision) (before, after plan.Revision) {
	before, after = o.Paths.revisionOf(base), o.Paths.revisionOf(head)
	if o.AllowEmpty || slices.ContainsFunc(head.Objects, o.Paths.applies) {
		return before, after
	}
	kept := before.Config.Inputs
	kept.Schedules, kept.Overrides = nil, nil
	after.Config = decide.NewConfig(kept)
	for i, manifest := range before.Manifests {
		kind, _, _ := strings.Cut(manifest.Name, "/")
		before.Manifests[i].Kept = manifest.Kept || !apply.PrunedWhenEmpty(schema.GroupKind{Group: manifest.Group, Kind: kind})
	}
	return before, after
}

// revisionOf takes nil for an empty revision.
func (p Paths) revisionOf(revision *validate.Revision) plan.Revision {
	if revision == nil {
		return plan.Revision{Config: decide.NewConfig(decide.Inputs{})}
	}
	planned := plan.Revision{Config: revision.Config, Workloads: revision.Workloads()}
	for _, object := range revision.Objects {
		if kind := object.GroupVersionKind().GroupKind(); kind.Kind != v1alpha1.ScheduleKind && kind.Kind != v1alpha1.LocalScheduleKind {
			kept := apply.NeverPruned(kind) || !p.applies(object)
			planned.Manifests = append(planned.Manifests, plan.Manifest{
				Name: object.String(), Group: kind.Group, Content: object.Object, Kept: kept,
			})
		}
	}
	return planned
}
