package chaos

import (
	"errors"
	"strings"
	"syscall"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/reconcile/kube"
)

// controllers plays the kubelet for two replicas. The spare runs only during a change of leader.
type controllers struct {
	t             harness.T
	env           *harness.Env
	leader, spare *harness.Controller

	kills, killsAtWrites, freezes, freezesAtWrites int
}

func startControllers(t harness.T, env *harness.Env, proxy *harness.Proxy, flags []string) *controllers {
	c := &controllers{t: t, env: env}
	flags = append(flags, "--leader-elect")
	c.spare = proxy.StartController(t, flags...)
	c.spare.Kill()
	c.expireLease()
	c.leader = proxy.StartController(t, flags...)
	return c
}

// expireLease stands in for the wait until a dead leader's lease runs out.
func (c *controllers) expireLease() {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: kube.LeaseName}}
	patch := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"holderIdentity":""}}`))
	harness.Check(c.t, client.IgnoreNotFound(c.env.Client.Patch(c.t.Context(), lease, patch)))
}

// awaitLeader waits until some replica holds the lease.
func (c *controllers) awaitLeader() {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: kube.LeaseName}}
	c.env.Await(c.t, lease, func() error {
		if holder := lease.Spec.HolderIdentity; holder == nil || *holder == "" {
			c.revive()
			return errors.New("nobody holds it")
		}
		return nil
	})
}

// revive restarts the leader if it has exited, as it must when it loses its lease.
func (c *controllers) revive() {
	if !c.leader.Running() {
		c.expireLease()
		c.leader.Start(c.t)
	}
}

func (c *controllers) kill() {
	if c.leader.Running() {
		c.leader.Kill()
		c.kills++
	}
	c.revive()
}

// An ending is how a leader loses its place.
type ending string

const (
	stopped ending = "stopped"
	killed  ending = "killed"
	// A frozen leader thaws after its successor has taken over, and acts on what it last knew.
	frozen ending = "frozen"
)

// handOver moves the lease to the spare, and calls meanwhile once the old leader is out of action.
func (c *controllers) handOver(how ending, meanwhile func()) {
	old := c.leader
	c.leader, c.spare = c.spare, old
	c.leader.Start(c.t)
	switch how {
	case stopped:
		old.Stop()
	case killed:
		old.Kill()
		c.kills++
		c.expireLease()
	case frozen:
		old.Signal(syscall.SIGSTOP)
		c.freezes++
		c.expireLease()
		c.awaitLeader()
	}
	meanwhile()
	if how == frozen {
		old.Signal(syscall.SIGCONT)
		harness.Pause(c.t, time.Second)
		old.Stop()
	}
}

func (c *controllers) checkLogs() {
	for _, controller := range []*harness.Controller{c.leader, c.spare} {
		log := controller.Log(c.t)
		for _, sign := range []string{"panic", "fatal error:", "DATA RACE"} {
			if at := strings.Index(log, sign); at >= 0 {
				c.t.Fatalf("the controller crashed: %.4000s", log[at:])
			}
		}
	}
}
