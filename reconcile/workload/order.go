package workload

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
)

// The order of the writes, first to last. An autoscaler goes before its target, which waits for it.
const (
	orderAutoscalerWake = iota
	orderWake
	orderCronJobWake
	orderAutoscalerSleep
	orderSleep
	orderNote
	orderRelease
)

func orderOf(due evaluate.Due) int {
	switch {
	case due.Action == sleeprule.Wake && due.Rule.Follows:
		return orderAutoscalerWake
	case due.Action == sleeprule.Wake && due.Kind == sleeprule.CronJob:
		return orderCronJobWake
	case due.Action == sleeprule.Wake:
		return orderWake
	case due.Action == sleeprule.Sleep && due.Rule.Follows:
		return orderAutoscalerSleep
	case due.Action == sleeprule.Sleep:
		return orderSleep
	case due.Action == sleeprule.Release:
		return orderRelease
	}
	return orderNote
}

// rank is what the writes that take turns with each other have in common.
type rank struct {
	// asked is zero except for a wake that somebody is waiting for. It counts in seconds, as Kubernetes does.
	asked int64
	order int
}

// compareRanks puts the latest to ask first, so that a standing hold does not keep a person waiting.
func compareRanks(a, b rank) int {
	return cmp.Or(cmp.Compare(b.asked, a.asked), cmp.Compare(a.order, b.order))
}

// inOrder lists what is due: the awaited namespaces before the rest, wakes before sleeps, and among equals the
// schedules in turn and each one's namespaces in turn, so that a small one never waits behind a large one.
// What is due comes by namespace, as an evaluation lists it.
func inOrder(cfg *decide.Config, all []evaluate.Due, awaited map[string]time.Time) []target.Ref {
	ranks := map[rank][]*target.Ref{}
	for _, due := range all {
		own := rank{order: orderOf(due)}
		if asked, ok := awaited[due.Namespace]; ok && due.Action == sleeprule.Wake {
			own.asked = asked.Unix()
		}
		ranks[own] = append(ranks[own], &due.Ref)
	}
	refs := make([]target.Ref, 0, len(all))
	for _, next := range slices.SortedFunc(maps.Keys(ranks), compareRanks) {
		var schedules [][]*target.Ref
		for _, namespaces := range bySchedule(cfg, ranks[next]) {
			schedules = append(schedules, roundRobin(namespaces))
		}
		for _, ref := range roundRobin(schedules) {
			refs = append(refs, *ref)
		}
	}
	return refs
}

// bySchedule cuts a list into its namespaces, and groups those by the first schedule that reaches each.
func bySchedule(cfg *decide.Config, refs []*target.Ref) (groups [][][]*target.Ref) {
	places := map[*decide.Schedule]int{}
	for len(refs) > 0 {
		namespace, size := refs[0].Namespace, 1
		for size < len(refs) && refs[size].Namespace == namespace {
			size++
		}
		var schedule *decide.Schedule
		if reaching := cfg.Reaching(namespace); len(reaching) > 0 {
			schedule = reaching[0]
		}
		place, known := places[schedule]
		if !known {
			place, groups = len(groups), append(groups, nil)
			places[schedule] = place
		}
		groups[place], refs = append(groups[place], refs[:size]), refs[size:]
	}
	return groups
}

// roundRobin takes the first item of each list, then the second of each, and so on. It uses the lists up.
func roundRobin[T any](lists [][]T) []T {
	size := 0
	for _, list := range lists {
		size += len(list)
	}
	items := make([]T, 0, size)
	for len(items) < size {
		lists = slices.DeleteFunc(lists, func(list []T) bool { return len(list) == 0 })
		for i, list := range lists {
			items, lists[i] = append(items, list[0]), list[1:]
		}
	}
	return items
}
