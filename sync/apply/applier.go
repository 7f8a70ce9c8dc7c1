// Package apply makes a cluster match a rendered revision, and keeps it so.
package apply

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/sync/render"
)

// requestTimeout keeps one hung request from holding up all later revisions.
const requestTimeout = time.Minute

// Applier applies revisions and repairs drift from the last good one.
type Applier struct {
	// AllowEmpty lets a revision with nothing to apply prune as any other does.
	AllowEmpty bool

	config          *rest.Config
	client          client.Client
	dynamic         dynamic.Interface
	systemNamespace string
	kinds           Kinds

	// mutex makes a revision and a repair take turns.
	mutex    sync.Mutex
	inForce  map[objectID]*target
	excluded []render.Finding // the objects of other kinds in the revision in force
	// successors are the objects of a refused revision that can only be created anew.
	successors map[objectID]*target
	watches    map[schema.GroupVersionResource]*watch
	suspects   *suspects
}

// New returns an Applier that keeps its inventory in systemNamespace.
func New(config *rest.Config, uncached client.Client, systemNamespace string, kinds Kinds) (*Applier, error) {
	limited := rest.CopyConfig(config)
	limited.Timeout = requestTimeout
	dynamicClient, err := dynamic.NewForConfig(limited)
	if err != nil {
		return nil, err
	}
	return &Applier{
		config: config, client: uncached, dynamic: dynamicClient, systemNamespace: systemNamespace, kinds: kinds,
		inForce: map[objectID]*target{}, watches: map[schema.GroupVersionResource]*watch{}, suspects: newSuspects(),
	}, nil
}

// rollout is one revision on its way into the cluster.
type rollout struct {
	*resolver
	targets  map[objectID]*target
	stages   [stageCount][]*step
	excluded []render.Finding
	planned  map[objectID]action
}

// Apply dry-runs a valid revision, writes what differs and prunes what left it.
// It returns nil if all went well.
func (a *Applier) Apply(ctx context.Context, revision string, objects []*render.Object) *Failure {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	defer a.suspects.woken.Raise() // there may be other kinds to watch now

	stored, err := a.readInventory(ctx)
	if err != nil {
		return NewFailure(StageDryRun, err)
	}
	r, findings := a.newRollout(revision, objects)
	findings = append(findings, a.dryRunAll(ctx, r)...)
	a.successors = map[objectID]*target{}
	listed := slices.Collect(maps.Keys(r.targets))
	for _, s := range slices.Concat(r.stages[:]...) {
		if s.immutable {
			a.successors[s.id] = s.target
		} else if s.action == replace {
			listed = append(listed, bridgeOf(s.id)) // it is in no revision, so it is pruned
		}
	}
	if len(findings) > 0 {
		return &Failure{StageDryRun, findings}
	}
	// Old and new together, so that a crash from here on leaves nothing unlisted.
	next := stored.with(listed)
	if err := a.writeInventory(ctx, stored, next); err != nil {
		return NewFailure(StageApply, err)
	}
	if failure := a.writeAll(ctx, r); failure != nil {
		return failure
	}
	a.inForce, a.excluded = r.targets, r.excluded

	// Names leave the inventory only after their objects are gone, so a crash here prunes them next time.
	remaining, findings := a.prune(ctx, next.Objects)
	final := inventory{Revision: revision, Digest: r.digest()}.with(remaining)
	if final.Digest == stored.Digest {
		final.Revision = stored.Revision // as good a source of these objects, and it saves a write
	}
	if err := a.writeInventory(ctx, next, final); err != nil {
		return NewFailure(StagePrune, err)
	}
	if len(findings) > 0 {
		return &Failure{StagePrune, findings}
	}
	return nil
}

