package backoff

import (
	"math"
	"testing"
	"time"
)

func TestEveryFormGivesTheSameWaits(t *testing.T) {
	e := Exponential{First: time.Second, Max: 5 * time.Second}
	steps, limiter := e.Steps().DelayFunc(), RateLimiter[string](e)
	for i, want := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second, 5 * time.Second, 5 * time.Second} {
		if after, step, when := e.After(i+1), steps(), limiter.When("item"); after != want || step != want || when != want {
			t.Errorf("after %d failures the waits are %s, %s and %s, want %s", i+1, after, step, when, want)
		}
	}
	if none, endless := e.After(0), e.After(math.MaxInt32); none != 0 || endless != e.Max {
		t.Errorf("the waits after no failure and after endless ones are %s and %s", none, endless)
	}
}
