package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/window"
)

// Outcome is the hours of some workloads of one namespace that no one schedule
// shows, because they are needed or have local hours. Policies and wakeAhead are taken in.
type Outcome struct {
	// Name says which workloads, for people.
	Name      string `json:"name"`
	Path      string `json:"path"`
	Namespace string `json:"namespace"`
	// Workloads names those that are known, as Kind/namespace/name.
	Workloads []string `json:"workloads,omitempty"`
	TimeZone  string   `json:"timeZone"`
	// HoursOf names the schedules whose windows count, and NeededBy those that need the workloads.
	HoursOf  []string `json:"hoursOf,omitempty"`
	NeededBy []string `json:"neededBy,omitempty"`
	// DryRun marks what would result if the dry runs were real. Gained and Lost are then against what does result.
	DryRun bool   `json:"dryRun,omitempty"`
	Change Change `json:"change,omitempty"`

	SleepsOnMerge bool         `json:"sleepsOnMerge"`
	WakesOnMerge  bool         `json:"wakesOnMerge"`
	Asleep        window.Spans `json:"asleep"`
	HoursAsleep   float64      `json:"hoursAsleep"`
	// OnDemand is when they sleep unless there is use. Asleep leaves that out, and Gained and Lost are of both.
	OnDemand window.Spans `json:"onDemand,omitempty"`
	Gained   window.Spans `json:"gained,omitempty"`
	Lost     window.Spans `json:"lost,omitempty"`

	Zone *time.Location `json:"-"`
}

// side is one revision, played with the cast.
type side struct {
	cfg  *decide.Config
	span window.Span
	// parts has one for each workload of the cast, and givenBy those that each schedule gives hours to.
	parts   []part
	givenBy map[string][]*part
	teams   map[string][]wish
	// dry is the side on which the dry runs are real. It is nil if there is none.
	dry *side
}

// of returns the side on which a schedule is in force.
func (s *side) of(schedule *decide.Schedule) *side {
	if schedule.Source.Spec.DryRun && s.dry != nil {
		return s.dry
	}
	return s
}

// part is what becomes of one workload.
type part struct {
	selecting, hours []*decide.Schedule
	neededBy         []string
	asleep, needed   window.Spans
	// onDemand is the part of asleep that use can cut short.
	onDemand window.Spans
	// swayed is true if anything but one schedule's own hours, policies and overrides has a say.
	swayed bool
}

func (c *cast) playWithDryRuns(cfg *decide.Config, span window.Span) *side {
	s := c.play(cfg, span, false)
	if cfg.DryRun != nil {
		s.dry = c.play(cfg.DryRun, span, true)
	}
	return s
}

func (c *cast) play(cfg *decide.Config, span window.Span, dry bool) *side {
	s := &side{cfg: cfg, span: span, parts: make([]part, len(c.Workloads)), givenBy: map[string][]*part{}, teams: c.teams}
	if len(c.teams) == 0 {
		return s
	}
	needs := map[string][]*decide.Need{}
	for _, schedule := range cfg.Schedules {
		for _, need := range schedule.Needs {
			if spec := &schedule.Source.Spec; !spec.Disabled && (dry || !spec.DryRun) && cfg.Allows(need) && cfg.Ignored(schedule) == "" {
				needs[need.Namespace] = append(needs[need.Namespace], need)
			}
		}
	}
	for _, need := range cfg.InvalidNeeds() {
		needs[need.Namespace] = append(needs[need.Namespace], need)
	}
	for i, t := range play(c.Cluster, cfg, span).workloads {
		w, p := c.Workloads[i], &s.parts[i]
		if _, team := c.teams[w.Namespace]; !team || !t.reached() || w.Rule.Follows {
			continue
		}
		p.selecting, p.hours = t.verdict.Selecting, hourGivers(t.verdict.Selecting)
		p.asleep, p.onDemand, p.needed = t.asleep(), t.onDemand, window.Merge(t.needed...)
		for _, need := range needs[w.Namespace] {
			if (len(p.needed) > 0 || t.neededInUse) && need.Matches(w.Labels) && !slices.Contains(p.neededBy, need.Schedule.Name) {
				p.neededBy = append(p.neededBy, need.Schedule.Name)
			}
		}
		keepsAwake := func(other *decide.Schedule) bool {
			return len(other.Source.Spec.KeepAwake) > 0 && !slices.Contains(p.hours, other)
		}
		p.swayed = len(p.needed) > 0 || t.neededInUse || len(p.hours) > 1 || t.verdict.Reason == decide.ReasonInvalidLocal ||
			slices.ContainsFunc(p.selecting, keepsAwake)
		for _, schedule := range p.hours {
			s.givenBy[schedule.Name] = append(s.givenBy[schedule.Name], p)
		}
	}
	return s
}

