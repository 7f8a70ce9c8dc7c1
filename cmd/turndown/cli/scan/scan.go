// Package scan is the command that reads a cluster, with whatever rights the user has, and proposes schedules for it.
// Every request that it makes is a GET.
package scan

import (
	"cmp"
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
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/scan"
	"github.com/turndown-gitops/turndown/policies/window"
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
	// Repo has the schedules and policies of the folder that the proposal is for.
	Repo decide.Inputs
	// LocalZone stands in for Zone if neither the user nor a schedule gives one. It is nil if it is unknown.
	LocalZone *time.Location
	Now       time.Time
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
	r.addRepo()
	r.chooseZone()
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
			r.cluster.Partial = true
			r.unseen = append(r.unseen, survey.Unseen(err, "Namespaces", "their labels, which may mark them as production, are unknown"))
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

// addRepo lays the repo over the cluster, as a sync would.
func (r *reader) addRepo() {
	in := &r.cluster.Inputs
	for _, schedule := range r.Repo.Schedules {
		if i := slices.IndexFunc(in.Schedules, func(s *v1alpha1.TurndownSchedule) bool { return s.ID() == schedule.ID() }); i >= 0 {
			in.Schedules[i] = in.Schedules[i].DeepCopy()
			in.Schedules[i].Spec = schedule.Spec
		} else {
			in.Schedules = append(in.Schedules, schedule)
		}
	}
	for _, policy := range r.Repo.Policies {
		in.Policies = append(slices.DeleteFunc(in.Policies, func(p *v1alpha1.TurndownPolicy) bool { return p.Name == policy.Name }), policy)
	}
}

// chooseZone prefers the zone of most schedules to the machine's, since a review often runs in CI.
func (r *reader) chooseZone() {
	counts, commonest := map[string]int{}, ""
	for _, schedule := range r.cluster.Inputs.Schedules {
		if name := schedule.Spec.TimeZone; name != "" {
			if counts[name]++; cmp.Or(counts[name]-counts[commonest], strings.Compare(commonest, name)) > 0 {
				commonest = name
			}
		}
	}
	if zone, err := window.LoadZone(commonest); commonest != "" && err == nil {
		r.Zone = cmp.Or(r.Zone, zone)
	}
	if r.Zone = cmp.Or(r.Zone, r.LocalZone); r.Zone == nil {
		r.Zone, r.unseen = time.UTC, append(r.unseen, "this machine's time zone has no IANA name, so the hours are in UTC: give --time-zone")
	}
}

func (r *reader) takeRunning(running *placement.Cluster) {
	const byRequests = ", so the money is the price of what the workloads request, which can be far from what the nodes cost"
	r.cluster.Pods = running.Pods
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
