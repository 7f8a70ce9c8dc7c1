//go:build services

package scan_test

import (
	"cmp"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/histories"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/proposal"
	"github.com/turndown-gitops/turndown/policies/scan"
	"github.com/turndown-gitops/turndown/policies/usage"
	"github.com/turndown-gitops/turndown/policies/window"
)

var (
	seeds     = flag.Int("seeds", 2, "made-up clusters to judge the hours on")
	firstSeed = flag.Int("first-seed", 1, "seed of the first")
	seenDays  = flag.Int("days", 14, "days of history before the week that is held back")
)

// score counts the hours of the week that was held back.
type score struct{ idle, found, wrong, ruleFound, ruleWrong int }

func (s *score) add(other score) {
	*s = score{s.idle + other.idle, s.found + other.found, s.wrong + other.wrong, s.ruleFound + other.ruleFound, s.ruleWrong + other.ruleWrong}
}

func (s score) String() string {
	return fmt.Sprintf("%.1f%% of %d idle hours found, with %d wrong sleeps; the rule finds %.1f%%, with %d",
		100*float64(s.found)/float64(s.idle), s.idle, s.wrong, 100*float64(s.ruleFound)/float64(s.idle), s.ruleWrong)
}

func TestServicesHours(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	harness.Check(t, err)
	heldBack := time.Date(2026, 11, 2, 0, 0, 0, 0, berlin) // the clocks went back eight days before
	env := harness.Start(t, cluster.Options{APIServerFlags: []string{"--disable-admission-plugins=ServiceAccount"}})
	var sources []histories.Source
	for seed := range *seeds {
		c := histories.New(histories.Options{
			Seed: uint64(*firstSeed + seed), Kinds: histories.Mix, Start: heldBack.AddDate(0, 0, -*seenDays), Days: *seenDays + 7,
		})
		sources = append(sources, histories.Source{Cluster: c, Label: "ours", Pod: func(string) string { return "web-1" }})
		for _, n := range c.Namespaces {
			in := metav1.ObjectMeta{Namespace: n.Name, Name: "web-1"}
			env.Create(t, harness.Namespace(n.Name), harness.Deployment(n.Name, "web", 1),
				&corev1.Pod{ObjectMeta: in, Spec: harness.PodTemplate("web").Spec},
				&corev1.Service{ObjectMeta: in, Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone}})
		}
	}
	// Another cluster has the first namespace too, and its people are half a day away.
	options := sources[0].Options
	options.Kinds, options.Start = options.Kinds[:1], options.Start.In(time.FixedZone("", -10*3600))
	prometheus := histories.Serve(t, heldBack, append(slices.Clone(sources), histories.Source{Cluster: histories.New(options), Label: "theirs"}))
	counted, queries := countRequests(t, prometheus)
	args := []string{"--time-zone=Europe/Berlin", "--prometheus-timeout=5m", "--at", heldBack.Format(time.RFC3339)}

	t.Run("judge", func(t *testing.T) {
		g, all, byKind := NewWithT(t), score{}, map[histories.Kind]*score{}
		for _, source := range sources {
			queries.Store(0)
			r := scanAs(t, env.Kubeconfig, append(args, "--prometheus", counted, "--namespaces", fmt.Sprintf("dev-*-%d-*", source.Seed))...)
			g.Expect(queries.Load()).To(BeNumerically("<=", 8))
			var own score
			for _, n := range source.Namespaces {
				byKind[n.Kind] = cmp.Or(byKind[n.Kind], &score{})
				judged := judge(source.Cluster, n, namespaceIn(t, r, n.Name), heldBack)
				own.add(judged)
				byKind[n.Kind].add(judged)
			}
			t.Logf("seed %d, %d schedules, %d queries: %s", source.Seed, len(r.Schedules), queries.Load(), own)
			all.add(own)
		}
		t.Logf("by kind: %v\nin all: %s", byKind, all)
		g.Expect(float64(all.found)).To(BeNumerically(">=", 0.9*float64(all.idle)))
		g.Expect(2 * all.wrong).To(BeNumerically("<=", all.ruleWrong))
	})

	t.Run("the proposal passes check", func(t *testing.T) {
		g, dir := NewWithT(t), t.TempDir()
		r := scanAs(t, env.Kubeconfig, append(args, "--prometheus", prometheus, "--write", dir)...)
		harness.Turndown(t, "check", dir).Want(t, 0, "0 errors, 0 warnings")
		for _, n := range sources[0].Namespaces {
			switch proposed := namespaceIn(t, r, n.Name); n.Kind {
			case histories.Nightly:
				g.Expect(proposed.KeepAwake).NotTo(BeEmpty(), n.Name)
			case histories.Preview, histories.Abandoned:
				g.Expect(proposed.OnDemand).NotTo(BeNil(), n.Name)
			}
		}
		t.Log(env.Turndown(t, append([]string{"scan", "--prometheus", prometheus}, args...)...).Want(t, 0, "in somebody's way").Stdout)
	})

	t.Run("too little history", func(t *testing.T) {
		g, early := NewWithT(t), sources[0].Start.AddDate(0, 0, 3)
		for at, want := range map[time.Time]string{early: "3 days from", early.AddDate(0, -1, 0): "no container_cpu_usage_seconds_total"} {
			r := scanAs(t, env.Kubeconfig, "--prometheus", prometheus, "--at", at.Format(time.RFC3339))
			g.Expect(append(r.Unseen, r.History)).To(ContainElement(ContainSubstring(want)))
			g.Expect(r.Namespaces).To(HaveEach(And(HaveField("Use.Shape", usage.TooLittle), HaveField("Windows", ConsistOf(proposal.UsualWindow)))))
		}
	})

	t.Run("a low limit of samples", func(t *testing.T) {
		strict := histories.Serve(t, heldBack, sources[:1], "--query.max-samples=20000")
		args := append(args, "--namespaces", fmt.Sprintf("dev-*-%d-*", *firstSeed))
		got, want := scanAs(t, env.Kubeconfig, append(args, "--prometheus", strict)...), scanAs(t, env.Kubeconfig, append(args, "--prometheus", prometheus)...)
		NewWithT(t).Expect(got.Schedules).To(Equal(want.Schedules), strings.Join(got.Unseen, "\n"))
	})
}

