package history

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/policies/text"
)

const (
	// SavingsFolder has a cluster's savings, in a file for each month.
	SavingsFolder = "savings"
	pageSuffix    = ".json"
	// ChartHours is how far back an account has its hours.
	ChartHours = 7 * 24
)

// Book is a cluster's savings, by month. Nothing in it is ever worked out again, so a closed month never changes.
type Book map[string]*Page

// Page is one month's file.
type Page struct {
	Version int `json:"version"`
	// Estimate and DryRunEstimate are an older release's figures, as they stood at the upgrade.
	Estimate       *Month          `json:"estimate,omitempty"`
	DryRunEstimate *Month          `json:"dryRunEstimate,omitempty"`
	Tallies        []savings.Tally `json:"tallies,omitempty"`

	changed bool
}

// ReadBook reads a cluster's.
func ReadBook(files Files, cluster string) (Book, error) {
	folder, book := path.Join(cluster, SavingsFolder), Book{}
	names, err := files.List(folder)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		month, err := time.Parse(MonthLayout+pageSuffix, name)
		if err != nil {
			continue
		}
		name, page := path.Join(folder, name), &Page{}
		content, err := files.ReadFile(name)
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(bytes.TrimPrefix(content, []byte("\ufeff")), page); err != nil && page.Version <= Version {
			return nil, fmt.Errorf("%s: it is damaged; restore it from an earlier commit, or delete it: %w", name, err)
		}
		if err := CheckVersion(page.Version); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		for _, tally := range page.Tallies {
			if monthOf(tally.From) != monthOf(month) {
				return nil, fmt.Errorf("%s: it has the figures of %s, which would count twice", name, monthOf(tally.From))
			}
		}
		book[monthOf(month)] = page
	}
	return book, nil
}

func (b Book) change(month string) *Page {
	if b[month] == nil {
		b[month] = &Page{Version: Version}
	}
	b[month].changed = true
	return b[month]
}

// Freeze takes in what an older release estimated.
func (b Book) Freeze(real, dryRun *Account) {
	for _, month := range real.Months {
		b.change(month.Name).Estimate = &month
	}
	for _, month := range dryRun.Months {
		b.change(month.Name).DryRunEstimate = &month
	}
}

// Take puts in each tally of which the book lacks some time before due, in the place of its earlier copy.
func (b Book) Take(tallies []savings.Tally, due time.Time) {
	for _, tally := range tallies {
		var known []savings.Tally
		if page := b[monthOf(tally.From)]; page != nil {
			known = page.Tallies
		}
		switch i := slices.IndexFunc(known, func(t savings.Tally) bool { return t.From.Equal(tally.From) }); {
		case i < 0 && tally.From.Before(due):
			b.change(monthOf(tally.From)).Tallies = append(known, tally)
		case i >= 0 && known[i].Until.Before(due) && known[i].Until.Before(tally.Until):
			b.change(monthOf(tally.From)).Tallies[i] = tally
		}
	}
}

// Tallies lists them all, oldest first.
func (b Book) Tallies() (tallies []savings.Tally) {
	for _, month := range slices.Sorted(maps.Keys(b)) {
		tallies = append(tallies, b[month].Tallies...)
	}
	return tallies
}

// Changes returns the files that have changed, by their paths in the cluster's folder.
func (b Book) Changes() (map[string][]byte, error) {
	files := map[string][]byte{}
	for month, page := range b {
		if page.changed {
			content, err := json.Marshal(page)
			if err != nil {
				return nil, err
			}
			files[path.Join(SavingsFolder, month+pageSuffix)] = append(text.EscapeJSON(content), '\n')
		}
	}
	return files, nil
}