func hourGivers(selecting []*decide.Schedule) []*decide.Schedule {
	hours, _ := decide.HoursOf(selecting)
	return slices.DeleteFunc(slices.Clone(hours), func(s *decide.Schedule) bool { return !s.GivesHours() })
}

// asleep returns when a schedule asks for sleep, and apart from that the times at which all that it selects is needed.
func (s *side) asleep(schedule *decide.Schedule) (asleep, needed window.Spans) {
	if s.cfg.Ignored(schedule) != "" {
		return nil, nil
	}
	asked, parts := schedule.Asleep(s.span.From, s.span.Until), s.givenBy[schedule.Name]
	workloads, pools := selection(schedule)
	if len(parts) == 0 || len(pools) > 0 || slices.ContainsFunc(workloads.Namespaces, func(name string) bool {
		_, team := s.teams[name]
		return !team
	}) {
		return asked, nil
	}
	needed = asked
	for _, p := range parts {
		needed = needed.Intersect(p.needed)
	}
	return asked.Subtract(needed), needed
}

// shows reports whether a workload's hours are those that the plan has for its one schedule.
func (s *side) shows(p *part) bool {
	if !p.swayed || len(p.hours) == 0 {
		return true
	}
	asleep, _ := s.asleep(p.hours[0])
	return len(p.hours) == 1 && sameSpans(asleep, p.asleep) && (len(p.onDemand) == 0 || p.hours[0].OnDemand != nil)
}

func sameSpans(a, b window.Spans) bool { return len(a.Subtract(b))+len(b.Subtract(a)) == 0 }

func names(schedules []*decide.Schedule) (names []string) {
	for _, s := range schedules {
		names = append(names, s.Name)
	}
	return names
}

// relate says who needs a schedule's workloads, and whose hours it stands in for.
func (s *side) relate(described *Schedule) {
	for _, p := range s.givenBy[described.Name] {
		described.NeededBy = append(described.NeededBy, p.neededBy...)
		for _, other := range p.selecting {
			if other.GivesHours() && !slices.Contains(p.hours, other) {
				described.StandsInFor = append(described.StandsInFor, other.Name)
			}
		}
	}
	for _, list := range []*[]string{&described.NeededBy, &described.StandsInFor} {
		*list = slices.Compact(slices.Sorted(slices.Values(*list)))
	}
}

// givesWay lists, for each schedule, the namespaces in which some of its workloads keep other hours than the plan has for it.
func (s *side) givesWay(c *cast) map[string][]string {
	in := map[string][]string{}
	for i := range s.parts {
		p := &s.parts[i]
		shown := s.shows(p)
		for _, schedule := range p.selecting {
			if schedule.GivesHours() && (!shown || !slices.Contains(p.hours, schedule)) {
				in[schedule.Name] = append(in[schedule.Name], c.Workloads[i].Namespace)
			}
		}
	}
	for name, namespaces := range in {
		in[name] = slices.Compact(slices.Sorted(slices.Values(namespaces)))
	}
	return in
}

// dryOutcomes are the outcomes that ending the dry runs would change. With a base, they are changed if the base's would be others.
func (c *cast) dryOutcomes(was, will *side, compared bool) []Outcome {
	if will.dry == nil {
		return nil
	}
	var before []Outcome
	if was.dry != nil {
		before = c.outcomes(was, was.dry, true)
	}
	outcomes := slices.DeleteFunc(c.outcomes(will, will.dry, true), func(o Outcome) bool { return o.Change != Changed })
	for i := range outcomes {
		o := &outcomes[i]
		o.DryRun, o.SleepsOnMerge, o.WakesOnMerge = true, false, false
		if !compared {
			o.Change = ""
		} else if slices.ContainsFunc(before, func(old Outcome) bool {
			return old.Name == o.Name && sameSpans(old.Asleep, o.Asleep) && sameSpans(old.OnDemand, o.OnDemand)
		}) {
			o.Change = Unchanged
		}
	}
	return outcomes
}

