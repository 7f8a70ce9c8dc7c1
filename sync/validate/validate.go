// Package validate validates a rendered revision. The poller and the check
// command both call it, so a review cannot disagree with the controller.
package validate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/sync/render"
)

const (
	maxErrorsShown = 20
	maxValue       = 80
	maxMessage     = 1000
	// systemNamespace is the default. A revision cannot know of another, which only warnings depend on.
	systemNamespace = "turndown"
)

// Revision is a rendering, validated.
type Revision struct {
	Path    string
	Objects []*render.Object
	// Findings are by file and line. Warnings may depend on the time; errors never do.
	Findings []render.Finding
	// Config is the valid schedules, policies and overrides, the invalid local schedules, and the Namespaces beside them.
	Config *decide.Config

	inputs decide.Inputs
	byID   map[id]*render.Object
	// contained are the errors that concern one local schedule alone.
	contained map[render.Finding]bool
	// homeless are the local schedules that name no namespace.
	homeless []*render.Object
}

type id struct {
	kind            schema.GroupKind
	namespace, name string
}

// Rendered finds all that is wrong with a rendering. From turndown's kinds it
// drops what the API server has no use for: nulls, and a namespace that
// kustomize gave to a cluster-scoped object.
func Rendered(result *render.Result, now time.Time) *Revision {
	r := &Revision{
		Path: result.Path, Objects: result.Objects, Findings: slices.Clone(result.Findings),
		inputs: decide.Inputs{SystemNamespace: systemNamespace}, byID: map[id]*render.Object{}, contained: map[render.Finding]bool{},
	}
	for _, object := range r.Objects {
		r.validate(object)
	}
	r.Config = decide.NewConfig(r.inputs)
	r.reportOverLimit()
	r.warn(now)
	if len(r.Objects) == 0 && r.Err() == nil {
		r.report(render.Warning, render.Position{File: r.Path}, "no manifests are here, so the schedules and overrides from here are pruned; "+
			"all else stays, unless the controller has --allow-empty")
	}
	for i, finding := range r.Findings {
		r.Findings[i].Message = text.Cut(text.Plain(finding.Message), maxMessage)
		r.contained[r.Findings[i]] = r.contained[finding]
	}
	r.Findings = Sorted(r.Findings)
	return r
}

// Sorted orders findings by file and line, and drops repeats.
func Sorted(findings []render.Finding) []render.Finding {
	return slices.Compact(slices.SortedFunc(slices.Values(findings), func(a, b render.Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Message, b.Message))
	}))
}

// Refuses reports whether a finding stops the revision. The error of a local schedule does not: see contain.
func (r *Revision) Refuses(finding render.Finding) bool {
	return finding.IsError() && !r.contained[finding]
}

// Err lists the errors that stop the revision, one a line. It is nil if the revision may be applied.
func (r *Revision) Err() error {
	var lines []string
	for _, finding := range r.Findings {
		if r.Refuses(finding) {
			lines = append(lines, text.Plain(finding.String()))
		}
	}
	if len(lines) == 0 {
		return nil
	}
	if more := len(lines) - maxErrorsShown; more > 0 {
		lines = append(lines[:maxErrorsShown], fmt.Sprintf("and %d more: run turndown check", more))
	}
	return errors.New(strings.Join(lines, "\n"))
}

func (r *Revision) report(severity render.Severity, at render.Position, format string, args ...any) {
	r.Findings = append(r.Findings, render.Finding{Position: at, Severity: severity, Message: fmt.Sprintf(format, args...)})
}

func (r *Revision) validate(object *render.Object) {
	kind := object.GroupVersionKind()
	if kind.Kind == v1alpha1.ScheduleKind || kind.Kind == v1alpha1.PolicyKind {
		object.SetNamespace("")
	}
	if kind.Kind == v1alpha1.LocalScheduleKind && object.GetNamespace() == "" && placeInDefault(object) {
		r.homeless = append(r.homeless, object)
	}
	key := id{kind.GroupKind(), object.GetNamespace(), object.GetName()}
	first := r.byID[key]
	if first != nil {
		r.Findings = append(r.Findings, render.Duplicate(first, object))
	} else {
		r.byID[key] = object
	}
	if schemas[kind.Kind] != nil {
		if valid := r.validateOwn(object); valid != nil && first == nil {
			r.addInput(valid)
		}
		return
	}
	r.validateOther(object)
	if kind.GroupKind() == (schema.GroupKind{Kind: "Namespace"}) {
		r.inputs.Namespaces = append(r.inputs.Namespaces, target.NewNamespace(object))
	}
}
