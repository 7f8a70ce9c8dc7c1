// Package showcase fills a cluster with a few teams in every state, for the demo and for the tests of the page.
package showcase

import (
	_ "embed"
	"fmt"
	"net/http"
	"strings"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/sites"
)

//go:embed schedules.yaml
var schedules string

// Preview is the namespace that sleeps until it is visited.
const Preview = "preview-pr-482"

type namespace struct {
	name, team string
	// apps are Deployments of two pods.
	apps []string
}

var namespaces = []namespace{
	{"dev-data", "data", []string{"notebooks", "scheduler"}},
	{"dev-mobile", "mobile", []string{"gateway", "push"}},
	{"dev-payments", "payments", []string{"checkout", "fraud-check", "ledger"}},
	{"dev-search", "search", []string{"indexer", "query"}},
	{Preview, "payments", []string{"checkout"}},
	{"shared", "platform", []string{"mail", "postgres"}},
	{"staging", "platform", []string{"storefront"}},
}

// Start deploys the teams and pushes their schedules. Once all is as those ask, it returns the waker's address for the preview.
// It needs a node, a waker, a controller that follows the repo, and a cluster without an EndpointSlice controller.
func Start(t harness.T, env *harness.Env, repo *harness.Repo) (previewURL string) {
	t.Helper()
	host := harness.HostAddress(t)
	for _, n := range namespaces {
		created := harness.Namespace(n.name)
		created.Labels = map[string]string{"team": n.team}
		env.Create(t, created)
		for _, app := range n.apps {
			env.Create(t, harness.Deployment(n.name, app, 2))
		}
	}
	site := sites.Serve(t, host, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "The preview is awake.") }))
	preview := sites.Service(Preview, "checkout", sites.Port("http", site))
	hold := harness.Override("dev-payments", "release", v1alpha1.OverrideAwake, harness.In(3*time.Hour).Truncate(time.Hour))
	hold.Spec.By, hold.Spec.Reason = "release-pipeline", "Testing release 2.4"
	env.Create(t, preview, hold, harness.CronJob("dev-payments", "settlement"), ingress("dev-payments", "checkout"))
	for _, n := range namespaces {
		env.AwaitPods(t, n.name, 2*len(n.apps))
	}

	repo.Push(t, scheduleFiles(t, time.Now()))
	for _, asleep := range []string{"dev-data", "dev-search", Preview} {
		env.AwaitPods(t, asleep, 0)
	}
	// Had it served before, the waker would first have to watch it for ten minutes.
	sites.Follow(t, env, preview, host)
	return "http://" + sites.AwaitWakerAddress(t, env, preview, "http")
}

func scheduleFiles(t harness.T, now time.Time) harness.Files {
	filled := strings.NewReplacer(
		"NIGHT_ZONE", zoneAt(t, now, 21), "DAY_ZONE", zoneAt(t, now, 9), "HOLIDAY", now.AddDate(0, 0, 3).Format(time.DateOnly),
	).Replace(schedules[strings.Index(schedules, "\n")+1:])
	files := harness.Files{}
	for document := range strings.SplitSeq(filled, "---\n") {
		name, content, _ := strings.Cut(document, "\n")
		files[strings.TrimPrefix(name, "# ")] = content
	}
	return files
}

// zoneAt returns a zone whose clocks are within eight hours after an hour, so that the states are the same at any time.
func zoneAt(t harness.T, now time.Time, hour int) string {
	for _, name := range []string{
		"Europe/Berlin", "America/New_York", "America/Los_Angeles", "Asia/Kolkata", "Asia/Tokyo", "Pacific/Auckland",
	} {
		zone, err := time.LoadLocation(name)
		harness.Check(t, err)
		if (now.In(zone).Hour()-hour+24)%24 < 8 {
			return name
		}
	}
	t.Fatalf("no zone is just past %d o'clock", hour)
	return ""
}

func ingress(namespace, service string) *networkingv1.Ingress {
	host := service + "." + namespace + ".example.com"
	return &networkingv1.Ingress{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: service},
		Spec: networkingv1.IngressSpec{
			Rules: []networkingv1.IngressRule{{Host: host}}, TLS: []networkingv1.IngressTLS{{Hosts: []string{host}}},
		},
	}
}
