package doctor

import (
	"context"
	"fmt"
	"slices"

	"github.com/turndown-gitops/turndown/reconcile/kubecost/adopt"
	"github.com/turndown-gitops/turndown/reconcile/nodepool"
)

// cloud lists the node pools. Only the controller's pod has the controller's identity, so
// the cloud is asked only where doctor itself was given --cloud or its variable.
func (e *exam) cloud(ctx context.Context) ([]Result, error) {
	settings, err := e.settings()
	switch {
	case e.Settings["cloud"] != "":
	case err != nil:
		return nil, err
	case settings["cloud"] == "":
		return []Result{{Status: Skipped, Message: "the controller's spec names no cloud"}}, nil
	default:
		return []Result{{Status: Skipped, Message: "only the controller's pod has its identity in " + settings["cloud"], Cure: e.inPod()}}, nil
	}
	pools, left, err := e.ListPools(ctx, settings)
	switch {
	case err != nil:
		return []Result{
			{Status: Failure, Message: err.Error(), Cure: "check --cloud-cluster, and grant the rights in docs/providers/" +
				settings["cloud"] + ".md"},
		}, nil
	case len(pools) == 0:
		return []Result{{Status: Warning, Message: settings["cloud"] + " shows no node pool of this cluster", Cure: "check --cloud-cluster"}}, nil
	}
	reached := ok("%s shows %d node pools; a right to resize them shows only at the first sleep", settings["cloud"], len(pools))
	return append([]Result{reached}, leftByKubecost(pools, left)...), nil
}

func leftByKubecost(pools []nodepool.Found, left []nodepool.Adoption) []Result {
	var results []Result
	for _, adoption := range left {
		result := Result{
			Status: Warning, Message: fmt.Sprintf("Kubecost's controller left node pool %s asleep; it had %d nodes", adoption.Pool, adoption.Size),
			Cure: "turndown run adopts it, and turndown restore wakes it",
		}
		if adoption.Err != nil {
			result = Result{
				Status: Failure, Message: fmt.Sprintf("node pool %s cannot be adopted: %v", adoption.Pool, adoption.Err),
				Cure: "give its size to turndown run or turndown restore with --pool-size",
			}
		}
		results = append(results, result)
	}
	if slices.ContainsFunc(pools, func(pool nodepool.Found) bool { return pool.Name == adopt.Pool }) {
		results = append(results, Result{
			Status: Warning, Message: "Kubecost's controller left its own node pool " + adopt.Pool, Cure: "delete it once the other pools are up",
		})
	}
	return results
}
