package history_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/sync/report/history"
)

// fleet has the cluster eu, and dev as 431b169 wrote it.
func fleet(g *WithT) fstest.MapFS {
	files := fstest.MapFS{"README.md": {}, "docs/history": {}, "docs/status.yaml": {Data: []byte("owner: me")}}
	for _, dir := range []fs.FS{os.DirFS("testdata/v1"), os.DirFS("../testdata/v1")} {
		g.Expect(fs.WalkDir(dir, ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files[name] = &fstest.MapFile{}
				files[name].Data, err = fs.ReadFile(dir, name)
			}
			return err
		})).To(Succeed())
	}
	return files
}

func csvOf(g *WithT, files fs.FS, q history.Query) string {
	branch, err := history.ReadBranch(files)
	g.Expect(err).NotTo(HaveOccurred())
	var out strings.Builder
	g.Expect(branch.Savings(q).WriteCSV(&out)).To(Succeed())
	return "\n" + out.String()
}

// In eu a node at 1 an hour sleeps for ten hours, beside pods at 0.1 a core. No split was recorded for nights from 02:00 to 04:00.
func TestVersion1AddsUp(t *testing.T) {
	for query, want := range map[history.Query]string{
		{By: history.ByCluster}: `
cluster,coreHours,gibHours,nodeHours,money,currency,estimated
dev,236.00,472.00,174.00,17.56,EUR,true
eu,32.00,10.00,10.00,10.00,USD,true
`, {By: history.BySchedule}: `
schedule,coreHours,gibHours,nodeHours,money,currency,estimated
dev-nights,236.00,472.00,174.00,17.56,EUR,true
nights,22.00,0.00,10.00,9.00,USD,true
pay/hours,10.00,10.00,0.00,1.00,USD,true
`, {By: history.ByTeam}: `
team,coreHours,gibHours,nodeHours,money,currency,estimated
(unattributed),236.00,472.00,174.00,17.56,EUR,true
payments,10.00,10.00,3.50,3.50,USD,true
(no team),8.00,0.00,3.00,3.00,USD,true
retail,8.00,0.00,2.00,2.00,USD,true
(unattributed),6.00,0.00,1.50,1.50,USD,true
`, {By: history.ByNamespace, Month: "2027-01", Monthly: true}: `
month,namespace,coreHours,gibHours,nodeHours,money,currency,estimated
2027-01,(unattributed),212.00,424.00,156.00,15.76,EUR,true
2027-01,misc,4.00,0.00,1.50,1.50,USD,true
2027-01,pay,4.00,4.00,1.50,1.50,USD,true
2027-01,shop,4.00,0.00,1.00,1.00,USD,true
`, {By: history.ByTeam, DryRun: true}: `
team,coreHours,gibHours,nodeHours,money,currency,dryRun,estimated
search,50.00,0.00,0.00,5.00,USD,true,true
`} {
		g := NewWithT(t)
		files := fleet(g)
		g.Expect(csvOf(g, files, query)).To(Equal(want))
		for _, file := range files {
			file.Data = append([]byte("\ufeff"), bytes.ReplaceAll(file.Data, []byte("\n"), []byte("\r\n"))...)
		}
		g.Expect(csvOf(g, files, query)).To(Equal(want), "as checked out and saved on Windows")
	}
}

func TestVersion1IsReadWhole(t *testing.T) {
	g := NewWithT(t)
	for name, file := range fleet(g) {
		if path.Ext(name) != ".jsonl" {
			continue
		}
		for line := range strings.Lines(string(file.Data)) {
			var e history.Entry
			g.Expect(json.Unmarshal([]byte(line), &e)).To(Succeed())
			g.Expect(json.Marshal(e)).To(MatchJSON(line))
			g.Expect(name).To(HaveSuffix("/" + e.File()))
		}
	}
}

func TestAnEditedBranchNeverCountsWrongly(t *testing.T) {
	g, february := NewWithT(t), history.Query{By: history.ByNamespace, Month: "2027-02"}
	files := fleet(g)
	want := csvOf(g, files, february)
	files["eu/history/2027-02.jsonl"].Data = append(files["eu/history/2027-02.jsonl"].Data, files["eu/dry-run/2027-02.jsonl"].Data...)
	g.Expect(csvOf(g, files, february)).To(Equal(want), "with a dry run's lines in the history")

	delete(files, "eu/history-namespaces/2027-01.jsonl")
	g.Expect(csvOf(g, files, february)).To(ContainSubstring("\nshop,4.00,0.00,1.00,1.00,USD"), "a month's splits stand alone")
	splits := files["eu/history-namespaces/2027-02.jsonl"]
	splits.Data = bytes.Replace(splits.Data, []byte("2000"), []byte("9000"), 1)
	g.Expect(csvOf(g, files, february)).To(HaveSuffix("EUR,true\n(unattributed),20.00,6.00,6.00,6.00,USD,true\n"), "a split that does not add up")
}

func TestWhatCannotBeReadIsNamed(t *testing.T) {
	for name, test := range map[string][2]string{
		"eu/status.yaml":                      {"version: 2\nsavings: 1", "eu/status.yaml: it has version 2"},
		"dev/status.yaml":                     {"<<<<<<< HEAD\nversion: 1", "dev/status.yaml: it is damaged"},
		"eu/history-namespaces/2027-01.jsonl": {`{"version":2}`, "2027-01.jsonl:1: it has version 2"},
		"eu/history/2027-02.jsonl":            {"\n{", "eu/history/2027-02.jsonl:2: the line is damaged"},
	} {
		g := NewWithT(t)
		files := fleet(g)
		files[name].Data = []byte(test[0])
		g.Expect(history.ReadBranch(files)).Error().To(MatchError(ContainSubstring(test[1])))
	}
}

func TestTextStaysTextInACell(t *testing.T) {
	for typed, want := range map[string]string{
		"=1+1": "'=1+1", "+a": "'+a", "-a": "'-a", "@a": "'@a", "\t=a": "' =a", "\r\n=a": "'  =a", "a;=b": "a;'=b",
		`a,"b"`: `a,"b"`, "dev-a": "dev-a", "a\x1b\nb": "a  b",
	} {
		g, out := NewWithT(t), &bytes.Buffer{}
		g.Expect(history.NewTable(history.Query{By: history.ByTeam}, []history.Row{{Name: typed, Total: savings.Total{Currency: typed}}}).WriteCSV(out)).To(Succeed())
		g.Expect(csv.NewReader(out).ReadAll()).To(ContainElement([]string{want, "0.00", "0.00", "0.00", "0.00", want}))
	}
}
