// Package witness decides whether a namespace is known to be idle. Silence counts only from a witness that could have seen its use.
package witness

import (
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/placement"
)

// Question asks a witness whether it could see a namespace, and whether it saw use.
type Question struct {
	Namespace string
	// Services are those in front of its on-demand workloads, by name.
	Services []Service
	// Sleepers are its pods that sleep with it. Their calls are no use.
	Sleepers []*placement.Pod
	// Use is what is on record.
	Use       decide.Use
	IdleAfter time.Duration
	// IdleAt is when it was found idle, or zero while it is not. A sleep waits for a look that is later.
	IdleAt time.Time

	// Activities are its schedules' presets and queries, and PrometheusURL is the policy's.
	Activities    []*v1alpha1.Activity
	PrometheusURL string
}

// Service is a Service with what runs behind it.
type Service struct {
	Name string
	// Pods are ready, and Ports are their TCP ports that it leads to.
	Pods  []*placement.Pod
	Ports []int32
	// NoRejoin is true if the waker must stay out of it, and Uncovered if the waker cannot stand in for it at all.
	NoRejoin, Uncovered bool
}

// Closing is the last part of idleAfter, all of which a witness must have watched.
func Closing(idleAfter time.Duration) time.Duration { return idleAfter / 3 }

// Report is a witness's answer. The zero one says that it has not looked yet.
// Its texts go into status, so they hold the cause and the cure, and stay the same while those do.
type Report struct {
	// Absent says why it is no witness here, so that the others stand alone: it is not installed, or has never counted this namespace.
	Absent string
	// Failed says why it cannot see what it should. No other witness makes up for that.
	Failed string
	// It has watched without a gap from Since until Through, which is its latest look.
	Since, Through time.Time
	// Seen has the latest use of each Service, and the latest that is Lasting.
	Seen []Sighting
	// Open is true while a connection from outside that was open at IdleAt still is. It will close or become Lasting, and a sleep waits.
	Open bool
	// Calls are those of its latest look that crossed the namespace's border, either way.
	Calls []decide.Call
	// Next is when it wants to be asked again, or zero.
	Next time.Time
}

// Sighting is one use.
type Sighting struct {
	At time.Time
	// By follows "last used by", as in "a connection to Service web". It names no other namespace.
	By string
	// Caller is as in decide.Use.
	Caller string
	// Service is empty if the witness cannot tell.
	Service string
	// Lasting is true for a connection that had been open for the closing period.
	Lasting bool
}
