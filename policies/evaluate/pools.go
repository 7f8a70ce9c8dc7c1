package evaluate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate/demand"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
)

// ReasonWorkloadsAwake is the verdict on a pool that stays up for the workloads of a schedule that names it.
const ReasonWorkloadsAwake = demand.Reason

// Pools is the node pool controller's word on all pools.
type Pools struct {
	Pools []Pool
	// Problems are those of no one pool. One whose Object is TurndownSchedule/NAME
	// is that schedule's; the others concern every schedule that has pools.
	Problems []v1alpha1.Problem
	// Searched has the generation of each sleeping schedule whose providers have been asked since its sleep began.
	Searched map[types.UID]int64
}

// SearchedFor reports whether all the pools of a sleeping schedule are known.
func (p *Pools) SearchedFor(schedule *decide.Schedule) bool {
	return p != nil && searchedFor(p.Searched, schedule)
}

func searchedFor(searched map[types.UID]int64, schedule *decide.Schedule) bool {
	generation, ok := searched[schedule.Source.UID]
	return ok && generation == schedule.Source.Generation
}

// Pool is the node pool controller's word on one pool.
type Pool struct {
	Status   v1alpha1.NodePoolStatus
	Template placement.Template
	// Nodes counts the removed nodes by instance type.
	Nodes map[string]int32
	// Keeps is what keeps some or all of its nodes from a sleep.
	Keeps []placement.Keep
	// DryRun is what would become of it, while a dry run wants it asleep and nothing else does.
	DryRun *Forecast
	// Problem is why the pool is not as its verdict asks. No phase waits for a
	// sleep that has one, and no workload for such a wake.
	Problem *v1alpha1.Problem
}

// Forecast is the sleep of a pool as it would go.
type Forecast struct {
	// Nodes counts the nodes that would go, by instance type.
	Nodes map[string]int32
	Keeps []placement.Keep
	// Problem is why not all would go. StaysUp is true if none would.
	Problem *v1alpha1.Problem
	StaysUp bool
}

// Pool returns what a node pool should be. Pools sleep last: while workloads
// of its own schedules are still on their way, the verdict is Blocked.
func (e *Evaluation) Pool(provider v1alpha1.Provider, name string) decide.Verdict {
	return e.PoolWith(provider, name, e.nodesOf(provider, name))
}

// PoolWith is Pool for the node pool controller, which knows a pool's nodes before any evaluation does.
func (e *Evaluation) PoolWith(provider v1alpha1.Provider, name string, nodes placement.Template) decide.Verdict {
	if len(nodes.Labels) == 0 {
		nodes = e.nodesOf(provider, name)
	}
	verdict := e.demand.Pool(e.Config.Pool(provider, name, e.Time), nodes)
	verdict = e.wakeForStranded(verdict, provider, name, nodes)
	onTheirWay := func(schedule *decide.Schedule) bool {
		t := e.bySchedule[schedule.Name]
		return t != nil && t.toSleep > 0
	}
	if verdict.Asleep && verdict.Blocked == "" && (len(e.listing) > 0 || slices.ContainsFunc(verdict.Selecting, onTheirWay)) {
		verdict.Blocked = "waiting for workloads to sleep"
	}
	return verdict
}

// PoolAt returns what a node pool should be at any time, if the workloads stay those of the evaluation.
func (e *Evaluation) PoolAt(provider v1alpha1.Provider, name string, at time.Time) decide.Verdict {
	return e.demandAt(at).Pool(e.Config.Pool(provider, name, at), e.nodesOf(provider, name))
}

func (e *Evaluation) demandAt(at time.Time) *demand.Demand {
	wanted := demand.New()
	for _, workload := range e.Workloads {
		if e.isCounted(workload) {
			wanted.Add(workload.Object, e.Verdict(workload.Object, at))
		}
	}
	return wanted
}

func (e *Evaluation) nodesOf(provider v1alpha1.Provider, name string) placement.Template {
	if e.pools != nil {
		for _, pool := range e.pools.Pools {
			if pool.Status.Provider == provider && pool.Status.Name == name && len(pool.Template.Labels) > 0 {
				return pool.Template
			}
		}
	}
	// Outside the controller, and for a pool that has no nodes now, status has what was last known.
	for _, schedule := range e.Config.Inputs.Schedules {
		for _, pool := range schedule.Status.NodePools {
			if pool.Provider == provider && pool.Name == name && len(pool.NodeLabels) > 0 {
				return placement.Template{Labels: pool.NodeLabels, Taints: pool.NodeTaints}
			}
		}
	}
	return placement.Template{}
}

// withTemplate adds to a pool's status what a reader needs in order to reach the same verdict.
func (e *Evaluation) withTemplate(status v1alpha1.NodePoolStatus, verdict decide.Verdict) v1alpha1.NodePoolStatus {
	if len(verdict.Selecting) < len(e.Config.Schedules) {
		template := e.demand.Relevant(e.nodesOf(status.Provider, status.Name))
		status.NodeLabels, status.NodeTaints = template.Labels, template.Taints
	}
	return status
}

