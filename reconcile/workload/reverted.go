package workload

import (
	"context"
	"slices"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/reconcile/kube/discovery"
)

// RevertedByFlux names those of the awake objects that Flux would wake again
// if they were put to sleep now without a hold.
func RevertedByFlux(ctx context.Context, config *rest.Config, objects []*sleeprule.Object, now time.Time) ([]string, error) {
	served, err := discovery.Discover(config)
	if err != nil {
		return nil, err
	}
	f, err := newFluxReader(config, clock.RealClock{})
	if err != nil {
		return nil, err
	}
	var names []string
	for _, object := range objects {
		if object.Record != nil {
			continue // it has slept, with the holds that it needed
		}
		resource, _ := served.Resource(object.Kind)
		sleep := sleeprule.Next(object, sleeprule.Want{Asleep: true, Scheduled: true, Since: now}, sleeprule.Memory{SeenAwake: true}, now)
		if slices.ContainsFunc(sleep.Holds(), func(hold sleeprule.Hold) bool { return f.wouldRevert(ctx, hold, object, resource.Version) }) {
			names = append(names, object.String())
		}
	}
	slices.Sort(names)
	return names, nil
}
