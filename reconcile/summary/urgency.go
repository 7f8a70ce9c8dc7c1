package summary

import (
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/cause"
	"github.com/turndown-gitops/turndown/policies/text"
)

const (
	// waitDelay is how long a wait must last to be worth two writes. Most end sooner.
	waitDelay  = 3 * time.Second
	maxRefusal = 1000
)

// urgency says how soon a change of a summary should be written.
type urgency int

const (
	// routine gives way to a mass sleep or wake.
	routine urgency = iota
	// afterDelay is a new wait, which is urgent once it has lasted for waitDelay.
	afterDelay
	// urgent is a failure that has begun or ended: someone is looking at a namespace that is not up.
	urgent
)

func urgencyOf(before stored, causes []v1alpha1.Cause, problems []v1alpha1.Problem) urgency {
	failures := func(causes []v1alpha1.Cause) []v1alpha1.Cause {
		return slices.DeleteFunc(slices.Clone(causes), func(c v1alpha1.Cause) bool { return c.Level != string(cause.Failure) })
	}
	isNewFailure := func(p v1alpha1.Problem) bool {
		return !p.Warning && !slices.ContainsFunc(before.problems, func(old v1alpha1.Problem) bool {
			return old.Object == p.Object && old.Reason == p.Reason
		})
	}
	isNewWait := func(c v1alpha1.Cause) bool {
		return c.Level == string(cause.Waiting) && !slices.ContainsFunc(before.causes, func(old v1alpha1.Cause) bool {
			return old.Reason == c.Reason
		})
	}
	switch {
	case !slices.Equal(failures(before.causes), failures(causes)), slices.ContainsFunc(problems, isNewFailure):
		return urgent
	case slices.ContainsFunc(causes, isNewWait):
		return afterDelay
	}
	return routine
}

// refusal keeps what is stored until Git has been polled, or each restart would write to every namespace twice.
func (c *Controller) refusal(systemNamespace string) v1alpha1.Cause {
	refusal := c.store.Refusal()
	if before, _ := c.stored.Get(nameIn(systemNamespace)); refusal.Unknown && len(before.causes) > 0 {
		return before.causes[0]
	}
	if refusal.Commit == "" {
		return v1alpha1.Cause{}
	}
	return v1alpha1.Cause{
		Object: "Commit/" + refusal.Commit[:min(len(refusal.Commit), 7)], Reason: cause.CommitRefused,
		Level: string(cause.Warning), Message: text.Cut(refusal.Why, maxRefusal),
	}
}
