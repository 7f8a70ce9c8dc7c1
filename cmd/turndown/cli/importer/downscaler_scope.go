package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

const (
	annotationPrefix = "downscaler/"
	// defaultGracePeriod is the same in both downscalers and in turndown.
	defaultGracePeriod = 15 * time.Minute
)

var scheduleKeys = []string{keyUptime, keyDowntime, keyUpPeriod, keyDownPeriod}

// annotations reads the scope of a workload or a Namespace.
func (d *downscaler) annotations(obj *unstructured.Unstructured) scope {
	known := map[string]string{}
	for _, key := range append([]string{keyExclude, keyExcludeUntil}, scheduleKeys...) {
		known[key] = key
	}
	isNamespace := obj.GetKind() == namespaceKind.Kind
	if !d.python || isNamespace {
		known[keyForceUp], known[keyForceDown] = keyForceUp, keyForceDown
	}
	if !d.python || !isNamespace {
		known[keyGracePeriod] = keyGracePeriod
	}
	if d.python {
		known[keyReplicas] = keyReplicas
	} else {
		known["downscale-replicas"], known[keyUpscaleExcluded] = keyReplicas, keyUpscaleExcluded
	}

	s := scope{describe(obj), map[string]string{}}
	annotations := obj.GetAnnotations()
	for _, annotation := range slices.Sorted(maps.Keys(annotations)) {
		switch name, ok := strings.CutPrefix(annotation, annotationPrefix); {
		case !ok:
		case known[name] != "":
			s.settings[known[name]] = annotations[annotation]
		case name == "scale-children" && !d.python:
			d.result.warn(s.origin, "%s is not carried over: turndown acts on an owner, never on what it owns", annotation)
		default:
			d.result.warn(s.origin, "%s is not carried over: %s does not read it here", annotation, d.options.Tool)
		}
	}
	return s
}

// scopes are the levels that apply to a workload, the nearest first.
type scopes []scope

// first returns the nearest scope that sets any of the keys, or an empty one.
func (all scopes) first(keys ...string) scope {
	for _, s := range all {
		if slices.ContainsFunc(keys, s.has) {
			return s
		}
	}
	return scope{}
}

func (s scope) has(key string) bool {
	_, ok := s.settings[key]
	return ok
}

// A reading resolves the scopes of one workload. It warns of each setting that it cannot read.
type reading struct {
	*downscaler
	scopes scopes
	failed bool
}

func (r *reading) fail(s scope, key string, err error) {
	r.failed = true
	r.result.warn(s.origin, "%s: %v; the workloads that it covers stay awake", key, err)
}

func (r *reading) timespec(s scope, key string) timespec {
	text, ok := s.settings[key]
	if !ok {
		return timespec{}
	}
	if r.python && (key == keyForceUp || key == keyForceDown) {
		text = cmp.Or(map[string]string{"true": always, "false": never, "": never}[strings.ToLower(text)], text)
	}
	spec, idle, err := r.notation.parse(text)
	if err != nil {
		r.fail(s, key, err)
	}
	for _, item := range idle {
		r.result.warn(s.origin, "%s: %q never matches in %s, since it does not end after it starts, and is left out", key, item, r.options.Tool)
	}
	return spec
}

func (r *reading) timing() timing {
	upscaleExcluded, _ := strconv.ParseBool(r.scopes.first(keyUpscaleExcluded).settings[keyUpscaleExcluded])
	t := timing{python: r.python, wakeExcluded: r.python || upscaleExcluded}
	// Python inherits key by key. In Go the nearest scope that sets one of a group sets them all.
	from := func(key string, group ...string) scope {
		if r.python {
			return r.scopes.first(key)
		}
		return r.scopes.first(group...)
	}
	read := func(key string, group ...string) timespec { return r.timespec(from(key, group...), key) }
	t.uptime, t.downtime = read(keyUptime, scheduleKeys...), read(keyDowntime, scheduleKeys...)
	t.upPeriod, t.downPeriod = read(keyUpPeriod, scheduleKeys...), read(keyDownPeriod, scheduleKeys...)
	t.forceUp, t.forceDown = read(keyForceUp, keyForceUp, keyForceDown), read(keyForceDown, keyForceUp, keyForceDown)

	uptime, hasUptime := from(keyUptime, scheduleKeys...).settings[keyUptime]
	t.outsideUptime = hasUptime && !strings.EqualFold(uptime, always)
	for _, key := range []string{keyUpPeriod, keyDownPeriod} {
		s := from(key, scheduleKeys...)
		if s.has(key) && (!r.python || s.settings[key] != never) { // Python minds the letter case here alone
			t.usesPeriods = true
			r.result.warn(s.origin, "periods act only while they last; a schedule with a wake also puts back to sleep what is raised between them")
		}
	}
	if !r.python && len(r.scopes.first(scheduleKeys...).settings) == 0 && !t.forceDown.isNever() &&
		(!t.forceDown.isAlways() || !t.forceUp.isNever()) {
		r.result.warn(r.scopes.first(keyForceDown).origin,
			"with no uptime or downtime, nothing wakes the workloads when %s ends; under the schedule they stay awake outside it", keyForceDown)
	}
	if t.usesPeriods {
		t.uptime, t.downtime, t.outsideUptime = timespec{}, timespec{}, false
		if r.python {
			// The last second of a span passes between two of its rounds, and so starts nothing that would last.
			for _, spec := range []timespec{t.upPeriod, t.downPeriod, t.forceUp, t.forceDown} {
				spec.dropLastSeconds()
			}
		}
	}
	t.excluded = r.exclusion()
	return t
}

