package restore

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/reconcile/kube"
)

// api serves a fake client's Deployments as a transport. It has no record in a ConfigMap, and none of turndown's CRDs.
type api struct {
	client.Client
	// frozen is a namespace whose Deployments may not be changed.
	frozen string
}

func (a api) RoundTrip(r *http.Request) (*http.Response, error) {
	mux, response := http.NewServeMux(), httptest.NewRecorder()
	response.Header().Set("Content-Type", "application/json")
	for path, document := range map[string]string{
		"/api":          `{"versions": []}`,
		"/apis":         `{"groups": [{"name": "apps", "versions": [{"groupVersion": "apps/v1", "version": "v1"}]}]}`,
		"/apis/apps/v1": `{"groupVersion": "apps/v1", "resources": [{"name": "deployments", "kind": "Deployment", "namespaced": true}]}`,

		"/api/v1/namespaces/turndown/configmaps": `{"apiVersion": "v1", "kind": "ConfigMapList"}`,
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, document) })
	}
	mux.HandleFunc("GET /apis/apps/v1/deployments", a.list)
	mux.HandleFunc("GET /apis/apps/v1/namespaces/{namespace}/deployments", a.list)
	mux.HandleFunc("PATCH /apis/apps/v1/namespaces/{namespace}/deployments/{name}", a.patch)
	mux.ServeHTTP(response, r.Clone(r.Context()))
	return response.Result(), nil
}

func (a api) list(w http.ResponseWriter, r *http.Request) {
	list := &appsv1.DeploymentList{}
	if err := a.List(r.Context(), list, client.InNamespace(r.PathValue("namespace"))); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	list.APIVersion, list.Kind = "apps/v1", "DeploymentList"
	_ = json.NewEncoder(w).Encode(list)
}

func (a api) patch(w http.ResponseWriter, r *http.Request) {
	live := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: r.PathValue("namespace"), Name: r.PathValue("name")}}
	body, _ := io.ReadAll(r.Body)
	if live.Namespace == a.frozen {
		http.Error(w, "frozen", http.StatusForbidden)
	} else if err := a.Patch(r.Context(), live, client.RawPatch(types.PatchType(r.Header.Get("Content-Type")), body)); err != nil {
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
	} else {
		_ = json.NewEncoder(w).Encode(metav1.PartialObjectMetadata{
			TypeMeta: metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "PartialObjectMetadata"}, ObjectMeta: live.ObjectMeta,
		})
	}
}

// sleeper returns a Deployment that had 3 replicas, and the slice that leads its Service to the waker.
func sleeper(namespace string, recordVersion int) []client.Object {
	record := fmt.Sprintf(`{"version":%d,"kind":"Deployment.apps","fields":[{"path":"/spec/replicas","was":3,"set":0}]}`, recordVersion)
	annotations := map[string]string{v1alpha1.SavedAnnotation: record}
	return []client.Object{
		&appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "web", Annotations: annotations},
			Spec:       appsv1.DeploymentSpec{Replicas: new(int32(0))},
		},
		&discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: "web-turndown", Labels: map[string]string{discoveryv1.LabelManagedBy: "turndown.kubecost.com"},
		}},
	}
}

func TestRestore(t *testing.T) {
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", "") // or a restore would read the developer's own key file
	// The namespaces a and b sleep. The controller's lease of 15 seconds was renewed a minute ago, unless it runs.
	for name, test := range map[string]struct {
		request           Request
		runs, laterRecord bool
		frozen            string

		replicas        []int32
		slices          int
		summary, errors string
	}{
		"everything":         {replicas: []int32{3, 3}, summary: "Restored 4."},
		"one namespace":      {request: Request{Namespace: "b"}, replicas: []int32{0, 3}, slices: 1, summary: "Restored 2."},
		"an empty namespace": {request: Request{Namespace: "c"}, replicas: []int32{0, 0}, slices: 2, summary: "Nothing is asleep."},
		"a controller runs":  {runs: true, replicas: []int32{0, 0}, slices: 2, errors: "holds the lease"},
		"a dry run":          {request: Request{DryRun: true}, runs: true, replicas: []int32{0, 0}, slices: 2, summary: "Would restore 4."},
		"--stop-controller":  {request: Request{StopController: true}, runs: true, replicas: []int32{3, 3}, summary: "Restored 4."},
		"a refused write":    {frozen: "a", replicas: []int32{0, 3}, summary: "Restored 3.", errors: "1 could not be restored"},
		"a later record":     {laterRecord: true, replicas: []int32{0, 3}, summary: "Restored 3.", errors: "1 could not be restored"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, version := NewWithT(t), 1
				if test.laterRecord {
					version = 99
				}
				lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: "turndown", Name: "turndown"}}
				lease.Spec = coordinationv1.LeaseSpec{
					HolderIdentity: new("turndown-0"), LeaseDurationSeconds: new(int32(15)), RenewTime: new(metav1.NowMicro()),
				}
				c := fake.NewClientBuilder().WithScheme(kube.Scheme).
					WithObjects(lease).WithObjects(sleeper("a", version)...).WithObjects(sleeper("b", 1)...).Build()
				if !test.runs {
					time.Sleep(time.Minute)
				}
				request, config := test.request, &rest.Config{Host: "http://api.test", Transport: api{c, test.frozen}, QPS: -1}
				request.Cluster, request.Progress = inspect.Cluster{Config: config, Client: c, SystemNamespace: "turndown"}, t.Output()

				result, err := request.Run(t.Context())
				if test.errors == "" {
					g.Expect(err).NotTo(HaveOccurred())
				} else {
					g.Expect(err).To(MatchError(ContainSubstring(test.errors)))
				}
				if test.summary != "" {
					g.Expect(result.Summary(err == nil)).To(Equal(test.summary))
				}
				for i, namespace := range []string{"a", "b"} {
					var web appsv1.Deployment
					g.Expect(c.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: "web"}, &web)).To(Succeed())
					g.Expect(*web.Spec.Replicas).To(Equal(test.replicas[i]), namespace)
					g.Expect(web.Annotations[v1alpha1.SavedAnnotation] != "").To(Equal(test.replicas[i] == 0), "it has a record")
				}
				var slices discoveryv1.EndpointSliceList
				g.Expect(c.List(t.Context(), &slices)).To(Succeed())
				g.Expect(slices.Items).To(HaveLen(test.slices))
			})
		})
	}
}

func TestStopControllerLeavesThePageRunning(t *testing.T) {
	g, c := NewWithT(t), fake.NewClientBuilder().WithScheme(kube.Scheme).Build()
	want := map[string]int32{"turndown": 0, "turndown-ui": 1}
	for name := range want {
		deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{
			Namespace: "turndown", Name: name, Labels: map[string]string{"app.kubernetes.io/name": "turndown"},
		}}
		deployment.Spec.Replicas, deployment.Spec.Template.Labels = new(int32(1)), map[string]string{"app.kubernetes.io/name": name}
		g.Expect(c.Create(t.Context(), deployment)).To(Succeed())
	}
	g.Expect(stopController(t.Context(), c, "turndown")).To(Succeed())
	for name, replicas := range want {
		var deployment appsv1.Deployment
		g.Expect(c.Get(t.Context(), client.ObjectKey{Namespace: "turndown", Name: name}, &deployment)).To(Succeed())
		g.Expect(*deployment.Spec.Replicas).To(Equal(replicas), name)
	}
}
