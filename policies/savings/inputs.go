package savings

import (
	"cmp"
	"time"

	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/prices"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
)

// Inputs are a cluster, and what sleeps in it or would. Only Now and Cluster are needed.
type Inputs struct {
	Now     time.Time
	Cluster *placement.Cluster
	Prices  prices.Book

	Sleepers  []Sleeper
	Pools     []PoolSleep
	Databases []Database
	// Moving is true while a sleep or a wake is under way, so that the nodes do not show what the pods need.
	Moving bool

	// Owners lists the workloads whose sleep would remove a pod. By default that is its own workload.
	Owners func(*placement.Pod) []target.Ref
	// Hold says what holds a pod awake in hours in which it would sleep, or is nil.
	Hold func(*placement.Pod) *placement.Keep
	// Team names a namespace's team, or nothing.
	Team func(namespace string) string
}

func (in *Inputs) owners(pod *placement.Pod) []target.Ref {
	if in.Owners == nil {
		return []target.Ref{pod.Workload()}
	}
	return in.Owners(pod)
}

func (in *Inputs) hold(pod *placement.Pod) *placement.Keep {
	if in.Hold == nil || pod.GoesWithNode() {
		return nil
	}
	return in.Hold(pod)
}

func (in *Inputs) isHeld(pod *placement.Pod) bool { return in.hold(pod) != nil }

// owner is who answers for something in a namespace, or for something in none.
func (in *Inputs) owner(schedule, namespace string) Owner {
	switch {
	case namespace == "":
		return Owner{schedule, Unattributed, Unattributed}
	case in.Team == nil:
		return Owner{schedule, namespace, NoTeam}
	}
	return Owner{schedule, namespace, cmp.Or(in.Team(namespace), NoTeam)}
}

// Sleeper is a workload that sleeps.
type Sleeper struct {
	target.Ref
	Schedule string
	Created  time.Time
	// Awake is true for one that a forecast puts to sleep.
	Awake bool
	// Gone counts the pods that the sleep removes, and Left those that it leaves. Both are zero for a kind that has no size.
	Gone, Left int64
	// Pod is what its template requests, and Constraints say where it may run. They stand in until its pods have been seen.
	Pod         placement.Load
	Constraints placement.Constraints
}

// NewSleeper describes a workload that sleeps at a size, which is commonly zero.
func NewSleeper(o *sleeprule.Object, schedule string, size int64) Sleeper {
	awake, _ := o.AwakeSize()
	return Sleeper{
		Ref: o.Ref, Schedule: schedule, Created: o.Created, Awake: o.Record == nil, Gone: max(0, awake-size), Left: min(awake, size),
		Pod:         placement.Load{MilliCPU: o.PodCPU, MemoryBytes: o.PodMemory, Pods: 1},
		Constraints: placement.Constraints{NodeSelector: o.NodeSelector, NodeAffinity: o.NodeAffinity, Tolerations: o.Tolerations},
	}
}

// PoolSleep is a node pool whose hours ask for sleep.
type PoolSleep struct {
	Name, Schedule string
	// Template is that of its nodes while it is awake.
	Template placement.Template
	// Removed counts the nodes that turndown removes, by instance type.
	Removed map[string]int32
	// Keeps are what keeps single nodes from the drain, and Rest is what keeps the others, if any are left.
	Keeps []placement.Keep
	Rest  *placement.Keep
}

// pool is the name under which its nodes are counted.
func (s PoolSleep) pool() string {
	if len(s.Template.Labels) == 0 {
		return s.Name
	}
	return placement.Node{Labels: s.Template.Labels}.Pool()
}

// Database is some stopped instances of one class.
type Database struct {
	Owner
	Class     string
	Instances int32
}
