package proposal

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/usage"
)

const (
	// A namespace stays awake for up to firstTolerance more hours a week to share a schedule,
	// and for more only if there would be more than mostSchedules.
	firstTolerance, mostSchedules = 5, 10

	jobReason = "it was in use at these hours"

	// UsualName is that of a first schedule.
	UsualName = "nights-and-weekends"
)

// UsualWindow is nights and weekends.
var UsualWindow = v1alpha1.Window{Sleep: "Mon-Fri 20:00", Wake: "Mon-Fri 07:00"}

// Candidate is a namespace that may sleep.
type Candidate struct {
	Name    string
	Pattern usage.Pattern
	// Wakeable is true if it has a Service, by which a request could wake it.
	Wakeable bool
	// Needs are the other namespaces that it calls, and that can sleep.
	Needs []string
}

// Assumed are the hours for a namespace that has no history.
type Assumed struct {
	TimeZone string
	Window   v1alpha1.Window
	// Awake has the hours that the window leaves.
	Awake usage.Week
}

// hours is what namespaces must have in common to share a schedule.
type hours struct {
	assumed, onDemand bool
	awake             usage.Week
	// needs sets those on demand apart, or a request for one preview would wake what all the others need.
	needs string
}

type group struct {
	hours
	members []Candidate
	// fewest is the fewest waking hours that a member asked for.
	fewest int
}

func (c Candidate) hours(assumed Assumed) hours {
	switch {
	case c.Pattern.Shape == usage.Regular:
		return hours{awake: c.Pattern.Awake}
	case c.Pattern.Shape != usage.TooLittle && c.Wakeable:
		return hours{onDemand: true, awake: c.Pattern.Awake, needs: fmt.Sprint(c.Needs)}
	case c.Pattern.Awake.Count() > 0:
		return hours{awake: c.Pattern.Awake.Union(assumed.Awake)}
	}
	return hours{assumed: true}
}

// Schedules returns dry runs that cover each candidate once, the largest first. It gives none a name that is taken.
func Schedules(candidates []Candidate, assumed Assumed, taken sets.Set[string]) (schedules []*v1alpha1.TurndownSchedule) {
	groups := gather(candidates, assumed, firstTolerance)
	for tolerance := 2 * firstTolerance; byClock(groups) > mostSchedules && tolerance < usage.HoursInWeek/2; tolerance += firstTolerance {
		groups = gather(candidates, assumed, tolerance)
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return len(b.members) - len(a.members) })
	taken = taken.Clone()
	for _, g := range groups {
		for _, members := range withinLimit(g.members) {
			s := g.schedule(members, assumed)
			s.Name = FreeName(s.Name, taken)
			taken.Insert(s.Name)
			schedules = append(schedules, s)
		}
	}
	return schedules
}

// FreeName numbers a name that is taken.
func FreeName(name string, taken sets.Set[string]) string {
	free := name
	for number := 2; taken.Has(free); number++ {
		free = fmt.Sprint(name, "-", number)
	}
	return free
}

func byClock(groups []*group) (count int) {
	for _, g := range groups {
		if !g.onDemand {
			count++
		}
	}
	return count
}

// gather puts each candidate into the group that it adds least to. A group is awake whenever any of its members asked to be.
func gather(candidates []Candidate, assumed Assumed, tolerance int) (groups []*group) {
	candidates = slices.Clone(candidates)
	slices.SortFunc(candidates, func(a, b Candidate) int {
		return cmp.Or(b.Pattern.Awake.Count()-a.Pattern.Awake.Count(), cmp.Compare(a.Name, b.Name))
	})
	for _, c := range candidates {
		own := c.hours(assumed)
		var best *group
		least := tolerance + 1
		for _, g := range groups {
			if g.assumed != own.assumed || g.onDemand != own.onDemand || g.needs != own.needs {
				continue
			}
			both := g.awake.Union(own.awake).Count()
			if extra := both - min(g.fewest, own.awake.Count()); extra < least && both < usage.HoursInWeek {
				best, least = g, extra
			}
		}
		if best == nil {
			best = &group{hours: own, fewest: usage.HoursInWeek}
			groups = append(groups, best)
		}
		best.awake, best.fewest, best.members = best.awake.Union(own.awake), min(best.fewest, own.awake.Count()), append(best.members, c)
	}
	return groups
}

// withinLimit splits a group that has more needs than a schedule may.
func withinLimit(members []Candidate) (parts [][]Candidate) {
	slices.SortFunc(members, func(a, b Candidate) int { return cmp.Compare(a.Name, b.Name) })
	start, needs := 0, sets.New[string]()
	for i, member := range members {
		needs.Insert(member.Needs...)
		if needs.Len() > decide.MaxNeeds && i > start {
			parts, start, needs = append(parts, members[start:i]), i, sets.New(member.Needs...)
		}
	}
	return append(parts, members[start:])
}

func (g *group) schedule(members []Candidate, assumed Assumed) *v1alpha1.TurndownSchedule {
	s := NewSchedule(UsualName, assumed.TimeZone)
	switch {
	case g.assumed:
		s.Spec.Windows = []v1alpha1.Window{assumed.Window}
	case g.onDemand:
		s.Name, s.Spec.OnDemand, s.Spec.KeepAwake = "on-demand", &v1alpha1.OnDemand{IdleAfter: "30m"}, g.awake.KeepAwake(jobReason)
	case g.awake.Days().Count() == 0:
		s.Name, s.Spec.Windows = "awake-for-jobs", g.awake.Windows()
	default:
		s.Spec.Windows, s.Spec.KeepAwake = g.awake.Days().Windows(), g.awake.Jobs().KeepAwake(jobReason)
		from, until := g.awake.Days().UsualHours()
		s.Name = fmt.Sprintf("awake-%02d-to-%02d", from, until)
	}
	needs := sets.New[string]()
	for _, member := range members {
		s.Spec.Workloads.Namespaces = append(s.Spec.Workloads.Namespaces, member.Name)
		needs.Insert(member.Needs...)
	}
	// A need takes a whole namespace, since what is called there may call its neighbours in turn.
	for _, namespace := range sets.List(needs)[:min(needs.Len(), decide.MaxNeeds)] {
		s.Spec.Needs = append(s.Spec.Needs, v1alpha1.Need{Namespace: namespace})
	}
	return s
}

// NewSchedule returns a dry run that selects nothing yet.
func NewSchedule(name, timeZone string) *v1alpha1.TurndownSchedule {
	return &v1alpha1.TurndownSchedule{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.ScheduleKind},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1alpha1.ScheduleSpec{DryRun: true, TimeZone: timeZone, Workloads: &v1alpha1.Workloads{}},
	}
}
