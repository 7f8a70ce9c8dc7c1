package ics

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// A calendar that tells its events apart does so for a reason, most often that some are no days off. This
// file finds that it does, in any field and any language, with no need to know what its labels mean.

// Kind is one label by which a field tells some of a calendar's events from others.
type Kind struct {
	Field string `json:"field"`
	Label string `json:"label"`
	// Events counts those that have it. DayOff is true if the label is known to mean one.
	Events int  `json:"events"`
	DayOff bool `json:"dayOff"`
}

var (
	// plumbing matches the fields that say which event it is and when, or that are read elsewhere.
	plumbing = regexp.MustCompile(`^(UID|URL|DT.*|CREATED|LAST-MODIFIED|DURATION|RRULE|RDATE|EXDATE|STATUS|SUMMARY|X-MOZ-.*)$` +
		`|(SEQUENCE|ID|ALLDAYEVENT|INSTTYPE)$`)
	// serial matches a time or a number that a program has written.
	serial = regexp.MustCompile(`\d{5}|\d{4}-\d\d`)

	// dayOffLabel and partialLabel match the words of a label.
	dayOffLabel = regexp.MustCompile(`^ (((public|federal|national|bank|statutory|legal|gazetted|company|work) )?holidays?( observed)?` +
		`|(day )?off|non working day|closed|oof|observed|substitute( day)?|in lieu` +
		`|(gesetzlicher )?feiertag|выходной( день)?|休|休息|放假|假期|祝日|振替休日|공휴일|सार्वजनिक छुट्टी) $`)
	partialLabel = regexp.MustCompile(`^ (common )?(state|local|regional|provincial|school|religious) holidays? `)

	phraseEnd = regexp.MustCompile(`[\n.,:;(|，。：（]| [-–—] `)
	// nameTag finds what is set apart in a name: in brackets, or before or after a separator.
	nameTag = regexp.MustCompile(`[(\[（【「]([^)\]）】」]+)|^([^:：]+)[:：]| [-–—|] (.+)$`)
)

// label returns what a field says of an event's kind. Of a description, that is how it begins.
func (e *event) label(field string) string {
	var values []string
	for _, property := range e.properties[field] {
		values = append(values, property.Value)
	}
	value := strings.TrimSpace(strings.Join(values, ", "))
	if field == "DESCRIPTION" {
		const maxPhrase, opening = 4, 2
		begins := strings.Fields(phraseEnd.Split(value, 2)[0])
		if len(begins) > maxPhrase || e.marks.regions != nil {
			begins = begins[:min(opening, len(begins))]
		}
		value = strings.Join(begins, " ")
	}
	if value == "" || serial.MatchString(value) {
		return noLabel(field)
	}
	return oneLine(value, 80)
}

func noLabel(field string) string { return "no " + strings.ToLower(field) }

func insert[K, V comparable](all map[K]sets.Set[V], key K, value V) {
	if all[key] == nil {
		all[key] = sets.New[V]()
	}
	all[key].Insert(value)
}

// kindsBy returns each event's label in a field, or nothing if the field does not sort events into kinds.
func kindsBy(field string, events []*event) map[*event]string {
	labels, names, all := map[*event]string{}, map[string]sets.Set[string]{}, sets.New[string]()
	for _, e := range events {
		labels[e] = e.label(field)
		insert(names, words(labels[e]), e.name)
		all.Insert(e.name)
	}
	// Each year repeats a holiday's own text. So only a label that events of several names share is a kind's.
	shared, known := 0, field == "CATEGORIES"
	for key, own := range names {
		if partialLabel.MatchString(key) {
			return labels
		}
		known = known || dayOffLabel.MatchString(key)
		// Some events of any calendar have a note, and others none.
		if own.Len() > 1 && (field != "DESCRIPTION" || key != words(noLabel(field))) {
			shared += own.Len()
		}
	}
	if len(names) > 1 && (known || shared > 0 && 2*shared >= all.Len()) {
		return labels
	}
	return nil
}

