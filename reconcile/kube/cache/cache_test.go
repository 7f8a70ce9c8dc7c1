package cache_test

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
)

func TestCache(t *testing.T) {
	env := harness.Start(t, cluster.Options{})
	env.Install(t)
	proxy := env.StartProxy(t)
	config, err := clientcmd.BuildConfigFromFlags("", proxy.Kubeconfig)
	harness.Check(t, err)
	config.QPS = -1
	caches := cache.NewFactory(config)
	stepped := clocktesting.NewFakeClock(time.Now())
	eventually := func(t *testing.T, ok func() bool) {
		t.Helper()
		harness.Eventually(t, func() error {
			if ok() {
				return nil
			}
			stepped.Step(5 * time.Second)
			return errors.New("the cache is not as wanted")
		})
	}
	configMaps := corev1.SchemeGroupVersion.WithResource("configmaps")
	run := func(t *testing.T, options cache.Options[string]) *cache.Cache[string] {
		options.Namespace, options.Clock = harness.SystemNamespace, stepped
		m := cache.New(caches, options)
		go m.Run(t.Context())
		return m
	}
	values := cache.Options[string]{Resource: configMaps, Trim: func(obj runtime.Object) (string, bool) { return obj.(*corev1.ConfigMap).Data["v"], true }}
	names := cache.Options[string]{Resource: configMaps, MetadataOnly: true, Trim: func(obj runtime.Object) (string, bool) { return obj.(metav1.Object).GetName(), true }}
	put := func(t *testing.T, name, value string) {
		env.ApplyIn(t, harness.SystemNamespace, fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {v: %q}}`, name, value))
	}
	has := func(m *cache.Cache[string], name, want string) func() bool {
		return func() bool {
			got, _ := m.Get(types.NamespacedName{Namespace: harness.SystemNamespace, Name: name})
			return got == want
		}
	}
	fails := func(m *cache.Cache[string], is func(error) bool) func() bool {
		return func() bool { _, err := m.Status(); return is(err) }
	}
	noError := func(err error) bool { return err == nil }
	inject := func(verb string, fault harness.Fault) {
		proxy.Inject(func(r cluster.Request) harness.Fault { return map[string]harness.Fault{verb: fault}[r.Verb] })
		proxy.Disconnect()
	}

	t.Run("two caches of one resource share a watch, whichever needs more", func(t *testing.T) {
		put(t, "a", "1")
		first := run(t, names)
		eventually(t, has(first, "a", "a"))
		second := run(t, values)
		eventually(t, has(second, "a", "1"))

		var lists atomic.Int32
		proxy.Inject(func(r cluster.Request) harness.Fault {
			if r.Verb == "list" {
				lists.Add(1)
			}
			return harness.Pass
		})
		put(t, "b", "2")
		harness.Check(t, first.Refresh(t.Context()))
		if !has(first, "b", "b")() || !has(second, "b", "2")() || lists.Load() != 1 {
			t.Errorf("after %d lists the caches have %v and %v", lists.Load(), first.List(), second.List())
		}
	})

	t.Run("a refused watch shows, and what was missed arrives after it", func(t *testing.T) {
		m := run(t, values)
		eventually(t, has(m, "a", "1"))
		inject("watch", harness.Refuse)
		eventually(t, fails(m, apierrors.IsForbidden))
		put(t, "a", "3")
		env.Delete(t, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: "b"}})
		proxy.Inject(nil)
		eventually(t, func() bool { return fails(m, noError)() && has(m, "a", "3")() && has(m, "b", "")() })
	})

	t.Run("a failed list keeps the old objects", func(t *testing.T) {
		m := run(t, values)
		eventually(t, has(m, "a", "3"))
		inject("list", harness.Fail)
		harness.Check(t, m.Refresh(t.Context()))
		if listed, err := m.Status(); !listed || err == nil || !has(m, "a", "3")() {
			t.Errorf("listed %t, error %v, objects %v", listed, err, m.List())
		}
		proxy.Inject(nil)
		eventually(t, fails(m, noError))
	})

	t.Run("a resource that is not served is empty, and says so", func(t *testing.T) {
		names.Resource = schema.GroupVersionResource{Group: "keda.sh", Version: "v1alpha1", Resource: "scaledobjects"}
		m := run(t, names)
		eventually(t, fails(m, apierrors.IsNotFound))
		if listed, _ := m.Status(); !listed || len(m.List()) > 0 {
			t.Errorf("listed %t, objects %v", listed, m.List())
		}
	})
}
