package estimate

import (
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/savings"
)

// Shares splits a cluster's Sum among its schedules or its namespaces. Pods count at their own
// price. What the removed nodes save beyond all removed pods is the surplus, which is shared out.
type Shares struct {
	rates rates
	// marks hold running sums, so that a share costs the same however much else happened during it.
	marks []mark
}

// mark is a change in what is asleep, with the weights for each hour from then on and their sum up to then.
type mark struct {
	at          time.Time
	hourly, sum weights
}

type weights struct {
	nodesPerCore, surplusPerCore, surplusPerNodeMoney float64
}

func (w weights) plus(other weights, times float64) weights {
	return weights{
		w.nodesPerCore + other.nodesPerCore*times,
		w.surplusPerCore + other.surplusPerCore*times,
		w.surplusPerNodeMoney + other.surplusPerNodeMoney*times,
	}
}

// NewShares takes all of a cluster's periods, as Sum does.
func NewShares(periods []Period, prices *v1alpha1.Prices) *Shares {
	s := &Shares{rates: newRates(prices)}
	var sum weights
	for period := range overlay(periods) {
		all, next := s.rates.of(period.Asleep), mark{at: period.From, sum: sum}
		surplus := max(0, all.nodeMoney-all.podMoney)
		if all.cores > 0 {
			next.hourly.nodesPerCore, next.hourly.surplusPerCore = all.nodes/all.cores, surplus/all.cores
		}
		if all.nodeMoney > 0 {
			next.hourly.surplusPerNodeMoney = surplus / all.nodeMoney
		}
		s.marks, sum = append(s.marks, next), sum.plus(next.hourly, period.hours())
	}
	return s
}

func (s *Shares) upTo(t time.Time) weights {
	i, exact := slices.BinarySearchFunc(s.marks, t, func(m mark, t time.Time) int { return m.at.Compare(t) })
	if !exact {
		i--
	}
	if i < 0 {
		return weights{}
	}
	return s.marks[i].sum.plus(s.marks[i].hourly, t.Sub(s.marks[i].at).Hours())
}

func (s *Shares) pods(p Period) (savings.Total, hourly, weights) {
	own, hours := s.rates.of(p.Asleep), p.hours()
	total := savings.Total{CoreHours: own.cores * hours, GiBHours: own.gibs * hours, Money: own.podMoney * hours, Currency: s.rates.currency}
	return total, own, s.upTo(p.Until).plus(s.upTo(p.From), -1)
}

// OfSchedule returns the share of one of the cluster's periods. Nodes and databases count for the schedule that put them to sleep.
func (s *Shares) OfSchedule(p Period) savings.Total {
	total, own, during := s.pods(p)
	total.NodeHours, total.DatabaseHours = own.nodes*p.hours(), own.databases*p.hours()
	total.Money += own.nodeMoney*during.surplusPerNodeMoney + own.databaseMoney*p.hours()
	return total
}

// OfNamespace returns the share of some of a period's pods. At each instant the cluster's
// removed nodes are shared among its removed pods in proportion to their CPU requests.
func (s *Shares) OfNamespace(p Period) savings.Total {
	total, own, during := s.pods(p)
	total.NodeHours = own.cores * during.nodesPerCore
	total.Money += own.cores * during.surplusPerCore
	return total
}