// outcomes has an entry for each group of workloads that fare alike, if the schedules' entries do not tell how.
func (c *cast) outcomes(was, will *side, compared bool) []Outcome {
	groups, perNamespace := map[string][]int{}, map[string]int{}
	for i, w := range c.Workloads {
		before, after := &was.parts[i], &will.parts[i]
		if len(before.selecting)+len(after.selecting) == 0 {
			continue
		}
		key := fmt.Sprint(w.Namespace, names(after.hours), after.neededBy, after.asleep, after.onDemand, before.asleep)
		if groups[key] = append(groups[key], i); len(groups[key]) == 1 {
			perNamespace[w.Namespace]++
		}
	}
	var outcomes []Outcome
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		members := groups[key]
		before, after := &was.parts[members[0]], &will.parts[members[0]]
		changed := compared && (!sameSpans(before.asleep, after.asleep) || !sameSpans(before.onDemand, after.onDemand))
		handedOver := len(before.hours) > 0 && len(after.hours) > 0 && !slices.Equal(names(before.hours), names(after.hours))
		if will.shows(after) && (!changed || was.shows(before) && !handedOver) {
			continue
		}
		certain := after.asleep.Subtract(after.onDemand)
		o := Outcome{
			Namespace: c.Workloads[members[0]].Namespace, HoursOf: names(after.hours), NeededBy: after.neededBy,
			Zone: slices.Concat(after.hours, before.hours)[0].Zone, Asleep: append(window.Spans{}, certain...),
			HoursAsleep: hours(certain), OnDemand: after.onDemand,
		}
		o.TimeZone = o.Zone.String()
		o.SleepsOnMerge, o.WakesOnMerge = flips(before, after, will.span.From), flips(after, before, will.span.From)
		if changed {
			o.Change, o.Gained, o.Lost = Changed, after.asleep.Subtract(before.asleep), before.asleep.Subtract(after.asleep)
		} else if compared {
			o.Change = Unchanged
		}
		c.name(&o, members, perNamespace[o.Namespace] == 1)
		outcomes = append(outcomes, o)
	}
	return outcomes
}

func (c *cast) name(o *Outcome, members []int, whole bool) {
	const maxNamed = 3
	var known []string
	for _, i := range members {
		if w := c.Workloads[i]; c.standsFor[w] == "" {
			o.Workloads, known = append(o.Workloads, w.String()), append(known, w.Name)
		}
	}
	slices.Sort(o.Workloads)
	if slices.Sort(known); len(known) > maxNamed {
		known = append(known[:maxNamed], fmt.Sprint(len(known)-maxNamed, " more"))
	}
	which := cmp.Or(strings.Join(known, ", "), c.standsFor[c.Workloads[members[0]]])
	if which == "workloads" && !whole {
		which = "other workloads"
	}
	o.Name = which + " in " + o.Namespace
}

// flips reports whether a workload that is awake on one side is asleep on the other.
func flips(awake, asleep *part, at time.Time) bool {
	return asleep.asleep.Contains(at) && !awake.asleep.Contains(at)
}

// putToSleep names the schedules by whose doing some workload of the cast is asleep on one side and not on the other.
func putToSleep(awake, asleep *side) map[string]bool {
	differs := func(s *decide.Schedule) bool {
		p := pair{awake.cfg.Named(s.Name), asleep.cfg.Named(s.Name)}
		return p.before == nil || p.after == nil || len(changedSpec(p)) > 0
	}
	by := map[string]bool{}
	for i := range asleep.parts {
		up, down := &awake.parts[i], &asleep.parts[i]
		if !flips(up, down, asleep.span.From) {
			continue
		}
		letGo := slices.DeleteFunc(slices.Clone(up.selecting), func(s *decide.Schedule) bool {
			return !slices.Contains(up.hours, s) && len(s.Source.Spec.KeepAwake) == 0
		})
		causes := slices.DeleteFunc(slices.Concat(down.hours, letGo), func(s *decide.Schedule) bool { return !differs(s) })
		if len(causes) == 0 { // a policy or another's need has changed
			causes = down.hours
		}
		for _, s := range causes {
			by[s.Name] = true
		}
	}
	return by
}
