package window

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

func utc(t *testing.T, text string) time.Time {
	t.Helper()
	parsed, err := ParseTime(text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func between(sleep, wake string, zone *time.Location) (Source, error) {
	opens, err := ParseMoment(sleep)
	if err != nil {
		return nil, err
	}
	closes, err := ParseMoment(wake)
	if err != nil {
		return nil, err
	}
	return Between(opens, closes, zone)
}

func TestMomentsAsPeopleTypeThem(t *testing.T) {
	friday := utc(t, "2027-01-08T12:00:00Z")
	for text, want := range map[string]string{
		"20:00":                       "2027-01-08T20:00:00Z",
		"7:00":                        "2027-01-09T07:00:00Z",
		"24:00":                       "2027-01-09T00:00:00Z",
		"Sun 24:00":                   "2027-01-11T00:00:00Z",
		"  mon - FRI   7:00 ":         "2027-01-11T07:00:00Z",
		"Mon–Fri\u00a007:00":          "2027-01-11T07:00:00Z",
		"Saturday, Sunday 09:30":      "2027-01-09T09:30:00Z",
		"Sun-Thu 19:00":               "2027-01-10T19:00:00Z",
		"Thu-Mon 06:00":               "2027-01-09T06:00:00Z",
		"Tues,Thurs 06:00:00":         "2027-01-12T06:00:00Z",
		"2027-01-15 8:00":             "2027-01-15T08:00:00Z",
		"2027-01-15T08:00":            "2027-01-15T08:00:00Z",
		"2027-01-15 24:00":            "2027-01-16T00:00:00Z",
		"2027-01-15t18:00:07.9+01:00": "2027-01-15T17:00:07Z",
		"0 7 * * 7":                   "2027-01-10T07:00:00Z",
		"0 7 * * 6-7":                 "2027-01-09T07:00:00Z",
		"0 7 * * SAT-SUN":             "2027-01-09T07:00:00Z",
		"0 7 * * 1-7/3":               "2027-01-10T07:00:00Z",
		"0 7 * * */7":                 "2027-01-10T07:00:00Z",
		"*/20 * * * *":                "2027-01-08T12:20:00Z",
		"0 0 20 * mon":                "2027-01-11T00:00:00Z",
		"0 0 29 feb *":                "2028-02-29T00:00:00Z",
	} {
		moment, err := ParseMoment(text)
		if err != nil {
			t.Errorf("%q: %v", text, err)
		} else if got := moment.after(friday, time.UTC); !got.Equal(utc(t, want)) {
			t.Errorf("%q next happens at %s, want %s", text, got, want)
		}
	}
}

func TestBadWindowsNameTheCause(t *testing.T) {
	for _, c := range []struct{ sleep, wake, cause string }{
		{"", "07:00", "not a moment"},
		{"8pm", "07:00", "not a moment"},
		{"24:01", "07:00", "not a time of day"},
		{"Mon-Fry 20:00", "07:00", "did you mean Fri?"},
		{"2027-02-30 20:00", "07:00", "not a date"},
		{"25.03.2027 18:00", "07:00", "YYYY-MM-DD"},
		{"2027-02-03", "07:00", "a date needs a time"},
		{"0 0 30 2 *", "07:00", "never happens"},
		{"0 , * * *", "07:00", "not a moment"},
		{"0 22-6 * * *", "07:30", "not five-field cron"},
		{"TZ=UTC", "07:00", "set timeZone"},
		{"@every 1h", "07:00", "not a moment"},
		{strings.Repeat("Mon,", 100) + "Tue 20:00", "07:00", "longer than"},
		{"20:00", "0 20 * * *", "the same moment"},
		{"Mon-Fri 20:00", "20:00", "the same moment"},
		{"Fri 24:00", "Sat 00:00", "the same moment"},
		{"2027-01-15 18:00", "2027-01-15T18:00:00Z", "the same moment"},
		{"20:00", "2027-01-15 07:00", "never closes"},
		{"2027-01-15 18:00", "2027-01-14 07:00", "never closes"},
	} {
		if _, err := between(c.sleep, c.wake, time.UTC); err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%q to %q: got %v, want %q", c.sleep, c.wake, err, c.cause)
		}
	}
}

func TestUnknownZonesAreErrors(t *testing.T) {
	for name, advice := range map[string]string{
		"Europe/Berln": "Europe/Berlin?", "New York": "America/New_York?", "Local": "unknown", "../etc/passwd": "unknown", "GMT+25:00": "unknown",
	} {
		if _, err := LoadZone(name); err == nil || !strings.Contains(err.Error(), advice) {
			t.Errorf("%q: got %v, want %q", name, err, advice)
		}
	}
}

// tick is the model: it follows the wall clock minute by minute, and at a jump
// forward takes each skipped minute in turn. It knows nothing of offsets.
func tick(opens, closes func(time.Time) bool, zone *time.Location, from, until time.Time) Spans {
	reading := func(t time.Time) time.Time {
		local := t.In(zone)
		return time.Date(local.Year(), local.Month(), local.Day(), local.Hour(), local.Minute(), 0, 0, time.UTC)
	}
	var spans []Span
	start := from.Add(-8 * day)
	open, seen := false, reading(start)
	for t := start; t.Before(until); t = t.Add(time.Minute) {
		for now := reading(t); seen.Before(now); {
			seen = seen.Add(time.Minute)
			open = opens(seen) || open && !closes(seen)
		}
		if open {
			spans = append(spans, Span{t, t.Add(time.Minute)})
		}
	}
	return Merge(spans...).Clip(from, until)
}

func TestWindowsAgreeWithAClockInEveryKindOfZone(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	changes := map[string][]string{
		"Europe/Berlin":       {"2027-03-28", "2027-10-31"},
		"America/Santiago":    {"2026-04-05", "2026-09-06"},
		"Africa/Cairo":        {"2026-04-24", "2026-10-30"},
		"Australia/Lord_Howe": {"2026-04-05", "2026-10-04"},
		"Antarctica/Troll":    {"2027-03-28", "2027-10-31"},
		"Pacific/Apia":        {"2011-12-30"},
		"America/New_York":    {"2040-12-31", "2027-11-07"},
		"Asia/Kathmandu":      {"2028-02-29"},
	}
	weekly := func() (string, func(time.Time) bool) {
		first, length, hour, minute := random.IntN(7), random.IntN(7), (22+random.IntN(7))%24, 15*random.IntN(4)
		return fmt.Sprintf("%s-%s %d:%02d", dayNames[first], dayNames[(first+length)%7], hour, minute), func(wall time.Time) bool {
			return wall.Minute() == minute && wall.Hour() == hour && (int(wall.Weekday())-first+7)%7 <= length
		}
	}
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		zone, err := LoadZone(name)
		if err != nil {
			t.Fatal(err)
		}
		for range 20 {
			sleep, opens := weekly()
			wake, closes := weekly()
			source, err := between(sleep, wake, zone)
			if err != nil {
				continue // the two coincide
			}
			change := utc(t, changes[name][random.IntN(len(changes[name]))]+"T00:00:00Z")
			from := change.Add(time.Duration(random.IntN(36*60)-30*60) * time.Minute)
			calendar, want := &Calendar{Open: []Source{source}}, tick(opens, closes, zone, from, from.Add(2*day))
			if got := calendar.Spans(from, from.Add(2*day)); !slices.Equal(got, want) {
				t.Fatalf("%s, %s to %s, from %s:\n got %v\nwant %v", name, sleep, wake, from, got, want)
			}
			for now := from; now.Before(from.Add(2 * day)); now = now.Add(7 * time.Minute) {
				state := calendar.At(now)
				if state.Open != want.Contains(now) || state.Until.Before(from.Add(2*day)) && want.Contains(state.Until) == state.Open {
					t.Fatalf("%s, %s to %s: at %s the state is %+v, but the spans are %v", name, sleep, wake, now, state, want)
				}
			}
		}
	}
}

