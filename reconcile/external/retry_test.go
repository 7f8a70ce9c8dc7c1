package external

import (
	"context"
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestWaitingBecomesAFailure(t *testing.T) {
	g, start := NewWithT(t), time.Date(2027, 1, 4, 7, 0, 0, 0, time.UTC)
	var tries attempts
	now := start
	for now.Sub(start) < Overdue {
		delay, patient := tries.fail(Waiting("upgrading"), now)
		g.Expect(patient).To(BeTrue())
		g.Expect(delay).To(BeNumerically("<=", maxBusyRetry))
		now = now.Add(delay)
	}
	for range 10 {
		delay, patient := tries.fail(ErrBusy, now)
		g.Expect(patient).To(BeFalse())
		g.Expect(delay).To(BeNumerically("<=", time.Minute))
	}
}

func TestASlowOpeningHoldsNoCallerThatGivesUp(t *testing.T) {
	g, started, answers := NewWithT(t), make(chan struct{}, 2), make(chan error, 1)
	opener := NewOpener(func(context.Context) (string, error) {
		started <- struct{}{}
		return "provider", <-answers
	})
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-started; cancel() }()
	g.Expect(opener.Open(ctx)).Error().To(MatchError(context.Canceled))

	first := opener.begin(t.Context())
	answers <- errors.New("no credentials")
	<-first.done
	answers <- nil
	g.Expect(opener.Open(t.Context())).To(Equal("provider"), "a failure is tried again")
	g.Expect(opener.Open(t.Context())).To(Equal("provider"))
	g.Expect(started).To(HaveLen(1), "a success is kept")
}