// Account adds the book up.
func (b Book) Account(cluster string, dryRun bool) *Account {
	a := &Account{Cluster: cluster}
	var tallies []savings.Tally
	for _, name := range slices.Sorted(maps.Keys(b)) {
		estimate := b[name].Estimate
		if dryRun {
			estimate = b[name].DryRunEstimate
		}
		if estimate != nil {
			a.Months = append(a.Months, *estimate)
			a.cover(estimate.From, estimate.Until)
		}
		sums := map[string]*savings.Figures{}
		for _, tally := range b[name].Tallies {
			figures := tally.Figures
			if dryRun {
				figures = tally.DryRun
				figures.Cost = 0 // it is that of the sleeping hours alone
			} else if n := len(tallies); n > 0 && tallies[n-1].Until.After(monthStart(tally.From).AddDate(0, -1, 0)) {
				// A controller that found no record began anew. Where months were deleted, nothing is missing.
				figures.UnknownHours += max(0, tally.From.Sub(tallies[n-1].Until).Hours())
			}
			if sums[tally.Currency] == nil {
				sums[tally.Currency] = &savings.Figures{Currency: tally.Currency}
			}
			sums[tally.Currency].Add(figures, 1)
			tallies = append(tallies, tally)
			a.cover(tally.From, tally.Until)
		}
		for _, currency := range currenciesOf(b[name].Tallies) {
			if sum := sums[currency]; len(sum.Saved)+len(sum.Missed) > 0 || sum.Cost > 0 && len(a.Months) > 0 {
				a.Months = append(a.Months, measuredMonth(name, *sum))
			}
		}
	}
	if !dryRun {
		a.chart(tallies)
	}
	return a
}

// currenciesOf puts the latest last.
func currenciesOf(tallies []savings.Tally) (currencies []string) {
	for _, tally := range slices.Backward(tallies) {
		if !slices.Contains(currencies, tally.Currency) {
			currencies = slices.Insert(currencies, 0, tally.Currency)
		}
	}
	return currencies
}

func (a *Account) cover(from, until time.Time) {
	if a.From.IsZero() || from.Before(a.From) {
		a.From = from
	}
	if until.After(a.Until) {
		a.Until = until
	}
}

func measuredMonth(name string, figures savings.Figures) Month {
	total := figures.Total()
	schedules, namespaces := map[Owner]savings.Total{}, map[Owner]savings.Total{}
	for _, saving := range figures.Saved {
		schedule, namespace := Owner{Name: saving.Schedule}, Owner{saving.Namespace, saving.Team}
		schedules[schedule], namespaces[namespace] = schedules[schedule].Plus(saving.Total()), namespaces[namespace].Plus(saving.Total())
	}
	month := Month{Name: name, Total: total.Rounded(), Schedules: apportion(total, schedules), Namespaces: apportion(total, namespaces)}
	whole, parts := savings.Total{Money: total.Missed}, make([]savings.Total, len(figures.Missed))
	for i, miss := range figures.Missed {
		parts[i], whole.NodeHours = savings.Total{NodeHours: miss.NodeHours, Money: miss.Money}, whole.NodeHours+miss.NodeHours
	}
	parts, _ = savings.Apportion(whole, parts)
	for i, miss := range figures.Missed {
		if miss.NodeHours, miss.Money = parts[i].NodeHours, parts[i].Money; !parts[i].Empty() {
			month.Missed = append(month.Missed, miss)
		}
	}
	return month
}

// chart fills in the last hours, in the latest currency.
func (a *Account) chart(tallies []savings.Tally) {
	if len(tallies) == 0 {
		return
	}
	last := tallies[len(tallies)-1]
	end := last.Until.Add(time.Hour - time.Second).Truncate(time.Hour)
	count := min(ChartHours, int(end.Sub(tallies[0].From.Truncate(time.Hour))/time.Hour))
	a.Chart = savings.Chart{
		From: end.Add(-time.Duration(count) * time.Hour), Currency: last.Currency, Hours: make([]savings.Hour, max(0, count)),
	}
	for _, tally := range tallies {
		first := int(tally.From.Truncate(time.Hour).Sub(a.Chart.From) / time.Hour)
		for i, hour := range tally.Hours {
			if at := first + i; at >= 0 && at < count && tally.Currency == last.Currency {
				a.Chart.Hours[at] = a.Chart.Hours[at].Plus(hour, 1)
			}
		}
	}
}
