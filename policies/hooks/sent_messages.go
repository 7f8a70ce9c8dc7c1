package hooks

import (
	"cmp"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/window"
)

const (
	// entryLifetime is how long an entry is kept after its sleep or wake.
	entryLifetime = 24 * time.Hour
	// readyFor is how long it is news that a namespace is ready.
	readyFor = time.Hour
	// renewalStep is the most that a hold's end can move and still count as renewed, not as extended.
	renewalStep = 2 * time.Minute
	// maxErrors bounds the errors that are kept, however many messages fail.
	maxErrors = 20
)

// SentMessages has, by namespace, the sleeps or wakes that one hook follows or has told of, oldest first. It is stored.
type SentMessages map[string][]Entry

// Entry is one sleep or wake of one namespace.
type Entry struct {
	// For is when the sleep begins, or when the wake began.
	For time.Time `json:"for"`
	// Hold names the override whose end brings the sleep.
	Hold string `json:"hold,omitempty"`
	// Waking is true while the wake is under way, and Ended is when it ended.
	Waking bool      `json:"waking,omitempty"`
	Ended  time.Time `json:"ended,omitzero"`
	// Done is true once the message is sent, is being sent, or never will be.
	Done     bool      `json:"done,omitempty"`
	Attempts int32     `json:"attempts,omitempty"`
	RetryAt  time.Time `json:"retryAt,omitzero"`
	Error    string    `json:"error,omitempty"`
}

// Message is one that is due.
type Message struct {
	Values
	// Attempts counts the tries so far.
	Attempts int32

	hold string
}

// Round is what to do next for one hook that sends messages.
type Round struct {
	// SentMessages is what to store if Changed is true. That comes before any call.
	SentMessages SentMessages
	Changed      bool
	// Due has first those that have been tried least.
	Due []Message
	// Next is when another message can be due, or zero.
	Next time.Time

	now time.Time
	// teams has the audience, by namespace.
	teams map[string]string
}

// Messages brings a hook's sent messages up to date with its audience, and finds the messages that are due.
func Messages(hook v1alpha1.Hook, sentMessages SentMessages, audience Audience, cluster string, now time.Time) *Round {
	r := &Round{SentMessages: SentMessages{}, Next: audience.Next, now: now.UTC(), teams: map[string]string{}}
	for name, entries := range sentMessages {
		r.SentMessages[name] = slices.Clone(entries)
	}
	for _, n := range audience.Namespaces {
		r.teams[n.Name] = n.Team
		values := Values{
			Cluster: cluster, Schedule: n.Schedule, Event: hook.At, Reason: n.Reason, Workloads: int32(n.Awake), Namespace: n.Name, Team: n.Team,
		}
		if hook.At == v1alpha1.HookAtBeforeSleep {
			r.warn(hook, n, values, audience)
		} else if !n.Unknown || n.Wake.UnderWay() { // what is unknown can make a wake late, but not end it
			r.followWake(hook, n, values)
		}
	}
	for name := range r.SentMessages {
		_, present := r.teams[name]
		if last := r.last(name); !present && !audience.Unknown && last != nil && last.Waking {
			last.Waking, last.Ended, last.Done, r.Changed = false, r.now, true, true
		}
	}
	r.forget()
	slices.SortStableFunc(r.Due, func(a, b Message) int { return cmp.Compare(a.Attempts, b.Attempts) })
	return r
}

func (r *Round) warn(hook v1alpha1.Hook, n Namespace, values Values, audience Audience) {
	for _, sleep := range n.Sleeps {
		if len(sleep.Workloads) == 0 {
			continue
		}
		entry := r.find(n.Name, sleep.At)
		if entry == nil && r.renew(n.Name, sleep, min(renewalStep, Delay(hook)/2)) || entry != nil && !r.isDue(entry) {
			continue
		}
		values.Time, values.Reason, values.Workloads = sleep.At, sleep.Reason, int32(len(sleep.Workloads))
		values.note = sleepNote(n, sleep, audience, r.now)
		message := Message{Values: values, hold: sleep.Hold.Name}
		if entry != nil {
			message.Attempts = entry.Attempts
		}
		r.Due = append(r.Due, message)
	}
}

// renew moves a warning along with a hold whose end creeps forward, and reports whether there was one.
func (r *Round) renew(namespace string, sleep Sleep, step time.Duration) bool {
	for i := range r.SentMessages[namespace] {
		entry := &r.SentMessages[namespace][i]
		if moved := sleep.At.Sub(entry.For); entry.Done && entry.Hold != "" && entry.Hold == sleep.Hold.Name && moved > 0 && moved <= step {
			entry.For, r.Changed = sleep.At.UTC(), true
			return true
		}
	}
	return false
}

