package history

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/policies/savings"
)

// Account is what one cluster has saved, or would have. It is counted up to the
// last change in what sleeps and not up to now, so that it stands still while nothing happens.
type Account struct {
	Cluster     string
	From, Until time.Time
	// Months are oldest first. One comes again for each currency, and where it is partly an estimate.
	Months []Month
	Chart  savings.Chart
}

// Month is rounded to hundredths, and each list adds up to its total. Every
// other figure is a sum of these, so that no two views of them can differ.
type Month struct {
	Name string `json:"month"`
	// From and Until are set for an estimate, and are those of all its months.
	From       time.Time      `json:"from,omitzero"`
	Until      time.Time      `json:"until,omitzero"`
	Total      savings.Total  `json:"total"`
	Schedules  []Share        `json:"schedules,omitempty"`
	Namespaces []Share        `json:"namespaces,omitempty"`
	Missed     []savings.Miss `json:"missed,omitempty"`
}

// Share is what counts for one schedule, or for one namespace while it was one team's.
type Share struct {
	Owner
	savings.Total
}

// Owner is a schedule, or a namespace with its team.
type Owner struct {
	Name string `json:"name"`
	Team string `json:"team,omitempty"`
}

// InOneCurrency returns the account with each month once, and with money only in the latest currency.
func (a *Account) InOneCurrency() *Account {
	one, currency := *a, ""
	one.Months = nil
	for _, month := range a.Months {
		currency = cmp.Or(month.Total.Currency, currency)
	}
	for _, month := range a.Months {
		if month.Total.Currency != currency {
			month = month.hoursOnly(currency)
		}
		if n := len(one.Months); n > 0 && one.Months[n-1].Name == month.Name {
			sum := &one.Months[n-1]
			sum.Total, sum.Missed = sum.Total.Plus(month.Total).Rounded(), slices.Concat(sum.Missed, month.Missed)
			sum.Schedules, sum.Namespaces = slices.Concat(sum.Schedules, month.Schedules), slices.Concat(sum.Namespaces, month.Namespaces)
		} else {
			one.Months = append(one.Months, month)
		}
	}
	return &one
}

// hoursOnly takes the money out of a month, and names the currency that it was in.
func (m Month) hoursOnly(currency string) Month {
	strip := func(t savings.Total) savings.Total {
		t.Currency, t.Money, t.Missed, t.Cost, t.Compute, t.PriceSources = currency, 0, 0, 0, 0, nil
		return t
	}
	if m.Total.Money > 0 {
		m.Total = m.Total.Plus(savings.Total{OtherCurrencies: []string{m.Total.Currency}})
	}
	m.Total, m.Missed, m.Schedules, m.Namespaces = strip(m.Total), nil, slices.Clone(m.Schedules), slices.Clone(m.Namespaces)
	for _, shares := range [][]Share{m.Schedules, m.Namespaces} {
		for i := range shares {
			shares[i].Total = strip(shares[i].Total)
		}
	}
	return m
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
