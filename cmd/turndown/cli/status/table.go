package status

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/policies/text"
)

// table is empty where there are no rows.
func table(rows [][]string, header ...string) string {
	if len(rows) == 0 {
		return ""
	}
	return columns(slices.Insert(rows, 0, header))
}

func columns(rows [][]string) string {
	var out strings.Builder
	writer := tabwriter.NewWriter(&out, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = cmp.Or(text.Plain(row[i]), "-")
		}
		_, _ = io.WriteString(writer, strings.Join(row, "\t")+"\n") // a Builder does not fail
	}
	_ = writer.Flush()
	return out.String()
}

func optional[T int32 | int64](size *T) string {
	if size == nil {
		return ""
	}
	return fmt.Sprint(*size)
}

func whenOrNever(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return inspect.When(t)
}

func lastUse(u inspect.Use) string {
	if u.Last.IsZero() {
		return "no use is on record"
	}
	return inspect.When(u.Last) + ", by " + u.By
}
