package doctor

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
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/manifests"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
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

// argoCD checks the settings without which Argo CD wakes what sleeps.
func (e *exam) argoCD(ctx context.Context) ([]Result, error) {
	applications, err := list[argoApplication](ctx, e.Client,
		schema.GroupVersionKind{Group: "argoproj.io", Version: "v1alpha1", Kind: "Application"})
	if err != nil {
		return nil, err
	}
	if len(applications) == 0 {
		return []Result{{Status: Skipped, Message: "this cluster has no Applications"}}, nil
	}
	var configMaps corev1.ConfigMapList
	if err := e.Client.List(ctx, &configMaps, client.MatchingFields{"metadata.name": "argocd-cm"}); err != nil {
		return nil, err
	}
	scheduled, err := e.scheduled()
	if err != nil {
		return nil, err
	}
	shipped, err := shippedSettings()
	if err != nil {
		return nil, err
	}
	var results []Result
	for _, application := range applications {
		results = append(results, checkApplication(application, settingsFor(application, configMaps.Items), shipped, scheduled)...)
	}
	return orOK(results, "none of %d Applications would wake a scheduled workload", len(applications)), nil
}

// shippedSettings returns what `turndown manifests --argocd` prints.
func shippedSettings() (settings corev1.ConfigMap, err error) {
	text, err := manifests.ArgoCD()
	if err == nil {
		err = yaml.Unmarshal(text, &settings)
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
) []Result {
	var managed, reverted, stalling []string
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
	var results []Result
	if len(reverted) > 0 {
		results = append(results, Result{Status: Failure, Message: name + " takes sleep for drift in " + some(reverted), Cure: patch})
	}
	if len(managed) > 0 && !slices.Contains(application.Spec.SyncPolicy.SyncOptions, argoRespect) {
		results = append(results, Result{
			Status: Failure, Message: "any sync of " + name + " wakes " + some(managed),
			Cure: "add " + argoRespect + " to its spec.syncPolicy.syncOptions",
		})
	}
	if len(stalling) > 0 {
		results = append(results, Result{
			Status: Warning, Message: "at night, " + name + " is not Healthy and its later sync waves wait for " + some(stalling), Cure: patch,
		})
	}
	if lacksHealthCheck {
		results = append(results, Result{Status: Warning, Message: name + " stays Healthy when a schedule of its is invalid", Cure: patch})
	}
	return results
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
