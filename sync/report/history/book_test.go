package history_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/sync/report/history"
)

const measuredPage = "lab/savings/2027-01.json"

// measured has a month that began under an older release. Of its three measured hours, nobody saw the second.
func measured(t *testing.T) fstest.MapFS {
	files := fstest.MapFS{}
	for _, name := range []string{measuredPage, "lab/status.yaml"} {
		content, err := os.ReadFile("testdata/v1-measured/" + name)
		harness.Check(t, err)
		files[name] = &fstest.MapFile{Data: content}
	}
	return files
}

func TestAMeasuredMonthIsReadWholeAndAddsUp(t *testing.T) {
	g, files := NewWithT(t), measured(t)
	book, err := history.ReadBook(history.FilesOf(files), "lab")
	harness.Check(t, err)
	g.Expect(json.Marshal(book["2027-01"])).To(MatchJSON(files[measuredPage].Data))
	g.Expect(csvOf(g, files, history.Query{By: history.ByTeam})).To(HaveSuffix("\nretail,26.00,32.00,4.00,5.30,USD,2.00,true\n"))
	g.Expect(csvOf(g, files, history.Query{By: history.ByTeam, DryRun: true})).To(HaveSuffix("\nsearch,4.00,0.00,0.00,1.50,USD,true\n"))

	branch, err := history.ReadBranch(files)
	harness.Check(t, err)
	missed, out := branch.Missed(history.Query{By: history.ByTeam}), &strings.Builder{}
	harness.Check(t, missed.WriteCSV(out))
	g.Expect(out.String()).To(HaveSuffix("\nplatform,1.50,1.50,USD,NoOwner,Pod/tools/debug has no owner,delete the pod\n"))
	g.Expect(missed.Totals).To(ConsistOf(And(HaveField("Missed", 1.5), HaveField("UnknownHours", 1.0), HaveField("Estimated", true),
		HaveField("Share()", 4.0/6), HaveField("Unpriced", []string{"rare"}), HaveField("PriceSources", []string{"OpenCost (2027-01-04)"}))))
	g.Expect(branch.Unfinished("2027-01")).To(ConsistOf(HavePrefix("lab (2027-01-")))
	g.Expect(branch.Unfinished("2026-12")).To(BeEmpty())
	shapes := book.Account("lab", false).Chart.Shapes()
	g.Expect(shapes).To(And(HaveField("Top", 3.0), HaveField("Unknown", "M1.00 0H2V100H1.00z")))
}

func TestCurrenciesAreNeverAddedUp(t *testing.T) {
	g, files := NewWithT(t), measured(t)
	later := strings.NewReplacer("2027-01", "2027-02", "USD", "EUR").Replace(string(files[measuredPage].Data))
	files["lab/savings/2027-02.json"] = &fstest.MapFile{Data: []byte(later)}
	g.Expect(csvOf(g, files, history.Query{By: history.ByCluster})).To(And(ContainSubstring("5.30,EUR"), ContainSubstring("5.30,USD")))
	account, err := history.ReadAccount(history.FilesOf(files), "lab")
	harness.Check(t, err)
	g.Expect(account.Total()).To(And(HaveField("Money", 5.3), HaveField("Currency", "EUR"), HaveField("CoreHours", 52.0),
		HaveField("OtherCurrencies", []string{"USD"})))
}

func TestAPageThatCannotBeReadIsNamed(t *testing.T) {
	for content, want := range map[string]string{
		`{"version":2,"tallies":1}`: "it has version 2", `{"version":1,`: "it is damaged", `{}`: "it has no version",
		`{"version":1,"tallies":[{"from":"2026-12-31T00:00:00Z"}]}`: "it has the figures of 2026-12",
	} {
		files := measured(t)
		files[measuredPage].Data = []byte(content)
		NewWithT(t).Expect(history.ReadBranch(files)).Error().To(MatchError(ContainSubstring(measuredPage + ": " + want)))
	}
}
