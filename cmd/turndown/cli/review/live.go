package review

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/cli/survey"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/hazard"
	"github.com/turndown-gitops/turndown/policies/plan"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/reconcile/database"
	"github.com/turndown-gitops/turndown/reconcile/engine"
	"github.com/turndown-gitops/turndown/reconcile/meter"
	"github.com/turndown-gitops/turndown/reconcile/nodepool"
	"github.com/turndown-gitops/turndown/sync/validate"
)

// Cluster is the one that a live plan reads.
type Cluster struct {
	Config          *rest.Config
	Client          client.Client
	SystemNamespace string
	// Pools is called only if a schedule has node pools.
	Pools func(context.Context) ([]nodepool.Found, error)
	// Name is the controller's --cluster-name. Without it no database is read.
	Name      string
	Databases database.Clouds
}

// plan lays a revision over what the cluster has from elsewhere. With no base,
// it is compared with the cluster as it is.
func (c *Cluster) plan(ctx context.Context, p *plan.Plan, at place, head *validate.Revision, before, after plan.Revision) error {
	live, err := c.readInputs(ctx, p)
	if err != nil {
		return err
	}
	files := map[string]bool{}
	for _, object := range head.Objects {
		files[object.File] = true
	}
	fromHere := func(object metav1.Object) bool {
		source := object.GetAnnotations()[v1alpha1.SourceAnnotation]
		return source != "" && (within(source, at.name) || files[at.label(source)])
	}
	before.Config, after.Config = withLeads(before.Config, live), withLeads(after.Config, live)
	others, replaced := split(live, fromHere, before.Config.Inputs, after.Config.Inputs)
	if p.Base == "" {
		p.Base, before = "the cluster", plan.Revision{Config: decide.NewConfig(replaced), Manifests: after.Manifests}
	}
	was, will := decide.NewConfig(join(others, before.Config.Inputs)), decide.NewConfig(join(others, after.Config.Inputs))
	if will.Blocked != "" {
		p.Warnings = append(p.Warnings, "no sleep starts while "+will.Blocked)
	}
	cluster, found, err := c.read(ctx, p, was, will)
	if err != nil {
		return err
	}
	p.AddInCluster(head.Path, before, after, cluster, was, will)
	p.Live.Hazards = hazard.Distinct(found.Hazards(evaluate.EvaluateListed(will, cluster.Workloads, nil, cluster.Running, p.From)))
	return nil
}

// readInputs plans for a cluster without turndown as it would be after the install.
func (c *Cluster) readInputs(ctx context.Context, p *plan.Plan) (decide.Inputs, error) {
	in, err := engine.ReadInputs(ctx, c.Config, c.SystemNamespace)
	if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return in, err
	}
	available, unreachable := engine.ReadAvailable(ctx, c.Config, c.SystemNamespace)
	if unreachable != nil || available.Installed {
		return in, err
	}
	var unread []string
	for resource := range available.Unread {
		unread = append(unread, resource.Resource)
	}
	if slices.Sort(unread); len(unread) > 0 {
		p.Warnings = append(p.Warnings, "the plan does not allow for what could not be listed: "+strings.Join(unread, ", "))
	}
	return available.Inputs, nil
}

func (c *Cluster) read(
	ctx context.Context, p *plan.Plan, configs ...*decide.Config,
) (cluster plan.Cluster, listing *survey.Survey, err error) {
	// The kinds that no schedule selects may still drive one that is selected, stand behind it, or have pods that keep a pool up.
	var rules, selected []*sleeprule.Rule
	hasPools := false
	for _, cfg := range configs {
		for _, schedule := range cfg.Schedules {
			hasPools = hasPools || schedule.WholeCluster || len(schedule.Source.Spec.NodePools) > 0
			for _, rule := range cfg.Limits.Rules {
				selects := schedule.Workloads != nil && (rule.Follows || schedule.Workloads.Kinds.Match(rule.Kind))
				if selects && sleeprule.Find(selected, rule.Kind) == nil {
					selected = append(selected, rule)
				}
				if (selects || rule.Operated || rule.TakesOver || target.DefaultKinds.Match(rule.Kind)) && sleeprule.Find(rules, rule.Kind) == nil {
					rules = append(rules, rule)
				}
			}
		}
	}
	if listing, err = survey.Take(ctx, c.Config, c.Client, rules, ""); err != nil {
		return cluster, nil, err
	}
	p.Warnings = append(p.Warnings, listing.Unseen...)
	for _, rule := range listing.Forbidden {
		if sleeprule.Find(selected, rule.Kind) != nil {
			p.Warnings = append(p.Warnings, "you may not list "+rule.Kind.String()+", so the plan leaves that kind out")
		}
	}
	cluster.Forbidden = listing.Forbidden
	if cluster.Databases, err = c.readDatabases(ctx, p, configs); err != nil {
		return cluster, nil, err
	}
	memory := meter.Recall(ctx, c.Client, c.SystemNamespace)
	cluster.Workloads, cluster.Baseline, cluster.Quotes = listing.Objects, memory.Baseline, memory.Quotes
	if hasPools {
		cluster.Pools, err = c.readPools(ctx, p)
	}
	if running := engine.ReadCluster(ctx, c.Config); running.Unknown == "" {
		cluster.Running = running
	} else {
		p.Warnings = append(p.Warnings, "the plan does not show what pods, Jobs and local volumes would keep up, or what nodes save, as "+
			running.Unknown)
	}
	return cluster, listing, err
}

