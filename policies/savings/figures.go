package savings

import (
	"cmp"
	"slices"

	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/prices"
)

// Figures are amounts over some time. Those of a measure or a forecast are for one hour.
type Figures struct {
	Currency string `json:"currency"`
	// Cost is what all the cluster's nodes cost.
	Cost float64 `json:"cost,omitempty"`
	// UnknownHours is the time in which the nodes were not seen. It has no cost, and nothing saved or missed on them.
	UnknownHours float64  `json:"unknownHours,omitempty"`
	Saved        []Saving `json:"saved,omitempty"`
	Missed       []Miss   `json:"missed,omitempty"`
	Prices       []Priced `json:"prices,omitempty"`
}

// Owner is whom an amount counts for.
type Owner struct {
	Schedule  string `json:"schedule,omitempty"`
	Namespace string `json:"namespace"`
	Team      string `json:"team"`
}

func (o Owner) compare(other Owner) int {
	return cmp.Or(cmp.Compare(o.Schedule, other.Schedule), cmp.Compare(o.Namespace, other.Namespace), cmp.Compare(o.Team, other.Team))
}

// Saving is what one owner has saved.
type Saving struct {
	Owner
	CoreHours     float64 `json:"coreHours,omitempty"`
	GiBHours      float64 `json:"gibHours,omitempty"`
	NodeHours     float64 `json:"nodeHours,omitempty"`
	DatabaseHours float64 `json:"databaseHours,omitempty"`
	// Compute is the money for nodes and pods, and Databases that for databases.
	Compute   float64 `json:"compute,omitempty"`
	Databases float64 `json:"databases,omitempty"`
}

// Total has the same amounts.
func (s Saving) Total() Total {
	return Total{
		CoreHours: s.CoreHours, GiBHours: s.GiBHours, NodeHours: s.NodeHours, DatabaseHours: s.DatabaseHours, Money: s.Compute + s.Databases,
	}
}

// Miss is what one cause has cost: the nodes that it kept, beyond what their pods needed.
type Miss struct {
	Owner
	Reason placement.Reason `json:"reason"`
	// Object is Kind/name or Kind/namespace/name.
	Object    string  `json:"object"`
	Message   string  `json:"message"`
	Cure      string  `json:"cure"`
	NodeHours float64 `json:"nodeHours"`
	Money     float64 `json:"missed"`
}

// Priced is a kind of machine or a class of database, with the hours to which one source's price was applied.
type Priced struct {
	Name string `json:"name"`
	// Price is the mean over those hours, with the latest date. It has no source where there was none.
	prices.Price
	Hours float64 `json:"hours"`
}

// Add adds other figures that many times, as those of an hour are for each hour that they lasted. It changes no list in place.
func (f *Figures) Add(other Figures, times float64) {
	f.Currency = cmp.Or(f.Currency, other.Currency)
	f.Cost, f.UnknownHours = f.Cost+other.Cost*times, f.UnknownHours+other.UnknownHours*times
	f.Saved = merge(f.Saved, other.Saved, func(s Saving) Owner { return s.Owner }, func(sum *Saving, s Saving) {
		*sum = Saving{
			s.Owner, sum.CoreHours + s.CoreHours*times, sum.GiBHours + s.GiBHours*times, sum.NodeHours + s.NodeHours*times,
			sum.DatabaseHours + s.DatabaseHours*times, sum.Compute + s.Compute*times, sum.Databases + s.Databases*times,
		}
	})
	cause := func(m Miss) Miss { return Miss{Owner: m.Owner, Reason: m.Reason, Object: m.Object} }
	f.Missed = merge(f.Missed, other.Missed, cause, func(sum *Miss, m Miss) {
		m.NodeHours, m.Money = sum.NodeHours+m.NodeHours*times, sum.Money+m.Money*times
		*sum = m
	})
	f.Prices = merge(f.Prices, other.Prices, func(p Priced) [2]string { return [2]string{p.Name, p.Source} }, func(sum *Priced, p Priced) {
		if p.Hours = sum.Hours + p.Hours*times; sum.Hours > 0 && sum.Hourly != p.Hourly {
			p.Hourly += (sum.Hourly - p.Hourly) * sum.Hours / p.Hours
		}
		*sum = p
	})
	slices.SortFunc(f.Saved, func(a, b Saving) int { return a.compare(b.Owner) })
	slices.SortFunc(f.Missed, func(a, b Miss) int {
		return cmp.Or(cmp.Compare(b.Money, a.Money), cmp.Compare(b.NodeHours, a.NodeHours),
			cmp.Compare(a.Object, b.Object), cmp.Compare(a.Reason, b.Reason), a.compare(b.Owner))
	})
	slices.SortFunc(f.Prices, func(a, b Priced) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Source, b.Source)) })
}

// merge returns a new list, with each of more added to the row that has its key.
func merge[Row any, Key comparable](rows, more []Row, key func(Row) Key, add func(sum *Row, row Row)) []Row {
	rows = slices.Clone(rows)
	index := make(map[Key]int, len(rows))
	for i, row := range rows {
		index[key(row)] = i
	}
	for _, row := range more {
		i, known := index[key(row)]
		if !known {
			i, index[key(row)], rows = len(rows), len(rows), append(rows, *new(Row))
		}
		add(&rows[i], row)
	}
	return rows
}

// merged has one row for each owner, cause and price.
func (f Figures) merged() (sum Figures) {
	sum.Add(f, 1)
	return sum
}

// Total adds the rows up.
func (f Figures) Total() Total {
	total := Total{Currency: f.Currency, Cost: f.Cost, UnknownHours: f.UnknownHours}
	for _, saving := range f.Saved {
		total = total.Plus(saving.Total())
		total.Compute += saving.Compute
	}
	for _, miss := range f.Missed {
		total.Missed += miss.Money
	}
	for _, priced := range f.Prices {
		if priced.Known() {
			total = total.Plus(Total{PriceSources: []string{priced.Credit()}})
		} else {
			total = total.Plus(Total{Unpriced: []string{priced.Name}})
		}
	}
	return total
}

// Unseen returns an hour's figures for an hour in which nobody sees the nodes. What sleeps stays asleep, so its hours go on.
func (f Figures) Unseen() Figures {
	unseen := Figures{Currency: f.Currency, UnknownHours: 1, Saved: slices.Clone(f.Saved)}
	for i := range unseen.Saved {
		unseen.Saved[i].NodeHours, unseen.Saved[i].Compute = 0, 0
	}
	return unseen
}
