package evaluate

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate/needs"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/window"
)

// maxReuse bounds the harm of a change that no comparison below sees.
const maxReuse = time.Minute

// namespaceResult is one namespace's part of an evaluation. Only needs reach from one namespace into another, so a
// evaluation takes over the last one's results, and works out only those that a change or an edge has touched.
type namespaceResult struct {
	namespace string
	workloads []Workload
	*namespaceLinks
	*namespaceCounts
	// before is the last evaluation's result, until the counts are made.
	before *namespaceResult
}

// namespaceLinks is how a namespace's workloads stand to each other. It never changes, since evaluations share it.
type namespaceLinks struct {
	configKey decide.ConfigKey
	// holds is the time in which the clock alone changes nothing in the namespace.
	holds window.Span
	links
	// doubts says why a workload may not sleep yet for being idle, and cleared what the wakers said of each idle one.
	doubts  map[target.Ref]string
	cleared map[target.Ref]bool
	// needs and dryNeeds are its parts of the graphs of needs.
	needs, dryNeeds *needs.Part
}

// noResult is that of a namespace without workloads.
var noResult = &namespaceResult{namespaceLinks: &namespaceLinks{}, namespaceCounts: &namespaceCounts{}}

func (r relations) namespaceResult(namespace string) *namespaceResult {
	return cmp.Or(r.results[namespace], noResult)
}

// split gives each namespace a result, in order.
func (e *Evaluation) split(previous *Evaluation) {
	byNamespace := func(a, b Workload) int { return cmp.Compare(a.Namespace, b.Namespace) }
	e.results = make([]namespaceResult, 0, len(previous.results))
	for rest := e.Workloads; len(rest) > 0; {
		namespace := rest[0].Namespace
		before, size := previous.relations.namespaceResult(namespace), 1
		// Most namespaces are as they were, which shows without a look into their objects.
		if n := len(before.workloads); n > 0 && n <= len(rest) && slices.Equal(rest[:n], before.workloads) {
			size = n
		}
		same := size == len(before.workloads) && rest[0] == before.workloads[0]
		for ; size < len(rest) && rest[size].Namespace == namespace; size++ {
			same = false
		}
		if size < len(rest) && rest[size].Namespace < namespace {
			e.Workloads = slices.SortedStableFunc(slices.Values(e.Workloads), byNamespace)
			e.split(previous)
			return
		}
		next := namespaceResult{namespace: namespace, workloads: rest[:size], before: before}
		if same {
			next.namespaceLinks, next.namespaceCounts = before.namespaceLinks, before.namespaceCounts
		}
		e.results, rest = append(e.results, next), rest[size:]
	}
	e.relations.results = make(map[string]*namespaceResult, len(e.results))
	for i := range e.results {
		e.relations.results[e.results[i].namespace] = &e.results[i]
	}
}

// linkNamespaces gives each result its links, and joins those in the graphs of needs.
func (e *Evaluation) linkNamespaces(wakers *Wakers, previous *Evaluation) {
	sameKinds := slices.Equal(e.listing, previous.listing) && slices.Equal(e.relations.unknown, previous.relations.unknown) &&
		maps.Equal(e.anchors, previous.anchors)
	targets, dryTargets := needs.TargetsOf(e.Config), needs.TargetsOf(e.Config.DryRun)
	var parts, dryParts []*needs.Part
	for i := range e.results {
		n := &e.results[i]
		configKey := e.Config.NamespaceConfigKey(n.namespace)
		if n.namespaceLinks == nil || !sameKinds || n.configKey != configKey || !(window.Spans{n.holds}).Contains(e.Time) ||
			!wakers.agree(n.cleared) || !targets.Fit(n.namespace, n.needs) || !dryTargets.Fit(n.namespace, n.dryNeeds) {
			until := window.Soonest(e.Time.Add(maxReuse), e.Config.NextEdgeIn(n.namespace, e.Time))
			n.namespaceLinks, n.namespaceCounts = &namespaceLinks{configKey: configKey, holds: window.Span{From: e.Time, Until: until}}, nil
			n.link(e.Time)
			e.findMissedBackups(n)
			e.findDoubts(n, wakers)
			list := func() []needs.Workload { return e.needable(n) }
			n.needs = targets.NewPart(e.Config, n.namespace, list, e.Time)
			n.dryNeeds = dryTargets.NewPart(e.Config.DryRun, n.namespace, list, e.Time)
		}
		parts, dryParts = append(parts, n.needs), append(dryParts, n.dryNeeds)
	}
	e.findDependencies(targets, parts)
	if d := previous.dependencies; d != nil && d.graph.Same(e.dependencies.graph) {
		e.dependencies.forecast = d.forecast
	}
	if e.Config.DryRun != nil {
		e.dryRun = e.newDryRun()
		e.dryRun.findDependencies(dryTargets, dryParts)
	}
}

// findAll gives each result its counts, and adds them up.
func (e *Evaluation) findAll(previous *Evaluation) {
	for i := range e.results {
		n := &e.results[i]
		if !e.reusesCounts(n, previous) {
			e.find(n, previous.Time)
		}
		n.before = nil
	}
	for i := range e.results {
		e.add(&e.results[i])
	}
}

func (e *Evaluation) reusesCounts(n *namespaceResult, previous *Evaluation) bool {
	return n.namespaceCounts != nil && e.Time.Before(n.expiry) && (e.namespaces == nil) == (previous.namespaces == nil) &&
		e.dependencies.now.SameIn(n.needs, previous.dependencies.now) &&
		(e.dryRun == nil || e.dryRun.dependencies.now.SameIn(n.dryNeeds, previous.dryRun.dependencies.now))
}
