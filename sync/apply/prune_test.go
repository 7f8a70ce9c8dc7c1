package apply

import (
	"cmp"
	"errors"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

func TestWhatIsPruned(t *testing.T) {
	type labels = map[string]string
	const schedule, policy, role = "TurndownSchedule.kubecost.com", "TurndownPolicy.kubecost.com", "Role.rbac.authorization.k8s.io"
	ours := labels{"app.kubernetes.io/name": "turndown"}
	// Each object is in the inventory. Unless the case says otherwise, we applied it, and it has left a revision that has others.
	for name, test := range map[string]struct {
		kind, name                                        string
		labels                                            labels
		inGit, namesake, gone, refused, empty, allowEmpty bool
		deleted, listed                                   bool
	}{
		"it has left Git":            {kind: role, deleted: true},
		"it is still in Git":         {kind: role, inGit: true, listed: true},
		"it has gone already":        {kind: role, gone: true},
		"the server refuses":         {kind: role, refused: true, listed: true},
		"someone's namesake":         {kind: role, namesake: true},
		"a Namespace":                {kind: "Namespace"},
		"a CRD":                      {kind: "CustomResourceDefinition.apiextensions.k8s.io"},
		"outside --apply-kinds":      {kind: "Secret"},
		"Flux has taken it over":     {kind: role, labels: labels{"kustomize.toolkit.fluxcd.io/name": "apps"}},
		"EnsureExists":               {kind: role, labels: labels{"addonmanager.kubernetes.io/mode": "EnsureExists"}},
		"the controller's, by label": {kind: role, labels: ours},
		"the controller's, by name":  {kind: role, name: "turndown"},
		"a saved record":             {kind: "ConfigMap", labels: labels{v1alpha1.RecordLabel: "pool"}},
		"a schedule of that name":    {kind: schedule, name: "turndown", labels: ours, deleted: true},
		"empty path, a schedule":     {kind: schedule, empty: true, deleted: true},
		"empty path, a local one":    {kind: localScheduleKind.String(), empty: true, deleted: true},
		"empty path, an override":    {kind: "TurndownOverride.kubecost.com", empty: true, deleted: true},
		"empty path, a policy":       {kind: policy, empty: true, listed: true},
		"empty path, RBAC":           {kind: role, empty: true, listed: true},
		"--allow-empty, a policy":    {kind: policy, empty: true, allowEmpty: true, deleted: true},
		"--allow-empty, a Namespace": {kind: "Namespace", empty: true, allowEmpty: true},
	} {
		t.Run(name, func(t *testing.T) {
			g, kind := NewWithT(t), schema.ParseGroupKind(test.kind).WithVersion("v1")
			id := idOf(kind.GroupKind(), "turndown", cmp.Or(test.name, "old"))
			live := &unstructured.Unstructured{}
			live.SetGroupVersionKind(kind)
			live.SetNamespace(id.Namespace)
			live.SetName(id.Name)
			live.SetLabels(test.labels)
			if !test.namesake {
				live.SetAnnotations(labels{v1alpha1.SourceAnnotation: "old.yaml"})
			}
			server := dynamicfake.NewSimpleDynamicClient(runtime.NewScheme())
			if !test.gone {
				g.Expect(server.Tracker().Add(live)).To(Succeed())
			}
			server.PrependReactor("delete", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
				return test.refused, nil, errors.New("a webhook denies it")
			})
			mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{kind.GroupVersion()})
			mapper.Add(kind, meta.RESTScopeNamespace)
			kinds, err := ParseKinds([]string{"default", "ConfigMap", "Namespace", "CustomResourceDefinition"})
			g.Expect(err).NotTo(HaveOccurred())
			a := &Applier{
				AllowEmpty: test.allowEmpty, client: fake.NewClientBuilder().WithRESTMapper(mapper).Build(), dynamic: server,
				systemNamespace: "turndown", kinds: kinds, inForce: map[objectID]*target{},
			}
			if test.inGit {
				a.inForce[id] = &target{}
			} else if !test.empty {
				a.inForce[objectID{Name: "another"}] = &target{}
			}

			remaining, findings := a.prune(t.Context(), []objectID{id})
			resource, _ := meta.UnsafeGuessKindToResource(kind)
			_, err = server.Tracker().Get(resource, id.Namespace, id.Name)
			g.Expect(apierrors.IsNotFound(err)).To(Equal(test.deleted || test.gone), "it is gone")
			g.Expect(len(remaining) > 0).To(Equal(test.listed), "it stays in the inventory")
			g.Expect(len(findings) > 0).To(Equal(test.refused), "it is reported")
		})
	}
}
