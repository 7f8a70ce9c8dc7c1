package view_test

import (
	"encoding/json"
	"fmt"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
)

const (
	maxBytes = 5 << 20
	maxCPU   = 10 * time.Millisecond
	seeds    = 60
	// crowding allows for the caches that a busy machine shares, which slow even a thread's own CPU time.
	crowding = 2
)

func (c *company) evaluation() *evaluate.Evaluation {
	return evaluate.EvaluateOnce(decide.NewConfig(c.inputs), c.objects, now)
}

// evaluations each start from nothing, which is the dearest case.
var evaluations = map[string]func(testing.TB, *company){
	"controller": func(_ testing.TB, c *company) {
		s := c.evaluation()
		for _, schedule := range s.Config.Schedules { // the status of schedules
			s.Schedule(schedule)
			schedule.Over(now)
			s.Config.NextEdges(schedule, now)
			s.Config.PolicyConflicts(schedule, now)
		}
		tracker, summarizer := s.Tracker(), s.Summarizer()
		for _, o := range s.Config.Overrides {
			tracker.Progress(o)
		}
		for _, namespace := range c.inputs.Namespaces {
			summarizer.Of(namespace.Name)
		}
	},
	"status": func(t testing.TB, c *company) {
		if _, err := json.Marshal(inspect.View{Evaluation: c.evaluation()}.Status("team")); err != nil {
			t.Fatal(err)
		}
	},
	"page": func(t testing.TB, c *company) {
		if c.page(ann(), "team").Name == "" {
			t.Fatal("the page has no such namespace")
		}
	},
}

type cost struct {
	bytes int64
	cpu   time.Duration
}

// measure takes the thread's own CPU time, and the least of several tries, so that a busy machine does not count.
func measure(t testing.TB, evaluate func(testing.TB, *company), c *company, enough time.Duration) (least cost) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	read := func() cost {
		var memory runtime.MemStats
		var cpu unix.Timespec
		runtime.ReadMemStats(&memory)
		if err := unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &cpu); err != nil {
			t.Fatal(err)
		}
		return cost{int64(memory.TotalAlloc), time.Duration(cpu.Nano())}
	}
	for try := 0; try < 2 || try < 15 && least.cpu > enough; try++ {
		runtime.GC()
		before := read()
		evaluate(t, c)
		if after := read(); try == 0 || after.cpu-before.cpu < least.cpu {
			least = cost{after.bytes - before.bytes, after.cpu - before.cpu}
		}
	}
	return least
}

func TestOneTeamCostsLittle(t *testing.T) {
	for name, evaluate := range evaluations {
		base, worst := measure(t, evaluate, newCompany(t), 0), cost{}
		for seed := range uint64(seeds) {
			fill := atTheLimits
			if seed%20 == 19 {
				fill = pastTheLimits
			}
			got := measure(t, evaluate, fill(t, seed), base.cpu+maxCPU)
			got = cost{got.bytes - base.bytes, got.cpu - base.cpu}
			if got.bytes > maxBytes || got.cpu > crowding*maxCPU {
				t.Errorf("%s, seed %d: the team adds %d KiB and %s", name, seed, got.bytes>>10, got.cpu)
			}
			worst = cost{max(worst.bytes, got.bytes), max(worst.cpu, got.cpu)}
		}
		t.Logf("%s: the team adds at most %d KiB and %s", name, worst.bytes>>10, worst.cpu)
	}
}

func TestOthersAreUntouched(t *testing.T) {
	statusOf := func(c *company) string {
		status := inspect.Of(c.evaluation()).Status("other")
		status.Schedules[0].Workloads.Pending = 0 // it counts the team's workloads too
		encoded, err := json.Marshal(status)
		return fmt.Sprint(string(encoded), err)
	}
	want := statusOf(newCompany(t))
	for seed := range uint64(10) {
		for _, c := range []*company{atTheLimits(t, seed), pastTheLimits(t, seed)} {
			if got := statusOf(c); got != want {
				t.Fatalf("seed %d: another namespace has the status\n%s, want\n%s", seed, got, want)
			}
		}
	}
}

// BenchmarkOneTeamAtTheLimits gives the mean over the seeds, and what the dearest of them adds.
func BenchmarkOneTeamAtTheLimits(b *testing.B) {
	var companies []*company
	for seed := range uint64(seeds) {
		companies = append(companies, atTheLimits(b, seed))
	}
	for name, evaluate := range evaluations {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				evaluate(b, companies[i%seeds])
			}
			var worst time.Duration
			for _, c := range companies {
				worst = max(worst, measure(b, evaluate, c, worst).cpu)
			}
			b.ReportMetric((worst-measure(b, evaluate, newCompany(b), 0).cpu).Seconds()*1000, "worst-ms")
		})
	}
}

func TestPassingOverHiddenEdgesMissesNoChange(t *testing.T) {
	for seed := range uint64(seeds) {
		c := atTheLimits(t, seed)
		cfg := decide.NewConfig(c.inputs)
		for _, object := range c.objects {
			first := cfg.Workload(&object.Object, now)
			steady := first.SteadyUntil() // zero says only that no change is in sight
			for at, edges := first.Until, 0; edges < 30 && !at.IsZero() && at.Before(steady); edges++ {
				verdict := cfg.Workload(&object.Object, at)
				if verdict.Asleep != first.Asleep {
					t.Fatalf("seed %d: %s is %s until %s, but %s at %s", seed, object, first.Reason, steady, verdict.Reason, at)
				}
				at = verdict.Until
			}
		}
	}
}
