package external

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/turndown-gitops/turndown/reconcile/kube"
)

const (
	listTimeout = 30 * time.Second
	// relistPause keeps a burst of pokes from becoming a burst of requests.
	relistPause = 500 * time.Millisecond
)

// Listing is what a provider last said. After an error, Found is from the answer before.
type Listing[T any] struct {
	Found T
	Err   error
	// Known is false until the first answer, and Current while a new one is awaited.
	Known, Current bool
}

// ListerOptions say how one provider is listed.
type ListerOptions[T any] struct {
	List func(context.Context) (T, error)
	// Interval is the time between lists that nobody asks for. Zero means that there are none.
	Interval time.Duration
	// IsFinal, if set, tells the errors that are answers, and so are not retried.
	IsFinal func(error) bool
	// Changed is raised after each list.
	Changed kube.Signal
}

// Lister keeps one provider's listing. It makes no request until the first Refresh.
type Lister[T any] struct {
	options ListerOptions[T]
	// poke asks for a list at once, and awaited for one at the pace of a poll.
	poke, awaited kube.Signal

	mu      sync.Mutex
	listing Listing[T]
	// next is closed at the end of the next list to begin.
	next chan struct{}
}

// NewLister returns a lister that has yet to be run.
func NewLister[T any](options ListerOptions[T]) *Lister[T] {
	return &Lister[T]{options: options, poke: kube.NewSignal(), awaited: kube.NewSignal(), next: make(chan struct{})}
}

// Read returns the latest listing.
func (l *Lister[T]) Read() Listing[T] {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.listing
}

// Refresh asks for a new listing, and returns the old one as no longer current.
func (l *Lister[T]) Refresh() Listing[T] {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.listing.Current = false
	l.poke.Raise()
	return l.listing
}

// Next returns a listing that was begun after the call. All who poll this way share
// their lists, which come quickly after a Refresh, and then every ten seconds.
func (l *Lister[T]) Next(ctx context.Context) (Listing[T], error) {
	l.mu.Lock()
	done := l.next
	l.awaited.Raise()
	l.mu.Unlock()
	select {
	case <-ctx.Done():
		return Listing[T]{}, ctx.Err()
	case <-done:
		listing := l.Read()
		return listing, listing.Err
	}
}

// await returns when the next list is due, or false if ctx ends first. polls counts the lists in a row that only Next asked for.
func (l *Lister[T]) await(ctx context.Context, delay time.Duration, polls *int) bool {
	due, stop := after(ctx, delay)
	defer stop()
	select {
	case <-ctx.Done():
	case <-due:
	case <-l.poke:
		*polls = 0
	case <-l.awaited:
		due, stop := after(ctx, pollPause(*polls))
		defer stop()
		select {
		case <-ctx.Done():
		case <-due:
			*polls++
		case <-l.poke:
			*polls = 0
		}
	}
	return ctx.Err() == nil
}

// begin returns the channel of those who wait for the list that starts now.
func (l *Lister[T]) begin() (done chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case <-l.awaited:
	default:
	}
	done, l.next = l.next, make(chan struct{})
	return done
}

// Run lists until ctx ends.
func (l *Lister[T]) Run(ctx context.Context) {
	var tries attempts
	for delay, polls := time.Duration(0), new(0); l.await(ctx, delay, polls); {
		done := l.begin()
		found, err := l.list(ctx)
		failed := err != nil && (l.options.IsFinal == nil || !l.options.IsFinal(err))
		if failed {
			delay, _ = tries.fail(err, Clock(ctx).Now())
		} else {
			delay, tries = l.options.Interval, attempts{}
		}
		l.mu.Lock()
		if !failed {
			l.listing.Found = found
		}
		l.listing.Err, l.listing.Known = err, true
		// A poke that came during the list may be about something that the list missed.
		l.listing.Current = len(l.poke) == 0 && (!failed || tries.failures >= maxFailures)
		l.mu.Unlock()
		close(done)
		l.options.Changed.Raise()
		pause(ctx, relistPause, nil)
		if delay > 0 {
			delay = max(delay-relistPause, time.Millisecond)
		}
	}
}

func (l *Lister[T]) list(ctx context.Context) (found T, err error) {
	timedOut, err := Within(ctx, listTimeout, func(ctx context.Context) error {
		found, err = l.options.List(ctx)
		return err
	})
	if timedOut {
		err = fmt.Errorf("no answer within %s: %w", listTimeout, err)
	}
	return found, err
}