func TestSpanArithmeticAgreesWithSets(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	hour := func(n int) time.Time { return time.Date(2027, 1, 1, n, 0, 0, 0, time.UTC) }
	some := func() Spans {
		spans := make([]Span, random.IntN(6))
		for i := range spans {
			from := random.IntN(30)
			spans[i] = Span{hour(from), hour(from + random.IntN(8))}
		}
		return Merge(spans...)
	}
	for range 500 {
		a, b := some(), some()
		rest, both := a.Subtract(b), a.Intersect(b)
		for n := range 40 {
			if h := hour(n); rest.Contains(h) != (a.Contains(h) && !b.Contains(h)) || both.Contains(h) != (a.Contains(h) && b.Contains(h)) {
				t.Fatalf("%v and %v differ at hour %d", a, b, n)
			}
		}
	}
}

func TestDenseWindowsThatNeverPartDoNotHang(t *testing.T) {
	even, _ := between("*/2 * * * *", "1-59/2 * * * *", time.UTC)
	odd, _ := between("1-59/2 * * * *", "*/2 * * * *", time.UTC)
	if state := (&Calendar{Open: []Source{even, odd}}).At(utc(t, "2027-01-08T12:00:00Z")); state != (State{Open: true}) {
		t.Errorf("the state is %+v", state)
	}
}
