package ics

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// calendar writes a file with a header and events, in each of which "|" separates the lines.
func calendar(header string, events ...string) string {
	lines := []string{"BEGIN:VCALENDAR|VERSION:2.0", header}
	for _, event := range events {
		lines = append(lines, "BEGIN:VEVENT", event, "END:VEVENT")
	}
	return strings.NewReplacer("||", "\r\n", "|", "\r\n").Replace(strings.Join(lines, "|") + "|END:VCALENDAR|")
}

// run imports the years 2027 and 2028.
func run(file string, options Options) (*Result, error) {
	options.From, options.Until = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(2028, 12, 31, 0, 0, 0, 0, time.UTC)
	return Import(strings.NewReader(file), options)
}

// summary gives the dates, and then the reasons for what was left out.
func summary(t *testing.T, file string, options Options) string {
	t.Helper()
	result, err := run(file, options)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	parts := result.Holidays.Dates
	for _, event := range result.LeftOut {
		NewWithT(t).Expect(headings).To(HaveKey(reason(event.Reason)))
		parts = append(parts, event.Reason)
	}
	return strings.Join(parts, " ")
}

const (
	allDay = "|X-MICROSOFT-CDO-ALLDAYEVENT:TRUE"
	india  = `;TZID="India Standard Time":`
	may3   = "UID:a|SUMMARY:Closed|DTSTART;VALUE=DATE:20270503"
)

