package render

import (
	"context"
	"testing"
	"testing/fstest"
	"testing/synctest"

	. "github.com/onsi/gomega"
)

func TestARunawayBuildIsNotTheNextOnesFault(t *testing.T) {
	checkout := fstest.MapFS{
		"kustomization.yaml": {Data: []byte("resources: [a.yaml]")},
		"a.yaml":             {Data: []byte("{apiVersion: v1, kind: Namespace, metadata: {name: a}}")},
	}
	// In a bubble the time limit passes at once, provided that the channel waited on was made there.
	defer func(outside chan struct{}) { turn = outside }(turn)
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		turn = make(chan struct{}, 1)
		turn <- struct{}{}
		kept := Path(t.Context(), checkout, ".")
		g.Expect(kept.Busy).To(BeTrue())
		g.Expect(kept.Findings).To(ConsistOf(HaveField("Message", ErrBusy.Error())))

		<-turn
		g.Expect(Path(t.Context(), checkout, ".")).To(And(HaveField("Busy", false), HaveField("Objects", HaveLen(1))))
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		g.Expect(Path(ended, checkout, ".").Busy).To(BeFalse())
	})
}
