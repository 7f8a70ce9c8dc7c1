package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/window"
)

// requiredYears is how far ahead two entries of requireAwake are compared.
const requiredYears = 5

// Lifted is a protection or a limit that the policies give under the base, and not under the revision.
type Lifted struct {
	Path string `json:"path"`
	// Field is the policies', such as protect.namespaces.
	Field string `json:"field"`
	// Before and After are the values that differ. One of them may be empty.
	Before  string `json:"before,omitempty"`
	After   string `json:"after,omitempty"`
	Message string `json:"message"`
}

type liftings []Lifted

func (l *liftings) add(field, before, after, format string, args ...any) {
	lifted := Lifted{Field: field, Before: before, After: after, Message: fmt.Sprintf(format, args...)}
	if !slices.Contains(*l, lifted) {
		*l = append(*l, lifted)
	}
}

// addLifted compares all policies taken together, so an entry that moves from one to another lifts nothing.
func (p *Plan) addLifted(path string, before, after *decide.Config) {
	if p.Base == "" {
		return
	}
	var l liftings
	l.protect(before, after)
	l.requireAwake(before, after, p.From)
	l.localSchedules(before, after)
	l.limits(before, after)
	for _, lifted := range l {
		lifted.Path = path
		p.Lifted = append(p.Lifted, lifted)
	}
}

// gather joins one list of all policies. It is nil only if no policy gives the list.
func gather[T any](w *decide.Config, list func(v1alpha1.PolicySpec) []T) (joined []T) {
	for _, policy := range w.Policies {
		if own := list(policy.Source.Spec); joined == nil {
			joined = slices.Clone(own)
		} else {
			joined = append(joined, own...)
		}
	}
	return joined
}

// uncovered returns the globs that may match something that none of the others does.
func uncovered(globs, others []string) []string {
	return slices.DeleteFunc(slices.Clone(globs), func(glob string) bool { return all([]string{glob}, others, globCovers) })
}

func (l *liftings) protect(before, after *decide.Config) {
	compare := func(field string, list func(*v1alpha1.Protect) []string) {
		of := func(spec v1alpha1.PolicySpec) []string { return list(cmp.Or(spec.Protect, &v1alpha1.Protect{})) }
		left := gather(after, of)
		for _, glob := range uncovered(gather(before, of), left) {
			l.add(field, glob, "", "%s is taken out, so a schedule may put it to sleep; what is left: %s", glob, listed(left))
		}
	}
	compare("protect.namespaces", func(p *v1alpha1.Protect) []string { return p.Namespaces })
	compare("protect.nodePools", func(p *v1alpha1.Protect) []string { return p.NodePools })
	compare("protect.databases", func(p *v1alpha1.Protect) []string { return p.Databases })
}

func listed(globs []string) string { return cmp.Or(strings.Join(globs, ", "), "nothing") }

func (l *liftings) requireAwake(before, after *decide.Config, from time.Time) {
	of := func(spec v1alpha1.PolicySpec) []v1alpha1.RequireAwake { return spec.RequireAwake }
	left := gather(after, of)
	for _, entry := range gather(before, of) {
		if slices.ContainsFunc(left, func(other v1alpha1.RequireAwake) bool { return reflect.DeepEqual(entry, other) }) {
			continue
		}
		scopes := entry.Namespaces
		if len(scopes) == 0 {
			scopes = []string{""}
		}
		for _, namespace := range scopes {
			covering := slices.DeleteFunc(slices.Clone(left), func(other v1alpha1.RequireAwake) bool {
				return len(other.Namespaces) > 0 && (namespace == "" || !all([]string{namespace}, other.Namespaces, globCovers))
			})
			lost := requiredBy(from, entry).Subtract(requiredBy(from, covering...))
			if len(lost) == 0 {
				continue
			}
			was, is := hoursRequired(entry), hoursRequired(covering...)
			l.add("requireAwake", was, is, "%s must be awake %s, in place of %s; the first time that is lost is %s",
				cmp.Or(namespace, "the whole cluster"), cmp.Or(is, "at no time"), was, lost[0].From.UTC().Format("Mon 2 Jan 2006 15:04 MST"))
		}
	}
}

