package web

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/turndown-gitops/turndown/cmd/turndown/web/signin"
	"github.com/turndown-gitops/turndown/cmd/turndown/web/view"
	"github.com/turndown-gitops/turndown/policies/text"
)

const (
	maxReason = 1024
	maxHold   = 366 * 24 * time.Hour
)

// A mistake is an error in whole sentences, for the reader.
type mistake string

func (m mistake) Error() string { return string(m) }

// form is an offer with its fields, as they are at first or as they were filled in.
type form struct {
	view.Offer
	Back               string
	For, Until, Reason string
}

func formOf(v visit) form {
	return form{
		Back: signin.LocalPath(v.PostFormValue("back")), For: cmp.Or(v.PostFormValue("for"), view.DefaultLength.String()),
		Until: strings.TrimSpace(v.PostFormValue("until")), Reason: strings.TrimSpace(text.Plain(v.PostFormValue("reason"))),
	}
}

// untilLayouts are what a datetime-local field sends, and what people type where a browser has none.
var untilLayouts = []string{"2006-01-02T15:04", "2006-01-02T15:04:05", "2006-01-02 15:04"}

// end returns when the hold ends, if a length counts from the given time. Zero leaves that to its schedule.
func (f form) end(v visit, from time.Time) (time.Time, error) {
	switch duration, err := time.ParseDuration(f.For); {
	case utf8.RuneCountInString(f.Reason) > maxReason:
		return time.Time{}, mistake(fmt.Sprintf("The reason is longer than %d characters. Shorten it.", maxReason))
	case f.Until != "":
		return parseUntil(f.Until, time.Now().In(v.zone))
	case f.For == view.UntilChange:
		return v.state.Cluster.NextWake(v.PathValue("name")), nil
	case err != nil || duration < time.Minute || time.Until(from.Add(duration)) > 2*maxHold:
		return time.Time{}, mistake("Choose one of the times, or give another.")
	default:
		return from.Add(duration).Round(time.Second), nil
	}
}

func parseUntil(typed string, now time.Time) (time.Time, error) {
	for _, layout := range untilLayouts {
		switch until, err := time.ParseInLocation(layout, typed, now.Location()); {
		case err != nil:
		case !until.After(now):
			return time.Time{}, mistake("That time has passed. It is " + now.Format("Mon 2 Jan 15:04") + " in " + now.Location().String() + ".")
		case until.Sub(now) > maxHold:
			return time.Time{}, mistake("That time is more than a year away. Check the year.")
		default:
			return until, nil
		}
	}
	return time.Time{}, mistake("That is not a date with a time. Write it as 2027-01-31 18:00.")
}
