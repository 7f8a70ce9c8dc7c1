package external

import (
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/turndown-gitops/turndown/policies/text"
)

// A pass can end with three kinds of error. ErrBusy is waited out, a PermanentError is
// reported and looked at again much later, and any other is reported and retried.

// ErrBusy means that another operation has to end first.
var ErrBusy = errors.New("another operation is running")

// Busy marks an error as ErrBusy.
func Busy(err error) error { return fmt.Errorf("%w: %w", ErrBusy, err) }

// Waiting is ErrBusy in other words.
type Waiting string

func (w Waiting) Error() string { return string(w) }

// Is makes errors.Is take it for ErrBusy.
func (Waiting) Is(target error) bool { return target == ErrBusy }

// The reasons of problems that every kind of resource can have.
const (
	ReasonUnreadable    = "UnreadableRecord"
	ReasonNotConfigured = "ProviderNotConfigured"
)

// PermanentError is an error that trying again at once would not cure.
type PermanentError struct {
	Reason, Message string
	// RetryAfter is the pause before the next pass, if the default will not do.
	RetryAfter time.Duration
	// IgnorePokes makes the worker sit out the whole pause.
	IgnorePokes bool
}

func (o *PermanentError) Error() string { return o.Message }

// ReasonOf returns a PermanentError's reason, and nothing for any other error.
func ReasonOf(err error) string {
	if o, ok := errors.AsType[*PermanentError](err); ok {
		return o.Reason
	}
	return ""
}

const maxMessage = 500

// requestID is in every error of AWS. It would make each retry a change of status, and so a commit.
var requestID = regexp.MustCompile(`RequestID: [^,]*, `)

// Plain makes a cloud's or the server's words fit for status.
func Plain(message string) string {
	return text.Cut(text.Plain(requestID.ReplaceAllString(message, "")), maxMessage)
}
