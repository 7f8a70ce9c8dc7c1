package schedule

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/window"
	"github.com/turndown-gitops/turndown/reconcile/state"
)

const simulatedSchedules = `
- metadata: {name: nights, uid: "1", generation: 1}
  spec:
    windows: [{sleep: "20:00", wake: "07:00"}]
    workloads: {namespaces: [dev]}
    nodePools: [{name: dev}]
    needs: [{namespace: shared, timeout: 20m}]
    wakeOrder: [{selector: {matchLabels: {app: queue}}, timeout: 10m}]
    wakeAhead: auto
- metadata: {name: shared, uid: "2", generation: 1}
  spec:
    windows: [{sleep: "20:00", wake: "09:00"}]
    workloads: {namespaces: [shared]}
`

// A part is something that takes time to start.
type part struct {
	usual time.Duration
	// readyAt is zero while it sleeps.
	readyAt time.Time
}

func (p *part) ready(now time.Time) bool { return !p.readyAt.IsZero() && !now.Before(p.readyAt) }

// simulation plays a cluster for the real config, evaluation and status. It knows nothing of how the lead is learnt.
type simulation struct {
	t      *testing.T
	random *rand.Rand
	// noise is the standard deviation of the logarithm of each start time.
	noise                  float64
	pool, auth, queue, web part

	now       time.Time
	schedules []*v1alpha1.TurndownSchedule
	// These are what a restart loses.
	cfg     *decide.Config
	last    *evaluate.Evaluation
	outlook outlook
}

func newSimulation(t *testing.T, seed uint64, noise float64, pool, auth, queue, web time.Duration) *simulation {
	s := &simulation{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), noise: noise, now: time.Date(2027, time.January, 4, 0, 0, 0, 0, time.UTC),
		pool: part{usual: pool}, auth: part{usual: auth}, queue: part{usual: queue}, web: part{usual: web}, cfg: &decide.Config{},
	}
	harness.Check(t, yaml.UnmarshalStrict([]byte(simulatedSchedules), &s.schedules))
	return s
}

func (s *simulation) parts() []*part { return []*part{&s.pool, &s.auth, &s.queue, &s.web} }

func (s *simulation) start(p *part) {
	p.readyAt = s.now.Add(time.Duration(float64(p.usual) * math.Exp(s.noise*s.random.NormFloat64())))
}

func (s *simulation) workload(namespace, name string, p *part) evaluate.Workload {
	rule := sleeprule.Find(sleeprule.Builtin(), appsv1.SchemeGroupVersion.WithKind("Deployment").GroupKind())
	deployment := harness.Deployment(namespace, name, 1)
	deployment.Generation, deployment.Status.ObservedGeneration = 1, 1
	if p.readyAt.IsZero() {
		deployment.Spec.Replicas, deployment.Annotations = new(int32(0)), map[string]string{v1alpha1.SavedAnnotation: sleeprule.Adopt(rule, "1")}
	} else if deployment.Status.Replicas = 1; p.ready(s.now) {
		deployment.Status.ReadyReplicas = 1
	}
	object, err := sleeprule.Read(rule, deployment)
	harness.Check(s.t, err)
	return evaluate.Workload{Object: object}
}

// turn evaluates, stores the status, and starts what is due. It returns when to look again.
func (s *simulation) turn() (next time.Time) {
	pool := evaluate.Pool{Status: v1alpha1.NodePoolStatus{Name: "dev", Provider: v1alpha1.ProviderGKE, Phase: v1alpha1.PhaseAsleep}}
	if s.pool.ready(s.now) {
		pool.Status.Phase = v1alpha1.PhaseAwake
	}
	workloads := []evaluate.Workload{s.workload("shared", "auth", &s.auth), s.workload("dev", "queue", &s.queue), s.workload("dev", "web", &s.web)}
	before := s.cfg.Named("nights")
	s.cfg = s.cfg.Next(decide.Inputs{Schedules: slices.Clone(s.schedules), Namespaces: []target.Namespace{{Name: "dev"}, {Name: "shared"}}})
	if s.cfg.Named("nights") != before {
		s.outlook = outlook{}
	}
	s.last = evaluate.Evaluate(evaluate.Inputs{Config: s.cfg, Workloads: workloads, Pools: &evaluate.Pools{Pools: []evaluate.Pool{pool}}, Previous: s.last}, s.now)

	stored, err := json.Marshal(nextStatus(s.schedules[0], s.status(), &state.Snapshot{Evaluation: s.last, ConfigNumber: 1}, &s.outlook))
	harness.Check(s.t, err)
	live := *s.schedules[0]
	live.Status = v1alpha1.ScheduleStatus{}
	harness.Check(s.t, json.Unmarshal(stored, &live.Status))
	s.schedules[0] = &live

	next = s.last.Next
	for i, p := range s.parts() {
		wanted, waiting := s.last.Pool(pool.Status.Provider, pool.Status.Name), ""
		if p != &s.pool {
			plan := s.last.Plan(workloads[i-1], s.now)
			wanted, waiting = plan.Verdict, plan.Waiting
		}
		if wanted.Asleep && !p.readyAt.IsZero() {
			s.t.Fatalf("at %s, what has woken is wanted asleep again", s.now)
		} else if !wanted.Asleep && waiting == "" && p.readyAt.IsZero() {
			s.start(p)
		}
		if p.readyAt.After(s.now) {
			next = window.Soonest(next, p.readyAt)
		}
	}
	return next
}

