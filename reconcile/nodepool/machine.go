package nodepool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/reconcile/external"
	"github.com/turndown-gitops/turndown/reconcile/state"
)

// The reasons of problems.
const (
	reasonRefused      = "PoolRefused"
	reasonLastPlace    = "LastPlace"
	reasonKept         = "NodeKept"
	reasonDrainBlocked = "DrainBlocked"
	reasonRaised       = "PoolRaised"
	reasonStuck        = "MachineStuck"
	reasonSleepFailed  = "PoolSleepFailed"
	reasonWakeFailed   = "PoolWakeFailed"
	reasonNoSuchPool   = "NoSuchPool"
	reasonNotAdopted   = "PoolNotAdopted"
	reasonDiscovery    = "PoolDiscoveryFailed"
)

// drainRetry is the pause after a blocked drain.
const drainRetry = 15 * time.Minute

func permanentError(reason, message string) error {
	o := &external.PermanentError{Reason: reason, Message: message}
	switch reason {
	case reasonDrainBlocked: // taking the cordons off changes the Nodes, which must not start the next drain
		o.RetryAfter, o.IgnorePokes = drainRetry, true
	case reasonStuck: // a machine can outlast its Node, and then nothing tells of its end
		o.RetryAfter = external.MaxRetry
	}
	return o
}

func staysUp(reason, format string, args ...any) error {
	return permanentError(reason, "stays up: "+fmt.Sprintf(format, args...))
}

// shared is what the state machines of all pools have in common.
type shared struct {
	client    client.Client
	records   store
	providers map[v1alpha1.Provider]*external.Opener[Provider]

	// The rest serves only a sleep, and so is unset in a restore.
	store        *state.Store
	clientset    kubernetes.Interface
	self         evaluate.Self
	drainTimeout time.Duration
	hostType     string
	// pendingSleeps holds the pools that are about to sleep.
	pendingSleeps atomic.Pointer[map[key]Ref]
	cordons       reservations
	// reads holds each pool's *Pool, as a sleep or a dry run last read it.
	reads sync.Map
	// hostTurn lets one pool at a time create the host pool. Only pools that cannot sleep without it wait here.
	hostTurn *semaphore.Weighted
	// moveTurn lets one pool at a time move protected pods, or two could count on the same room.
	moveTurn *semaphore.Weighted
}

func newShared(c client.Client, namespace string, sources []Source) *shared {
	s := &shared{
		client: c, records: newRecordStore(c, namespace), providers: map[v1alpha1.Provider]*external.Opener[Provider]{},
		cordons:  reservations{turn: semaphore.NewWeighted(1), nodes: map[key][]Node{}},
		hostTurn: semaphore.NewWeighted(1), moveTurn: semaphore.NewWeighted(1),
	}
	for _, source := range sources {
		s.providers[source.Name] = external.NewOpener(source.Open)
	}
	return s
}

func notConfigured(provider v1alpha1.Provider) string {
	return fmt.Sprintf("provider %s is not configured: give --cloud=%[1]s and --cloud-cluster", provider)
}

type progress = external.State[Record]

// machine takes one pool to sleep and back. It keeps nothing that a crash
// could lose: each pass starts from the record and the pool as they are.
type machine struct {
	*shared
	external.Progress[Record]
	key      key
	provider Provider
	// shrinks counts the resizes after which the pool was still too large.
	shrinks    int
	departures firstSeen
}

func (s *shared) machine(k key, record *Record) *machine {
	m := &machine{shared: s, key: k, departures: firstSeen{}}
	m.State = stateOf(record)
	return m
}

// stateOf is all that can be said of a pool from its record, or the lack of one.
func stateOf(record *Record) progress {
	if record == nil {
		return progress{Phase: v1alpha1.PhaseAwake}
	}
	return progress{Phase: record.Phase, Record: record}
}

// show publishes the pool's state as the record has it.
func (m *machine) show(record *Record, message string) {
	m.Show(stateOf(record).Phase, record, message)
}

// load returns the pool's record, if it has one that can be used.
func (m *machine) load(ctx context.Context) (*Record, error) {
	return m.records.Load(ctx, m.key.configMap())
}

// connect opens the provider, and makes sure that the record is about its cluster.
func (m *machine) connect(ctx context.Context, record *Record) (err error) {
	opener := m.providers[m.key.provider]
	if opener == nil {
		return permanentError(external.ReasonNotConfigured, notConfigured(m.key.provider))
	}
	if m.provider, err = opener.Open(ctx); err != nil {
		return err
	}
	if record != nil && record.Cluster != m.provider.Cluster() {
		message := fmt.Sprintf("its record is for cluster %s, but --cloud-cluster names %s", record.Cluster, m.provider.Cluster())
		return permanentError(external.ReasonNotConfigured, message)
	}
	return nil
}

// dropIfDeleted lets go of a pool that no longer exists. A wrong account or a
// missing cluster gives "not found" too, so the list of pools has to agree.
func (m *machine) dropIfDeleted(ctx context.Context, cause error) error {
	if !errors.Is(cause, ErrNotFound) {
		return cause
	}
	refs, err := m.provider.List(ctx)
	if err != nil || slices.ContainsFunc(refs, func(r Ref) bool { return r.Name == m.key.name }) {
		return errors.Join(cause, err)
	}
	record, err := m.load(ctx)
	if record != nil {
		err = m.records.Delete(ctx, record.ConfigMap)
	}
	if err == nil {
		m.show(nil, "it was deleted")
	}
	return err
}
