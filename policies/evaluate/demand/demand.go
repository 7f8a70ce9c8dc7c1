// Package demand has the one rule by which a node pool or a database is wanted:
// a workload that could use it is wanted awake, for whatever reason.
package demand

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/window"
)

// Reason is the verdict on a pool or a database that stays up for workloads.
const Reason decide.Reason = "WorkloadsAwake"

// Demand sums up the verdicts on all workloads at one time.
type Demand struct {
	// awake has, for each schedule, the verdict on one of its workloads that is wanted awake, if any is.
	awake map[*decide.Schedule]*decide.Verdict
	// marked has, for each schedule, one of its workloads that runs on because its owner has excluded it.
	marked map[*decide.Schedule]string
	// placed has one workload that is wanted awake for each way of being placed.
	placed map[string]wanted
	// labels are the keys by which any workload chooses its nodes.
	labels sets.Set[string]
	until  time.Time
}

type wanted struct {
	workload *sleeprule.Object
	verdict  *decide.Verdict
}

// New returns the demand of no workloads.
func New() *Demand {
	return &Demand{awake: map[*decide.Schedule]*decide.Verdict{}, placed: map[string]wanted{}}
}

// Add takes in the verdict on one workload. One that never sleeps keeps no pool up, or none
// could ever sleep. The drain looks at where its pods are, and whether they can move.
func (d *Demand) Add(workload *sleeprule.Object, verdict decide.Verdict) {
	if verdict.Protected() {
		if workload.Excluded && hasPods(workload) {
			for _, schedule := range verdict.Selecting {
				d.mark(schedule, workload.String())
			}
		}
		return
	}
	d.until = window.Soonest(d.until, verdict.Until)
	for _, key := range constraintsOf(workload).Keys() {
		d.noteLabel(key)
	}
	if verdict.Asleep || len(verdict.Selecting) == 0 {
		return
	}
	if key := placementKey(workload); hasPods(workload) && tellsMore(&verdict, d.placed[key].verdict) {
		d.placed[key] = wanted{workload, new(verdict)}
	}
	for _, schedule := range verdict.Selecting {
		if tellsMore(&verdict, d.awake[schedule]) {
			d.awake[schedule] = new(verdict)
		}
	}
}

func (d *Demand) noteLabel(key string) {
	if d.labels == nil {
		d.labels = sets.New[string]()
	}
	d.labels.Insert(key)
}

// Relevant returns as much of a template as the verdicts depend on. That changes far less often than the nodes' labels do.
func (d *Demand) Relevant(nodes placement.Template) placement.Template {
	nodes.Labels = maps.Clone(nodes.Labels)
	// Every node has the label of its OS, which tells a template from one that is unknown.
	maps.DeleteFunc(nodes.Labels, func(key, _ string) bool {
		return key != corev1.LabelOSStable && (!d.labels.Has(key) || placement.IsPerNode(key))
	})
	return nodes
}

func (d *Demand) mark(schedule *decide.Schedule, workload string) {
	if d.marked == nil {
		d.marked = map[*decide.Schedule]string{}
	}
	if known := d.marked[schedule]; known == "" || workload < known {
		d.marked[schedule] = workload
	}
}

// Merge takes in the demand of other workloads, which can also change at edge, unless that is zero.
func (d *Demand) Merge(other *Demand, edge time.Time) {
	d.until = window.Soonest(d.until, window.Soonest(other.until, edge))
	for key, w := range other.placed {
		if tellsMore(w.verdict, d.placed[key].verdict) {
			d.placed[key] = w
		}
	}
	for schedule, awake := range other.awake {
		if tellsMore(awake, d.awake[schedule]) {
			d.awake[schedule] = awake
		}
	}
	for key := range other.labels {
		d.noteLabel(key)
	}
	for schedule, workload := range other.marked {
		d.mark(schedule, workload)
	}
}

// tellsMore picks the verdict that status quotes. The choice must not depend on
// the order of the workloads, or status would change while nothing else does.
func tellsMore(a, b *decide.Verdict) bool {
	switch {
	case b == nil:
		return true
	case a.OutranksHours() != b.OutranksHours():
		return a.OutranksHours()
	case a.Message != b.Message:
		return a.Message < b.Message
	}
	return a.Schedule < b.Schedule
}

