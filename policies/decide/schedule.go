// Package decide validates turndown's kinds and weighs them: it gives one
// verdict, with its reason, for one workload or node pool at one time.
package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/hooks"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/window"
)

const (
	defaultGracePeriod = 15 * time.Minute
	// DefaultStepTimeout is how long a wake waits for a step that gives no timeout.
	DefaultStepTimeout = 5 * time.Minute
	maxWindows         = 100
)

// Schedule is a valid TurndownSchedule or TurndownLocalSchedule, compiled.
type Schedule struct {
	// Name is NAMESPACE/NAME for a local schedule.
	Name string
	// Source's status may be stale.
	Source *v1alpha1.TurndownSchedule
	Zone   *time.Location
	// WholeCluster marks Kubecost's form.
	WholeCluster bool
	// Workloads is nil for a schedule of node pools alone.
	Workloads *target.Selector
	Order     []Step
	Needs     []*Need
	// OnDemand is nil for a schedule that goes by the clock alone.
	OnDemand *OnDemand

	size        int32
	gracePeriod time.Duration
	skipMissed  bool

	// asked is when the schedule asks for sleep; calendar also wakes ahead.
	asked, calendar window.Calendar
	holidays        *window.Holidays
	holidayCalendar window.Calendar
	keepAwake       []*awakeWindow
	sleepMoments    []window.Moment
	// neverWakes is open from the first sleep of a window with wake: never.
	neverWakes window.Calendar

	// openings is a local schedule's share of that resource, and load what it adds to the work of a verdict.
	openings usage
	load     int

	messages struct{ window, holiday, outside string }
}

// awakeWindow is an entry of keepAwake or requireAwake.
type awakeWindow struct {
	calendar window.Calendar
	message  string
	holder   holder
}

// Step is an entry of wakeOrder.
type Step struct {
	Timeout    time.Duration
	kinds      target.Kinds
	namespaces target.Globs
	labels     labels.Selector
}

// Takes reports whether the step matches an object.
func (s Step) Takes(object *target.Object) bool {
	return (len(s.kinds) == 0 || s.kinds.Match(object.Kind)) &&
		(len(s.namespaces) == 0 || s.namespaces.Match(object.Namespace)) && s.labels.Matches(object.Labels)
}

// CompileSchedule validates a schedule, whatever the date. With errors, the result is nil.
func CompileSchedule(source *v1alpha1.TurndownSchedule) (*Schedule, field.ErrorList) {
	spec, at, v := &source.Spec, field.NewPath("spec"), &validator{}
	var size usage
	if source.IsLocal() {
		size = localUsage(spec)
		if err := localQuota.takeObject(&usage{}, size, source.Excess); err != nil {
			return nil, field.ErrorList{err}
		}
	}
	s := &Schedule{
		Name: source.ID(), Source: source, gracePeriod: defaultGracePeriod,
		Zone:         v.zone(at.Child("timeZone"), spec.TimeZone),
		WholeCluster: spec.Start != "" || spec.End != "" || spec.Repeat != "",
	}
	if s.WholeCluster {
		s.compileKubecostForm(v, at)
	} else {
		s.compileWindows(v, at)
		s.compileTargets(v, at)
	}
	s.compileExceptions(v, at)
	s.compileOnDemand(v, at.Child("onDemand"))
	s.compileOrder(v, at)
	s.compileNeeds(v, at.Child("needs"))
	v.add(hooks.Validate(spec.Hooks, at.Child("hooks")))
	s.calendar.Open, s.calendar.Except = s.asked.Open, s.asked.Except
	s.compileLead(v, at.Child("wakeAhead"))
	if source.IsLocal() {
		s.limitWalks(v, size)
	}
	if len(v.errs) > 0 {
		return nil, v.errs
	}
	s.messages.window = "a window of schedule " + s.Name + " is open"
	s.messages.holiday = "it is a holiday in schedule " + s.Name
	s.messages.outside = "no window of schedule " + s.Name + " is open"
	return s, nil
}

// limitWalks bounds the work of a local schedule's calendars.
func (s *Schedule) limitWalks(v *validator, size usage) {
	for _, source := range s.asked.Open {
		s.openings.add(openings, "spec.windows", window.OpeningsADay(source))
	}
	for _, source := range s.asked.Except {
		s.openings.add(openings, "spec.keepAwake", window.OpeningsADay(source))
	}
	if err := localQuota.take(&size, s.openings); err != nil {
		v.add(field.ErrorList{err})
	}
	if s.Lead() > maxLocalLead {
		v.check(field.NewPath("spec", "wakeAhead"), s.Source.Spec.WakeAhead,
			fmt.Errorf("must be %.0fh at most in a local schedule", maxLocalLead.Hours()))
	}
	s.load = size.load()
	s.asked.MaxSteps, s.calendar.MaxSteps, s.holidayCalendar.MaxSteps = maxLocalSteps, maxLocalSteps, maxLocalSteps
}

