package chaos

import (
	"fmt"
	"slices"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/fakecloud"
)

// model is what the cluster's owners have asked for.
type model struct {
	workloads []*workload
	schedules []*schedule
	// overrides has those that last, by namespace.
	overrides map[string]v1alpha1.OverrideState
	pools     map[string]fakecloud.Pool
	campus    *campus
	residents []*resident
}

type workload struct {
	kind, namespace, name string
	// size is the replicas wanted. A CronJob is suspended at 0 and runs at 1.
	size    int32
	release int
	// inGit workloads are applied by the controller itself.
	inGit bool
	// excluded and protected workloads must never be written to. The former carry the label.
	excluded, protected bool
	// raises counts the changes since the workload was last seen awake.
	raises int
}

func (w *workload) String() string { return w.kind + " " + w.namespace + "/" + w.name }
func (w *workload) image() string  { return fmt.Sprint("app:", w.release) }

// contested reports whether the controller may have given up on this sleep.
func (w *workload) contested() bool { return w.raises >= 3 }

type schedule struct {
	base              string
	renames           int
	namespaces, pools []string
	databases         []v1alpha1.Database
	size              int32
	// window is what Git has, and open what it comes to once its edges have passed.
	window                  v1alpha1.Window
	open, disabled, removed bool
}

func (s *schedule) name() string { return fmt.Sprint(s.base, "-", s.renames) }
func (s *schedule) active() bool { return !s.disabled && !s.removed }

const (
	sleepingPool  = "apps"
	protectedPool = "system"
)

var teams = []string{"team-a", "team-b", "team-c"}

func newModel() *model {
	return &model{
		workloads: []*workload{
			{kind: "Deployment", namespace: "team-a", name: "web", size: 3},
			{kind: "Deployment", namespace: "team-a", name: "idle", size: 0},
			{kind: "StatefulSet", namespace: "team-a", name: "db", size: 2},
			{kind: "CronJob", namespace: "team-a", name: "report", size: 1},
			{kind: "Deployment", namespace: "team-a", name: "shipped", size: 2, inGit: true},
			{kind: "Deployment", namespace: "team-b", name: "api", size: 2},
			{kind: "StatefulSet", namespace: "team-b", name: "queue", size: 1},
			{kind: "Deployment", namespace: "team-c", name: "worker", size: 4},
			{kind: "Deployment", namespace: "team-c", name: "shipped", size: 3, inGit: true},

			// Under the schedule that has the database, an excluded workload would keep that up for good.
			{kind: "Deployment", namespace: "team-c", name: "gateway", size: 1, protected: true, excluded: true},
			{kind: "Deployment", namespace: "kube-system", name: "metrics", size: 1, protected: true},
			{kind: "Deployment", namespace: "prod", name: "web", size: 1, protected: true},
			{kind: "Deployment", namespace: "unscheduled", name: "web", size: 1, protected: true},
		},
		schedules: []*schedule{
			{base: "nights", namespaces: []string{"team-a", "team-b", "prod", "kube-system", "turndown"}, pools: []string{sleepingPool, protectedPool}},
			{base: "lean", namespaces: []string{"team-b", "team-c"}, size: 1},
		},
		overrides: map[string]v1alpha1.OverrideState{},
		pools: map[string]fakecloud.Pool{
			sleepingPool:  {Name: sleepingPool, Size: 2, Min: 1, Max: 6},
			protectedPool: {Name: protectedPool, Size: 1, Min: 1, Max: 2},
		},
	}
}

// sleeps says whether a workload should be asleep, and at what size.
func (m *model) sleeps(w *workload) (asleep bool, size int32) {
	if m.campus.has(w) {
		return m.campus.sleeps(w)
	}
	size = w.size
	override := m.overrides[w.namespace]
	if w.protected || override == v1alpha1.OverrideAwake {
		return false, size
	}
	// Open windows give the size. An override puts to sleep only what they do not, at the smallest size of all.
	for _, forced := range []bool{false, override == v1alpha1.OverrideAsleep} {
		for _, s := range m.schedules {
			if s.active() && slices.Contains(s.namespaces, w.namespace) && (s.open || forced) {
				asleep, size = true, min(size, s.size)
			}
		}
		if asleep {
			break
		}
	}
	return asleep, size
}

// poolSleeps says whether a pool should be asleep.
func (m *model) poolSleeps(name string) (asleep, sure bool) {
	if m.has(pinnedPod, runningJob, localVolume) {
		return false, true
	}
	return m.poolIsUnwanted(name)
}

// poolIsUnwanted says whether a pool would sleep but for its residents.
func (m *model) poolIsUnwanted(name string) (unwanted, sure bool) {
	if name == protectedPool || slices.ContainsFunc(m.workloads, m.wantsNodes) {
		return false, true
	}
	return m.followsWorkloads(func(s *schedule) bool { return slices.Contains(s.pools, name) })
}

// wantsNodes reports whether some schedule has a workload awake that has pods. Any of them could run on any pool.
func (m *model) wantsNodes(w *workload) bool {
	asleep, _ := m.sleeps(w)
	scheduled := slices.ContainsFunc(m.schedules, func(s *schedule) bool { return s.active() && slices.Contains(s.namespaces, w.namespace) })
	return scheduled && !w.protected && !asleep && w.size > 0
}

// followsWorkloads says whether a pool or a database should be asleep. A contested workload makes that unsure.
func (m *model) followsWorkloads(selectedBy func(*schedule) bool) (asleep, sure bool) {
	for _, s := range m.schedules {
		if !s.active() || !s.open || !selectedBy(s) {
			continue
		}
		sure = true
		for _, w := range m.workloads {
			if !w.protected && slices.Contains(s.namespaces, w.namespace) {
				if m.overrides[w.namespace] == v1alpha1.OverrideAwake {
					return false, true
				}
				sure = sure && !w.contested()
			}
		}
		return true, sure
	}
	return false, true
}
