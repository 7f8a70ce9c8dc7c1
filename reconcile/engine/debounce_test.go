package engine

import (
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"

	"github.com/turndown-gitops/turndown/reconcile/kube/cache"
)

func TestWhenTheNextEvaluationComes(t *testing.T) {
	const ms = time.Millisecond
	for name, test := range map[string]struct {
		// changes is how many workloads change, 30 ms apart.
		changes                 int
		edge, input, took, want time.Duration
	}{
		"at rest":                    {want: time.Minute},
		"one change":                 {changes: 1, want: 100 * ms},
		"a burst":                    {changes: 5, want: 220 * ms},
		"changes that go on":         {changes: 100, want: 2 * time.Second},
		"an edge among changes":      {changes: 100, edge: 500 * ms, want: 500 * ms},
		"a new input among changes":  {changes: 100, input: 50 * ms, want: 50 * ms},
		"a quick one in a mass wake": {changes: 1000, took: 50 * ms, want: 2 * time.Second},
		"a slow one in a mass wake":  {changes: 1000, took: 200 * ms, want: 4 * time.Second},
		"a very slow one":            {changes: 1000, took: time.Second, want: 10 * time.Second},
		"a hold after a slow one":    {changes: 1000, took: time.Second, input: 50 * ms, want: 50 * ms},
		"an edge that is a long way": {edge: time.Hour, want: time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				e, started := New(Options{Caches: cache.NewFactory(&rest.Config{})}), time.Now()
				for i := range test.changes {
					defer time.AfterFunc(time.Duration(i)*30*ms, e.kinds.objectChanged.Raise).Stop()
				}
				if test.input > 0 {
					time.AfterFunc(test.input, e.Inputs.invalidate)
				}
				var edge time.Time
				if test.edge > 0 {
					edge = started.Add(test.edge)
				}
				e.awaitChange(t.Context(), edge, false, test.took)
				if got := time.Since(started); got != test.want {
					t.Errorf("it came after %s, want %s", got, test.want)
				}
			})
		})
	}
}
