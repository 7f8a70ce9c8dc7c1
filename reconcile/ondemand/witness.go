package ondemand

import (
	"context"
	"time"

	"github.com/turndown-gitops/turndown/policies/witness"
)

// Witness sees use that does not pass the waker.
type Witness interface {
	// Ask gets the questions about all namespaces that it should watch, and may forget any other. It answers at once
	// with what it knows, by namespace. It does slow work beside that, until ctx ends, and calls changed when it knows more.
	Ask(ctx context.Context, now time.Time, questions []witness.Question, changed func()) map[string]witness.Report
}
