package sockets

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/witness"
)

const (
	// linger is how long Linux keeps a closed connection in the table of the end that closed it.
	linger = time.Minute
	// skew is how far apart the readings of one look may lie.
	skew = time.Second
	// lossRate is the share of known connections that may leave no trace, as when two have the same port.
	lossRate = 0.02
)

// Interval is the time between two looks. It is well within linger, so that a short connection is still there to see.
func Interval(idleAfter time.Duration) time.Duration {
	return min(max(idleAfter/10, 250*time.Millisecond), linger/2)
}

// maxGap is the longest time between two looks that is no break in the watch.
func maxGap(idleAfter time.Duration) time.Duration {
	return min(max(3*Interval(idleAfter), 5*time.Second), linger)
}

// Watch is what the looks at one namespace have shown. The zero Watch has had none.
type Watch struct {
	since, through time.Time
	// failures counts the looks in a row that could not see, for the reason failed.
	failures int
	failed   string
	// partial says why short connections may be missed.
	partial string

	known map[connection]*known
	// latest goes by Service.
	latest map[string]witness.Sighting
	calls  []decide.Call
	// idleLook is the first look since the namespace was found idle.
	idleLook time.Time

	// accepted goes by pod.
	accepted map[string]reading
	// surplus is how many more connections the pods have accepted than probes and traces explain.
	surplus float64
	// explained is how many the last look did explain.
	explained int
}

// known is a connection that a look has shown.
type known struct {
	trace
	caller      string
	first, last time.Time
}

type reading struct {
	accepted uint64
	at       time.Time
}

// Retry reports whether the latest look was the first to fail.
// A pod or an observer that has just started may do that, so it is not reported.
func (w *Watch) Retry() bool { return w.failures == 1 }

// Add takes in a look, with the question that it was made for.
func (w *Watch) Add(view *View, q witness.Question) {
	s, failed := view.trafficOf(q)
	if failed != "" {
		w.failures, w.failed = w.failures+1, failed
		return
	}
	if w.through.IsZero() || view.At.Sub(w.through) > maxGap(q.IdleAfter) {
		*w = Watch{since: view.At, known: map[connection]*known{}, latest: map[string]witness.Sighting{}}
	}
	fresh := w.remember(s)
	w.through, w.failures, w.failed, w.partial = view.At, 0, "", ""
	w.calls = slices.SortedFunc(maps.Keys(s.calls), decide.Call.Compare)
	if w.idleLook.Before(q.IdleAt) {
		w.idleLook = view.At
	}
	for _, pod := range s.served {
		if pod.table.Host {
			w.partial = "the observer can miss short connections to Pod " + pod.Name + ", which has hostNetwork: give onDemand an activity"
		}
	}
	for service, k := range w.oldest(w.isUse) {
		w.latest[service] = w.sighting(k)
	}
	if w.unexplained(s, fresh) {
		w.latest[""] = witness.Sighting{At: view.At, By: "more short connections than its probes explain"}
	}
}

// remember returns the connections that are new. It keeps one that a single look lacks: a table is not read at one moment.
func (w *Watch) remember(s *traffic) (fresh []connection) {
	for c, t := range s.traces {
		if w.known[c] == nil {
			w.known[c], fresh = &known{first: s.At}, append(fresh, c)
		}
		k := w.known[c]
		switch {
		case t.open && !k.open: // the same ports again
			k.first = s.At
			fallthrough
		case k.first.Equal(s.At):
			// Whose it is is settled at first sight, as it may outlive the caller's pod.
			k.trace, k.caller = t, s.caller(c.client.Addr())
		}
		k.open, k.last = t.open, s.At
	}
	maps.DeleteFunc(w.known, func(_ connection, k *known) bool { return k.last.Before(w.through) })
	return fresh
}

// isUse reports whether the latest look shows a connection in use. No probe is open at two looks.
func (w *Watch) isUse(k *known) bool {
	isNew := k.first.Equal(w.through)
	return k.last.Equal(w.through) && (k.class == use && (k.open || isNew) || k.class == likeProbe && k.open && !isNew)
}