func (c *Cluster) readPools(ctx context.Context, p *plan.Plan) (pools []plan.Pool, err error) {
	found, err := c.Pools(ctx)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		p.Warnings = append(p.Warnings, "no node pools were found: a cloud's need --cloud and --cloud-cluster")
	}
	for _, pool := range found {
		if pool.Refusal != "" {
			p.Warnings = append(p.Warnings, fmt.Sprintf("node pool %s/%s cannot sleep: %s", pool.Provider, pool.Name, pool.Refusal))
			continue
		}
		pools = append(pools, plan.Pool{
			Provider: pool.Provider, Name: pool.Name, Pool: pool.Pool, AwakeNodes: pool.AwakeNodes, Template: pool.Template,
		})
	}
	return pools, nil
}

// withLeads gives a revision's schedules what wakeAhead: auto has learnt in the cluster, which applying them would keep.
func withLeads(revision *decide.Config, live decide.Inputs) *decide.Config {
	learnt := map[string]string{}
	for _, schedule := range live.Schedules {
		learnt[schedule.ID()] = schedule.Status.WakeAhead
	}
	in := revision.Inputs
	in.Schedules = slices.Clone(in.Schedules)
	for i, schedule := range in.Schedules {
		if lead := learnt[schedule.ID()]; lead != "" {
			in.Schedules[i] = schedule.DeepCopy()
			in.Schedules[i].Status.WakeAhead = lead
		}
	}
	return revision.Next(in)
}

// split parts a cluster's inputs into those that the revisions replace or prune, and the others.
func split(live decide.Inputs, fromHere func(metav1.Object) bool, before, after decide.Inputs) (others, replaced decide.Inputs) {
	others, replaced = live, decide.Inputs{SystemNamespace: live.SystemNamespace}
	others.Schedules, replaced.Schedules = part(live.Schedules, slices.Concat(before.Schedules, after.Schedules), fromHere)
	others.Policies, replaced.Policies = part(live.Policies, slices.Concat(before.Policies, after.Policies), fromHere)
	others.Overrides, replaced.Overrides = part(live.Overrides, slices.Concat(before.Overrides, after.Overrides), fromHere)
	return others, replaced
}

func part[T metav1.Object](live, inGit []T, fromHere func(metav1.Object) bool) (others, replaced []T) {
	named := map[[2]string]bool{}
	for _, object := range inGit {
		named[[2]string{object.GetNamespace(), object.GetName()}] = true
	}
	for _, object := range live {
		if named[[2]string{object.GetNamespace(), object.GetName()}] || fromHere(object) {
			replaced = append(replaced, object)
		} else {
			others = append(others, object)
		}
	}
	return others, replaced
}

func join(cluster, revision decide.Inputs) decide.Inputs {
	cluster.Schedules = slices.Concat(cluster.Schedules, revision.Schedules)
	cluster.Policies = slices.Concat(cluster.Policies, revision.Policies)
	cluster.Overrides = slices.Concat(cluster.Overrides, revision.Overrides)
	cluster.Namespaces = slices.Clone(cluster.Namespaces)
	// Applying a Namespace adds its labels to those that it has.
	for _, applied := range revision.Namespaces {
		if i := slices.IndexFunc(cluster.Namespaces, func(n target.Namespace) bool { return n.Name == applied.Name }); i >= 0 {
			namespace := &cluster.Namespaces[i]
			namespace.Labels, namespace.Excluded = labels.Merge(namespace.Labels, applied.Labels), namespace.Excluded || applied.Excluded
		}
	}
	return cluster
}
