// Command demo puts a small shop, its node pool and its database to sleep with a push, and lets the clock wake them, and then a request.
package main

import (
	_ "embed"
	"flag"
	"fmt"
	"net/url"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/fakecloud"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/showcase"
)

//go:embed shop.yaml
var shop string

const (
	name     = "shop" // of the namespace and of the node pool
	shopPods = 6
	night    = 35 * time.Second

	scheduleName = "shop-nights"
	scheduleFile = `apiVersion: kubecost.com/v1alpha1
kind: TurndownSchedule
metadata:
  name: ` + scheduleName + `
spec:
  windows:
    - sleep: %q  # in real life: Mon-Fri 20:00
      wake: %q   # in real life: Mon-Fri 07:00
  workloads:
    namespaces: [shop]
  nodePools:
    - name: shop
  databases:
    - {provider: cloudsql, location: demo, name: orders}
`
)

var pool = fakecloud.Pool{Name: name, Size: 2, Min: 1, Max: 5}

type demo struct {
	t       harness.T
	started time.Time
	env     *harness.Env
	cloud   *fakecloud.Cloud
	repo    *harness.Repo
	keep    bool

	controller *harness.Controller
	// shopURL is where the waker answers for the storefront.
	shopURL string
}

func main() {
	keep := flag.Bool("keep", false, "stay up afterwards, until Ctrl-C")
	flag.Parse()
	var network harness.Network
	if *keep {
		network.Exposed = 4 // the API server, the shop, the page and the preview
	}
	network.Enter()
	harness.Main(func(t harness.T) {
		d := &demo{t: t, started: time.Now(), keep: *keep}
		d.setUp()
		stray := d.leaveStray()
		wake := d.push()
		d.env.AwaitPods(t, name, 0)
		d.fixStray(stray)
		d.sleep()
		d.wake(wake)
		d.onDemand()
		d.say("turndown doctor finds nothing in the way")
		show(d.env.Turndown(t, "doctor").Want(t, 0).Stdout)
		if *keep {
			d.stayUp()
		}
		d.say("Cleaning up")
	})
}

func (d *demo) setUp() {
	t := d.t
	d.say("Starting a local cluster: a real control plane, simulated nodes and fake GKE and Cloud SQL APIs")
	d.env = harness.Start(t, cluster.Options{Pods: true, NoEndpoints: true})
	d.addSystemNode()
	var err error
	d.cloud, err = fakecloud.Start(t.Context(), d.env.Config, v1alpha1.ProviderGKE)
	harness.Check(t, err)
	t.Cleanup(d.cloud.Close)
	harness.Check(t, d.cloud.AddPool(t.Context(), pool))
	d.cloud.AddDatabase(orders)

	d.say("Deploying a shop on the node pool %q", name)
	d.env.Apply(t, shop)
	d.env.AwaitPods(t, name, shopPods)
	d.scan()

	d.say("Installing turndown, and starting it on a new Git repo")
	d.env.Install(t, "node-pools", "on-demand")
	// The controller runs outside its Deployment, from which doctor takes the settings.
	const named = `[{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "--cluster-name=demo"}]`
	controller := harness.Deployment(harness.SystemNamespace, "turndown", 1)
	harness.Check(t, d.env.Client.Patch(t.Context(), controller, client.RawPatch(types.JSONPatchType, []byte(named))))
	if d.repo = harness.NewRepo(t); d.keep {
		showcase.PushHistory(t, d.repo, "demo")
	}
	flags := []string{"--leader-elect=true", "--git-url", d.repo.URL, "--git-interval", "1s", "--cluster-name", "demo"}
	d.controller = d.env.StartController(t, append(d.cloud.Flags(), flags...)...)
}

func (d *demo) push() (wake time.Time) {
	sleep := harness.In(2 * time.Second)
	wake = sleep.Add(night)
	schedule := fmt.Sprintf(scheduleFile, harness.Moment(sleep), harness.Moment(wake))
	d.say("Pushing a schedule with a night of %s", night)
	show(schedule)
	d.repo.Push(d.t, harness.Files{scheduleName + ".yaml": schedule})
	return wake
}

