package restore

import (
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/turndown-gitops/turndown/policies/text"
)

// Result is what a restore did, or with DryRun would do.
type Result struct {
	DryRun  bool       `json:"dryRun"`
	Objects []Restored `json:"objects"`
	// Unlisted are the kinds that the user may not list, and that may so still be asleep.
	Unlisted []string `json:"unlisted,omitempty"`

	mu       sync.Mutex
	progress io.Writer
	failures int
}

// Restored is what became of one object.
type Restored struct {
	Object string `json:"object"`
	Result string `json:"result,omitempty"`
	Error  string `json:"error,omitempty"`
}

func (r *Result) add(object, outcome string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	entry, line := Restored{Object: object, Result: outcome}, object+": "+outcome
	if err != nil {
		entry.Error, line = err.Error(), object+": failed: "+err.Error()
		r.failures++
	} else if r.DryRun {
		line += " (dry run)"
	}
	r.Objects = append(r.Objects, entry)
	fmt.Fprintln(r.progress, text.Plain(line))
}

// Summary is the last line for people. complete is false if the restore had an error.
func (r *Result) Summary(complete bool) string {
	summary := fmt.Sprintf("Restored %d.", len(r.Objects)-r.failures)
	switch {
	case len(r.Objects) == 0 && complete:
		summary = "Nothing is asleep."
	case r.DryRun:
		summary = fmt.Sprintf("Would restore %d.", len(r.Objects)-r.failures)
	}
	if len(r.Unlisted) > 0 {
		summary += " Not looked at, for lack of rights: " + strings.Join(r.Unlisted, ", ") + "."
	}
	return summary
}
