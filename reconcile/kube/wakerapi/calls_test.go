package wakerapi

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/turndown-gitops/turndown/policies/decide"
)

func TestTheCallsOfVersion1AreKeptForAWeek(t *testing.T) {
	g := NewWithT(t)
	stored := fixture[coordinationv1.Lease](g, "lease-calls.yaml")
	record, err := ReadRecord(stored)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(record.Lease("dev-shop", nil).ObjectMeta).To(Equal(stored.ObjectMeta))
	g.Expect(record.ByWhom()).To(Equal("a connection to Service storefront from Deployment/dev-app/cart"))

	in := decide.Call{Caller: "Deployment/dev-app/cart", Service: "Service/dev-shop/storefront"}
	out := decide.Call{Caller: "Deployment/dev-shop/storefront", Service: "Service/shared/postgres"}
	g.Expect(record.Calls.Recent(record.Last)).To(Equal([]decide.Call{in, out}))
	g.Expect(record.Calls.Recent(record.Last.AddDate(0, 0, 3))).To(Equal([]decide.Call{in}))
	g.Expect(record.Calls.With([]decide.Call{in}, record.Last.Add(time.Hour))).To(Equal(record.Calls), "the same day needs no write")

	var crowd []decide.Call
	for i := range 50 {
		crowd = append(crowd, decide.Call{Caller: fmt.Sprint("Deployment/a/b", i), Service: in.Service})
	}
	full := record.Calls.With(crowd, record.Last)
	g.Expect(full.Recent(record.Last)).To(And(HaveLen(20), ContainElements(in, out)))
	g.Expect(full.With(crowd[30:], record.Last)).To(Equal(full))

	record.Renew(record.Last.Add(time.Minute), "a request to Service storefront")
	g.Expect(record.Caller).To(BeEmpty())
}
