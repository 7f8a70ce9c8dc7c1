package report

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/reconcile/state"
	"github.com/turndown-gitops/turndown/sync/gitrepo"
	"github.com/turndown-gitops/turndown/sync/report/history"
)

// evaluationOf has one schedule that keeps that many cores asleep for each owner.
func evaluationOf(t *testing.T, hour int, asleep map[history.Owner]int64) *state.Snapshot {
	rule := sleeprule.Find(sleeprule.Builtin(), appsv1.SchemeGroupVersion.WithKind("Deployment").GroupKind())
	in := decide.Inputs{
		Schedules: []*v1alpha1.TurndownSchedule{harness.Schedule("nights", harness.Between(at(-1), at(5000)), "dev-*")},
		Policies:  []*v1alpha1.TurndownPolicy{{Spec: v1alpha1.PolicySpec{TeamLabel: "team"}}},
	}
	var objects []*sleeprule.Object
	for owner, cores := range asleep {
		in.Namespaces = append(in.Namespaces, target.Namespace{Name: owner.Name, Labels: map[string]string{"team": owner.Team}})
		web := harness.Deployment(owner.Name, "web", 0)
		web.Annotations = map[string]string{v1alpha1.SavedAnnotation: sleeprule.Adopt(rule, "1")}
		object, err := sleeprule.Read(rule, web)
		harness.Check(t, err)
		object.PodCPU, object.PodMemory, objects = 1000*cores, 0, append(objects, object)
	}
	return &state.Snapshot{Evaluation: evaluate.EvaluateOnce(decide.NewConfig(in), objects, at(hour)), Number: uint64(hour + 1)}
}

// The story runs over the end of a month, with outages and lost replies. Where nothing that was pending is lost, the
// split must be exact, also when namespaces of one size take each other's place or change teams. Else it may fall short.
func TestAttributionIsRightOrMissing(t *testing.T) {
	for seed := range uint64(8) {
		g, random, lossy := NewWithT(t), rand.New(rand.NewPCG(seed, 3)), seed%2 == 1
		files, recorder, live := map[string][]byte{}, newRecorder(), &v1alpha1.TurndownSchedule{}
		read := func() *monthlyLog {
			h := &monthlyLog{Log: history.NewLog(false)}
			for _, name := range slices.Sorted(maps.Keys(files)) {
				harness.Check(t, h.Read(name, files[name]))
			}
			return h
		}
		publish := func(hour int) (lines int) {
			h := read()
			h.extend(recorder.peek(), func(string) bool { return true }, at(hour))
			for _, e := range h.added {
				line, err := json.Marshal(e)
				harness.Check(t, err)
				files[e.File()] = append(append(files[e.File()], line...), '\n')
			}
			return len(h.added)
		}
		const first, last = 640, 700
		truth, total := map[history.Owner]float64{}, 0.0
		for hour := first; hour <= last; hour++ {
			asleep := map[history.Owner]int64{}
			for i := range 3 {
				owner, cores := history.Owner{Name: fmt.Sprint("dev-", i), Team: fmt.Sprint("t", random.IntN(2))}, int64(1)
				if lossy {
					owner.Team, cores = "t0", 1<<i
				}
				if hour < last && random.IntN(3) > 0 {
					asleep[owner], truth[owner], total = cores, truth[owner]+float64(cores), total+float64(cores)
				}
			}
			latest := evaluationOf(t, hour, asleep)
			next, past := transition(hour, v1alpha1.PhaseAsleep, latest.ScheduleProgress("nights").Asleep), live.Status.Transitions
			if next.KeptAwake = true; len(past) == 0 || !reflect.DeepEqual(past[len(past)-1].Asleep, next.Asleep) {
				live.Status.Transitions = append(past, next)
			}
			recorder.noteEvaluation(latest)
			recorder.noteSchedule("nights", live, at(hour))
			pushed := hour == last || random.IntN(3) == 0
			if pushed {
				publish(hour)
				g.Expect(publish(hour)).To(BeZero(), "seed %d: the reply was lost, and the same comes again", seed)
				recorder.forget(recorder.peek())
			}
			if (pushed || lossy) && random.IntN(3) == 0 {
				recorder = newRecorder()
				recorder.noteSchedule("nights", live, at(hour))
				latest.Time = latest.Time.Add(5e9)
				recorder.noteEvaluation(latest)
				g.Expect(pushed && publish(hour) > 0).To(BeFalse(), "seed %d: a restart makes no commit", seed)
			}
		}
		account, got := read().Account("dev", nil), map[history.Owner]float64{}
		for _, month := range account.Months {
			for _, share := range month.Namespaces {
				got[share.Owner] += share.CoreHours
			}
		}
		g.Expect(account.Total().CoreHours).To(Equal(total), "seed %d", seed)
		if !lossy {
			g.Expect(got).To(Equal(truth), "seed %d", seed)
			continue
		}
		for owner, hours := range truth {
			g.Expect(got[owner]).To(And(BeNumerically("<=", hours), BeNumerically(">", hours/3)), "seed %d: %v", seed, owner)
		}
	}
}

