package window

import (
	"errors"
	"slices"
	"strings"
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

// Holidays is a Source that is open for whole local days.
type Holidays struct {
	zone   *time.Location
	public []*cal.Holiday
	dates  []Holiday
	except Spans
}

// CompileHolidays validates spec.
func CompileHolidays(spec *v1alpha1.Holidays, zone *time.Location, path *field.Path) (*Holidays, field.ErrorList) {
	holidays := &Holidays{zone: zone}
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

// Between lists the holidays that overlap from to until, in order.
func (h *Holidays) Between(from, until time.Time) []Holiday {
	all := slices.Clone(h.dates)
	// A holiday can be observed in the year before or after its own.
	for year := from.Year() - 1; year <= until.Year()+1; year++ {
		for _, public := range h.public {
			actual, observed := public.Calc(year)
			for _, date := range []time.Time{actual, observed} {
				// Mapping a day to instants is dear, and no zone is two days off.
				if date.After(from.Add(-3*day)) && date.Before(until.Add(3*day)) {
					wall := time.Date(date.Year(), date.Month(), date.Day(), 0, 0, 0, 0, time.UTC)
					all = append(all, Holiday{public.Name, localDays(wall, wall, h.zone)})
				}
			}
		}
	}
	var found []Holiday
	for _, holiday := range all {
		for _, span := range Merge(holiday.Span).Subtract(h.except) {
			if part := (Holiday{holiday.Name, span}); span.Until.After(from) && span.From.Before(until) && !slices.Contains(found, part) {
				found = append(found, part)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b Holiday) int { return a.Span.From.Compare(b.Span.From) })
	return found
}

func (h *Holidays) appendSpans(spans []Span, from, until time.Time) []Span {
	for _, holiday := range h.Between(from, until) {
		spans = append(spans, holiday.Span)
	}
	return spans
}
