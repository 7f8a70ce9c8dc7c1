package sleeprule

import (
	"encoding/json"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// fuzzed are objects without a record, one for each way of sleeping.
var fuzzed = []string{
	"apiVersion: apps/v1, kind: Deployment, metadata: {name: x}, spec: {replicas: 3, paused: false}",
	"apiVersion: apps/v1, kind: DaemonSet, metadata: {name: x}, spec: {template: {spec: {hostname: a}}}",
	"apiVersion: batch/v1, kind: CronJob, metadata: {name: x}, spec: {schedule: a}",
	"apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: x}, spec: {scaleTargetRef: {name: a}}",
	"apiVersion: pxc.percona.com/v1, kind: PerconaXtraDBCluster, metadata: {name: x}, spec: {pxc: {size: 3, image: a}}",
	privateBalancer + ", status: {}",
	"apiVersion: pxc.percona.com/v1, kind: PerconaXtraDBCluster, metadata: {name: shrunk}, spec: {pxc: {image: a}}",
}

// unruled is an object without all that its rule may change.
func (s *subject) unruled() Value {
	obj := s.obj.DeepCopy()
	ours := []Pointer{annotation(v1alpha1.SavedAnnotation), annotation(memoAnnotation)}
	for _, path := range slices.Concat(s.rule.Paths(), s.rule.Kept, holdPaths, ours) {
		for keys := path.keys(); len(keys) > 1; keys = keys[:len(keys)-1] {
			if rest, _ := pointerTo(keys...).in(obj).(map[string]any); len(rest) > 0 && len(keys) < len(path.keys()) {
				break
			}
			unstructured.RemoveNestedField(obj.Object, keys...)
		}
	}
	return valueOf(obj.Object)
}

// FuzzRecord puts any record and any memo on an object, as all who can edit it can. No write may follow
// but to the rule's fields, the writes must end, and each must leave a record that can be read.
func FuzzRecord(f *testing.F) {
	var states [][2]*subject
	for i, text := range fuzzed {
		awake, asleep := newSubject(text), newSubject(text)
		step := Next(asleep.read(), asleepAt(0), Memory{SeenAwake: true}, evening).WithHold(Hold{Prunes: true})
		step.record.Raises = Raises{Count: 1, At: evening, By: "helm", Undone: true}
		asleep.apply(step)
		states = append(states, [2]*subject{asleep, awake})
		for _, raised := range []bool{false, true} {
			f.Add(uint8(i), raised, step.record.encode(), step.memo.encode())
		}
	}
	const (
		start = `{"version":1,"kind":"Deployment.apps","fields":[`
		size  = `{"path":"/spec/replicas","was":3,"set":0}`
		hold  = `{"path":"/metadata/annotations/kustomize.toolkit.fluxcd.io~1reconcile","set":"disabled"`
		pause = `{"version":1,"kind":"PerconaXtraDBCluster.pxc.percona.com","fields":[{"path":"/spec/pause","set":true}]}`
	)
	// A time that can be read but not written, an annotation that is no string, a hold alone, and a size that no patch can set.
	f.Add(uint8(0), false, start+size+`],"raises":{"count":1,"at":"9999-12-31T23:00:00-02:00"}}`, "")
	f.Add(uint8(0), false, start+size+","+hold+`,"was":1}]}`, "")
	f.Add(uint8(0), false, start+hold+`}]}`, `{"version":1,"flux":"prunable"}`)
	f.Add(uint8(len(fuzzed)-1), false, pause, `{"version":1,"kept":{"/spec/pxc/size":3,"/spec/haproxy/size":{"a":null}}}`)
	f.Add(uint8(len(fuzzed)-1), false, pause, `{"version":1,"kept":{"/spec/pxc/size":0.0}}`)
	f.Fuzz(func(t *testing.T, which uint8, raised bool, record, memo string) {
		state := states[int(which)%len(states)][0]
		if raised {
			state = states[int(which)%len(states)][1]
		}
		for _, wants := range [][]Want{{{}}, {asleepAt(0), asleepAt(1), {}}, {{Asleep: true, Delegated: true}, {Delegated: true}}} {
			s := &subject{rule: state.rule, obj: state.obj.DeepCopy(), now: evening}
			s.set(annotation(v1alpha1.SavedAnnotation), record)
			s.set(annotation(memoAnnotation), memo)
			Preserve(states[int(which)%len(states)][1].obj.DeepCopy(), s.obj)
			o, before := s.read(), s.unruled()
			if o.RecordErr != nil {
				if Next(o, wants[0], Memory{}, evening).Action != None {
					t.Fatal("a record that cannot be read leads to a write")
				}
				return
			}
			if o.FluxWouldPrune() && o.Sleeps() && len(wants) == 1 {
				s.apply(o.LeaveAsleep())
			}
			for _, want := range wants {
				step := Next(s.read(), want, s.memory, evening)
				if !json.Valid(step.TrialPatch()) || !json.Valid(step.ReleasePatch()) {
					t.Fatalf("%+v has a patch that is no JSON", step)
				}
				s.settle(t, want)
			}
			if _, _, err := unstructured.NestedStringMap(s.obj.Object, "metadata", "annotations"); err != nil {
				t.Fatalf("the API server would refuse the wake: %v", err)
			}
			if after := s.read(); s.unruled() != before || after.Record != nil && !after.LeftFlux() {
				t.Fatalf("it woke as %v", s.obj)
			}
		}
	})
}
