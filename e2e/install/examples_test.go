//go:build services

package install

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kustomize "sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

const exampleImage = "image: registry.example.com/turndown:v0.1.0"

func TestServicesExamples(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{})
	env.InstallCRDs(t, harness.FluxGitRepository, harness.FluxKustomization, harness.ArgoApplication)
	env.Create(t, harness.Namespace("flux-system"), harness.Namespace("argocd"))

	for _, folder := range []string{"flux", "argocd"} {
		files, err := filepath.Glob(filepath.Join(harness.Root(t), "examples", folder, "*.yaml"))
		gomega.NewWithT(t).Expect(files, err).NotTo(gomega.BeEmpty())
		for _, file := range files {
			t.Run(folder+"/"+filepath.Base(file), func(t *testing.T) {
				for _, object := range harness.Objects(t, readFile(t, file)) {
					// A HelmRelease has only its chart and values checked: its CRD is not among those above.
					if object.GetKind() != "HelmRelease" {
						harness.Check(t, env.Client.Create(t.Context(), object.DeepCopy(), client.DryRunAll, client.FieldValidation("Strict")))
					}
					if object.GetName() == "turndown" && object.GetKind() != "GitRepository" {
						install := renderExample(t, object)
						g := gomega.NewWithT(t)
						g.Expect(strings.ReplaceAll(install, `"`, "")).To(gomega.ContainSubstring(exampleImage))
						g.Expect(strings.Contains(install, "TURNDOWN_GIT_URL")).To(gomega.Equal(strings.HasSuffix(file, "poll.yaml")))
					}
				}
			})
		}
	}
}

// renderExample renders the install that an object asks for, from this checkout.
func renderExample(t *testing.T, object *unstructured.Unstructured) string {
	t.Helper()
	var spec struct {
		// Kustomization
		Path       string            `json:"path"`
		Components []string          `json:"components"`
		Images     []kustomize.Image `json:"images"`
		Patches    []kustomize.Patch `json:"patches"`
		// HelmRelease
		Chart struct {
			Spec struct {
				Chart string `json:"chart"`
			} `json:"spec"`
		} `json:"chart"`
		Values map[string]any `json:"values"`
		// Application
		Source struct {
			Path string `json:"path"`
			Helm struct {
				Values map[string]any `json:"valuesObject"`
			} `json:"helm"`
			Kustomize struct {
				Images []string `json:"images"`
			} `json:"kustomize"`
		} `json:"source"`
	}
	field(t, object, &spec, "spec")
	switch {
	case spec.Values != nil:
		return renderChart(t, spec.Chart.Spec.Chart, spec.Values)
	case spec.Source.Helm.Values != nil:
		return renderChart(t, spec.Source.Path, spec.Source.Helm.Values)
	case spec.Source.Path != "":
		name, image, _ := strings.Cut(spec.Source.Kustomize.Images[0], "=")
		repository, tag, _ := strings.Cut(image, ":")
		spec.Path, spec.Images = spec.Source.Path, []kustomize.Image{{Name: name, NewName: repository, NewTag: tag}}
	}
	// Flux and Argo CD both edit the kustomization at the path.
	checkout := t.TempDir()
	harness.Check(t, os.CopyFS(filepath.Join(checkout, "manifests"), os.DirFS(filepath.Join(harness.Root(t), "manifests"))))
	dir := filepath.Join(checkout, spec.Path)
	var edited kustomize.Kustomization
	harness.Check(t, edited.Unmarshal([]byte(readFile(t, filepath.Join(dir, "kustomization.yaml")))))
	edited.Components, edited.Images, edited.Patches = spec.Components, spec.Images, spec.Patches
	text, err := yaml.Marshal(edited)
	harness.Check(t, err)
	harness.WriteFiles(t, dir, harness.Files{"kustomization.yaml": string(text)})
	return harness.Kustomize(t, dir)
}

func renderChart(t *testing.T, path string, values map[string]any) string {
	t.Helper()
	gomega.NewWithT(t).Expect(filepath.Join(harness.Root(t), path)).To(gomega.Equal(chartDir(t)))
	text, err := yaml.Marshal(values)
	harness.Check(t, err)
	dir := t.TempDir()
	harness.WriteFiles(t, dir, harness.Files{"values.yaml": string(text)})
	return helmTemplate(t, "--values", filepath.Join(dir, "values.yaml")).Want(t, 0).Stdout
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	harness.Check(t, err)
	return string(content)
}
