package scan

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/cause"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/hazard"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/prices"
	"github.com/turndown-gitops/turndown/policies/proposal"
	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/usage"
	"github.com/turndown-gitops/turndown/policies/window"
)

const (
	week         = usage.HoursInWeek * time.Hour
	hoursInMonth = 730
	weeksInMonth = float64(hoursInMonth) / usage.HoursInWeek
)

// Options are the user's choices.
type Options struct {
	// Namespaces may sleep. With none, those that look like non-production may.
	Namespaces target.Globs
	Zone       *time.Location
	// Assumed holds where there is no history.
	Assumed v1alpha1.Window
}

// Cluster is what could be read.
type Cluster struct {
	// Inputs have the cluster's own schedules, if it runs turndown.
	Inputs    decide.Inputs
	Workloads []*sleeprule.Object
	// Running is nil if the pods or the nodes could not be read.
	Running *placement.Cluster
	// Calls are those that the workloads' settings name.
	Calls []decide.Call
	// WithServices has the namespaces that have a Service.
	WithServices sets.Set[string]
	// History is nil if there is none.
	History *usage.History
	// Hazards gives those of an evaluation's schedules.
	Hazards func(*evaluate.Evaluation) []hazard.Hazard
	// Quotes are the prices that a Prometheus has.
	Quotes prices.Quotes
	// Baseline is what the controller remembers of the waking cluster, if one runs.
	Baseline savings.Baseline
	Past
}

// scanner is one scan under way.
type scanner struct {
	Options
	Cluster
	now time.Time
	// current has the cluster's schedules as if none were a dry run, and no override. proposed adds the proposal.
	current, proposed *decide.Config
	look              *evaluate.Evaluation
	result            *Result
	namespaces        map[string]*Namespace
	records           map[string]usage.Record
}

// Scan proposes schedules for what has none, and says what would come of all schedules together.
func Scan(cluster Cluster, options Options, now time.Time) *Result {
	s := &scanner{
		Options: options, Cluster: cluster, now: now, namespaces: map[string]*Namespace{}, records: map[string]usage.Record{},
		result: &Result{
			Version: 1, Time: now.UTC().Truncate(time.Second), TimeZone: options.Zone.String(), Zone: options.Zone,
			Schedules: []Schedule{}, Namespaces: []Namespace{}, Teams: []Team{}, Nodes: []Node{}, Hazards: []hazard.Hazard{},
			Fixes: []Fix{}, Prices: []string{}, Unseen: []string{},
		},
	}
	s.current = s.configWith(Proposal{})
	s.listNamespaces()
	s.findNeeds()
	s.propose()
	s.proposed = s.configWith(s.result.Proposal)
	s.look = evaluate.EvaluateListed(s.proposed, s.Workloads, nil, s.Running, now)
	s.replay()
	s.findHazards()
	s.noteUnmatched()
	rate := s.forecast()
	s.addUp()
	if len(s.Inputs.Schedules) > 0 {
		s.review(rate)
	}
	return s.result
}

// configWith returns the config of an ordinary week, in which every dry run is real and nobody holds anything.
func (s *scanner) configWith(p Proposal) *decide.Config {
	in := s.Inputs
	in.Schedules, in.Overrides, in.Use = nil, nil, map[string]decide.Use{}
	for namespace, use := range s.Inputs.Use {
		in.Use[namespace] = decide.Use{Calls: use.Calls}
	}
	for _, schedule := range slices.Concat(s.Inputs.Schedules, p.Schedules) {
		schedule = schedule.DeepCopy()
		schedule.Spec.DryRun = false
		in.Schedules = append(in.Schedules, schedule)
	}
	if p.Policy != nil {
		in.Policies = []*v1alpha1.TurndownPolicy{p.Policy}
	}
	return decide.NewConfig(in)
}

