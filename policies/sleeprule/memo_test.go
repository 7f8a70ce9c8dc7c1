package sleeprule

import (
	"os"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
)

func TestVersion1MemosAreReadAndNoOtherStopsAWake(t *testing.T) {
	asleep := object(string(must(os.ReadFile("testdata/memo/v1/scaledobject.yaml"))))
	stored := asleep.GetAnnotations()[memoAnnotation]
	if o := must(Read(Find(builtin, scaledObject), asleep)); o.memo.encode() != stored {
		t.Errorf("the memo was read as %s", o.memo.encode())
	}
	for memo, want := range map[string]int64{stored: 3, `{"version":2,"targetSize":9}`: 2, `{"version":1,`: 2} {
		annotations := asleep.GetAnnotations()
		annotations[memoAnnotation] = memo
		s := &subject{rule: Find(builtin, scaledObject), obj: asleep.DeepCopy(), now: evening}
		s.obj.SetAnnotations(annotations)
		if before, lowered := s.read().TargetSize(); before != want || lowered != 1 {
			t.Errorf("with %s, the target went from %d to %d, want from %d to 1", memo, before, lowered, want)
		}
		if s.settle(t, Want{}); len(s.obj.GetAnnotations()) > 0 {
			t.Errorf("with %s, the wake leaves %v", memo, s.obj.GetAnnotations())
		}
	}
}

func TestWhatStatusSaysOfPods(t *testing.T) {
	const (
		rolloutOfTwo = `apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {generation: 7}, spec: {replicas: 2}, `
		cluster      = `apiVersion: postgresql.cnpg.io/v1, kind: Cluster, spec: {instances: 2}, `
		hibernating  = cluster + `metadata: {annotations: {cnpg.io/hibernation: "on"}}, `
	)
	for _, c := range []struct {
		text    string
		running int64
		ready   bool
		trouble string
	}{
		{`apiVersion: apps/v1, kind: Deployment, spec: {replicas: 0}`, 0, true, ""},
		{`apiVersion: apps/v1, kind: Deployment, spec: {replicas: 0}, status: {terminatingReplicas: 2}`, 2, true, ""},
		{`apiVersion: apps/v1, kind: Deployment, status: {conditions: [{type: ReplicaFailure, status: "True", message: exceeded quota}]}`, 0, false, "quota"},
		{`apiVersion: apps/v1, kind: DaemonSet, status: {numberMisscheduled: 3}`, 3, true, ""},
		{`apiVersion: kafka.strimzi.io/v1, kind: KafkaConnect, status: {conditions: [{type: NotReady, status: "True", message: late}]}`, 0, false, "late"},
		{rolloutOfTwo + `status: {observedGeneration: "7", replicas: 2, readyReplicas: 2}`, 2, true, ""},
		{rolloutOfTwo + `status: {observedGeneration: "6", replicas: 2, readyReplicas: 2}`, 2, false, ""},
		{rolloutOfTwo + `status: {observedGeneration: 5c8d7b, replicas: 2, readyReplicas: 2}`, 2, true, ""},
		{rolloutOfTwo + `status: {replicas: 3, readyReplicas: 2, phase: Degraded, message: RolloutAborted}`, 3, true, "Aborted"},
		{hibernating + `status: {instances: 2, readyInstances: 2}`, 2, false, ""},
		{hibernating + `status: {conditions: [{type: cnpg.io/hibernation, status: "False", reason: WaitingPodsDeletion}]}`, 1, false, ""},
		{hibernating + `status: {conditions: [{type: cnpg.io/hibernation, status: "False", reason: WaitingForHealthy}]}`, 1, false, "Healthy"},
		{hibernating + `status: {instances: 2, conditions: [{type: cnpg.io/hibernation, status: "True"}]}`, 0, false, ""},
		{cluster + `status: {readyInstances: 2, conditions: [{type: cnpg.io/hibernation, status: "True"}]}`, 2, false, ""},
	} {
		obj := object("{" + c.text + "}")
		o := must(Read(Find(builtin, obj.GroupVersionKind().GroupKind()), obj))
		if o.Pods.Running != c.running || o.Ready != c.ready || !strings.Contains(o.Pods.Trouble, c.trouble) || (c.trouble == "") != (o.Pods.Trouble == "") {
			t.Errorf("%s\nreads as %+v, ready %t", c.text, o.Pods, o.Ready)
		}
	}
}

func TestASleepThatIsNotSeenYetIsNoRaise(t *testing.T) {
	s := newDeployment(3)
	s.obj.SetResourceVersion("7")
	written := Next(s.read(), asleepAt(0), Memory{}, evening).Memory
	if step := Next(s.read(), asleepAt(0), written, evening); step.Action != Sleep || step.Raises.Count > 0 {
		t.Errorf("the version before the write leads to %+v", step)
	}
	s.obj.SetResourceVersion("9")
	if step := Next(s.read(), asleepAt(0), written, evening); step.State != Reprieved {
		t.Errorf("an object that was replaced after the write leads to %+v", step)
	}
}

func TestUnderArgoCDTheHandBackChangesOnlyManagedFields(t *testing.T) {
	stored := subjectOf(object(string(must(os.ReadFile("testdata/memo/v1/woken-argocd.yaml")))))
	written := newDeployment(3)
	written.settle(t, asleepAt(0))
	written.set(annotation(memoAnnotation), stored.read().memo.encode())
	written.obj.SetManagedFields(stored.obj.GetManagedFields()[:2])
	wake := Next(written.read(), Want{}, Memory{}, evening).Patch("1")
	written.obj = object(string(must(jsonpatch.MergePatch(must(written.obj.MarshalJSON()), wake))))

	for _, s := range []*subject{stored, written} {
		patch := string(Next(s.read(), Want{}, Memory{}, evening).ReleasePatch())
		handsBack := strings.Contains(patch, "/0/fieldsV1/f:spec/f:replicas") && strings.Contains(patch, `"/metadata/managedFields/2"`)
		if !handsBack || strings.Contains(patch, "annotations") || len(s.obj.GetAnnotations()) > 0 {
			t.Errorf("with the annotations %v, the second write is %s", s.obj.GetAnnotations(), patch)
		}
	}
}
