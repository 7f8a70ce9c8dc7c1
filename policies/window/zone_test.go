package window

import (
	"strings"
	"testing"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

func TestAnAbbreviationNamesTheZonesThatItCanMean(t *testing.T) {
	for name, want := range map[string]string{
		"IST": "write Asia/Kolkata or Europe/Dublin or Asia/Jerusalem", "cest": "write Europe/Berlin or Europe/Paris", "EXT": "use an IANA name",
	} {
		if _, err := LoadZone(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
	for abbreviation, zones := range zonesByAbbreviation {
		for zone := range strings.FieldsSeq(zones) {
			if _, err := LoadZone(zone); err != nil {
				t.Errorf("%s: %s: %v", abbreviation, zone, err)
			}
		}
	}
}

func TestAHolidayHasLocalDates(t *testing.T) {
	for _, name := range []string{"Pacific/Auckland", "Europe/Berlin", "America/Los_Angeles"} {
		zone, _ := LoadZone(name)
		holidays, _ := CompileHolidays(&v1alpha1.Holidays{Dates: []string{"2027-12-24..2027-12-31", "2027-01-01"}}, zone, nil)
		first, last := holidays.Between(midnight(2027, time.June, 1), midnight(2028, time.June, 1))[0].Days(zone)
		got := first.Format(time.DateOnly) + " " + last.Format(time.DateOnly) + " " + holidays.LastListed().Format(time.DateOnly)
		if got != "2027-12-24 2027-12-31 2027-12-31" {
			t.Errorf("%s: got %s", name, got)
		}
	}
}