func (s *simulation) status() v1alpha1.ScheduleStatus { return s.schedules[0].Status }

// morning plays from midnight to noon, with a restart after one turn in ten. It returns
// how early the wake started, and how long it took by the simulation's own clock.
func (s *simulation) morning() (early, took time.Duration) {
	due := s.now.Add(7 * time.Hour)
	for _, p := range s.parts() {
		p.readyAt = time.Time{}
	}
	var started time.Time
	for s.now.Before(due.Add(5 * time.Hour)) {
		next := s.turn()
		if started.IsZero() && !s.pool.readyAt.IsZero() {
			started = s.now
		}
		if s.random.IntN(10) == 0 {
			s.cfg, s.last = &decide.Config{}, nil
			s.turn()
		}
		// Of the looks that the engine takes each minute, these can find something new.
		for _, look := range []time.Time{due.Add(-time.Second), due} {
			if s.now.Before(look) {
				next = window.Soonest(next, look)
			}
		}
		s.now = next
	}
	s.now = due.Add(17 * time.Hour)
	return due.Sub(started), window.Latest(window.Latest(s.pool.readyAt, s.auth.readyAt), window.Latest(s.queue.readyAt, s.web.readyAt)).Sub(started)
}

func TestReadyOnNineteenOfTwentyMornings(t *testing.T) {
	const seeds, mornings = 2, 100
	for name, c := range map[string]struct {
		noise                  float64
		pool, auth, queue, web time.Duration
		// slower is what the start times are multiplied by half way through.
		slower int
	}{
		"steady":                      {0.1, 3 * time.Minute, time.Minute, time.Minute, 2 * time.Minute, 1},
		"noisy":                       {0.4, 3 * time.Minute, 2 * time.Minute, time.Minute, 2 * time.Minute, 1},
		"quick":                       {0.3, 20 * time.Second, 10 * time.Second, 10 * time.Second, 15 * time.Second, 1},
		"one slow need":               {0.3, time.Minute, 12 * time.Minute, 10 * time.Second, 20 * time.Second, 1},
		"slower than every timeout":   {0.2, 3 * time.Minute, time.Minute, time.Minute, 20 * time.Minute, 1},
		"twice as slow from some day": {0.3, 2 * time.Minute, time.Minute, time.Minute, time.Minute, 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var onTime int
			var allEarly, allTook time.Duration
			for seed := range uint64(seeds) {
				s := newSimulation(t, seed, c.noise, c.pool, c.auth, c.queue, c.web)
				for day := range mornings {
					for _, p := range s.parts() {
						if day == mornings/2 {
							p.usual *= time.Duration(c.slower)
						}
					}
					early, took := s.morning()
					if allEarly, allTook = allEarly+early, allTook+took; took <= early {
						onTime++
					}
				}
			}
			ratio := allEarly.Seconds() / allTook.Seconds()
			t.Logf("on time on %d of %d mornings, and %.2f times as early as needed", onTime, seeds*mornings, ratio)
			if onTime*20 < seeds*mornings*19 || ratio >= 2 {
				t.Fail()
			}
		})
	}
}

func TestStatusTimesEachStep(t *testing.T) {
	for seed := range uint64(20) { // for restarts at every turn
		s := newSimulation(t, seed, 0, 3*time.Minute, 4*time.Minute, time.Minute, 16*time.Minute)
		s.morning()
		status := s.status()
		const want = `{"due":"2027-01-04T07:00:00Z","started":"2027-01-04T06:50:00Z","took":"21m0s","late":"11m0s","steps":[` +
			`{"name":"nodePools","readyAfter":"3m0s"},{"name":"needs","readyAfter":"4m0s"},` +
			`{"name":"wakeOrder[0]","readyAfter":"5m0s"},{"name":"workloads","readyAfter":"21m0s"}]}`
		if encoded, _ := json.Marshal(status.LastWake()); string(encoded) != want || len(status.Wakes) != 1 || status.WakeAhead != "36m50s" {
			t.Errorf("seed %d: the lead is %s after %d wakes, and the last is %s", seed, status.WakeAhead, len(status.Wakes), encoded)
		}
	}
}

func TestAWakeThatNeverEndsTeachesNothing(t *testing.T) {
	s := newSimulation(t, 0, 0, time.Minute, time.Minute, time.Minute, 4*time.Hour)
	s.morning()
	if status := s.status(); !status.LastWake().GivenUp || status.LastWake().Late == "" || status.WakeAhead != "10m0s" {
		t.Errorf("the lead is %s after %+v", status.WakeAhead, status.Wakes)
	}
}
