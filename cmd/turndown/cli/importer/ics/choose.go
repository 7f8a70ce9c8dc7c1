package ics

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/turndown-gitops/turndown/policies/text"
)

// A reason says why an event is not a day off.
type reason string

const (
	cancelled     reason = "cancelled"
	excluded      reason = "excluded"
	partOfDay     reason = "partOfDay"
	unknownZone   reason = "unknownZone"
	changedSeries reason = "changedSeries"
	observance    reason = "observance"
	regional      reason = "regional"
	tentative     reason = "tentative"
	halfDay       reason = "halfDay"
	optional      reason = "optional"
	unknownKind   reason = "unknownKind"
	doubtfulKind  reason = "doubtfulKind"
	tooLong       reason = "tooLong"
)

// headings follow the words "Left out".
var headings = map[reason]string{
	cancelled:     "as cancelled",
	excluded:      "by --only or --exclude",
	partOfDay:     "because they do not run from midnight to midnight",
	unknownZone:   "because their times are in UTC and the calendar names no zone (give --time-zone)",
	changedSeries: "from the occurrence on at which the rest of the series was changed (add those days yourself)",
	observance:    "as observances, on which people work (take one with --include)",
	regional:      "as holidays of only some regions (name yours with --region, or take one with --include)",
	tentative:     "because the date is tentative (take one with --include)",
	halfDay:       "as half days (take one with --include)",
	optional:      "as optional days off or working days (take one with --include)",
	unknownKind: "because the description is not known to mean a public holiday (give the one that does to --include, " +
		"or export the calendar in English)",
	doubtfulKind: "because their kind is not known to be a day off (take a kind with --kind, or one event with --include)",
	tooLong:      fmt.Sprintf("because they last more than %d days (take one with --include)", maxHoliday/day),
}

// marks are what a calendar says about the kind of a day.
type marks struct {
	public bool
	// regions is set for a holiday of only those.
	regions []string
	// doubt is why it may be a working day even there.
	doubt reason
}

// Google's country calendars give the kind of day in the first line of the description, and any caveat in the next.
var (
	googleHoliday  = regexp.MustCompile(`^\d{8}_\w+@google\.com$`)
	publicLine     = regexp.MustCompile(`(?i)^(public holiday|gesetzlicher feiertag|सार्वजनिक छुट्टी|공휴일)$`)
	regionalLine   = regexp.MustCompile(`(?i)^(?:(?:public|state|local|regional) holiday|(?:gesetzlicher )?feiertag) in (.+)`)
	observanceLine = regexp.MustCompile(`(?i)^(observance|gedenktag)s?\b`)
)

// doubtfulWords are looked for in the words of an event's name, categories and caveats. Some scripts have no spaces.
var doubtfulWords = []struct {
	why   reason
	words *regexp.Regexp
}{
	{observance, regexp.MustCompile(` (observances?|not a public holiday) `)},
	{halfDay, regexp.MustCompile(` (half ?day|(shortened|short) (working )?day|halber tag|verkürzter? \S*tag|demi journée|media jornada|` +
		`meio (dia|expediente)|yarım gün|сокращ[её]нный|предпраздничный|скорочений|қысқартылған) |半天|半日`)},
	{optional, regexp.MustCompile(` (optional|restricted holiday|floating holiday|floater|working (day|saturday|sunday)|work ?day|at work|` +
		`arbeitstag|jour (ouvré|travaillé)|día laborable|ponto facultativo|munkanap|` +
		`dzień roboczy|рабоч(ий|ая|ее)|робоч(ий|а)|работен|làm bù|班) |` +
		`[补補上]班|工作日|出勤|근무일`)},
	{tentative, regexp.MustCompile(` tentative `)},
}

// readMarks is told whether the calendar describes its events. If so, a day from Google needs to be called a public holiday.
func readMarks(e *event, described bool) marks {
	kind, caveats, _ := strings.Cut(e.text("DESCRIPTION"), "\n")
	kind = strings.TrimSpace(kind)
	m := marks{public: publicLine.MatchString(kind)}
	if match := regionalLine.FindStringSubmatch(kind); match != nil {
		m.public = true
		for region := range strings.SplitSeq(match[1], ",") {
			m.regions = append(m.regions, strings.TrimSpace(region))
		}
	}
	// A company's description is free text, of which only a label of a few words is taken to be about this day.
	labels := e.labels()
	if m.public {
		labels += " " + caveats
	} else if len(kind) <= 40 {
		labels += " " + kind
	}
	// "Non-working day" means the opposite of its last two words.
	labels = strings.ReplaceAll(words(labels), " non working ", " ")
	for _, doubtful := range doubtfulWords {
		if doubtful.words.MatchString(labels) {
			m.doubt = doubtful.why
			return m
		}
	}
	switch fromGoogle := googleHoliday.MatchString(e.text("UID")); {
	// In any language, an observance ends with the way to the setting that hides them.
	case observanceLine.MatchString(kind), strings.Contains(caveats, "Google") && strings.Contains(caveats, " > "):
		m.doubt = observance
	case strings.EqualFold(e.text("STATUS"), "TENTATIVE"):
		m.doubt = tentative
	case m.regions == nil && strings.Contains(labels, " regional holiday "):
		m.doubt = regional
	case fromGoogle && described && (!m.public || caveats != ""):
		m.doubt = unknownKind
	}
	return m
}

