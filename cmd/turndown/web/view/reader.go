package view

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/turndown-gitops/turndown/policies/cause"
	"github.com/turndown-gitops/turndown/policies/text"
)

const (
	maxMessage = 1000
	maxListed  = 3
)

// Rights say what a reader may see and do.
type Rights interface {
	cause.Reader
	SeesAllSavings() bool
	MayHold(namespace string) bool
	MayEnd(namespace string) bool
	// Load says that Sees is about to be asked about these, and LoadHolds that MayHold is.
	Load(namespaces []string)
	LoadHolds(namespaces []string)
}

// Reader is whom a page is for.
type Reader struct {
	Rights
	Name string
	// Now is in the reader's zone.
	Now time.Time
}

func plain(s string) string { return text.Cut(text.Plain(s), maxMessage) }

func capital(words string) string {
	first, size := utf8.DecodeRuneInString(words)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + words[size:]
}

// phrase is a sentence that stands alone, as a heading does.
func phrase(sentence string) string { return plain(strings.TrimSuffix(sentence, ".")) }

func quoted(words string) string {
	if words == "" {
		return ""
	}
	return "“" + plain(words) + "”"
}

// Sentences joins those that are not empty.
func Sentences(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(s string) bool { return s == "" }), " ")
}

// listed is like "a, b, c and 4 more".
func listed(names []string) string {
	if len(names) > maxListed {
		names = append(names[:maxListed:maxListed], fmt.Sprint(len(names)-maxListed, " more"))
	}
	if len(names) < 2 {
		return strings.Join(names, "")
	}
	return strings.Join(names[:len(names)-1], ", ") + " and " + names[len(names)-1]
}

// Moment is a time as its reader would say it. The zero Moment is never.
type Moment struct {
	// Text is like "tomorrow at 07:00", and Distance, for a time to come, like "in 9 hours".
	Text, Distance string
	// Machine is for the attribute datetime.
	Machine string
}

// At puts a time in the reader's zone.
func (r Reader) At(t time.Time) Moment {
	if t.IsZero() {
		return Moment{}
	}
	t = t.In(r.Now.Location())
	day := t.Format("Mon 2 Jan")
	switch days := int(date(t).Sub(date(r.Now)).Hours() / 24); {
	case days == 0:
		day = "today"
	case days == 1:
		day = "tomorrow"
	case days == -1:
		day = "yesterday"
	case days > 180 || days < -180:
		day = t.Format("2 Jan 2006")
	}
	ahead := t.Sub(r.Now)
	if ahead > 48*time.Hour {
		ahead = ahead.Round(24 * time.Hour)
	} else if ahead > 2*time.Hour {
		ahead = ahead.Round(time.Hour)
	}
	return Moment{day + " at " + t.Format("15:04"), "in " + Length(ahead), t.Format(time.RFC3339)}
}

// Clock is the shortest way to say an end that leaves no doubt: "08:17", "Mon 08:17" or "12 Mar 08:17".
func (r Reader) Clock(t time.Time) string {
	layout := "2 Jan 2006"
	switch ahead := t.Sub(r.Now); {
	case ahead < 16*time.Hour:
		layout = "15:04"
	case ahead < 6*24*time.Hour:
		layout = "Mon 15:04"
	case ahead < 180*24*time.Hour:
		layout = "2 Jan 15:04"
	}
	return t.In(r.Now.Location()).Format(layout)
}

// date is in UTC, where every day has 24 hours.
func date(t time.Time) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC)
}

// Length is a duration in words, to the minute.
func Length(d time.Duration) string {
	switch minutes := int(d.Round(time.Minute).Minutes()); {
	case d < time.Minute:
		return "under a minute"
	case minutes < 60:
		return text.Count(minutes, "minute")
	case minutes%60 != 0:
		return text.Count(minutes/60, "hour") + " " + text.Count(minutes%60, "minute")
	case minutes < 48*60 || minutes%(24*60) != 0:
		return text.Count(minutes/60, "hour")
	default:
		return text.Count(minutes/(24*60), "day")
	}
}

// lengthOf is Length for a duration from a spec or a status, and counts seconds too. It is empty for what is none.
func lengthOf(written string) string {
	switch d, err := time.ParseDuration(written); {
	case err != nil:
		return ""
	case d < time.Minute:
		return text.Count(int(d.Round(time.Second).Seconds()), "second")
	default:
		return Length(d)
	}
}

// pageSize keeps a list quick to send and to read.
const pageSize = 50

// Paging says which part of a list a page has. Previous and Next are 0 where there is none.
type Paging struct{ First, Last, Total, Previous, Next int }

func paginate[T any](all []T, number int) ([]T, Paging) {
	pages := (len(all) + pageSize - 1) / pageSize
	number = max(1, min(number, pages))
	p := Paging{First: (number-1)*pageSize + 1, Last: min(len(all), number*pageSize), Total: len(all), Previous: number - 1}
	if number < pages {
		p.Next = number + 1
	}
	return all[p.First-1 : p.Last], p
}
