package sleeprule

import (
	"slices"
	"strconv"
	"strings"

	"github.com/turndown-gitops/turndown/policies/target"
)

// Sizing is what the controller of an autoscaler or a Rollout does to the size of its target.
type Sizing struct {
	// Lowers is true if it may lower the target once the object sleeps.
	Lowers bool
	// Never is true if the object says that its target keeps its own pods.
	Never bool
	// Frozen is true if its owner has told it not to raise the target.
	Frozen bool
	// Guess stands in for the target's size in a sleep that did not save it.
	Guess int64
}

func (o *Object) readSizing(whole content, annotations map[string]string) {
	switch o.Kind {
	case rollout:
		mode := whole.at(o.Rule.Target).get("scaleDown").text()
		o.Sizing = Sizing{Lowers: mode == "onsuccess" || mode == "progressively", Never: mode == "never"}
	case scaledObject:
		least, _ := whole.get("spec", "minReplicaCount").integer()
		original, _ := whole.get("status", "originalReplicaCount").integer()
		o.Sizing = Sizing{Lowers: true, Guess: max(least, original, 1)}
		for _, key := range []string{"autoscaling.keda.sh/paused", "autoscaling.keda.sh/paused-scale-out"} {
			// KEDA takes whatever is not a boolean for true.
			if text, ok := annotations[key]; ok {
				paused, err := strconv.ParseBool(text)
				o.Sizing.Frozen = o.Sizing.Frozen || paused || err != nil
			}
		}
	default:
		o.Sizing.Lowers = o.Rule.Follows
	}
}

// TargetSize returns, for a sleeping object that may have lowered its target, the size
// that the target had before, and the size at or below which it has been lowered.
func (o *Object) TargetSize() (before, lowered int64) {
	if o.Record == nil || !o.Sizing.Lowers {
		return 0, 0
	}
	for _, saved := range o.Record.Fields {
		if n, err := strconv.ParseInt(strings.Trim(string(saved.Set), `"`), 10, 32); err == nil {
			lowered = max(lowered, n)
		}
	}
	if size := o.memo.TargetSize; size != nil {
		return int64(*size), lowered
	}
	return o.Sizing.Guess, lowered
}

// RunBy returns the object that an operator made a StatefulSet for without saying so in an owner
// reference. Zalando's operator gives the two one name. The result is sure if the StatefulSet also has
// that operator's default labels; otherwise it holds only if there is such an object.
func (o *Object) RunBy() (parent target.Ref, sure bool) {
	if o.Kind != StatefulSet || o.Owner != "" {
		return target.Ref{}, false
	}
	isSpilo := o.Labels["application"] == "spilo" && o.Labels["cluster-name"] == o.Name
	return target.Ref{Kind: zalandoCluster, Namespace: o.Namespace, Name: o.Name}, isSpilo
}

// planSave saves the size that another controller is about to lower, and changes nothing else.
// With a record of its own, the workload wakes whatever becomes of that controller's object.
func (s *Step) planSave(want Want) {
	o := s.object
	s.record = o.Record
	if o.Record != nil {
		s.Raises = o.Record.Raises
	}
	if o.Sleeps() {
		s.State = Asleep
	}
	if field, sized := o.Rule.sizeField(); sized && !want.Blocked {
		awake := o.awake(field)
		if asleep := field.asleep(awake, want.Size); asleep != awake {
			saved, _ := o.Record.saved(field.Path)
			saved.Path, saved.Was, saved.Set = field.Path, awake, asleep
			fields := []Saved{saved}
			if o.Record != nil {
				fields = append(fields, slices.DeleteFunc(slices.Clone(o.Record.Fields), func(other Saved) bool { return other.Path == field.Path })...)
			}
			s.record = s.newRecord(fields, want)
		}
	}
	s.chooseSleepAction()
}

// planOwed gives a record to a workload that another controller lowered before its size was saved on it.
func (s *Step) planOwed(want Want) bool {
	o := s.object
	field, _ := o.Rule.sizeField()
	size, sized := o.Size()
	if o.Record != nil || !sized || size >= want.Owed {
		return false
	}
	s.Action, s.State = Note, Asleep
	s.record = s.newRecord([]Saved{{Path: field.Path, Was: number(want.Owed), Set: number(size)}}, want)
	return true
}
