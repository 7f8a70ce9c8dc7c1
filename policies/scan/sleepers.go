package scan

import (
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
)

func (s *scanner) countPods() {
	owners := s.look.Owners()
	for _, pod := range s.Pods {
		for _, owner := range owners(pod) {
			if pod.Node != "" && !pod.Terminating {
				s.placed[owner]++
			}
		}
	}
}

// sleeper describes a workload's sleep at a size. Replicas that a quota or the scheduler keeps from running free nothing.
func (s *scanner) sleeper(o *sleeprule.Object, size int64) (sleeper savings.Sleeper, freesPods bool) {
	sleeper = savings.NewSleeper(o, "", size)
	if len(s.placed) == 0 || o.Sleeps() {
		return sleeper, true
	}
	removable := max(0, s.placed[o.Ref]-sleeper.Left)
	sleeper.Gone = min(sleeper.Gone, removable)
	return sleeper, removable > 0
}

func (s *scanner) sleepers(st *stage) (sleepers []savings.Sleeper) {
	for i, o := range s.Workloads {
		if size := st.sizes[i]; size > 0 {
			if sleeper, freesPods := s.sleeper(o, int64(size-1)); freesPods {
				sleepers = append(sleepers, sleeper)
			}
		}
	}
	return sleepers
}

func (s *scanner) asleepNow() (sleepers []savings.Sleeper) {
	for _, o := range s.Workloads {
		if o.Sleeps() && !o.Rule.IdleAtZero {
			size, _ := o.Size()
			sleepers = append(sleepers, savings.NewSleeper(o, "", size))
		}
	}
	return sleepers
}

// requests are those of a workload's pods while it is awake.
func (s *scanner) requests(o *sleeprule.Object) placement.Load {
	sleeper, _ := s.sleeper(o, 0)
	return requestsOf(sleeper)
}

func requestsOf(sleeper savings.Sleeper) placement.Load {
	return placement.Load{}.Plus(sleeper.Pod, sleeper.Gone)
}
