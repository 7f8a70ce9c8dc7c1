package decide

import (
	"slices"
	"sync"

	"github.com/turndown-gitops/turndown/policies/target"
)

const (
	// heavyLoad is the load from which a namespace's selectors are too dear to match at each verdict.
	heavyLoad = 16
	// maxSelections bounds what a scope keeps, as it outlives the versions of its workloads.
	maxSelections = 1000
)

// selection is the part of a verdict on one workload that does not depend on the time.
type selection struct {
	schedules []*Schedule
	// overrides are those of its namespace that reach it, if exact says that they have been looked for.
	overrides []*Override
	exact     bool
}

type selections struct {
	mu sync.Mutex
	of map[*target.Object]selection
}

func (c *Config) selection(s *scope, object *target.Object) selection {
	if s.load < heavyLoad {
		return selection{schedules: s.selecting(object)}
	}
	s.selections.mu.Lock()
	defer s.selections.mu.Unlock()
	found, known := s.selections.of[object]
	if known {
		return found
	}
	found = selection{schedules: slices.Clip(s.selecting(object)), exact: true}
	for _, o := range c.namespaceOverride[s.namespace.Name] {
		if o.Reaches(object) {
			found.overrides = append(found.overrides, o)
		}
	}
	if len(s.selections.of) == 0 || len(s.selections.of) >= maxSelections {
		s.selections.of = map[*target.Object]selection{}
	}
	s.selections.of[object] = found
	return found
}
