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

// awaitState waits for what its slice tells the wakers.
func (s *site) awaitState(t *testing.T, state string) {
	t.Helper()
	slice := &discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{Namespace: s.name(), Name: s.service.Name + "-turndown"}}
	s.env.Await(t, slice, func() error {
		if orders := slice.Annotations["turndown.kubecost.com/waker"]; !strings.Contains(orders, `"state":"`+state+`"`) {
			return fmt.Errorf("want the state %s, have %s", state, orders)
		}
		return nil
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