func (r *Round) followWake(hook v1alpha1.Hook, n Namespace, values Values) {
	entry, wake, late := r.last(n.Name), n.Wake, hook.At == v1alpha1.HookAtWakeLate
	// After a restart, a workload that is not ready passes for one that is still waking.
	known := entry != nil && (entry.Waking || !wake.Started.After(entry.Ended) || wake.Resumed && r.now.Sub(entry.Ended) < entryLifetime/2)
	if !wake.Started.IsZero() && !known && (wake.UnderWay() || !late) {
		r.SentMessages[n.Name], r.Changed = []Entry{{For: wake.Started.UTC(), Waking: true}}, true
		entry = r.last(n.Name)
	}
	if entry == nil {
		return
	}
	// A controller that started after the writes of a wake may not know of it. The pods then tell whether it is over.
	if entry.Waking && !wake.UnderWay() && (!wake.Started.IsZero() || n.Unready == 0) {
		entry.Waking, entry.Ended, r.Changed = false, r.now, true
		entry.Done = entry.Done || late || wake.Abandoned || n.Awake == 0
	}
	switch deadline := entry.For.Add(Delay(hook)); {
	case entry.Done, !late && (entry.Waking || n.Awake == 0 || r.now.Sub(entry.Ended) > readyFor):
		return
	case late && deadline.After(r.now):
		r.Next = window.Soonest(r.Next, deadline)
		return
	case !r.isDue(entry):
		return
	case late:
		values.note = lateNote(n, r.now.Sub(entry.For))
	default:
		values.note = readyNote(n)
	}
	values.Time = entry.For
	r.Due = append(r.Due, Message{Values: values, Attempts: entry.Attempts})
}

func (r *Round) isDue(entry *Entry) bool {
	if !entry.Done && entry.RetryAt.After(r.now) {
		r.Next = window.Soonest(r.Next, entry.RetryAt)
		return false
	}
	return !entry.Done
}

func (r *Round) find(namespace string, at time.Time) *Entry {
	if i := slices.IndexFunc(r.SentMessages[namespace], func(e Entry) bool { return e.For.Equal(at) }); i >= 0 {
		return &r.SentMessages[namespace][i]
	}
	return nil
}

func (r *Round) last(namespace string) *Entry {
	if entries := r.SentMessages[namespace]; len(entries) > 0 {
		return &entries[len(entries)-1]
	}
	return nil
}

// forget drops old entries. That alone is worth no write.
func (r *Round) forget() {
	for name, entries := range r.SentMessages {
		entries = slices.DeleteFunc(entries, func(e Entry) bool {
			return !e.Waking && r.now.Sub(window.Latest(e.For, e.Ended)) > entryLifetime
		})
		if r.SentMessages[name] = entries; len(entries) == 0 {
			delete(r.SentMessages, name)
		}
	}
}

// Claim counts a message as sent before it is. Chat services take no idempotency
// key, so a crash in between must lose the message rather than repeat it.
func (r *Round) Claim(m Message) {
	if r.find(m.Namespace, m.Time) == nil {
		ahead := slices.DeleteFunc(r.SentMessages[m.Namespace], func(e Entry) bool { return !e.For.After(r.now) })
		r.SentMessages[m.Namespace] = append(ahead, Entry{For: m.Time.UTC(), Hold: m.hold})
	}
	entry := r.find(m.Namespace, m.Time)
	entry.Done, entry.Attempts, entry.RetryAt, entry.Error, r.Changed = true, entry.Attempts+1, time.Time{}, "", true
}

// Succeeded drops the errors of the messages that were given up, for the teams whose receiver has now taken one.
// It reports whether there were any.
func (r *Round) Succeeded(shares func(team string) bool) (dropped bool) {
	for namespace, entries := range r.SentMessages {
		for i, entry := range entries {
			if entry.Done && entry.Error != "" && shares(r.teams[namespace]) {
				entries[i].Error, dropped = "", true
			}
		}
	}
	return dropped
}

// Failure is why a try failed.
type Failure struct {
	Message string
	// Final is true if another try would not mend it.
	Final bool
	// NotBefore is the earliest time at which the receiver takes another.
	NotBefore time.Time
}

// Failed takes back the claim on messages, unless the failure is final or their tries are used up.
func (r *Round) Failed(messages []Message, failure Failure) {
	kept := 0
	for _, entries := range r.SentMessages {
		if slices.ContainsFunc(entries, func(e Entry) bool { return e.Error != "" }) {
			kept++
		}
	}
	for _, m := range messages {
		entry := r.find(m.Namespace, m.Time)
		if kept++; kept <= maxErrors {
			entry.Error = failure.Message
		}
		if !failure.Final && entry.Attempts < maxAttempts {
			entry.Done, entry.RetryAt = false, window.Latest(r.now.Add(retry.After(int(entry.Attempts))), failure.NotBefore).UTC()
			r.Next = window.Soonest(r.Next, entry.RetryAt)
		}
	}
}

// Status sums the messages up for the hook of that name, in a size that does not grow with the namespaces.
// It is false if nothing was ever tried.
func (m SentMessages) Status(name string) (v1alpha1.HookStatus, bool) {
	status := v1alpha1.HookStatus{Name: name, Done: true}
	for _, namespace := range slices.Sorted(maps.Keys(m)) {
		for _, entry := range m[namespace] {
			if entry.Attempts > 0 {
				status.For = metav1.NewTime(window.Latest(status.For.Time, entry.For).Truncate(time.Second))
			}
			if entry.Error != "" && status.Error == "" {
				status.Error = "the message about " + namespace + " was not sent: " + entry.Error
			}
		}
	}
	return status, !status.For.IsZero()
}

// Spent reports whether the messages hold nothing that could still be told twice.
func (m SentMessages) Spent(now time.Time) bool {
	for _, entries := range m {
		if slices.ContainsFunc(entries, func(e Entry) bool { return now.Sub(e.For) <= entryLifetime }) {
			return false
		}
	}
	return true
}
