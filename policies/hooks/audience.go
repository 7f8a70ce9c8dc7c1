package hooks

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

const (
	defaultBefore = 15 * time.Minute
	defaultAfter  = 10 * time.Minute
	maxDelay      = 24 * time.Hour
)

// IsMessage reports whether a hook is about each of its schedule's namespaces, rather than the schedule as a whole.
func IsMessage(hook v1alpha1.Hook) bool {
	return hook.At == v1alpha1.HookAtBeforeSleep || hook.At == v1alpha1.HookAtReady || hook.At == v1alpha1.HookAtWakeLate
}

// Delay returns a valid hook's before or after.
func Delay(hook v1alpha1.Hook) time.Duration {
	if delay, err := time.ParseDuration(hook.Before + hook.After); err == nil {
		return delay
	}
	if hook.At == v1alpha1.HookAtWakeLate {
		return defaultAfter
	}
	return defaultBefore
}

// Key is the same for hooks that say the same thing to the same receiver. So a schedule that
// is renamed, or two that select one namespace, send each message once. It names stored sent messages, so it must not change.
func Key(hook v1alpha1.Hook) string {
	encoded, _ := json.Marshal([]string{ // strings always encode
		string(hook.At), Delay(hook).String(), hook.URL, hook.URLSecret, string(hook.Format), hook.Body, method(hook),
	})
	if len(hook.Headers) > 0 {
		headers, _ := json.Marshal(hook.Headers)
		encoded = append(encoded, headers...)
	}
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}

// Audience is what an evaluation knows of the namespaces that one hook speaks of.
type Audience struct {
	Namespaces []Namespace
	// Unknown is true while namespaces may be missing, since their workloads are not listed.
	Unknown bool
	// Next is when another sleep can come within the hook's before, or zero.
	Next time.Time
	// MaxOverride is the longest hold that a message may suggest, or zero.
	MaxOverride time.Duration
	// PageURL is the address of turndown ui, with no slash at its end, or nothing.
	PageURL string
}

// Namespace is one namespace's scheduled workloads.
type Namespace struct {
	Name, Team string
	// Schedule is the one whose hook speaks, and Reason why workloads are awake.
	Schedule, Reason string
	// Unknown is true while some of its workloads may not be listed.
	Unknown bool
	// Awake and Asleep count the workloads that are wanted so. Of the awake ones that are
	// not ready, Excused were not ready before their sleep either, and Unready are the rest.
	Awake, Asleep, Excused, Unready int
	// Sleeps are those within the hook's before, soonest first.
	Sleeps []Sleep
	// Wake is the latest. It is zero if there has been none of late.
	Wake Wake
	// Causes says what the wake is waiting for.
	Causes func() []string
}

// Sleep is a time at which some of a namespace's workloads are to sleep.
type Sleep struct {
	At     time.Time
	Reason string
	// Reached counts the workloads whose verdict turns then, and Workloads names those of them that have anything to stop.
	Reached   int
	Workloads []string
	// Hold is set if the sleep comes with the end of one.
	Hold Hold
}

// Hold is an override that keeps workloads awake.
type Hold struct{ Name, By, Reason string }

// Wake lasts from the time that a sleeping workload is wanted awake until all that were woken are ready.
type Wake struct {
	Started, Ended time.Time
	// Resumed is true if an earlier controller did the waking, and Abandoned if a sleep ended it.
	Resumed, Abandoned bool
}

// UnderWay reports whether the wake has started and not ended.
func (w Wake) UnderWay() bool { return !w.Started.IsZero() && w.Ended.IsZero() }
