package decide

import (
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	// maxCalls are on record for one namespace.
	maxCalls = 20
	// callLife is how long a call stays on record once it is seen no more.
	callLife = 7 * 24 * time.Hour
)

// Call is a connection from a workload to a Service of another namespace. Both are named as Kind/namespace/name.
type Call struct{ Caller, Service string }

// Calls are those on record, a line for each: the caller, the Service and the day on which it was last seen.
// So the record changes once a day at most while the same calls go on.
type Calls string

// Recent lists the calls of the last week.
func (c Calls) Recent(now time.Time) []Call {
	return slices.SortedFunc(maps.Keys(c.days(now)), Call.Compare)
}

// RecentCalls lists those of all namespaces, each once: a call between two namespaces on demand is on the record of both.
func (in Inputs) RecentCalls(now time.Time) (calls []Call) {
	for _, use := range in.Use {
		if use.Calls != "" {
			calls = append(calls, use.Calls.Recent(now)...)
		}
	}
	slices.SortFunc(calls, Call.Compare)
	return slices.Compact(calls)
}

// With adds the calls that are seen now. One that finds the record full is left out.
func (c Calls) With(seen []Call, now time.Time) Calls {
	if len(seen) == 0 {
		return c
	}
	days := c.days(now)
	for _, call := range seen {
		if days[call] != "" || len(days) < maxCalls {
			days[call] = now.UTC().Format(time.DateOnly)
		}
	}
	var lines []string
	for _, call := range slices.SortedFunc(maps.Keys(days), Call.Compare) {
		lines = append(lines, call.Caller+" "+call.Service+" "+days[call])
	}
	return Calls(strings.Join(lines, "\n"))
}

func (c Calls) days(now time.Time) map[Call]string {
	days, oldest := map[Call]string{}, now.Add(-callLife).UTC().Format(time.DateOnly)
	for line := range strings.Lines(string(c)) {
		if words := strings.Fields(line); len(words) == 3 && words[2] >= oldest && len(days) < maxCalls {
			days[Call{words[0], words[1]}] = words[2]
		}
	}
	return days
}

// Compare orders calls by their Service, and then by their caller.
func (c Call) Compare(other Call) int {
	return strings.Compare(c.Service+" "+c.Caller, other.Service+" "+other.Caller)
}

// ByWhom is By with the caller, for someone who may know every namespace.
func (u Use) ByWhom() string {
	if u.Caller == "" {
		return u.By
	}
	return u.By + " from " + u.Caller
}

// ByFor is ByWhom for the team of the namespace that was used.
func (u Use) ByFor(namespace string) string {
	if u.Caller != "" && !strings.Contains(u.Caller, "/"+namespace+"/") {
		u.Caller = "outside the namespace"
	}
	return u.ByWhom()
}
