package importer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	kjson "sigs.k8s.io/json"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/window"
)

var sleepInfoKind = schema.GroupKind{Group: "kube-green.com", Kind: "SleepInfo"}

type sleepInfoSpec struct {
	Weekdays            *intstr.IntOrString `json:"weekdays"`
	SleepAt             string              `json:"sleepAt"`
	WakeUpAt            string              `json:"wakeUpAt"`
	TimeZone            string              `json:"timeZone"`
	SuspendDeployments  *bool               `json:"suspendDeployments"`
	SuspendStatefulSets *bool               `json:"suspendStatefulSets"`
	SuspendCronJobs     bool                `json:"suspendCronJobs"`
	ExcludeRef          []sleepInfoRef      `json:"excludeRef"`
	IncludeRef          []sleepInfoRef      `json:"includeRef"`
	Patches             []sleepInfoPatch    `json:"patches"`
}

type sleepInfoRef struct {
	APIVersion  string            `json:"apiVersion"`
	Kind        string            `json:"kind"`
	Name        string            `json:"name"`
	MatchLabels map[string]string `json:"matchLabels"`
}

// names follows kube-green, which wants the group and a slash at the start of apiVersion.
func (r sleepInfoRef) names(kind schema.GroupKind) bool {
	return r.Name != "" && r.Kind == kind.Kind && strings.HasPrefix(r.APIVersion, kind.Group+"/")
}

// A sleepingKind is a kind that a SleepInfo acts on, with its size while asleep.
type sleepingKind struct {
	kind schema.GroupKind
	size int32
}

func importKubeGreen(ctx context.Context, source Source, options Options, result *Result) error {
	infos, err := source.list(ctx, sleepInfoKind)
	if err != nil {
		return err
	}
	infos = slices.DeleteFunc(infos, func(info *unstructured.Unstructured) bool {
		return options.Namespace != "" && info.GetNamespace() != options.Namespace
	})
	if len(infos) == 0 {
		return errors.New("found no SleepInfo")
	}
	var held []string
	sleepers := map[string][]*sleeper{}
	for _, info := range infos {
		if info.GetNamespace() == "" {
			return noNamespace(info)
		}
		objects, err := heldByKubeGreen(ctx, source, info)
		if err != nil {
			return err
		}
		held = append(held, objects...)
		read, err := readSleepInfo(info, result)
		if err != nil {
			result.warn(describe(info), "not imported, so its workloads stay awake: %v", err)
		}
		sleepers[info.GetNamespace()] = append(sleepers[info.GetNamespace()], read...)
	}
	if len(held) > 0 {
		return stillAsleep(KubeGreen, held, "Import after kube-green has woken them. To have that now, set the SleepInfo's wakeUpAt "+
			"to the next minute (and weekdays to \"*\"), wait for the wake, and put both back.")
	}
	for _, namespace := range slices.Sorted(maps.Keys(sleepers)) {
		importNamespace(sleepers[namespace], result)
	}
	return nil
}

func readSleepInfo(info *unstructured.Unstructured, result *Result) ([]*sleeper, error) {
	origin := describe(info)
	var spec sleepInfoSpec
	encoded, _ := json.Marshal(info.Object["spec"]) // it came from JSON
	unknown, err := kjson.UnmarshalStrict(encoded, &spec)
	if err != nil {
		return nil, err
	}
	for _, field := range unknown {
		result.warn(origin, "%v is not carried over", field)
	}
	common := sleeper{
		origin: origin, name: info.GetNamespace() + "-" + info.GetName(), timeZone: spec.TimeZone,
		labels: labelRule{labelsOf(spec.IncludeRef), labelsOf(spec.ExcludeRef)},
	}
	if common.window, err = spec.window(); err != nil {
		return nil, err
	}
	if common.zone, err = window.LoadZone(spec.TimeZone); err != nil {
		return nil, fmt.Errorf("timeZone: %w", err)
	}
	common.follower = spec.follower(common.zone)
	if info.GetNamespace() == "kube-system" {
		return nil, errors.New("turndown never puts kube-system to sleep")
	}
	selections, err := spec.selections(info.GetNamespace(), spec.kinds(origin, result), func(format string, args ...any) {
		result.warn(origin, format, args...)
	})
	if err != nil {
		return nil, err
	}
	var sleepers []*sleeper
	for _, workloads := range selections {
		s := common
		s.workloads = workloads
		if _, err := s.compile(s.zone); err != nil {
			return nil, err
		}
		sleepers = append(sleepers, &s)
	}
	return sleepers, nil
}