func (a *Applier) newRollout(revision string, objects []*render.Object) (*rollout, []render.Finding) {
	r := &rollout{targets: map[objectID]*target{}, planned: map[objectID]action{}}
	var allowed []*render.Object
	for _, object := range objects {
		if a.kinds.Allows(object.GroupVersionKind().GroupKind()) {
			allowed = append(allowed, object)
		} else {
			r.excluded = append(r.excluded,
				warning(object.Position, "%s is not applied: --apply-kinds does not include %s", object, object.GetKind()))
		}
	}
	r.resolver = newResolver(a.client.RESTMapper(), allowed)
	var findings []render.Finding
	for _, object := range allowed {
		t, err := r.resolve(object, revision)
		s := &step{target: t, source: object}
		if first := r.targets[t.id]; first != nil && err == nil {
			err = fmt.Errorf("it is also defined at %s", first.position)
		}
		if err != nil {
			findings = append(findings, s.finding(err))
			continue
		}
		at := stageOf(t.id.kind())
		r.targets[t.id], r.stages[at] = t, append(r.stages[at], s)
	}
	return r, findings
}

// digest is the same for two revisions that render the same.
func (r *rollout) digest() string {
	hash := sha256.New()
	for _, id := range slices.SortedFunc(maps.Keys(r.targets), objectID.compare) {
		hash.Write(r.targets[id].manifest)
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// carryOver reports whether neither Git nor the cluster has changed a target
// since it was applied, so that it needs no request.
func (a *Applier) carryOver(t *target) bool {
	before := a.inForce[t.id]
	if before == nil || !bytes.Equal(before.manifest, t.manifest) || before.failure != nil {
		return false
	}
	if now, known := a.watches[before.resource].look(t.id); !known || now != before.seen {
		return false
	}
	t.revision, t.seen, t.skipped = before.revision, before.seen, before.skipped
	return true
}

// writeAll stops at the first stage that fails: later ones count on it.
func (a *Applier) writeAll(ctx context.Context, r *rollout) *Failure {
	for at, steps := range r.stages {
		// Creations first: a schedule that takes over another's workloads must
		// exist before that one lets go of them.
		for _, now := range []action{create, update, replace} {
			batch := slices.DeleteFunc(slices.Clone(steps), func(s *step) bool { return s.action != now })
			if findings := a.writeBatch(ctx, batch); len(findings) > 0 {
				return &Failure{StageApply, findings}
			}
		}
		if stage(at) == stageDefinitions {
			if findings := a.dryRunAfterCRDs(ctx, r); len(findings) > 0 {
				return &Failure{StageApply, findings}
			}
		}
	}
	return nil
}

func (a *Applier) writeBatch(ctx context.Context, steps []*step) []render.Finding {
	var written sync.Mutex
	return forEach(steps, func(s *step) error {
		if err := a.carryOut(ctx, s); err != nil {
			return err
		}
		// If a later step fails, a repair must not take this one back.
		written.Lock()
		a.inForce[s.id] = s.target
		written.Unlock()
		if s.id.kind() == crdKind {
			return a.awaitEstablished(ctx, s.id.Name)
		}
		return nil
	})
}

// Warnings lists the objects in force that are not applied or not kept as in Git.
func (a *Applier) Warnings() []render.Finding {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	warnings := slices.Clone(a.excluded)
	for _, t := range a.inForce {
		if t.skipped != "" {
			warnings = append(warnings, warning(t.position, "%s is not applied: %s", t.id, t.skipped))
		} else if lacksNamespace(t.failure) {
			warnings = append(warnings, warning(t.position, "%s is not applied: namespace %s does not exist, or is being deleted",
				t.id, t.id.Namespace))
		} else if t.failure != nil {
			warnings = append(warnings, warning(t.position, "drift is not repaired: %s", (&step{target: t}).finding(t.failure).Message))
		}
	}
	for resource, w := range a.watches {
		if err := w.refusal(); err != nil {
			warnings = append(warnings, warning(render.Position{}, "drift of %s is not seen: %v", resource.GroupResource(), err))
		}
	}
	slices.SortFunc(warnings, func(x, y render.Finding) int {
		return cmp.Or(cmp.Compare(x.File, y.File), cmp.Compare(x.Line, y.Line), cmp.Compare(x.Message, y.Message))
	})
	return warnings
}
