package leader

import (
	"os"

	fluxelection "github.com/fluxcd/pkg/runtime/leaderelection"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/turndown-gitops/turndown/reconcile/kube"
)

// NewManager returns a manager that runs for the lease in a namespace, and stops when it
// has lost it. With the election turned off, the guard is nil.
func NewManager(
	config *rest.Config, options manager.Options, election fluxelection.Options, namespace string,
) (manager.Manager, *Guard, error) {
	if !election.Enable {
		mgr, err := manager.New(config, options)
		return mgr, nil, err
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, nil, err
	}
	identity := resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())}
	lock, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, namespace, kube.LeaseName,
		identity, config, election.RenewDeadline)
	if err != nil {
		return nil, nil, err
	}
	guard := NewGuard(lock, clock.RealClock{}, election.RenewDeadline)
	options.LeaderElection, options.LeaderElectionID, options.LeaderElectionResourceLockInterface = true, kube.LeaseName, guard
	options.LeaderElectionReleaseOnCancel = true
	options.LeaseDuration, options.RenewDeadline, options.RetryPeriod = &election.LeaseDuration, &election.RenewDeadline, &election.RetryPeriod
	mgr, err := manager.New(config, options)
	if err != nil {
		return nil, nil, err
	}
	lock.(*resourcelock.LeaseLock).LockConfig.EventRecorder = mgr.GetEventRecorderFor(identity.Identity) //nolint:staticcheck,nolintlint // the lock takes only this recorder, and a warm lint cache misses that it is deprecated
	return mgr, guard, mgr.Add(guard)
}
