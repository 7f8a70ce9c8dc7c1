package history

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/savings"
)

// Account is what one cluster has saved, or would have. It is counted up to the
// last transition and not up to now, so that it stands still while nothing happens.
type Account struct {
	Cluster     string
	From, Until time.Time
	Months      []Month
}

// Month is rounded to hundredths, and each list adds up to its total. Every
// other figure is a sum of these, so that no two views of them can differ.
type Month struct {
	Name                  string
	Total                 savings.Total
	Schedules, Namespaces []Share
}

// Share is what counts for one schedule, or for one namespace while it was one team's.
type Share struct {
	Owner
	savings.Total
}

// Owner is a schedule, or a namespace with its team.
type Owner struct{ Name, Team string }

// Account adds the log up. Prices may be nil.
func (l *Log) Account(cluster string, prices *v1alpha1.Prices) *Account {
	a := &Account{Cluster: cluster}
	for _, transitions := range l.Transitions {
		if last := transitions[len(transitions)-1].Time.UTC(); last.After(a.Until) {
			a.Until = last
		}
	}
	schedules, bySchedule := slices.Sorted(maps.Keys(l.Transitions)), map[string][]savings.Period{}
	var all []savings.Period
	for _, schedule := range schedules {
		bySchedule[schedule] = savings.Periods(l.Transitions[schedule], a.Until)
		all = append(all, bySchedule[schedule]...)
	}
	if len(all) == 0 {
		return a
	}
	// An absurd price overflows, and JSON has no infinity.
	if money := savings.Sum(all, prices).Rounded().Money; math.IsInf(money, 0) || math.IsNaN(money) {
		prices = nil
	}
	shares, ofSchedules, ofNamespaces := savings.NewShares(all, prices), monthly{}, monthly{}
	for _, schedule := range schedules {
		for _, period := range bySchedule[schedule] {
			ofSchedules.add(Owner{Name: schedule}, period, shares.OfSchedule)
		}
		l.splits[schedule].walk(bySchedule[schedule], func(namespace, team string, period savings.Period) {
			ofNamespaces.add(Owner{namespace, cmp.Or(team, savings.NoTeam)}, period, shares.OfNamespace)
		})
	}
	a.From = slices.MinFunc(all, func(a, b savings.Period) int { return a.From.Compare(b.From) }).From.UTC()
	for start := monthStart(a.From); start.Before(a.Until); start = start.AddDate(0, 1, 0) {
		total := savings.Sum(savings.Clip(all, start, start.AddDate(0, 1, 0)), prices)
		a.Months = append(a.Months, Month{
			monthOf(start), total.Rounded(), apportion(total, ofSchedules[start]), apportion(total, ofNamespaces[start]),
		})
	}
	return a
}

// Total is the sum of the months.
func (a *Account) Total() (total savings.Total) {
	for _, month := range a.Months {
		total = total.Plus(month.Total).Rounded()
	}
	return total
}

func monthStart(t time.Time) time.Time {
	year, month, _ := t.UTC().Date()
	return time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)
}

// monthly holds exact shares by the start of their month.
type monthly map[time.Time]map[Owner]savings.Total

func (m monthly) add(owner Owner, period savings.Period, share func(savings.Period) savings.Total) {
	for start := monthStart(period.From); start.Before(period.Until); start = start.AddDate(0, 1, 0) {
		if m[start] == nil {
			m[start] = map[Owner]savings.Total{}
		}
		for _, part := range savings.Clip([]savings.Period{period}, start, start.AddDate(0, 1, 0)) {
			m[start][owner] = m[start][owner].Plus(share(part))
		}
	}
}

func apportion(whole savings.Total, exact map[Owner]savings.Total) []Share {
	owners := slices.SortedFunc(maps.Keys(exact), func(a, b Owner) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Team, b.Team))
	})
	parts := make([]savings.Total, len(owners))
	for i, owner := range owners {
		parts[i] = exact[owner]
	}
	parts, rest := savings.Apportion(whole, parts)
	shares := make([]Share, 0, len(parts)+1)
	for i, part := range parts {
		shares = append(shares, Share{owners[i], part})
	}
	shares = append(shares, Share{Owner{savings.Unattributed, savings.Unattributed}, rest})
	return slices.DeleteFunc(shares, func(s Share) bool { return s.Empty() })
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
