package scan

import (
	"cmp"
	"math"
	"slices"
)

// addUp puts the namespaces in order, and adds them up by schedule, by team and by hour.
func (s *scanner) addUp() {
	r, teams := s.result, map[string]Share{}
	for _, n := range s.namespaces {
		r.Namespaces = append(r.Namespaces, *n)
		team := teams[n.Team]
		teams[n.Team] = Share{
			cents(team.MonthlyCost + n.MonthlyCost), cents(team.MonthlySaving + n.MonthlySaving),
			cents(team.MonthlySavingIfCured + n.MonthlySavingIfCured),
		}
	}
	for name, share := range teams {
		r.Teams = append(r.Teams, Team{name, share})
	}
	slices.SortFunc(r.Namespaces, func(a, b Namespace) int { return cmp.Or(a.compare(b.Share), cmp.Compare(a.Name, b.Name)) })
	slices.SortFunc(r.Teams, func(a, b Team) int { return cmp.Or(a.compare(b.Share), cmp.Compare(a.Name, b.Name)) })
	for i, schedule := range r.Schedules {
		for _, name := range schedule.Namespaces {
			r.Schedules[i].MonthlySaving = cents(r.Schedules[i].MonthlySaving + s.namespaces[name].MonthlySaving)
		}
	}
	r.Week = s.week()
}

// compare puts the largest saving first.
func (a Share) compare(b Share) int {
	return cmp.Or(
		cmp.Compare(b.MonthlySaving, a.MonthlySaving), cmp.Compare(b.MonthlySavingIfCured, a.MonthlySavingIfCured),
		cmp.Compare(b.MonthlyCost, a.MonthlyCost),
	)
}

func cents(amount float64) float64 { return math.Round(amount*100) / 100 }
