package report

import (
	"fmt"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/sync/gitrepo"
)

func TestADryRunThatTurnsRealCountsOnceInEachLog(t *testing.T) {
	g, dry := NewWithT(t), transition(0, v1alpha1.PhaseAsleep, oneCore)
	dry.DryRun = true
	again := dry
	again.Time = metav1.NewTime(at(10))
	change, err := compose(&gitrepo.Snapshot{}, clusterWith("dev", "nights"),
		news(dry, transition(7, v1alpha1.PhaseAsleep, oneCore), again, transition(12, v1alpha1.PhaseAwake, v1alpha1.Capacity{})), nil, at(12))
	g.Expect(err).NotTo(HaveOccurred())
	written, err := decodeStatus(change.Files["dev/status.yaml"])
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect([]float64{written.Savings.Total.CoreHours, written.DryRunSavings.Total.CoreHours}).To(Equal([]float64{3, 9}))
	g.Expect(strings.Count(string(change.Files["dev/history/2027-01.jsonl"]), "\n")).To(Equal(2))
}

func TestAStatusWithTeamsIsReadWhole(t *testing.T) {
	g := NewWithT(t)
	content, err := os.ReadFile("history/testdata/v1/eu/status.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	stored, err := decodeStatus(content)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(yaml.Marshal(stored)).To(MatchYAML(content))

	b := newBranch(t, harness.Files{"eu/status.yaml": string(content), "dev/status.yaml": string(fixture(t, "dev/status.yaml"))})
	_, err = b.report(t, clusterWith("qa"), news(), start)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(b.read(t, "README.md")).To(And(
		ContainSubstring("| payments | 10.00 | 10.00 | 3.50 | 3.50 USD |"), ContainSubstring("| 236.00 | 472.00 | 174.00 | 17.56 EUR |"),
		ContainSubstring("**10.00 USD** |"), ContainSubstring("asleep | **1** | 2 |")))
}

func TestAThousandLocalSchedulesDoNotSwampThePage(t *testing.T) {
	g, seen, night := NewWithT(t), clusterWith("dev"), &journal{transitions: map[string][]v1alpha1.Transition{}}
	live := []*v1alpha1.TurndownSchedule{{ObjectMeta: metav1.ObjectMeta{Name: "zone-nights"}}}
	ledger := savings.Ledger{Since: at(0), Until: at(0), Rate: savings.Rate{Real: savings.Figures{Currency: "USD"}}}
	for i := range 1000 {
		local := &v1alpha1.TurndownLocalSchedule{ObjectMeta: metav1.ObjectMeta{Namespace: fmt.Sprint("dev-", i), Name: "hours"}}
		local.Status.Problems = []v1alpha1.Problem{{Reason: "InvalidSpec"}}
		s, _ := trimSchedule(local)
		live, night.transitions[s.ID()] = append(live, s), []v1alpha1.Transition{transition(0, v1alpha1.PhaseAsleep, oneCore), transition(1, v1alpha1.PhaseAwake, v1alpha1.Capacity{})}
		owner := savings.Owner{Schedule: s.ID(), Namespace: s.Namespace, Team: s.Namespace}
		ledger.Rate.Real.Saved = append(ledger.Rate.Real.Saved, savings.Saving{Owner: owner, CoreHours: 1})
	}
	ledger.Advance(at(1))
	seen.tallied = talliedOf(ledger)
	seen.addSchedules(live)
	change, err := compose(&gitrepo.Snapshot{}, seen, night, nil, at(1))
	g.Expect(err).NotTo(HaveOccurred())
	page := string(change.Files["dev/README.md"])
	g.Expect(strings.Count(page, "\n")).To(BeNumerically("<", 600))
	g.Expect(page).To(And(ContainSubstring("| zone-nights |"), ContainSubstring("| dev-0/hours |"), ContainSubstring("has 801 more"),
		ContainSubstring("| 950.00 |"), ContainSubstring("| **Total** | **1,000.00** |"), Not(ContainSubstring("**Error**"))))
}
