package install

import (
	"cmp"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/tools"
	"github.com/turndown-gitops/turndown/manifests"
)

func chartDir(t *testing.T) string { return filepath.Join(harness.Root(t), "manifests", "chart") }

func helmTemplate(t *testing.T, args ...string) harness.Result {
	t.Helper()
	return harness.Command{Path: harness.Tool(t, tools.Helm)}.Run(t, append([]string{"template", "any-name", chartDir(t)}, args...)...)
}

const someRepo = "https://git.example.com/schedules.git"

// enabling returns the chart's values for components: all-kinds is allKinds.enabled=true.
func enabling(components ...string) []string {
	flags := []string{"--set=git.url=" + someRepo}
	for _, component := range components {
		words := strings.Split(component, "-")
		for i := 1; i < len(words); i++ {
			words[i] = strings.ToUpper(words[i][:1]) + words[i][1:]
		}
		flags = append(flags, "--set="+strings.Join(words, "")+".enabled=true")
	}
	return flags
}

func TestChartEqualsTheKustomizations(t *testing.T) {
	type pair struct{ helm, turndown []string }
	cases := map[string]pair{
		"base":       {},
		"everything": {enabling(manifests.Components()...), []string{"--git-url=" + someRepo, "--component=" + strings.Join(manifests.Components(), ",")}},
		"no observer": {
			[]string{"--set=onDemand.enabled=true,onDemand.observer.enabled=false,replicas=1,image.repository=td,image.tag=v1"},
			[]string{"--component=on-demand", "--no-observer", "--replicas=1", "--image=td:v1"},
		},
		"the observer's image": {
			[]string{"--set=onDemand.enabled=true,image.repository=td,image.tag=v1"}, []string{"--component=on-demand", "--image=td:v1"},
		},
		"settings": {
			[]string{
				"--set=image.repository=example.com/td,image.tag=v1,replicas=2,clusterName=dev,report.enabled=false",
				"--set=git.url=ssh://git@example.com/a.git,git.branch=live,git.path=a/$(b),git.interval=1m",
				"--set=nodePools.enabled=true,nodePools.cloud=eks,nodePools.cluster=dev,env.TURNDOWN_LEADER_ELECT=true",
			},
			[]string{
				"--image=example.com/td:v1", "--replicas=2", "--cluster-name=dev", "--set=report-branch=",
				"--git-url=ssh://git@example.com/a.git", "--git-branch=live", "--git-path=a/$(b)", "--set=git-interval=1m",
				"--component=node-pools", "--set=cloud=eks", "--set=cloud-cluster=dev", "--set=leader-elect=true",
			},
		},
	}
	for _, component := range manifests.Components() {
		cases[component] = pair{enabling(component), []string{"--git-url=" + someRepo, "--component=" + component}}
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			g := gomega.NewWithT(t)
			chart := normalized(t, helmTemplate(t, append(c.helm, "--namespace=platform", "--no-hooks")...).Want(t, 0).Stdout)
			base := normalized(t, harness.Turndown(t, append([]string{"manifests", "-n", "platform"}, c.turndown...)...).Want(t, 0).Stdout)
			delete(base, "Namespace/platform") // Helm's to make
			g.Expect(slices.Sorted(maps.Keys(chart))).To(gomega.Equal(slices.Sorted(maps.Keys(base))))
			g.Expect(chart).To(gomega.BeComparableTo(base))
		})
	}
}

// normalized drops Helm's own marks, and orders the lists whose order means nothing.
func normalized(t *testing.T, yaml string) map[string]runtime.Object {
	t.Helper()
	objects := map[string]runtime.Object{}
	for _, object := range harness.Objects(t, yaml) {
		unstructured.RemoveNestedField(object.Object, "metadata", "labels", "helm.sh/chart")
		unstructured.RemoveNestedField(object.Object, "metadata", "labels", "app.kubernetes.io/managed-by")
		unstructured.RemoveNestedField(object.Object, "metadata", "annotations", "helm.sh/resource-policy")
		key := path.Join(object.GetKind(), object.GetNamespace(), object.GetName())
		if len(object.GetAnnotations()) == 0 {
			object.SetAnnotations(nil)
		}
		objects[key] = object
		if object.GetKind() != "Deployment" {
			continue
		}
		deployment := &appsv1.Deployment{}
		harness.Check(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, deployment, true))
		pod := &deployment.Spec.Template.Spec
		slices.SortFunc(pod.Volumes, func(a, b corev1.Volume) int { return cmp.Compare(a.Name, b.Name) })
		slices.SortFunc(pod.Containers[0].Env, func(a, b corev1.EnvVar) int { return cmp.Compare(a.Name, b.Name) })
		slices.SortFunc(pod.Containers[0].Ports, func(a, b corev1.ContainerPort) int { return cmp.Compare(a.Name, b.Name) })
		slices.SortFunc(pod.Containers[0].VolumeMounts, func(a, b corev1.VolumeMount) int { return cmp.Compare(a.Name, b.Name) })
		objects[key] = deployment
	}
	return objects
}

func TestManifestsWarnsOnlyOfAMissingImage(t *testing.T) {
	g := gomega.NewWithT(t)
	g.Expect(harness.Turndown(t, "manifests").Want(t, 0).Stderr).To(gomega.ContainSubstring("without --image"))
	g.Expect(harness.Turndown(t, "manifests", "--image=example.com/td:v1").Want(t, 0).Stderr).To(gomega.BeEmpty())
}

func TestWrongSettingsAreRefused(t *testing.T) {
	const secret = "s3cr3t"
	for value, message := range map[string]string{
		"git.ulr=x":             "ulr",
		"git.interval=often":    "interval",
		"nodePools.cloud=gcp":   "cloud",
		"nodePools.cloud=gke":   "needs nodePools.enabled",
		"webhooks.enabled=true": "needs git.url",
		"webhooks.enabled=yes":  "boolean",
		"git.url=https://bot:" + secret + "@example.com/a.git": "holds credentials",
	} {
		result := helmTemplate(t, "--set="+value).Want(t, 1, message)
		gomega.NewWithT(t).Expect(result.Stderr).NotTo(gomega.ContainSubstring(secret))
	}
	for flag, message := range map[string]string{
		"--component=webhook":      "did you mean webhooks",
		"--component=../base":      "unknown component",
		"--set=git-intervall=1m":   "did you mean git-interval",
		"--set=git-interval=often": "git-interval",
		"--set=git-interval":       "NAME=VALUE",
		"--set=cloud=gke":          "--component node-pools",
		"--component=webhooks":     "needs --git-url",
		"--cluster-name=../dev":    "cluster-name",
		"--git-branch=a b":         "git-branch",
		"--replicas=0":             "at least 1",
		"--namespace=Dev":          "not a namespace's name",
		"--git-url=https://" + secret + "@example.com/a.git": "holds credentials",
	} {
		result := harness.Turndown(t, "manifests", flag).Want(t, 2, message)
		gomega.NewWithT(t).Expect(result.Stdout + result.Stderr).NotTo(gomega.ContainSubstring(secret))
	}
}
