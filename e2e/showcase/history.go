package showcase

import (
	"path"
	"path/filepath"
	"time"

	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/prices"
	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/sync/report/history"
)

const (
	historyMonths = 6
	// nodeHour is the price of a node of four cores.
	nodeHour = 0.20
)

// Sleeper is a namespace that sleeps in made-up nights.
type Sleeper struct {
	Namespace, Team string
	Cores           float64
}

// PushHistory starts the status branch with made-up nights, up to the last hour, in which one team after another joins.
func PushHistory(t harness.T, repo *harness.Repo, cluster string) {
	t.Helper()
	PushNights(t, repo, cluster, func(month int) (sleepers []Sleeper) {
		for i, n := range namespaces[:min(2+month, len(namespaces)-1)] {
			sleepers = append(sleepers, Sleeper{n.name, n.team, float64(len(n.apps) * (5 + i*7%4))})
		}
		return sleepers
	})
}

// PushNights is PushHistory for any namespaces. sleepers says what sleeps in each month, counted from 0.
func PushNights(t harness.T, repo *harness.Repo, cluster string, sleepers func(month int) []Sleeper) {
	t.Helper()
	status := &harness.Repo{Clone: filepath.Join(t.TempDir(), "status")}
	repo.Git(t, "init", "--initial-branch="+harness.StatusBranch, status.Clone)
	harness.WriteFiles(t, status.Clone, nights(t, cluster, sleepers))
	status.Git(t, "add", "--all")
	status.Git(t, "commit", "--message=Make up a history")
	status.Git(t, "push", repo.URL, harness.StatusBranch)
}

// nights makes up a cluster's savings for some months, of which this is the last.
func nights(t harness.T, cluster string, sleepers func(month int) []Sleeper) harness.Files {
	now := time.Now().UTC().Truncate(time.Hour)
	first := time.Date(now.Year(), now.Month()-(historyMonths-1), 1, 19, 0, 0, 0, time.UTC)
	var ledger savings.Ledger
	from := func(at time.Time, rate savings.Figures) {
		if at.Before(now) {
			ledger.Advance(at)
			ledger.Rate.Real = rate
		}
	}
	for dusk := first; dusk.Before(now); dusk = dusk.AddDate(0, 0, 1) {
		day, night := dayAndNight(sleepers(int(dusk.Sub(first).Hours()/24/30)), dusk.Weekday())
		from(dusk, night)
		from(dusk.Add(11*time.Hour), day)
	}
	ledger.Advance(now)
	book, files := history.Book{}, harness.Files{}
	book.Take(ledger.Tallies, now)
	pages, err := book.Changes()
	harness.Check(t, err)
	for name, content := range pages {
		files[path.Join(cluster, name)] = string(content)
	}
	return files
}

// dayAndNight has two nodes that never sleep and two databases that do. A budget keeps a node each night, and a stray pod more on two.
func dayAndNight(sleepers []Sleeper, weekday time.Weekday) (day, night savings.Figures) {
	cores := 0.0
	for _, s := range sleepers {
		cores += s.Cores
	}
	machine := savings.Priced{Name: "e2-standard-4", Price: prices.Price{Hourly: nodeHour, Source: prices.SourcePolicy}, Hours: 2 + cores/4}
	day = savings.Figures{Currency: "USD", Cost: machine.Hours * nodeHour, Prices: []savings.Priced{machine}}
	night = day
	night.Missed = []savings.Miss{{
		Owner: savings.Owner{Namespace: "shared", Team: "platform"}, Reason: placement.ReasonBudget, Object: "PodDisruptionBudget/shared/mail",
		Message: "PodDisruptionBudget/shared/mail allows no eviction of Deployment/shared/mail", NodeHours: 1, Money: nodeHour,
		Cure: "let the budget allow an eviction, or let its workload sleep",
	}}
	kept := 1.0
	if weekday == time.Tuesday || weekday == time.Wednesday {
		kept += cores / 10
		night.Missed = append(night.Missed, savings.Miss{
			Owner: savings.Owner{Namespace: "dev-data", Team: "data"}, Reason: placement.ReasonDoNotDisrupt, Object: "Deployment/dev-data/trainer",
			Message: "Deployment/dev-data/trainer has the annotation karpenter.sh/do-not-disrupt", NodeHours: kept - 1, Money: (kept - 1) * nodeHour,
			Cure: "remove the annotation, or let its workload sleep",
		})
	}
	gone := cores/4 - kept
	night.Cost -= gone * nodeHour
	night.Saved = []savings.Saving{{
		Owner:         savings.Owner{Schedule: "dev-nights", Namespace: savings.Unattributed, Team: savings.Unattributed},
		DatabaseHours: 2, Databases: 0.28,
	}}
	for _, s := range sleepers {
		nodes := gone * s.Cores / cores
		night.Saved = append(night.Saved, savings.Saving{
			Owner:     savings.Owner{Schedule: "dev-nights", Namespace: s.Namespace, Team: s.Team},
			CoreHours: s.Cores, GiBHours: 3 * s.Cores, NodeHours: nodes, Compute: nodes * nodeHour,
		})
	}
	return day, night
}
