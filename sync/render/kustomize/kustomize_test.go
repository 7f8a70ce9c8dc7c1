package kustomize

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
)

// repo maps paths to contents. Its root kustomization is in the folder ".".
type repo map[string]string

func (r repo) request(t *testing.T) *Request {
	t.Helper()
	request := &Request{Dir: ".", Kustomizations: map[string]string{}, Files: map[string][]byte{}, Objects: map[string]int{}, BuiltinSchema: true}
	for name, text := range r {
		request.Files[name], request.Objects[name] = []byte(text), strings.Count(text, "{apiVersion:")
		if path.Base(name) == "kustomization.yaml" {
			request.Kustomizations[path.Dir(name)] = name
		}
	}
	parsed, err := request.parse()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	var count func(string) int
	count = func(name string) int {
		if k := parsed[name]; k != nil && request.Objects[name] == 0 {
			for _, reference := range k.Resources {
				request.Objects[name] += count(path.Join(name, reference))
			}
		}
		return request.Objects[name]
	}
	count(".")
	return request
}

// byKustomize is the oracle: one plain call.
func (r repo) byKustomize(t *testing.T) (objects []string, err error) {
	t.Helper()
	files := filesys.MakeFsInMemory()
	for name, text := range r {
		NewWithT(t).Expect(files.WriteFile("/repo/"+name, []byte(text))).To(Succeed())
	}
	built, err := runKustomize(krusty.MakeDefaultOptions(), files, "/repo")
	if err != nil {
		return nil, err
	}
	for _, res := range built.Resources() {
		objects = append(objects, asJSON(t, res.YNode()))
	}
	return objects, nil
}

func asJSON(t *testing.T, node *kyaml.Node) string {
	t.Helper()
	text, err := kyaml.NewRNode(node).MarshalJSON()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return string(text)
}

// generated makes repositories whose few names collide and refer to each other across folders.
type generated struct {
	*rand.Rand
	files   repo
	written []written
}

type written struct{ head, name, namespace string }

func (g *generated) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *generated) name() string { return g.pick("a", "b", "c", "d", "e", "x-a") }

func (g *generated) namespace() string { return g.pick("", "", "default", "one", "two") }

func inNamespace(namespace string) string {
	if namespace == "" {
		return ""
	}
	return ", namespace: " + namespace
}

