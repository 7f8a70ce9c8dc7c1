package savings

import (
	"maps"
	"slices"

	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/prices"
	"github.com/turndown-gitops/turndown/policies/target"
)

// Outlook is an hour of a sleep that has not begun, once the autoscalers are done.
type Outlook struct {
	// Figures has what would be saved and missed. Its Cost is that of the nodes as they are now.
	Figures
	// Nodes are all that there are now.
	Nodes []Node
	// Spare counts those that the autoscalers could remove with nothing asleep. Their going is no saving.
	Spare int
}

// Forecast plays a sleep on the cluster, and measures the result as Measure would.
// Sleepers may be awake now or asleep. A baseline helps only with the latter, and may be empty.
func Forecast(in Inputs, baseline Baseline) Outlook { return forecast(in, baseline, false) }

// ForecastCured is Forecast with every cure applied, so that only a pod with no other place keeps its node.
func ForecastCured(in Inputs, baseline Baseline) Outlook { return forecast(in, baseline, true) }

func forecast(in Inputs, baseline Baseline, cured bool) Outlook {
	if in.Cluster.Unknown != "" {
		return Outlook{Figures: sleepingHours(&in).merged().Unseen()}
	}
	leaving, awake := leavingPods(&in)
	before := in
	before.Sleepers = slices.DeleteFunc(slices.Clone(in.Sleepers), func(s Sleeper) bool { return s.Awake || awake[s.Ref] })
	if before.Moving = false; len(before.Sleepers) == 0 {
		before.Pools = nil
	}
	baseline.observe(&before)
	baseline.rememberPods(&in)

	now := poolsNow(&in)
	baseline.addSleep(now, &in)
	fates := in.Cluster.Consolidate(placement.Consolidation{
		Now: in.Now, Pools: affected(now, &in), Drained: drained(now), Cured: cured,
		Absent: func(pod *placement.Pod) bool { return leaving[pod] }, Held: in.isHeld,
	})
	after := poolsAfter(fates, now, in.Prices)
	baseline.addSleep(after, &in)
	spill(fates, after, &in)
	outlook := Outlook{Figures: baseline.compare(after, &in), Nodes: explain(fates, now, &in)}
	for i := range outlook.Nodes {
		if node := &outlook.Nodes[i]; !node.StaysUp {
			node.KeptBy, node.Unneeded = nil, 0
		} else if !now[node.Pool].byRequest {
			node.Unneeded = unneeded(fates[i].Node, fates[i].Pods, func(*placement.Pod) bool { return false })
			outlook.Missed = append(outlook.Missed, node.miss(&in)...)
		}
	}
	outlook.Cost = 0
	for _, p := range now.sorted() {
		outlook.Cost += p.now.money
		if fleet := baseline.Pools[p.name]; fleet.At.Equal(in.Now) { // an older fleet's surplus may be gone
			outlook.Spare += int(billOf(fleet.Surplus, in.Prices).nodes)
		}
	}
	outlook.Figures = outlook.merged()
	return outlook
}

// leavingPods finds the pods that the sleep would remove, and the sleepers that still have such pods.
func leavingPods(in *Inputs) (leaving map[*placement.Pod]bool, awake map[target.Ref]bool) {
	leaving, awake = map[*placement.Pod]bool{}, map[target.Ref]bool{}
	left := make(map[target.Ref]int64, len(in.Sleepers))
	for _, s := range in.Sleepers {
		left[s.Ref] = s.Left
	}
	for _, node := range in.Cluster.Nodes {
		for _, pod := range in.Cluster.PodsOn(node.Name) {
			for _, owner := range in.owners(pod) {
				switch count, sleeps := left[owner]; {
				case !sleeps || pod.Terminating:
				case count > 0:
					left[owner]--
				default:
					leaving[pod], awake[owner] = true, true
				}
			}
		}
	}
	return leaving, awake
}

// drained names the nodes that the pools' sleeps would remove.
func drained(all pools) map[string]bool {
	names := map[string]bool{}
	for _, p := range all {
		if p.sleep == nil {
			continue
		}
		taken := map[string]int32{}
		for _, node := range p.nodes {
			instanceType := typeOf(prices.MachineOf(node))
			kept := slices.ContainsFunc(p.sleep.Keeps, func(k placement.Keep) bool {
				return k.Node == node.Name && k.Reason != placement.ReasonRunningJob
			})
			if !kept && taken[instanceType] < p.sleep.Removed[instanceType] {
				names[node.Name] = true
				taken[instanceType]++
			}
		}
	}
	return names
}

// poolsAfter is the cluster once its nodes have met their fates.
func poolsAfter(fates []placement.Fate, now pools, book prices.Book) pools {
	after := pools{}
	for _, fate := range fates {
		p, node := after.named(fate.Node.Pool()), fate.Node
		if fate.Replaceable {
			node = now[p.name].cheapestFor(fate, book)
		}
		if !fate.Goes {
			p.add(node, fate.Pods, book)
		}
	}
	return after
}

// spill charges for the drained pods that would get a new node in another pool. They are taken to cost there what they did here.
func spill(fates []placement.Fate, after pools, in *Inputs) {
	templates := in.Cluster.ElasticTemplates()
	for _, sleep := range in.Pools {
		delete(templates, sleep.pool())
	}
	others := slices.Collect(maps.Values(templates))
	for _, fate := range fates {
		launched := slices.DeleteFunc(slices.Clone(fate.Stranded), func(pod *placement.Pod) bool {
			return !slices.ContainsFunc(others, func(t placement.Template) bool { return t.MayRunPod(pod) })
		})
		if p := after[fate.Node.Pool()]; len(launched) > 0 {
			node := bill{1, in.Prices.Node(prices.MachineOf(fate.Node)).Hourly}
			p.spilled = p.spilled.plus(node, min(1, loadOf(launched).Fills(fate.Node.Room())/fullNode))
		}
	}
}

// cheapestFor picks the node like which Karpenter would launch one for a node's pods. Of the
// kinds that it may launch, only those that the pool has are known. It exchanges no spot instance.
func (p *pool) cheapestFor(fate placement.Fate, book prices.Book) placement.Node {
	best, machine, load := fate.Node, prices.MachineOf(fate.Node), loadOf(fate.Pods)
	if machine.Spot {
		return best
	}
	lowest := book.Node(machine).Hourly
	for _, node := range p.nodes {
		if node.Size.MilliCPU > best.Size.MilliCPU || node.Room().Holds(load, 1) == 0 {
			continue
		}
		if price := book.Node(prices.MachineOf(node)); price.Known() && price.Hourly < lowest {
			best, lowest = node, price.Hourly
		}
	}
	return best
}
