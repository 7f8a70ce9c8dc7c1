package draw

import (
	"fmt"
	"io"
	"strings"

	plan "github.com/turndown-gitops/turndown/policies/plan/draw"
	"github.com/turndown-gitops/turndown/policies/scan"
)

// Markdown writes the result for an issue or a wiki.
func Markdown(w io.Writer, r *scan.Result) error {
	d, out := newDocument(r), &strings.Builder{}
	row := func(cells ...string) {
		for _, cell := range cells {
			out.WriteString("| " + plan.Markdown(cell) + " ")
		}
		out.WriteString("|\n")
	}
	fmt.Fprintf(out, "# %s\n\n| %s | A month | |\n|---|--:|---|\n", plan.Markdown(d.Title), d.Date)
	for _, f := range d.Figures {
		row(f.Label, f.Money, f.Note)
	}
	out.WriteString("\n")
	for _, f := range d.Facts {
		fmt.Fprintf(out, "- **%s:** %s\n", f.Label, plan.Markdown(f.Text))
	}
	for _, s := range d.Sections {
		s, rest := s.cut(fileEntries)
		fmt.Fprintf(out, "\n## %s\n\n", s.Title)
		if s.Intro != "" {
			out.WriteString(plan.Markdown(s.Intro) + "\n\n")
		}
		if len(s.Rows) > 0 {
			header, rule := []string{}, "|"
			for _, c := range s.Columns {
				header, rule = append(header, c.Name), rule+map[bool]string{false: "---|", true: "--:|"}[c.Number]
			}
			row(header...)
			out.WriteString(rule + "\n")
		}
		for _, cells := range s.Rows {
			row(cells...)
		}
		for _, it := range s.Items {
			out.WriteString("- ")
			if it.Name != "" {
				out.WriteString("**" + plan.Markdown(it.Name) + ":** ")
			}
			out.WriteString(plan.Markdown(it.Text))
			if it.Fix != "" {
				out.WriteString(". Fix: " + plan.Markdown(it.Fix))
			}
			out.WriteString("\n")
		}
		if rest != "" {
			out.WriteString("\n" + rest + "\n")
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}