func TestDaysOfAnEvent(t *testing.T) {
	for name, c := range map[string]struct{ header, event, want string }{
		"exclusive end":      {"", may3 + "|DTEND;VALUE=DATE:20270504", "2027-05-03"},
		"several days":       {"", may3 + "|DTEND;VALUE=DATE:20270506", "2027-05-03..2027-05-05"},
		"no end":             {"", may3, "2027-05-03"},
		"end equal to start": {"", may3 + "|DTEND;VALUE=DATE:20270503", "2027-05-03"},
		"duration":           {"", may3 + "|DURATION:P1W", "2027-05-03..2027-05-09"},
		"cut to the range":   {"", "DTSTART:20261224|DTEND:20270104", "2027-01-01..2027-01-03"},
		"past":               {"", "DTSTART:20261231", ""},
		"too long":           {"", may3 + "|DTEND:20270604", "tooLong"},
		"an alarm's fields":  {"", may3 + "|BEGIN:VALARM|DURATION:P3D|DESCRIPTION:Observance|END:VALARM", "2027-05-03"},
		"cancelled":          {"", may3 + "|STATUS:CANCELLED", "cancelled"},
		"renamed cancelled":  {"", "SUMMARY:Canceled: Closed|DTSTART:20270503", "cancelled"},
		"a cancellation":     {"METHOD:CANCEL", may3, "cancelled"},
		"tentative":          {"", may3 + "|STATUS:TENTATIVE", "tentative"},
		"half day":           {"", "SUMMARY:Eve (Half-day)|DTSTART:20270503", "halfDay"},
		"optional":           {"", may3 + "|CATEGORIES:Restricted Holiday", "optional"},
		"non-working day":    {"", "SUMMARY:Non-working day|DTSTART:20270503", "2027-05-03"},

		"Windows zone":            {"", "DTSTART" + india + "20270126T000000|DTEND" + india + "20270127T000000" + allDay, "2027-01-26"},
		"another zone's midnight": {"X-WR-TIMEZONE:America/New_York", "DTSTART" + india + "20270126T000000|DTEND" + india + "20270127T000000", "2027-01-26"},
		"made-up zone":            {"", "DTSTART;TZID=Customized Time Zone:20270126T000000|DTEND;TZID=Customized Time Zone:20270128T000000", "2027-01-26..2027-01-27"},
		"to the last minute":      {"", "DTSTART:20270126T000000|DTEND:20270126T235900", "2027-01-26"},
		"UTC, flagged, east":      {"", "DTSTART:20270125T183000Z|DTEND:20270126T183000Z" + allDay, "2027-01-26"},
		"UTC, flagged, west":      {"", "DTSTART:20270126T080000Z|DTEND:20270127T080000Z" + allDay, "2027-01-26"},
		"UTC, flagged, elsewhere": {"X-WR-TIMEZONE:America/Los_Angeles", "DTSTART:20270125T130000Z|DTEND:20270126T130000Z" + allDay, "2027-01-26"},
		"UTC, a day of 23 hours":  {"X-WR-TIMEZONE:Europe/Berlin", "DTSTART:20270327T230000Z|DTEND:20270328T220000Z", "2027-03-28"},
		"UTC, with a VTIMEZONE":   {"BEGIN:VTIMEZONE|TZID:New Zealand Standard Time|END:VTIMEZONE", "DTSTART:20270205T110000Z|DTEND:20270206T110000Z", "2027-02-06"},
		"UTC and no zone":         {"", "DTSTART:20270125T183000Z|DTEND:20270126T183000Z", "unknownZone"},
		"a meeting":               {"", "DTSTART:20270126T090000|DTEND:20270126T100000|RRULE:FREQ=HOURLY", "partOfDay"},
		"a conference":            {"", "DTSTART:20270126T090000|DTEND:20270129T170000", "partOfDay"},
		"a moment at midnight":    {"", "DTSTART:20270126T000000", "partOfDay"},

		"yearly since long":   {"", "DTSTART:19991224|DTEND:19991227|RRULE:FREQ=YEARLY", "2027-12-24..2027-12-26 2028-12-24..2028-12-26"},
		"from Outlook's 1601": {"", "DTSTART:16010501|RRULE:FREQ=YEARLY", "2027-05-01 2028-05-01"},
		"leap day":            {"", "DTSTART:20240229|RRULE:FREQ=YEARLY", "2028-02-29"},
		"fourth Thursday":     {"", "DTSTART:20261126|RRULE:FREQ=YEARLY;BYDAY=TH;BYMONTH=11;BYSETPOS=4", "2027-11-25 2028-11-23"},
		"count":               {"", may3 + "|RRULE:FREQ=WEEKLY;COUNT=2;", "2027-05-03 2027-05-10"},
		"exceptions":          {"", may3 + "|RRULE:FREQ=DAILY;COUNT=5|EXDATE;VALUE=DATE:20270503,20270505|EXDATE:20270506T000000Z|RDATE:20270601", "2027-05-04 2027-05-07 2027-06-01"},
		"until a date":        {"", may3 + "|RRULE:FREQ=DAILY;UNTIL=20270504", "2027-05-03 2027-05-04"},
		"until, in the west":  {"X-WR-TIMEZONE:America/New_York", may3 + "|RRULE:FREQ=DAILY;UNTIL=20270505T035959Z", "2027-05-03 2027-05-04"},
		"until, no zone":      {"", may3 + "|RRULE:FREQ=DAILY;UNTIL=20270505T035959Z", "2027-05-03 2027-05-04"},
		"until, from Outlook": {"", may3 + "|RRULE:FREQ=DAILY;UNTIL=20270503T220000Z", "2027-05-03 2027-05-04"},
		"until a day's end":   {"X-WR-TIMEZONE:Asia/Tokyo", may3 + "|RRULE:FREQ=DAILY;UNTIL=20270504T235959Z", "2027-05-03 2027-05-04"},
		"exception in UTC":    {"", "DTSTART" + india + "20270126T000000|DURATION:PT24H|RRULE:FREQ=YEARLY|EXDATE:20280125T183000Z", "2027-01-26"},
		"a rule in UTC":       {"", "DTSTART:20270125T183000Z|DURATION:P1D|RRULE:FREQ=WEEKLY;BYDAY=MO;COUNT=2" + allDay, "2027-01-26 2027-02-02"},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(summary(t, calendar(c.header, c.event), Options{})).To(Equal(c.want))
		})
	}
}

