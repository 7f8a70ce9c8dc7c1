package showcase

import (
	"encoding/json"
	"path"
	"path/filepath"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/sync/report/history"
)

const historyMonths = 6

// PushHistory starts the status branch with made-up nights, up to two days ago, in which one team after another joins.
func PushHistory(t harness.T, repo *harness.Repo, cluster string) {
	t.Helper()
	PushNights(t, repo, cluster, func(month int) history.Split {
		split := history.Split{}
		for i, n := range namespaces[:min(2+month, len(namespaces)-1)] {
			cores := int64(len(n.apps) * (5 + i*7%4))
			split[n.name] = history.Part{Team: n.team, Workloads: int32(len(n.apps)), MilliCPU: cores * 1000, MemoryBytes: cores * 3 << 30}
		}
		return split
	})
}

// PushNights is PushHistory for any namespaces. sleepers says what sleeps in each month, counted from 0.
func PushNights(t harness.T, repo *harness.Repo, cluster string, sleepers func(month int) history.Split) {
	t.Helper()
	log, files := history.NewLog(false), harness.Files{}
	record := func(e history.Entry) {
		e.Version = history.Version
		log.Take(e)
		line, err := json.Marshal(e)
		harness.Check(t, err)
		files[path.Join(cluster, e.File())] += string(line) + "\n"
	}
	now := time.Now().UTC()
	first := time.Date(now.Year(), now.Month()-historyMonths+1, 1, 19, 0, 0, 0, time.UTC)
	for dusk := first; dusk.Before(now.AddDate(0, 0, -2)); dusk = dusk.AddDate(0, 0, 1) {
		split := sleepers(int(dusk.Sub(first).Hours() / 24 / 30))
		record(history.Entry{
			Time: dusk, Event: history.EventSleep, Schedule: "dev-nights", Phase: v1alpha1.PhaseAsleep, Reason: "Window", Asleep: capacityOf(split),
		})
		if entry, wanted := log.SplitEntry("dev-nights", dusk, split); wanted {
			record(entry)
		}
		record(history.Entry{
			Time: dusk.Add(11 * time.Hour), Event: history.EventWake, Schedule: "dev-nights", Phase: v1alpha1.PhaseAwake, Reason: "OutsideWindow",
		})
	}
	status := &harness.Repo{Clone: filepath.Join(t.TempDir(), "status")}
	repo.Git(t, "init", "--initial-branch="+harness.StatusBranch, status.Clone)
	harness.WriteFiles(t, status.Clone, files)
	status.Git(t, "add", "--all")
	status.Git(t, "commit", "--message=Make up a history")
	status.Git(t, "push", repo.URL, harness.StatusBranch)
}

// capacityOf adds the nodes that the workloads would fill, and two databases.
func capacityOf(split history.Split) (asleep v1alpha1.Capacity) {
	for _, part := range split {
		asleep.Workloads, asleep.MilliCPU, asleep.MemoryBytes = asleep.Workloads+part.Workloads, asleep.MilliCPU+
			part.MilliCPU, asleep.MemoryBytes+part.MemoryBytes
	}
	asleep.Nodes, asleep.Databases = map[string]int32{"e2-standard-4": int32(asleep.MilliCPU / 4000)}, map[string]int32{"db-custom-2-7680": 2}
	return asleep
}
