// Package needs works out which workloads are awake because others need them, and who waits for whom.
package needs

import (
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/target"
)

// Graph is who needs whom. It is exact at the time that it was made for, and looks ahead from there.
type Graph struct {
	// own gives the verdict on a workload, needs aside.
	own   func(*target.Object, time.Time) decide.Verdict
	nodes map[decide.NeedTarget]*node
	parts map[string]*Part
	// needy are the classes that have needs.
	needy []*Class

	// changes has the verdicts on the dear ones among them, from now on.
	now     time.Time
	mu      sync.Mutex
	changes map[*Class][]decide.Verdict
}

// node is one target.
type node struct {
	// matched is true if it has any workload, and members are its classes that have needs in turn.
	matched bool
	members []*Class
	// cycle is the same for targets that need each other. depth is the longest that its members wait for their own needs.
	cycle int
	depth time.Duration
	// order and low are for findCycles.
	order, low int
}

// New joins the namespaces' parts, which are in order. It returns nil for a config without needs, and a nil Graph has no effect.
func New(own func(*target.Object, time.Time) decide.Verdict, targets Targets, parts []*Part, now time.Time) *Graph {
	if targets == nil {
		return nil
	}
	g := &Graph{own: own, nodes: make(map[decide.NeedTarget]*node, len(targets)), parts: make(map[string]*Part, len(parts))}
	g.now, g.changes = now, map[*Class][]decide.Verdict{}
	for _, needs := range targets {
		for _, need := range needs {
			g.nodes[need.NeedTarget] = &node{}
		}
	}
	for _, part := range parts {
		if part != nil {
			g.add(part)
		}
	}
	g.findCycles()
	return g
}

func (g *Graph) add(part *Part) {
	g.parts[part.namespace] = part
	for _, class := range part.classes {
		if len(class.needs) > 0 {
			g.needy = append(g.needy, class)
		}
		for _, in := range class.in {
			n := g.nodes[in]
			if n.matched = true; len(class.needs) > 0 {
				n.members = append(n.members, class)
			}
		}
	}
}

// Same reports whether two graphs are sure to give the same states at all times.
func (g *Graph) Same(other *Graph) bool {
	return g != nil && other != nil && maps.Equal(g.parts, other.parts)
}

// Matches reports whether a need matches any workload.
func (g *Graph) Matches(need *decide.Need) bool {
	return g != nil && g.nodes[need.NeedTarget].matched
}

// ClassOf returns a workload's class, or nil.
func (g *Graph) ClassOf(ref target.Ref) *Class {
	if g == nil || g.parts[ref.Namespace] == nil {
		return nil
	}
	members := g.parts[ref.Namespace].members
	if at, found := slices.BinarySearchFunc(members, ref, func(m member, ref target.Ref) int { return compare(m.Ref, ref) }); found {
		return members[at].class
	}
	return nil
}

// Before lists the needs that wake before a class and sleep after it, each with the longest that a
// wake waits for it. A need that leads back to the class is left out, as a cycle wakes together.
func (g *Graph) Before(class *Class) iter.Seq2[*decide.Need, time.Duration] {
	return func(yield func(*decide.Need, time.Duration) bool) {
		if class == nil {
			return
		}
		for _, need := range class.needs {
			n := g.nodes[need.NeedTarget]
			inCycle := slices.ContainsFunc(class.in, func(own decide.NeedTarget) bool { return g.nodes[own].cycle == n.cycle })
			if !inCycle && !yield(need, need.Timeout+n.depth) {
				return
			}
		}
	}
}

// findCycles numbers the strongly connected targets by Tarjan's algorithm, which
// finishes what is needed before what needs it, and so can add up the depths too.
func (g *Graph) findCycles() {
	var stack []*node
	var visit func(*node)
	visited := 0
	visit = func(n *node) {
		visited++
		n.order, n.low, stack = visited, visited, append(stack, n)
		base := len(stack) - 1
		for _, member := range n.members {
			for _, need := range member.needs {
				next := g.nodes[need.NeedTarget]
				if next.order == 0 {
					visit(next)
				}
				if next.cycle == 0 { // it is still on the stack
					n.low = min(n.low, next.low)
				} else {
					n.depth = max(n.depth, need.Timeout+next.depth)
				}
			}
		}
		if n.low == n.order {
			for _, same := range stack[base:] {
				same.cycle = n.order
			}
			stack = stack[:base]
		}
	}
	for _, n := range g.nodes {
		if n.order == 0 {
			visit(n)
		}
	}
}
