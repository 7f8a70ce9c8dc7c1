package sleeprule

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

var evening = time.Date(2027, 1, 4, 20, 0, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func object(text string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	return must(obj, yaml.Unmarshal([]byte(text), obj))
}

type grace time.Duration

func (g grace) RunsUntil(t time.Time) time.Time { return t.Add(time.Duration(g)) }
func (grace) CountsRaises(time.Time) bool       { return true }

func asleepAt(size int32) Want {
	return Want{Asleep: true, Scheduled: true, Size: size, Since: evening, GracePeriod: grace(15 * time.Minute)}
}

// subject is an object that takes patches, with the controller's memory of it.
type subject struct {
	rule   *Rule
	obj    *unstructured.Unstructured
	memory Memory
	now    time.Time
}

func (s *subject) read() *Object { return must(Read(s.rule, s.obj.DeepCopy())) }

func (s *subject) apply(step Step) {
	patched := &unstructured.Unstructured{}
	s.obj = must(patched, patched.UnmarshalJSON(must(jsonpatch.MergePatch(must(s.obj.MarshalJSON()), step.Patch("")))))
	unstructured.RemoveNestedField(s.obj.Object, "metadata", "resourceVersion")
	if annotations, _ := Pointer("/metadata/annotations").in(s.obj).(map[string]any); len(annotations) == 0 {
		s.obj.SetAnnotations(nil)
	}
}

// settle makes writes until none is due, and returns the last step.
func (s *subject) settle(t *testing.T, want Want) Step {
	t.Helper()
	for range 3 {
		o := s.read()
		if o.RecordErr != nil {
			t.Fatalf("our own record is refused: %v\n%v", o.RecordErr, s.obj)
		}
		step := Next(o, want, s.memory, s.now)
		if s.memory = step.Memory; step.Action == None {
			return step
		}
		s.apply(step)
	}
	t.Fatalf("the writes do not end: %v", s.obj)
	return Step{}
}

// setReplicas changes the size as another field manager, directly or through a subresource.
func (s *subject) setReplicas(n int64, subresource string) {
	s.obj.Object["spec"].(map[string]any)["replicas"] = n
	s.obj.SetManagedFields([]metav1.ManagedFieldsEntry{{
		Manager: "someone", Operation: metav1.ManagedFieldsOperationUpdate, Subresource: subresource,
		FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:replicas":{}}}`),
	}})
}

func (s *subject) replicas() int64 {
	size, _ := s.read().Size()
	return size
}

func newDeployment(replicas int64) *subject {
	obj := object(fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: %d}}", replicas))
	return &subject{rule: builtin[0], obj: obj, now: evening}
}

func TestEveryRuleUndoesExactlyWhatItDid(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	custom := &Rule{Kind: kind("example.com", "Queue"), Fields: []Field{{"/spec/a/b/c", Fixed, "0"}, {"/spec/d", Fixed, `["x"]`}}}
	for _, rule := range append([]*Rule{custom}, builtin...) {
		slept := false
		for range 30 {
			s := &subject{rule: rule, now: evening, obj: object("{apiVersion: v1, kind: X, metadata: {name: x}, spec: {template: {spec: {other: 1}}}}")}
			for _, field := range rule.Fields {
				keys := field.Path.keys()
				values := []any{int64(random.IntN(5))}
				switch {
				case keys[0] == "metadata" || strings.HasPrefix(string(field.Value), `"`):
					values = []any{"1", "on", "true"}
				case field.Value == "true":
					values = []any{true, false}
				}
				switch random.IntN(3) {
				case 0:
					_ = unstructured.SetNestedField(s.obj.Object, values[random.IntN(len(values))], keys...)
				case 1:
					_ = unstructured.SetNestedField(s.obj.Object, "sibling", append(keys[:len(keys)-1], "sibling")...)
				}
			}
			before := s.obj.DeepCopy()
			sizeBefore := s.replicas()
			for range 1 + random.IntN(3) {
				size := int32(random.IntN(4))
				if step := s.settle(t, asleepAt(size)); step.State != Asleep || s.replicas() != min(sizeBefore, int64(size)) {
					t.Fatalf("%s at size %d is not asleep: %v, from %v", rule.Kind, size, s.obj, before)
				}
				slept = slept || s.read().Record != nil
			}
			s.memory = Memory{} // a restart
			s.settle(t, Want{})
			if diff := cmp.Diff(before, s.obj); diff != "" {
				t.Fatalf("%s is not as before:\n%s", rule.Kind, diff)
			}
		}
		if !slept {
			t.Errorf("%s never slept", rule.Kind)
		}
	}
}

func TestTheMorningHasTheSizeLastDeployed(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for story := range 150 {
		deployed, size := int64(2+random.IntN(4)), int32(random.IntN(2))
		s := newDeployment(deployed)
		s.settle(t, asleepAt(size))
		for range random.IntN(8) {
			switch n := int64(2 + random.IntN(6)); random.IntN(4) {
			case 0:
				s.setReplicas(n, "")
				deployed = n
			case 1:
				s.setReplicas(n, "scale")
			case 2:
				s.memory = Memory{}
			case 3:
				s.now = s.now.Add(time.Hour)
			}
			s.settle(t, asleepAt(size))
		}
		if s.settle(t, Want{}); s.replicas() != deployed || s.read().Record != nil {
			t.Fatalf("story %d: the morning has %v, want %d replicas", story, s.obj, deployed)
		}
	}
}