// follower acts whenever the clocks show one of the times: not in an hour that they skip, and twice in one that they repeat.
func (s sleepInfoSpec) follower(zone *time.Location) follower {
	sleep, _, _ := cronAt(s.SleepAt, s.Weekdays.String())
	wake, _, _ := cronAt(s.WakeUpAt, s.Weekdays.String())
	return func(at time.Time, wasAsleep bool) bool {
		shows := func(moment *cron.SpecSchedule) bool {
			local := at.In(zone)
			return moment != nil && (moment.Minute>>local.Minute())&(moment.Hour>>local.Hour())&(moment.Dow>>local.Weekday())&1 == 1
		}
		return shows(sleep) || wasAsleep && !shows(wake)
	}
}

// window relies on both tools pairing a sleep with the first wake after it.
func (s sleepInfoSpec) window() (v1alpha1.Window, error) {
	if s.Weekdays == nil {
		return v1alpha1.Window{}, errors.New("weekdays is missing")
	}
	sleep, err := cronMoment(s.SleepAt, s.Weekdays.String())
	if err != nil {
		return v1alpha1.Window{}, fmt.Errorf("sleepAt and weekdays: %w", err)
	}
	wake := never
	if s.WakeUpAt != "" {
		if wake, err = cronMoment(s.WakeUpAt, s.Weekdays.String()); err != nil {
			return v1alpha1.Window{}, fmt.Errorf("wakeUpAt: %w", err)
		}
	}
	return v1alpha1.Window{Sleep: sleep, Wake: wake}, nil
}

// cronAt reads hour:minute on some weekdays, and also returns it as cron.
func cronAt(clock, weekdays string) (*cron.SpecSchedule, string, error) {
	hour, minute, ok := strings.Cut(strings.TrimSpace(clock), ":")
	if !ok {
		return nil, "", fmt.Errorf("%q is not hour:minute", clock)
	}
	expression := strings.Join([]string{minute, hour, "*", "*", weekdays}, " ")
	parsed, err := cron.ParseStandard(expression)
	spec, ok := parsed.(*cron.SpecSchedule)
	if err == nil && !ok {
		err = fmt.Errorf("%q is not hour:minute", clock)
	}
	return spec, expression, err
}

// cronMoment writes a plain time of day as one, and any other as cron.
func cronMoment(clock, weekdays string) (string, error) {
	spec, expression, err := cronAt(clock, weekdays)
	if err != nil {
		return "", err
	}
	hour, minute, _ := strings.Cut(strings.TrimSpace(clock), ":")
	h, hourErr := strconv.Atoi(hour)
	m, minuteErr := strconv.Atoi(minute)
	if hourErr != nil || minuteErr != nil {
		return expression, nil
	}
	var days [7]bool
	for day := range days {
		days[day] = spec.Dow&(1<<((day+1)%7)) != 0
	}
	return moment(days, h*60+m), nil
}

func (s sleepInfoSpec) kinds(origin string, result *Result) []sleepingKind {
	var kinds []sleepingKind
	if ptr.Deref(s.SuspendDeployments, true) {
		kinds = append(kinds, sleepingKind{kind: deploymentKind})
	}
	if ptr.Deref(s.SuspendStatefulSets, true) {
		kinds = append(kinds, sleepingKind{kind: schema.GroupKind{Group: "apps", Kind: "StatefulSet"}})
	}
	if s.SuspendCronJobs {
		kinds = append(kinds, sleepingKind{kind: sleeprule.CronJob})
	}
	for _, patch := range s.Patches {
		kind := schema.GroupKind{Group: patch.Target.Group, Kind: patch.Target.Kind}
		kinds = slices.DeleteFunc(kinds, func(k sleepingKind) bool { return k.kind == kind })
		size, err := importPatch(kind, patch.Patch, result)
		if err != nil {
			result.warn(origin, "its patch for %s is not carried over, so that kind stays awake: %v", kind, err)
			if rule := sleeprule.Find(sleeprule.Builtin(), kind); rule == nil || !strings.Contains(patch.Patch, string(rule.Fields[0].Path)) {
				continue
			}
			size = unknownSize
		}
		kinds = append(kinds, sleepingKind{kind, size})
	}
	return kinds
}