// oldest picks one connection for each Service, so that the caller that is named seldom changes.
func (w *Watch) oldest(counts func(*known) bool) map[string]*known {
	found := map[string]*known{}
	for _, k := range w.known {
		best := found[k.service]
		if counts(k) && (best == nil || cmp.Or(k.first.Compare(best.first), cmp.Compare(k.caller, best.caller)) < 0) {
			found[k.service] = k
		}
	}
	return found
}

func (w *Watch) sighting(k *known) witness.Sighting {
	return witness.Sighting{At: w.through, By: "a connection to Service " + k.service, Caller: k.caller, Service: k.service}
}

// unexplained reports whether there were callers that no socket shows as such: one outside the cluster that closes first leaves
// none behind, and one that comes through a NodePort looks like a probe. But the kernel counts them, and probes keep their period.
func (w *Watch) unexplained(s *traffic, fresh []connection) bool {
	before := w.accepted
	w.accepted = map[string]reading{}
	var accepted, probes, slack float64
	for _, pod := range s.served {
		now, network := reading{pod.table.Accepted, pod.table.At}, pod.Network()
		w.accepted[pod.Name] = now
		if last, had := before[pod.Name]; had && now.accepted >= last.accepted {
			accepted += float64(now.accepted - last.accepted)
			probes += network.ProbesPerSecond * now.at.Sub(last.at).Seconds()
			slack += float64(network.Probes) + network.ProbesPerSecond*skew.Seconds()
		}
	}
	explained := w.count(fresh, func(c class) bool { return c != likeProbe })
	switch {
	case !maps.EqualFunc(before, w.accepted, func(_, _ reading) bool { return true }):
		// The sockets of a new pod go back further than its count.
	case s.counted():
		w.surplus += accepted - probes - float64(explained)*(1+lossRate)
	default:
		w.surplus += float64(w.count(fresh, func(c class) bool { return c == likeProbe })) - probes
	}
	if busiest := max(explained, w.explained); busiest > 0 { // one may be counted at this look, and traced at the next
		slack += 1 + float64(busiest)*min(1, skew.Seconds()/Interval(s.IdleAfter).Seconds())
	}
	w.surplus, w.explained = max(w.surplus, 0), explained
	if w.surplus <= slack {
		return false
	}
	w.surplus = 0
	return true
}

// count takes a connection that was seen at both ends for one. Only the caller's address and port are the same at both.
func (w *Watch) count(connections []connection, counts func(class) bool) (total int) {
	accepted, dialed := map[netip.AddrPort]int{}, map[netip.AddrPort]int{}
	for _, c := range connections {
		here, there := dialed, accepted
		if c.accepted {
			here, there = accepted, dialed
		}
		if counts(w.known[c].class) {
			here[c.client]++
			if here[c.client] > there[c.client] {
				total++
			}
		}
	}
	return total
}

// Report answers a question from the looks so far.
func (w *Watch) Report(q witness.Question, now time.Time) witness.Report {
	report := witness.Report{Absent: w.partial, Since: w.since, Through: w.through, Calls: w.calls}
	if !w.Retry() {
		report.Failed = w.failed
	}
	for _, service := range slices.Sorted(maps.Keys(w.latest)) {
		report.Seen = append(report.Seen, w.latest[service])
	}
	// By now rather than by the latest look, or a watch could be long enough for a sleep before its oldest connection is lasting.
	lasting := w.oldest(func(k *known) bool { return k.open && w.isUse(k) && now.Sub(k.first) >= witness.Closing(q.IdleAfter) })
	for _, service := range slices.Sorted(maps.Keys(lasting)) {
		sighting := w.sighting(lasting[service])
		sighting.Lasting = true
		report.Seen = append(report.Seen, sighting)
	}
	if !q.IdleAt.IsZero() {
		report.Open = len(w.oldest(func(k *known) bool {
			return k.open && k.class != noUse && (w.idleLook.Before(q.IdleAt) || !k.first.After(w.idleLook))
		})) > 0
	}
	return report
}
