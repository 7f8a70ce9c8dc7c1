package rightsize

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/backoff"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
)

// lookEvery costs no request: a look reads only the caches.
const lookEvery = 2 * time.Second

var resizeRetry = backoff.Exponential{First: 5 * time.Second, Max: 10 * time.Minute}

// Controller is Kubescaler: it resizes annotated workloads again and again.
type Controller struct {
	*Sizer
	Caches    *cache.Factory
	CostModel *url.URL
	// ResizeAll enables the workloads that have no annotation to say otherwise.
	ResizeAll bool
	// Clock is the real one by default.
	Clock clock.Clock

	workloads map[*kind]*cache.Cache[workload]
	files     *cache.Cache[[]string]
	memory    map[types.UID]memory
	unlisted  map[*kind]bool
}

// workload is what is cached of each object.
type workload struct {
	ref
	uid      types.UID
	settings settings
	invalid  string
	sizedAt  time.Time
	// generation tells when a sleeping workload may have woken.
	generation               int64
	asleep, gitOps, optedOut bool
}

// memory is what has been tried with a workload since the controller started.
type memory struct {
	ranAt, retryAt time.Time
	failures       int
	// asleepAt is the generation at which it was found to be off.
	asleepAt int64
	invalid  string
}

func (c *Controller) trim(k *kind, obj metav1.Object) workload {
	annotations := obj.GetAnnotations()
	w := workload{
		ref: ref{k, types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}},
		uid: obj.GetUID(), generation: obj.GetGeneration(),
		asleep: annotations[v1alpha1.SavedAnnotation] != "", gitOps: keptByGitOps(obj),
	}
	byDefault := c.ResizeAll && w.Namespace != metav1.NamespaceSystem && w.Namespace != c.SystemNamespace && metav1.GetControllerOf(obj) == nil
	var err error
	if w.settings, err = readSettings(w.Namespace, annotations, byDefault); err != nil {
		w.invalid = err.Error()
	}
	w.optedOut = annotations[enabledAnnotation] != "" && !w.settings.enabled
	w.sizedAt, _ = time.Parse(time.RFC3339, annotations[sizedAnnotation]) // zero if it never was
	return w
}

type source interface {
	Run(context.Context)
	Load(context.Context) error
}

func (c *Controller) makeMirrors() (all []source) {
	if c.Clock == nil {
		c.Clock = clock.RealClock{}
	}
	c.workloads, c.unlisted = map[*kind]*cache.Cache[workload]{}, map[*kind]bool{}
	for _, k := range annotatedKinds {
		m := cache.New(c.Caches, cache.Options[workload]{
			Resource: k.resource(), MetadataOnly: true,
			Trim: func(obj runtime.Object) (workload, bool) { return c.trim(k, obj.(metav1.Object)), true },
		})
		c.workloads[k] = m
		all = append(all, m)
	}
	fileNames := func(stored *corev1.ConfigMap) []string { return slices.Collect(maps.Keys(stored.Data)) }
	c.files = cache.Records(c.Caches, c.SystemNamespace, reportRecord, fileNames, nil)
	return append(all, c.files)
}

// Start resizes workloads until ctx ends.
func (c *Controller) Start(ctx context.Context) error {
	for _, m := range c.makeMirrors() {
		go m.Run(ctx)
	}
	for backoff.Sleep(ctx, c.Clock, lookEvery) {
		c.look(ctx)
	}
	return nil
}

// Once resizes the workloads that are due.
func (c *Controller) Once(ctx context.Context) (err error) {
	for _, m := range c.makeMirrors() {
		err = errors.Join(err, m.Load(ctx))
	}
	c.look(ctx)
	return err
}

