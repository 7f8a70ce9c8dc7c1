package sleeprule

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

	// Record may be shared with other objects, and must not be changed.
	Record *Record
	// RecordErr is why the saved annotation cannot be used.
	RecordErr error

	// Target is the workload that the rule's Target points to.
	Target *target.Ref
	Sizing Sizing
	// Owners are those of all its owner references, the controller's or not.
	Owners []target.Ref
	// NodeSelector, NodeAffinity and Tolerations are those of the pods.
	NodeSelector map[string]string
	NodeAffinity *corev1.NodeSelector
	Tolerations  []corev1.Toleration
	// PodCPU, in millicores, and PodMemory, in bytes, are one pod's requests.
	PodCPU, PodMemory int64
	// Template is a checksum of the pods' template. A deploy changes it, and no sleep or wake does.
	Template uint32

	// Upkeep is nil for nearly all.
	Upkeep *Upkeep
	// Runs is set for a CronJob.
	Runs *Runs
	// Rival is the other sleep tool that its pods run, if any.
	Rival *target.Rival

	Pods     Pods
	Ready    bool
	Deleting bool
	// Lacks says why it is not ready, and Lingers what is left of it, where no count of pods can.
	Lacks, Lingers string
	// Legacy marks an object with annotations of Kubecost's controller.
	Legacy bool

	// saved is the annotation that Record was read from.
	saved string
	// memoText is the annotation that memo was read from.
	memoText string
	memo     memo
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

// Matters reports whether an evaluation needs an object. One that a controller owns is never
// touched, but it shows what stands behind its owner. Owned ReplicaSets, Jobs and
// autoscalers show nothing more, and they are the most numerous.
func Matters(rule *Rule, obj runtime.Object) bool {
	if rule.Kind != replicaSet && rule.Kind != job && !rule.Follows {
		return true
	}
	metadata, err := meta.Accessor(obj)
	return err != nil || metav1.GetControllerOfNoCopy(metadata) == nil
}

// Read trims a typed or unstructured workload.
func Read(rule *Rule, obj runtime.Object) (*Object, error) {
	metadata, err := meta.Accessor(obj)
	if err != nil {
		return nil, err
	}
	whole, err := contentOf(obj)
	if err != nil {
		return nil, err
	}
	if rule.Companion != nil {
		return readCompanion(rule, metadata, whole), nil
	}
	managed := metadata.GetManagedFields()
	o := &Object{
		Object:          target.NewObject(rule.Kind, metadata),
		Rule:            rule,
		UID:             metadata.GetUID(),
		ResourceVersion: metadata.GetResourceVersion(),
		Deleting:        metadata.GetDeletionTimestamp() != nil,
		finished:        rule.Kind.Group == "batch" && (condition(whole, "Complete") == "True" || condition(whole, "Failed") == "True"),
		claims:          readClaims(managed),
	}
	o.readAnnotations(metadata.GetAnnotations())
	o.readMemoEntry(managed)
	paths := rule.Paths()
	o.claims.readAppliers(managed, paths, rule.Dropped)
	for _, path := range paths {
		field := readField(whole, path)
		field.ownership = readOwnership(managed, path)
		o.fields = append(o.fields, field)
	}
	for _, path := range slices.Concat(holdPaths, rule.Kept) {
		if field := readField(whole, path); field.value != Absent {
			o.fields = append(o.fields, field)
		}
	}
	o.DeletesVolumes = whole.at(rule.DeletesVolumes).text() == "Delete"
	o.readTarget(whole.at(rule.Target))
	if o.Target != nil {
		o.readSizing(whole, metadata.GetAnnotations())
	}
	for _, owner := range metadata.GetOwnerReferences() {
		o.Owners = append(o.Owners, target.Ref{
			Kind: schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind(), Namespace: o.Namespace, Name: owner.Name,
		})
	}
	o.readPods(whole.at(rule.Pods))
	o.Operated, o.PhaseLabels = rule.Operated, phaseLabels(rule, whole)
	o.Template = templateSum(obj, whole.at(rule.Pods))
	o.readStatus(whole, metadata.GetGeneration())
	o.FullNameOnly = rule.FullNameOnly
	if rule.Optional || slices.Contains(builtin, rule) {
		o.readParticulars(whole, metadata)
	}
	return o, nil
}

func (o *Object) readAnnotations(annotations map[string]string) {
	if encoded, ok := annotations[v1alpha1.SavedAnnotation]; ok && o.Owner == "" {
		if parsed := sharedRecord(encoded, o.Rule); parsed.record == nil {
			o.RecordErr = parsed.err
		} else {
			o.Record, o.saved = parsed.record, parsed.encoded
		}
	}
	o.memoText = annotations[memoAnnotation]
	if o.Record != nil || len(o.claims.ours) > 0 {
		o.memo = parseMemo(o.memoText)
	}
	for key := range annotations {
		o.Legacy = o.Legacy || strings.HasPrefix(key, "kubecost.kubernetes.io/")
	}
}

func readField(whole content, path Pointer) liveField {
	keys := path.keys()
	field := liveField{path: path, value: whole.get(keys...).value()}
	if keys[0] == "metadata" {
		return field // the server itself drops empty annotations and labels
	}
	for depth := len(keys) - 1; depth >= 2; depth-- {
		switch parent := whole.get(keys[:depth]...); {
		case !parent.isObject():
			field.missingParents++
		case parent.hasOneField():
			field.loneParents++
		default:
			return field
		}
	}
	return field
}

func (o *Object) readTarget(reference content) {
	name := reference.get("name").text()
	if name == "" {
		return
	}
	apiVersion := reference.get("apiVersion").text()
	targetKind := schema.FromAPIVersionAndKind(apiVersion, reference.get("kind").text()).GroupKind()
	if targetKind.Kind == "" {
		targetKind.Kind = "Deployment"
	}
	if apiVersion == "" {
		targetKind.Group = "apps"
	}
	o.Target = &target.Ref{Kind: targetKind, Namespace: o.Namespace, Name: name}
}

func (o *Object) readPods(template content) {
	spec := template.get("spec")
	o.PodLabels, o.NodeSelector = template.get("metadata", "labels").labels(), spec.get("nodeSelector").labels()
	if maps.Equal(o.PodLabels, o.Labels) && o.PodLabels != nil {
		o.PodLabels = o.Labels // a map costs more than all its text
	}
	if required := spec.get("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"); required.isObject() {
		const maxBytes = 4 << 10
		if text := required.value(); len(text) > maxBytes || json.Unmarshal([]byte(text), &o.NodeAffinity) != nil {
			o.NodeAffinity = nil // one that is too long to keep, or cannot be read, rules out no node
		}
	}
	for t := range spec.get("tolerations").items() {
		o.Tolerations = append(o.Tolerations, corev1.Toleration{
			Key: t.get("key").text(), Operator: corev1.TolerationOperator(t.get("operator").text()),
			Value: t.get("value").text(), Effect: corev1.TaintEffect(t.get("effect").text()),
		})
	}
	for container := range spec.get("containers").items() {
		o.Rival = cmp.Or(o.Rival, target.RivalOf(container.get("image").text()))
		requests := container.get("resources", "requests")
		o.PodCPU += quantity(requests.get("cpu")).MilliValue()
		o.PodMemory += quantity(requests.get("memory")).Value()
	}
}

func quantity(request content) *resource.Quantity {
	parsed, _ := resource.ParseQuantity(strings.Trim(string(request.value()), `"`)) // an absent request is zero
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
