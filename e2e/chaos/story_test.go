package chaos

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/fakecloud"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

const stepsPerCheck = 30

var providers = []v1alpha1.Provider{v1alpha1.ProviderGKE, v1alpha1.ProviderEKS, v1alpha1.ProviderASG, v1alpha1.ProviderAKS}

type story struct {
	t       harness.T
	seed    uint64
	started time.Time
	model   *model
	// random is the current step's own, so no step's draws shift the next one's.
	random *rand.Rand

	env         *harness.Env
	repo        *harness.Repo
	cloud       *fakecloud.Cloud
	network     *network
	controllers *controllers
	preview     *preview

	// original has each workload with the server's defaults.
	original       map[*workload]*unstructured.Unstructured
	protectedNodes []string
	// commit is the last good one.
	commit string
	// lastEdge is when the last short window or override has run out.
	lastEdge time.Time
	played   map[string]int
	// arrivals counts the residents that have come, and settled those that found their node open.
	arrivals, settled int
}

func newStory(t harness.T, seed uint64) *story {
	s := &story{t: t, seed: seed, started: time.Now(), model: newModel().addCampus(), played: map[string]int{}}
	s.env = harness.Start(t, cluster.Options{Nodes: 1, Audit: true, NoEndpoints: true})
	s.env.Install(t, "node-pools", "apply-workloads", "on-demand")
	s.createCampus()
	s.createWorkloads()
	s.preview = startPreview(t, s.env)
	s.createPools(providers[seed%uint64(len(providers))])
	s.createDatabases()

	s.repo = harness.NewRepo(t)
	for _, schedule := range s.model.schedules {
		schedule.window = harness.Closed()
	}
	s.push()
	s.network = newNetwork(s.env.StartProxy(t), s.cloud)
	s.controllers = startControllers(t, s.env, s.network.proxy, append(s.cloud.Flags(),
		"--git-url", s.repo.Serve(t), "--git-interval", "1s", "--apply-kinds", "*", "--cluster-name", fakecloud.ClusterName))
	s.check()
	return s
}

func (s *story) createWorkloads() {
	for _, name := range append([]string{"prod", "unscheduled"}, teams...) {
		s.env.Create(s.t, harness.Namespace(name))
	}
	s.original = map[*workload]*unstructured.Unstructured{}
	for _, w := range s.model.workloads {
		s.original[w] = w.manifest(s.t)
		harness.Check(s.t, s.env.Client.Create(s.t.Context(), s.original[w], client.DryRunAll))
		if !w.inGit {
			s.env.Apply(s.t, harness.YAML(s.t, w.manifest(s.t)))
		}
	}
}

func (s *story) createPools(provider v1alpha1.Provider) {
	var err error
	s.cloud, err = fakecloud.Start(s.t.Context(), s.env.Config, provider)
	harness.Check(s.t, err)
	s.t.Cleanup(s.cloud.Close)
	for _, pool := range s.model.pools {
		harness.Check(s.t, s.cloud.AddPool(s.t.Context(), pool))
	}
	harness.Eventually(s.t, s.comparePools)
	s.protectedNodes = s.cloud.Nodes(protectedPool)
	s.say("seed %d, on %s", s.seed, provider)
}

func (s *story) say(format string, args ...any) {
	s.t.Helper()
	s.t.Logf("%s %s", time.Now().Format("15:04:05.000"), fmt.Sprintf(format, args...))
}

func (s *story) read(w *workload) (*unstructured.Unstructured, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(s.original[w].GroupVersionKind())
	return live, s.env.Client.Get(s.t.Context(), client.ObjectKeyFromObject(s.original[w]), live)
}

// play plays a number of random steps, and more until it has had a number of kills and freezes. A morning follows.
func (s *story) play(steps, blows int) {
	for i := 0; i < steps || s.controllers.kills+s.controllers.freezes < blows; i++ {
		s.random = rand.New(rand.NewPCG(s.seed, uint64(i)))
		step := pickStep(s.random)
		s.controllers.revive()
		s.say("%d: %s: %s", i, step.name, step.play(s))
		s.played[step.name]++
		harness.Pause(s.t, s.upTo(300*time.Millisecond))
		if (i+1)%stepsPerCheck == 0 {
			s.check()
			s.resizePool()
		}
	}
	s.random = rand.New(rand.NewPCG(s.seed, uint64(steps)))
	s.morning()
	s.check()
	s.checkHours()
	s.endPreview()
}

// morning ends every schedule, each in one of the ways that there are, and every override.
func (s *story) morning() {
	for _, schedule := range s.model.schedules {
		switch s.random.IntN(3) {
		case 0:
			schedule.window, schedule.open = harness.Closed(), false
		case 1:
			schedule.disabled = true
		default:
			schedule.removed = true
		}
	}
	for _, namespace := range teams {
		s.cancelOverride(namespace)
	}
	s.turnCampus(false)
}

// heal ends every fault, and puts the model's configuration in Git.
func (s *story) heal() {
	s.network.calm()
	s.repo.SetDown(false)
	s.cloud.Throttle(0)
	s.cloud.StockOut(sleepingPool, false)
	s.cloud.Occupy(sleepingPool, false)
	s.healDatabase()
	s.push()
	harness.Pause(s.t, time.Until(s.lastEdge))
}

// check heals, and fails unless the cluster then comes to match the model.
func (s *story) check() {
	s.heal()
	s.checkPreview()
	start, last := time.Now(), "nothing"
	harness.Eventually(s.t, func() error {
		s.controllers.revive()
		s.trespass()
		err := s.compare()
		if err != nil {
			last, _, _ = strings.Cut(err.Error(), "\n")
			harness.Pause(s.t, 300*time.Millisecond) // a comparison takes many requests
		}
		return err
	})
	var sleeping []string
	for _, w := range s.model.workloads {
		if asleep, _ := s.model.sleeps(w); asleep {
			sleeping = append(sleeping, w.namespace+"/"+w.name)
		} else {
			w.raises = 0
		}
	}
	s.say("matches the model after %s, with %d kills so far; asleep: %v; last waited for: %.120s",
		time.Since(start).Round(100*time.Millisecond), s.controllers.kills, sleeping, last)
}

func (s *story) upTo(limit time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(limit)))
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
