package witness

import (
	"time"

	"github.com/turndown-gitops/turndown/policies/decide"
)

// Notice is how long ahead a sleep can be announced, if before is asked for. Use is only sampled, so a
// sleep for being idle always seems near until the witnesses have had their look.
func Notice(cfg *decide.Config, sleep decide.Verdict, before time.Duration) time.Duration {
	switch own := sleep.OnDemand; {
	case !sleep.Idle:
	case own.AsksPrometheus(): // several times in each idleAfter
		return min(before, cfg.IdleAfter(own)/2)
	case own.Source.Activity == nil && own.OnRequest:
		return min(before, Closing(cfg.IdleAfter(own))/2)
	}
	return before
}
