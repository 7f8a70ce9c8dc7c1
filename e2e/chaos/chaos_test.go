package chaos

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

var (
	firstSeed  = flag.Uint64("seed", 1, "the first story's seed")
	storyCount = flag.Uint64("stories", 1, "how many stories to play, with the seeds that follow")
	stepCount  = flag.Int("steps", 30, "steps in each story")
	blowCount  = flag.Int("kills", 0, "the stories go on until they have had this many kills and freezes in all")
	killFactor = flag.Int("kill-factor", 1, "makes the steps that kill or freeze this many times as likely")
)

func TestMain(m *testing.M) {
	harness.Network{}.Enter()
	m.Run()
}

func TestStories(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*storyCount; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := newStory(t, seed)
			defer func() {
				c := s.controllers
				t.Logf("seed %d: %d kills, %d of them at a write; %d freezes, %d of them at a write; %d kills of the waker; %d residents; steps: %v",
					seed, c.kills, c.killsAtWrites, c.freezes, c.freezesAtWrites, s.preview.kills, s.settled, s.played)
			}()
			s.play(*stepCount, int(math.Ceil(float64(*blowCount)/float64(*storyCount))))
		})
	}
}

// A night must spare a resident of each kind, and the story must notice when something does not.
func TestLostResidentsAreCaught(t *testing.T) {
	t.Parallel()
	s := newStory(t, 0)
	s.random = rand.New(rand.NewPCG(0, 0))
	for _, kind := range residentKinds {
		if _, settled := s.settle(kind); !settled {
			t.Fatalf("no %s has settled", kind)
		}
	}
	s.turnTo(true)
	if unwanted, sure := s.model.poolIsUnwanted(sleepingPool); !unwanted || !sure {
		t.Fatal("the pool would stay up without its residents")
	}
	s.check()

	job := s.model.residents[slices.Index(residentKinds, runningJob)]
	s.env.Delete(t, job.pod)
	if err := s.losses(); err == nil || err.Error() != job.String()+" is lost: it was evicted" {
		t.Fatalf("after the end of the Job's pod, the losses are: %v", err)
	}
	movable := s.model.residents[slices.Index(residentKinds, movablePod)]
	for _, node := range append(s.cloud.Nodes(sleepingPool), s.running(movable)[0].Spec.NodeName) {
		s.env.Delete(t, cluster.NewNode(node, nil))
	}
	losses := fmt.Sprint(s.losses())
	for _, r := range s.model.residents {
		if !strings.Contains(losses, r.String()+" is lost: its node was removed") {
			t.Errorf("%s is not among the losses: %s", r, losses)
		}
	}
}

// The comparison must be able to fail: a record that has lost its size must not get past it.
func TestBrokenRecordIsCaught(t *testing.T) {
	t.Parallel()
	s := newStory(t, 0)
	web := s.model.workloads[0]
	s.env.Create(t, harness.Override(web.namespace, "hold", v1alpha1.OverrideAsleep, harness.In(time.Hour)))
	s.model.overrides[web.namespace] = v1alpha1.OverrideAsleep
	s.check()

	s.change(web, func(live *unstructured.Unstructured) error {
		annotations := live.GetAnnotations()
		annotations[v1alpha1.SavedAnnotation] = strings.Replace(annotations[v1alpha1.SavedAnnotation], `"was":3`, `"was":2`, 1)
		live.SetAnnotations(annotations)
		return s.env.Client.Update(t.Context(), live)
	})
	s.cancelOverride(web.namespace)
	harness.Eventually(t, func() error {
		err := s.compare()
		if err == nil {
			t.Fatal("the cluster matches the model, though a record was broken")
		}
		if !strings.Contains(err.Error(), "Deployment team-a/web: size 2, want 3") {
			return errors.Join(errors.New("the lost size is not among the differences"), err)
		}
		return nil
	})
}
