// Package report commits a cluster's state to the status branch: status.yaml
// for programs, pages for people, and a history of sleeps, wakes and overrides.
package report

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/backoff"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/reconcile/kube"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
	"github.com/turndown-gitops/turndown/reconcile/state"
	"github.com/turndown-gitops/turndown/reconcile/state/pace"
	"github.com/turndown-gitops/turndown/sync/gitrepo"
	"github.com/turndown-gitops/turndown/sync/poller"
)

// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=list;watch,namespace=turndown

const (
	startUpPoll = 500 * time.Millisecond
	// maxStartUp is how long the first report waits for the first evaluation and reading, which need the CRDs.
	maxStartUp = 30 * time.Second
)

var pushBackoff = backoff.Exponential{First: time.Second, Max: 30 * time.Second}

// Options say what to report, and where.
type Options struct {
	Remote          *gitrepo.Remote
	Branch, Cluster string

	Caches          *cache.Factory
	Client          client.Reader
	SystemNamespace string
	Store           *state.Store
	// Poller is nil where another tool delivers the schedules.
	Poller *poller.Poller
	// Clock is the real one if nil.
	Clock clock.Clock
}

// Reporter commits a report whenever something in it has changed.
type Reporter struct {
	Options
	schedules, localSchedules *cache.Cache[*v1alpha1.TurndownSchedule]
	attachments               *cache.Cache[*corev1.ConfigMap]
	recorder                  *recorder
	changed                   kube.Signal

	clusterUID string
	published  *observation
}

