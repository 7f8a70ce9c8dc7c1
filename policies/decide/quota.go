package decide

import (
	"cmp"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/target"
)

// This file has the limits on what anyone with edit can write, which docs/limits.md states.
// cmd/turndown/web/view has the test that holds a namespace at these limits to its cost.

// A resource is something that a namespace's local schedules, or its overrides, have only so much of in all.
type resource int

const (
	objects resource = iota
	entries
	openings
	regions
	dates
	needs
	steps
	kinds
	terms
	globCharacters
	textBytes
	resourceCount
)

var resourceNames = [resourceCount]string{
	entries: "entries of windows and keepAwake", openings: "openings a day of recurring windows and keepAwake",
	regions: "regions", dates: "dates of holidays", needs: "needs", steps: "steps of wakeOrder", kinds: "kinds",
	terms: "names, patterns and terms of selectors", globCharacters: "characters in globs", textBytes: "bytes of text",
}

// A quota has the most of each resource.
type quota struct {
	of   string
	most [resourceCount]int
}

var (
	localQuota = quota{"local schedules", [...]int{
		objects: 20, entries: 100, openings: 30, regions: 10, dates: 300, needs: MaxNeeds, steps: 50, kinds: 40,
		terms: 200, globCharacters: 100, textBytes: 100_000,
	}}
	overrideQuota = quota{"overrides", [...]int{objects: 100, kinds: 100, terms: 200, globCharacters: 100, textBytes: 200_000}}
)

const (
	// MaxNeeds is for one schedule.
	MaxNeeds = 50
	// maxLocalLead bounds how far ahead a calendar must be walked to know the present.
	maxLocalLead = 6 * time.Hour
	// maxLocalSteps is the window.Calendar.MaxSteps of a local schedule.
	maxLocalSteps = 16

	// maxTextLength has room for any name in Kubernetes, and for the finding that the Git sync puts in a timeZone.
	maxTextLength   = 320
	maxReasonLength = 1024
	// maxValueLength is for a duration, a time or a word from a list.
	maxValueLength = 64
)

// usage is how much some objects have of each resource.
type usage struct {
	counts [resourceCount]int
	// fields has the last one that added to each count.
	fields  [resourceCount]string
	tooLong *field.Error
}

func (u *usage) add(r resource, at string, n int) {
	if n > 0 {
		u.counts[r], u.fields[r] = u.counts[r]+n, at
	}
}

func (u *usage) text(at string, limit int, values ...string) {
	for _, value := range values {
		u.add(textBytes, "spec", len(value))
		if len(value) > limit && u.tooLong == nil && utf8.RuneCountInString(value) > limit {
			u.tooLong = field.Forbidden(field.NewPath(at), fmt.Sprintf("is longer than %d characters, the limit", limit))
		}
	}
}

func (u *usage) list(r resource, at string, values ...string) {
	u.add(r, at, len(values))
	u.text(at, maxTextLength, values...)
}

func (u *usage) globs(at string, values ...string) {
	u.list(terms, at, values...)
	for _, value := range values {
		if target.IsGlob(value) {
			u.add(globCharacters, at, len(value))
		}
	}
}

func (u *usage) selector(at string, selector *metav1.LabelSelector) {
	if selector == nil {
		return
	}
	for key, value := range selector.MatchLabels {
		u.list(terms, at, key)
		u.text(at, maxTextLength, value)
	}
	for _, expression := range selector.MatchExpressions {
		u.list(terms, at, expression.Key)
		u.list(terms, at, expression.Values...)
		u.text(at, maxValueLength, string(expression.Operator))
	}
}

func (u *usage) needs(list ...v1alpha1.Need) {
	for _, need := range list {
		u.list(needs, "spec.needs", need.Namespace)
		u.selector("spec.needs", need.Selector)
		u.text("spec.needs", maxValueLength, need.Timeout)
	}
}

// localUsage leaves out openings, which only the compiled schedule knows.
func localUsage(spec *v1alpha1.ScheduleSpec) (u usage) {
	u.text("spec.timeZone", maxTextLength, spec.TimeZone)
	u.text("spec.wakeAhead", maxValueLength, spec.WakeAhead)
	u.add(entries, "spec.windows", len(spec.Windows))
	for _, entry := range spec.Windows {
		u.text("spec.windows", maxTextLength, entry.Sleep, entry.Wake)
	}
	u.add(entries, "spec.keepAwake", len(spec.KeepAwake))
	for _, entry := range spec.KeepAwake {
		u.text("spec.keepAwake", maxTextLength, entry.From, entry.Until)
		u.text("spec.keepAwake", maxReasonLength, entry.Reason)
	}
	if holidays := spec.Holidays; holidays != nil {
		u.list(regions, "spec.holidays.regions", holidays.Regions...)
		u.list(dates, "spec.holidays.dates", holidays.Dates...)
		u.list(dates, "spec.holidays.except", holidays.Except...)
	}
	u.needs(spec.Needs...)
	u.add(steps, "spec.wakeOrder", len(spec.WakeOrder))
	for _, step := range spec.WakeOrder {
		u.list(kinds, "spec.wakeOrder", step.Kinds...)
		u.globs("spec.wakeOrder", step.Namespaces...)
		u.selector("spec.wakeOrder", step.Selector)
		u.text("spec.wakeOrder", maxValueLength, step.Timeout)
	}
	if spec.Workloads != nil {
		u.workloads(spec.Workloads)
	}
	if spec.OnDemand != nil {
		u.onDemand(spec.OnDemand)
	}
	return u
}

