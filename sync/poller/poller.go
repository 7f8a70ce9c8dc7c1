// Package poller follows a Git branch and keeps its last good revision in force.
package poller

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/policies/backoff"
	"github.com/turndown-gitops/turndown/reconcile/kube"
	"github.com/turndown-gitops/turndown/sync/apply"
	"github.com/turndown-gitops/turndown/sync/gitrepo"
	"github.com/turndown-gitops/turndown/sync/render"
	"github.com/turndown-gitops/turndown/sync/validate"
)

// The stages at which a revision can fail before the cluster sees it.
const (
	stageFetch    = "fetch"
	stageVerify   = "verify"
	stageValidate = "validate"
)

var applyBackoff = backoff.Exponential{First: 2 * time.Second, Max: 5 * time.Minute}

// Options say what to follow.
type Options struct {
	Remote       *gitrepo.Remote
	Branch, Path string
	Interval     time.Duration
	// VerifyDir, if set, holds the keys of which one must have signed a commit.
	VerifyDir string
	Applier   *apply.Applier
	// Concluded, if set, is called with the state after each poll.
	Concluded func(State)
	// Clock is the real one if nil.
	Clock clock.Clock
}

// applier is what the poller asks of the cluster.
type applier interface {
	Apply(ctx context.Context, revision string, objects []*render.Object) *apply.Failure
	LastRevision(ctx context.Context) (string, error)
	RepairDrift(ctx context.Context, warningsChanged func())
	Warnings() []render.Finding
}

// Poller applies each new commit of a branch.
type Poller struct {
	Options
	applier       applier
	cued, changed kube.Signal

	tip *candidate // only Sync uses it

	mutex   sync.Mutex
	state   State
	settled bool // state is that of a finished attempt
	applied bool // by this process, which can therefore repair drift
}

// candidate is a commit and how far it got.
type candidate struct {
	revision  string
	signature gitrepo.Signature
	checked   *validate.Revision // kept while the cluster may yet accept it
	failure   *apply.Failure
	retryAt   time.Time
	attempts  int
}

// New returns a Poller that has not polled yet.
func New(options Options) *Poller {
	if options.Clock == nil {
		options.Clock = clock.RealClock{}
	}
	return &Poller{
		Options: options, applier: options.Applier, cued: kube.NewSignal(), changed: kube.NewSignal(),
		state: State{URL: options.Remote.String(), Branch: options.Branch, Path: options.Path},
	}
}

// Run polls and repairs drift until ctx ends.
func (p *Poller) Run(ctx context.Context) error {
	registerMetrics()
	go p.applier.RepairDrift(ctx, p.refreshWarnings)
	for {
		_ = p.Sync(ctx) // it logs its failures
		wait := p.Interval
		if p.tip != nil && p.tip.checked != nil {
			wait = min(wait, p.tip.retryAt.Sub(p.Clock.Now()))
		}
		timer := p.Clock.NewTimer(wait)
		select {
		case <-ctx.Done():
		case <-p.cued: // a cue that came during the poll is kept, since that poll may have missed its push
		case <-timer.C():
		}
		timer.Stop()
		if ctx.Err() != nil {
			return nil
		}
	}
}

// Cue makes Run poll now.
func (p *Poller) Cue() { p.cued.Raise() }

// Sync polls once. It returns why the branch's tip is not in force, if it is not.
func (p *Poller) Sync(ctx context.Context) error {
	before := p.tip
	var failures []*apply.Failure
	if err := p.follow(ctx); err != nil {
		failures = append(failures, apply.NewFailure(stageFetch, err))
	}
	if tip := p.tip; tip != nil {
		if tip.checked != nil && !p.Clock.Now().Before(tip.retryAt) {
			p.apply(ctx, tip)
		}
		if tip.failure != nil {
			failures = append(failures, tip.failure)
		}
	}
	if first := !p.settled; len(failures) > 0 && !p.applied && (first || p.tip != before) {
		p.resume(ctx)
	}
	if ctx.Err() != nil {
		return ctx.Err() // a shutdown is no failure to report
	}
	return p.conclude(ctx, failures)
}

