package draw

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/turndown-gitops/turndown/policies/scan"
	"github.com/turndown-gitops/turndown/policies/text"
)

const (
	width = 80
	// A section shows this many entries on a terminal, and that many in a file. The JSON has all.
	terminalEntries, fileEntries = 12, 200
	// factLength keeps the summary on one screen.
	factLength = 200
)

// cut returns a section with its first entries, and a line for the rest.
func (s section) cut(most int) (_ section, rest string) {
	if s.Whole {
		return s, ""
	}
	if more := len(s.Rows) + len(s.Items) - most; more > 0 {
		rest = fmt.Sprintf("And %d more, which -o json has.", more)
	}
	s.Rows, s.Items = s.Rows[:min(most, len(s.Rows))], s.Items[:min(most, len(s.Items))]
	return s, rest
}

// Text writes a summary that fits one screen, and then the details.
func Text(w io.Writer, r *scan.Result) error {
	d, out := newDocument(r), &strings.Builder{}
	fmt.Fprintf(out, "%s\n\n", text.Plain(d.Title))
	var rows [][]string
	for _, f := range d.Figures {
		rows = append(rows, []string{f.Label, f.Money + " a month", f.Note})
	}
	table(out, []column{{}, {Number: true}, {}}, rows)
	out.WriteString("\n")
	for _, f := range d.Facts {
		wrap(out, fmt.Sprintf("  %-10s", f.Label), 12, text.Cut(f.Text, factLength))
	}
	for _, s := range d.Sections {
		s, rest := s.cut(terminalEntries)
		fmt.Fprintf(out, "\n%s\n", strings.ToUpper(s.Title))
		wrap(out, "  ", 2, s.Intro)
		if len(s.Rows) > 0 {
			var header []string
			for _, c := range s.Columns {
				header = append(header, c.Name)
			}
			table(out, s.Columns, append([][]string{header}, s.Rows...))
		}
		for _, it := range s.Items {
			wrap(out, "  - ", 4, strings.TrimPrefix(it.Name+": "+it.Text, ": "))
			wrap(out, "    Fix: ", 4, it.Fix)
		}
		wrap(out, "  ", 2, rest)
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func table(out *strings.Builder, columns []column, rows [][]string) {
	widths := make([]int, len(columns))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	for _, row := range rows {
		line := ""
		for i, cell := range row {
			if columns[i].Number {
				line += fmt.Sprintf("  %*s", widths[i], cell)
			} else {
				line += fmt.Sprintf("  %-*s", widths[i], cell)
			}
		}
		out.WriteString(strings.TrimRight(text.Plain(line), " ") + "\n")
	}
}

// wrap writes nothing for no words. It leaves a command on one line, to be copied.
func wrap(out *strings.Builder, first string, indent int, words string) {
	if words == "" {
		return
	}
	line, empty := first, true
	for word := range strings.FieldsSeq(text.Plain(words)) {
		if !empty && utf8.RuneCountInString(line+word) >= width && !strings.HasPrefix(words, "kubectl ") {
			out.WriteString(line + "\n")
			line, empty = strings.Repeat(" ", indent), true
		}
		if !empty {
			line += " "
		}
		line, empty = line+word, false
	}
	out.WriteString(line + "\n")
}
