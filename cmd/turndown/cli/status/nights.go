package status

import (
	"fmt"
	"slices"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
)

// nightTable lists the troubled nights first, so that no number of good ones crowds them out.
func nightTable(s *inspect.Status) string {
	var troubled, clean [][]string
	for _, schedule := range s.Schedules {
		for _, night := range slices.Backward(v1alpha1.NotableNights(schedule.Nights)) {
			rows := [][]string{{inspect.When(night.From.Time), schedule.Name, night.Outcome(), "none"}}
			for j, problem := range night.Problems {
				if j > 0 {
					rows = append(rows, make([]string, 4))
				}
				rows[j][3] = problem.Object + ": " + problem.Message
			}
			if more := int(night.ProblemCount) - len(night.Problems); more > 0 {
				rows = append(rows, []string{"", "", "", fmt.Sprintf("and %d more", more)})
			}
			if night.Troubled() {
				troubled = append(troubled, rows...)
			} else {
				clean = append(clean, rows...)
			}
		}
	}
	return table(first(s, append(troubled, clean...)), "NIGHT FROM", "SCHEDULE", "WAKE", "PROBLEMS")
}
