// Package meter measures what the sleep saves and misses, and adds that up for the report.
//
// It only reads the store and writes one ConfigMap of its own, so no sleep or wake waits for it. It writes when
// what sleeps, the nodes or the rate have changed. A successor carries that rate on for as long as the lease shows that it ran.
package meter

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/policies/backoff"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/prices"
	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/reconcile/kube"
	"github.com/turndown-gitops/turndown/reconcile/kube/leader"
	"github.com/turndown-gitops/turndown/reconcile/state"
	"github.com/turndown-gitops/turndown/reconcile/state/pace"
)

const (
	// Readings take one part in cpuShare of the time, after a burst of cpuBurst, and are at least minRest apart.
	cpuShare = 100
	cpuBurst = 2 * time.Second
	minRest  = 250 * time.Millisecond
	// again is how soon it looks again at pods that have changed, or at a sleep that is under way.
	again = time.Second
	// startPatience is how long the first reading waits for all to be listed.
	startPatience = 20 * time.Second
	// Writes take bytesPerSecond, after a burst of a whole ConfigMap. Nodes alone cause one in nodesInterval at most.
	bytesPerSecond = 10 << 10
	maxRecordBytes = 1 << 20
	nodesInterval  = 10 * time.Second

	requestTimeout = 15 * time.Second
	// lastWriteTimeout is well within a pod's grace period.
	lastWriteTimeout = 3 * time.Second
)

var retry = backoff.Exponential{First: time.Second, Max: time.Minute}

// Options connect a meter.
type Options struct {
	Store     *state.Store
	Client    client.Client
	Namespace string
	// Lease is nil where there is no election.
	Lease *leader.Guard
	// Reports is false where nobody would read the tallies, so that only the present rate is kept.
	Reports bool
	// Cluster is the name under which they are reported.
	Cluster string
}

// Meter runs on the leader.
type Meter struct {
	Options
	answers atomic.Pointer[answers]
	asked   kube.Signal

	memory Memory
	// stored is the ConfigMap as last seen, and current is false if it may have changed since.
	stored  *corev1.ConfigMap
	current bool
	// storedRate is what a successor would carry on.
	storedRate savings.Total
	// foreign is true for a newer release's record, which must stay as it is.
	foreign bool
	// owed is true while the record lacks something, and nothing before retryAt is tried.
	owed             bool
	failures         int
	wroteAt, retryAt time.Time
	bytes            *rate.Limiter

	started  time.Time
	metered  state.Metered
	sleepers []savings.Sleeper
	// seen is the number of the last snapshot that was read to its end, and lastSleep the checksum at the last reading.
	seen      uint64
	lastSleep checksum
}

// New returns a meter that makes no request until it starts.
func New(options Options) *Meter {
	return &Meter{Options: options, asked: kube.NewSignal(), bytes: rate.NewLimiter(bytesPerSecond, maxRecordBytes)}
}

// Start reads the meter after each change, until ctx ends.
func (m *Meter) Start(ctx context.Context) error {
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithName("meter"))
	clock := m.Store.Clock()
	if !m.takeOver(ctx) {
		return nil
	}
	defer m.handOver(ctx)
	go m.askForPrices(ctx)
	evaluated, podsChanged := m.Store.Subscribe(), m.Store.SubscribeToCluster()
	cpu := rate.NewLimiter(rate.Limit(time.Second/cpuShare), int(cpuBurst))
	var later <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-podsChanged:
			if !backoff.Sleep(ctx, clock, again) {
				return nil
			}
		case <-evaluated:
		case <-m.asked:
		case <-later:
		}
		began := clock.Now()
		done := m.read()
		spent := min(clock.Since(began), cpuBurst)
		if later = nil; !m.write(ctx) || !done {
			later = clock.After(again)
		}
		if m.metered.Real.Currency != "" {
			m.Store.SetMetered(new(m.metered))
		}
		backoff.Sleep(ctx, clock, max(minRest, cpu.ReserveN(clock.Now(), int(spent)).DelayFrom(clock.Now())))
	}
}

// AwaitRead returns once the meter has nothing more to tell of the latest evaluation, or has had its time. A report must not fail for it.
func (m *Meter) AwaitRead(ctx context.Context) error {
	clock, wanted := m.Store.Clock(), m.Store.Snapshot()
	for began := clock.Now(); wanted != nil && clock.Since(began) < 2*startPatience; {
		if read := m.Store.Metered(); read != nil && read.Snapshot >= wanted.Number {
			break
		}
		if !backoff.Sleep(ctx, clock, minRest/5) {
			return ctx.Err()
		}
	}
	return nil
}

