package history

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Hold is an override from its first line to its true end.
type Hold struct {
	From time.Time
	Override
}

// holds has the overrides of a log, oldest first.
type holds struct {
	all   []Hold
	byUID map[types.UID]int
}

// take lets a later line move the end of an override. Older releases wrote no UIDs, and no such lines.
func (h *holds) take(e Entry) {
	if i, known := h.byUID[e.UID]; known && e.UID != "" {
		h.all[i].Override = *e.Override
		return
	}
	if h.byUID == nil {
		h.byUID = map[types.UID]int{}
	}
	h.byUID[e.UID], h.all = len(h.all), append(h.all, Hold{e.Time, *e.Override})
}

// Holds lists the overrides, oldest first. The caller must not change the list.
func (l *Log) Holds() []Hold { return l.holds.all }

// UID is that of the cluster's Namespace kube-system.
func (c *Cluster) UID() string { return c.status.ClusterUID }
