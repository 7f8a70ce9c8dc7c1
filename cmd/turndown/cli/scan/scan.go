// Package scan is the command that reads a cluster, with whatever rights the user has, and proposes schedules for it.
// Every request that it makes is a GET.
package scan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/cli/survey"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/hazard"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/scan"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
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

// named returns the namespaces to read for a user who may not read all.
func (r *reader) named() []string {
	if names := slices.DeleteFunc(slices.Clone(r.Namespaces), target.IsGlob); len(names) > 0 {
		return names
	}
	return []string{r.OwnNamespace}
}

// rules are those of the kinds that may sleep, that stand behind one, or that set its size.
func (r *reader) rules() []*sleeprule.Rule {
	cfg := decide.NewConfig(r.cluster.Inputs)
	return slices.DeleteFunc(slices.Clone(cfg.Limits.Rules), func(rule *sleeprule.Rule) bool {
		selected := slices.ContainsFunc(cfg.Schedules, func(s *decide.Schedule) bool {
			return s.Workloads != nil && s.Workloads.Kinds.Match(rule.Kind)
		})
		return !selected && !rule.Operated && !rule.TakesOver && !target.DefaultKinds.Match(rule.Kind)
	})
}

func (r *reader) readWorkloads(ctx context.Context) error {
	var surveys []*survey.Survey
	var forbidden []string
	take := func(namespace string) (readable bool, err error) {
		s, err := survey.Take(ctx, r.Config, r.Client, r.rules(), namespace)
		if s.Listing == nil || err != nil && len(s.Objects) == 0 {
			return false, err
		}
		if slices.ContainsFunc(s.Forbidden, func(rule *sleeprule.Rule) bool { return rule.Kind.Kind == "Deployment" }) && len(s.Objects) == 0 {
			return false, nil
		}
		if err != nil {
			s.Unseen = append(s.Unseen, "some workloads are left out: "+text.Plain(err.Error()))
		}
		for _, rule := range s.Forbidden {
			forbidden = append(forbidden, rule.Kind.String())
		}
		surveys, r.unseen = append(surveys, s), append(r.unseen, s.Unseen...)
		return true, nil
	}
	all, err := take("")
	if err != nil {
		return err
	}
	for _, namespace := range r.named() {
		if all {
			break
		}
		readable, err := take(namespace)
		if err != nil {
			return err
		}
		if !readable {
			r.unseen = append(r.unseen, "you may not list the workloads of namespace "+namespace+", so it is left out")
		}
	}
	if len(surveys) == 0 {
		return fmt.Errorf("you may list Deployments neither in all namespaces nor in %s: name yours with --namespaces, or ask for the role view",
			text.Some(r.named()))
	}
	if !all {
		r.unseen = append(r.unseen, "you may not list workloads in all namespaces, so only "+text.Some(r.named())+" is scanned")
	}
	if slices.Sort(forbidden); len(forbidden) > 0 {
		r.unseen = append(r.unseen, "you may not list "+strings.Join(slices.Compact(forbidden), ", ")+", so those are left out")
	}
	r.takeSurveys(surveys)
	return nil
}

func (r *reader) takeSurveys(surveys []*survey.Survey) {
	c, known, asleep := &r.cluster, sets.New[string](), 0
	c.WithServices = sets.New[string]()
	for _, namespace := range c.Inputs.Namespaces {
		known.Insert(namespace.Name)
	}
	for _, s := range surveys {
		c.Workloads, c.Calls = append(c.Workloads, s.Objects...), append(c.Calls, s.Calls...)
		for _, service := range s.Services {
			c.WithServices.Insert(service.Namespace)
		}
	}
	slices.SortFunc(c.Workloads, func(a, b *sleeprule.Object) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind.Kind, b.Kind.Kind))
	})
	for _, o := range c.Workloads {
		if !known.Has(o.Namespace) {
			known.Insert(o.Namespace)
			c.Inputs.Namespaces = append(c.Inputs.Namespaces, target.Namespace{Name: o.Namespace})
		}
		if o.Sleeps() {
			asleep++
		}
	}
	if asleep > 0 {
		r.unseen = append(r.unseen, "the cost is that of the nodes that are up now, with "+text.Count(asleep, "workload")+" asleep: scan by day")
	}
	c.Hazards = func(e *evaluate.Evaluation) []hazard.Hazard { return surveys[0].Hazards(e) } // of single namespaces, none has calls to another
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
