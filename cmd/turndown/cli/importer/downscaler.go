package importer

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
)

// downscaler imports either downscaler. Each workload ends up in one group:
// the default, that of its Namespace, or its own.
type downscaler struct {
	source  Source
	options Options
	result  *Result
	python  bool

	flags, variables scope
	notation         notation
	filter           filter

	namespaces map[string]scope
	workloads  []*unstructured.Unstructured
	// scaledBy has the ScaledObject of each workload that has one.
	scaledBy map[target.Ref]*unstructured.Unstructured
	groups   []*group
	// disabled is true where the controller, as it runs, puts nothing to sleep.
	disabled bool
}

// A group is workloads that behave alike and that one selection describes.
type group struct {
	name, origin string
	behaviour    behaviour
	selection    v1alpha1.Workloads
}

func importDownscaler(ctx context.Context, source Source, options Options, result *Result) error {
	d := &downscaler{source: source, options: options, result: result, python: options.Tool == PyKubeDownscaler}
	d.flags = scope{options.Tool, map[string]string{}}
	if err := d.read(ctx); err != nil {
		return err
	}
	d.arrange()
	for _, g := range d.groups {
		for _, spec := range g.behaviour {
			workloads := g.selection
			workloads.Replicas, workloads.GracePeriod = spec.Workloads.Replicas, spec.Workloads.GracePeriod
			if d.python && workloads.Replicas > 0 {
				// Python counts what can only be suspended as one replica, which is not above that size.
				workloads.Kinds = slices.DeleteFunc(slices.Clone(workloads.Kinds), func(kind string) bool {
					return kind == "CronJob" || kind == "Job" || kind == "DaemonSet"
				})
			}
			spec.Workloads, spec.Disabled = &workloads, d.disabled
			if len(workloads.Kinds) > 0 {
				result.add(g.origin, g.name, spec)
			}
		}
	}
	return nil
}

func (d *downscaler) disable(object, why string) {
	d.disabled = true
	d.result.warn(object, "%s: the schedules have disabled: true, and all workloads stay awake until you remove that", why)
}

func (d *downscaler) read(ctx context.Context) error {
	deployments, err := d.source.list(ctx, deploymentKind)
	if err != nil {
		return err
	}
	hasController, err := d.readController(ctx, deployments)
	if err != nil {
		return err
	}
	if !hasController {
		d.result.warn(d.options.Tool, "its Deployment was not found, so its defaults are assumed: Deployments only, and no default uptime")
	}
	if d.flags.has(keyExplicitInclude) {
		d.flags.settings[keyExclude] = d.flags.settings[keyExplicitInclude]
	}
	d.notation = notation{d.python, d.global(keyZone, ""), d.global(keyWeekframe, "")}

	if err := d.readWorkloads(ctx); err != nil {
		return err
	}
	if err := d.readNamespaces(ctx); err != nil {
		return err
	}
	annotated := slices.ContainsFunc(slices.Collect(maps.Values(d.namespaces)), func(s scope) bool { return len(s.settings) > 0 })
	for _, obj := range d.workloads {
		annotated = annotated || len(d.annotations(obj).settings) > 0
	}
	if !hasController && !annotated {
		return fmt.Errorf("found neither the Deployment of %s nor any of its annotations", d.options.Tool)
	}
	d.filter, err = d.readFilter()
	return err
}

// list treats a kind that may not be read as empty, and says so.
func (d *downscaler) list(ctx context.Context, kind schema.GroupKind) ([]*unstructured.Unstructured, error) {
	objects, err := d.source.list(ctx, kind)
	if apierrors.IsForbidden(err) && !slices.Contains(d.readKinds(), kind) {
		d.result.warn(kind.String(), "not read: %v", err)
		return nil, nil
	}
	return objects, err
}