// follow makes p.tip the branch's tip. It fetches a commit only once, unless
// it was untrusted and the keys have changed in its favour.
func (p *Poller) follow(ctx context.Context) error {
	revision, err := p.Remote.Tip(ctx, p.Branch)
	if err != nil {
		return err
	}
	if tip := p.tip; tip != nil && tip.revision == revision {
		if tip.failure == nil || tip.failure.Stage != stageVerify || !p.verify(tip) {
			return nil
		}
		p.tip = nil
	}
	loaded, err := p.load(ctx, revision)
	if err == nil {
		p.tip = loaded
	} else if now, tipErr := p.Remote.Tip(ctx, p.Branch); tipErr == nil && now != revision {
		return p.follow(ctx) // a server may refuse a commit that is no longer a tip
	}
	return err
}

// load returns an error only where another try may go better. What is wrong
// with the commit itself is the candidate's failure.
func (p *Poller) load(ctx context.Context, revision string) (*candidate, error) {
	loaded := &candidate{revision: revision}
	snapshot, err := p.Remote.Fetch(ctx, revision)
	if err == nil {
		defer snapshot.Close()
		err = p.inspect(ctx, snapshot, loaded)
	}
	if errors.Is(err, gitrepo.ErrTooLarge) {
		loaded.failure, err = apply.NewFailure(stageFetch, gitrepo.ErrTooLarge), nil
	}
	return loaded, err
}

func (p *Poller) inspect(ctx context.Context, snapshot *gitrepo.Snapshot, c *candidate) error {
	c.signature = snapshot.Signature()
	if !p.verify(c) {
		return nil
	}
	tree, err := snapshot.Checkout()
	if err != nil {
		return err
	}
	rendered := render.Path(ctx, render.GitTree(tree), p.Path)
	if rendered.Busy {
		return render.ErrBusy
	}
	checked := validate.Rendered(rendered, p.Clock.Now())
	if faults := where(checked.Findings, checked.Refuses); len(faults) > 0 {
		c.failure = &apply.Failure{Stage: stageValidate, Findings: faults}
	} else {
		c.checked = checked
	}
	return nil
}

func (p *Poller) verify(c *candidate) bool {
	c.failure = nil
	if p.VerifyDir != "" {
		if err := c.signature.Verify(p.VerifyDir); err != nil {
			c.failure = apply.NewFailure(stageVerify, err)
		}
	}
	return c.failure == nil
}

// apply hands a valid commit to the cluster. A refusal is tried again, ever
// less often, since its cause may lie in the cluster.
func (p *Poller) apply(ctx context.Context, c *candidate) {
	c.failure = p.applier.Apply(ctx, c.revision, c.checked.Objects)
	if c.failure == nil || c.failure.Stage == apply.StagePrune {
		log.FromContext(ctx).Info("Revision is in force", "revision", c.revision, "objects", len(c.checked.Objects))
		p.mutex.Lock()
		p.applied, p.state.Revision = true, c.revision
		p.state.checkWarnings = c.checked.Findings // none of them stops it
		p.mutex.Unlock()
	}
	if c.failure == nil {
		c.checked = nil
	}
	c.attempts++
	c.retryAt = p.Clock.Now().Add(applyBackoff.After(c.attempts))
}

// resume takes up the last good revision when the controller starts on a bad
// one, so that its drift is still repaired.
func (p *Poller) resume(ctx context.Context) {
	revision, err := p.applier.LastRevision(ctx)
	if err != nil || revision == "" {
		return // the tip's own failure tells of a bad inventory
	}
	p.mutex.Lock()
	p.state.Revision = revision
	p.mutex.Unlock()
	// A tip that failed in mid-apply has written some objects, which the older revision would take back.
	if p.tip == nil || p.tip.revision == revision || p.tip.failure == nil || p.tip.failure.Stage == apply.StageApply {
		return
	}
	last, err := p.load(ctx, revision)
	if err == nil && last.checked != nil {
		p.apply(ctx, last)
	}
	if err == nil && last.failure != nil {
		err = last.failure
	}
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot read the last good revision again: its objects stay, but their drift is not repaired",
			"revision", revision)
	}
}

func where(findings []render.Finding, holds func(render.Finding) bool) []render.Finding {
	var matching []render.Finding
	for _, finding := range findings {
		if holds(finding) {
			matching = append(matching, finding)
		}
	}
	return matching
}