// requiredBy returns the entries' times, whichever namespaces they are for.
func requiredBy(from time.Time, entries ...v1alpha1.RequireAwake) window.Spans {
	var in decide.Inputs
	for _, entry := range entries {
		entry.Namespaces = nil
		in.Policies = append(in.Policies, &v1alpha1.TurndownPolicy{Spec: v1alpha1.PolicySpec{RequireAwake: []v1alpha1.RequireAwake{entry}}})
	}
	return decide.NewConfig(in).Required(&decide.Schedule{}, from, from.AddDate(requiredYears, 0, 0))
}

func hoursRequired(entries ...v1alpha1.RequireAwake) string {
	var hours []string
	for _, entry := range entries {
		hours = append(hours, fmt.Sprintf("%s to %s %s", entry.From, entry.Until, cmp.Or(entry.TimeZone, "UTC")))
	}
	return strings.Join(hours, " and ")
}

// localSchedules looks both ways: a longer list lifts a limit, and a shorter one lets what teams keep awake sleep.
func (l *liftings) localSchedules(before, after *decide.Config) {
	compare := func(field, byDefault, ifOut, ifIn string, list func(*v1alpha1.LocalSchedules) []string) {
		of := func(spec v1alpha1.PolicySpec) []string {
			return list(cmp.Or(spec.LocalSchedules, &v1alpha1.LocalSchedules{}))
		}
		switch was, is := gather(before, of), gather(after, of); {
		case was == nil && is != nil:
			l.add(field, "", listed(is), "it is %s, in place of %s; anywhere else, %s", listed(is), byDefault, ifOut)
		case was != nil && is == nil:
			l.add(field, listed(was), "", "it is %s, in place of %s", byDefault, listed(was))
		default:
			for _, glob := range uncovered(was, is) {
				l.add(field, glob, "", "%s is taken out, so there %s", glob, ifOut)
			}
			for _, glob := range uncovered(is, was) {
				l.add(field, "", glob, "%s is added, so %s", glob, ifIn)
			}
		}
	}
	compare("localSchedules.namespaces", "those that a cluster schedule selects", "a team's own hours and needs count for nothing",
		"a team may set the hours there", func(local *v1alpha1.LocalSchedules) []string { return local.Namespaces })
	compare("localSchedules.mayNeed", "any namespace", "a team's needs keep nothing awake",
		"any team may keep it awake", func(local *v1alpha1.LocalSchedules) []string { return local.MayNeed })
}

func (l *liftings) limits(before, after *decide.Config) {
	was, is := before.Limits, after.Limits
	if was.MaxOverride > 0 && (is.MaxOverride == 0 || is.MaxOverride > was.MaxOverride) {
		old, limit := maxOverrideOf(before), maxOverrideOf(after)
		l.add("maxOverride", old, limit, "an override may last %s, in place of %s", cmp.Or(limit, "for ever"), old)
	}
	if was.FluxHold && !is.FluxHold {
		l.add("fluxHold", "true", "false", "it is false, so Flux may wake what sleeps")
	}
	if was.PrometheusURL != "" && is.PrometheusURL != "" && was.PrometheusURL != is.PrometheusURL {
		l.add("prometheusURL", was.PrometheusURL, is.PrometheusURL, "%s says what is idle, in place of %s", is.PrometheusURL, was.PrometheusURL)
	}
	for _, host := range is.HookHosts {
		if !slices.Contains(was.HookHosts, host) {
			l.add("hookHosts", "", host, "%s is added, so hooks may call it", host)
		}
	}
	rules := func(spec v1alpha1.PolicySpec) []v1alpha1.KindRule { return spec.Kinds }
	known := gather(before, rules)
	for _, rule := range gather(after, rules) {
		if !slices.ContainsFunc(known, func(other v1alpha1.KindRule) bool { return reflect.DeepEqual(rule, other) }) {
			set, _ := json.Marshal(rule.Set) // it was read from JSON
			kind := strings.TrimSuffix(rule.Kind+"."+rule.Group, ".")
			l.add("kinds", "", kind, "a sleep may set %s on any %s", set, kind)
		}
	}
}

// maxOverrideOf returns the limit that holds, as it is written.
func maxOverrideOf(w *decide.Config) string {
	for _, policy := range w.Policies {
		written := policy.Source.Spec.MaxOverride
		if alone := decide.NewConfig(decide.Inputs{
			Policies: []*v1alpha1.TurndownPolicy{policy.Source},
		}); alone.Limits.MaxOverride == w.Limits.MaxOverride {
			return written
		}
	}
	return ""
}
