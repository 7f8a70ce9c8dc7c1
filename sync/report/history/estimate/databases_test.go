package estimate_test

import (
	"testing"
	"time"

	"github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/sync/report/history/estimate"
)

func TestDatabasesAddToWhatPodsOrNodesSave(t *testing.T) {
	g, dusk := gomega.NewWithT(t), time.Date(2027, 1, 4, 20, 0, 0, 0, time.UTC)
	prices := &v1alpha1.Prices{CPUHour: "0.1", NodeHour: map[string]string{"big": "1"}, DatabaseHour: map[string]string{"db.small": "0.25"}}
	night := []estimate.Period{
		{From: dusk, Until: dusk.Add(10 * time.Hour), Asleep: v1alpha1.Capacity{MilliCPU: 2000, Nodes: map[string]int32{"big": 1}}},
		{From: dusk, Until: dusk.Add(8 * time.Hour), Asleep: v1alpha1.Capacity{Databases: map[string]int32{"db.small": 2, "db.odd": 1}}},
	}
	g.Expect(estimate.Sum(night, prices).Rounded()).To(gomega.Equal(
		savings.Total{CoreHours: 20, NodeHours: 10, DatabaseHours: 24, Money: 10 + 4, Currency: "USD", Unpriced: []string{"db.odd"}}))
	g.Expect(estimate.NewShares(night, prices).OfSchedule(night[1])).To(gomega.Equal(savings.Total{DatabaseHours: 24, Money: 4, Currency: "USD"}))
}
