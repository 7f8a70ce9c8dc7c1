package report

import (
	"cmp"
	"slices"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// wakes is how early a schedule starts its wakes, and how well that has worked.
type wakes struct {
	// Ahead is as given or, with Auto, as learnt.
	Ahead string `json:"ahead,omitempty"`
	Auto  bool   `json:"auto,omitempty"`
	// OnTime counts those of the Recent wakes that were ready by their wake time.
	Recent int           `json:"recent"`
	OnTime int           `json:"onTime"`
	Last   v1alpha1.Wake `json:"last"`
}

// wakesOf returns nil until a wake has been timed. It leaves out one that is under way.
func wakesOf(s *v1alpha1.TurndownSchedule) *wakes {
	w := &wakes{Ahead: cmp.Or(s.Status.WakeAhead, s.Spec.WakeAhead), Auto: s.Status.WakeAhead != ""}
	for _, wake := range s.Status.Wakes {
		if wake.Took == "" {
			continue
		}
		if w.Recent, w.Last = w.Recent+1, wake; wake.Late == "" {
			w.OnTime++
		}
	}
	if w.Recent == 0 {
		return nil
	}
	return w
}

// Timed lists the schedules that have timed a wake.
func (v *clusterView) Timed() (timed []schedule) {
	for _, s := range v.InForce {
		if s.Wakes != nil {
			timed = append(timed, s)
		}
	}
	return timed
}

// nightRow is one schedule's night on the page.
type nightRow struct {
	Schedule, TimeZone string
	*v1alpha1.Night
}

// Unlisted counts the night's problems that status had no room for.
func (n nightRow) Unlisted() int { return int(n.ProblemCount) - len(n.Problems) }

// Nights lists those that had problems or a late wake, the latest first.
func (v *clusterView) Nights() (rows []nightRow) {
	for _, s := range v.InForce {
		for _, night := range s.Nights {
			if night.Troubled() || night.ProblemCount > 0 {
				rows = append(rows, nightRow{s.Name, s.TimeZone, &night})
			}
		}
	}
	slices.SortStableFunc(rows, func(a, b nightRow) int { return b.From.Compare(a.From.Time) })
	return rows
}