// selections has an entry for each size, and one for each kind that includeRef narrows to a name.
func (s sleepInfoSpec) selections(namespace string, kinds []sleepingKind, warn func(string, ...any)) ([]*v1alpha1.Workloads, error) {
	selector, err := s.includedLabels()
	if err != nil {
		return nil, err
	}
	var all []*v1alpha1.Workloads
	for _, k := range kinds {
		var names []string
		for _, ref := range s.IncludeRef {
			if ref.names(k.kind) && !slices.Contains(names, ref.Name) {
				names = append(names, ref.Name)
			}
		}
		if len(names) > 1 {
			warn("includeRef names %d of kind %s, so kube-green selects none, and neither does the schedule", len(names), k.kind.Kind)
			continue
		} else if len(names) == 1 && target.IsGlob(names[0]) {
			continue
		}
		i := slices.IndexFunc(all, func(w *v1alpha1.Workloads) bool { return w.Replicas == k.size && slices.Equal(w.Names, names) })
		if i < 0 {
			i = len(all)
			all = append(all, &v1alpha1.Workloads{
				Namespaces: []string{namespace}, Names: names, Selector: selector, Replicas: k.size, Exclude: s.excludedLabels(),
			})
		}
		all[i].Kinds = append(all[i].Kinds, kindName(k.kind))
		for _, ref := range s.ExcludeRef {
			if ref.names(k.kind) && !target.IsGlob(ref.Name) {
				all[i].Exclude = append(all[i].Exclude, v1alpha1.Exclusion{Kind: kindName(k.kind), Name: ref.Name})
			}
		}
	}
	for _, ref := range slices.Concat(s.IncludeRef, s.ExcludeRef) {
		switch {
		case ref.Name == "" && len(ref.MatchLabels) > 0:
		case !strings.Contains(ref.APIVersion, "/"):
			warn("the reference to %s %q is left out: kube-green ignores one with no apiVersion such as apps/v1", ref.Kind, ref.Name)
		case !slices.ContainsFunc(kinds, func(k sleepingKind) bool { return ref.names(k.kind) }):
			warn("the reference to %s %q (%s) is left out: it is of no kind that sleeps", ref.Kind, ref.Name, ref.APIVersion)
		case target.IsGlob(ref.Name):
			warn("the reference to %s %q matches nothing: kube-green takes it as a plain name", ref.Kind, ref.Name)
		}
	}
	if len(all) == 0 {
		return nil, errors.New("it selects nothing")
	}
	return all, nil
}

func (s sleepInfoSpec) includedLabels() (*metav1.LabelSelector, error) {
	labels := map[string]string{}
	for _, ref := range s.IncludeRef {
		for key, value := range ref.MatchLabels {
			if other, ok := labels[key]; ok && other != value {
				return nil, fmt.Errorf("includeRef asks for two values of the label %s, which nothing has", key)
			}
			labels[key] = value
		}
	}
	if len(labels) == 0 {
		return nil, nil
	}
	return &metav1.LabelSelector{MatchLabels: labels}, nil
}

// excludedLabels has an entry for each pair, since any one of them excludes an object.
func (s sleepInfoSpec) excludedLabels() []v1alpha1.Exclusion {
	var exclusions []v1alpha1.Exclusion
	for _, ref := range s.ExcludeRef {
		for _, key := range slices.Sorted(maps.Keys(ref.MatchLabels)) {
			selector := &metav1.LabelSelector{MatchLabels: map[string]string{key: ref.MatchLabels[key]}}
			exclusions = append(exclusions, v1alpha1.Exclusion{Selector: selector})
		}
	}
	return exclusions
}

// kindName leaves out the group of Kubernetes' own kinds.
func kindName(kind schema.GroupKind) string {
	if !strings.Contains(kind.Group, ".") {
		return kind.Kind
	}
	return kind.String()
}
