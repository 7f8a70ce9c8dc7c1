package placement

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Pool is a node pool, with the ways in which its provider can shrink it.
type Pool struct {
	Nodes []Node
	// Machines counts what the provider runs or is about to, Nodes or not.
	Machines int32
	// Cordoned names the nodes that an earlier attempt has chosen.
	Cordoned []string

	// PicksNodes is true where the provider chooses the nodes that go, unless all do.
	PicksNodes bool
	// NodeByNode is true where a node that must stay keeps up no other.
	NodeByNode bool
	// ZonesAtRandom is true where a wake may bring the nodes back in other zones.
	ZonesAtRandom bool
}

// Shrink is what becomes of a pool that is asked to keep only some nodes.
type Shrink struct {
	// Drain has the nodes that go. If the provider picks them, it has all that may.
	Drain
	ProviderPicks bool
	// Keeps is what keeps nodes that were to go. Unless StaysUp is true, the others go all the same.
	Keeps   []Keep
	StaysUp bool
}

// Shrink works out which nodes go if the pool keeps size of them.
// available are the nodes that take pods, less those of other pools that are going.
func (c *Cluster) Shrink(pool Pool, size int32, available []Node, g Guards) Shrink {
	s := Shrink{Drain: Drain{Cluster: c, Guards: g, Leaving: c.choose(pool, size, g)}}
	if s.ProviderPicks = pool.PicksNodes && size > 0 && len(s.Leaving) > 0; s.ProviderPicks {
		// Any node may go, but some remain for the essentials.
		s.Leaving, s.Essentials = pool.Nodes, nil
	}
	s.Staying = Without(available, Names(s.Leaving))
	if pool.NodeByNode {
		s.Drain, s.Keeps = s.spare()
		s.StaysUp = len(s.Keeps) > 0 && len(s.Leaving) == 0
		return s
	}
	if s.Keeps = s.Drain.Keeps(); pool.ZonesAtRandom && !g.Force {
		s.Keeps = sorted(append(s.Keeps, s.lostZones()...))
	}
	for i := range s.Keeps {
		if s.ProviderPicks {
			s.Keeps[i].Cure = "the provider picks the nodes that go, so have it run outside this pool"
		}
	}
	s.StaysUp = len(s.Keeps) > 0
	return s
}

// Foresee is Shrink for a drain that is not going to be tried, so it also weighs the PodDisruptionBudgets.
func (c *Cluster) Foresee(pool Pool, size int32, available []Node, g Guards) Shrink {
	s := c.Shrink(pool, size, available, g)
	if blocks := s.Blocks(); len(blocks) > 0 {
		s.Keeps, s.StaysUp = sorted(append(s.Keeps, blocks...)), true
	}
	return s
}

// Kept names the nodes that something keeps.
func (s Shrink) Kept() sets.Set[string] {
	kept := sets.New[string]()
	for _, k := range s.Keeps {
		kept.Insert(k.Node)
	}
	return kept
}

// choose picks the nodes that go: at size 0 all. Otherwise those that are chosen already stay so, and the least useful make up the number.
func (c *Cluster) choose(pool Pool, size int32, g Guards) []Node {
	if size == 0 {
		return pool.Nodes
	}
	pinned, precious := Shrink{Keeps: c.Pins(pool.Nodes, g)}.Kept(), sets.New[string]()
	for _, essential := range g.Essentials {
		for _, pod := range essential.Pods {
			precious.Insert(pod.Node)
		}
	}
	ranks := map[string]int{}
	chosen := 0
	for _, node := range pool.Nodes {
		free := !pinned.Has(node.Name)
		spare := !precious.Has(node.Name) && !slices.ContainsFunc(c.PodsOn(node.Name), g.mustRun)
		ours := slices.Contains(pool.Cordoned, node.Name)
		ranks[node.Name] = slices.Index([]bool{ours, free && node.Cordoned, free && !node.Ready, free && spare, free, true}, true)
		if ours {
			chosen++
		}
	}
	nodes := slices.SortedFunc(slices.Values(pool.Nodes), func(a, b Node) int {
		return cmp.Or(cmp.Compare(ranks[a.Name], ranks[b.Name]), cmp.Compare(a.Name, b.Name))
	})
	return nodes[:min(len(nodes), max(chosen, int(pool.Machines-size)))]
}

// lostZones lists the volumes that only the leaving nodes reach. Their pods would not start if no node came back to their zone.
func (d Drain) lostZones() (keeps []Keep) {
	for _, volume := range d.Volumes {
		reaches := func(node Node) bool { return d.reaches(node, volume) }
		if volume.Local || d.index().claims[volume.Claim].ephemeral || slices.ContainsFunc(d.Staying, reaches) {
			continue
		}
		if i := slices.IndexFunc(d.Leaving, reaches); i >= 0 {
			keeps = append(keeps, volume.keep(d.Leaving[i], ReasonZonalVolume, "is tied to a zone in which the pool may not come back"))
		}
	}
	return keeps
}
