package status

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/policies/answer"
	"github.com/turndown-gitops/turndown/policies/cause"
	"github.com/turndown-gitops/turndown/policies/text"
)

// maxCausesShown keeps the root on the screen.
const maxCausesShown = 5

// fields are the lines of an explanation. One with no value is left out.
type fields [][]string

func (f *fields) add(label, value string) {
	if value != "" {
		*f = append(*f, []string{label + ":", value})
	}
}

func (f *fields) addCause(c cause.Cause) {
	label := "Cause"
	if c.Level == cause.Warning {
		label = "Note"
	}
	f.add(label, strings.TrimPrefix(c.Subject()+": "+c.Summary, ": "))
	f.add("  Details", c.Detail.Text)
}

// WriteAnswer writes how a namespace stands, and then each of its workloads.
func WriteAnswer(out io.Writer, a *answer.Answer) error {
	var rows [][]string
	for _, w := range a.Workloads {
		pods, why := "", ""
		if w.WantedPods > 0 {
			pods = fmt.Sprintf("%d/%d", w.Pods, w.WantedPods)
		}
		if w.Cause != nil {
			why = w.Cause.Summary
		} else if w.Detail.Text != a.Detail.Text {
			why = w.Detail.Text
		}
		rows = append(rows, []string{w.Kind + "/" + w.Name, w.State.Label(), pods, why})
	}
	return writeSections(out, answerFields(a, maxCausesShown), table(rows, "WORKLOAD", "STATE", "PODS", "WHY"))
}

func answerFields(a *answer.Answer, most int) string {
	var f fields
	f.add("Namespace", a.Namespace)
	f.add("State", a.Headline())
	f.add("Why", a.Why+" ("+a.Detail.Text+")")
	for _, c := range a.Causes[:min(len(a.Causes), most)] {
		f.addCause(c)
	}
	if more := len(a.Causes) - most; more > 0 {
		f.add("More", fmt.Sprintf("%s: turndown explain -n %s -o json has them", text.Count(more, "other cause"), a.Namespace))
	}
	if a.Omitted > 0 {
		f.add("Left out", text.Count(a.Omitted, "problem")+", for which the summary has no room")
	}
	running := slices.DeleteFunc(slices.Clone(a.Workloads), func(w answer.Workload) bool { return !w.IsLeftRunning() || a.Scheduled == 0 })
	for _, w := range running[:min(len(running), most)] {
		f.add("Never sleeps", w.Kind+"/"+w.Name+": "+w.Detail.Text)
	}
	if a.WouldSleep > 0 {
		f.add("Dry run", text.Count(a.WouldSleep, "more workload")+" would be asleep")
	}
	f.add("Next", next(a.NextSleep, a.NextWake))
	if a.Advice == answer.AdviceToWake {
		f.add("What to do", a.Advice+" Run: turndown wake -n "+a.Namespace+" --wait")
	} else {
		f.add("What to do", a.Advice)
	}
	return columns(f)
}

// troubleTable lists the namespaces of a cluster in which something has failed, each with its root.
func troubleTable(s *inspect.Status) string {
	var rows [][]string
	for _, troubled := range s.Troubled {
		rows = append(rows, []string{troubled.Namespace, troubled.State.Label(), troubled.Cause.String()})
	}
	return table(first(s, rows), "NAMESPACE", "STATE", "CAUSE")
}

func notices(all []cause.Cause) (lines string) {
	for _, c := range all {
		lines += c.Summary + " " + c.Advice + "\n"
		if c.Detail.Text != "" {
			lines += "  " + text.Plain(c.String()) + "\n"
		}
	}
	return lines
}

func writeSections(out io.Writer, sections ...string) error {
	_, err := io.WriteString(out, strings.Join(slices.DeleteFunc(sections, func(section string) bool { return section == "" }), "\n"))
	return err
}
