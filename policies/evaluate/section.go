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

// longestReuse bounds the harm of a change that no comparison below sees.
const longestReuse = time.Minute

// section is one namespace's part of a survey. Only needs reach from one namespace into another, so a
// survey takes over the last one's sections, and works out only those that a change or an edge has touched.
type section struct {
	namespace string
	workloads []Workload
	*layout
	*findings
	// before is the last survey's section, until the findings are made.
	before *section
}

// layout is how a namespace's workloads stand to each other. It never changes, since surveys share it.
type layout struct {
	stamp decide.Stamp
	// holds is the time in which the clock alone changes nothing in the namespace.
	holds window.Span
	links
	// doubts says why a workload may not sleep yet for being idle, and cleared what the wakers said of each idle one.
	doubts  map[target.Ref]string
	cleared map[target.Ref]bool
	// needs and dryNeeds are its parts of the graphs of needs.
	needs, dryNeeds *needs.Part
}

// noSection is that of a namespace without workloads.
var noSection = &section{layout: &layout{}, findings: &findings{}}

func (r relations) section(namespace string) *section {
	return cmp.Or(r.sections[namespace], noSection)
}

// split gives each namespace a section, in order.
func (s *Survey) split(previous *Survey) {
	byNamespace := func(a, b Workload) int { return cmp.Compare(a.Namespace, b.Namespace) }
	s.sections = make([]section, 0, len(previous.sections))
	for rest := s.Workloads; len(rest) > 0; {
		namespace := rest[0].Namespace
		before, size := previous.relations.section(namespace), 1
		// Most namespaces are as they were, which shows without a look into their objects.
		if n := len(before.workloads); n > 0 && n <= len(rest) && slices.Equal(rest[:n], before.workloads) {
			size = n
		}
		same := size == len(before.workloads) && rest[0] == before.workloads[0]
		for ; size < len(rest) && rest[size].Namespace == namespace; size++ {
			same = false
		}
		if size < len(rest) && rest[size].Namespace < namespace {
			s.Workloads = slices.SortedStableFunc(slices.Values(s.Workloads), byNamespace)
			s.split(previous)
			return
		}
		next := section{namespace: namespace, workloads: rest[:size], before: before}
		if same {
			next.layout, next.findings = before.layout, before.findings
		}
		s.sections, rest = append(s.sections, next), rest[size:]
	}
	s.relations.sections = make(map[string]*section, len(s.sections))
	for i := range s.sections {
		s.relations.sections[s.sections[i].namespace] = &s.sections[i]
	}
}

// layOut gives each section its layout, and joins those in the graphs of needs.
func (s *Survey) layOut(wakers *Wakers, previous *Survey) {
	sameKinds := slices.Equal(s.listing, previous.listing) && slices.Equal(s.relations.unknown, previous.relations.unknown) &&
		maps.Equal(s.anchors, previous.anchors)
	targets, dryTargets := needs.TargetsOf(s.World), needs.TargetsOf(s.World.DryRun)
	var parts, dryParts []*needs.Part
	for i := range s.sections {
		n := &s.sections[i]
		stamp := s.World.NamespaceStamp(n.namespace)
		if n.layout == nil || !sameKinds || n.stamp != stamp || !(window.Spans{n.holds}).Contains(s.Time) ||
			!wakers.agree(n.cleared) || !targets.Fit(n.namespace, n.needs) || !dryTargets.Fit(n.namespace, n.dryNeeds) {
			until := window.Soonest(s.Time.Add(longestReuse), s.World.NextEdgeIn(n.namespace, s.Time))
			n.layout, n.findings = &layout{stamp: stamp, holds: window.Span{From: s.Time, Until: until}}, nil
			n.link(s.Time)
			s.findMissedBackups(n)
			s.findDoubts(n, wakers)
			list := func() []needs.Workload { return s.needable(n) }
			n.needs = targets.NewPart(s.World, n.namespace, list, s.Time)
			n.dryNeeds = dryTargets.NewPart(s.World.DryRun, n.namespace, list, s.Time)
		}
		parts, dryParts = append(parts, n.needs), append(dryParts, n.dryNeeds)
	}
	s.findDependencies(targets, parts)
	if d := previous.dependencies; d != nil && d.graph.Same(s.dependencies.graph) {
		s.dependencies.forecast = d.forecast
	}
	if s.World.DryRun != nil {
		s.dryRun = s.newDryRun()
		s.dryRun.findDependencies(dryTargets, dryParts)
	}
}

// findAll gives each section its findings, and adds them up.
func (s *Survey) findAll(previous *Survey) {
	for i := range s.sections {
		n := &s.sections[i]
		if !s.keepsFindings(n, previous) {
			s.find(n, previous.Time)
		}
		n.before = nil
	}
	for i := range s.sections {
		s.add(&s.sections[i])
	}
}

func (s *Survey) keepsFindings(n *section, previous *Survey) bool {
	return n.findings != nil && s.Time.Before(n.expiry) && (s.namespaces == nil) == (previous.namespaces == nil) &&
		s.dependencies.now.SameIn(n.needs, previous.dependencies.now) &&
		(s.dryRun == nil || s.dryRun.dependencies.now.SameIn(n.dryNeeds, previous.dryRun.dependencies.now))
}
