package wakerapi

import (
	"os"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
)

func fixture[T any](g *WithT, name string) *T {
	text, err := os.ReadFile("testdata/v1/" + name)
	g.Expect(err).NotTo(HaveOccurred())
	stored := new(T)
	g.Expect(yaml.UnmarshalStrict(text, stored)).To(Succeed())
	return stored
}

func TestALeaseOfVersion1IsReadAndWritten(t *testing.T) {
	g := NewWithT(t)
	stored := fixture[coordinationv1.Lease](g, "lease.yaml")
	record := Record{
		Use: decide.Use{
			Last: time.Date(2027, time.January, 6, 21, 0, 0, 123456000, time.UTC), By: "a request to Service storefront",
			Unknown: "there is no answer from Prometheus", CannotWake: "no waker is ready in namespace turndown-waker",
		},
		Deployed: []string{"0a1b2c3d", "9f8e7d6c"},
	}
	g.Expect(ReadRecord(stored)).To(Equal(record))
	written := record.Lease("dev-shop", nil)
	g.Expect(written.ObjectMeta).To(Equal(stored.ObjectMeta))
	g.Expect(written.Spec).To(BeComparableTo(stored.Spec))

	stored.Annotations[versionKey] = "2"
	g.Expect(ReadRecord(stored)).Error().To(MatchError(ContainSubstring(`version "2"`)))
}

func TestThePortsOfVersion1AreRead(t *testing.T) {
	g := NewWithT(t)
	ports, _ := ReadPorts(fixture[coordinationv1.Lease](g, "ports.yaml"))
	g.Expect(ports).To(Equal(PortRange{20000, 29999}))
	for _, bad := range []string{"", "80", "0-10", "90-80", "1-70000", "a-b"} {
		g.Expect(ports.Set(bad)).NotTo(Succeed(), bad)
	}
}

func TestASliceOfVersion1IsRead(t *testing.T) {
	g := NewWithT(t)
	stored := fixture[discoveryv1.EndpointSlice](g, "slice.yaml")
	slice, _ := TrimSlice(stored)
	g.Expect(slice.ServiceConfig).To(Equal(ServiceConfig{
		Version: 1, State: Asleep, IdleAfter: 30 * time.Minute, Confirm: true,
		Ignore: v1alpha1.Ignore{UserAgents: []string{"MyMonitor/*"}, Paths: []string{"/ping"}},
	}))
	g.Expect(slice.ServiceConfig.Encode()).To(Equal(stored.Annotations[OrdersAnnotation]))
	g.Expect(slice.Ready()).To(HaveLen(1))

	stored.Endpoints[0].Conditions.Terminating = new(true)
	slice, _ = TrimSlice(stored)
	g.Expect(slice.Ready()).To(BeEmpty())
}

func TestADrainingSliceOfVersion1IsRead(t *testing.T) {
	g := NewWithT(t)
	stored := fixture[discoveryv1.EndpointSlice](g, "slice-draining.yaml")
	slice, _ := TrimSlice(stored)
	config := slice.ServiceConfig
	g.Expect(config).To(Equal(ServiceConfig{
		Version: 1, State: Awake, IdleAfter: 30 * time.Minute,
		Redirect: []string{"http"}, Sleepers: []string{"10.1.0.12", "10.1.0.9"}, Late: true, Draining: true,
	}))
	g.Expect(config.Encode()).To(Equal(stored.Annotations[OrdersAnnotation]))
	g.Expect([]bool{config.Redirects("http"), config.Redirects("")}).To(Equal([]bool{true, false}))
	g.Expect([]bool{config.IsSleeper("10.1.0.9"), config.IsSleeper("10.1.0.1")}).To(Equal([]bool{true, false}))
	g.Expect(slice.Ready()).To(BeEmpty())
}
