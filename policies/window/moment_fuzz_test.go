package window

import (
	"testing"
	"time"
)

// FuzzMoments holds any two moments to this: they are refused, or they make
// well-formed spans that do not depend on the range that is asked for.
func FuzzMoments(f *testing.F) {
	seeds := []string{
		"20:00", "Mon-Fri 7:00", "sun,SATURDAY 24:00", "Sun – Thu 19:00", "2027-03-28 02:30", "2027-03-27T23:59:59+14:00",
		"0 20 * * 1-5", "*/20 2 29 2 7", "0 0 30 2 *", "0 , * * *", "TZ=UTC", "@every 1h", "0000-01-01 00:00", "9999-12-31 24:00", "", "-:",
	}
	for i, opens := range seeds {
		f.Add(opens, seeds[(i+1)%len(seeds)], uint8(i))
		f.Add(opens, "Mon 06:00", uint8(i))
	}
	zones := []string{"UTC", "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Pacific/Apia"}
	f.Fuzz(func(t *testing.T, opensText, closesText string, pick uint8) {
		zone, err := LoadZone(zones[int(pick)%len(zones)])
		if err != nil {
			t.Fatal(err)
		}
		opens, opensErr := ParseMoment(opensText)
		closes, closesErr := ParseMoment(closesText)
		if opensErr != nil || closesErr != nil {
			return
		}
		source, err := Between(opens, closes, zone)
		if err != nil {
			return
		}
		calendar := &Calendar{Open: []Source{source}}
		from := time.Date(2027, time.March, 26, 12, 0, 0, 0, time.UTC)
		middle, until := from.Add(time.Duration(pick)*time.Hour), from.Add(11*day)
		whole := calendar.Spans(from, until)
		halves := Merge(append(calendar.Spans(from, middle), calendar.Spans(middle, until)...)...)
		if len(whole.Subtract(halves))+len(halves.Subtract(whole)) > 0 {
			t.Errorf("the range gives %v, and its halves give %v", whole, halves)
		}
		state := calendar.At(middle)
		if state.Open != whole.Contains(middle) {
			t.Errorf("at %s the window is open: %t, but its spans are %v", middle, state.Open, whole)
		}
		for _, edge := range []time.Time{state.Since, state.Until} {
			before := edge.Add(-time.Second)
			if around := calendar.Spans(before, edge.Add(time.Second)); !edge.IsZero() && around.Contains(before) == around.Contains(edge) {
				t.Errorf("at %s the state is %+v, but nothing changes at %s", middle, state, edge)
			}
		}
		if _, err := NextOf([]Moment{opens, closes}, middle, zone).In(zone).MarshalJSON(); err != nil {
			t.Error(err)
		}
	})
}