func (g *generated) object() string {
	const rbac = "rbac.authorization.k8s.io"
	subjects := fmt.Sprintf("subjects: [{kind: ServiceAccount, name: %s%s}]", g.name(), inNamespace(g.namespace()))
	roleRef := func(kind string) string {
		return fmt.Sprintf("roleRef: {apiGroup: %s, kind: %s, name: %s}, %s", rbac, kind, g.name(), subjects)
	}
	shapes := [][3]string{
		{"v1", "ConfigMap", "data: {day: 2027-01-01}"},
		{"v1", "Secret", "type: Opaque"},
		{"v1", "ServiceAccount", "imagePullSecrets: [{name: " + g.name() + "}]"},
		{"v1", "ServiceAccount", "secrets: []"},
		{"v1", "Service", "spec: {selector: {app: a}}"},
		{"kubecost.com/v1alpha1", "TurndownSchedule", "spec: {timeZone: UTC}"},
		{rbac + "/v1", g.pick("Role", "ClusterRole"), "rules: [{resourceNames: [" + g.name() + "]}]"},
		{rbac + "/v1", "RoleBinding", roleRef(g.pick("Role", "ClusterRole"))},
		{rbac + "/v1", "ClusterRoleBinding", roleRef("ClusterRole")},
		{"autoscaling/v2", "HorizontalPodAutoscaler", "spec: {scaleTargetRef: {kind: Deployment, name: " + g.name() + "}}"},
		{"admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "webhooks: [{clientConfig: {service: {name: " + g.name() + inNamespace(g.namespace()) + "}}}]"},
		{"apps/v1", "Deployment", fmt.Sprintf("spec: {template: {spec: {serviceAccountName: %s, containers: [{name: app, image: app, envFrom: [{configMapRef: {name: %s}}]}]}}}", g.name(), g.name())},
	}
	shape := shapes[g.IntN(len(shapes))]
	w := written{fmt.Sprintf("apiVersion: %s, kind: %s", shape[0], shape[1]), g.name(), g.namespace()}
	if slices.ContainsFunc(g.written, func(other written) bool { return other.head == w.head && other.name == w.name }) && g.IntN(4) > 0 {
		return g.object() // some duplicates, but not in most repositories
	}
	g.written = append(g.written, w)
	return fmt.Sprintf("{%s, metadata: {name: %s%s}, %s}\n", w.head, w.name, inNamespace(w.namespace), shape[2])
}

func (g *generated) folder(dir string, depth int) {
	first := len(g.written)
	var resources []string
	for i := range 1 + g.IntN(2) + depth {
		if name := fmt.Sprint("r", i); depth > 0 && g.IntN(3) > 0 {
			g.folder(path.Join(dir, name), depth-1)
			resources = append(resources, name)
		} else {
			for range 1 + g.IntN(3) {
				g.files[path.Join(dir, name+".yaml")] += "---\n" + g.object()
			}
			resources = append(resources, name+".yaml")
		}
	}
	some := func() written { return g.written[first+g.IntN(len(g.written)-first)] }
	merge := func(body string) string {
		w := some()
		return fmt.Sprintf("{%s, metadata: {name: %s%s}, %s}", w.head, w.name, inNamespace(w.namespace), body)
	}
	g.files[path.Join(dir, "c/kustomization.yaml")] = "kind: Component\n" + g.pick("nameSuffix: -c", "commonAnnotations: {c: d}", "configMapGenerator: [{name: part}]")
	text := "resources: [" + strings.Join(resources, ", ") + "]\n"
	for _, setting := range []struct {
		oneIn int
		text  string
	}{
		{3, "namespace: " + g.pick("one", "two", "three", "default")},
		{3, "namePrefix: " + g.pick("x-", "y-", "z-")},
		{6, "nameSuffix: " + g.pick("-s", "-production")},
		{6, "labels: [{pairs: {tier: " + g.name() + "}, includeSelectors: true}]"},
		{8, "images: [{name: app, newTag: " + g.name() + "}]"},
		{8, "components: [c]"},
		{25, "replicas: [{name: " + some().name + ", count: 3}]"},
		{8, "configMapGenerator: [{name: " + g.name() + ", literals: [in=" + dir + "]" + g.pick("", "", "", ", behavior: merge") + "}]"},
		{10, fmt.Sprintf("patchesStrategicMerge: [%q]", merge("old: style"))},
		{10, fmt.Sprintf("patchesJson6902: [{target: {name: %s}, patch: '- {op: add, path: %s, value: e}'}]", g.name(), g.pick("/old", "/old", "/metadata/name"))},
		{3, "patches: [" + g.pick(
			fmt.Sprintf("{patch: %q}", merge("patched: true")),
			fmt.Sprintf("{patch: %q}", merge("patched: true")+"\n---\n"+merge("again: '1'")),
			fmt.Sprintf("{patch: %q}", merge("$patch: delete")),
			fmt.Sprintf("{target: {name: %s}, patch: '- {op: add, path: /seen, value: %s}'}", some().name, g.name()),
			fmt.Sprintf("{target: {name: %s, kind: ConfigMap}, patch: '- {op: replace, path: /metadata/name, value: new}'}, {target: {name: new}, patch: '- {op: add, path: /new, value: 1}'}", g.name()),
			"{target: {labelSelector: tier=a}, patch: '{kind: Any, metadata: {name: any, annotations: {picked: sure}}}'}",
		) + "]"},
	} {
		if g.IntN(setting.oneIn) == 0 {
			text += setting.text + "\n"
		}
	}
	g.files[path.Join(dir, "kustomization.yaml")] = text
}

var seeds = flag.Uint64("seeds", 30, "how many random repositories to compare")

func TestPartsGiveWhatKustomizeGives(t *testing.T) {
	b, divided := &builder{}, uint64(0)
	for seed := range *seeds {
		g := &generated{Rand: rand.New(rand.NewPCG(seed, 0))}
		var want []string
		var wantErr error
		// Kustomize refuses most of them, and those that it accepts show more.
		for try := 0; try == 0 || try < 3 && wantErr != nil; try++ {
			g.files, g.written = repo{}, nil
			g.folder(".", 2)
			want, wantErr = g.files.byKustomize(t)
		}
		b.partSize = 1 + g.IntN(4)
		outputs, err := b.build(g.files.request(t))
		var got []string
		for _, output := range outputs {
			for _, object := range output.Objects {
				got = append(got, asJSON(t, object.Node))
			}
		}
		if (err == nil) != (wantErr == nil) || !slices.Equal(got, want) {
			t.Fatalf("seed %d: got %v\n%s\nwant %v\n%s\nfrom %v", seed, err, strings.Join(got, "\n"), wantErr, strings.Join(want, "\n"), g.files)
		}
		if len(outputs) > 1 {
			divided++
		}
	}
	if t.Logf("%d of %d repositories were valid and divided", divided, *seeds); divided < *seeds/5 {
		t.Error("too few were divided for the test to mean much")
	}
}

// teams has ten objects in each folder, all from one base, and a role that all of them bind.
func teams(count int, overlay string) repo {
	const rbac = "rbac.authorization.k8s.io"
	files := repo{
		"role.yaml":               "{apiVersion: " + rbac + "/v1, kind: ClusterRole, metadata: {name: shared}}",
		"base/kustomization.yaml": "resources: [all.yaml]",
		"base/all.yaml": "{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}\n---\n{apiVersion: " + rbac + "/v1, kind: RoleBinding, metadata: {name: web}, " +
			"roleRef: {apiGroup: " + rbac + ", kind: ClusterRole, name: shared}, subjects: [{kind: ServiceAccount, name: web}]}\n",
		"kustomization.yaml": "nameSuffix: -dev\npatches: [{patch: '{apiVersion: " + rbac + "/v1, kind: ClusterRole, metadata: {name: shared}, rules: []}'}]\nresources:\n- role.yaml\n",
	}
	for i := range 8 {
		files["base/all.yaml"] += fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c%d}}\n", i)
	}
	for i := range count {
		files[fmt.Sprintf("t%d/kustomization.yaml", i)] = "resources: [../base]\n" + fmt.Sprintf(overlay, i)
		files["kustomization.yaml"] += fmt.Sprintf("- t%d\n", i)
	}
	return files
}

