package window

import (
	_ "embed"
	"fmt"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // decisions must not depend on the machine having zone files

	"github.com/turndown-gitops/turndown/internal/text"
)

const day = 24 * time.Hour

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
	// The machine's own zone would differ between a review and the cluster.
	if err != nil || name == "Local" || name == "localtime" {
		return nil, fmt.Errorf("unknown time zone%s", suggestZone(name))
	}
	loadedZones.Store(name, zone)
	return zone, nil
}

func suggestZone(name string) string {
	names := strings.Fields(zoneNames)
	city := "/" + strings.ToLower(strings.ReplaceAll(name, " ", "_"))
	for _, candidate := range names {
		if strings.HasSuffix(strings.ToLower(candidate), city) {
			return text.Suggest(candidate, []string{candidate})
		}
	}
	if suggestion := text.Suggest(name, names); suggestion != "" {
		return suggestion
	}
	return ": use an IANA name, such as Europe/Berlin"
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
