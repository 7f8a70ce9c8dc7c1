package scan

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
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
	// Inputs have the schedules and policies of the cluster, and of the repo that the proposal is for.
	Inputs    decide.Inputs
	Workloads []*sleeprule.Object
	// Running is nil if the pods or the nodes could not be read.
	Running *placement.Cluster
	// Pods are known to some who may not read the nodes.
	Pods []*placement.Pod
	// Partial is true if some namespaces or their workloads could not be read.
	Partial bool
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
	// classes has all namespaces, and namespaces only those that have workloads or pods.
	classes    map[string]proposal.Class
	namespaces map[string]*Namespace
	// placed counts each workload's pods that have a node. It is empty if none is known, and the replicas then stand in.
	placed  map[target.Ref]int64
	records map[string]usage.Record
}

// Scan proposes schedules for what has none, and says what would come of all schedules together.
func Scan(cluster Cluster, options Options, now time.Time) *Result {
	s := &scanner{
		Options: options, Cluster: cluster, now: now,
		classes: map[string]proposal.Class{}, namespaces: map[string]*Namespace{}, records: map[string]usage.Record{},
		placed: map[target.Ref]int64{},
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
	s.countPods()
	s.replay()
	s.findHazards()
	s.noteUnmatched()
	rate := s.forecast()
	s.addUp()
	if s.HasSchedules {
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

func (s *scanner) findHazards() {
	for _, found := range s.Hazards(s.look) {
		if n := s.namespaces[found.Namespace]; n != nil {
			n.Hazards = append(n.Hazards, found)
		} else {
			s.result.Hazards = append(s.result.Hazards, found)
		}
	}
}
