package harness

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/kustomize/api/krusty"
	kustomize "sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/e2e/cluster"
)

const (
	// SystemNamespace is where Install puts the controller's objects.
	SystemNamespace = "turndown"
	// ControllerUser is who the controller is to the API server.
	ControllerUser = "system:serviceaccount:" + SystemNamespace + ":" + serviceAccount
	// FieldManager makes the writes of Apply and Patch.
	FieldManager = "e2e"

	serviceAccount = "turndown"
)

// Env is a cluster for one test and its subtests.
type Env struct {
	*cluster.Cluster
}

// Start starts an empty cluster. Under go test -short, which only make test-unit passes, it skips the test instead.
func Start(t T, options cluster.Options) *Env {
	t.Helper()
	if test, ok := t.(testing.TB); ok && testing.Short() {
		test.Skip("it needs the API server")
	}
	log.SetLogger(log.Log.WithSink(log.NullLogSink{})) // or the client complains that there is none
	c, err := cluster.Start(t.Context(), options)
	Check(t, err)
	t.Cleanup(func() { Check(t, c.Stop()) })
	return &Env{c}
}

// Install applies manifests/base, CRDs included, with the named folders of manifests/components.
// It leaves out the observer: no container runs here, and one that does not answer keeps everything awake.
func (e *Env) Install(t T, components ...string) {
	t.Helper()
	e.InstallAll(t, append(slices.Clone(components), "no-observer")...)
}

// InstallAll is Install for a test that runs the observer itself.
func (e *Env) InstallAll(t T, components ...string) {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	Check(t, err)
	manifests, err := filepath.Rel(dir, filepath.Join(Root(t), "manifests"))
	Check(t, err)
	overlay := kustomize.Kustomization{Resources: []string{filepath.Join(manifests, "base")}}
	for _, name := range components {
		overlay.Components = append(overlay.Components, filepath.Join(manifests, "components", name))
	}
	text, err := yaml.Marshal(overlay)
	Check(t, err)
	Check(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), text, 0o644))
	e.Apply(t, Kustomize(t, dir))
}

// Kustomize renders a kustomization, with Namespaces and CRDs first. A relative path starts at the checkout's root.
func Kustomize(t T, dir string) string {
	t.Helper()
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(Root(t), dir)
	}
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionLegacy
	resources, err := krusty.MakeKustomizer(options).Run(filesys.MakeFsOnDisk(), dir)
	Check(t, err)
	text, err := resources.AsYaml()
	Check(t, err)
	return string(text)
}

// Objects decodes a stream of YAML documents.
func Objects(t T, text string) []*unstructured.Unstructured {
	t.Helper()
	var objects []*unstructured.Unstructured
	for decoder := utilyaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		var obj *unstructured.Unstructured
		err := decoder.Decode(&obj)
		if errors.Is(err, io.EOF) {
			return objects
		}
		Check(t, err)
		if obj != nil {
			objects = append(objects, obj)
		}
	}
}

// Apply applies YAML documents server-side, in order and by force, and waits until their CRDs are served.
func (e *Env) Apply(t T, text string) {
	t.Helper()
	e.ApplyIn(t, "default", text)
}

// ApplyIn is Apply with a namespace for the objects that name none.
func (e *Env) ApplyIn(t T, namespace, text string) {
	t.Helper()
	for _, obj := range Objects(t, text) {
		namespaced, err := e.Client.IsObjectNamespaced(obj)
		Check(t, err)
		if namespaced && obj.GetNamespace() == "" {
			obj.SetNamespace(namespace)
		}
		err = e.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner(FieldManager), client.ForceOwnership)
		if err != nil {
			t.Fatalf("applying %s %s: %v", obj.GetKind(), obj.GetName(), err)
		}
		if obj.GetKind() == "CustomResourceDefinition" {
			e.awaitServed(t, obj.GetName())
		}
	}
}

func (e *Env) awaitServed(t T, name string) {
	t.Helper()
	var crd apiextensionsv1.CustomResourceDefinition
	Check(t, e.Client.Get(t.Context(), client.ObjectKey{Name: name}, &crd))
	Eventually(t, func() error {
		_, err := e.Client.RESTMapper().RESTMapping(schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind},
			crd.Status.StoredVersions...)
		return err
	})
}

// Create creates objects in order, and fills them in from the server's replies.
func (e *Env) Create(t T, objects ...client.Object) {
	t.Helper()
	for _, obj := range objects {
		Check(t, e.Client.Create(t.Context(), obj))
	}
}

// Get reads an object again, in place.
func (e *Env) Get(t T, obj client.Object) {
	t.Helper()
	Check(t, e.refresh(t, obj))
}

// Patch sends a JSON merge patch, which may be written as YAML: `spec: {disabled: true}`.
func (e *Env) Patch(t T, obj client.Object, patch string) {
	t.Helper()
	body, err := yaml.YAMLToJSON([]byte(patch))
	Check(t, err)
	Check(t, e.Client.Patch(t.Context(), obj, client.RawPatch(types.MergePatchType, body), client.FieldOwner(FieldManager)))
}

// Scale sets a size through the scale subresource, as kubectl scale does.
func (e *Env) Scale(t T, obj client.Object, replicas int32) {
	t.Helper()
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas))
	Check(t, e.Client.SubResource("scale").Patch(t.Context(), e.reference(t, obj), patch, client.FieldOwner("kubectl")))
}

// Delete deletes objects, and does not wait for them to go.
func (e *Env) Delete(t T, objects ...client.Object) {
	t.Helper()
	for _, obj := range objects {
		Check(t, client.IgnoreNotFound(e.Client.Delete(t.Context(), obj)))
	}
}

// reference returns an object with only the kind and name of obj.
func (e *Env) reference(t T, obj client.Object) *unstructured.Unstructured {
	t.Helper()
	kind, err := e.Client.GroupVersionKindFor(obj)
	Check(t, err)
	ref := &unstructured.Unstructured{}
	ref.SetGroupVersionKind(kind)
	ref.SetNamespace(obj.GetNamespace())
	ref.SetName(obj.GetName())
	return ref
}

// ControllerConfig has the rights of the shipped ServiceAccount. It needs Install.
func (e *Env) ControllerConfig(t T) *rest.Config {
	t.Helper()
	config, err := e.AsServiceAccount(t.Context(), SystemNamespace, serviceAccount)
	Check(t, err)
	return config
}

// KubeconfigFor saves a configuration and returns the file's path.
func (e *Env) KubeconfigFor(t T, config *rest.Config) string {
	t.Helper()
	path, err := e.WriteKubeconfig(config)
	Check(t, err)
	return path
}

// ControllerRequests returns the controller's requests since a time, leases aside. It needs Options.Audit.
func (e *Env) ControllerRequests(t T, since time.Time) []cluster.Request {
	t.Helper()
	requests, err := e.Requests(since)
	Check(t, err)
	return slices.DeleteFunc(requests, func(r cluster.Request) bool { return r.User != ControllerUser || r.Resource == "leases" })
}

// ControllerWrites returns those of ControllerRequests that are writes.
func (e *Env) ControllerWrites(t T, since time.Time) []cluster.Request {
	t.Helper()
	return slices.DeleteFunc(e.ControllerRequests(t, since), func(r cluster.Request) bool { return !r.IsWrite() })
}
