package sleeprule

import (
	"cmp"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Pods is what an object's status says of its pods. A status that is empty says that there are none.
type Pods struct {
	Running, Ready, Wanted int64
	// Reported is true once a controller has filled in the status.
	Reported bool
	// Stale is true until that controller has seen the latest change.
	Stale bool
	// Trouble is the controller's own word on what is wrong, if it has one.
	Trouble string
}

// troubles are the conditions whose message names a cause, the most telling first.
var troubles = []struct {
	conditionType string
	status        metav1.ConditionStatus
}{
	{"ReplicaFailure", metav1.ConditionTrue},
	{"InvalidSpec", metav1.ConditionTrue},
	{"NotReady", metav1.ConditionTrue},
	{"Progressing", metav1.ConditionFalse},
	{"Ready", metav1.ConditionFalse},
}

func (o *Object) readStatus(whole content, generation int64) {
	pods, status := &o.Pods, whole.get("status")
	for _, path := range o.Rule.RunningPods {
		count, _ := whole.at(path).integer()
		pods.Running += count
	}
	pods.Ready, _ = whole.at(o.Rule.ReadyPods).integer()
	pods.Running = max(pods.Running, pods.Ready)
	var sized bool
	if pods.Wanted, sized = o.Size(); !sized {
		pods.Wanted, _ = whole.at(o.Rule.WantedPods).integer()
	}
	observed, known := observedGeneration(status.get("observedGeneration"))
	pods.Stale, pods.Reported = known && observed < generation, known || pods.Running > 0
	for _, trouble := range troubles {
		if found := findCondition(whole, trouble.conditionType); pods.Trouble == "" && found.get("status").text() == string(trouble.status) {
			pods.Trouble = found.get("message").text()
		}
	}

	if o.Rule.ReadyPods == "" {
		ready := condition(whole, "Ready")
		// Strimzi writes NotReady in place of Ready.
		o.Ready = ready == "" && condition(whole, "NotReady") != metav1.ConditionTrue || ready == metav1.ConditionTrue
	} else {
		o.Ready = pods.Ready >= pods.Wanted
	}
	switch o.Kind {
	case rollout:
		if phase := status.get("phase").text(); phase == "Paused" || phase == "Degraded" {
			pods.Trouble = "it is " + phase + ": " + cmp.Or(status.get("message").text(), "look at the Rollout")
		}
	case cnpgCluster:
		o.readHibernation(findCondition(whole, hibernation))
	}
	o.Ready = o.Ready && !pods.Stale
}

// observedGeneration also reads Argo Rollouts' form, which is a string.
func observedGeneration(field content) (int64, bool) {
	if text := field.text(); text != "" {
		observed, err := strconv.ParseInt(text, 10, 64)
		return observed, err == nil
	}
	return field.integer()
}

// readHibernation corrects the counts of a CloudNativePG cluster. It has no StatefulSet, and counts
// only ready pods: the condition, which lasts as long as the annotation, alone says that all are gone.
func (o *Object) readHibernation(state content) {
	pods := &o.Pods
	if asked := o.live(annotation(hibernation)).value == hibernate; asked != state.isObject() {
		pods.Stale = pods.Reported || !asked
		return
	}
	switch reason := state.get("reason").text(); {
	case !state.isObject():
	case state.get("status").text() == string(metav1.ConditionTrue):
		pods.Running, pods.Reported, pods.Trouble = 0, true, ""
	case reason == "DeletingPods" || reason == "WaitingPodsDeletion":
		pods.Running, pods.Reported, pods.Trouble = max(pods.Running, 1), true, ""
	default:
		pods.Running, pods.Reported, pods.Trouble = max(pods.Running, 1), true, cmp.Or(state.get("message").text(), reason)
	}
}

func findCondition(whole content, conditionType string) content {
	for entry := range whole.get("status", "conditions").items() {
		if entry.get("type").text() == conditionType {
			return entry
		}
	}
	return content{}
}

func condition(whole content, conditionType string) metav1.ConditionStatus {
	return metav1.ConditionStatus(findCondition(whole, conditionType).get("status").text())
}

// PodsLeft returns how many pods an object that is at its sleeping values asks for. Of a
// policy's rule we know only the values, so it is the largest number among them.
func (o *Object) PodsLeft() int64 {
	var left int64
	for _, field := range o.Rule.Fields {
		value := o.live(field.Path).value
		if field.Mode == SizeText {
			text, _ := strconv.Unquote(string(value))
			value = Value(text)
		}
		if n, ok := field.count(value); ok {
			left = max(left, n)
		}
	}
	return left
}

// Sleeps reports whether an object has a record and is still at the values that were set.
func (o *Object) Sleeps() bool {
	if o.Record == nil {
		return false
	}
	for _, saved := range o.Record.Fields {
		if field, current := o.Rule.field(saved.Path); current && field.exceeds(o.live(saved.Path).value, saved.Set) {
			return false
		}
	}
	return true
}

// Idle reports whether a sleep at size zero would find nothing to change.
func (o *Object) Idle() bool { return !o.compare(0).tooAwake }