func TestRaisesAreReprievedTwice(t *testing.T) {
	s := newDeployment(5)
	s.settle(t, asleepAt(0))
	for raise, want := range []struct {
		first, later State
	}{{Reprieved, Asleep}, {Reprieved, Asleep}, {Contested, Contested}} {
		s.setReplicas(1, "scale")
		first := s.settle(t, asleepAt(0))
		s.now, s.memory = s.now.Add(15*time.Minute), Memory{}
		if later := s.settle(t, asleepAt(0)); first.State != want.first || later.State != want.later || later.Raises.By != "someone" {
			t.Fatalf("raise %d: got %+v and then %+v", raise+1, first, later)
		}
	}
	// The controller was down all day: the next night starts afresh.
	tomorrow := asleepAt(0)
	tomorrow.Since, s.now = evening.Add(24*time.Hour), evening.Add(25*time.Hour)
	if step := s.settle(t, tomorrow); step.Raises.Count != 1 {
		t.Errorf("the next night has %+v", step.Raises)
	}
}

func TestBlockedStartsNoSleepAndEndsNone(t *testing.T) {
	s, blocked := newDeployment(5), asleepAt(0)
	blocked.Blocked = true
	if s.settle(t, blocked); s.replicas() != 5 || s.read().Record != nil {
		t.Errorf("a blocked sleep started: %v", s.obj)
	}
	s.settle(t, asleepAt(0))
	if s.settle(t, blocked); s.replicas() != 0 {
		t.Errorf("a block ended a sleep: %v", s.obj)
	}
}

func TestUnusableRecords(t *testing.T) {
	const start = `{"version":1,"kind":"Deployment.apps","fields":`
	for record, cause := range map[string]string{
		``:                             "unexpected end",
		`3`:                            "cannot unmarshal",
		`{}`:                           "no version",
		`{"version":2,"fields":"new"}`: "upgrade turndown",
		start + `[]}`:                  "saves no field",
		start + `[{"path":"/spec/replicas","was":3,"set":0}],"more":1}`:                                  "unknown field",
		start + `[{"path":"/spec/paused","was":true,"set":false}]}`:                                      "does not change",
		start + `[{"path":"","was":3,"set":0}]}`:                                                         "does not change",
		start + `[{"path":"/spec/replicas","was":3,"set":0},{"path":"/spec/replicas","was":4,"set":0}]}`: "twice",
		start + `[{"path":"/spec/replicas","was":0,"set":5}]}`:                                           "no sleep could",
		start + `[{"path":"/spec/replicas","was":"3","set":0}]}`:                                         "no sleep could",
		start + `[{"path":"/spec/replicas","was":99999999999,"set":0}]}`:                                 "no sleep could",
		start + `[{"path":"/spec/replicas","set":0,"newParents":1}]}`:                                    "no sleep could",
		start + `[{"path":"/spec/replicas","was":3,"set":0,"flux":"/spec/template"}]}`:                   "no sleep could",
	} {
		s := newDeployment(0)
		s.obj.SetAnnotations(map[string]string{v1alpha1.SavedAnnotation: record})
		o := s.read()
		if o.RecordErr == nil || !strings.Contains(o.RecordErr.Error(), cause) {
			t.Errorf("%s: got %v, want %q", record, o.RecordErr, cause)
		}
		if Next(o, Want{}, Memory{}, evening).Action != None || Next(o, asleepAt(0), Memory{}, evening).Action != None {
			t.Errorf("%s leads to a write", record)
		}
	}
}

func TestACopiedRecordMeansNothing(t *testing.T) {
	s := newDeployment(3)
	s.settle(t, asleepAt(0))
	if o := must(Read(Find(builtin, kind("apps", "ReplicaSet")), s.obj)); o.Record != nil || o.RecordErr != nil {
		t.Errorf("an orphaned ReplicaSet has the record %+v, %v", o.Record, o.RecordErr)
	}
}

func TestPreserveKeepsSleepButPassesADeploy(t *testing.T) {
	s := newDeployment(3)
	s.settle(t, asleepAt(0))
	for inGit, want := range map[int64]int64{3: 0, 4: 4} {
		desired := newDeployment(inGit)
		if Preserve(desired.obj, s.obj); desired.replicas() != want {
			t.Errorf("%d in Git is applied as %d, want %d", inGit, desired.replicas(), want)
		}
	}
}

func TestVersion1RecordsStillWake(t *testing.T) {
	var fixtures []struct {
		Asleep *unstructured.Unstructured
		Wake   json.RawMessage
	}
	if err := yaml.UnmarshalStrict(must(os.ReadFile("testdata/v1/records.yaml")), &fixtures); err != nil || len(fixtures) == 0 {
		t.Fatal(err)
	}
	for _, fixture := range fixtures {
		o := must(Read(Find(builtin, fixture.Asleep.GroupVersionKind().GroupKind()), fixture.Asleep))
		if o.Record == nil || o.Record.encode() != fixture.Asleep.GetAnnotations()[v1alpha1.SavedAnnotation] {
			t.Fatalf("the record of %s was not read whole: %+v, %v", o.Kind, o.Record, o.RecordErr)
		}
		patch := strings.Replace(string(Next(o, Want{}, Memory{}, evening).Patch("1")), `,"resourceVersion":"1"`, "", 1)
		if patch != string(fixture.Wake) {
			t.Errorf("%s is woken by %s, want %s", o.Kind, patch, fixture.Wake)
		}
	}
}
