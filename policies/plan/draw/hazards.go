package draw

import "github.com/turndown-gitops/turndown/policies/plan"

const hazardsHeading = "What would break, or stay awake"

func hazardLines(live *plan.Live) (lines []string) {
	for _, found := range live.Hazards {
		lines = append(lines, found.String())
	}
	return lines
}