func (r *reading) exclusion() timespec {
	var excluded timespec
	if r.python {
		// No scope can take back another's exclusion.
		if slices.ContainsFunc(r.scopes, func(s scope) bool { return s.has(keyExclude) && !strings.EqualFold(s.settings[keyExclude], "false") }) {
			excluded.spans = []openSpan{{}}
		}
	} else {
		excluded = r.timespec(r.scopes.first(keyExclude), keyExclude)
	}
	for _, s := range r.scopes {
		if s.has(keyExcludeUntil) {
			until, err := r.notation.deadline(s.settings[keyExcludeUntil])
			if err != nil {
				r.fail(s, keyExcludeUntil, fmt.Errorf("%q %w", s.settings[keyExcludeUntil], err))
			}
			excluded.spans = append(excluded.spans, openSpan{until: until})
		}
	}
	return excluded
}

// checkScopes finds what is wrong in a scope that a nearer one overrules. The
// downscalers read some of that all the same, and then leave the workload alone.
func (r *reading) checkScopes() {
	for _, s := range r.scopes {
		if r.python {
			if !strings.HasSuffix(s.settings[keyReplicas], "%") && s.origin != r.flags.origin {
				r.replicas(s)
			}
			continue
		}
		r.replicas(s)
		r.gracePeriodOf(s)
		for _, key := range append([]string{keyForceUp, keyForceDown, keyExclude}, scheduleKeys...) {
			r.timespec(s, key)
		}
		times := s.has(keyUptime) || s.has(keyDowntime)
		if s.has(keyUptime) && s.has(keyDowntime) || times && (s.has(keyUpPeriod) || s.has(keyDownPeriod)) {
			r.fail(s, "uptime, downtime and periods", errors.New("one scope may set only one of them"))
		}
	}
}

func (r *reading) replicas(s scope) int32 {
	text, ok := s.settings[keyReplicas]
	if !ok {
		return 0
	} else if r.python {
		text = strings.TrimSpace(text)
	}
	size, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		r.fail(s, "the size while asleep", fmt.Errorf("%q is not a count", s.settings[keyReplicas]))
	}
	return int32(size)
}

func (r *reading) gracePeriodOf(s scope) time.Duration {
	text, ok := s.settings[keyGracePeriod]
	if !ok {
		return defaultGracePeriod
	}
	if _, err := strconv.Atoi(text); err == nil || r.python {
		text = strings.TrimSpace(text) + "s"
	}
	period, err := time.ParseDuration(text)
	switch {
	case err == nil && period >= 0:
		return period
	case r.python:
		r.result.warn(s.origin, "%s: %q is not a number of seconds, and is left out", keyGracePeriod, s.settings[keyGracePeriod])
	default:
		r.fail(s, keyGracePeriod, fmt.Errorf("%q is not a length of time", s.settings[keyGracePeriod]))
	}
	return defaultGracePeriod
}

func (r *reading) gracePeriod() string {
	period := r.gracePeriodOf(r.scopes.first(keyGracePeriod))
	if r.python {
		// An annotation can shorten the controller's period, but not to nothing.
		if global := r.gracePeriodOf(scopes{r.flags, r.variables}.first(keyGracePeriod)); period == 0 || period > global {
			period = global
		}
	}
	if period == defaultGracePeriod {
		return ""
	}
	return period.String()
}

// A behaviour is the schedules, less their selection, that a set of scopes comes to.
type behaviour []v1alpha1.ScheduleSpec

// behaviourOf resolves the given scopes over the controller's own.
func (d *downscaler) behaviourOf(nearest ...scope) behaviour {
	r := &reading{downscaler: d, scopes: append(slices.Clone(nearest), d.flags, d.variables)}
	r.checkScopes()
	t, size, grace := r.timing(), r.replicas(r.scopes.first(keyReplicas)), r.gracePeriod()
	if r.failed {
		return nil
	}
	specs, err := t.schedules(d.options.Now)
	if err != nil {
		r.fail(r.scopes[0], "not imported", err)
	}
	if followClockChanges(specs, t.follow, d.options.Now) {
		d.result.warn(r.scopes[0].origin, clockWarning, clockYears)
	}
	for i := range specs {
		specs[i].Workloads = &v1alpha1.Workloads{Replicas: size, GracePeriod: grace}
	}
	return specs
}
