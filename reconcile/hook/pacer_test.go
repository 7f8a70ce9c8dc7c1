package hook

import (
	"net/url"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/hooks"
)

func TestEachChatServiceHasItsPace(t *testing.T) {
	for format, want := range map[v1alpha1.HookFormat]int{v1alpha1.HookFormatSlack: 301, v1alpha1.HookFormatTeams: 24} {
		clock := clocktesting.NewFakeClock(time.Date(2027, time.January, 6, 0, 0, 0, 0, time.UTC))
		p, try := newPacer(clock), call{hook: v1alpha1.Hook{Format: format}, request: hooks.Request{URL: &url.URL{Host: "chat.example"}}}
		calls := 0
		for range 301 {
			if p.take(try).IsZero() {
				calls++
				p.answered(try, nil)
			}
			clock.Step(time.Second)
		}
		if calls != want {
			t.Errorf("%s gets %d calls in five minutes, want %d", format, calls, want)
		}
	}
}
