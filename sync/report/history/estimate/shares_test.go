package estimate_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/sync/report/history/estimate"
)

func TestSharesAddUpToTheCent(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	priced := &v1alpha1.Prices{CPUHour: "0.031", MemoryGiBHour: "0.0047", NodeHour: map[string]string{"small": "0.173"}}
	for round := range 200 {
		periods := make([]estimate.Period, 1+random.IntN(20))
		for i := range periods {
			from := time.Unix(random.Int64N(1e5), 0)
			periods[i] = estimate.Period{From: from, Until: from.Add(time.Duration(1+random.Int64N(1e5)) * time.Second), Asleep: v1alpha1.Capacity{
				MilliCPU: 1 + random.Int64N(5000), MemoryBytes: random.Int64N(1 << 33), Nodes: map[string]int32{"small": random.Int32N(3), "unpriced": random.Int32N(2)},
			}}
		}
		whole, shares := estimate.Sum(periods, priced), estimate.NewShares(periods, priced)
		for _, share := range []func(estimate.Period) savings.Total{shares.OfSchedule, shares.OfNamespace} {
			var exact []savings.Total
			for _, period := range periods {
				exact = append(exact, share(period))
			}
			parts, rest := savings.Apportion(whole, exact)
			sum := savings.Total{}
			for i, part := range parts {
				if sum = sum.Plus(part).Rounded(); math.Abs(part.Money-exact[i].Money) >= 0.01 {
					t.Fatalf("round %d: %v became %v", round, exact[i].Money, part.Money)
				}
			}
			want := whole.Rounded()
			if !rest.Empty() || sum.Money != want.Money || sum.CoreHours != want.CoreHours || sum.GiBHours != want.GiBHours || sum.NodeHours != want.NodeHours {
				t.Fatalf("round %d: the parts make %+v and leave %+v of %+v", round, sum, rest, want)
			}
		}
	}
}
