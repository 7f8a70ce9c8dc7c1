//go:build services

package window

import (
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/e2e/tools"
)

// The years that docs/holiday-sources.md vouches for. Move them on together with the second source's version.
const firstCheckedYear, lastCheckedYear = 2026, 2029

// secondSource prints the names of each region's public holidays by date. It leaves out the source's other
// categories: bank, government, optional and half days.
const secondSource = `
import holidays, json, sys
years = range(int(sys.argv[1]), int(sys.argv[2]) + 1)

def days(code):
    if code == "ECB":
        return holidays.financial_holidays("XECB", years=years, language="en_US")
    country, _, part = {"GB": "GB-ENG"}.get(code, code).partition("-")
    return holidays.country_holidays(country, subdiv=part or None, years=years, language="en_US")

json.dump({code: {str(day): name for day, name in days(code).items()} for code in sys.argv[3:]}, sys.stdout)
`

// keptOff names the holidays, as turndown calls them, that are off although the second source has no public holiday.
var keptOff = map[string][]string{
	// The source has substitute days only for each state. The test checks that all states have these.
	"AU": {"New Year's Day", "Christmas Day", "Boxing Day"},
	// The source calls it optional. Yasumi, like the library, has it for the whole canton.
	"CH-GR": {"Karfreitag"},
	// Off in practice, which is the source's category "de_facto".
	"SE": {"Midsommarafton", "Julafton", "Nyårsafton"},
}

// keptWorking names the second source's public holidays that turndown takes for working days.
var keptWorking = map[string][]string{
	"AR":     {"Bridge Public Holiday", "Maundy Thursday"},
	"AU-QLD": {"The Royal Queensland Show"},
	"BG":     {"Non-working day"},
	"BJ":     {"Eid al-Adha", "Eid al-Fitr", "Prophet's Birthday"},
	"CH-AG":  {"Labor Day", "Corpus Christi", "Assumption Day", "All Saints' Day", "Immaculate Conception"},
	"CH-GL":  {"Battle of Naefels"},
	"CH-LU":  {"Saint Berchtold's Day", "Easter Monday", "Whit Monday"},
	"CH-NE":  {"Corpus Christi"},
	"CH-ZH":  {"Saint Berchtold's Day"},
	"GR":     {"Labor Day (observed)"},
	"HU":     {"Day off (substituted"},
	"KE":     {"Eid-al-Fitr"},
	"MW":     {"Boxing Day (observed)"},
	"NL":     {"Good Friday"},
	"RS":     {"Labor Day (observed)"},
	"TH":     {"Makha Bucha", "Visakha Bucha", "Asarnha Bucha", "Buddhist Lent Day", "National Labor Day", "Bridge Public Holiday", "New Year's Eve (in lieu)"},
}

func TestServicesRegionsAgainstASecondSource(t *testing.T) {
	g := NewWithT(t)
	python, err := tools.Find(t.Context(), tools.HolidaysPython)
	g.Expect(err).NotTo(HaveOccurred())
	codes := slices.Sorted(maps.Keys(regions()))
	// -I keeps out a copy of the package in the user's own folders.
	cmd := exec.CommandContext(t.Context(), python, append([]string{"-I", "-c", secondSource, fmt.Sprint(firstCheckedYear), fmt.Sprint(lastCheckedYear)}, codes...)...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	g.Expect(err).NotTo(HaveOccurred())
	var theirs map[string]map[string]string
	g.Expect(json.Unmarshal(out, &theirs)).To(Succeed())
	g.Expect(theirs).To(HaveLen(len(codes)))

	from := time.Date(firstCheckedYear, time.January, 1, 0, 0, 0, 0, time.UTC)
	until := from.AddDate(lastCheckedYear-firstCheckedYear+1, 0, 0)
	for _, code := range codes {
		ours := map[string]string{}
		for _, holiday := range (&Holidays{zone: time.UTC, public: regions()[code]}).Between(from, until) {
			ours[holiday.Span.From.Format(time.DateOnly)] = holiday.Name
		}
		for _, problem := range unexplained(ours, theirs[code], keptOff[code]) {
			t.Errorf("%s: off only in turndown: %s", code, problem)
		}
		for _, problem := range unexplained(theirs[code], ours, keptWorking[code]) {
			t.Errorf("%s: off only in the second source: %s", code, problem)
		}
		for _, part := range subdivisions(regions(), code) {
			for _, problem := range unexplained(ours, theirs[part], nil) {
				t.Errorf("%s: off, but worked in %s: %s", code, part, problem)
			}
		}
	}
}

// unexplained lists the days that other lacks and whose names start with none of known, and the entries of known
// that explain no day. Weekends are left out: the sources differ in whether a holiday that moves stays on one too.
func unexplained(days, other map[string]string, known []string) (problems []string) {
	used := map[string]bool{}
	for _, text := range slices.Sorted(maps.Keys(days)) {
		date, _ := time.Parse(time.DateOnly, text)
		if other[text] != "" || date.Weekday() == time.Saturday || date.Weekday() == time.Sunday {
			continue
		}
		if i := slices.IndexFunc(known, func(name string) bool { return strings.HasPrefix(days[text], name) }); i >= 0 {
			used[known[i]] = true
		} else {
			problems = append(problems, text+" "+days[text])
		}
	}
	for _, name := range known {
		if !used[name] {
			problems = append(problems, name+" is listed as a difference, but the sources agree")
		}
	}
	return problems
}