// Pool takes the verdict of a pool's own schedules. The workloads that could use the pool are theirs, and any other that could run on it.
func (d *Demand) Pool(own decide.Verdict, nodes placement.Template) decide.Verdict {
	return d.overrule(own, "could run on it", func(workload *sleeprule.Object) bool { return nodes.MayRun(constraintsOf(workload)) })
}

func constraintsOf(workload *sleeprule.Object) placement.Constraints {
	c := placement.Constraints{NodeSelector: workload.NodeSelector, NodeAffinity: workload.NodeAffinity, Tolerations: workload.Tolerations}
	if workload.Rule.Pods == "" { // an operator writes the pods, with tolerations that we do not see
		c.Tolerations = anyTaint
	}
	return c
}

var anyTaint = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}

// Database is Pool for a database. Nothing shows who connects to one, so its schedules' workloads stand for its users.
func (d *Demand) Database(own decide.Verdict) decide.Verdict {
	verdict := d.overrule(own, "could use it", func(*sleeprule.Object) bool { return !nameWorkloads(own.Selecting) })
	for _, schedule := range own.Selecting {
		if workload := d.marked[schedule]; workload != "" && verdict.Asleep {
			verdict.Asleep, verdict.Blocked, verdict.Reason = false, "", Reason
			verdict.Message = workload + " could use it, and is marked " + v1alpha1.ExcludeKey +
				"; if it does not, list it in the schedule's exclude"
		}
	}
	return verdict
}

// CouldUse reports whether a workload of some schedules could use a database of others. If those name no workloads, any could.
func CouldUse(workloads, databases []*decide.Schedule) bool {
	shared := func(schedule *decide.Schedule) bool { return slices.Contains(databases, schedule) }
	return slices.ContainsFunc(workloads, shared) || len(workloads) > 0 && !nameWorkloads(databases)
}

func nameWorkloads(schedules []*decide.Schedule) bool {
	return slices.ContainsFunc(schedules, func(schedule *decide.Schedule) bool { return schedule.Workloads != nil })
}

// overrule keeps up what its own schedules want asleep, for one of their workloads or for another that could use it.
func (d *Demand) overrule(own decide.Verdict, relation string, couldUse func(*sleeprule.Object) bool) decide.Verdict {
	if len(own.Selecting) == 0 || own.Protected() {
		return own
	}
	verdict := own
	if own.Asleep {
		if awake, why := d.keeping(own.Selecting, relation, couldUse); awake != nil {
			// The workload's verdict knows the schedule, override or policy that decided.
			verdict = *awake
			verdict.Selecting, verdict.Reason, verdict.Message = own.Selecting, Reason, why
		}
	}
	verdict.Until = window.Soonest(own.Until, d.until)
	return verdict
}

func (d *Demand) keeping(
	schedules []*decide.Schedule, relation string, couldUse func(*sleeprule.Object) bool,
) (awake *decide.Verdict, why string) {
	for _, schedule := range schedules {
		if awake := d.awake[schedule]; awake != nil {
			return awake, "workloads of schedule " + schedule.Name + " are " + describe(awake)
		}
	}
	for _, w := range d.placed {
		if tellsMore(w.verdict, awake) && couldUse(w.workload) {
			awake = w.verdict
		}
	}
	if awake == nil {
		return nil, ""
	}
	return awake, "workloads of schedule " + awake.Schedule + ", which " + relation + ", are " + describe(awake)
}

func describe(awake *decide.Verdict) string {
	switch {
	case awake.Reason == decide.ReasonNeeded:
		return "needed by schedule " + awake.NeededBy.Need.Schedule.Name
	case awake.OutranksHours():
		return "held awake by " + awake.Message
	}
	return "in their waking hours"
}

// hasPods is false for an autoscaler, whose target counts for itself, for a Service, and for a workload that is at zero anyway.
func hasPods(workload *sleeprule.Object) bool {
	size, sized := workload.AwakeSize()
	return !workload.Rule.Follows && workload.Kind != target.Service && (!sized || size > 0)
}

// placementKey is the same for workloads that the same pools may run.
func placementKey(workload *sleeprule.Object) string {
	key := string(workload.Rule.Pods)
	if len(workload.NodeSelector) > 0 {
		key += ";" + labels.Set(workload.NodeSelector).String()
	}
	if workload.NodeAffinity != nil {
		key += ";" + workload.NodeAffinity.String()
	}
	for _, t := range workload.Tolerations {
		key += ";" + t.Key + " " + string(t.Operator) + " " + t.Value + " " + string(t.Effect)
	}
	return key
}
