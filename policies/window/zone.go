package window

import (
	"cmp"
	_ "embed"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // decisions must not depend on the machine having zone files

	"github.com/turndown-gitops/turndown/policies/text"
)

const (
	day         = 24 * time.Hour
	useIANAName = ": use an IANA name, such as Europe/Berlin"
)

// zoneNames only feeds suggestions: Go can load the zone database but not list it.
//
//go:embed zones.txt
var zoneNames string

var loadedZones sync.Map

// LoadZone loads an IANA time zone. The empty name is UTC.
func LoadZone(name string) (*time.Location, error) {
	if zone, ok := loadedZones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	// The machine's own zone would differ between a review and the cluster, and so would another path to one of its files.
	if err != nil || name == "Local" || name == "localtime" || name != "" && path.Clean(name) != name {
		return nil, fmt.Errorf("unknown time zone%s", suggestZone(name))
	}
	loadedZones.Store(name, zone)
	return zone, nil
}

// zonesByCity goes by the last part of a name, in lower case.
var zonesByCity = sync.OnceValue(func() map[string]string {
	zones := map[string]string{}
	for _, name := range slices.Backward(strings.Fields(zoneNames)) {
		zones[strings.ToLower(path.Base(name))] = name
	}
	return zones
})

func suggestZone(name string) string {
	if zones := zonesByAbbreviation[strings.ToUpper(name)]; zones != "" {
		return ": an abbreviation is no zone's name, so write " + strings.ReplaceAll(zones, " ", " or ")
	}
	city := strings.ToLower(path.Base(strings.ReplaceAll(name, " ", "_")))
	if zone, found := zonesByCity()[city]; found {
		return text.Suggest(zone, []string{zone})
	}
	if len(name) <= 5 && name == strings.ToUpper(name) { // an abbreviation that is one letter off is another place
		return useIANAName
	}
	// To compare a name with every zone would take a millisecond.
	var alike []string
	for other, zone := range zonesByCity() {
		if other[0] == city[0] {
			alike = append(alike, zone)
		}
	}
	slices.Sort(alike)
	return cmp.Or(text.Suggest(name, alike), useIANAName)
}

// wallClock returns what a clock in zone shows at t, as a time in UTC, where
// every day has 24 hours.
func wallClock(t time.Time, zone *time.Location) time.Time {
	return t.UTC().Add(offset(t, zone))
}

// instant returns when a clock in zone shows wall. A time that the clock shows
// twice is the first, and one that it skips is the end of the gap.
func instant(wall time.Time, zone *time.Location) time.Time {
	before, after := offset(wall.Add(-day), zone), offset(wall.Add(day), zone)
	for _, candidate := range []time.Duration{before, after} {
		if t := wall.Add(-candidate); offset(t, zone) == candidate {
			return t
		}
	}
	gapEnd, _ := wall.Add(-before).In(zone).ZoneBounds()
	return gapEnd.UTC()
}

func offset(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}