func TestChangesToASeries(t *testing.T) {
	const weekly, second = may3 + "|RRULE:FREQ=WEEKLY;COUNT=3", "UID:a|RECURRENCE-ID" + india + "20270510T000000"
	for change, want := range map[string]string{
		second + "|DTSTART:20270511":                                        "2027-05-03 2027-05-11 2027-05-17",
		second + "|DTSTART:20270510|STATUS:CANCELLED":                       "2027-05-03 2027-05-17 cancelled",
		second + "|DTSTART:20270510T120000|DTEND:20270510T180000":           "2027-05-03 2027-05-17 partOfDay",
		"UID:a|RECURRENCE-ID;RANGE=THISANDFUTURE:20270510|DTSTART:20270511": "2027-05-03 2027-05-11 changedSeries",
		"UID:a|SEQUENCE:1|DTSTART:20270601":                                 "2027-06-01",
		"UID:b|RECURRENCE-ID:20270510|DTSTART:20270511":                     "2027-05-03 2027-05-10 2027-05-11 2027-05-17",
	} {
		NewWithT(t).Expect(summary(t, calendar("", weekly, change), Options{})).To(Equal(want), change)
		NewWithT(t).Expect(summary(t, calendar("", change, weekly), Options{})).To(Equal(want), change)
	}
	NewWithT(t).Expect(summary(t, calendar("", weekly+"|STATUS:CANCELLED", second+"|DTSTART:20270511"), Options{})).To(Equal("cancelled"))
}

func TestCountryCalendar(t *testing.T) {
	var events []string
	for i, event := range []string{
		`National Day|DESCRIPTION:Public holiday`,
		`Holi|DESCRIPTION:Observance\nTo hide observances\, go to Google Calendar Settings > Holidays in India`,
		`Harvest (regional holiday)|DESCRIPTION:Public holiday in Lower Saxony\, Bav| aria`,
		`New Moon (tentative)|DESCRIPTION:Public holiday\nDate is tentative and may change.`,
		`Eve|DESCRIPTION:Public holiday\nThis is a half-day holiday.`,
		`Fête|DESCRIPTION:Jour férié`,
		`Fête locale|DESCRIPTION:Jour férié en Alsace`,
		`Tag|DESCRIPTION:Gesetzlicher Feiertag`,
		`Not described`,
	} {
		events = append(events, fmt.Sprintf("UID:2027030%d_x@google.com|DTSTART;VALUE=DATE:2027030%[1]d|SUMMARY:%s", i+1, event))
	}
	for want, options := range map[string]Options{
		"01 08":    {},
		"01 03 08": {Regions: []string{"bavaria"}},
		"01 02 08": {Include: []string{"holi"}},
		"01 06 08": {Include: []string{"Jour férié"}},
		"08":       {Exclude: []string{"national"}, Include: []string{"National Day"}},
		"01 05":    {Only: []string{"national"}, Include: []string{"eve"}},
	} {
		result, err := run(calendar("", events...), options)
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		NewWithT(t).Expect(strings.ReplaceAll(strings.Join(result.Holidays.Dates, " "), "2027-03-", "")).To(Equal(want))
		NewWithT(t).Expect(result.LeftOut).To(HaveLen(len(events) - len(result.Holidays.Dates)))
	}
	_, err := run(calendar("", events...), Options{Regions: []string{"Saxony"}})
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("the calendar names Bavaria, Lower Saxony")))
	_, err = run(calendar("", events...), Options{Exclude: []string{"Natonal"}})
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring(`--exclude "Natonal" matches no event`)))
}

func TestFilesAsTheyAreSaved(t *testing.T) {
	g := NewWithT(t)
	clean := calendar("", "SUMMARY:Fête|DTSTART;VALUE=DATE:20270503|DTEND;VALUE=DATE:20270505")
	want, err := run(clean, Options{})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(want.Names).To(Equal(map[string][]string{"2027-05-03..2027-05-04": {"Fête"}}))
	files := []string{
		"\uFEFF" + clean, "\n" + clean + "\n\n", strings.TrimSpace(clean),
		strings.ReplaceAll(clean, "\r\n", "\n"), strings.ReplaceAll(clean, "\r\n", "\r"), strings.ReplaceAll(clean, "\r\n", " \r\n\r\n"),
		strings.ReplaceAll(clean, "ê", "\xc3\r\n\t\xaa"), strings.ReplaceAll(clean, "0505", "05\r\n 05"),
		strings.ReplaceAll(strings.ToLower(clean), "fête", "Fête"),
		strings.ReplaceAll(clean, "SUMMARY:", "ORGANIZER;CN=A \"B\" C:mailto:a@example.com\r\nSUMMARY;LANGUAGE=fr:"),
	}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		file, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		g.Expect(err).NotTo(HaveOccurred())
		files = append(files, file)
	}
	for _, file := range files {
		g.Expect(run(file, Options{})).To(Equal(want), "%q", file)
	}
}

