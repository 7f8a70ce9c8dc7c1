package web

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/turndown-gitops/turndown/cmd/turndown/web/view"
)

const (
	defaultLength = "2h"
	// untilChange is the length that lasts until the next scheduled change.
	untilChange = "change"
	maxReason   = 1024
	maxHold     = 366 * 24 * time.Hour
)

type length struct{ Value, Label string }

var lengths = []length{
	{"30m", "30 minutes"}, {"1h", "1 hour"}, {defaultLength, "2 hours"}, {"4h", "4 hours"}, {"8h", "8 hours"}, {"24h", "24 hours"},
	{untilChange, "Until the next scheduled change"},
}

// holdForm is the form that wakes a namespace or puts it to sleep, as it is offered or as it was filled in.
type holdForm struct {
	view.Summary
	Back               string
	For, Until, Reason string
}

// untilLayouts are what a datetime-local field sends, and what people type where a browser has none.
var untilLayouts = []string{"2006-01-02T15:04", "2006-01-02T15:04:05", "2006-01-02 15:04"}

// end returns when the hold ends, if it starts to count at from. Zero means at the next scheduled change.
func (f holdForm) end(from time.Time, zone *time.Location) (time.Time, error) {
	if utf8.RuneCountInString(f.Reason) > maxReason {
		return time.Time{}, fmt.Errorf("the reason is longer than %d characters: shorten it", maxReason)
	}
	if typed := strings.TrimSpace(f.Until); typed != "" {
		return parseUntil(typed, from, zone)
	}
	if f.For == untilChange {
		return time.Time{}, nil
	}
	duration, err := time.ParseDuration(f.For)
	if err != nil || duration < time.Minute || duration > maxHold {
		return time.Time{}, errors.New("choose a length from the list, or give an end")
	}
	return from.Add(duration).Round(time.Second), nil
}

func parseUntil(typed string, from time.Time, zone *time.Location) (time.Time, error) {
	for _, layout := range untilLayouts {
		switch until, err := time.ParseInLocation(layout, typed, zone); {
		case err != nil:
		case !until.After(from):
			return time.Time{}, fmt.Errorf("the end must be after %s, in the time zone %s", from.In(zone).Format("Mon 2 Jan 15:04"), zone)
		case until.Sub(from) > maxHold:
			return time.Time{}, errors.New("the end is more than a year away: check the year")
		default:
			return until, nil
		}
	}
	return time.Time{}, errors.New("the end is not a date with a time: write it as 2027-01-31 18:00")
}
