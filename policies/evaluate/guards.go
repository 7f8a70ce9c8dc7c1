package evaluate

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
)

// Guards says what the sleep of a pool must not harm, for a drain that happens now.
func (e *Evaluation) Guards(cluster *placement.Cluster, self Self, provider v1alpha1.Provider, name string) placement.Guards {
	hasNoPods := func(o *sleeprule.Object, _ *placement.Pod) bool {
		size, sized := o.Size()
		return o.Record != nil && o.Sleeps() && o.Kind != sleeprule.CronJob && o.Kind != sleeprule.CronWorkflow && (!sized || size == 0)
	}
	return e.guards(cluster, self, provider, name, e.Time, hasNoPods)
}

// GuardsAt is Guards for a dry run or a plan, in which the workloads that would sleep at that time still have their pods.
func (e *Evaluation) GuardsAt(
	cluster *placement.Cluster, self Self, provider v1alpha1.Provider, name string, at time.Time,
) placement.Guards {
	verdicts := map[*sleeprule.Object]decide.Verdict{}
	wouldHaveNoPods := func(o *sleeprule.Object, pod *placement.Pod) bool {
		verdict, known := verdicts[o]
		if !known {
			verdict = e.Verdict(o, at)
			verdicts[o] = verdict
		}
		if o.Kind == sleeprule.CronJob || o.Kind == sleeprule.CronWorkflow { // a run that has begun goes on
			return verdict.Asleep && pod.Created().After(verdict.Since)
		}
		return verdict.Asleep && verdict.Size == 0
	}
	return e.guards(cluster, self, provider, name, at, wouldHaveNoPods)
}

func (e *Evaluation) guards(
	cluster *placement.Cluster, self Self, provider v1alpha1.Provider, name string,
	at time.Time, sleeps func(*sleeprule.Object, *placement.Pod) bool,
) placement.Guards {
	chains, standings := map[target.Ref][]*sleeprule.Object{}, map[*placement.Pod]placement.Standing{}
	standing := func(pod *placement.Pod) placement.Standing {
		if known, ok := standings[pod]; ok {
			return known
		}
		workload := pod.Workload()
		if _, known := chains[workload]; !known {
			chains[workload] = e.above(workload)
		}
		standings[pod] = e.podStanding(pod, chains[workload], at, sleeps)
		return standings[pod]
	}
	force := e.forces(e.Config.Pool(provider, name, at), provider, name)
	return placement.Guards{Standing: standing, Essentials: e.essentials(cluster, self), Force: force}
}

// forces reports whether the schedule that decides on a pool drains it whatever runs there.
func (e *Evaluation) forces(verdict decide.Verdict, provider v1alpha1.Provider, name string) bool {
	deciding := e.Config.Named(verdict.Schedule)
	return deciding != nil && deciding.Forces(provider, name)
}

func (e *Evaluation) podStanding(
	pod *placement.Pod, above []*sleeprule.Object, at time.Time, sleeps func(*sleeprule.Object, *placement.Pod) bool,
) (st placement.Standing) {
	// A pod whose workload is of a kind that has no rule can still be marked, or be in a protected namespace.
	if len(above) == 0 || pod.Excluded {
		st.Protected = e.Config.Spares(&target.Object{Ref: pod.Workload(), Excluded: pod.Excluded})
	}
	for _, o := range above {
		st.Sleeps = st.Sleeps || sleeps(o, pod)
		st.LosesData = cmp.Or(st.LosesData, o.LosesData)
		st.Protected = cmp.Or(st.Protected, e.Config.Spares(&o.Object))
		// What is kept awake because a sleep would harm it must not be left without a node instead.
		switch verdict := e.Verdict(o, at); verdict.Reason {
		case decide.ReasonVolumes, decide.ReasonCannotSleep, decide.ReasonNoWayBack:
			st.Protected = cmp.Or(st.Protected, "it cannot sleep: "+verdict.Message)
		}
	}
	return st
}

// above lists the known objects that a pod of this workload comes from: the workload, what owns it, and what sets their size.
func (e *Evaluation) above(workload target.Ref) (found []*sleeprule.Object) {
	var climb func(target.Ref)
	climb = func(ref target.Ref) {
		w, known := e.Find(ref)
		if !known {
			w, known = e.Find(creatorOf(ref))
		}
		if !known || slices.Contains(found, w.Object) {
			return
		}
		found = append(found, w.Object)
		for _, owner := range w.Owners {
			climb(owner)
		}
		if sizeOwner, _ := e.relations.sizeOwner(w.Object); sizeOwner.Name != "" {
			climb(sizeOwner)
		}
	}
	climb(workload)
	return found
}

// creatorOf goes by its name to what has made an object that is not cached itself.
func creatorOf(ref target.Ref) target.Ref {
	scheduled := ref.Name[:max(0, strings.LastIndex(ref.Name, "-"))] // a run is named after its time
	switch ref.Kind.String() {
	case "Job.batch":
		ref.Kind, ref.Name = sleeprule.CronJob, scheduled
	case "Workflow.argoproj.io":
		ref.Kind, ref.Name = sleeprule.CronWorkflow, scheduled
	case "VirtualMachineInstance.kubevirt.io":
		ref.Kind.Kind = "VirtualMachine"
	}
	return ref
}
