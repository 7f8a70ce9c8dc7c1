package leader_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/turndown-gitops/turndown/reconcile/kube/leader"
)

func TestOnlyAFreshLeaseLetsAWriteThrough(t *testing.T) {
	g := gomega.NewWithT(t)
	stepped, leases := clocktesting.NewFakeClock(time.Now()), fake.NewClientset().CoordinationV1()
	lockOf := func(identity string) *resourcelock.LeaseLock {
		return &resourcelock.LeaseLock{LeaseMeta: metav1.ObjectMeta{Namespace: "turndown", Name: "turndown"}, Client: leases, LockConfig: resourcelock.ResourceLockConfig{Identity: identity}}
	}
	guard, ours := leader.NewGuard(lockOf("us"), stepped, 30*time.Second), resourcelock.LeaderElectionRecord{HolderIdentity: "us"}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	// With a context that has ended, a request that would have to wait fails instead.
	send := func(method string) error {
		_, err := guard.Transport(answering{}).RoundTrip(httptest.NewRequestWithContext(ended, method, "/", nil))
		return err
	}

	g.Expect(send(http.MethodGet)).To(gomega.Succeed(), "a standby may read")
	g.Expect(send(http.MethodPatch)).To(gomega.MatchError(context.Canceled))
	g.Expect(guard.Create(t.Context(), ours)).To(gomega.Succeed())
	stepped.Step(29 * time.Second)
	g.Expect(send(http.MethodPatch)).To(gomega.Succeed())

	stepped.Step(time.Second)
	g.Expect(send(http.MethodPatch)).To(gomega.MatchError(context.Canceled), "after a freeze, a write waits")
	waited := make(chan error)
	go func() { waited <- guard.Await(t.Context()) }()
	g.Expect(guard.Update(t.Context(), ours)).To(gomega.Succeed())
	g.Expect(<-waited).To(gomega.Succeed())

	successor := lockOf("them")
	_, _, err := successor.Get(t.Context())
	g.Expect(errors.Join(err, successor.Update(t.Context(), resourcelock.LeaderElectionRecord{HolderIdentity: "them"}))).To(gomega.Succeed())
	_, _, err = guard.Get(t.Context())
	g.Expect(err).To(gomega.Succeed())
	g.Expect(send(http.MethodPatch)).To(gomega.MatchError(leader.ErrLost))
	g.Expect(guard.Update(t.Context(), resourcelock.LeaderElectionRecord{})).To(gomega.MatchError(leader.ErrLost), "it must not release the successor's lease")
	g.Expect(guard.Start(t.Context())).To(gomega.MatchError(leader.ErrLost))
}

type answering struct{}

func (answering) RoundTrip(*http.Request) (*http.Response, error) { return &http.Response{}, nil }
