//go:build services

package ondemand

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/sites"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

func TestServicesTheWaitingPageInChromium(t *testing.T) {
	env := harness.Start(t, cluster.Options{})
	env.Install(t, "on-demand")
	s := &stage{env: env, network: &direct{}, host: harness.HostAddress(t)}
	sites.StartWaker(t, env, s.host, sites.Ports(t, s.host, 100)).Publish(t)
	controller := env.StartController(t)
	var visits atomic.Int32
	shop := sites.Serve(t, s.host, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/favicon.ico" {
			visits.Add(1)
		}
		fmt.Fprintf(w, "web: %s %s", r.Method, r.RequestURI)
	}))
	web := s.site(t, s.namespace(t), "web", sites.Port("shop", shop))
	s.night(t, web.name(), "{idleAfter: 1h, confirm: true}")
	web.awaitAsleep(t)

	allocator, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(harness.Tool(t, tools.Chromium)), chromedp.NoSandbox, chromedp.DisableGPU, chromedp.StartTimeout(harness.Patience),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE "+s.host), chromedp.Flag("no-proxy-server", true), chromedp.Flag("disable-component-update", true),
	)...)
	defer stop()
	tab, closeTab := chromedp.NewContext(allocator)
	defer closeTab()
	// While one page replaces another a script fails, and is run again.
	gives := func(script, want string) {
		t.Helper()
		gomega.NewWithT(t).Eventually(func() (string, error) {
			return chromedp.Run(tab, chromedp.Evaluate[string](script))
		}, harness.Patience, 100*time.Millisecond).Should(gomega.Equal(want))
	}
	const step = `document.querySelector("li.now").innerText`

	url := "http://" + s.address(t, web, "shop") + "/shop/basket?item=7"
	harness.Check(t, chromedp.Do(tab, chromedp.Navigate(url)))
	gives(`document.querySelector("button").innerText`, "Wake it up")
	controller.Kill() // so that the page stays at its first step
	gives(`(document.querySelector("button").click(), "clicked")`, "clicked")
	gives(step, "Asking it to wake")
	controller.Start(t)
	gives(step, "Finding a place to run")
	web.comeUp(t)
	gives("document.body.innerText", "web: GET /shop/basket?item=7")
	gives("location.href", url)
	gomega.NewWithT(t).Expect(visits.Load()).To(gomega.BeEquivalentTo(1), "the link may work only once")
}