func (s *scanner) listNamespaces() {
	occupied, canSleep := sets.New[string](), sets.New[string]()
	for _, o := range s.Workloads {
		occupied.Insert(o.Namespace)
		if target.DefaultKinds.Match(o.Kind) {
			canSleep.Insert(o.Namespace)
		}
	}
	if s.Running != nil {
		for _, pod := range s.Running.Pods {
			occupied.Insert(pod.Namespace)
		}
	}
	teamLabel := s.teamLabel()
	for _, namespace := range s.Inputs.Namespaces {
		name := namespace.Name
		if !occupied.Has(name) || namespace.Terminating {
			continue
		}
		n := &Namespace{
			Name: name, Team: namespace.Labels[teamLabel], Class: proposal.Classify(namespace), Why: proposal.WhyNot(namespace, s.Namespaces),
			Hours: Hours{Windows: []v1alpha1.Window{}}, Needs: []Need{}, Hazards: []hazard.Hazard{},
		}
		var covering []string
		for _, schedule := range s.current.Reaching(name) {
			if schedule.GivesHours() && !schedule.Workloads.ExcludesNamespace(namespace) {
				covering = append(covering, schedule.Name)
			}
		}
		// What spares a workload that has no name and no labels spares them all.
		whole, spared := s.current.Namespace(name, s.now), s.current.Spares(&target.Object{Ref: target.Ref{Namespace: name}})
		switch {
		case spared != "" && (len(covering) == 0 || whole.Protected()):
			n.Why = strings.Replace(spared, "its namespace", "it", 1)
		case whole.Protected():
			n.Why = cmp.Or(n.Why, whole.Message)
		case len(covering) > 0:
			n.Why, n.CoveredBy = "a schedule covers it", covering
		case !canSleep.Has(name):
			n.Why = cmp.Or(n.Why, "it has no Deployment, StatefulSet, Rollout or CronJob")
		}
		s.namespaces[name], s.records[name] = n, s.History.Record(name)
	}
}

func (s *scanner) noteUnmatched() {
	for _, glob := range s.Namespaces {
		if !slices.ContainsFunc(slices.Collect(maps.Keys(s.namespaces)), target.Globs{glob}.Match) {
			s.result.Unseen = append(s.result.Unseen, "--namespaces "+glob+" matches no namespace that has workloads")
		}
	}
}

