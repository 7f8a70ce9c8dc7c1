package ondemand

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/sites"
	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

func (s *site) lease() *coordinationv1.Lease {
	return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.WakerNamespace, Name: s.name()}}
}

// slices are those of its namespace that lead to the waker.
func (s *site) slices(t *testing.T) []discoveryv1.EndpointSlice {
	t.Helper()
	var list discoveryv1.EndpointSliceList
	harness.Check(t, s.env.Client.List(t.Context(), &list, client.InNamespace(s.name()), sites.Ours))
	return list.Items
}

// awaitConfig waits for what its slice tells the wakers.
func (s *site) awaitConfig(t *testing.T, to string, holds func(wakerapi.ServiceConfig) bool) {
	t.Helper()
	slice := &discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{Namespace: s.name(), Name: s.service.Name + "-turndown"}}
	s.env.Await(t, slice, func() error {
		if trimmed, _ := wakerapi.TrimSlice(slice); !holds(trimmed.ServiceConfig) {
			return fmt.Errorf("the waker is not told to %s: %+v", to, trimmed.ServiceConfig)
		}
		return nil
	})
}

func (s *site) awaitState(t *testing.T, state wakerapi.State) {
	t.Helper()
	s.awaitConfig(t, "take it as "+string(state), func(config wakerapi.ServiceConfig) bool { return config.State == state })
}

func (s *site) awaitDraining(t *testing.T) {
	t.Helper()
	s.awaitConfig(t, "drain", func(config wakerapi.ServiceConfig) bool { return config.Draining })
}

// awaitReason waits for the verdict on its Deployment. One that is a doubt shows that nothing else keeps it awake.
func (s *site) awaitReason(t *testing.T, reason string) {
	t.Helper()
	harness.Eventually(t, func() error {
		explained := s.env.Turndown(t, "explain", "deploy/"+s.deployment.Name, "-n", s.name(), "-o", "json").Stdout
		return expectText(answer{Body: explained}, `"reason": "`+reason+`"`)
	})
}

func expectText(got answer, text string) error {
	if !strings.Contains(got.Body, text) {
		return fmt.Errorf("no %q in the answer %d: %.300s", text, got.Status, got.Body)
	}
	return nil
}

func dial(t *testing.T, address string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	harness.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	harness.Check(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	return conn
}
