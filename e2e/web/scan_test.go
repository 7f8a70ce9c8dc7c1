//go:build services

package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/histories"
	"github.com/turndown-gitops/turndown/e2e/karpenter"
)

// scanFaults is findFaults for a page that operators read too, and so may use their words.
const scanFaults = `axe.run({resultTypes: ["violations"], preload: false}).then(({violations}) => [
	...violations.flatMap(v => v.nodes.map(n => v.id + ": " + n.html + " " + n.failureSummary)),
	...document.documentElement.scrollWidth > innerWidth ? ["it is wider than the screen"] : [],
])`

func TestServicesScanPage(t *testing.T) {
	const hostile = `<img src=/seen onerror=alert(1)>"'&amp;`
	g, env := NewWithT(t), harness.Start(t, cluster.Options{Pods: true})
	monday := time.Date(2026, 11, 2, 0, 0, 0, 0, time.UTC)
	past := histories.New(histories.Options{Seed: 3, Kinds: histories.Mix[3:9], Start: monday.AddDate(0, 0, -14), Days: 14})
	for i, n := range past.Namespaces {
		node := cluster.NewNode(fmt.Sprint("node-", i), map[string]string{karpenter.PoolLabel: "dev", corev1.LabelInstanceTypeStable: "m5.xlarge"})
		node.Status.Allocatable[corev1.ResourceCPU] = resource.MustParse("4") // so that the last node alone is spare
		harness.Check(t, env.AddNode(t.Context(), node))
		namespace, web := harness.Namespace(n.Name), harness.Deployment(n.Name, "web", 1)
		namespace.Labels = map[string]string{"team": string(n.Kind)}
		web.Spec.Template.Spec.NodeName = node.Name
		web.Spec.Template.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = *resource.NewQuantity(int64([]int{3, 3, 3, 2, 3, 1}[i]), resource.DecimalSI)
		env.Create(t, namespace, web, harness.CronJob(n.Name, "report"))
		env.AwaitPods(t, n.Name, 1)
	}
	env.Create(t, harness.Namespace("tools"))
	for i := range 2 {
		debug := harness.Deployment("tools", fmt.Sprint("debug-", i), 1)
		debug.Spec.Template.Spec.NodeName, debug.Spec.Template.Annotations = fmt.Sprint("node-", i), map[string]string{"karpenter.sh/do-not-disrupt": "true"}
		env.Create(t, debug)
	}
	env.AwaitPods(t, "tools", 2)
	// A context may be named anything.
	kubeconfig, err := clientcmd.LoadFromFile(env.Kubeconfig)
	harness.Check(t, err)
	kubeconfig.Contexts[hostile], kubeconfig.CurrentContext = kubeconfig.Contexts[kubeconfig.CurrentContext], hostile
	renamed := harness.Command{Kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	harness.Check(t, clientcmd.WriteToFile(*kubeconfig, renamed.Kubeconfig))
	args := []string{"scan", "--time-zone=UTC", "--at", monday.Format(time.RFC3339), "--prometheus", histories.Serve(t, monday, []histories.Source{{Cluster: past}})}
	g.Expect(renamed.Run(t, append(args, "-o=markdown")...).Want(t, 0).Stdout).NotTo(ContainSubstring("<img"))
	page := renamed.Run(t, append(args, "-o=html")...).Want(t, 0).Stdout

	var others atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" && r.URL.Path != "/favicon.ico" {
			others.Add(1)
		}
		fmt.Fprint(w, page)
	}))
	defer server.Close()
	b := startBrowser(t)
	b.do(chromedp.Navigate(server.URL))
	b.shows("h1", hostile)
	b.shows(".lead", "USD a year off the bill", "The fixes below")
	b.shows(".figures", "841 USD", "6 nodes")
	b.shows("body", "leaves out 1 node that could go even with nothing asleep")
	b.until(`document.images.length + document.scripts.length === 0 && document.querySelectorAll(".week i").length === 2 * 168`)
	// Tuesday at noon is warm and awake, and Sunday at five is cold and asleep.
	b.until(`(colours => colours[36] !== colours[149] && colours[168 + 36] !== colours[168 + 149] && colours[149] !== colours[168 + 149])(
		[...document.querySelectorAll(".week i")].map(cell => getComputedStyle(cell).backgroundColor))`)
	b.until(`["saved", "fixed", "paid"].every(part => document.querySelector(".whole ." + part).offsetWidth > 10)`)
	b.auditWith("scan", scanFaults)
	g.Expect(others.Load()).To(BeZero())
}