func (d *demo) sleep() {
	d.say("Now the pool follows, and the database")
	d.awaitDatabase(fakecloud.Stopped)
	d.awaitPool(0)
	d.env.AwaitPhase(d.t, scheduleName, v1alpha1.PhaseAsleep)
	d.showShop()
	d.showRate("Without the stray pod", func(saved, missed float64) bool { return saved > 0 && missed == 0 })

	report := d.repo.AwaitReport(d.t, "demo/status.yaml", "phase: Asleep")
	d.say("turndown has committed demo/status.yaml to the branch %s. It ends with what sleeps", harness.StatusBranch)
	_, sleeping, _ := strings.Cut(report, "\nsleeping:\n")
	show(d.repo.Commits(d.t, harness.StatusBranch)[0] + "\n\n" + sleeping)
}

func (d *demo) wake(at time.Time) {
	d.say("Waiting %s for the morning. Nobody pushes anything", max(0, time.Until(at)).Round(time.Second))
	d.awaitDatabase(fakecloud.Starting)
	d.say("The database is starting, and the shop waits for it")
	d.awaitDatabase(fakecloud.Available)
	d.awaitPool(pool.Size)
	d.env.AwaitPods(d.t, name, shopPods)
	d.env.AwaitPhase(d.t, scheduleName, v1alpha1.PhaseAwake)
	d.say("The database and the pool are back, and the pods run again")
	d.showShop()

	d.repo.AwaitReport(d.t, "demo/status.yaml", "phase: Awake")
	d.say("The branch %s has the whole night, newest first", harness.StatusBranch)
	show(strings.Join(d.repo.Commits(d.t, harness.StatusBranch), "\n"))
}

func (d *demo) awaitPool(nodes int32) {
	harness.Eventually(d.t, func() error {
		if have := d.cloud.Nodes(name); len(have) != int(nodes) {
			return fmt.Errorf("the pool has the nodes %v, want %d", have, nodes)
		}
		return nil
	})
}

func (d *demo) stayUp() {
	d.say("Adding teams, an on-demand preview and the web page. The savings before today are made up")
	previewURL := showcase.Start(d.t, d.env, d.repo)
	d.repo.AwaitReport(d.t, "demo/status.yaml", "USD") // or the page would start without prices
	page := harness.Command{Kubeconfig: d.env.Kubeconfig}.StartPage(d.t, harness.FreeAddress(d.t),
		"--cluster-name=demo", "--report-url="+d.repo.URL)

	config := rest.CopyConfig(d.env.Config)
	config.Host = d.expose(config.Host)

	d.say("Staying up until Ctrl-C. In another terminal:")
	show(fmt.Sprintf(`export KUBECONFIG=%s
%s status
kubectl get pods -n shop
curl %s    # or a browser: it wakes the shop once that is idle again

cd %s    # a clone of %s
$EDITOR %s.yaml && git commit -a && git push
git fetch && git show origin/%s:demo/README.md`,
		d.env.KubeconfigFor(d.t, config), harness.Binary(d.t), d.expose(d.shopURL),
		d.repo.Clone, d.repo.URL, scheduleName, harness.StatusBranch))
	d.say("Open the page. Then open the preview, and watch it wake:")
	show("The page:     " + d.expose(page.Link) + "\nThe preview:  " + d.expose(previewURL))
	<-d.t.Context().Done()
}

// expose returns a link that works outside the demo's network namespace.
func (d *demo) expose(link string) string {
	parsed, err := url.Parse(link)
	harness.Check(d.t, err)
	parsed.Host = harness.Expose(d.t, parsed.Host)
	return parsed.String()
}

func (d *demo) say(format string, args ...any) {
	fmt.Printf("\n[%3.0fs] %s\n", time.Since(d.started).Seconds(), fmt.Sprintf(format, args...))
}

func show(text string) {
	fmt.Println()
	for line := range strings.Lines(strings.TrimSpace(text) + "\n") {
		fmt.Print("       ", line)
	}
}
