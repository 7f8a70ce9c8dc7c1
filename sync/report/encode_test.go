package report

import (
	"encoding/json"
	"encoding/xml"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/sync/gitrepo"
	"github.com/turndown-gitops/turndown/sync/report/history"
)

var fragments = []string{
	"\x00", "\x1b", "\x7f", "\u0085", "\u0092", "\u00a0", "\u2028", "\u202e", "\ufeff", "\ufffe", "\uffff", "\U0010ffff", "😴", "\xff", "\xed\xa0\x80",
	"\n", "\n\n", "\r", "\t", " ", "  ", "---", "...", "sleeping:", "- ", ": ", " #", "'", `"`, `\`, "<<", "=", "~", "null", "no", "1e999", "0x1F", "07:00",
	"2027-01-01", "|", "&a", "*a", "!", "%", "]]>", "a", placeholderPrefix + "0", strings.Repeat("long ", 30),
}

func someText(random *rand.Rand) (text string) {
	for range 1 + random.IntN(4) {
		text += fragments[random.IntN(len(fragments))]
	}
	return text
}

func withTextEverywhere(text string) *observation {
	seen := clusterWith("dev")
	s := &seen.status
	s.Source, s.Errors, s.Warnings = &source{text, text, text}, []finding{{File: text, Message: text}}, []finding{{File: text, Message: text}}
	s.Schedules = []schedule{{Name: text, File: text, Message: text, TimeZone: text, Problems: []v1alpha1.Problem{{Object: text, Message: text}}}}
	s.Sleeping = []evaluate.Sleeper{{Kind: text, Namespace: text, Name: text, Schedule: text, Error: text}}
	s.Overrides = []override{{Namespace: text, Name: text, Until: at(1), Schedule: text, Reason: text}}
	return seen
}

func TestAnyTextIsReadBackAsItWasWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for i := range 150 {
		g, text := NewWithT(t), someText(random)
		if i < len(fragments) {
			text = fragments[i]
		}
		valid := string([]rune(text)) // U+FFFD for each invalid byte
		seen := withTextEverywhere(text)
		compiled, errs := decide.CompileSchedule(harness.Schedule("a", harness.Open(), "dev"))
		g.Expect(errs).To(BeEmpty())
		compiled.Name = text
		change, err := compose(&gitrepo.Snapshot{}, seen, &journal{overrides: []entry{{Time: at(0), Event: history.EventOverride, Override: &seen.status.Overrides[0]}}}, []*decide.Schedule{compiled}, at(0))
		g.Expect(err).NotTo(HaveOccurred(), "%+q", text)

		want := withTextEverywhere(valid).status
		want.ChangedAt = at(0)
		g.Expect(decodeStatus(change.Files["dev/status.yaml"])).To(Equal(&want), "%+q", text)
		want.Sleeping = nil
		g.Expect(decodeStatus(withoutSleeping(change.Files["dev/status.yaml"]))).To(Equal(&want), "%+q", text)

		var line entry
		g.Expect(json.Unmarshal(change.Files["dev/history/2027-01.jsonl"], &line)).To(Succeed())
		g.Expect(line.Override.Reason).To(Equal(valid))

		for decoder := xml.NewDecoder(strings.NewReader(string(change.Files["dev/week.svg"]))); err == nil; {
			_, err = decoder.Token()
		}
		g.Expect(err).To(MatchError(io.EOF), "%+q", text)
		change.Files["message"] = []byte(change.Message)
		for name, content := range change.Files {
			if !utf8.Valid(content) || strings.ContainsAny(string(content), "\x00\x1b\r\x7f\u0085\u0092\u2028\ufffe\uffff") {
				t.Fatalf("with %+q, %s is %+q", text, name, content)
			}
		}
	}
}

func TestAnAbsurdPriceStopsNoReport(t *testing.T) {
	seen := clusterWith("dev", "nights")
	seen.prices = &v1alpha1.Prices{CPUHour: "1e308"}
	_, err := compose(&gitrepo.Snapshot{}, seen, news(transition(0, v1alpha1.PhaseAsleep, oneCore), transition(9, v1alpha1.PhaseAwake, v1alpha1.Capacity{})), nil, at(9))
	harness.Check(t, err)
}
