package external_test

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/reconcile/external"
)

type phaseRecord struct {
	Phase string `json:"phase"`
	external.Stored
}

// lateDeleter is the client of a leader that is frozen just as it sends a deletion.
type lateDeleter struct {
	client.Client
	meanwhile func()
}

func (c lateDeleter) Delete(ctx context.Context, object client.Object, options ...client.DeleteOption) error {
	c.meanwhile()
	return c.Client.Delete(ctx, object, options...)
}

func TestALateDeletionSparesARecordThatIsInUseAgain(t *testing.T) {
	env := harness.Start(t, cluster.Options{})
	successor := external.Store[phaseRecord]{
		Client: env.Client, Namespace: "default", Kind: external.NewRecordKind("database", 1),
		Decode: func(object *corev1.ConfigMap) *phaseRecord {
			return &phaseRecord{Stored: external.Stored{ConfigMap: object}}
		},
	}
	for name, phase := range map[string]string{"stopping": "FallingAsleep", "stopped": "Asleep"} {
		t.Run(name, func(t *testing.T) {
			g, ctx := NewWithT(t), t.Context()
			stored, err := successor.Put(ctx, name, &phaseRecord{Phase: "Waking"}, nil)
			harness.Check(t, err)
			frozen := successor
			frozen.Client = lateDeleter{env.Client, func() {
				found, err := successor.Get(ctx, name)
				harness.Check(t, err)
				_, err = successor.Put(ctx, name, &phaseRecord{Phase: phase}, found.ConfigMap)
				harness.Check(t, err)
			}}
			g.Expect(frozen.Delete(ctx, stored)).NotTo(Succeed())

			kept, err := successor.Get(ctx, name)
			harness.Check(t, err)
			g.Expect(kept).NotTo(BeNil())
			g.Expect(kept.ConfigMap.Finalizers).To(Equal(stored.Finalizers))
			g.Expect(successor.Delete(ctx, kept.ConfigMap)).To(Succeed())
			g.Expect(successor.Get(ctx, name)).To(BeNil())
		})
	}
}
