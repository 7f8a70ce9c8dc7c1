package history_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/showcase"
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
	g.Expect(csvOf(g, files, history.Query{By: history.ByTeam})).To(HaveSuffix("\nretail,26.00,32.00,4.00,5.30,USD,2.00\n"))
	g.Expect(csvOf(g, files, history.Query{By: history.ByTeam, DryRun: true})).To(HaveSuffix("\nsearch,4.00,0.00,0.00,1.50,USD,true\n"))

	branch, err := history.ReadBranch(files)
	harness.Check(t, err)
	missed, out := branch.Missed(history.Query{By: history.ByTeam}), &strings.Builder{}
	harness.Check(t, missed.WriteCSV(out))
	g.Expect(out.String()).To(HaveSuffix("\nplatform,1.50,1.50,USD,NoOwner,Pod/tools/debug has no owner,delete the pod\n"))
	g.Expect(missed.Totals).To(ConsistOf(And(HaveField("Missed", 1.5), HaveField("UnknownHours", 1.0), HaveField("Estimated", true),
		HaveField("Share()", 4.0/6), HaveField("Unpriced", []string{"rare"}), HaveField("PriceSources", []string{"OpenCost (2027-01-04)"}))))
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
		HaveField("Unpriced", ContainElement("hours that were counted in USD"))))
}

func TestAPageThatCannotBeReadIsNamed(t *testing.T) {
	for content, want := range map[string]string{`{"version":2,"tallies":1}`: "it has version 2", `{"version":1,`: "it is damaged", `{}`: "it has no version"} {
		files := measured(t)
		files[measuredPage].Data = []byte(content)
		NewWithT(t).Expect(history.ReadBranch(files)).Error().To(MatchError(ContainSubstring(measuredPage + ": " + want)))
	}
}

// BenchmarkAYear has twenty clusters of 500 namespaces each.
func BenchmarkAYear(b *testing.B) {
	var sleepers []showcase.Sleeper
	for i := range 500 {
		sleepers = append(sleepers, showcase.Sleeper{Namespace: fmt.Sprint("dev-", i), Team: fmt.Sprint("team-", i%40), Cores: 1 + float64(i)/7})
	}
	files, size := fstest.MapFS{}, 0
	for name, content := range showcase.Nights(b, "", 13, func(int) []showcase.Sleeper { return sleepers }) {
		for i := range 20 {
			files[fmt.Sprint("c", i, "/", name)], size = &fstest.MapFile{Data: []byte(content)}, size+len(content)
		}
	}
	for b.Loop() {
		branch, err := history.ReadBranch(files)
		harness.Check(b, err)
		branch.Savings(history.Query{By: history.ByTeam})
	}
	b.ReportMetric(float64(size>>20), "MiB")
}