// allocations counts work in a way that a busy machine does not change.
func allocations(t *testing.T, b *builder, request *Request) float64 {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := b.build(request)
	runtime.ReadMemStats(&after)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return float64(after.Mallocs - before.Mallocs)
}

func TestWorkGrowsInProportion(t *testing.T) {
	b := &builder{partSize: partSize}
	allocations(t, b, teams(1, "namespace: t%d").request(t)) // loads the schema
	for name, ofSize := range map[string]func(int) repo{
		"a namespace each": func(n int) repo { return teams(n, "namespace: t%d") },
		"a prefix each":    func(n int) repo { return teams(n, "namePrefix: t%d-") },
		"one file": func(n int) repo {
			files := repo{"kustomization.yaml": "namespace: one\nresources: [all.yaml]"}
			for i := range 10 * n {
				files["all.yaml"] += fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c%d}}\n", i)
			}
			return files
		},
	} {
		small, large := allocations(t, b, ofSize(30).request(t)), allocations(t, b, ofSize(120).request(t))
		if t.Logf("%s: four times the objects take %.1f times the work", name, large/small); large > 5*small {
			t.Fail()
		}
	}
}

func TestTheSchemaIsLoadedOnce(t *testing.T) {
	b, request := &builder{partSize: partSize}, teams(1, "namespace: t%d").request(t)
	first := allocations(t, b, request)
	NewWithT(t).Expect(allocations(t, b, request)).To(BeNumerically("<", first/2))
}

// An upgrade of kustomize can add kinds to its table, which is not exported.
func TestReferableKindsAreKustomizes(t *testing.T) {
	g := NewWithT(t)
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/kustomize/api").Output()
	g.Expect(err).NotTo(HaveOccurred())
	table, err := os.ReadFile(strings.TrimSpace(string(dir)) + "/internal/konfig/builtinpluginconsts/namereference.go")
	g.Expect(err).NotTo(HaveOccurred())
	var kinds []string
	for _, match := range regexp.MustCompile(`(?m)^- kind: (\w+)`).FindAllSubmatch(table, -1) {
		kinds = append(kinds, string(match[1]))
	}
	g.Expect(kinds).To(ConsistOf(referable))
}