func (d *downscaler) readWorkloads(ctx context.Context) error {
	kinds := []schema.GroupKind{{Group: "policy", Kind: "PodDisruptionBudget"}, {Group: "zalando.org", Kind: "Stack"}}
	for _, rule := range sleeprule.Builtin() {
		if rule.Kind.Kind != "ReplicaSet" { // they carry copies of their Deployment's annotations
			kinds = append(kinds, rule.Kind)
		}
	}
	var held []string
	var everywhere []*unstructured.Unstructured
	for _, kind := range kinds {
		objects, err := d.list(ctx, kind)
		if err != nil {
			return err
		}
		everywhere = append(everywhere, objects...)
		for _, obj := range objects {
			if d.options.Namespace != "" && obj.GetNamespace() != d.options.Namespace {
				continue
			}
			if _, ok := obj.GetAnnotations()[annotationPrefix+"original-replicas"]; ok {
				held = append(held, describe(obj))
			} else if obj.GetNamespace() != "" {
				d.workloads = append(d.workloads, obj)
			} else if len(d.annotations(obj).settings) > 0 {
				return noNamespace(obj)
			}
		}
	}
	if len(held) > 0 {
		return stillAsleep(d.options.Tool, held,
			"Import after it has woken them. To have that now, annotate their Namespaces with downscaler/force-uptime=true, "+
				"wait for the wake, scale the downscaler to 0 and remove that annotation again.")
	}
	if !d.python {
		return nil
	}
	pods, err := d.list(ctx, podKind)
	for _, obj := range slices.Concat(pods, everywhere) {
		if watched := !d.isConstrained() || slices.Contains(d.entries(keyNamespaces, ""), obj.GetNamespace()); !watched || !forcesUptime(obj) {
			continue
		}
		d.result.warn(describe(obj), "%s%s on a Pod is not carried over: have it run `turndown wake` instead", annotationPrefix, keyForceUp)
		if isRunning(obj) {
			d.disable(describe(obj), "nothing sleeps while it runs")
		}
	}
	return err
}

func forcesUptime(obj *unstructured.Unstructured) bool {
	paths := [][]string{{"spec", "template"}, {"spec", "jobTemplate", "spec", "template"}}
	if obj.GetKind() == podKind.Kind {
		paths = [][]string{nil}
	}
	return slices.ContainsFunc(paths, func(path []string) bool {
		value, _, _ := unstructured.NestedString(obj.Object, append(path, "metadata", "annotations", annotationPrefix+keyForceUp)...)
		return strings.EqualFold(value, "true")
	})
}

// isRunning reports whether an object is an unfinished Pod, or always has one.
func isRunning(obj *unstructured.Unstructured) bool {
	phase, _, _ := unstructured.NestedString(obj.Object, "status", "phase")
	replicas, hasReplicas, _ := unstructured.NestedInt64(obj.Object, "spec", "replicas")
	return obj.GroupVersionKind().Group != "batch" && phase != "Succeeded" && phase != "Failed" && (replicas > 0 || !hasReplicas)
}

func (d *downscaler) readNamespaces(ctx context.Context) error {
	d.namespaces = map[string]scope{}
	for _, obj := range d.workloads {
		d.namespaces[obj.GetNamespace()] = scope{origin: namespaceKind.Kind + "/" + obj.GetNamespace()}
	}
	namespaces, err := d.source.list(ctx, namespaceKind)
	for _, obj := range namespaces {
		if d.options.Namespace == "" || d.options.Namespace == obj.GetName() {
			d.namespaces[obj.GetName()] = d.annotations(obj)
		}
	}
	return err
}

// arrange sorts the namespaces and workloads into groups.
func (d *downscaler) arrange() {
	if len(d.filter.namespaces) == 0 {
		return
	}
	d.scaledBy = scaledObjectsByTarget(d.workloads)
	if d.filter.byNameOnly() {
		d.result.warn(d.flags.origin,
			"%s cannot be written as one label selector, so the workloads that match today are named instead, and new ones stay awake", keyLabels)
	}
	byDefault := d.wideGroup("default", d.flags.origin, d.behaviourOf(), d.filter.namespaces...)
	for _, glob := range d.filter.excludedNamespaces.globs {
		byDefault.exclude(v1alpha1.Exclusion{Namespace: glob})
	}
	groupOf := map[string]*group{}
	for _, name := range slices.Sorted(maps.Keys(d.namespaces)) {
		groupOf[name] = d.placeNamespace(name, byDefault)
	}
	for _, obj := range d.workloads {
		d.placeWorkload(obj, groupOf[obj.GetNamespace()])
	}
}

// wideGroup adds a group that takes all of its namespaces' workloads, future ones included.
func (d *downscaler) wideGroup(name, origin string, b behaviour, namespaces ...string) *group {
	g := &group{name: "downscaler-" + name, origin: origin, behaviour: b}
	g.selection = v1alpha1.Workloads{Namespaces: namespaces, Selector: d.filter.selector}
	for _, kind := range d.filter.kinds {
		g.selection.Kinds = append(g.selection.Kinds, kindName(kind))
	}
	for _, glob := range d.filter.excludedNames.globs {
		g.exclude(v1alpha1.Exclusion{Name: glob})
	}
	if !d.filter.byNameOnly() {
		d.groups = append(d.groups, g)
	}
	return g
}

