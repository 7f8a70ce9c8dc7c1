package evaluate

import (
	"testing"
	"time"
)

func TestWhichWakesAreTimed(t *testing.T) {
	const underWay = `wakeStartedAt: "2027-01-05T07:00:00Z", wakes: [{due: "2027-01-05T07:00:00Z", started: "2027-01-05T07:00:00Z"}]`
	asleep := workload(t, "Deployment", true, "")
	ready := fromYAML(t, "apps/v1", "Deployment", "", "spec: {replicas: 1}, status: {observedGeneration: 2, readyReplicas: 1}")
	noon := morning.Add(5 * time.Hour)
	for _, c := range []struct {
		name, status string
		// before is the time of the last evaluation, or zero after a restart.
		before, at time.Time
		workload   Workload
		want       string
	}{
		{"at the end of the night", "", night, morning, asleep, "1m0s, 1m0s late"},
		{"nothing slept", "", night, morning, ready, ""},
		{"at the end of a hold by day", "", noon.Add(-time.Minute), noon, asleep, ""},
		{"the controller was down", `nextScaleUpTime: "2027-01-05T07:00:00Z"`, time.Time{}, noon, asleep, "1m0s, 5h1m0s late"},
		{"it was down, and a hold had put the wake off", `nextScaleUpTime: "2027-01-05T11:00:00Z"`, time.Time{}, noon, asleep, ""},
		{"a restart in the wake", underWay, time.Time{}, morning.Add(time.Minute), asleep, "2m0s, 2m0s late"},
		{"it ended while the controller was down", underWay, time.Time{}, noon, ready, ""},
	} {
		in := Inputs{Config: cfg(t, "}, status: {"+c.status+"}"), Workloads: []Workload{c.workload}, Pools: &Pools{}}
		if !c.before.IsZero() {
			in.Previous = Evaluate(in, c.before)
		}
		in.Previous, in.Workloads = Evaluate(in, c.at), []Workload{ready}
		got := ""
		if wake := Evaluate(in, c.at.Add(time.Minute)).ScheduleProgress("nights").TimedWake(); wake != nil {
			got = wake.Outcome()
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestAWakeThatASleepCutsShortWasNeverReady(t *testing.T) {
	in := Inputs{Config: cfg(t, "}"), Workloads: []Workload{workload(t, "Deployment", true, "")}, Pools: &Pools{}}
	for _, at := range []time.Time{night, morning, night.Add(24 * time.Hour)} {
		in.Previous = Evaluate(in, at)
	}
	if wake := in.Previous.ScheduleProgress("nights").TimedWake(); wake == nil || !wake.GivenUp {
		t.Errorf("the wake is %+v", wake)
	}
}
