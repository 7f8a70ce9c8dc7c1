package nodepool

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/reconcile/external"
	"github.com/turndown-gitops/turndown/reconcile/kube"
)

// relistInterval applies to clouds. Sleeping pools are watched through their Nodes.
const relistInterval = 10 * time.Minute

func inCluster(provider v1alpha1.Provider) bool {
	return provider == v1alpha1.ProviderKarpenter || provider == v1alpha1.ProviderCAPI
}

// discovered is a provider's pools, and what became of those that Kubecost's controller left asleep.
type discovered struct {
	refs      []Ref
	adoptions []Adoption
}

type listing = external.Listing[discovered]

// lister keeps one provider's listing.
type lister struct {
	*external.Lister[discovered]
	// trigger is what the last refresh was about, or nil if there has been none.
	trigger *listTrigger
}

func (s *shared) newLister(name v1alpha1.Provider, sizes map[string]int32, changed kube.Signal) *lister {
	var adoptions []Adoption
	adopted := inCluster(name)
	options := external.ListerOptions[discovered]{
		Changed: changed,
		IsFinal: func(err error) bool { return errors.Is(err, ErrNotInstalled) || errors.Is(err, ErrRefused) },
		List: func(ctx context.Context) (discovered, error) {
			provider, err := s.providers[name].Open(ctx)
			if err != nil {
				return discovered{}, err
			}
			refs, err := provider.List(ctx)
			if err == nil && !adopted {
				// This comes before any pool is known, or a sleep would save an empty one as it is.
				adoptions = adoptAll(ctx, s.records, name, provider, refs, sizes, false)
				adopted = !slices.ContainsFunc(adoptions, func(a Adoption) bool {
					return a.Err != nil && !errors.Is(a.Err, errSizeLost) && !errors.Is(a.Err, ErrNotFound)
				})
			}
			if err == nil {
				err = s.readDryRuns(ctx, name, provider, refs)
			}
			return discovered{refs, adoptions}, err
		},
	}
	if !inCluster(name) {
		options.Interval = relistInterval
	}
	return &lister{Lister: external.NewLister(options)}
}

// listTrigger holds all that can make a provider's pools matter anew.
type listTrigger struct {
	schedules []external.ScheduleState
	// unknownNodes belong to no pool that is listed.
	unknownNodes []string
}

// relist asks a provider for its pools when a schedule changes, sleeps or wakes, or a Node of no known pool comes or goes.
func (c *Controller) relist(v *view) {
	var unknownNodes []string
	pools := slices.Collect(maps.Values(v.pools))
	for _, node := range v.cluster.Nodes {
		if !slices.ContainsFunc(pools, func(pool *entry) bool { return pool.ref.Owns(node) }) {
			unknownNodes = append(unknownNodes, node.Name)
		}
	}
	for name, l := range c.listers {
		next := &listTrigger{schedules: external.ScheduleStates(v.evaluation, func(s *decide.Schedule) bool { return asks(s, name) })}
		if len(next.schedules) > 0 {
			next.unknownNodes = unknownNodes
		}
		same := l.trigger != nil && slices.Equal(l.trigger.schedules, next.schedules) &&
			slices.Equal(l.trigger.unknownNodes, next.unknownNodes)
		// A cloud is listed with no schedule too, so that the first one finds its pools known.
		if !same && (len(next.schedules) > 0 || !inCluster(name)) {
			v.listings[name] = l.Refresh()
		}
		l.trigger = next
	}
}

// asks reports whether a schedule may mean pools of the provider.
func asks(s *decide.Schedule, provider v1alpha1.Provider) bool {
	return !s.Source.Spec.Disabled && (s.WholeCluster && !inCluster(provider) ||
		slices.ContainsFunc(s.Source.Spec.NodePools, func(p v1alpha1.NodePool) bool { return p.Provider == "" || p.Provider == provider }))
}

// scheduleProblems says which of a schedule's pools cannot be found, and why.
func scheduleProblems(s *decide.Schedule, listings map[v1alpha1.Provider]listing) (problems []v1alpha1.Problem) {
	if s.Source.Spec.Disabled {
		return nil
	}
	add := func(reason, message string, warning bool) {
		problem := v1alpha1.Problem{
			Object: v1alpha1.ScheduleKind + "/" + s.Name, Reason: reason, Message: external.Plain(message), Warning: warning,
		}
		if !slices.Contains(problems, problem) {
			problems = append(problems, problem)
		}
	}
	for provider, found := range listings {
		switch {
		case found.Err == nil, errors.Is(found.Err, ErrNotInstalled), !asks(s, provider):
		case errors.Is(found.Err, ErrRefused):
			add(reasonRefused, found.Err.Error(), s.WholeCluster)
		default:
			add(reasonDiscovery, fmt.Sprintf("the %s pools cannot be listed: %v", provider, found.Err), false)
		}
	}
	for _, pool := range s.Source.Spec.NodePools {
		found, configured := listings[pool.Provider]
		switch {
		case pool.Provider != "" && !configured:
			add(external.ReasonNotConfigured, notConfigured(pool.Provider), false)
		case errors.Is(found.Err, ErrNotInstalled):
			add(external.ReasonNotConfigured, fmt.Sprintf("provider %s cannot be used: %v", pool.Provider, found.Err), false)
		default:
			if message := unmatched(pool, listings); message != "" {
				add(reasonNoSuchPool, message, strings.ContainsAny(pool.Name, "*?["))
			}
		}
	}
	slices.SortFunc(problems, func(a, b v1alpha1.Problem) int { return strings.Compare(a.Message, b.Message) })
	return problems
}

// unmatched says that a name matches no pool, once that is certain.
func unmatched(pool v1alpha1.NodePool, listings map[v1alpha1.Provider]listing) string {
	var names []string
	hint := ": no --cloud is set"
	for provider, found := range listings {
		if !inCluster(provider) || pool.Provider != "" {
			hint = ""
		}
		if pool.Provider != "" && pool.Provider != provider {
			continue
		}
		if !found.Known || found.Err != nil && !errors.Is(found.Err, ErrNotInstalled) {
			return ""
		}
		for _, ref := range found.Found.refs {
			names = append(names, ref.Name)
		}
	}
	if slices.ContainsFunc(names, target.Globs{pool.Name}.Match) {
		return ""
	}
	slices.Sort(names)
	if len(names) > 0 {
		hint = text.Suggest(pool.Name, names)
	}
	return fmt.Sprintf("no node pool matches %q%s", pool.Name, hint)
}
