package view

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/text"
)

const maxMessage = 600

// Rights say what a reader may see and do.
type Rights interface {
	SeesAll() bool
	Sees(namespace string) bool
	MayHold(namespace string) bool
	MayEnd(namespace string) bool
	// Load says that Sees is about to be asked about these.
	Load(namespaces []string)
}

// Reader is whom a page is for.
type Reader struct {
	Rights
	Name string
	Zone *time.Location
	Now  time.Time

	cluster *Cluster
}

// Reader returns one whose times are in the zone of now.
func (c *Cluster) Reader(rights Rights, name string, now time.Time) Reader {
	return Reader{rights, name, now.Location(), now, c}
}

// mention finds a namespace in a message of the evaluator: "namespace X", Kind/X/name, or a local schedule's or an override's X/name.
var mention = regexp.MustCompile(`\b[Nn]amespace "?([a-z0-9][a-z0-9-]*)` +
	`|\b[A-Z][A-Za-z0-9]*/([a-z0-9][a-z0-9-]*)/|\b(?:schedule|override) ([a-z0-9][a-z0-9-]*)/`)

// Tell returns one of turndown's own messages or, if it names a namespace that the reader may not see, the other words.
func (r Reader) Tell(message, instead string) string {
	if !r.SeesAll() {
		for _, found := range mention.FindAllStringSubmatch(message, -1) {
			// In "its namespace is excluded", the word after "namespace" is no name.
			if name := cmp.Or(found[1:]...); r.cluster.byName[name] != nil && !r.Sees(name) {
				return instead
			}
		}
	}
	return plain(message)
}

// Problem is something that is not as asked.
type Problem struct {
	Object, Message string
	Warning         bool
}

// problems leaves out what is of a namespace that the reader may not see, and the words about hooks, whose addresses are credentials.
func (r Reader) problems(all []v1alpha1.Problem, here string) (shown []Problem) {
	for _, problem := range all {
		namespace := evaluate.NamespaceOf(problem)
		if namespace != "" && !r.Sees(namespace) {
			continue
		}
		message := r.Tell(problem.Message, "the cause is in a namespace that you may not see: ask the platform team")
		if strings.HasPrefix(problem.Object, "Hook/") {
			message = "its last call failed: turndown status has the cause"
		} else if strings.Contains(problem.Message, "spec.hooks") {
			message = "a field that this page does not show is invalid: run turndown check on the file"
		}
		if problem.Object == "Namespace/"+here {
			problem.Object = ""
		} else if namespace != "" && namespace == here {
			problem.Object = strings.Replace(problem.Object, "/"+here+"/", "/", 1)
		}
		shown = append(shown, Problem{problem.Object, Sentence(message), problem.Warning})
	}
	return slices.Compact(shown)
}

func plain(s string) string { return text.Cut(text.Plain(s), maxMessage) }

// Sentence gives a message a capital and a full stop.
func Sentence(message string) string {
	if message == "" {
		return ""
	}
	first, size := utf8.DecodeRuneInString(message)
	if !strings.HasSuffix(message, ".") && !strings.HasSuffix(message, "?") && !strings.HasSuffix(message, "…") {
		message += "."
	}
	return string(unicode.ToUpper(first)) + message[size:]
}

// Moment is a time as its reader would say it. The zero Moment is never.
type Moment struct {
	// Text is like "tomorrow at 07:00", and Distance like "in 9 h".
	Text, Distance string
	// Machine is for the attribute datetime.
	Machine string
}

// At puts a time in the reader's zone.
func (r Reader) At(t time.Time) Moment {
	if t.IsZero() {
		return Moment{}
	}
	t = t.In(r.Zone)
	day := t.Format("Mon 2 Jan")
	switch days := int(date(t).Sub(date(r.Now.In(r.Zone))).Hours() / 24); {
	case days == 0:
		day = "today"
	case days == 1:
		day = "tomorrow"
	case days == -1:
		day = "yesterday"
	case days > 180 || days < -180:
		day = t.Format("2 Jan 2006")
	}
	distance := "in " + length(t.Sub(r.Now))
	if t.Before(r.Now) {
		distance = length(r.Now.Sub(t)) + " ago"
	}
	return Moment{day + " at " + t.Format("15:04"), distance, t.Format(time.RFC3339)}
}

// date is in UTC, where every day has 24 hours.
func date(t time.Time) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC)
}

func length(d time.Duration) string {
	switch minutes := int(d.Round(time.Minute).Minutes()); {
	case d < time.Minute:
		return "under a minute"
	case minutes < 60:
		return fmt.Sprintf("%d min", minutes)
	case minutes < 3*60 && minutes%60 != 0:
		return fmt.Sprintf("%d h %d min", minutes/60, minutes%60)
	case minutes < 48*60:
		return fmt.Sprintf("%d h", (minutes+30)/60)
	default:
		return fmt.Sprintf("%d days", (minutes+12*60)/(24*60))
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