var clusterName = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9._-]{0,98}[A-Za-z0-9])?$`)

// CheckClusterName refuses a name that cannot be a folder of the status branch.
func CheckClusterName(name string) error {
	if !clusterName.MatchString(name) || strings.EqualFold(name, pageFile) {
		return fmt.Errorf("%q cannot name a report's folder: use up to 100 letters, digits, dots, dashes and underscores", name)
	}
	return nil
}

// New returns a Reporter, to Run or to Flush.
func New(options Options) *Reporter {
	if options.Clock == nil {
		options.Clock = clock.RealClock{}
	}
	r := &Reporter{Options: options, recorder: newRecorder(), changed: kube.NewSignal()}
	r.schedules, r.localSchedules = r.cacheSchedules(kube.Schedules), r.cacheSchedules(kube.LocalSchedules)
	r.attachments = cache.Records(r.Caches, r.SystemNamespace, "report",
		func(record *corev1.ConfigMap) *corev1.ConfigMap { return record }, func(types.NamespacedName) { r.changed.Raise() })
	return r
}

func (r *Reporter) cacheSchedules(resource schema.GroupVersionResource) *cache.Cache[*v1alpha1.TurndownSchedule] {
	var m *cache.Cache[*v1alpha1.TurndownSchedule]
	m = cache.New(r.Caches, cache.Options[*v1alpha1.TurndownSchedule]{
		Resource: resource, Trim: trimSchedule,
		OnChange: func(name types.NamespacedName) {
			live, _ := m.Get(name)
			r.recorder.noteSchedule(strings.TrimPrefix(name.String(), "/"), live, r.Clock.Now())
			r.changed.Raise()
		},
	})
	return m
}

func (r *Reporter) allSchedules() []*v1alpha1.TurndownSchedule {
	return append(r.schedules.List(), r.localSchedules.List()...)
}

// Flush reports once, in place of Run.
func (r *Reporter) Flush(ctx context.Context) error {
	scheduleErr, localErr := client.IgnoreNotFound(r.schedules.Load(ctx)), client.IgnoreNotFound(r.localSchedules.Load(ctx))
	if err := errors.Join(scheduleErr, localErr, r.attachments.Load(ctx)); err != nil {
		return fmt.Errorf("reporting: %w", err)
	}
	r.recorder.noteEvaluation(r.Store.Snapshot())
	if err := r.publish(ctx); err != nil {
		return fmt.Errorf("reporting: %w", err)
	}
	return nil
}

// Run reports until ctx ends. After a failure it tries again, and catches up.
func (r *Reporter) Run(ctx context.Context) error {
	// With no labels, so that there is no sample before the first report.
	success := prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "turndown_report_success", Help: "1 if the last report reached the status branch, else 0.",
	}, nil)
	if err := metrics.Registry.Register(success); err != nil {
		return err
	}
	go r.schedules.Run(ctx)
	go r.localSchedules.Run(ctx)
	go r.attachments.Run(ctx)
	go r.relayChanges(ctx)
	for started := r.Clock.Now(); !r.ready(r.Clock.Since(started)) && backoff.Sleep(ctx, r.Clock, startUpPoll); {
	}
	news := pace.News{Store: r.Store, Changed: r.changed, Found: r.hasNews, UnderWay: r.inTransition}
	for failures := 0; news.Await(ctx); {
		if err := r.publish(ctx); err == nil {
			success.WithLabelValues().Set(1)
			failures = 0
		} else if ctx.Err() == nil {
			success.WithLabelValues().Set(0)
			failures++
			retry := pushBackoff.After(failures)
			log.FromContext(ctx).Error(err, "Cannot report", "retryIn", retry.String())
			backoff.Sleep(ctx, r.Clock, retry)
		}
	}
	return nil
}

// relayChanges runs beside the pushes, so that it sees every override while Git is slow.
func (r *Reporter) relayChanges(ctx context.Context) {
	evaluated := r.Store.Subscribe()
	var polled <-chan struct{}
	if r.Poller != nil {
		polled = r.Poller.Changed()
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-evaluated:
			r.recorder.noteEvaluation(r.Store.Snapshot())
		case <-polled:
		case <-r.Store.TalliesChanged():
		}
		r.changed.Raise()
	}
}

// ready reports whether all is known. A report made sooner would make a restart look like a change.
func (r *Reporter) ready(waited time.Duration) bool {
	if r.Poller != nil {
		if _, polled := r.Poller.State(); !polled {
			return false
		}
	}
	listed, missing := r.schedules.Status()
	attached, refused := r.attachments.Status()
	localListed, _ := r.localSchedules.Status()
	return listed && localListed && (attached || refused != nil) && (r.Store.Metered() != nil || missing != nil || waited > maxStartUp)
}

func (r *Reporter) hasNews() bool {
	return !r.recorder.peek().empty() || !reflect.DeepEqual(r.observe(), r.published)
}

// inTransition is also true while the meter is behind, so that a night's figures come in the commit of its wake.
func (r *Reporter) inTransition() bool {
	metered := r.Store.Metered()
	return slices.ContainsFunc(r.allSchedules(), inTransition) || metered != nil && metered.Snapshot < r.Store.Snapshot().Number
}

func (r *Reporter) observe() *observation {
	seen := &observation{status: status{Version: formatVersion, Cluster: r.Cluster, ClusterUID: r.clusterUID}}
	seen.addSchedules(r.allSchedules())
	seen.addAttachments(r.attachments.List())
	if r.Poller != nil {
		state, _ := r.Poller.State()
		seen.addSync(state)
	}
	if taken := r.Store.Evaluation(); taken != nil {
		seen.addEvaluation(taken)
	}
	if metered := r.Store.Metered(); metered != nil {
		seen.tallied = &metered.Tallied
	}
	return seen
}

func (r *Reporter) publish(ctx context.Context) error {
	if r.clusterUID == "" {
		namespace := &corev1.Namespace{}
		if err := r.Client.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, namespace); err != nil {
			return fmt.Errorf("identifying the cluster: %w", err)
		}
		r.clusterUID = string(namespace.UID)
	}
	// The journal first: a schedule that is in it and not in the observation counts as deleted.
	news := r.recorder.peek()
	seen := r.observe()
	var compiled []*decide.Schedule
	if taken := r.Store.Evaluation(); taken != nil {
		compiled = taken.Config.Schedules
	}
	committed, err := r.Remote.Commit(ctx, r.Branch, func(tip *gitrepo.Snapshot) (gitrepo.Change, error) {
		change, err := compose(tip, seen, news, compiled, r.Clock.Now())
		if err != nil {
			return change, err
		}
		// A leader that was frozen must not write its stale view over its successor's.
		return change, r.Store.AwaitLease(ctx)
	})
	if err != nil {
		return err
	}
	if committed {
		log.FromContext(ctx).Info("Reported", "branch", r.Branch)
	}
	// Only after the push. If its answer was lost, the history shows what it already has.
	r.recorder.forget(news)
	if r.published = seen; seen.tallied != nil {
		r.Store.SetReported(seen.tallied.Due)
	}
	return nil
}
