package hazard

import (
	"github.com/turndown-gitops/turndown/policies/cause"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/text"
)

// ofCalls names the calls that may find their Service asleep.
func (f finder) ofCalls(calls []decide.Call) (found []Hazard) {
	if len(calls) == 0 {
		return nil
	}
	// sleeping has one workload that stands for each namespace.
	sleeping, callers := map[string]*sleeprule.Object{}, map[string]*sleeprule.Object{}
	for _, w := range f.Workloads {
		if first := sleeping[w.Namespace]; f.scheduled[w.Ref] != nil && (first == nil || w.String() < first.String()) {
			sleeping[w.Namespace] = w.Object
		}
		callers[w.String()] = w.Object
	}
	for _, call := range calls {
		from, to, caller := cause.NamespaceOf(call.Caller), cause.NamespaceOf(call.Service), callers[call.Caller]
		if sleeping[to] == nil || caller != nil && !f.minds(caller) {
			continue
		}
		// The waker can write the record of calls, and what it writes ends up on terminals.
		h := Hazard{Object: text.Plain(call.Caller), Message: "it calls " + text.Plain(call.Service)}
		switch callerSleeps := caller == nil && sleeping[from] != nil || caller != nil && f.scheduled[caller.Ref] != nil; {
		case !callerSleeps && caller != nil && caller.Runs != nil && !f.runs(sleeping[to], caller.Runs.Times()).asleep:
			continue
		case !callerSleeps:
			h.Reason, h.Namespace, h.Message = CalledWhileAsleep, to, h.Message+", and stays awake while that sleeps"
			h.Cure = "exclude what it calls from the schedule, unless it can do without that"
		case !f.Declares(from, to):
			h.Reason, h.Namespace, h.Message = NeedNotDeclared, from, h.Message+", which may be asleep while it is awake"
			h.Cure = "add {namespace: " + text.Plain(to) + "} to the needs of its schedule"
		default:
			continue
		}
		found = append(found, h)
	}
	return found
}

// minds is false for a caller that does not run, and for a proxy or a scraper, which names Services without depending on them.
func (f finder) minds(caller *sleeprule.Object) bool {
	size, sized := caller.AwakeSize()
	return (!sized || size > 0) && !caller.Suspended() && !target.IsPlatform(caller.Namespace) &&
		!target.IsIngress(caller.Labels) && !target.IsIngress(caller.PodLabels) && !target.IsMonitoring(caller.Name, caller.Labels)
}