// takeOver carries on from the record. It is false if ctx ends first.
func (m *Meter) takeOver(ctx context.Context) bool {
	m.started = m.Store.Clock().Now()
	for failures := 1; ; failures++ {
		err := m.fetch(ctx)
		if err == nil {
			break
		}
		log.FromContext(ctx).Error(err, "Could not read the record of savings")
		if !backoff.Sleep(ctx, m.Store.Clock(), retry.After(failures)) {
			return false
		}
	}
	if m.stored != nil {
		var err error
		if m.memory, err = unpack(m.stored); err != nil {
			log.FromContext(ctx).Error(err, "The record of savings cannot be used, so the meter starts anew")
		}
	}
	ledger := &m.memory.Ledger
	if !m.Reports {
		*ledger = savings.Ledger{}
		return true
	}
	// A leader that had the lease when the record was last written went on watching until its last renewal.
	acquired, renewed := m.Lease.Predecessor()
	if !ledger.Since.IsZero() && !renewed.IsZero() && !acquired.Truncate(time.Second).After(ledger.Until) {
		ledger.Advance(renewed)
	}
	isNew := ledger.Since.IsZero()
	// The folder of the cluster's earlier name has these.
	if m.memory.Cluster != "" && m.memory.Cluster != m.Cluster {
		ledger.Tallies, m.owed = nil, true
	}
	m.memory.Cluster = m.Cluster
	ledger.Resume(m.started)
	m.metered.Tallied = state.Tallied{Since: ledger.Since, Due: m.memory.Due, Tallies: ledger.Tallies}
	// Only the record can pass that on, since the lease is ours now. It must also get our first rate.
	if m.Lease != nil && !isNew {
		m.owed = true
		m.write(ctx)
	}
	if m.Lease != nil || isNew {
		m.memory.Nodes = 0
	}
	return true
}

// handOver counts up to the end.
func (m *Meter) handOver(ctx context.Context) {
	if m.Reports && m.metered.Real.Currency != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWriteTimeout)
		defer cancel()
		m.memory.Ledger.Advance(m.Store.Clock().Now())
		m.owed, m.retryAt, m.bytes = true, time.Time{}, rate.NewLimiter(rate.Inf, 0)
		m.write(ctx)
	}
}

// canRead is false while a reading would take what is not listed yet for gone.
func (m *Meter) canRead(latest *state.Snapshot, cluster *placement.Cluster) bool {
	if latest == nil || latest.Paused {
		return false
	}
	if m.metered.Real.Currency != "" || m.Store.Clock().Since(m.started) > startPatience {
		return true
	}
	incomplete := func(s *decide.Schedule) bool { return latest.ScheduleProgress(s.Name).Incomplete }
	return !cluster.Listing && !slices.ContainsFunc(latest.Config.Schedules, incomplete)
}

// read takes the present rate. It is false if it must be called again though nothing changes.
func (m *Meter) read() (done bool) {
	if pace.Busy(m.Store) { // a mass sleep or wake has the CPU
		return false
	}
	// The pods first: an evaluation that tells of a sleep comes before any pod goes.
	cluster := m.Store.Cluster()
	latest, now, memory := m.Store.Snapshot(), m.Store.Clock().Now(), &m.memory
	if !m.canRead(latest, cluster) {
		return false
	}
	m.updateQuotes(latest.Config, cluster)
	asleep, dry := latest.Sleep(cluster, memory.Quotes), latest.DrySleep(cluster, memory.Quotes)
	asleep.Now, m.sleepers = now, asleep.Sleepers
	m.metered.Rate = savings.Rate{Real: memory.Baseline.Measure(asleep)}
	drySum := sleepSum(dry, true)
	if drySum != 0 {
		m.metered.DryRun = savings.Forecast(dry, savings.Baseline{}).Figures
	}
	if m.Reports {
		memory.Ledger.Advance(now)
		memory.Ledger.Rate = m.metered.Rate
		memory.Ledger.Forget(m.Store.Reported())
	}

	sleep, nodes := sleepSum(asleep, false)+drySum, nodesSum(cluster, m.metered.Real)
	steady := !asleep.Moving || sleep == m.lastSleep
	m.lastSleep = sleep
	stale := m.Reports && (uint64(nodes) != memory.Nodes || m.Lease != nil && drifted(m.storedRate, m.metered.Real.Total()))
	switch {
	case uint64(sleep) != memory.Sleep && !steady:
		return false
	case uint64(sleep) != memory.Sleep:
		memory.Sleep, memory.Nodes, memory.Due = uint64(sleep), uint64(nodes), memory.Ledger.Until
		m.owed = m.Reports || len(asleep.Sleepers)+len(asleep.Pools) > 0 && len(memory.Baseline.Pools) > 0
	case m.Reports && !memory.Due.IsZero() && memory.Ledger.ClosedSince(memory.Due): // finance must not wait for a holiday to end
		memory.Nodes, memory.Due, m.owed = uint64(nodes), memory.Ledger.Until, true
	case stale && (memory.Nodes == 0 || now.Sub(m.wroteAt) >= nodesInterval):
		memory.Nodes, m.owed = uint64(nodes), true
	}
	m.seen = latest.Number
	return !stale || m.owed
}

// updateQuotes keeps the prices of machines that are gone, which are the ones that a saving is made of.
func (m *Meter) updateQuotes(cfg *decide.Config, cluster *placement.Cluster) {
	if cfg.Limits.PrometheusURL == "" {
		m.memory.Quotes = nil
	} else if latest := m.answers.Load(); latest != nil {
		quotes := prices.Quotes{}
		maps.Copy(quotes, m.memory.Quotes)
		maps.Copy(quotes, prices.NewQuotes(cluster.Nodes, latest.openCost, latest.karpenter, latest.at))
		m.memory.Quotes = quotes
	}
}
