package meter

import (
	"context"
	"encoding/json"
	"os"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/reconcile/state"
)

// server has one record.
type server struct {
	client.Client
	record string
}

func (s *server) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	into.(*corev1.ConfigMap).Data = map[string]string{recordKind.Key(): s.record}
	return nil
}

func (s *server) Update(_ context.Context, object client.Object, _ ...client.UpdateOption) error {
	s.record = object.(*corev1.ConfigMap).Data[recordKind.Key()]
	return nil
}

func TestVersion1IsReadWhole(t *testing.T) {
	g := NewWithT(t)
	stored, err := os.ReadFile("testdata/v1/savings.json")
	g.Expect(err).NotTo(HaveOccurred())
	want, err := os.ReadFile("testdata/v1/unpacked.json")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(json.Marshal(Recall(t.Context(), &server{record: string(stored)}, ""))).To(MatchJSON(want))
}

func TestOnlyANewerRecordIsNotOverwritten(t *testing.T) {
	for record, stays := range map[string]bool{`{"version":2,"gzip":{}}`: true, `{"version":1,"gzip":"AAAA"}`: false, `{`: false} {
		g, api := NewWithT(t), &server{record: record}
		m := New(Options{Store: state.New(state.Options{}), Client: api, Reports: true})
		g.Expect(m.takeOver(t.Context())).To(BeTrue())
		g.Expect(m.store(t.Context(), time.Now())).To(Succeed())
		g.Expect(api.record == record).To(Equal(stays), record)
		g.Expect(Recall(t.Context(), api, "").Ledger.Since.IsZero()).To(Equal(stays), record)
	}
}

func TestARenamedClusterReportsNoHourAgain(t *testing.T) {
	stored, err := os.ReadFile("testdata/v1/savings.json")
	g, api := NewWithT(t), &server{record: string(stored)}
	g.Expect(err).NotTo(HaveOccurred())
	before := Recall(t.Context(), api, "").Ledger
	hasTheFirstTally := func(cluster string) bool {
		m := New(Options{Store: state.New(state.Options{}), Client: api, Reports: true, Cluster: cluster})
		g.Expect(m.takeOver(t.Context())).To(BeTrue())
		g.Expect(m.store(t.Context(), time.Now())).To(Succeed())
		g.Expect(m.metered.Since).To(Equal(before.Since))
		return len(m.metered.Tallies) > 0 && m.metered.Tallies[0].From.Equal(before.Tallies[0].From)
	}
	g.Expect([]bool{hasTheFirstTally("default"), hasTheFirstTally("default"), hasTheFirstTally("dev")}).To(Equal([]bool{true, true, false}))
}
