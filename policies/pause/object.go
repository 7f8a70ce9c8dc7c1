package pause

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/target"
)

// Object is all that decisions read of a workload, and so all that is cached.
type Object struct {
	target.Object
	Rule            *Rule
	UID             types.UID
	ResourceVersion string

	Record *Record
	// RecordErr is why the saved annotation cannot be used.
	RecordErr error

	// Target is the workload that the rule's Target points to.
	Target *target.Ref
	// NodeSelector is that of the pods.
	NodeSelector map[string]string
	// PodCPU, in millicores, and PodMemory, in bytes, are one pod's requests.
	PodCPU, PodMemory int64

	Ready    bool
	Deleting bool
	// Legacy marks an object with annotations of Kubecost's controller.
	Legacy bool

	// saved is the annotation that Record was read from.
	saved    string
	finished bool
	fields   []liveField
	claims   claims
}

// liveField is the present state of a field that we may change.
type liveField struct {
	path  Pointer
	value Value
	// missingParents counts the absent objects around the field, and loneParents
	// those that hold nothing else.
	missingParents, loneParents int
	ownership
}

// Read trims a typed or unstructured workload. It drops obj's managed fields.
func Read(rule *Rule, obj runtime.Object) (*Object, error) {
	metadata, err := meta.Accessor(obj)
	if err != nil {
		return nil, err
	}
	// Managed fields are most of an object, and dear to convert.
	managed := metadata.GetManagedFields()
	metadata.SetManagedFields(nil)
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return nil, err
	}
	o := &Object{
		Object:          target.NewObject(rule.Kind, metadata),
		Rule:            rule,
		UID:             metadata.GetUID(),
		ResourceVersion: metadata.GetResourceVersion(),
		Deleting:        metadata.GetDeletionTimestamp() != nil,
		finished:        rule.Kind.Group == "batch" && (condition(content, "Complete") == "True" || condition(content, "Failed") == "True"),
		claims:          readClaims(managed),
	}
	o.readAnnotations(metadata.GetAnnotations())
	for _, path := range rule.Paths() {
		field := readField(content, path)
		field.ownership = readOwnership(managed, path)
		o.fields = append(o.fields, field)
	}
	for _, path := range holdPaths {
		if field := readField(content, path); field.value != Absent {
			o.fields = append(o.fields, field)
		}
	}
	o.DeletesVolumes = rule.DeletesVolumes.in(content) == "Delete"
	o.readTarget(content)
	o.readPods(content)
	o.Ready = o.isReady(content, metadata.GetGeneration())
	return o, nil
}

func (o *Object) readAnnotations(annotations map[string]string) {
	if encoded, ok := annotations[v1alpha1.SavedAnnotation]; ok && o.Owner == "" {
		if o.Record, o.RecordErr = parseRecord(encoded, o.Rule); o.Record != nil {
			o.saved = encoded
		}
	}
	for key := range annotations {
		o.Legacy = o.Legacy || strings.HasPrefix(key, "kubecost.kubernetes.io/")
	}
}

func readField(content map[string]any, path Pointer) liveField {
	field := liveField{path: path, value: valueOf(path.in(content))}
	keys := path.keys()
	if keys[0] == "metadata" {
		return field // the server itself drops empty annotations and labels
	}
	for depth := len(keys) - 1; depth >= 2; depth-- {
		parent, ok := pointerTo(keys[:depth]...).in(content).(map[string]any)
		switch {
		case !ok:
			field.missingParents++
		case len(parent) == 1:
			field.loneParents++
		default:
			return field
		}
	}
	return field
}

func (o *Object) readTarget(content map[string]any) {
	reference, _ := o.Rule.Target.in(content).(map[string]any)
	name, _ := reference["name"].(string)
	if name == "" {
		return
	}
	apiVersion, _ := reference["apiVersion"].(string)
	kindName, _ := reference["kind"].(string)
	targetKind := schema.FromAPIVersionAndKind(apiVersion, kindName).GroupKind()
	if targetKind.Kind == "" {
		targetKind.Kind = "Deployment"
	}
	if apiVersion == "" {
		targetKind.Group = "apps"
	}
	o.Target = &target.Ref{Kind: targetKind, Namespace: o.Namespace, Name: name}
}

func (o *Object) readPods(content map[string]any) {
	template, _ := o.Rule.Pods.in(content).(map[string]any)
	o.PodLabels, _, _ = unstructured.NestedStringMap(template, "metadata", "labels")
	o.NodeSelector, _, _ = unstructured.NestedStringMap(template, "spec", "nodeSelector")
	for _, container := range objects(Pointer("/spec/containers").in(template)) {
		requests, _ := Pointer("/resources/requests").in(container).(map[string]any)
		o.PodCPU += quantity(requests["cpu"]).MilliValue()
		o.PodMemory += quantity(requests["memory"]).Value()
	}
}

func (o *Object) isReady(content map[string]any, generation int64) bool {
	if observed, ok := Pointer("/status/observedGeneration").in(content).(int64); ok && observed < generation {
		return false
	}
	if o.Rule.ReadyPods == "" {
		status := condition(content, "Ready")
		return status == "" || status == metav1.ConditionTrue
	}
	wanted, sized := o.Size()
	if !sized {
		wanted, _ = o.Rule.WantedPods.in(content).(int64)
	}
	ready, _ := o.Rule.ReadyPods.in(content).(int64)
	return ready >= wanted
}

func condition(content map[string]any, conditionType string) metav1.ConditionStatus {
	for _, entry := range objects(Pointer("/status/conditions").in(content)) {
		if entry["type"] == conditionType {
			status, _ := entry["status"].(string)
			return metav1.ConditionStatus(status)
		}
	}
	return ""
}

func objects(list any) []map[string]any {
	items, _ := list.([]any)
	var found []map[string]any
	for _, item := range items {
		if object, ok := item.(map[string]any); ok {
			found = append(found, object)
		}
	}
	return found
}

func quantity(content any) *resource.Quantity {
	parsed, _ := resource.ParseQuantity(strings.Trim(string(valueOf(content)), `"`)) // an absent request is zero
	return &parsed
}

func (o *Object) live(path Pointer) liveField {
	if index := slices.IndexFunc(o.fields, func(field liveField) bool { return field.path == path }); index >= 0 {
		return o.fields[index]
	}
	return liveField{path: path}
}

// Size returns the present size of a kind that has one.
func (o *Object) Size() (int64, bool) {
	field, ok := o.Rule.sizeField()
	if !ok {
		return 0, false
	}
	return field.count(o.live(field.Path).value)
}

// AwakeSize returns the size that a wake restores, for a kind that has one.
func (o *Object) AwakeSize() (int64, bool) {
	field, ok := o.Rule.sizeField()
	if !ok {
		return 0, false
	}
	return field.count(o.awake(field))
}

// awake returns the value that a field's owner last wanted: the saved one,
// unless a deploy has set another since. Scaling by hand is not a deploy.
func (o *Object) awake(field Field) Value {
	live := o.live(field.Path)
	saved, ok := o.Record.saved(field.Path)
	if ok && (live.value == saved.Set || field.Mode == Size && !live.deployed) {
		return saved.Was
	}
	return live.value
}
