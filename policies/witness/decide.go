package witness

import (
	"cmp"
	"time"

	"github.com/turndown-gitops/turndown/policies/window"
)

// maxAge is how long a look lets a namespace sleep.
const maxAge = 45 * time.Second

// Case is what the witnesses have to say of one namespace. The waker writes what it sees straight into the record of use,
// so all that matters here is whether it was in the way.
type Case struct {
	IdleAfter time.Duration
	// IdleAt is when it was found idle, or zero while it is not.
	IdleAt   time.Time
	Services []Coverage
	// Observer and Prometheus are nil if they were not asked.
	Observer, Prometheus *Report
	// Query is true if Prometheus is asked the user's own query, which says what is no use as `ignore` does.
	Query bool
}

// Coverage is the waker's part in a Service that has had a ready pod during the closing period.
type Coverage struct {
	Name string
	// NoRejoin says why the waker cannot be one of its endpoints.
	NoRejoin string
	// RejoinedAt is since when it has been one, or zero.
	RejoinedAt time.Time
	// Uncovered is true if the waker cannot stand in for it at all. Status warns of that, and the namespace sleeps all the same.
	Uncovered bool
}

func (c Coverage) rejoins() bool { return c.NoRejoin == "" && !c.Uncovered }

// Finding is the decision. With neither Silent nor Unknown, the namespace is in use or is still being watched.
type Finding struct {
	// Used is the latest use that was seen, if there was any.
	Used Sighting
	// Silent is true if the namespace is idle, and something that could see its use saw none.
	Silent bool
	// Unknown says why that cannot be told, with the cure.
	Unknown string
	// Pending is true until each witness that was asked has answered.
	Pending bool
	// Next is when the clock alone can change the finding, or zero.
	Next time.Time
}

// Decide is the table of witnesses in docs/on-demand.md.
func (c Case) Decide(now time.Time) Finding {
	f := Finding{Used: c.latestUse()}
	watched, vouched := !c.IdleAt.IsZero(), false
	watchedSince := func(since time.Time) {
		enough := since.Add(Closing(c.IdleAfter))
		watched = watched && !since.IsZero() && !now.Before(enough)
		if enough.After(now) {
			f.Next = window.Soonest(f.Next, enough)
		}
	}
	for _, report := range []*Report{c.Prometheus, c.Observer} {
		if report == nil {
			continue
		}
		if report.Next.After(now) {
			f.Next = window.Soonest(f.Next, report.Next)
		}
		watched = watched && !report.Open
		switch {
		case report == c.Observer && len(c.Services) == 0: // there is no pod to find
		case report.Failed != "":
			f.Unknown = cmp.Or(f.Unknown, report.Failed)
		case report.Absent != "":
		default:
			vouched, f.Pending = true, f.Pending || report.Through.IsZero()
			watched = watched && !report.Through.Before(c.IdleAt) && now.Sub(report.Through) < maxAge
			watchedSince(report.Since)
		}
	}
	if c.Prometheus != nil && !vouched {
		f.Unknown = cmp.Or(f.Unknown, c.Prometheus.Absent)
	}
	for _, service := range c.Services {
		if service.rejoins() {
			watchedSince(service.RejoinedAt)
		} else if !service.Uncovered && !vouched {
			f.Unknown = cmp.Or(f.Unknown, c.unseen(service))
		}
	}
	f.Silent = watched && f.Unknown == ""
	return f
}

func (c Case) unseen(service Coverage) string {
	observer := "there is no observer: install that, or give onDemand an activity"
	if c.Observer != nil {
		observer = c.Observer.Absent
	}
	return "the waker cannot watch Service " + service.Name + ", as " + service.NoRejoin + ", and " + observer
}

// latestUse leaves the observer's short connections to a witness that can tell a monitor from a visitor, where there is one.
func (c Case) latestUse() (latest Sighting) {
	filtered := func(seen Sighting) bool {
		var rejoined, bare bool
		for _, service := range c.Services {
			if seen.Service == "" || seen.Service == service.Name {
				rejoined, bare = rejoined || service.rejoins(), bare || service.NoRejoin != "" && !service.Uncovered
			}
		}
		return c.Query || rejoined && !bare
	}
	for _, report := range []*Report{c.Prometheus, c.Observer} {
		for _, seen := range cmp.Or(report, &Report{}).Seen {
			if seen.At.After(latest.At) && (report == c.Prometheus || seen.Lasting || !filtered(seen)) {
				latest = seen
			}
		}
	}
	return latest
}
