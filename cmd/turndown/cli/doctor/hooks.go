package doctor

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/turndown-gitops/turndown/reconcile/hook"
)

// hooks finds those that the controller would not call. It has nothing to say where there is none.
func (e *exam) hooks(ctx context.Context) ([]Result, error) {
	cfg, err := e.cfg()
	if err != nil {
		return nil, err
	}
	var results []Result
	count, caller := 0, &hook.Controller{Client: e.Client, SystemNamespace: e.SystemNamespace}
	for _, schedule := range cfg.Schedules {
		if schedule.Source.Spec.Disabled {
			continue
		}
		for _, one := range schedule.Source.Spec.Hooks {
			count++
			switch err := caller.Check(ctx, one, cfg.Limits.HookHosts); {
			case apierrors.IsForbidden(err):
				results = append(results, unchecked(err))
			case err != nil:
				results = append(results, Result{
					Status: Failure, Message: fmt.Sprintf("hook %s of schedule %s is not called: %v", one.Name, schedule.Name, err),
					Cure: "list its host in a policy's hookHosts, and put its Secrets in the namespace " + e.SystemNamespace,
				})
			}
		}
	}
	if count == 0 {
		return nil, nil
	}
	return orOK(results, "a policy allows the hosts of all %d", count), nil
}
