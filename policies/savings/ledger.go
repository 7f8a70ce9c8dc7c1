package savings

import (
	"slices"
	"time"
)

const (
	// maxCauses bounds a tally's causes. The smallest are merged by reason and owner.
	maxCauses = 500
	// OtherObjects is the object of such a merged cause.
	OtherObjects = "(others)"
)

// Ledger adds hourly figures up over time. Its tallies only grow, and a later copy of one
// replaces an earlier. So whoever stores a tally twice, or misses a copy, still counts each hour once.
type Ledger struct {
	// Since is when it began, and Until how far it has counted.
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// Rate is an hour from Until on.
	Rate    Rate    `json:"rate"`
	Tallies []Tally `json:"tallies,omitempty"`
}

// Rate is what an hour amounts to, and what the dry runs would add.
type Rate struct {
	Real   Figures `json:"real"`
	DryRun Figures `json:"dryRun,omitzero"`
}

// Tally is a stretch of one month, in UTC, and in one currency. From tells it from the others.
type Tally struct {
	From  time.Time `json:"from"`
	Until time.Time `json:"until"`
	Figures
	DryRun Figures `json:"dryRun,omitzero"`
	// Hours follow each other from the hour that From is in.
	Hours []Hour `json:"hours"`
}

// Hour is the nodes' money in one hour of the clock, for a chart.
type Hour struct {
	// Seen is the share of the hour in which the nodes were seen.
	Seen   float32 `json:"seen,omitempty"`
	Cost   float32 `json:"cost,omitempty"`
	Saved  float32 `json:"saved,omitempty"`
	Missed float32 `json:"missed,omitempty"`
}

// Plus adds another that many times.
func (h Hour) Plus(other Hour, times float32) Hour {
	return Hour{h.Seen + other.Seen*times, h.Cost + other.Cost*times, h.Saved + other.Saved*times, h.Missed + other.Missed*times}
}

// Advance counts up to a time at the present rate. It changes no list in place, so a copy of the ledger stays as it was.
func (l *Ledger) Advance(to time.Time) {
	to = to.UTC().Truncate(time.Second)
	if l.Since.IsZero() {
		l.Since, l.Until = to, to
	}
	if l.Rate.Real.Currency == "" && to.After(l.Until) { // nothing has been read yet
		l.Until = to
	}
	for l.Until.Before(to) {
		month := monthStart(l.Until)
		l.Tallies = slices.Clone(l.Tallies)
		if n := len(l.Tallies); n == 0 || l.Tallies[n-1].From.Before(month) || l.Tallies[n-1].Currency != l.Rate.Real.Currency {
			l.Tallies = append(l.Tallies, Tally{From: l.Until, Until: l.Until})
		}
		l.Until = slices.MinFunc([]time.Time{to, month.AddDate(0, 1, 0)}, time.Time.Compare)
		l.Tallies[len(l.Tallies)-1].extend(l.Until, l.Rate)
	}
}

// Resume goes on at a later time, up to which nobody has seen the nodes. After a long gap the ledger may come from
// a backup, and be behind the copies that were made of it. So it begins another tally, and replaces none of those.
func (l *Ledger) Resume(at time.Time) {
	const longGap = 10 * time.Minute
	// A tally with little to lose goes on, or each of many short runs would have its own.
	if n := len(l.Tallies); n > 0 && at.Sub(l.Until) > longGap && l.Tallies[n-1].seenHours() >= 1 {
		l.Tallies = append(slices.Clip(l.Tallies), Tally{From: l.Until, Until: l.Until, Figures: Figures{Currency: l.Rate.Real.Currency}})
	}
	l.Rate = Rate{l.Rate.Real.Unseen(), l.Rate.DryRun.Unseen()}
	l.Advance(at)
}

func (t *Tally) seenHours() float64 { return t.Until.Sub(t.From).Hours() - t.UnknownHours }

// ClosedSince reports whether a month has ended after a time.
func (l *Ledger) ClosedSince(t time.Time) bool { return t.Before(monthStart(l.Until)) }

// Forget drops the tallies that have ended, and are safe elsewhere up to a time.
func (l *Ledger) Forget(safeUntil time.Time) {
	for len(l.Tallies) > 1 && !l.Tallies[0].Until.After(safeUntil) {
		l.Tallies = l.Tallies[1:]
	}
}

func monthStart(t time.Time) time.Time {
	year, month, _ := t.UTC().Date()
	return time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)
}

func (t *Tally) extend(until time.Time, rate Rate) {
	hours := until.Sub(t.Until).Hours()
	t.Add(rate.Real, hours)
	t.mergeSmallCauses()
	if len(rate.DryRun.Saved) > 0 {
		t.DryRun.Add(rate.DryRun, hours)
		t.DryRun.mergeSmallCauses()
	}
	total := rate.Real.Total()
	hourly := Hour{float32(1 - total.UnknownHours), float32(total.Cost), float32(total.Compute), float32(total.Missed)}
	t.Hours = slices.Clone(t.Hours)
	for t.Until.Before(until) {
		end := slices.MinFunc([]time.Time{until, t.Until.Truncate(time.Hour).Add(time.Hour)}, time.Time.Compare)
		i := int(t.Until.Sub(t.From.Truncate(time.Hour)) / time.Hour)
		t.Hours = append(t.Hours, make([]Hour, max(0, i+1-len(t.Hours)))...)
		t.Hours[i], t.Until = t.Hours[i].Plus(hourly, float32(end.Sub(t.Until).Hours())), end
	}
}

// mergeSmallCauses waits until there are twice as many as are kept, so that a new cause has time to grow.
func (f *Figures) mergeSmallCauses() {
	if len(f.Missed) <= 2*maxCauses {
		return
	}
	small := slices.Clone(f.Missed[maxCauses:])
	for i := range small {
		small[i].Object, small[i].Namespace, small[i].Message = OtherObjects, Unattributed, Title(small[i].Reason)
	}
	f.Missed = f.Missed[:maxCauses]
	f.Add(Figures{Missed: small}, 1)
}
