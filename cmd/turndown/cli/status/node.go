package status

import (
	"fmt"
	"io"

	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/policies/text"
)

// WriteNode writes the explanation of a node for people.
func WriteNode(out io.Writer, e *inspect.NodeExplanation) error {
	var rows fields
	hourly := func(amount float64) string { return fmt.Sprintf("%.3f %s an hour", amount, e.Currency) }
	rows.add("Object", e.Object)
	rows.add("Pool", e.Pool)
	rows.add("Machine", e.Machine)
	unneeded := text.Percent(e.Unneeded) + " of the node"
	if e.Known() {
		rows.add("Price", hourly(e.Hourly)+", from "+e.Credit())
		unneeded += ", or " + hourly(e.Missed)
	} else {
		rows.add("Price", "none in "+e.Currency+": add "+e.Machine+" to a policy's prices.nodeHour")
	}
	rows.add("Not needed", unneeded)
	rows.add("Team", e.Team)
	for _, keep := range e.KeptBy {
		rows.add("Kept by", keep.Message+" ("+string(keep.Reason)+")")
		rows.add("What to do", keep.Cure)
	}
	_, err := io.WriteString(out, columns(rows))
	return err
}
