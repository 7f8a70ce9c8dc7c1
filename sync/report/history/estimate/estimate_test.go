package estimate_test

import (
	"math"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/sync/report/history/estimate"
)

var (
	prices   = &v1alpha1.Prices{CPUHour: "0.03", MemoryGiBHour: "0.005", NodeHour: map[string]string{"large": "0.2", "free": "NaN"}}
	pods     = v1alpha1.Capacity{MilliCPU: 2000, MemoryBytes: 8 << 30} // 0.10 an hour
	twoNodes = v1alpha1.Capacity{Nodes: map[string]int32{"large": 2}}  // 0.40 an hour
)

func hour(n int) time.Time { return time.Date(2027, 1, 4, n, 0, 0, 0, time.UTC) }

func period(from, until int, asleep v1alpha1.Capacity) estimate.Period {
	return estimate.Period{From: hour(from), Until: hour(until), Asleep: asleep}
}

func TestSum(t *testing.T) {
	both := v1alpha1.Capacity{MilliCPU: pods.MilliCPU, MemoryBytes: pods.MemoryBytes, Nodes: twoNodes.Nodes}
	tests := map[string]struct {
		periods []estimate.Period
		prices  *v1alpha1.Prices
		want    savings.Total
	}{
		"nothing slept": {nil, prices, savings.Total{Currency: "USD"}},
		"no prices":     {[]estimate.Period{period(0, 10, both)}, nil, savings.Total{CoreHours: 20, GiBHours: 80, NodeHours: 20}},
		"pods": {[]estimate.Period{period(0, 10, pods)}, prices,
			savings.Total{CoreHours: 20, GiBHours: 80, Money: 1, Currency: "USD"}},
		"pods and their nodes count once": {[]estimate.Period{period(0, 10, both)}, prices,
			savings.Total{CoreHours: 20, GiBHours: 80, NodeHours: 20, Money: 4, Currency: "USD"}},
		"also when another schedule removes the nodes for half the time": {[]estimate.Period{period(0, 10, pods), period(5, 10, twoNodes)}, prices,
			savings.Total{CoreHours: 20, GiBHours: 80, NodeHours: 10, Money: 2.5, Currency: "USD"}},
		"two schedules' pods add up": {[]estimate.Period{period(0, 10, pods), period(5, 15, pods)}, prices,
			savings.Total{CoreHours: 40, GiBHours: 160, Money: 2, Currency: "USD"}},
		"types without a price are named": {[]estimate.Period{period(0, 3, v1alpha1.Capacity{Nodes: map[string]int32{"gpu": 1, "free": 1}})}, prices,
			savings.Total{NodeHours: 6, Currency: "USD", Unpriced: []string{"free", "gpu"}}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			if got := estimate.Sum(test.periods, test.prices).Rounded(); !reflect.DeepEqual(got, test.want) {
				t.Errorf("got %+v, want %+v", got, test.want)
			}
		})
	}
}

func TestPeriodsEndAtTheGivenTime(t *testing.T) {
	transitions := []v1alpha1.Transition{
		{Time: metav1.NewTime(hour(1)), Asleep: pods},
		{Time: metav1.NewTime(hour(1)), Asleep: twoNodes},
		{Time: metav1.NewTime(hour(4)), Asleep: pods},
		{Time: metav1.NewTime(hour(9))},
	}
	want := []estimate.Period{period(1, 4, twoNodes), period(4, 6, pods)}
	if got := estimate.Periods(transitions, hour(6)); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestPartsOfARangeAddUpToTheWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var periods []estimate.Period
		for range random.IntN(8) {
			from := random.IntN(48)
			periods = append(periods, period(from, from+random.IntN(24), []v1alpha1.Capacity{pods, twoNodes}[random.IntN(2)]))
		}
		cut := hour(random.IntN(72))
		whole := estimate.Sum(periods, prices)
		before, after := estimate.Sum(estimate.Clip(periods, hour(0), cut), prices), estimate.Sum(estimate.Clip(periods, cut, hour(72)), prices)
		if math.Abs(before.Money+after.Money-whole.Money) > 1e-9 || before.CoreHours+after.CoreHours != whole.CoreHours {
			t.Fatalf("%+v and %+v do not make %+v", before, after, whole)
		}
	}
}
