package ondemand

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/policies/network"
	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

func TestAFreedPortRests(t *testing.T) {
	g, now, ports := NewWithT(t), time.Now(), wakerapi.PortRange{First: 20000, Last: 20001}
	var a allotter
	allot := func(name string) int32 {
		a.expire(now)
		number, _ := a.allot(servicePort{service: types.NamespacedName{Name: name}}, ports, now)
		return number
	}
	web, api := allot("web"), allot("api")
	g.Expect([]int32{web, api}).To(ConsistOf(ports.First, ports.Last))
	now = now.Add(portRest)
	g.Expect(allot("web")).To(Equal(web))
	g.Expect(allot("late")).To(BeZero())
	now = now.Add(time.Second)
	g.Expect(allot("late")).To(Equal(api))
}

func TestOneNamespaceCannotUseUpThePorts(t *testing.T) {
	g, now, ports := NewWithT(t), time.Now(), wakerapi.PortRange{First: 20000, Last: 20000 + maxPorts}
	var a allotter
	allot := func(namespace string, name int) error {
		a.expire(now)
		_, err := a.allot(servicePort{types.NamespacedName{Namespace: namespace}, fmt.Sprint(name)}, ports, now)
		return err
	}
	for name := range maxPorts {
		g.Expect(allot("greedy", name)).To(Succeed())
	}
	now = now.Add(portRest)
	g.Expect(allot("greedy", maxPorts)).To(MatchError(errOverShare), "a port that was renamed")
	g.Expect(allot("other", 0)).To(Succeed())
	now = now.Add(time.Second)
	g.Expect(allot("greedy", maxPorts)).To(Succeed())
}

func TestSomePortsAreNeverAllotted(t *testing.T) {
	g := NewWithT(t)
	_, n := preview{service: "ports: [{protocol: TCP, targetPort: 22625}]"}.pass(g, newController())
	var a allotter
	a.reserve([]*namespace{n})
	ports := wakerapi.PortRange{First: 22623, Last: 22626}
	g.Expect(a.allot(servicePort{name: "a"}, ports, time.Now())).To(BeEquivalentTo(22626))
	g.Expect(a.allot(servicePort{name: "b"}, ports, time.Now())).Error().To(MatchError(errNoPort))
}

type listStatus struct {
	listed bool
	err    error
}

func (s listStatus) Status() (bool, error) { return s.listed, s.err }

func TestOnlyAMissingRightWakesWhatSleeps(t *testing.T) {
	g, away := NewWithT(t), errors.New("connection refused")
	read := func(s listStatus) (r reading) {
		r.add(s, ingresses, network.NoWake)
		return r
	}
	g.Expect(read(listStatus{})).To(Equal(reading{listing: true}))
	g.Expect(read(listStatus{true, away})).To(BeZero())
	g.Expect(read(listStatus{false, away}).signs).To(BeEmpty())
	g.Expect(read(listStatus{false, away}).unknown).To(ContainSubstring("ingresses"))
	forbidden := apierrors.NewForbidden(ingresses.GroupResource(), "", away)
	g.Expect(read(listStatus{true, forbidden}).signs).To(ConsistOf(HaveField("Effect", network.NoWake)))
}

// The answers are in the form of Prometheus' HTTP API.
func TestOnlyAClearZeroIsIdleness(t *testing.T) {
	vector := func(labels, value string) string {
		return fmt.Sprintf(`"data": {"resultType": "vector", "result": [{"metric": {%s}, "value": [1, %q]}]}`, labels, value)
	}
	for answer, want := range map[string]string{
		vector("", "0"):                    "idle",
		vector("", "0.5"):                  "used",
		vector(`"namespace": "dev"`, "2"):  "used",
		vector(`"namespace": "prod"`, "2"): "unknown",
		vector("", "NaN"):                  "unknown",
		vector("", "0") + `, "warnings": ["a store did not answer"]`: "unknown",
		`"data": {"resultType": "vector", "result": []}`:             "unknown",
		`"data": {"resultType": "scalar", "result": [1, "1"]}`:       "used",
		`<html>`: "unknown",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"status": "success", %s}`, answer)
		}))
		got := "idle"
		if used, err := queryValue(t.Context(), server.URL, "up", "dev"); err != nil {
			got = "unknown"
		} else if used {
			got = "used"
		}
		server.Close()
		if got != want {
			t.Errorf("%s is taken as %s, want %s", answer, got, want)
		}
	}
}