func TestADryRunThatTurnsRealCountsOnceInEachLog(t *testing.T) {
	g, dry := NewWithT(t), transition(0, v1alpha1.PhaseAsleep, oneCore)
	dry.DryRun = true
	again := dry
	again.Time = metav1.NewTime(at(10))
	change, err := compose(&gitrepo.Snapshot{}, clusterWith("dev", "nights"),
		news(dry, transition(7, v1alpha1.PhaseAsleep, oneCore), again, transition(12, v1alpha1.PhaseAwake, v1alpha1.Capacity{})), nil, at(12))
	g.Expect(err).NotTo(HaveOccurred())
	written, err := decodeStatus(change.Files["dev/status.yaml"])
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect([]float64{written.Savings.Total.CoreHours, written.DryRunSavings.Total.CoreHours}).To(Equal([]float64{3, 9}))
	g.Expect(strings.Count(string(change.Files["dev/history/2027-01.jsonl"]), "\n")).To(Equal(2))
}

func TestAStatusWithTeamsIsReadWhole(t *testing.T) {
	g := NewWithT(t)
	content, err := os.ReadFile("history/testdata/v1/eu/status.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	stored, err := decodeStatus(content)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(yaml.Marshal(stored)).To(MatchYAML(content))

	b := newBranch(t, harness.Files{"eu/status.yaml": string(content), "dev/status.yaml": string(fixture(t, "dev/status.yaml"))})
	_, err = b.report(t, clusterWith("qa"), news(), start)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(b.read(t, "README.md")).To(And(
		ContainSubstring("| payments | 10.00 | 10.00 | 3.50 | 3.50 USD |"), ContainSubstring("| 236.00 | 472.00 | 174.00 | 17.56 EUR |"),
		ContainSubstring("**10.00 USD** |"), ContainSubstring("asleep | **1** | 2 |")))
}

func TestAThousandLocalSchedulesDoNotSwampThePage(t *testing.T) {
	g, seen, night := NewWithT(t), clusterWith("dev"), &journal{transitions: map[string][]v1alpha1.Transition{}}
	live := []*v1alpha1.TurndownSchedule{{ObjectMeta: metav1.ObjectMeta{Name: "zone-nights"}}}
	for i := range 1000 {
		local := &v1alpha1.TurndownLocalSchedule{ObjectMeta: metav1.ObjectMeta{Namespace: fmt.Sprint("dev-", i), Name: "hours"}}
		local.Status.Problems = []v1alpha1.Problem{{Reason: "InvalidSpec"}}
		s, _ := trimSchedule(local)
		live, night.transitions[s.ID()] = append(live, s), []v1alpha1.Transition{transition(0, v1alpha1.PhaseAsleep, oneCore), transition(1, v1alpha1.PhaseAwake, v1alpha1.Capacity{})}
		night.splits = append(night.splits, split{schedule: s.ID(), at: at(0), parts: history.Split{s.Namespace: history.PartOf(s.Namespace, oneCore)}})
	}
	seen.addSchedules(live)
	change, err := compose(&gitrepo.Snapshot{}, seen, night, nil, at(1))
	g.Expect(err).NotTo(HaveOccurred())
	page := string(change.Files["dev/README.md"])
	g.Expect(strings.Count(page, "\n")).To(BeNumerically("<", 600))
	g.Expect(page).To(And(ContainSubstring("| zone-nights |"), ContainSubstring("| dev-0/hours |"), ContainSubstring("has 801 more"),
		ContainSubstring("| 950.00 |"), ContainSubstring("| **Total** | **1,000.00** |"), Not(ContainSubstring("**Error**"))))
}