func (s *Schedule) compileKubecostForm(v *validator, at *field.Path) {
	spec := &s.Source.Spec
	mixed := func(name string, given bool) {
		if given {
			v.add(field.ErrorList{
				field.Forbidden(at.Child(name),
					"cannot be mixed with start, end and repeat, which put the whole cluster to sleep: use windows instead of those"),
			})
		}
	}
	mixed("windows", len(spec.Windows) > 0)
	mixed("onDemand", spec.OnDemand != nil)
	mixed("workloads", spec.Workloads != nil)
	mixed("nodePools", len(spec.NodePools) > 0)
	mixed("databases", len(spec.Databases) > 0)
	repeat := cmp.Or(spec.Repeat, v1alpha1.RepeatNone)
	v.oneOf(at.Child("repeat"), string(repeat), "none", "daily", "weekly")
	start, startOK := v.time(at.Child("start"), spec.Start)
	end, endOK := v.time(at.Child("end"), spec.End)
	if startOK && endOK {
		days := map[v1alpha1.Repeat]int{v1alpha1.RepeatDaily: 1, v1alpha1.RepeatWeekly: 7}[repeat]
		source, err := window.Repeating(window.Span{From: start, Until: end}, days, s.Zone)
		v.check(at.Child("end"), spec.End, err)
		s.asked.Open = append(s.asked.Open, source)
	}
	s.Workloads, _ = target.Compile(&v1alpha1.Workloads{Namespaces: []string{"*"}}, at)
}

func (s *Schedule) compileWindows(v *validator, at *field.Path) {
	spec := &s.Source.Spec
	if len(spec.Windows) == 0 && spec.Holidays == nil && spec.OnDemand == nil && len(spec.KeepAwake)+len(spec.Needs) == 0 {
		v.add(field.ErrorList{field.Required(at.Child("windows"), "give windows, holidays or keepAwake, or else needs or onDemand")})
	}
	if !v.atMost(at.Child("windows"), len(spec.Windows), maxWindows) {
		return
	}
	for i, entry := range spec.Windows {
		at := at.Child("windows").Index(i)
		opens, opensOK := v.moment(at.Child("sleep"), entry.Sleep)
		s.sleepMoments = append(s.sleepMoments, opens)
		if strings.EqualFold(strings.TrimSpace(entry.Wake), "never") {
			forever := window.Forever(opens, s.Zone)
			s.asked.Open, s.neverWakes.Open = append(s.asked.Open, forever), append(s.neverWakes.Open, forever)
		} else if closes, closesOK := v.moment(at.Child("wake"), entry.Wake); opensOK && closesOK {
			source, err := window.Between(opens, closes, s.Zone)
			v.check(at.Child("wake"), entry.Wake, err)
			s.asked.Open = append(s.asked.Open, source)
		}
	}
}

func (s *Schedule) compileTargets(v *validator, at *field.Path) {
	spec := &s.Source.Spec
	if spec.Workloads == nil && len(spec.NodePools)+len(spec.Databases) == 0 {
		v.add(field.ErrorList{field.Required(at.Child("workloads"), "give workloads or nodePools, or else databases")})
	}
	s.compileDatabases(v, at.Child("databases"))
	if workloads := spec.Workloads; workloads != nil {
		at := at.Child("workloads")
		var errs field.ErrorList
		s.Workloads, errs = target.Compile(workloads, at)
		v.add(errs)
		v.notNegative(at.Child("replicas"), workloads.Replicas)
		v.oneOf(at.Child("missedJobs"), string(cmp.Or(workloads.MissedJobs, v1alpha1.MissedJobsRun)), "Run", "Skip")
		s.size, s.skipMissed = workloads.Replicas, workloads.MissedJobs == v1alpha1.MissedJobsSkip
		s.gracePeriod = v.duration(at.Child("gracePeriod"), workloads.GracePeriod, defaultGracePeriod)
	}
	for i, pool := range spec.NodePools {
		at := at.Child("nodePools").Index(i)
		v.add(target.ValidateGlob(pool.Name, at.Child("name")))
		v.notNegative(at.Child("size"), pool.Size)
		if pool.Provider != "" {
			v.oneOf(at.Child("provider"), string(pool.Provider), "gke", "eks", "asg", "aks", "karpenter", "capi")
		}
	}
}

func (s *Schedule) compileExceptions(v *validator, at *field.Path) {
	spec := &s.Source.Spec
	if spec.Holidays != nil {
		var errs field.ErrorList
		s.holidays, errs = window.CompileHolidays(spec.Holidays, s.Zone, at.Child("holidays"))
		v.add(errs)
		s.asked.Open, s.holidayCalendar.Open = append(s.asked.Open, s.holidays), []window.Source{s.holidays}
	}
	if !v.atMost(at.Child("keepAwake"), len(spec.KeepAwake), maxWindows) {
		return
	}
	for i, entry := range spec.KeepAwake {
		source := v.between(at.Child("keepAwake").Index(i), entry.From, entry.Until, s.Zone)
		s.asked.Except = append(s.asked.Except, source)
		s.keepAwake = append(s.keepAwake, &awakeWindow{
			calendar: window.Calendar{Open: []window.Source{source}},
			message:  because("keepAwake in schedule "+s.Name, entry.Reason),
			holder:   holder{s.Source.ObjectKind(), s.Source},
		})
	}
}

func (s *Schedule) compileOrder(v *validator, at *field.Path) {
	for i, entry := range s.Source.Spec.WakeOrder {
		at := at.Child("wakeOrder").Index(i)
		selector, errs := target.CompileLabels(entry.Selector, at.Child("selector"))
		v.add(slices.Concat(errs, target.ValidateKinds(entry.Kinds, at.Child("kinds")),
			target.ValidateNamespaces(entry.Namespaces, at.Child("namespaces"))))
		s.Order = append(s.Order, Step{
			v.duration(at.Child("timeout"), entry.Timeout, DefaultStepTimeout), entry.Kinds, entry.Namespaces, selector,
		})
	}
}
