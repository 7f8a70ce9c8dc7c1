package ics

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

// monthly writes a calendar whose first event is on 5 January, its second on 5 February, and so on.
func monthly(events ...string) string {
	var dated []string
	for i, event := range events {
		dated = append(dated, fmt.Sprintf("UID:%d|DTSTAMP:2026010%dT000000Z|DTSTART;VALUE=DATE:2027%02d05|SUMMARY:%s", i, i%2+1, i+1, event))
	}
	return calendar("", dated...)
}

var american = []string{
	`New Year|DESCRIPTION:Federal Holiday\nThe first day of the year.`,
	`Labor Day|DESCRIPTION:Federal Holiday - It honors those who work, and it marks the end of the summer.`,
	`Lee Day|DESCRIPTION:State Holiday. It is kept in a few states, whose offices close for the day.`,
	`Texas Day|DESCRIPTION:State holiday in Texas`,
	`Pi Day|DESCRIPTION:Observance: people eat pies and talk about circles for much of the day.`,
	`Equinox|DESCRIPTION:Season\nDay and night are of one length.`,
}

func TestEventsOfSeveralKinds(t *testing.T) {
	for name, c := range map[string]struct {
		events  []string
		options Options
		// want has the months of the days off.
		want string
	}{
		"by how descriptions begin": {american, Options{}, "01 02"},
		"with a region":             {american, Options{Regions: []string{"Texas"}}, "01 02 04"},
		"with a kind":               {american, Options{Kinds: []string{"state holiday"}}, "01 02 03"},
		"only some states' days":    {american[2:3], Options{}, ""},
		"in an unknown language": {[]string{
			"A|DESCRIPTION:Vapaapäivä. Yksi", "B|DESCRIPTION:Vapaapäivä. Kaksi", "C|DESCRIPTION:Liputuspäivä. Kolme",
		}, Options{}, ""},
		"by category":            {[]string{"A|CATEGORIES:Holidays", "B|CATEGORIES:Birthdays", "C"}, Options{}, "01"},
		"by a category of one's": {[]string{"A|CATEGORIES:Frei", "B|CATEGORIES:Fest"}, Options{Only: []string{"frei"}}, "01"},
		"by a program's own field": {[]string{
			"A|X-APPLE-SPECIAL-DAY:WORK-HOLIDAY", "A|X-APPLE-SPECIAL-DAY:ALTERNATE-WORKDAY", "B",
		}, Options{}, "01"},
		"by colour":             {[]string{"A|COLOR:red", "B|COLOR:red", "C|COLOR:blue"}, Options{}, ""},
		"by a field's absence":  {[]string{"A", "B", "C|LOCATION:Hall"}, Options{Kinds: []string{"no location"}}, "01 02"},
		"less the odd kind":     {[]string{"A", "B", "Party|LOCATION:Hall"}, Options{Exclude: []string{"party"}}, "01 02"},
		"a kind keeps its mark": {[]string{"A|COLOR:red", "B (half day)|COLOR:red", "C|COLOR:red", "D"}, Options{Kinds: []string{"red"}}, "01 03"},
		"by a tag in the name":  {[]string{"A (työpäivä)", "B (työpäivä)", "C", "D (observed)", "E (observed)"}, Options{}, "03 04 05"},
		"by a name that recurs": {[]string{"Lyhyt päivä", "Vappu", "Lyhyt päivä", "Joulu", "Lyhyt päivä"}, Options{}, "02 04"},
		"at work, or shortened": {[]string{
			"春节 补班", "国庆节（班）", "春节（休）", "Сокращённый день", "Рабочая суббота", "Нерабочий день", "Áthelyezett munkanap", "Arbeitsfreier Tag",
		}, Options{}, "03 06 08"},
		"notes are no kinds": {[]string{
			"New Year|DESCRIPTION:Offices reopen on Monday", "Easter|DESCRIPTION:Ask your manager about on-call", "May Day", "Christmas",
		}, Options{}, "01 02 03 04"},
		"nor is one for all": {[]string{"A|CATEGORIES:Firma|TRANSP:OPAQUE", "B|CATEGORIES:Firma|TRANSP:OPAQUE|SEQUENCE:2"}, Options{}, "01 02"},
	} {
		result, err := run(monthly(c.events...), c.options)
		NewWithT(t).Expect(err).NotTo(HaveOccurred(), name)
		if got := strings.NewReplacer("2027-", "", "-05", "").Replace(strings.Join(result.Holidays.Dates, " ")); got != c.want {
			t.Errorf("%s: the days off are in the months %q, want %q\n%s", name, got, c.want, result.Notes())
		}
	}
}

func TestTheKindsAreNamed(t *testing.T) {
	g := NewWithT(t)
	result, err := run(monthly(american...), Options{})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(result.Notes()).To(And(
		ContainSubstring(`DESCRIPTION "Federal Holiday": 2 events, days off`), ContainSubstring(`DESCRIPTION "Season": 1 event`),
		ContainSubstring("--kind"), ContainSubstring("Lee Day: 2027-03-05"),
	))
	_, err = run(monthly(american...), Options{Kinds: []string{"Seasons"}})
	g.Expect(err).To(MatchError(ContainSubstring(`--kind "Seasons" matches no event`)))
}
