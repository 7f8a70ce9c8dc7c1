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
func (s *server) savingsQuery(v visit) (history.Query, *screen) {
	month := v.URL.Query().Get("month")
	_, err := time.Parse(history.MonthLayout, month)
	var instead screen
	switch savings := v.state.Savings; {
	case v.state.Cluster == nil:
		instead = loading
	case month != "" && err != nil:
		instead = message(http.StatusBadRequest, "That is not a month", "Write it as 2027-01, or pick one from the chart.")
	case !savings.Followed:
		instead = message(http.StatusOK, "Savings are not set up",
			"Ask the platform team to give this page the options --report-url and --cluster-name.")
	case !v.rights.SeesAllSavings() && !v.state.Cluster.SeesAny(v.reader()):
		instead = s.financeScreen(v, http.StatusForbidden, "You may not see any savings yet")
	case savings.Account == nil && savings.Behind:
		instead = message(http.StatusServiceUnavailable, "The savings cannot be read",
			"Try again in a moment. If it lasts, the platform team finds the cause in the log of turndown ui.")
	case savings.Account == nil:
		instead = message(http.StatusServiceUnavailable, "Reading the savings", "This takes a moment after a start.")
	default:
		return history.Query{By: history.ByTeam, Month: month, Monthly: month == ""}, nil
	}
	instead.Tab = "savings"
	return history.Query{}, &instead
}

func (s *server) savings(v visit) screen {
	asked, instead := s.savingsQuery(v)
	if instead != nil {
		return *instead
	}
	page := v.state.Cluster.Savings(v.reader(), v.state.Savings.Account, asked.Month)
	made := screen{Template: "savings", Title: "Savings", Tab: "savings", Content: page}
	if v.state.Savings.Behind {
		made.Alerts = []view.Problem{{
			ID: "savings", Summary: "The latest savings cannot be read at the moment, so some may be missing.",
			Advice: "If that lasts, ask the platform team.",
		}}
	}
	return made
}

// savingsCSV gives what `turndown savings --by team -o csv` does, for the namespaces that the reader may see.
func (s *server) savingsCSV(w http.ResponseWriter, v visit) {
	asked, instead := s.savingsQuery(v)
	var own *history.Account
	if instead == nil {
		own, _ = v.state.Cluster.Account(v.rights, v.state.Savings.Account)
	}
	if v.rights.Err() != nil {
		s.send(w, v, unchecked)
		return
	} else if instead != nil {
		instead.Status = max(instead.Status, http.StatusBadRequest) // a script must not take the page for figures
		s.send(w, v, *instead)
		return
	}
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="savings-%s.csv"`, cmp.Or(asked.Month, "by-month")))
	_ = history.Tabulate(asked, own).WriteCSV(w) // the reader has gone
}
