package decide

import (
	"slices"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/hooks"
)

// MessageHook is a hook that sends messages about namespaces, with the schedules in force that have it.
type MessageHook struct {
	v1alpha1.Hook
	Schedules []*Schedule
}

// MessageHooks returns those hooks by their hooks.Key. A dry run has none.
func (c *Config) MessageHooks() map[string]MessageHook {
	found := map[string]MessageHook{}
	for _, schedule := range c.clusterSchedules {
		for _, hook := range schedule.Source.Spec.Hooks {
			if hooks.IsMessage(hook) {
				key := hooks.Key(hook)
				found[key] = MessageHook{hook, append(found[key].Schedules, schedule)}
			}
		}
	}
	return found
}

// Speaker returns the first of a hook's schedules that selects a namespace, or nil.
func (c *Config) Speaker(hook MessageHook, namespace string) *Schedule {
	scope := c.scope(namespace)
	for _, schedule := range scope.schedules {
		if slices.Contains(hook.Schedules, schedule) && !schedule.Workloads.ExcludesNamespace(scope.namespace) {
			return schedule
		}
	}
	return nil
}