// labels returns the event's name and categories.
func (e *event) labels() string {
	all := []string{e.name}
	for _, property := range e.properties["CATEGORIES"] {
		all = append(all, property.Value)
	}
	return strings.Join(all, " ")
}

// words returns the words of s in lower case, each between spaces, so that "Holi" is not found in "holiday".
func words(s string) string {
	fields := strings.FieldsFunc(norm.NFC.String(strings.ToLower(s)), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsPunct(r) })
	return " " + strings.Join(fields, " ") + " "
}

// matches reports whether one of the texts is words of the event's name or categories, or is its whole description.
func (e *event) matches(texts []string) bool {
	return slices.ContainsFunc(texts, func(s string) bool {
		wanted := words(s)
		return strings.TrimSpace(wanted) != "" && (strings.Contains(words(e.labels()), wanted) || words(e.text("DESCRIPTION")) == wanted)
	})
}

func (e *event) holdsIn(region string) bool {
	return slices.ContainsFunc(e.marks.regions, func(r string) bool { return words(r) == words(region) })
}

// unwanted returns why an event is left out whatever its days are.
func (o Options) unwanted(e *event) reason {
	switch {
	case e.matches(o.Exclude), len(o.Only) > 0 && !e.matches(o.Only) && !e.matches(o.Include):
		return excluded
	case e.cancelled:
		return cancelled
	}
	return ""
}

// doubt returns why an event of whole days may not be a day off.
func (o Options) doubt(e *event, first days) reason {
	switch {
	case e.matches(o.Include):
		return ""
	case e.marks.regions != nil && !slices.ContainsFunc(o.Regions, e.holdsIn):
		return regional
	case e.marks.doubt == "" && first.last.Sub(first.first) >= maxHoliday:
		return tooLong
	case e.marks.doubt == "" && o.kindInDoubt(e):
		return doubtfulKind
	}
	return e.marks.doubt
}

// candidates are the events that are days off, unless their kind says otherwise.
func (o Options) candidates(events []*event) []*event {
	return slices.DeleteFunc(slices.Clone(events), func(e *event) bool {
		if o.unwanted(e) != "" || e.marks.doubt != "" || e.marks.regions != nil {
			return true
		}
		_, why, err := e.firstDays()
		return why != "" || err != nil
	})
}

// checkUsed refuses a choice that matches nothing: a typo in --exclude would leave a working day among the holidays.
func (o Options) checkUsed(events []*event) error {
	for _, flag := range []struct {
		name  string
		texts []string
	}{{"only", o.Only}, {"include", o.Include}, {"exclude", o.Exclude}} {
		for _, s := range flag.texts {
			if !slices.ContainsFunc(events, func(e *event) bool { return e.matches([]string{s}) }) {
				return fmt.Errorf("--%s %q matches no event: give whole words of a name", flag.name, s)
			}
		}
	}
	for _, s := range o.Kinds {
		if !slices.ContainsFunc(events, func(e *event) bool { return e.isOfKind([]string{s}) }) {
			return fmt.Errorf("--kind %q matches no event: without it, the command lists the calendar's kinds", s)
		}
	}
	for _, region := range o.Regions {
		if !slices.ContainsFunc(events, func(e *event) bool { return e.holdsIn(region) }) {
			var known []string
			for _, e := range events {
				known = append(known, e.marks.regions...)
			}
			slices.Sort(known)
			if len(known) == 0 {
				return fmt.Errorf("--region %q matches no event: the calendar names no regions", region)
			}
			return fmt.Errorf("--region %q matches no event: the calendar names %s",
				region, oneLine(strings.Join(slices.Compact(known), ", "), 1000))
		}
	}
	return nil
}

// oneLine makes a calendar's text safe for a terminal and for a YAML comment.
func oneLine(s string, limit int) string {
	s = strings.Map(func(r rune) rune {
		if r == 0xFEFF || r == 0xFFFE || r == 0xFFFF { // YAML forbids these
			return ' '
		}
		return r
	}, text.Plain(s))
	return text.Cut(strings.Join(strings.Fields(s), " "), limit)
}
