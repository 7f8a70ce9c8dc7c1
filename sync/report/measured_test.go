package report

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/reconcile/state"
	"github.com/turndown-gitops/turndown/sync/report/history"
)

func talliedOf(ledger savings.Ledger) *state.Tallied {
	return &state.Tallied{Since: ledger.Since, Due: ledger.Until, Tallies: ledger.Tallies}
}

func saves(money float64, team string) savings.Rate {
	owner := savings.Owner{Schedule: "nights", Namespace: "dev", Team: team}
	return savings.Rate{Real: savings.Figures{Currency: "USD", Cost: 1, Saved: []savings.Saving{{Owner: owner, Compute: money}}}}
}

func (b *branch) table(t *testing.T, q history.Query) *history.Table {
	clone := t.TempDir()
	b.Git(t, "clone", b.URL, clone)
	all, err := history.ReadBranch(os.DirFS(clone))
	harness.Check(t, err)
	return all.Savings(q)
}

// The story runs over the end of a month, with outages, lost replies, a new team and a lost record.
func TestEachHourIsReportedOnce(t *testing.T) {
	g, b, random := NewWithT(t), newBranch(t, nil), rand.New(rand.NewPCG(1, 3))
	var ledger savings.Ledger
	truth := map[string]float64{}
	publish := func(hour int) bool {
		seen := clusterWith("dev")
		seen.tallied = talliedOf(ledger)
		committed, err := b.report(t, seen, news(), at(hour))
		harness.Check(t, err)
		return committed
	}
	for hour := 660; hour <= 690; hour++ {
		ledger.Advance(at(hour))
		if hour == 680 || hour == 690 || random.IntN(4) == 0 {
			publish(hour)
			g.Expect(publish(hour)).To(BeFalse(), "the reply was lost, and the same comes again")
			ledger.Forget(at(hour))
		}
		if hour == 680 {
			ledger = savings.Ledger{}
		} else if team := fmt.Sprint("t", random.IntN(2)); hour < 690 {
			ledger.Rate = saves(float64(hour), team)
			truth[team] += float64(hour)
		}
	}
	table := b.table(t, history.Query{By: history.ByTeam})
	g.Expect(table.Rows).To(ConsistOf(HaveField("Money", truth["t0"]), HaveField("Money", truth["t1"])))
	g.Expect(table.Totals).To(ConsistOf(And(HaveField("UnknownHours", 1.0), HaveField("Cost", 29.0), HaveField("Estimated", false))))

	// A restart knows more than was due, and makes no commit of it.
	seen := clusterWith("dev")
	seen.tallied = talliedOf(ledger)
	ledger.Advance(at(695))
	seen.tallied.Tallies = ledger.Tallies
	g.Expect(b.report(t, seen, news(), at(695))).To(BeFalse())
}

func TestARecordFromABackupTakesNothingFromTheBranch(t *testing.T) {
	b, ledger := newBranch(t, nil), savings.Ledger{Rate: saves(1, "a")}
	publish := func() {
		seen := clusterWith("dev")
		seen.tallied = talliedOf(ledger)
		_, err := b.report(t, seen, news(), ledger.Until)
		harness.Check(t, err)
	}
	ledger.Advance(at(0))
	ledger.Advance(at(5))
	backup := ledger
	ledger.Advance(at(20))
	publish()
	ledger = backup
	ledger.Resume(at(24))
	ledger.Rate = saves(1, "a")
	ledger.Advance(at(26))
	publish()
	NewWithT(t).Expect(b.table(t, history.Query{By: history.ByTeam}).Totals).To(ConsistOf(HaveField("Money", 22.0)))
}

func TestAnUpgradeKeepsTheEstimatesAndANewPriceChangesNoMonth(t *testing.T) {
	g, files := NewWithT(t), harness.Files{}
	for _, dir := range []fs.FS{os.DirFS("testdata/v1"), os.DirFS("history/testdata/v1")} {
		harness.Check(t, fs.WalkDir(dir, ".", func(name string, entry fs.DirEntry, err error) error {
			content, _ := fs.ReadFile(dir, name)
			if !entry.IsDir() {
				files[name] = string(content)
			}
			return err
		}))
	}
	b := newBranch(t, files)
	queries := []history.Query{{By: history.ByTeam, Monthly: true}, {By: history.BySchedule}, {By: history.ByNamespace, DryRun: true}}
	var before []*history.Table
	for _, q := range queries {
		before = append(before, b.table(t, q))
	}
	g.Expect(before[0].Rows).To(HaveEach(HaveField("Estimated", true)))
	for _, cluster := range []string{"dev", "eu"} { // in between, the two releases share the branch
		stored, err := decodeStatus([]byte(files[cluster+"/status.yaml"]))
		harness.Check(t, err)
		seen := &observation{status: status{Version: 1, Cluster: cluster, ClusterUID: stored.ClusterUID, Schedules: stored.Schedules}}
		upgrade := stored.Savings.Until
		if dry := stored.DryRunSavings; dry != nil && dry.Until.After(upgrade) {
			upgrade = dry.Until
		}
		for _, price := range []string{"7", "9"} {
			seen.prices, seen.tallied = &v1alpha1.Prices{CPUHour: price}, &state.Tallied{Since: upgrade}
			_, err = b.report(t, seen, news(), stored.ChangedAt)
			harness.Check(t, err)
		}
		g.Expect(b.read(t, cluster+"/README.md")).To(ContainSubstring("| 2027-01 (estimate) |"))
		for i, q := range queries {
			g.Expect(b.table(t, q)).To(Equal(before[i]), "after the upgrade of %s", cluster)
		}
	}
}

func TestOldLinesGiveWayWhenThereAreMany(t *testing.T) {
	line := `{"version":1,"time":"2026-%s-01T00:00:00Z","event":"wake","schedule":"old","reason":"` + strings.Repeat("x", maxLinesBytes*2/5) + `"}` + "\n"
	files := harness.Files{}
	for _, month := range []string{"09", "10", "11", "12"} {
		files["dev/history/2026-"+month+".jsonl"] = fmt.Sprintf(line, month)
	}
	b, seen := newBranch(t, files), clusterWith("dev")
	seen.tallied = &state.Tallied{Since: start.Add(-time.Hour)}
	_, err := b.report(t, seen, news(), start)
	harness.Check(t, err)
	NewWithT(t).Expect(b.Git(t, "--git-dir", b.URL, "ls-tree", "--name-only", "main:dev/history")).To(Equal("2026-11.jsonl\n2026-12.jsonl"))
}
