// Package manifests holds turndown's install, and renders it for `turndown manifests`.
package manifests

import (
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/resid"
)

//go:generate go run ./derive

//go:embed crds base components monitoring
var files embed.FS

// name is that of the base's Namespace, Deployment and container.
const name = "turndown"

// argoComponent changes Argo CD's install, not ours.
const argoComponent = "argocd"

// wakerComponent has namespaces of its own, which Options.Namespace must not change.
const wakerComponent = "on-demand"

// noObserverComponent adds nothing: it takes the observer out of wakerComponent.
const noObserverComponent = "no-observer"

// Options say how an install differs from the base. The zero value is the base.
type Options struct {
	Namespace  string
	Image      string
	Replicas   int32
	Components []string
	// NoObserver leaves the observer out of the component on-demand.
	NoObserver bool
	// Env is set on the controller, over what the components set.
	Env map[string]string
}

// Components lists the names that Options.Components takes.
func Components() []string {
	folders, _ := files.ReadDir("components") // embedded, so it is there
	var names []string
	for _, folder := range folders {
		if folder.Name() != argoComponent && folder.Name() != noObserverComponent {
			names = append(names, folder.Name())
		}
	}
	return names
}

// Install renders the whole install as YAML, in the order in which to apply it.
func Install(options Options) ([]byte, error) {
	patch, err := json.Marshal(deploymentPatch(options))
	if err != nil {
		return nil, err
	}
	overlay := types.Kustomization{
		Namespace: options.Namespace,
		Resources: []string{"../base"},
		Patches:   []types.Patch{{Patch: string(patch)}},
	}
	for _, component := range slices.Compact(slices.Sorted(slices.Values(options.Components))) {
		if component != wakerComponent {
			overlay.Components = append(overlay.Components, path.Join("../components", component))
		}
	}
	if options.Image != "" { // a patch with a target does nothing where that is absent
		overlay.Patches = append(overlay.Patches, replacement("Deployment", "turndown-ui", imageField, options.Image))
	}
	if !slices.Contains(options.Components, wakerComponent) {
		return build(overlay)
	}
	return build(overlay, wakerLayer(options))
}

// wakerLayer adds the waker and the observer above the layer that sets the controller's namespace.
func wakerLayer(options Options) types.Kustomization {
	layer := types.Kustomization{Components: []string{path.Join("../components", wakerComponent)}}
	replace := func(kind, name, field, value string) {
		if value != "" {
			layer.Patches = append(layer.Patches, replacement(kind, name, field, value))
		}
	}
	replace("Deployment", "turndown-waker", imageField, options.Image)
	replace("DaemonSet", "turndown-observer", imageField, options.Image)
	replace("RoleBinding", "turndown-on-demand", "/subjects/0/namespace", options.Namespace)
	replace("ClusterRoleBinding", "turndown-on-demand", "/subjects/0/namespace", options.Namespace)
	if options.Replicas > 0 { // over the component's own number
		layer.Replicas = []types.Replica{{Name: name, Count: int64(options.Replicas)}}
	}
	if options.NoObserver {
		layer.Components = append(layer.Components, path.Join("../components", noObserverComponent))
	}
	return layer
}

const imageField = "/spec/template/spec/containers/0/image"

func replacement(kind, name, field, value string) types.Patch {
	return types.Patch{
		Target: &types.Selector{ResId: resid.ResId{Gvk: resid.Gvk{Kind: kind}, Name: name}},
		Patch:  fmt.Sprintf(`[{"op": "replace", "path": %q, "value": %q}]`, field, value),
	}
}

// CRDs renders the CustomResourceDefinitions alone.
func CRDs() ([]byte, error) {
	return build(types.Kustomization{Resources: []string{"../crds"}})
}

// ArgoCD returns a merge patch for Argo CD's ConfigMap argocd-cm.
func ArgoCD() ([]byte, error) {
	return files.ReadFile(path.Join("components", argoComponent, "argocd-cm.yaml"))
}

func deploymentPatch(options Options) *appsv1.DeploymentApplyConfiguration {
	container := corev1.Container().WithName(name)
	if options.Image != "" {
		container.WithImage(options.Image)
	}
	for _, variable := range slices.Sorted(maps.Keys(options.Env)) {
		// The kubelet expands $(NAME) in a value, and reads $$ as one dollar sign.
		container.WithEnv(corev1.EnvVar().WithName(variable).WithValue(strings.ReplaceAll(options.Env[variable], "$", "$$")))
	}
	spec := appsv1.DeploymentSpec().WithTemplate(corev1.PodTemplateSpec().WithSpec(corev1.PodSpec().WithContainers(container)))
	if options.Replicas > 0 {
		spec.WithReplicas(options.Replicas)
	}
	return appsv1.Deployment(name, name).WithSpec(spec)
}

// build renders overlays, each on top of the one before.
func build(layers ...types.Kustomization) ([]byte, error) {
	memory, top := filesys.MakeFsInMemory(), ""
	for i, layer := range layers {
		if top != "" {
			layer.Resources = append(layer.Resources, ".."+top)
		}
		top = fmt.Sprint("/overlay", i)
		kustomization, err := json.Marshal(layer)
		if err != nil {
			return nil, err
		}
		if err := memory.WriteFile(top+"/kustomization.yaml", kustomization); err != nil {
			return nil, err
		}
	}
	err := fs.WalkDir(files, ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := files.ReadFile(file)
		if err != nil {
			return err
		}
		return memory.WriteFile("/"+file, content)
	})
	if err != nil {
		return nil, err
	}
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionLegacy // Namespaces and CRDs first
	objects, err := krusty.MakeKustomizer(options).Run(memory, top)
	if err != nil {
		return nil, fmt.Errorf("rendering the install: %w", err)
	}
	return objects.AsYaml()
}
