package status_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/cli/status"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
)

func written(t *testing.T, s *inspect.Status) string {
	t.Helper()
	var page strings.Builder
	NewWithT(t).Expect(status.Write(&page, s)).To(Succeed())
	return page.String()
}

func TestOnlyTheWholeClustersTablesAreShortened(t *testing.T) {
	g, s := NewWithT(t), &inspect.Status{WouldSleep: make([]inspect.WouldSleep, 23)}
	g.Expect(written(t, s)).To(ContainSubstring("and 3 more"))
	s.OneNamespace = true
	g.Expect(written(t, s)).NotTo(ContainSubstring("more"))
}

func TestStatusSaysHowManyProblemsItLeavesOut(t *testing.T) {
	s := &inspect.Status{Schedules: []inspect.ScheduleStatus{{Name: "nights", Problems: make([]v1alpha1.Problem, 20), ProblemCount: 25}}}
	NewWithT(t).Expect(written(t, s)).To(MatchRegexp(`and 5 more +nights`))
}

func TestStatusSaysWhySchedulesAreMissing(t *testing.T) {
	NewWithT(t).Expect(written(t, &inspect.Status{RecordsOnly: true})).
		To(Equal("You may not read schedules, so they are not shown.\n\nNothing is asleep.\n"))
}

func TestAnExplanationLeavesOutWhatIsEmpty(t *testing.T) {
	var page strings.Builder
	g, until := NewWithT(t), time.Date(2027, time.January, 4, 7, 0, 0, 0, time.UTC)
	g.Expect(status.WriteExplanation(&page, &inspect.Explanation{
		Object: "Deployment/dev/web", State: v1alpha1.PhaseAwake, Wanted: v1alpha1.PhaseAsleep, Until: until, Notes: []string{"two\nlines"},
	})).To(Succeed())
	g.Expect(strings.Split(page.String(), "\n")).To(HaveExactElements(
		"Object:      Deployment/dev/web", "State:       Awake", "Should be:   Asleep",
		"Until:       "+inspect.When(until), "Note:        two lines", "",
	))
}
