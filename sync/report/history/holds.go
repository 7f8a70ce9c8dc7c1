package history

import (
	"io/fs"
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

// ReadHolds lists a cluster's overrides, oldest first.
func ReadHolds(fsys fs.FS, cluster string) ([]Hold, error) {
	l, err := ReadLog(fsFiles{fsys}, cluster, false)
	if err != nil {
		return nil, err
	}
	return l.holds.all, nil
}

// UID is that of the cluster's Namespace kube-system.
func (c *Cluster) UID() string { return c.status.ClusterUID }
