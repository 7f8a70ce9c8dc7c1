package history

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/sync/report/history/estimate"
)

// Estimate adds the log up as older releases did, from one time to another or, if that is zero, to its last line. Prices may be nil.
func (l *Log) Estimate(cluster string, prices *v1alpha1.Prices, from, until time.Time) *Account {
	a := &Account{Cluster: cluster, Until: until}
	for _, transitions := range l.Transitions {
		if last := transitions[len(transitions)-1].Time.UTC(); until.IsZero() && last.After(a.Until) {
			a.Until = last
		}
	}
	schedules, bySchedule := slices.Sorted(maps.Keys(l.Transitions)), map[string][]estimate.Period{}
	var all []estimate.Period
	for _, schedule := range schedules {
		bySchedule[schedule] = estimate.Clip(estimate.Periods(l.Transitions[schedule], a.Until), from, a.Until)
		all = append(all, bySchedule[schedule]...)
	}
	if len(all) == 0 {
		return a
	}
	// An absurd price overflows, and JSON has no infinity.
	if money := estimate.Sum(all, prices).Rounded().Money; math.IsInf(money, 0) || math.IsNaN(money) {
		prices = nil
	}
	shares, ofSchedules, ofNamespaces := estimate.NewShares(all, prices), monthly{}, monthly{}
	for _, schedule := range schedules {
		for _, period := range bySchedule[schedule] {
			ofSchedules.add(Owner{Name: schedule}, period, shares.OfSchedule)
		}
		l.splits[schedule].walk(bySchedule[schedule], func(namespace, team string, period estimate.Period) {
			ofNamespaces.add(Owner{namespace, cmp.Or(team, savings.NoTeam)}, period, shares.OfNamespace)
		})
	}
	a.From = slices.MinFunc(all, func(a, b estimate.Period) int { return a.From.Compare(b.From) }).From.UTC()
	for start := monthStart(a.From); start.Before(a.Until); start = start.AddDate(0, 1, 0) {
		total := estimate.Sum(estimate.Clip(all, start, start.AddDate(0, 1, 0)), prices)
		total.Estimated = true
		a.Months = append(a.Months, Month{
			Name: monthOf(start), From: a.From, Until: a.Until, Total: total.Rounded(),
			Schedules: apportion(total, ofSchedules[start]), Namespaces: apportion(total, ofNamespaces[start]),
		})
	}
	return a
}

// monthly holds exact shares by the start of their month.
type monthly map[time.Time]map[Owner]savings.Total

func (m monthly) add(owner Owner, period estimate.Period, share func(estimate.Period) savings.Total) {
	for start := monthStart(period.From); start.Before(period.Until); start = start.AddDate(0, 1, 0) {
		if m[start] == nil {
			m[start] = map[Owner]savings.Total{}
		}
		for _, part := range estimate.Clip([]estimate.Period{period}, start, start.AddDate(0, 1, 0)) {
			m[start][owner] = m[start][owner].Plus(share(part))
		}
	}
}

// takeMoney gives a month that was added up without prices the money that its controller reported.
func (m *Month) takeMoney(reported savings.Total) {
	money := savings.Total{Money: reported.Money, Currency: reported.Currency}
	m.Total.Money, m.Total.Currency, m.Total.Unpriced = reported.Money, reported.Currency, reported.Unpriced
	for _, shares := range []*[]Share{&m.Schedules, &m.Namespaces} {
		for i := range *shares {
			(*shares)[i].Currency = reported.Currency
		}
		if len(*shares) == 1 {
			(*shares)[0].Money = reported.Money
		} else if !money.Empty() {
			*shares = append(*shares, Share{Owner{savings.Unattributed, savings.Unattributed}, money})
		}
	}
}

// TakeMoney is for the first release, which reported its money but not its prices.
func (a *Account) TakeMoney(reported []MonthTotal) {
	for _, month := range reported {
		if i := slices.IndexFunc(a.Months, func(m Month) bool { return m.Name == month.Month }); i >= 0 {
			a.Months[i].takeMoney(month.Total)
		}
	}
}