// teamLabel is the policies', or else the likely label that most namespaces have.
func (s *scanner) teamLabel() (label string) {
	counts := map[string]int{}
	for _, namespace := range s.Inputs.Namespaces {
		for key := range namespace.Labels {
			if slices.Contains([]string{"team", "owner", "squad"}, key[strings.LastIndex(key, "/")+1:]) {
				counts[key]++
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		if counts[key] > counts[label] {
			label = key
		}
	}
	return cmp.Or(s.current.Limits.TeamLabel, label)
}

func (s *scanner) findNeeds() {
	calls := slices.Concat(s.Calls, s.Inputs.RecentCalls(s.now))
	slices.SortFunc(calls, decide.Call.Compare)
	for _, call := range slices.Compact(calls) {
		n, need := s.namespaces[cause.NamespaceOf(call.Caller)], Need{Namespace: cause.NamespaceOf(call.Service)}
		if n == nil || need.Namespace == "" {
			continue
		}
		need.Service = call.Service[strings.LastIndex(call.Service, "/")+1:]
		if last := len(n.Needs) - 1; last < 0 || n.Needs[last].Namespace != need.Namespace || n.Needs[last].Service != need.Service {
			n.Needs = append(n.Needs, need)
		}
		last := &n.Needs[len(n.Needs)-1]
		last.Callers = append(last.Callers, call.Caller)
	}
}

func (s *scanner) assumed() proposal.Assumed {
	asleep := s.asleep(Hours{Windows: []v1alpha1.Window{s.Assumed}}, s.now, s.now.Add(2*week))
	return proposal.Assumed{TimeZone: s.Zone.String(), Window: s.Assumed, Awake: s.weekOf(asleep).Not()}
}

func (s *scanner) propose() {
	assumed := s.assumed()
	var candidates []proposal.Candidate
	for _, n := range s.namespaces {
		if n.Why != "" {
			continue
		}
		record := s.records[n.Name]
		pattern := record.Pattern(s.Zone, assumed.Awake)
		n.Use = &Use{Shape: pattern.Shape, Message: pattern.Message, Days: record.Days(), InTheWay: window.Spans{}}
		if n.Proposed = pattern.Shape != usage.Constant; !n.Proposed {
			n.Why = pattern.Message
			continue
		}
		candidates = append(candidates, proposal.Candidate{Name: n.Name, Pattern: pattern, Wakeable: s.WithServices.Has(n.Name)})
	}
	for i, candidate := range candidates {
		needs := sets.New[string]()
		for _, need := range s.namespaces[candidate.Name].Needs {
			if s.namespaces[need.Namespace].scheduled() {
				needs.Insert(need.Namespace)
			}
		}
		candidates[i].Needs = sets.List(needs)
	}
	schedules := proposal.Schedules(candidates, assumed, s.takenNames())
	for _, schedule := range schedules {
		spec := &schedule.Spec
		hours := Hours{Windows: append([]v1alpha1.Window{}, spec.Windows...), KeepAwake: spec.KeepAwake, OnDemand: spec.OnDemand}
		s.result.Schedules = append(s.result.Schedules, Schedule{Name: schedule.Name, Hours: hours, Namespaces: spec.Workloads.Namespaces})
		for _, name := range spec.Workloads.Namespaces {
			s.namespaces[name].Schedule, s.namespaces[name].Hours = schedule.Name, hours
		}
	}
	// The user's globs also take the namespaces that are yet to come.
	if len(schedules) == 1 && len(s.Namespaces) > 0 && !slices.ContainsFunc(s.Inputs.Namespaces, s.leftOutOfGlobs) {
		schedules[0].Spec.Workloads.Namespaces = s.Namespaces
	}
	s.result.Proposal = Proposal{Schedules: schedules, Policy: s.policy(), Namespaces: s.Inputs.Namespaces}
}

// scheduled is false for nil.
func (n *Namespace) scheduled() bool { return n != nil && (n.Proposed || len(n.CoveredBy) > 0) }

func (s *scanner) leftOutOfGlobs(namespace target.Namespace) bool {
	n := s.namespaces[namespace.Name]
	return s.Namespaces.Match(namespace.Name) && (proposal.WhyNot(namespace, s.Namespaces) != "" || n != nil && !n.Proposed)
}

func (s *scanner) takenNames() sets.Set[string] {
	taken := sets.New[string]()
	for _, schedule := range slices.Concat(s.Inputs.Schedules, s.result.Proposal.Schedules) {
		taken.Insert(schedule.ID())
	}
	return taken
}

// policy protects what looks like production, unless the user has asked by name that it sleep.
func (s *scanner) policy() *v1alpha1.TurndownPolicy {
	if len(s.Inputs.Policies) > 0 {
		return nil
	}
	protected := slices.DeleteFunc(slices.Clone(proposal.ProductionNames), func(glob string) bool {
		return slices.ContainsFunc(s.Inputs.Namespaces, func(n target.Namespace) bool {
			return target.Globs{glob}.Match(n.Name) && s.namespaces[n.Name].scheduled()
		})
	})
	var more []string
	for _, n := range s.Inputs.Namespaces {
		if proposal.Classify(n) == proposal.Production && !s.namespaces[n.Name].scheduled() && !protected.Match(n.Name) {
			more = append(more, n.Name)
		}
	}
	slices.Sort(more)
	return &v1alpha1.TurndownPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: "default"},
		Spec:       v1alpha1.PolicySpec{Protect: &v1alpha1.Protect{Namespaces: append(protected, more...)}, TeamLabel: s.teamLabel()},
	}
}

// asleep returns when some hours ask for sleep.
func (s *scanner) asleep(hours Hours, from, until time.Time) window.Spans {
	source := proposal.NewSchedule("hours", s.Zone.String())
	source.Spec.Windows, source.Spec.KeepAwake, source.Spec.OnDemand = hours.Windows, hours.KeepAwake, hours.OnDemand
	source.Spec.Workloads.Namespaces = []string{"*"}
	compiled, _ := decide.CompileSchedule(source)
	if compiled == nil {
		return nil
	}
	return compiled.Asleep(from, until)
}

