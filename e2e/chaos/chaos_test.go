package chaos

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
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
				t.Logf("seed %d: %d kills, %d of them at a write; %d freezes, %d of them at a write; %d kills of the waker; steps: %v", seed, c.kills, c.killsAtWrites, c.freezes, c.freezesAtWrites, s.preview.kills, s.played)
			}()
			s.play(*stepCount, int(math.Ceil(float64(*blowCount)/float64(*storyCount))))
		})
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