// kindsByName labels the events that share a tag with those of other names, or whose name comes back all
// through a year, as no holiday's does. The others have no label, as a plain name is no kind.
func kindsByName(events []*event) map[*event]string {
	const monthsOfAKind = 3
	type named struct {
		name string
		year int
	}
	tags, tagged, months := map[*event]string{}, map[string]sets.Set[string]{}, map[named]sets.Set[int]{}
	for _, e := range events {
		if found := nameTag.FindStringSubmatch(e.name); found != nil {
			tags[e] = strings.TrimSpace(cmp.Or(found[1:]...))
			insert(tagged, tags[e], e.name)
		}
		if start, err := e.stamp("DTSTART"); err == nil {
			date := start.in(e.zone)
			insert(months, named{e.name, date.Year()}, int(date.Month()))
		}
	}
	frequent := sets.New[string]()
	for key, in := range months {
		if in.Len() >= monthsOfAKind {
			frequent.Insert(key.name)
		}
	}
	labels, distinct := map[*event]string{}, sets.New[string]()
	for _, e := range events {
		switch {
		case tagged[tags[e]].Len() > 1:
			labels[e] = tags[e]
		case frequent.Has(e.name):
			labels[e] = e.name
		}
		distinct.Insert(labels[e])
	}
	if distinct.Len() < 2 {
		return nil
	}
	return labels
}

// sortIntoKinds gives the events their kinds, and lists those.
func sortIntoKinds(events []*event) (kinds []Kind) {
	// A file can make up any number of fields, and each costs a pass over its events.
	const maxFields = 50
	uses := map[string]int{}
	for _, e := range events {
		for field := range e.properties {
			uses[field]++
		}
	}
	maps.DeleteFunc(uses, func(field string, _ int) bool { return plumbing.MatchString(field) })
	fields := slices.SortedFunc(maps.Keys(uses), func(a, b string) int { return cmp.Or(uses[b]-uses[a], cmp.Compare(a, b)) })
	byField := map[string]map[*event]string{"SUMMARY": kindsByName(events)}
	for _, field := range fields[:min(len(fields), maxFields)] {
		byField[field] = kindsBy(field, events)
	}
	counts := map[Kind]int{}
	for _, field := range slices.Sorted(maps.Keys(byField)) {
		for e, label := range byField[field] {
			kind := Kind{Field: oneLine(field, 80), Label: label, DayOff: dayOffLabel.MatchString(words(label))}
			e.kinds = append(e.kinds, kind)
			counts[kind]++
		}
	}
	for kind, count := range counts {
		kind.Events = count
		kinds = append(kinds, kind)
	}
	slices.SortFunc(kinds, func(a, b Kind) int {
		return cmp.Or(cmp.Compare(a.Field, b.Field), b.Events-a.Events, cmp.Compare(a.Label, b.Label))
	})
	return kinds
}

// isOfKind reports whether one of the texts is the label of one of the event's kinds.
func (e *event) isOfKind(texts []string) bool {
	return slices.ContainsFunc(e.kinds, func(kind Kind) bool {
		return slices.ContainsFunc(texts, func(s string) bool { return words(s) == words(kind.Label) })
	})
}

// kindInDoubt reports whether the event has a kind, and none of which it is known, or said, that it is a day off.
func (o Options) kindInDoubt(e *event) bool {
	if len(e.kinds) == 0 || e.marks.regions != nil || e.isOfKind(o.Kinds) || e.matches(o.Only) {
		return false
	}
	return !slices.ContainsFunc(e.kinds, func(kind Kind) bool { return kind.DayOff }) ||
		// What sets a name apart is more particular than any other field.
		slices.ContainsFunc(e.kinds, func(kind Kind) bool {
			return kind.Field == "SUMMARY" && !kind.DayOff && !e.marks.public || partialLabel.MatchString(words(kind.Label))
		})
}
