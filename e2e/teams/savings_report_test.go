package teams_test

import (
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

// The cluster has no nodes, so its pods count by their requests. At this price a pod of 100m saves 1.00 a second.
const savingsNight = `
apiVersion: kubecost.com/v1alpha1
kind: TurndownPolicy
metadata: {name: default}
spec: {teamLabel: team, prices: {cpuHour: "36000"}, protect: {namespaces: [guarded]}}
---
apiVersion: kubecost.com/v1alpha1
kind: TurndownSchedule
metadata: {name: nights}
spec: {windows: [%[1]s], workloads: {namespaces: [shop, pay, typo]}}
---
apiVersion: kubecost.com/v1alpha1
kind: TurndownSchedule
metadata: {name: trial}
spec: {dryRun: true, windows: [%[1]s], workloads: {namespaces: [search, guarded]}}
---
apiVersion: kubecost.com/v1alpha1
kind: TurndownLocalSchedule
metadata: {name: hours, namespace: pay}
spec: {windows: [%[1]s]}
---
apiVersion: kubecost.com/v1alpha1
kind: TurndownLocalSchedule
metadata: {name: hours, namespace: typo}
spec: {timeZone: Europe/Berln, windows: [%[1]s]}
`

// savingsCents returns the money of each row that `turndown savings` prints, having checked that they make its total.
func savingsCents(t *testing.T, args ...string) (rows map[string]int, total int) {
	t.Helper()
	var table struct {
		Rows, Totals []struct {
			Name  string
			Money float64
		}
	}
	harness.Check(t, json.Unmarshal([]byte(harness.Turndown(t, append([]string{"savings", "-o", "json"}, args...)...).Want(t, 0).Stdout), &table))
	rows = map[string]int{}
	for _, row := range table.Rows {
		rows[row.Name] = int(math.Round(row.Money * 100))
		total += rows[row.Name]
	}
	NewWithT(t).Expect(table.Totals).To(ConsistOf(HaveField("Money", float64(total)/100)))
	return rows, total
}

func awaitMetrics(t *testing.T, controller *harness.Controller, samples ...string) {
	t.Helper()
	for _, sample := range samples {
		NewWithT(t).Eventually(func() string { return controller.Metrics(t) }, harness.Patience, 100*time.Millisecond).Should(ContainSubstring(sample))
	}
}

func TestSavingsByTeam(t *testing.T) {
	t.Parallel()
	g, env, repo := NewWithT(t), harness.Start(t, cluster.Options{}), harness.NewRepo(t)
	env.Install(t)
	for name, team := range map[string]string{"shop": "retail", "pay": "payments", "search": "search", "guarded": "", "typo": ""} {
		namespace := harness.Namespace(name)
		namespace.Labels = map[string]string{"team": team}
		env.Create(t, namespace, harness.Deployment(name, "web", 1))
	}
	window, err := json.Marshal(harness.Open())
	harness.Check(t, err)
	env.Apply(t, fmt.Sprintf(savingsNight, window))
	hold := harness.Override("shop", "ana", v1alpha1.OverrideAwake, harness.In(time.Hour))
	hold.Spec.By, hold.Spec.Workloads = "ana", &v1alpha1.OverrideWorkloads{Names: []string{"checkout"}}
	env.Create(t, hold, harness.Deployment("shop", "checkout", 5))

	controller := env.StartController(t, "--report-url", repo.URL)
	repo.AwaitReport(t, "default/README.md", "| nights | Asleep | 2 of 4", "| pay/hours | Asleep | 1 of 1", "| Namespace shop, only checkout | Awake |", "| ana |",
		"| Warning | TurndownLocalSchedule/typo/hours |", "| trial | Asleep | 1 of 1")
	awaitMetrics(t, controller,
		`turndown_namespace_savings_per_hour{currency="USD",namespace="pay",team="payments"} 3600`,
		`turndown_savings_per_hour{currency="USD"} 7200`,
		`turndown_dry_run_savings_per_hour{currency="USD",schedule="trial"} 3600`,
		`turndown_schedule_problems{reason="InvalidSpec",schedule="typo/hours",severity="warning"} 1`)

	controller.Restart(t)
	awaitMetrics(t, controller, `turndown_savings_per_hour{currency="USD"} 7200`)
	harness.Pause(t, time.Second) // the meter counts whole seconds, so the night must last one
	brake := harness.Override(harness.SystemNamespace, "brake", v1alpha1.OverrideAwake, harness.In(time.Hour))
	brake.Spec.Schedule = v1alpha1.AllSchedules
	env.Create(t, brake)
	page := repo.AwaitReport(t, "default/README.md", "Everything is held awake", "| nights | Awake |", "| pay/hours | Awake |", "| trial | Awake |",
		"| retail |", "| trial | Deployment/search/web |", "### Could not have slept", "| trial | Deployment/guarded/web |")

	clone := filepath.Join(t.TempDir(), "status")
	repo.Git(t, "clone", "--branch", harness.StatusBranch, repo.URL, clone)
	teams, total := savingsCents(t, clone, "--by", "team")
	g.Expect(teams).To(And(HaveLen(2), HaveKeyWithValue("retail", BeNumerically(">=", 100)), HaveKeyWithValue("payments", BeNumerically(">=", 100))))
	for by, want := range map[string]map[string]int{
		"cluster":   {"default": total},
		"schedule":  {"nights": teams["retail"], "pay/hours": teams["payments"]},
		"namespace": {"shop": teams["retail"], "pay": teams["payments"]},
	} {
		rows, _ := savingsCents(t, clone, "--by", by)
		g.Expect(rows).To(Equal(want))
	}
	g.Expect(page).To(And(ContainSubstring("Saved so far: **%d.00 USD**", total/100), MatchRegexp(`\| retail \|.*\| %d.00 USD \|`, teams["retail"]/100)))
	dry, _ := savingsCents(t, clone, "--by", "team", "--dry-runs")
	g.Expect(dry).To(And(HaveLen(1), HaveKey("search")))
	g.Expect(repo.Git(t, "-C", clone, "grep", "--files-with-matches", "trial")).NotTo(Or(ContainSubstring("history"), BeEmpty()))

	harness.Turndown(t, "savings", clone, "--by", "team").Want(t, 0, "TEAM", "retail", "TOTAL")
	harness.Turndown(t, "savings", clone, "--by", "team", "-o", "csv").Want(t, 0, "team,coreHours,", "\nretail,")
	harness.Turndown(t, "savings", clone, "--month", "2020-01").Want(t, 0, "Nothing is counted in 2020-01")
	// Beside it, a cluster whose older release does not measure.
	const rare = `{"version":1,"time":"2020-01-0%dT00:00:00Z","event":"change","schedule":"old","asleep":{"nodes":{"rare":%d}}}` + "\n"
	harness.WriteFiles(t, clone, harness.Files{"old/history/2020-01.jsonl": fmt.Sprintf(rare+rare, 1, 1, 2, 0), "old/status.yaml": "version: 1\nprices: {}"})
	g.Expect(harness.Turndown(t, "savings", clone, "-o", "csv").Want(t, 0).Stderr).To(And(
		ContainSubstring("has no price: rare"), ContainSubstring("estimates from an older release"), ContainSubstring("Prices are from the policy.")))
	harness.Turndown(t, "savings", clone, "--month", "January").Want(t, 2, "2027-01")
	harness.Turndown(t, "savings", clone, "--by", "pod").Want(t, 2, "namespace or team")
	harness.Turndown(t, "savings", repo.Clone).Want(t, 1, "clone of the status branch")
}
