package web

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/turndown-gitops/turndown/cmd/turndown/web/view"
	"github.com/turndown-gitops/turndown/sync/report/history"
)

// savingsQuery returns the screen to show in place of the figures, if there are none to give.
func savingsQuery(v visit) (history.Query, *screen) {
	month := v.URL.Query().Get("month")
	_, err := time.Parse(history.MonthLayout, month)
	var instead screen
	switch savings := v.state.Savings; {
	case month != "" && err != nil:
		instead = message(http.StatusBadRequest, "That is not a month", "Write it as 2027-01, or pick one from the chart.")
	case !savings.Followed:
		instead = message(http.StatusOK, "Savings are not set up", "They come from the status branch in Git. Ask whoever runs this page to give it --report-url and --cluster-name.")
	case savings.Account == nil && savings.Behind:
		instead = message(http.StatusServiceUnavailable, "The savings cannot be read", "The status branch in Git cannot be read. Ask whoever runs this page to look at its log.")
	case savings.Account == nil:
		instead = message(http.StatusServiceUnavailable, "Reading the savings", "They come from the status branch in Git, which takes a moment.")
	default:
		return history.Query{Month: month, Monthly: month == ""}, nil
	}
	instead.Tab = "savings"
	return history.Query{}, &instead
}

func (s *server) savings(v visit) screen {
	asked, instead := savingsQuery(v)
	if instead != nil {
		return *instead
	}
	made := screen{Template: "savings", Title: "Savings", Tab: "savings", Content: view.NewSavings(v.reader(), v.state.Savings.Account, asked.Month)}
	if v.state.Savings.Behind {
		made.Alerts = []string{"The status branch in Git cannot be read at the moment, so the latest sleeps may be missing. If that lasts, ask the platform team."}
	}
	return made
}

// savingsCSV gives what `turndown savings --by team -o csv` does, for the namespaces that the reader may see.
func (s *server) savingsCSV(w http.ResponseWriter, v visit) {
	asked, instead := savingsQuery(v)
	if instead != nil {
		instead.Status = max(instead.Status, http.StatusBadRequest) // a script must not take the page for figures
		s.send(w, v, *instead)
		return
	}
	table := view.SavingsTable(v.rights, v.state.Savings.Account, asked)
	if v.rights.Err() != nil {
		s.send(w, v, unchecked)
		return
	}
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="savings-%s.csv"`, cmp.Or(asked.Month, "by-month")))
	_ = table.WriteCSV(w) // the reader has gone
}