func (e *Evaluation) sortedPools() []Pool {
	if e.pools == nil {
		return nil
	}
	return slices.SortedFunc(slices.Values(e.pools.Pools), func(a, b Pool) int {
		return cmp.Or(cmp.Compare(a.Status.Name, b.Status.Name), cmp.Compare(a.Status.Provider, b.Status.Provider))
	})
}

// waitingForPool names the pool that a workload's wake must wait for, if any.
// Each schedule that selects it wakes its pools for it, not only the one that decides.
func (e *Evaluation) waitingForPool(o *sleeprule.Object, verdict decide.Verdict) string {
	for _, schedule := range verdict.Selecting {
		t := e.bySchedule[schedule.Name]
		if pool := t.neededPool(o); pool != "" && e.Time.Before(t.WakeStartedAt.Add(poolTimeout)) {
			return "node pool " + pool
		}
	}
	return ""
}

type progress int

const (
	settled progress = iota
	sleeping
	waking
)

func (e *Evaluation) poolProgress(pool Pool) progress {
	return e.progressTo(e.Pool(pool.Status.Provider, pool.Status.Name), pool.Status.Phase, pool.Problem)
}

// progressTo compares a pool or a database with its verdict.
func (e *Evaluation) progressTo(verdict decide.Verdict, phase v1alpha1.Phase, problem *v1alpha1.Problem) progress {
	switch {
	case !verdict.Asleep && phase != v1alpha1.PhaseAwake:
		return waking
	case verdict.Asleep && phase != v1alpha1.PhaseAsleep && problem == nil && e.Config.Blocked == "":
		return sleeping
	}
	return settled
}

// WantsPools reports whether a schedule may select node pools.
func WantsPools(schedule *decide.Schedule) bool {
	spec := &schedule.Source.Spec
	return !spec.Disabled && (schedule.WholeCluster || len(spec.NodePools) > 0)
}

func (e *Evaluation) countPools() {
	for _, t := range e.bySchedule {
		if WantsPools(t.schedule) {
			t.Searching = !e.pools.SearchedFor(t.schedule)
			t.addPoolProblems(e)
		}
	}
	for _, pool := range e.sortedPools() {
		verdict, progress := e.Pool(pool.Status.Provider, pool.Status.Name), e.poolProgress(pool)
		if verdict.Reason == ReasonWorkloadsAwake || verdict.Protected() || verdict.OutranksHours() {
			pool.Status.Message = staysUp(pool.Status, verdict)
		}
		pool.Status = e.withTemplate(pool.Status, verdict)
		for _, schedule := range verdict.Selecting {
			e.bySchedule[schedule.Name].countPool(pool, progress)
		}
		if t := e.bySchedule[verdict.Schedule]; t != nil && verdict.Asleep {
			for instanceType, count := range pool.Nodes {
				t.addNodes(instanceType, count)
			}
		}
	}
}

// staysUp is the message of a pool that is kept from sleeping. A wake's progress says more, until it is over.
func staysUp(status v1alpha1.NodePoolStatus, verdict decide.Verdict) string {
	switch why := "stays up: " + verdict.Message; {
	case status.Message == "":
		return why
	case status.Phase == v1alpha1.PhaseAwake:
		return why + "; " + status.Message
	}
	return status.Message
}

func (p *ScheduleProgress) addNodes(instanceType string, count int32) {
	if count == 0 {
		return
	}
	if p.Asleep.Nodes == nil {
		p.Asleep.Nodes = map[string]int32{}
	}
	p.Asleep.Nodes[instanceType] += count
}

func (p *ScheduleProgress) addPoolProblems(s *Evaluation) {
	if s.pools == nil {
		p.Incomplete = true
		return
	}
	p.addOwnProblems(s.pools.Problems)
}

// addOwnProblems leaves out those that name another schedule.
func (p *ScheduleProgress) addOwnProblems(problems []v1alpha1.Problem) {
	for _, problem := range problems {
		if name, ok := strings.CutPrefix(problem.Object, v1alpha1.ScheduleKind+"/"); !ok || name == p.schedule.Name {
			p.Problems = append(p.Problems, problem)
		}
	}
}

func (p *ScheduleProgress) countPool(pool Pool, progress progress) {
	p.Pools = append(p.Pools, pool.Status)
	p.countProgress(progress, pool.Problem)
	p.addKeeps(pool.Status.Name, pool.Keeps)
	p.notePoolForWakes(pool, progress)
}

// addKeeps gives each a warning of its own. What a wake needs is the pool's own problem.
func (p *ScheduleProgress) addKeeps(pool string, keeps []placement.Keep) {
	for _, keep := range keeps {
		if keep.Reason != placement.ReasonLastPlace {
			message := fmt.Sprintf("it keeps node %s of pool %s up: %s; %s", keep.Node, pool, keep.Message, keep.Cure)
			p.Problems = append(p.Problems, v1alpha1.Problem{Object: keep.Object, Reason: string(keep.Reason), Message: message, Warning: true})
		}
	}
}

func (p *ScheduleProgress) countProgress(progress progress, problem *v1alpha1.Problem) {
	if problem != nil {
		p.Problems = append(p.Problems, *problem)
	}
	switch progress {
	case sleeping:
		p.Sleeping++
	case waking:
		p.Waking++
	}
}