// weekOf takes the week from the next full hour on.
func (s *scanner) weekOf(spans window.Spans) usage.Week {
	return usage.WeekOf(spans, s.now.Add(time.Hour).In(s.Zone))
}

// replay lays the proposal over the history.
func (s *scanner) replay() {
	for _, schedule := range s.result.Schedules {
		if s.History == nil || schedule.OnDemand != nil {
			continue
		}
		asleep := s.asleep(schedule.Hours, s.History.Start, s.now)
		for _, name := range schedule.Namespaces {
			s.namespaces[name].Use.InTheWay = append(window.Spans{}, s.records[name].Replay(asleep)...)
		}
	}
}

func (s *scanner) findHazards() {
	for _, found := range s.Hazards(s.look) {
		if n := s.namespaces[found.Namespace]; n != nil {
			n.Hazards = append(n.Hazards, found)
		} else {
			s.result.Hazards = append(s.result.Hazards, found)
		}
	}
}

// addUp puts the namespaces in order, and adds them up by schedule, by team and by hour.
func (s *scanner) addUp() {
	r, teams := s.result, map[string]Share{}
	for _, n := range s.namespaces {
		r.Namespaces = append(r.Namespaces, *n)
		team := teams[n.Team]
		teams[n.Team] = Share{
			cents(team.MonthlyCost + n.MonthlyCost), cents(team.MonthlySaving + n.MonthlySaving),
			cents(team.MonthlySavingIfCured + n.MonthlySavingIfCured),
		}
	}
	for name, share := range teams {
		r.Teams = append(r.Teams, Team{name, share})
	}
	slices.SortFunc(r.Namespaces, func(a, b Namespace) int { return cmp.Or(a.compare(b.Share), cmp.Compare(a.Name, b.Name)) })
	slices.SortFunc(r.Teams, func(a, b Team) int { return cmp.Or(a.compare(b.Share), cmp.Compare(a.Name, b.Name)) })
	for i, schedule := range r.Schedules {
		for _, name := range schedule.Namespaces {
			r.Schedules[i].MonthlySaving = cents(r.Schedules[i].MonthlySaving + s.namespaces[name].MonthlySaving)
		}
	}
	r.Week = s.week()
}

// compare puts the largest saving first.
func (a Share) compare(b Share) int {
	return cmp.Or(
		cmp.Compare(b.MonthlySaving, a.MonthlySaving), cmp.Compare(b.MonthlySavingIfCured, a.MonthlySavingIfCured),
		cmp.Compare(b.MonthlyCost, a.MonthlyCost),
	)
}

func (s *scanner) week() []Hour {
	var all usage.Tally
	var asleep [usage.HoursInWeek]float64
	scheduled := 0.0
	for _, n := range s.namespaces {
		if !n.scheduled() {
			continue
		}
		scheduled++
		hours, _ := decide.HoursOf(s.proposed.Reaching(n.Name))
		tally := s.records[n.Name].Tally(s.Zone)
		for hour, sleeps := range s.weekOf(asleepBy(hours, s.now, s.now.Add(2*week))) {
			all.Known[hour], all.Used[hour] = all.Known[hour]+tally.Known[hour], all.Used[hour]+tally.Used[hour]
			if sleeps {
				asleep[hour]++
			}
		}
	}
	hours := make([]Hour, usage.HoursInWeek)
	for hour := range hours {
		hours[hour].Asleep = cents(asleep[hour] / max(1, scheduled))
		if all.Known[hour] > 0 {
			hours[hour].Used = new(cents(float64(all.Used[hour]) / float64(all.Known[hour])))
		}
	}
	return hours
}

// asleepBy returns when any of the schedules asks for sleep.
func asleepBy(schedules []*decide.Schedule, from, until time.Time) window.Spans {
	var spans []window.Span
	for _, schedule := range schedules {
		spans = append(spans, schedule.Asleep(from, until)...)
	}
	return window.Merge(spans...)
}

func cents(amount float64) float64 { return math.Round(amount*100) / 100 }
