// Package argocd checks the settings without which Argo CD wakes what sleeps.
package argocd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/manifests"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/text"
)

const (
	argoIgnoreKey = "resource.customizations.ignoreDifferences."
	argoHealthKey = "resource.customizations.health."
	argoRespect   = "RespectIgnoreDifferences=true"
)

// argoIgnore is an entry of an Application's ignoreDifferences, or one of argocd-cm.
type argoIgnore struct {
	argoResource
	Managers []string            `json:"managedFieldsManagers"`
	Pointers []sleeprule.Pointer `json:"jsonPointers"`
}

type argoResource struct {
	Group     string `json:"group"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

type argoApplication struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		IgnoreDifferences []argoIgnore `json:"ignoreDifferences"`
		SyncPolicy        struct {
			SyncOptions []string `json:"syncOptions"`
		} `json:"syncPolicy"`
	} `json:"spec"`
	Status struct {
		Resources []argoResource `json:"resources"`
	} `json:"status"`
}

func (i argoIgnore) covers(object *sleeprule.Object) bool {
	matches := func(pattern, value string) bool { return target.Globs{pattern}.Match(value) }
	if !matches(i.Group, object.Kind.Group) || !matches(i.Kind, object.Kind.Kind) ||
		i.Namespace != "" && i.Namespace != object.Namespace || i.Name != "" && i.Name != object.Name {
		return false
	}
	return slices.Contains(i.Managers, v1alpha1.FieldManager) || !slices.ContainsFunc(object.Rule.Fields, func(field sleeprule.Field) bool {
		return !slices.ContainsFunc(i.Pointers, func(p sleeprule.Pointer) bool { return p.Covers(field.Path) })
	})
}

// Install is a cluster's Applications and the settings of its Argo CDs. A nil one has none.
type Install struct {
	applications []argoApplication
	settings     []corev1.ConfigMap
	shipped      corev1.ConfigMap
}

// Finding is one thing that an Application would do to a sleep.
type Finding struct {
	// Application is Application/namespace/name.
	Application, Message, Cure string
	// Wakes is true if the sleep would be undone.
	Wakes bool
	// Namespaces are those of the Application's scheduled workloads.
	Namespaces []string
}

// Read lists the Applications and, if there are any, the settings.
func Read(ctx context.Context, reader client.Reader) (*Install, error) {
	applications, err := list[argoApplication](ctx, reader,
		schema.GroupVersionKind{Group: "argoproj.io", Version: "v1alpha1", Kind: "Application"})
	if err != nil || len(applications) == 0 {
		return nil, err
	}
	var configMaps corev1.ConfigMapList
	if err := reader.List(ctx, &configMaps, client.MatchingFields{"metadata.name": "argocd-cm"}); err != nil {
		return nil, err
	}
	shipped, err := shippedSettings()
	return &Install{applications, configMaps.Items, shipped}, err
}

// Applications counts them.
func (i *Install) Applications() int {
	if i == nil {
		return 0
	}
	return len(i.applications)
}

// Check takes the workloads that sleep at some time.
func (i *Install) Check(scheduled map[target.Ref]*sleeprule.Object) (findings []Finding) {
	if i == nil {
		return nil
	}
	for _, application := range i.applications {
		findings = append(findings, checkApplication(application, settingsFor(application, i.settings), i.shipped, scheduled)...)
	}
	return findings
}

// shippedSettings returns what `turndown manifests --argocd` prints.
func shippedSettings() (settings corev1.ConfigMap, err error) {
	content, err := manifests.ArgoCD()
	if err == nil {
		err = yaml.Unmarshal(content, &settings)
	}
	return settings, err
}

func healthKey(kind schema.GroupKind) string { return argoHealthKey + kind.Group + "_" + kind.Kind }

// settingsCure offers the patch only where it would overwrite nothing of the user's.
func settingsCure(settings, shipped corev1.ConfigMap) string {
	var taken []string
	for key, value := range shipped.Data {
		if present := strings.TrimSpace(settings.Data[key]); present != "" && present != strings.TrimSpace(value) {
			taken = append(taken, key)
		}
	}
	if slices.Sort(taken); len(taken) > 0 {
		return "add what `turndown manifests --argocd` prints to argocd-cm, keeping what you have in " + strings.Join(taken, ", ")
	}
	return fmt.Sprintf(`kubectl -n %s patch configmap argocd-cm --type merge -p "$(turndown manifests --argocd)"`, settings.Namespace)
}

// settingsFor prefers the Argo CD in the Application's namespace, where a cluster has several.
func settingsFor(application argoApplication, configMaps []corev1.ConfigMap) corev1.ConfigMap {
	if len(configMaps) == 0 {
		return corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: application.Namespace}}
	}
	return configMaps[max(0, slices.IndexFunc(configMaps, func(c corev1.ConfigMap) bool { return c.Namespace == application.Namespace }))]
}

func checkApplication(
	application argoApplication, settings, shipped corev1.ConfigMap, scheduled map[target.Ref]*sleeprule.Object,
) (findings []Finding) {
	var managed, reverted, stalling []string
	namespaces := sets.New[string]()
	lacksHealthCheck := false
	for _, resource := range application.Status.Resources {
		isSchedule := resource.Kind == v1alpha1.ScheduleKind || resource.Kind == v1alpha1.LocalScheduleKind
		lacksHealthCheck = lacksHealthCheck ||
			isSchedule && settings.Data[healthKey(v1alpha1.GroupVersion.WithKind(resource.Kind).GroupKind())] == ""
		object := scheduled[target.Ref{
			Kind: schema.GroupKind{Group: resource.Group, Kind: resource.Kind}, Namespace: resource.Namespace, Name: resource.Name,
		}]
		if object == nil {
			continue
		}
		managed = append(managed, object.String())
		namespaces.Insert(object.Namespace)
		ignores := slices.Concat(application.Spec.IgnoreDifferences, globalIgnores(settings, object.Kind))
		if !slices.ContainsFunc(ignores, func(ignore argoIgnore) bool { return ignore.covers(object) }) {
			reverted = append(reverted, object.String())
		}
		// A check of the user's own will do, if it looks for the saved record.
		if key := healthKey(object.Kind); shipped.Data[key] != "" && !strings.Contains(settings.Data[key], v1alpha1.SavedAnnotation) {
			stalling = append(stalling, object.String())
		}
	}

	name := "Application/" + application.Namespace + "/" + application.Name
	patch := settingsCure(settings, shipped)
	add := func(wakes bool, message, cure string) {
		findings = append(findings, Finding{Application: name, Message: message, Cure: cure, Wakes: wakes, Namespaces: sets.List(namespaces)})
	}
	if len(reverted) > 0 {
		add(true, name+" takes sleep for drift in "+text.Some(reverted), patch)
	}
	if len(managed) > 0 && !slices.Contains(application.Spec.SyncPolicy.SyncOptions, argoRespect) {
		add(true, "any sync of "+name+" wakes "+text.Some(managed), "add "+argoRespect+" to its spec.syncPolicy.syncOptions")
	}
	if len(stalling) > 0 {
		add(false, "at night, "+name+" is not Healthy and its later sync waves wait for "+text.Some(stalling), patch)
	}
	if lacksHealthCheck {
		add(false, name+" stays Healthy when a schedule of its is invalid", patch)
	}
	return findings
}

func globalIgnores(settings corev1.ConfigMap, kind schema.GroupKind) []argoIgnore {
	var ignores []argoIgnore
	for _, suffix := range []string{"all", kind.Group + "_" + kind.Kind} {
		var ignore argoIgnore
		if yaml.Unmarshal([]byte(settings.Data[argoIgnoreKey+suffix]), &ignore) == nil { // a malformed entry ignores nothing
			ignore.argoResource = argoResource{Group: kind.Group, Kind: kind.Kind}
			ignores = append(ignores, ignore)
		}
	}
	return ignores
}

// list reads another project's objects into a type with the fields that matter here. A kind that is not served has none.
func list[T any](ctx context.Context, reader client.Reader, kind schema.GroupVersionKind) ([]T, error) {
	var objects unstructured.UnstructuredList
	objects.SetGroupVersionKind(kind)
	if err := reader.List(ctx, &objects); meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	typed := make([]T, len(objects.Items))
	for i, object := range objects.Items {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed[i]); err != nil {
			return nil, fmt.Errorf("reading %s %s: %w", kind.Kind, object.GetName(), err)
		}
	}
	return typed, nil
}
