package plan

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/policies/sleeprule"
)

func TestHoursOnDemandAreApartFromCertainSleep(t *testing.T) {
	g, p := NewWithT(t), week(wednesdayNight)
	before := cfg(t, "a: "+nights+", "+dev)
	after := cfg(t, "a: onDemand: {idleAfter: 1h}, "+nights+", "+dev, "b: "+later+", workloads: {namespaces: [qa]}", "c: onDemand: {}, workloads: {namespaces: [previews]}")
	cluster := Cluster{Workloads: []*sleeprule.Object{deployment(t, "dev", "web"), deployment(t, "qa", "api")}}
	p.AddInCluster(".", Revision{Config: before}, Revision{Config: after}, cluster, before, after)

	hoursOf := func(certain, onDemand float64) OmegaMatcher {
		return And(HaveField("HoursAsleep", certain), HaveField("HoursOnDemand", onDemand))
	}
	g.Expect(p.Schedules).To(HaveExactElements(And(hoursOf(0, 77), HaveField("Change", Changed)), hoursOf(56, 0), hoursOf(0, 168)))
	g.Expect(p.Live.Workloads[0]).To(And(HaveField("Change", Changed), HaveField("HoursAsleep", 0.0), HaveField("HoursBefore", 77.0), HaveField("OnDemand", p.Schedules[0].OnDemand)))
	g.Expect(p.Live.Savings.CoreHours).To(Equal(2 * 56.0))
	g.Expect(p.Live.SavingsOnDemand.CoreHours).To(Equal(2 * 77.0))
}

// What a team on demand needs sleeps only while that team is idle.
func TestWhatUseMayNeedSleepsOnDemand(t *testing.T) {
	g, p := NewWithT(t), week(wednesdayNight)
	after := teamConfig(t, everywhere, "dev/own: onDemand: {}"+needPostgres)
	p.Add(".", Revision{Config: teamConfig(t)}, Revision{Config: after})
	g.Expect(p.Outcomes).To(ContainElement(And(
		HaveField("Name", "workloads labelled app=postgres in shared"), HaveField("HoursAsleep", 0.0), HaveField("OnDemand", p.Schedules[0].Asleep),
	)))
}