func (u *usage) workloads(spec *v1alpha1.Workloads) {
	u.filter(v1alpha1.OverrideWorkloads{Selector: spec.Selector, Names: spec.Names, Kinds: spec.Kinds})
	u.text("spec.workloads", maxValueLength, spec.GracePeriod, string(spec.MissedJobs))
	for _, entry := range spec.Exclude {
		const at = "spec.workloads.exclude"
		u.add(terms, at, 1)
		for _, glob := range []string{entry.Kind, entry.Namespace, entry.Name} {
			if glob != "" {
				u.globs(at, glob)
			}
		}
		u.selector(at, entry.Selector)
		u.selector(at, entry.NamespaceSelector)
	}
}

func (u *usage) filter(spec v1alpha1.OverrideWorkloads) {
	u.list(kinds, "spec.workloads.kinds", spec.Kinds...)
	u.globs("spec.workloads.names", spec.Names...)
	u.selector("spec.workloads.selector", spec.Selector)
}

func (u *usage) onDemand(spec *v1alpha1.OnDemand) {
	u.text("spec.onDemand.idleAfter", maxValueLength, spec.IdleAfter)
	for _, use := range spec.WakeOn {
		u.list(terms, "spec.onDemand.wakeOn", string(use))
	}
	if spec.Ignore != nil {
		u.list(terms, "spec.onDemand.ignore.userAgents", spec.Ignore.UserAgents...)
		u.list(terms, "spec.onDemand.ignore.paths", spec.Ignore.Paths...)
	}
	if spec.Activity != nil {
		u.text("spec.onDemand.activity", maxQuery, string(spec.Activity.Preset), spec.Activity.Query)
	}
}

func overrideUsage(spec *v1alpha1.OverrideSpec) (u usage) {
	u.text("spec.until", maxValueLength, spec.Until)
	u.text("spec.reason", maxReasonLength, spec.Reason)
	u.text("spec.schedule", maxTextLength, spec.Schedule)
	u.text("spec.by", maxTextLength, spec.By)
	if spec.Workloads != nil {
		u.filter(*spec.Workloads)
	}
	return u
}

// take adds more to what is used, or else says why there is no room for it.
func (q *quota) take(used *usage, more usage) *field.Error {
	if more.tooLong != nil {
		return more.tooLong
	}
	for r, count := range more.counts {
		if total := used.counts[r] + count; total > q.most[r] && resource(r) == objects {
			return field.Forbidden(field.NewPath("metadata", "namespace"), fmt.Sprintf("a namespace may have %d %s", q.most[r], q.of))
		} else if total > q.most[r] {
			return field.Forbidden(field.NewPath(more.fields[r]),
				fmt.Sprintf("a namespace's %s may have %d %s in all, and this makes %d", q.of, q.most[r], resourceNames[r], total))
		}
	}
	for r, count := range more.counts {
		used.counts[r] += count
	}
	return nil
}

// takeObject is take for a whole object. Excess is what Trim found, which may have taken the evidence away.
func (q *quota) takeObject(used *usage, more usage, excess v1alpha1.Excess) *field.Error {
	if excess.Field != "" {
		return field.Forbidden(field.NewPath(excess.Field), excess.Detail)
	}
	// What is too much by itself gets the same words wherever it is checked.
	if err := q.take(&usage{}, more); err != nil {
		return err
	}
	more.counts[objects] = 1
	return q.take(used, more)
}

// oldestFirst is the order in which objects get their room, so that a new one never pushes out one that works.
func oldestFirst[T metav1.Object](all []T) []T {
	slices.SortFunc(all, func(a, b T) int {
		return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), cmp.Compare(a.GetName(), b.GetName()))
	})
	return all
}

// load is about how many things a verdict must look at on account of this usage.
func (u *usage) load() int {
	return 1 + u.counts[entries] + u.counts[openings] + (u.counts[kinds]+u.counts[terms]+u.counts[globCharacters])/2
}
