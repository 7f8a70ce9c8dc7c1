// Package scan is the command that reads a cluster, with whatever rights the user has, and proposes schedules for it.
// Every request that it makes is a GET.
package scan

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/cli/survey"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/scan"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/reconcile/engine"
)

// Options say what to scan.
type Options struct {
	scan.Options
	Config *rest.Config
	Client client.Client
	// Name is the cluster's, for the heading.
	Name, SystemNamespace string
	// OwnNamespace is read if the user may not list namespaces, and has named none.
	OwnNamespace string
	// Prometheus is nil to look for one, unless NoHistory is set.
	Prometheus        *url.URL
	NoHistory         bool
	PrometheusTimeout time.Duration
	// Status is a clone of the status branch, if any.
	Status string
	Now    time.Time
	// Progress is told what is being read.
	Progress func(string)
}

// reader gathers what the scan needs, and what it could not see.
type reader struct {
	Options
	cluster scan.Cluster
	unseen  []string
}

// Scan fails only if it can read no workloads at all, or a clone that the user has named.
func Scan(ctx context.Context, options Options) (*scan.Result, error) {
	r := &reader{Options: options, unseen: []string{}}
	r.Progress("Reading the cluster " + r.Name)
	available, err := engine.ReadAvailable(ctx, r.Config, r.SystemNamespace)
	if err != nil {
		return nil, err
	}
	r.cluster.Inputs = available.Inputs
	r.noteInputs(available)
	if err := r.readPast(ctx); err != nil {
		return nil, err
	}
	r.Progress("Reading its workloads, pods and nodes")
	var running *placement.Cluster
	var reading sync.WaitGroup
	reading.Go(func() { running = engine.ReadCluster(ctx, r.Config) })
	err = r.readWorkloads(ctx)
	reading.Wait()
	if err != nil {
		return nil, err
	}
	r.takeRunning(running)
	history := r.readPrometheus(ctx, running)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	r.Progress("Playing a week")
	result := scan.Scan(r.cluster, r.Options.Options, r.Now)
	result.Cluster, result.History, result.Unseen = r.Name, history, append(r.unseen, result.Unseen...)
	return result, nil
}

func (r *reader) noteInputs(available engine.Available) {
	var ours, extensions []string
	var oursErr, extensionsErr error
	byName := func(a, b schema.GroupResource) int { return strings.Compare(a.Resource, b.Resource) }
	for _, resource := range slices.SortedFunc(maps.Keys(available.Unread), byName) {
		switch err := available.Unread[resource]; {
		case resource.Group == v1alpha1.GroupVersion.Group:
			ours, oursErr = append(ours, resource.Resource), err
		case resource.Resource == "namespaces":
			r.unseen = append(r.unseen, survey.Unseen(err, "Namespaces", "only "+text.Some(r.named())+" is scanned, without its labels"))
		case resource.Group != "":
			extensions, extensionsErr = append(extensions, resource.Resource), err
		}
	}
	if len(ours) > 0 {
		r.unseen = append(r.unseen, survey.Unseen(oursErr, strings.Join(ours, ", "), "what is proposed may be covered or protected already"))
	}
	if len(extensions) > 0 {
		r.unseen = append(r.unseen, survey.Unseen(extensionsErr, strings.Join(extensions, ", "),
			"a workload that serves a webhook or an API, and so would stay awake, is taken to sleep"))
	}
}

func (r *reader) takeRunning(running *placement.Cluster) {
	const byRequests = ", so the money is the price of what the workloads request, and the saving is the most that it could be"
	why := strings.Replace(running.Unknown, " and watched, which this version's ClusterRole turndown allows", " by you", 1)
	switch {
	case len(running.Nodes) == 0 && why == "":
		r.unseen = append(r.unseen, "the cluster has no nodes"+byRequests)
	case len(running.Nodes) == 0 || len(running.Pods) == 0 && why != "":
		r.unseen = append(r.unseen, why+byRequests)
	case why != "":
		r.unseen = append(r.unseen, why+", so something may keep a node up that is not named here")
		objects := running.Objects
		objects.Unknown, objects.Forbidden = "", false
		r.cluster.Running = placement.NewCluster(objects)
	default:
		r.cluster.Running = running
	}
}
