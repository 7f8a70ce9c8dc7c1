package poller

import (
	"context"
	"errors"
	"regexp"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/sync/apply"
	"github.com/turndown-gitops/turndown/sync/render"
)

// maxLogged bounds the findings that one failure writes to the log.
const maxLogged = 20

// State is how far the cluster has followed the branch.
type State struct {
	URL, Branch, Path string
	// Revision is the commit in force.
	Revision string
	// Refused is the branch's tip, if that is not in force.
	Refused  string
	Failures []*apply.Failure
	Warnings []render.Finding

	checkWarnings []render.Finding
}

// State returns the latest state, and whether a first poll has ended.
func (p *Poller) State() (State, bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.state, p.settled
}

// Changed fires when State may have changed. It is for one reader.
func (p *Poller) Changed() <-chan struct{} { return p.changed }

// conclude publishes the outcome of a poll.
func (p *Poller) conclude(ctx context.Context, failures []*apply.Failure) error {
	refused := ""
	p.mutex.Lock()
	if p.tip != nil && p.tip.revision != p.state.Revision {
		refused = p.tip.revision
	}
	isNews := refused != p.state.Refused || !slices.EqualFunc(failures, p.state.Failures, sameCause)
	if isNews {
		p.state.Refused, p.state.Failures = refused, failures
	}
	p.mutex.Unlock()
	// Settled comes last: a first report without the warnings would make a restart look like a change.
	p.refreshWarnings()
	p.mutex.Lock()
	p.settled = true
	state := p.state
	p.mutex.Unlock()
	p.changed.Raise()
	if p.Concluded != nil {
		p.Concluded(state)
	}

	observe(failures, p.Clock.Now())
	var errs []error
	for _, failure := range failures {
		errs = append(errs, failure)
		for _, finding := range failure.Findings[:min(len(failure.Findings), maxLogged)] {
			if isNews {
				log.FromContext(ctx).Error(errors.New(apply.Describe(finding)), "Cannot sync; the last good revision stays in force",
					"stage", failure.Stage, "revision", refused)
			}
		}
	}
	return errors.Join(errs...)
}

func (p *Poller) refreshWarnings() {
	warnings := p.applier.Warnings() // outside the lock: it waits for a running apply, and State must not
	p.mutex.Lock()
	defer p.mutex.Unlock()
	warnings = slices.Concat(warnings, p.state.checkWarnings)
	if slices.EqualFunc(warnings, p.state.Warnings, sameFinding) {
		return
	}
	for _, warning := range warnings[:min(len(warnings), maxLogged)] {
		if !slices.Contains(p.state.Warnings, warning) {
			log.Log.WithName("git").Info("Warning: " + apply.Describe(warning))
		}
	}
	p.state.Warnings = warnings
	p.changed.Raise()
}

// numbers are the ports, addresses and request IDs in which two reports of one
// fault differ. Were they news, an outage would make a commit at every poll.
var numbers = regexp.MustCompile(`[[:xdigit:]]*[[:digit:]][[:xdigit:]]*`)

func sameFinding(a, b render.Finding) bool {
	return a.Position == b.Position && numbers.ReplaceAllString(a.Message, "") == numbers.ReplaceAllString(b.Message, "")
}

func sameCause(a, b *apply.Failure) bool {
	return a.Stage == b.Stage && slices.EqualFunc(a.Findings, b.Findings, sameFinding)
}