func (c *Controller) look(ctx context.Context) {
	for _, k := range annotatedKinds {
		if _, err := c.workloads[k].Status(); err != nil && !c.unlisted[k] {
			log.FromContext(ctx).Error(err, "A kind is not resized: install the kubecost component", "kind", k.gvk.Kind)
			c.unlisted[k] = true
		}
	}
	for q, workloads := range c.due(ctx, c.Clock.Now()) {
		plans, err := c.plansFor(ctx, q)
		if err != nil {
			log.FromContext(ctx).Error(err, "No recommendations, so nothing is resized", "namespace", q.namespace)
		}
		for _, w := range workloads {
			if err != nil {
				c.postpone(w)
			} else {
				c.run(ctx, w, plans)
			}
		}
	}
	c.prune(ctx)
}

// due also forgets the workloads that are gone.
func (c *Controller) due(ctx context.Context, now time.Time) map[query][]workload {
	due, kept := map[query][]workload{}, map[types.UID]memory{}
	for _, k := range annotatedKinds {
		for _, w := range c.workloads[k].List() {
			m := c.memory[w.uid]
			if w.invalid != "" && w.invalid != m.invalid {
				log.FromContext(ctx).Error(errors.New(w.invalid), "A workload is not resized", "object", w.String())
			}
			m.invalid = w.invalid
			if m != (memory{}) {
				kept[w.uid] = m
			}
			last := slices.MaxFunc([]time.Time{w.sizedAt, m.ranAt}, time.Time.Compare)
			if w.settings.due(last, now) && !w.asleep && w.generation != m.asleepAt && !now.Before(m.retryAt) {
				due[w.settings.query] = append(due[w.settings.query], w)
			}
		}
	}
	c.memory = kept
	return due
}

func (c *Controller) plansFor(ctx context.Context, q query) ([]WorkloadPlan, error) {
	recommendations, err := q.ask(ctx, c.CostModel)
	if err != nil {
		return nil, err
	}
	plan := NewPlan(recommendations)
	if len(plan) > 0 && plan[c.Cluster] == nil {
		return nil, fmt.Errorf("the cost model knows the clusters %q and not %q: set --cluster-name or CLUSTER_ID",
			slices.Sorted(maps.Keys(plan)), c.Cluster)
	}
	return plan[c.Cluster][q.namespace], nil
}

// run resizes one workload, and notes how that went.
func (c *Controller) run(ctx context.Context, w workload, plans []WorkloadPlan) {
	i := slices.IndexFunc(plans, func(p WorkloadPlan) bool { return p.is(w.kind.gvk.Kind, w.Name) })
	if i < 0 {
		c.memory[w.uid] = memory{ranAt: c.Clock.Now()}
		return
	}
	switch result, err := c.resize(ctx, w.ref, plans[i].ContainerPlans, eitherWay); {
	case client.IgnoreNotFound(err) != nil:
		log.FromContext(ctx).Error(err, "Could not resize", "object", w.String())
		c.postpone(w)
	case result.asleep:
		c.memory[w.uid] = memory{asleepAt: w.generation}
	default:
		c.memory[w.uid] = memory{ranAt: c.Clock.Now()}
	}
}

func (c *Controller) postpone(w workload) {
	failures := c.memory[w.uid].failures + 1
	c.memory[w.uid] = memory{failures: failures, retryAt: c.Clock.Now().Add(resizeRetry.After(failures))}
}

// prune withdraws the patches of workloads that are gone, have left Git or have opted out.
func (c *Controller) prune(ctx context.Context) {
	files, _ := c.files.Get(types.NamespacedName{Namespace: c.SystemNamespace, Name: reportName})
	for _, file := range files {
		target, ok := annotatedRef(file)
		if !ok {
			continue
		}
		listed, _ := c.workloads[target.kind].Status()
		if w, _ := c.workloads[target.kind].Get(target.NamespacedName); listed && (!w.gitOps || w.optedOut) {
			if err := c.setFile(ctx, file, ""); err != nil {
				log.FromContext(ctx).Error(err, "Could not withdraw a patch", "object", target.String())
			}
		}
	}
}