func TestRefusals(t *testing.T) {
	many := func(n int, event string) string {
		return calendar("", strings.Split(strings.Repeat(event+"\n", n-1)+event, "\n")...)
	}
	whole := calendar("", may3)
	for want, file := range map[string]string{
		"not an iCalendar":         "Subject,Start Date\nClosed,5/3/2027\n",
		"is empty":                 "",
		"ZIP archive":              "PK\x03\x04",
		"cut short":                strings.TrimSuffix(whole, "END:VCALENDAR\r\n"),
		"several calendars":        whole + whole,
		`at the line "lost fold"`:  calendar("", may3+"|lost fold"),
		`"20270230" is not a date`: calendar("", "DTSTART:20270230"),
		"needs one DTSTART":        calendar("", "SUMMARY:a"),
		"ends before it starts":    calendar("", may3+"|DTEND:20270502"),
		`event "Closed": EXDATE`:   calendar("", may3+"|RRULE:FREQ=YEARLY|EXDATE:soon"),
		"--time-zone":              calendar("", "DTSTART:20270205T110000Z|DURATION:P1D"+allDay),
		"could be one off":         calendar("", "DTSTART:20270125T183000Z|DURATION:P1D|RRULE:FREQ=WEEKLY;BYDAY=TU"+allDay),
		"EXRULE":                   calendar("", may3+"|RRULE:FREQ=DAILY|EXRULE:FREQ=WEEKLY"),
		"more often than daily":    calendar("", may3+"|RRULE:FREQ=SECONDLY"),
		"is not supported":         calendar("", may3+"|RRULE:FREQ=MONTHLY;BYDAY=53MO"),
		"no day matches":           many(1000, may3+"|RRULE:FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30"),
		"larger than 10 MiB":       whole + strings.Repeat("\n", maxBytes),
		"more than 20000 events":   many(maxEvents+1, may3),
		"more than 500000 times":   many(4, "DTSTART:16010101|RRULE:FREQ=DAILY"),
		"more than 2000 holidays":  calendar("", "DTSTART:20270101|RRULE:FREQ=DAILY", "DTSTART:20270101|DURATION:P2D|RRULE:FREQ=DAILY", "DTSTART:20270101|DURATION:P3D|RRULE:FREQ=DAILY"),
	} {
		_, err := run(file, Options{})
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)))
	}
	broken := calendar("", may3, "SUMMARY:Broken|DTSTART:soon")
	NewWithT(t).Expect(summary(t, broken, Options{Exclude: []string{"broken"}})).To(Equal("2027-05-03 excluded"))
}

func TestNamesStayComments(t *testing.T) {
	piece := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{`\n    - "2027-06-01"`, `\nregions: [US]`, "\u0085", "\u2028", "\uFFFE", "\uFEFF", "\x1b[2J", "\xe9"}))
	rapid.Check(t, func(t *rapid.T) {
		g := NewWithT(t)
		name := strings.NewReplacer("\r", "", "\n", `\n`, "|", "").Replace(strings.Join(rapid.SliceOf(piece).Draw(t, "name"), ""))
		result, err := run(calendar("", "DTSTART:20270503|SUMMARY:Closed "+name), Options{Include: []string{"Closed"}})
		g.Expect(err).NotTo(HaveOccurred())
		var out strings.Builder
		g.Expect(result.WriteYAML(&out)).To(Succeed())
		var spec struct{ Holidays *v1alpha1.Holidays }
		g.Expect(yaml.UnmarshalStrict([]byte(out.String()), &spec)).To(Succeed())
		g.Expect(spec.Holidays).To(Equal(&v1alpha1.Holidays{Dates: []string{"2027-05-03"}}))
	})
}
