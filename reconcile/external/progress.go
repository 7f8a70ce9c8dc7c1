package external

import (
	"context"
	"fmt"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// State is how far one resource has come.
type State[R any] struct {
	Phase   v1alpha1.Phase
	Message string
	// Problem is why it is not as its goal asks. It stays until a pass succeeds.
	Problem *v1alpha1.Problem
	// Record is nil while it has none.
	Record *R
}

// Progress is the State as a state machine writes it. Only that machine's goroutine may use it.
type Progress[R any] struct {
	State[R]
	publish func(State[R])
}

// Show publishes a phase, and a copy of the record, which the machine goes on changing.
func (p *Progress[R]) Show(phase v1alpha1.Phase, record *R, message string) {
	if record != nil {
		record = new(*record)
	}
	p.Phase, p.Record = phase, record
	p.Say("%s", message)
}

// Say publishes what the machine is doing or waiting for.
func (p *Progress[R]) Say(format string, args ...any) {
	p.Message = Plain(fmt.Sprintf(format, args...))
	if p.publish != nil {
		p.publish(p.State)
	}
}

// Within runs a pass for at most limit. If time runs out, the error says what the machine was waiting for.
func (p *Progress[R]) Within(ctx context.Context, limit time.Duration, pass func(context.Context) error) error {
	timedOut, err := Within(ctx, limit, pass)
	if timedOut {
		return fmt.Errorf("not done after %s: %s", limit, p.Message)
	}
	return err
}
