package chaos

import (
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// campus is the part of the model in which teams have local schedules, needs, and holds of several holders.
// The shop needs the shared database, which needs the store, which may need the shop: a chain, or a cycle.
type campus struct {
	// schedule is the cluster's, without which no local one counts.
	schedule  *schedule
	workloads []*workload
	locals    []*local
	holds     []hold
}

// local is the one local schedule of a namespace.
type local struct {
	namespace string
	// only is the one workload that it selects. Empty is all.
	only string
	need need
	// window counts only with givesHours, and need only with needing.
	window                    v1alpha1.Window
	givesHours, open, needing bool
	exists, disabled, invalid bool
}

// need is a namespace, or the one workload in it that is named.
type need struct{ namespace, name string }

func (n need) matches(w *workload) bool {
	return w.namespace == n.namespace && (n.name == "" || n.name == w.name)
}

// hold is one holder's override of a namespace, or of one workload in it.
type hold struct {
	reach   need
	holder  string
	state   v1alpha1.OverrideState
	created time.Time
}

// addCampus adds the campus to the rest of a model.
func (m *model) addCampus() *model {
	m.campus = &campus{
		schedule: &schedule{base: "campus", namespaces: []string{"shop", "shared", "store"}},
		workloads: []*workload{
			{kind: "Deployment", namespace: "shop", name: "web", size: 2},
			{kind: "Deployment", namespace: "shop", name: "batch", size: 1},
			{kind: "StatefulSet", namespace: "shared", name: "db", size: 1},
			{kind: "Deployment", namespace: "shared", name: "cache", size: 1},
			{kind: "Deployment", namespace: "store", name: "files", size: 1},
		},
		locals: []*local{
			{namespace: "shop", only: "web", need: need{"shared", "db"}},
			{namespace: "shared", only: "db", need: need{"store", ""}},
			{namespace: "store", need: need{"shop", "web"}},
		},
	}
	m.schedules, m.workloads = append(m.schedules, m.campus.schedule), append(m.workloads, m.campus.workloads...)
	return m
}

func (c *campus) has(w *workload) bool { return slices.Contains(c.workloads, w) }

func (l *local) inForce() bool { return l.exists && !l.disabled }

// selects is true of the whole namespace for an invalid schedule, since what it meant is unknown.
func (l *local) selects(w *workload) bool {
	return l.inForce() && w.namespace == l.namespace && (l.invalid || l.only == "" || l.only == w.name)
}

// byHours says whether a workload's hours have it awake.
func (c *campus) byHours(w *workload) bool {
	for _, l := range c.locals {
		if l.selects(w) && (l.invalid || l.givesHours) {
			return l.invalid || !l.open
		}
	}
	return !c.schedule.open
}

// byItself says whether a workload is awake, needs aside. The newest hold wins, and of two from the same second the one for Awake.
func (c *campus) byItself(w *workload) bool {
	awake := c.byHours(w)
	var newest time.Time
	for _, h := range c.holds {
		wakes := h.state == v1alpha1.OverrideAwake
		if h.reach.matches(w) && (h.created.After(newest) || h.created.Equal(newest) && wakes) {
			awake, newest = wakes, h.created
		}
	}
	return awake
}

// needed lists what is needed by something awake. Every need here is of another namespace, so no hold outranks it.
func (c *campus) needed() (needed []*workload) {
	for range c.locals { // no chain is longer
		for _, l := range c.locals {
			awake := func(w *workload) bool {
				return l.selects(w) && (l.invalid || c.byItself(w) || slices.Contains(needed, w))
			}
			if l.needing && slices.ContainsFunc(c.workloads, awake) {
				needed = append(needed, slices.DeleteFunc(slices.Clone(c.workloads), func(w *workload) bool { return !l.need.matches(w) })...)
			}
		}
	}
	return needed
}

func (c *campus) sleeps(w *workload) (asleep bool, size int32) {
	if !c.schedule.active() || c.byItself(w) || slices.Contains(c.needed(), w) {
		return false, w.size
	}
	return true, 0
}