func (g *group) exclude(e v1alpha1.Exclusion) { g.selection.Exclude = append(g.selection.Exclude, e) }

func (g *group) behavesAs(b behaviour) bool { return reflect.DeepEqual(g.behaviour, b) }

func (d *downscaler) placeNamespace(name string, byDefault *group) *group {
	s := d.namespaces[name]
	if !d.filter.watches(name) {
		if len(s.settings) > 0 {
			d.result.warn(s.origin, "its annotations are left out: %s or %s makes the downscaler pass over it", keyNamespaces, keyExcludeNamespaces)
		}
		return byDefault
	}
	b := byDefault.behaviour
	if len(s.settings) > 0 {
		b = d.behaviourOf(s)
	}
	if !d.filter.excludedNamespaces.globs.Match(name) {
		if byDefault.behavesAs(b) {
			return byDefault
		}
		byDefault.exclude(v1alpha1.Exclusion{Namespace: name})
	}
	if i := slices.IndexFunc(d.groups, func(g *group) bool { return g != byDefault && g.behavesAs(b) }); i >= 0 {
		d.groups[i].selection.Namespaces = append(d.groups[i].selection.Namespaces, name)
		return d.groups[i]
	}
	return d.wideGroup(name, s.origin, b, name)
}

// behaviourFor returns what the controller does to a workload, and whether it looks at it at all.
func (d *downscaler) behaviourFor(obj *unstructured.Unstructured, wide *group) (behaviour, bool) {
	s, kind := d.annotations(obj), obj.GroupVersionKind().GroupKind()
	var why string
	switch setting := d.filter.skips(obj); {
	case setting != "":
		why = setting + " makes the downscaler pass over it"
	case slices.Contains(d.filter.kinds, kind) && len(s.settings) == 0:
		return wide.behaviour, true
	case slices.Contains(d.filter.kinds, kind):
		return d.behaviourOf(s, d.namespaces[obj.GetNamespace()]), true
	case !d.includes(kind):
		why = keyResources + " makes the downscaler pass over it"
	case kind.Kind == "HorizontalPodAutoscaler":
		why = onlyMinReplicas
	default:
		why = "its kind is not carried over"
	}
	if len(s.settings) > 0 && !s.has(keyExclude) {
		d.result.warn(s.origin, "its annotations are left out: %s", why)
	}
	return nil, false
}

func (d *downscaler) placeWorkload(obj *unstructured.Unstructured, wide *group) {
	b, taken := d.behaviourFor(obj, wide)
	if !taken {
		return
	}
	b = d.underScaledObject(obj, b, wide)
	if wide.behavesAs(b) && !d.filter.mustName(obj) {
		d.warnIfProtected(obj, wide)
		return
	}
	namespace, kind := obj.GetNamespace(), kindName(obj.GroupVersionKind().GroupKind())
	wide.exclude(v1alpha1.Exclusion{Kind: kind, Namespace: namespace, Name: obj.GetName()})
	i := slices.IndexFunc(d.groups, func(g *group) bool {
		return len(g.selection.Names) > 0 && g.selection.Namespaces[0] == namespace && g.selection.Kinds[0] == kind && g.behavesAs(b)
	})
	if i < 0 {
		i = len(d.groups)
		d.groups = append(d.groups, &group{
			name: "downscaler-" + namespace + "-" + obj.GetName(), origin: describe(obj), behaviour: b,
			selection: v1alpha1.Workloads{Namespaces: []string{namespace}, Kinds: []string{kind}},
		})
	}
	d.groups[i].selection.Names = append(d.groups[i].selection.Names, obj.GetName())
	d.warnIfProtected(obj, d.groups[i])
}

func (d *downscaler) warnIfProtected(obj *unstructured.Unstructured, g *group) {
	object := target.NewObject(obj.GroupVersionKind().GroupKind(), obj)
	if len(g.behaviour) == 0 || object.Kind.Kind == "Job" && object.Owner != "" {
		return
	}
	if why := new(target.Protections).Protects(&object, target.Namespace{}); why != "" {
		d.result.warn(describe(obj), "turndown leaves it awake: %s", why)
	} else if target.IsPlatform(object.Namespace) && !slices.Contains(g.selection.Namespaces, object.Namespace) {
		d.result.warn(namespaceKind.Kind+"/"+object.Namespace,
			"turndown leaves it awake unless you add it by name to the namespaces of %s", g.name)
	}
}
