// Package doctor checks that a cluster can sleep and wake, and names the cure
// for each thing that stands in the way. It changes nothing.
package doctor

import (
	"context"
	"fmt"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/reconcile/nodepool"
)

// Status is how a check came out.
type Status string

// The outcomes of a check. Skipped is a check that could not be made.
const (
	OK      Status = "ok"
	Skipped Status = "skipped"
	Warning Status = "warning"
	Failure Status = "failure"
)

// Result is one thing that a check found.
type Result struct {
	Check   string `json:"check"`
	Status  Status `json:"status"`
	Message string `json:"message"`
	Cure    string `json:"cure,omitempty"`
}

// Options say which cluster to examine.
type Options struct {
	Config          *rest.Config
	Client          client.Client
	SystemNamespace string
	// Settings replace the installed controller's. The keys are flags of `run`.
	Settings Settings
	// ListPools returns the node pools that the cloud in the settings shows to this
	// process, and those of them that Kubecost's controller left asleep.
	ListPools func(context.Context, Settings) ([]nodepool.Found, []nodepool.Adoption, error)
}

// exam is one look at a cluster. What several checks need is read once.
type exam struct {
	Options
	now time.Time
	// controller is nil where none is installed.
	controller func() (*appsv1.Deployment, error)
	cfg        func() (*decide.Config, error)
	evaluation func() (*evaluate.Evaluation, error)
}

var checks = []struct {
	name string
	run  func(*exam, context.Context) ([]Result, error)
}{
	{"crds", (*exam).crds},
	{"controller", (*exam).running},
	{"rights", (*exam).rights},
	{"git", (*exam).git},
	{"cloud", (*exam).cloud},
	{"databases", (*exam).databases},
	{"schedules", (*exam).schedules},
	{"hooks", (*exam).hooks},
	{"on-demand", (*exam).onDemand},
	{"observer", (*exam).observer},
	{"flux", (*exam).flux},
	{"argocd", (*exam).argoCD},
	{"rivals", (*exam).rivals},
	{"records", (*exam).records},
}

// Timeout bounds the wait for a server that hangs.
const Timeout = 30 * time.Second

// Examine runs every check. One that cannot be made stops no other.
func Examine(ctx context.Context, options Options) []Result {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	e := &exam{Options: options, now: time.Now()}
	e.controller = sync.OnceValues(func() (*appsv1.Deployment, error) { return e.findController(ctx) })
	e.cfg = sync.OnceValues(func() (*decide.Config, error) { return e.readConfig(ctx) })
	e.evaluation = sync.OnceValues(func() (*evaluate.Evaluation, error) { return e.takeEvaluation(ctx) })

	found := make([][]Result, len(checks))
	var running sync.WaitGroup
	for i, check := range checks {
		running.Go(func() {
			results, err := check.run(e, ctx)
			if err != nil {
				results = append(results, unchecked(err))
			}
			found[i] = results
		})
	}
	running.Wait()

	var all []Result
	for i, results := range found {
		for _, result := range results {
			result.Check = checks[i].name
			all = append(all, result)
		}
	}
	return all
}

func unchecked(err error) Result {
	if apierrors.IsForbidden(err) {
		return Result{Status: Skipped, Message: err.Error(), Cure: "run doctor as an administrator of the cluster"}
	}
	return Result{Status: Failure, Message: "cannot check: " + err.Error(), Cure: "cure the other failures, then run doctor again"}
}

func ok(format string, args ...any) Result {
	return Result{Status: OK, Message: fmt.Sprintf(format, args...)}
}

// orOK says that all is well where there is nothing else to say.
func orOK(results []Result, format string, args ...any) []Result {
	if len(results) == 0 {
		return []Result{ok(format, args...)}
	}
	return results
}
