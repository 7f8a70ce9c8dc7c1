package engine

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
)

func TestADeletedGuardStaysInForceUntilItsCRDIsChecked(t *testing.T) {
	g := gomega.NewWithT(t)
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write([]byte(`{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata"}`))
	}))
	defer server.Close()
	// Its caches are empty, so all of the last config's objects have been deleted.
	w := newWatcher(cache.NewFactory(&rest.Config{Host: server.URL}), clock.RealClock{}, "turndown", "")
	local := &v1alpha1.TurndownLocalSchedule{ObjectMeta: metav1.ObjectMeta{Namespace: "dev", Name: "hours", UID: "1"}}
	w.cfg = decide.NewConfig(decide.Inputs{
		Schedules: []*v1alpha1.TurndownSchedule{local.AsSchedule(), {ObjectMeta: metav1.ObjectMeta{Name: "nights", UID: "2"}}},
		Policies:  []*v1alpha1.TurndownPolicy{{ObjectMeta: metav1.ObjectMeta{Name: "vault", UID: "3"}}},
		Overrides: []*v1alpha1.TurndownOverride{
			{ObjectMeta: metav1.ObjectMeta{Namespace: "dev", Name: "alice", UID: "4"}},
			{ObjectMeta: metav1.ObjectMeta{Namespace: "dev", Name: "bob", UID: "5"}},
		},
	})
	inForce := func() []int {
		in := w.Config().Inputs
		return []int{len(in.Schedules), len(in.Policies), len(in.Overrides)}
	}
	for range 2 {
		w.invalidate()
		g.Expect(inForce()).To(gomega.Equal([]int{1, 1, 2}))
	}
	g.Expect(requests.Load()).To(gomega.BeZero(), "no evaluation waits for the network")
	g.Expect(w.objectDeleted).To(gomega.Receive())
	g.Expect(w.Changed).To(gomega.Receive())

	w.confirmDeletions(t.Context())
	g.Expect(w.Changed).To(gomega.Receive())
	g.Expect(inForce()).To(gomega.Equal([]int{0, 0, 0}))
	g.Expect(requests.Load()).To(gomega.BeEquivalentTo(3), "one for each CRD")
}
