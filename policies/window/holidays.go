package window

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rickar/cal/v2"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// Holiday is a day, or a run of days, that is off.
type Holiday struct {
	// Name is the public holiday's name, or the entry of dates.
	Name string
	Span Span
}

// Days returns the first and the last day, at times that read as those dates. zone is the schedule's.
func (h Holiday) Days(zone *time.Location) (first, last time.Time) {
	return h.Span.From.In(zone), h.Span.Until.Add(-time.Second).In(zone)
}

// Holidays is a Source that is open for whole local days.
type Holidays struct {
	zone   *time.Location
	public []*cal.Holiday
	dates  []Holiday
	except Spans
	// listed is dates less except.
	listed Spans

	mu sync.Mutex
	// years has the public holidays, less except, of the years that were asked about.
	years map[int]Spans
}

const maxYearsKept = 32

// CompileHolidays validates spec.
func CompileHolidays(spec *v1alpha1.Holidays, zone *time.Location, path *field.Path) (*Holidays, field.ErrorList) {
	holidays := &Holidays{zone: zone, years: map[int]Spans{}}
	var errs field.ErrorList
	for i, code := range spec.Regions {
		public, err := regionHolidays(code)
		if err != nil {
			errs = append(errs, field.Invalid(path.Child("regions").Index(i), code, err.Error()))
		}
		holidays.public = append(holidays.public, public...)
	}
	parseAll := func(name string, entries []string) (parsed []Holiday) {
		for i, entry := range entries {
			holiday, err := parseDays(entry, zone)
			if err != nil {
				errs = append(errs, field.Invalid(path.Child(name).Index(i), entry, err.Error()))
			}
			parsed = append(parsed, holiday)
		}
		return parsed
	}
	holidays.dates = parseAll("dates", spec.Dates)
	for _, exception := range parseAll("except", spec.Except) {
		holidays.except = append(holidays.except, exception.Span)
	}
	holidays.except = Merge(holidays.except...)
	holidays.listed = spansOf(holidays.dates).Subtract(holidays.except)
	return holidays, errs
}

func parseDays(entry string, zone *time.Location) (Holiday, error) {
	// Kustomize rewrites an unquoted date as midnight in UTC.
	name := strings.Join(strings.Fields(strings.ReplaceAll(entry, "T00:00:00Z", "")), "")
	firstText, lastText, isRange := strings.Cut(name, "..")
	if !isRange {
		lastText = firstText
	}
	first, firstErr := time.Parse(time.DateOnly, firstText)
	last, lastErr := time.Parse(time.DateOnly, lastText)
	switch {
	case firstErr != nil || lastErr != nil:
		return Holiday{}, errors.New("not a date (YYYY-MM-DD) or a range of dates (YYYY-MM-DD..YYYY-MM-DD)")
	case last.Before(first):
		return Holiday{}, errors.New("the range ends before it starts")
	}
	return Holiday{name, localDays(first, last, zone)}, nil
}

func localDays(first, last time.Time, zone *time.Location) Span {
	return Span{instant(first, zone), instant(last.Add(day), zone)}
}

func spansOf(holidays []Holiday) Spans {
	spans := make([]Span, len(holidays))
	for i, holiday := range holidays {
		spans[i] = holiday.Span
	}
	return Merge(spans...)
}

// publicNear lists at least the public holidays that overlap from to until.
func (h *Holidays) publicNear(from, until time.Time) (found []Holiday) {
	// Mapping a day to instants is dear, and no zone is two days off.
	from, until = from.Add(-3*day), until.Add(3*day)
	// A holiday can be observed in the year before or after its own.
	for year := from.Add(-7 * day).Year(); year <= until.Add(7*day).Year(); year++ {
		for _, public := range h.public {
			actual, observed := public.Calc(year)
			for _, date := range slices.CompactFunc([]time.Time{actual, observed}, time.Time.Equal) {
				if date.After(from) && date.Before(until) {
					wall := midnight(date.Date())
					found = append(found, Holiday{public.Name, localDays(wall, wall, h.zone)})
				}
			}
		}
	}
	return found
}

// Between lists the holidays that overlap from to until, in order.
func (h *Holidays) Between(from, until time.Time) []Holiday {
	overlaps := func(span Span) bool { return span.Until.After(from) && span.From.Before(until) }
	var found []Holiday
	seen := map[Holiday]bool{}
	for _, holiday := range slices.Concat(h.dates, h.publicNear(from, until)) {
		if !overlaps(holiday.Span) || seen[holiday] {
			continue
		}
		seen[holiday] = true
		for _, span := range Merge(holiday.Span).Subtract(h.except) {
			if overlaps(span) {
				found = append(found, Holiday{holiday.Name, span})
			}
		}
	}
	slices.SortStableFunc(found, func(a, b Holiday) int { return a.Span.From.Compare(b.Span.From) })
	return found
}

// LastListed returns the last day of dates, or zero if there is none.
func (h *Holidays) LastListed() (last time.Time) {
	for _, holiday := range h.dates {
		_, day := holiday.Days(h.zone)
		last = Latest(last, day)
	}
	return last
}

func (h *Holidays) around(t int64) stretch {
	listed := h.listed.around(t)
	if listed.open || len(h.public) == 0 {
		return listed
	}
	if except := h.except.around(t); except.open {
		return stretch{except.from, except.until, false}
	}
	year := timeOf(t).Year()
	from, until := midnight(year, time.January, 1), midnight(year+1, time.January, 1)
	h.mu.Lock()
	defer h.mu.Unlock()
	if _, known := h.years[year]; !known {
		if len(h.years) >= maxYearsKept {
			clear(h.years)
		}
		h.years[year] = spansOf(h.publicNear(from, until)).Subtract(h.except)
	}
	public := h.years[year].around(t)
	return stretch{max(public.from, listed.from, from.UnixMicro()), min(public.until, listed.until, until.UnixMicro()), public.open}
}
