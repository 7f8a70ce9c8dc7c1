// Command ui measures how fast the web page is served and follows a change, and what open pages ask of the API server.
package main

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/showcase"
)

const (
	namespacesPerTeam = 20
	scheduleName      = "nights"
	// Those in the group admins see everything, and those in members only the first team's namespaces.
	admins, members = "admins", "members"
)

type bench struct {
	t                     harness.T
	env                   *harness.Env
	page                  *harness.Page
	namespaces, workloads int
	rounds                int
}

func namespaceOf(i int) string { return fmt.Sprintf("dev-%04d", i) }
func teamOf(i int) string      { return fmt.Sprint("team-", i/namespacesPerTeam) }

func main() {
	b := &bench{}
	flag.IntVar(&b.namespaces, "namespaces", 1000, "namespaces, 20 for each team")
	flag.IntVar(&b.workloads, "workloads", 20_000, "sleeping Deployments in all")
	flag.IntVar(&b.rounds, "rounds", 10, "requests and changes to take the median of")
	pages := flag.Int("pages", 200, "pages to keep open")
	users := flag.Int("users", 20, "admins, and as many members of one team, who share those pages")
	rest := flag.Duration("rest", 65*time.Second, "how long to count requests at rest")
	flag.Parse()
	if min(b.namespaces, b.rounds, *users) < 1 || b.workloads < b.namespaces || *pages < 4 || *rest <= 0 {
		fmt.Fprintln(os.Stderr, "want namespaces, rounds and users >= 1, workloads >= namespaces, pages >= 4 and rest > 0")
		os.Exit(2)
	}
	harness.Main(func(t harness.T) {
		b.t = t
		b.populate()
		t.Logf("Timing pages")
		served := b.measureServing() + "\n" + b.measureCommands()
		t.Logf("Counting requests with no page open")
		closed := b.countRequests(func() { harness.Pause(t, *rest) })
		t.Logf("Opening %d pages", *pages)
		open := b.openPages(*pages, *users)
		atRest := b.countRequests(func() { harness.Pause(t, *rest) })
		t.Logf("Timing changes")
		var holds, workloads timings
		changing := b.countRequests(func() { holds, workloads = b.measureChanges(open) })

		fmt.Printf("\n%d namespaces and %d sleeping workloads, on %d cores (%s). Median and range of %d.\n\n%s",
			b.namespaces, b.workloads, runtime.NumCPU(), runtime.GOARCH, b.rounds, served)
		fmt.Printf(
			"\n| With %d pages open, from a write until the last page shows it | ms |\n|---|---|\n"+
				"| A hold, on all pages | %s |\n| A new workload, on its namespace's pages | %s |\n",
			*pages, holds, workloads)
		fmt.Printf("\n| The page's requests to the API server | Access reviews | Others |\n|---|---|---|\n")
		fmt.Printf("| No page open, in %s | %s |\n| %d pages open, in %[1]s | %[4]s |\n| During the changes | %s |\n",
			*rest, closed, *pages, atRest, changing)
		fmt.Printf("\nThe page's anonymous memory at the end: %.0f MiB\n", b.memory())
	})
}

// populate returns once everything sleeps, and the page has read it.
func (b *bench) populate() {
	t := b.t
	t.Logf("Starting etcd and the API server, and creating %d Deployments", b.workloads)
	b.env = harness.Start(t, cluster.Options{Audit: true})
	b.env.Install(t, "ui")
	b.create(b.namespaces, func(i int) client.Object {
		namespace := harness.Namespace(namespaceOf(i))
		namespace.Labels = map[string]string{"team": teamOf(i)}
		return namespace
	})
	b.create(b.workloads, func(i int) client.Object {
		return harness.Deployment(namespaceOf(i%b.namespaces), fmt.Sprint("app-", i), 2)
	})
	role := rbacv1.RoleRef{Kind: "ClusterRole", Name: "turndown-ui-user"}
	b.create(min(b.namespaces, namespacesPerTeam), func(i int) client.Object {
		return &rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespaceOf(i), Name: members}, RoleRef: role,
			Subjects: []rbacv1.Subject{{Kind: "Group", Name: members}},
		}
	})
	nights := harness.Schedule(scheduleName, harness.Between(harness.In(-time.Hour), harness.In(24*time.Hour)), "dev-*")
	nights.Spec.Workloads.GracePeriod = "0s"
	b.env.Create(t, nights,
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: admins}, RoleRef: role, Subjects: []rbacv1.Subject{{Kind: "Group", Name: admins}},
		},
		&v1alpha1.TurndownPolicy{ObjectMeta: metav1.ObjectMeta{Name: "default"}, Spec: v1alpha1.PolicySpec{TeamLabel: "team"}})

	repo, sleepers := harness.NewRepo(t), []showcase.Sleeper{}
	for i := range b.namespaces {
		sleepers = append(sleepers, showcase.Sleeper{Namespace: namespaceOf(i), Team: teamOf(i), Cores: 4})
	}
	showcase.PushNights(t, repo, "default", func(int) []showcase.Sleeper { return sleepers })

	t.Logf("Putting them to sleep")
	b.env.StartController(t, flag.Args()...)
	for asleep := int32(0); int(asleep) < b.workloads; asleep = nights.Status.Workloads.Asleep {
		b.env.Await(t, nights, func() error {
			if nights.Status.Workloads.Asleep <= asleep {
				return fmt.Errorf("still only %d are asleep", asleep)
			}
			return nil
		})
	}
	b.page = b.env.StartPage(t, harness.FreeAddress(t), "--auth=proxy", "--report-url="+repo.URL)
	b.awaitText("/schedules/"+scheduleName, fmt.Sprint(b.workloads, " workload"))
	b.awaitText("/namespaces/"+namespaceOf(0), "app-0")
	b.awaitText("/savings", teamOf(0))
}

func (b *bench) create(n int, build func(i int) client.Object) {
	const clients = 16
	group, ctx := errgroup.WithContext(b.t.Context())
	group.SetLimit(clients)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		group.Go(func() error { return b.env.Client.Create(ctx, build(i)) })
	}
	harness.Check(b.t, group.Wait())
}
