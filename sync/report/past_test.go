package report

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/target"
)

func TestAnOverridesRecordHasItsTrueEnd(t *testing.T) {
	g, r := NewWithT(t), newRecorder()
	// An older release left a line with no end, of which nothing more is known.
	const older = `{"version":1,"time":"2027-01-01T00:00:00Z","event":"override",` +
		`"override":{"namespace":"a","name":"old","state":"Awake","until":"2027-01-09T00:00:00Z"}}` + "\n"
	b := newBranch(t, harness.Files{v1History[0]: older})
	hold := func(name string, until time.Time) *v1alpha1.TurndownOverride {
		o := harness.Override("pr-7", name, v1alpha1.OverrideAwake, until)
		o.UID = types.UID(name)
		return o
	}
	look := func(now time.Time, overrides ...*v1alpha1.TurndownOverride) {
		in := decide.Inputs{Overrides: overrides, Policies: []*v1alpha1.TurndownPolicy{{Spec: v1alpha1.PolicySpec{TeamLabel: "team"}}}}
		if len(overrides) > 0 { // the namespace goes with its overrides
			in.Namespaces = []target.Namespace{{Name: "pr-7", Labels: map[string]string{"team": "shop"}}}
		}
		r.noteOverrides(decide.NewConfig(in), now)
	}
	// The second report is that of a controller whose push was never answered.
	report := func(now time.Time) {
		for range 2 {
			_, err := b.report(t, clusterWith("dev"), r.peek(), now)
			harness.Check(t, err)
		}
		r.forget(r.peek())
	}
	job, short := hold("job", at(49)), hold("short", at(3))
	job.Annotations = map[string]string{v1alpha1.JobAnnotation: "true"}
	look(at(0))
	look(at(1), job)
	look(at(1).Add(2 * time.Second))
	look(at(2), short)
	report(at(2))
	look(at(4), short)
	look(at(5), hold("lost", at(49)))
	report(at(5))

	r = newRecorder()
	r.noteOverrides(decide.NewConfig(decide.Inputs{Unknown: "overrides cannot be listed"}), at(6))
	report(at(6))
	look(at(7))
	report(at(7))
	g.Expect(b.read(t, v1History[0])).To(Equal(older + string(fixture(t, "../v1-past/override-ends.jsonl"))))
}

func TestThePagesHideNothing(t *testing.T) {
	g, b := NewWithT(t), newBranch(t, nil)
	stored, err := decodeStatus(fixture(t, "../v1-past/status-with-nights.yaml"))
	harness.Check(t, err)
	g.Expect(yaml.Marshal(stored)).To(Equal(fixture(t, "../v1-past/status-with-nights.yaml")))

	asleep := v1alpha1.Capacity{Workloads: 1, MilliCPU: 1000, Nodes: map[string]int32{"rare": 1}}
	night := news(transition(0, v1alpha1.PhaseAsleep, asleep), transition(8, v1alpha1.PhaseAwake, v1alpha1.Capacity{}))
	for _, seen := range []*observation{{status: *stored, prices: v1Prices}, clusterWith("qa", "nights")} {
		_, err = b.report(t, seen, night, at(48))
		harness.Check(t, err)
	}
	g.Expect(b.read(t, "dev/README.md")).To(And(
		ContainSubstring("**Awake**, with 25 warnings."),
		ContainSubstring("| 4m0s, 4m0s late | Deployment/dev/web: a webhook refused it<br>and 2 more |"),
	))
	g.Expect(b.read(t, "README.md")).To(And(
		ContainSubstring("| 25 warnings |"), ContainSubstring("has no price: rare."), ContainSubstring("add no money: qa."),
	))
}