// judge takes an hour for slept if all of it was. On demand, a use that finds the namespace asleep is a wrong sleep, though it wakes it.
// The rule, "under 10% of its CPU request", gets to see the hour that it judges.
func judge(c *histories.Cluster, n *histories.Namespace, proposed scan.Namespace, from time.Time) (s score) {
	source, until := proposal.NewSchedule("judged", from.Location().String()), from.AddDate(0, 0, 7)
	source.Spec.Windows, source.Spec.KeepAwake, source.Spec.OnDemand = proposed.Windows, proposed.KeepAwake, proposed.OnDemand
	source.Spec.Workloads.Namespaces = []string{n.Name}
	var asleep window.Spans
	if schedule, _ := decide.CompileSchedule(source); schedule != nil {
		asleep = schedule.Asleep(from, until)
	}
	var awakeUntil time.Time
	for hour := from; hour.Before(until); hour = hour.Add(time.Hour) {
		slept, wrong := true, false
		for at := hour; at.Before(hour.Add(time.Hour)); at = at.Add(histories.Scrape) {
			sleeps := asleep.Contains(at) && !at.Before(awakeUntil)
			slept, wrong = slept && sleeps, wrong || sleeps && c.UsedAt(n, at)
			if proposed.OnDemand != nil && c.UsedAt(n, at) {
				awakeUntil = at.Add(30 * time.Minute)
			}
		}
		idle, byRule := !c.UsedIn(n, hour), c.MeanCores(n, hour) < n.RequestedCores/10
		one := func(counts bool) int { return map[bool]int{true: 1}[counts] }
		s.add(score{one(idle), one(idle && slept), one(wrong), one(idle && byRule), one(!idle && byRule)})
	}
	return s
}

func countRequests(t *testing.T, server string) (string, *atomic.Int32) {
	target, err := url.Parse(server)
	harness.Check(t, err)
	proxy, count := httputil.NewSingleHostReverseProxy(target), &atomic.Int32{}
	counter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		count.Add(1)
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(counter.Close)
	return counter.URL, count
}
