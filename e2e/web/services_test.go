//go:build services

package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/fakecloud"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/showcase"
	"github.com/turndown-gitops/turndown/e2e/sites"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

// tour is the showcase in a browser, signed in by OIDC.
type tour struct {
	*stage
	*browser
	issuer     issuer
	cloud      *fakecloud.Cloud
	previewURL string
}

func TestMain(m *testing.M) {
	harness.Network{Programs: []tools.Program{tools.Chromium, tools.Axe, tools.OAuth2Proxy}}.Enter()
	m.Run()
}

func TestServicesBrowser(t *testing.T) {
	s := &stage{Env: harness.Start(t, cluster.Options{Nodes: 1, NoEndpoints: true}), repo: harness.NewRepo(t)}
	s.Install(t, "node-pools", "on-demand", "ui")
	s.Apply(t, roles)
	showcase.PushHistory(t, s.repo, "dev-eu")
	cloud, err := fakecloud.Start(t.Context(), s.Config, v1alpha1.ProviderGKE)
	harness.Check(t, err)
	t.Cleanup(cloud.Close)
	s.StartController(t, append(cloud.Flags(), "--git-url="+s.repo.URL, "--git-interval=1s", "--cluster-name=dev-eu")...)
	host := harness.HostAddress(t)
	sites.StartWaker(t, s.Env, host, sites.Ports(t, host, 10)).Publish(t)
	previewURL, issuer, address := showcase.Start(t, s.Env, s.repo), startIssuer(t), harness.FreeAddress(t)
	s.repo.AwaitReport(t, "dev-eu/status.yaml", "USD")
	s.page = s.StartPage(t, address, append(issuer.flags(t, "http://"+address), "--cluster-name=dev-eu", "--report-url="+s.repo.URL)...)
	s.Create(t, binding("dev-search", "turndown-ui-user", "Group", "search"))
	b := startBrowser(t)
	issuer.next("admin@example.com", "admins")

	for _, scene := range []struct {
		name string
		play func(*testing.T, tour)
	}{
		{"every screen", everyScreen}, {"search and filters", searchAndFilters}, {"actions in the list", actionsInTheList},
		{"a wake, live", aWakeLive}, {"a pool and a database", aPoolAndADatabase}, {"on demand", onDemand},
		{"by keyboard", byKeyboard}, {"without scripts", withoutScripts},
		{"a form on another site", aFormOnAnotherSite}, {"a lost connection", aLostConnection},
		{"without rights", withoutRights}, {"behind oauth2-proxy", behindOAuth2Proxy},
	} {
		if !t.Run(scene.name, func(t *testing.T) { scene.play(t, tour{s, &browser{t, b.ctx, b.axe}, issuer, cloud, previewURL}) }) {
			break // each starts where the last has ended
		}
	}
}

func (u tour) visit(path string) { u.t.Helper(); u.open(u.page.URL + path) }

func everyScreen(t *testing.T, u tour) {
	u.visit("/")
	u.shows("#zone", readersZone)
	u.shows("#row-dev-search", "Asleep", "Wakes")
	u.shows("#row-shared", "Partly asleep", "Namespace dev-payments needs it")
	u.shows("#row-staging", "Only a dry run selects it")
	u.audit("namespaces")

	u.follow("#row-dev-payments a")
	u.shows("#now", "Awake", "release-pipeline holds it awake: “Testing release 2.4”")
	u.shows("#needs", "shared")
	u.shows("#workloads", "checkout Deployment Awake 2 of 2", "settlement CronJob")
	u.until(`document.querySelector("#links a").href === "https://checkout.dev-payments.example.com/"`)
	zone, err := time.LoadLocation(readersZone)
	harness.Check(t, err)
	_, until := u.onlyHold(t, "dev-payments")
	u.shows("#holds", "at "+until.In(zone).Format("15:04"))
	u.audit("namespace")

	u.follow(`nav a[href="/schedules"]`)
	u.shows("#row-staging-weekends", "Dry run")
	u.shows("#row-previews", "On demand")
	u.audit("schedules")
	u.follow("#row-dev-nights a")
	u.shows("#hours", "Sleeps Mon-Fri 20:00", "schedules/dev-nights.yaml at "+u.repo.Git(t, "rev-parse", "--short=7", "HEAD"))
	u.shows("#history", "Asleep")
	u.until(`document.querySelector("#week .holiday") && document.querySelector("#holidays")`)
	u.audit("schedule")

	u.follow(`nav a[href="/savings"]`)
	u.shows("#teams", "payments", "Database-hours", "Total")
	u.audit("savings")
	u.until(`document.querySelector(".months").scrollWidth <= document.querySelector(".months").clientWidth`)
	u.follow(".chart li:first-child a")
	u.until(`!document.querySelector("#teams").innerText.includes("platform")`)
	csv, err := evaluate[string](u.browser, `fetch(document.querySelector("a[download]").href).then(r => r.text())`)
	harness.Check(t, err)
	harness.Check(t, has(csv, "team,coreHours", "\nmobile,"))

	u.visit("/nowhere")
	u.shows("h1", "There is no such page")
	u.audit("message")
}

const shownRows = `[...document.querySelectorAll("#rows > li")].map(row => row.id.slice(4)).join()`

func searchAndFilters(_ *testing.T, u tour) {
	u.visit("/")
	u.do(chromedp.SendKeys(chromedp.CSS("[name=q]"), "pay"))
	u.until(shownRows + ` === "dev-payments,preview-pr-482" && document.activeElement.name === "q" && location.search === "?q=pay"`)
	u.follow(".chips .asleep")
	u.until(shownRows + ` === "preview-pr-482"`)
	u.do(chromedp.SendKeys(chromedp.CSS("#team"), "search"))
	u.shows("#empty", "No namespace matches")
	u.audit("no-match")
	u.follow("#empty a")
	u.do(chromedp.SendKeys(chromedp.CSS("#team"), "platform"))
	u.until(shownRows + ` === "shared,staging"`)
}

func actionsInTheList(t *testing.T, u tour) {
	g := gomega.NewWithT(t)
	u.visit("/?team=search")
	u.follow(`[aria-label="Wake 2 h: dev-search"]`)
	u.shows("#notice", "You hold dev-search awake until")
	u.shows("#row-dev-search .state", "Awake")
	u.until(shownRows + ` === "dev-search"`)
	_, until := u.onlyHold(t, "dev-search")
	u.follow(`[aria-label="Extend 2 h: dev-search"]`)
	_, extended := u.onlyHold(t, "dev-search")
	g.Expect(extended).To(gomega.Equal(until.Add(2 * time.Hour)))
	u.follow(`[aria-label="Let go of dev-search"]`)
	u.shows("#row-dev-search .state", "Asleep")

	// What is being typed outlasts a change behind the dialog.
	const reason = `<b>Done</b> for "today"`
	u.visit("/")
	u.click("#more-dev-mobile")
	u.do(chromedp.SendKeys(chromedp.CSS("#hold-dev-mobile select"), "4"), chromedp.SendKeys(chromedp.CSS("#hold-dev-mobile [name=reason]"), reason))
	u.Create(t, harness.Namespace("dev-new"))
	u.shows("#row-dev-new", "no workload")
	u.until(`document.activeElement.matches("#hold-dev-mobile:popover-open [name=reason]")`)
	u.audit("dialog")
	u.follow(`#hold-dev-mobile [formaction$="/sleep"]`)
	u.shows("#row-dev-mobile", "Asleep", "You hold it asleep: “"+reason+"”")
	spec, until := u.onlyHold(t, "dev-mobile")
	g.Expect(spec.By).To(gomega.Equal("admin@example.com"))
	g.Expect(time.Until(until)).To(gomega.BeNumerically("~", 4*time.Hour, 30*time.Minute))
}

func aWakeLive(t *testing.T, u tour) {
	u.Apply(t, `{apiVersion: kubecost.com/v1alpha1, kind: TurndownLocalSchedule, metadata: {namespace: dev-data, name: order},
 spec: {windows: [{sleep: "`+harness.Open().Sleep+`", wake: "`+harness.Open().Wake+`"}], wakeOrder: [
   {selector: {matchLabels: {app: scheduler}}, timeout: 1h}, {selector: {matchLabels: {app: notebooks}}, timeout: 1s}]}}`)
	// No node has a GPU, so neither starts until the test lets it. The first is waited for, and the second is soon late.
	slow, late := harness.Deployment("dev-data", "scheduler", 0), harness.Deployment("dev-data", "notebooks", 0)
	const stuck, free = `spec: {template: {spec: {nodeSelector: {gpu: "true"}}}}`, `spec: {template: {spec: {nodeSelector: null}}}`
	u.Patch(t, slow, stuck)
	u.Patch(t, late, stuck)
	u.visit("/namespaces/dev-data")
	u.shows("#sources", "dev-data/order")

	u.until(`document.querySelector("#hold [name=until]").value = "2020-01-01T10:00"`)
	u.do(chromedp.SendKeys(chromedp.CSS("#hold [name=reason]"), "Quarterly numbers"))
	u.follow("#hold .primary")
	u.shows("#retry", "The end must be after")
	u.audit("retry")
	u.until(`(document.querySelector("[name=until]").value = "") === ""`)
	u.follow("#retry .primary")

	u.shows("#now", "Waking", "Quarterly numbers", "0 of 2 ready")
	u.shows("#workloads", "0 of 2 pods ready", "It waits for")
	u.audit("waking")
	u.Patch(t, slow, free)
	u.shows("#now", "In trouble", "not ready")
	u.shows("#problems", "Deployment/notebooks", "not ready")
	u.audit("trouble")
	u.Patch(t, late, free)
	u.shows("#now .state", "Awake")
	u.follow("#holds button")
	u.shows("#now .state", "Asleep")
}

func aPoolAndADatabase(t *testing.T, u tour) {
	harness.Check(t, u.cloud.AddPool(t.Context(), fakecloud.Pool{Name: "shop", Size: 2}))
	u.cloud.AddDatabase(fakecloud.Database{Provider: v1alpha1.ProviderCloudSQL, Name: "orders", Cluster: "dev-eu"})
	u.Create(t, harness.Namespace("shop"), harness.Deployment("shop", "storefront", 1))
	u.AwaitPods(t, "shop", 1)
	nights := harness.Schedule("shop-nights", harness.Open(), "shop")
	nights.Spec.Workloads.GracePeriod, nights.Spec.WakeAhead = "0s", v1alpha1.WakeAheadAuto
	nights.Spec.NodePools = []v1alpha1.NodePool{{Name: "shop"}}
	nights.Spec.Databases = []v1alpha1.Database{{Provider: v1alpha1.ProviderCloudSQL, Location: fakecloud.Location(v1alpha1.ProviderCloudSQL), Name: "orders"}}
	u.Create(t, nights)
	u.visit("/schedules/shop-nights")
	u.shows("#now", "1 node pool, 1 database")
	u.shows("#pools", "shop", "Stays up: workloads of schedule", "Awake") // the other teams' pods could run on it
	u.shows("#databases", "orders", "Asleep")
	u.shows("#history", "1 workload, 1 database instance asleep")
	u.shows("#hours", "learnt from its wakes")
	u.audit("database")

	u.cloud.HoldDatabase("orders", true)
	u.visit("/?q=shop")
	u.follow(`[aria-label="Wake 2 h: shop"]`)
	u.shows("#row-shop", "Waking", "Starting first: database orders")
	u.follow("#row-shop a")
	u.shows("#now", "0 of 1 ready", "Starting first: database orders")
	u.shows("#workloads", "It waits for database orders")
	u.cloud.HoldDatabase("orders", false)
	u.shows("#now .state", "Awake")
}

func onDemand(t *testing.T, u tour) {
	u.visit("/namespaces/" + showcase.Preview)
	u.shows("#now", "Asleep", "A request or a deploy wakes it")
	u.shows("#week", "On demand")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, u.previewURL, nil)
	harness.Check(t, err)
	request.Header = http.Header{"Accept": {"text/html"}, "Sec-Fetch-Mode": {"navigate"}, "User-Agent": {"Mozilla/5.0 Firefox/140.0"}}
	response, err := http.DefaultClient.Do(request)
	harness.Check(t, err)
	harness.Check(t, response.Body.Close())
	u.shows("#now", "It is in use: there was a request to Service checkout", "Sleeps")
	u.shows("#now .state", "Awake")
	u.shows("#use", "Last used", "30 min without use")
	u.audit("on-demand")
}

// tabTo presses Tab until an element has the focus.
func (u tour) tabTo(selector string) {
	u.t.Helper()
	for range 60 {
		u.do(chromedp.KeyEvent(kb.Tab))
		if reached, err := evaluate[bool](u.browser, fmt.Sprintf(`document.activeElement.matches(%q)`, selector+":focus-visible")); err == nil && reached {
			return
		}
	}
	u.t.Fatalf("Tab does not reach %s", selector)
}

func byKeyboard(t *testing.T, u tour) {
	u.visit("/")
	u.tabTo(".skip")
	u.tabTo("#more-dev-search")
	u.do(chromedp.KeyEvent(kb.Enter))
	u.tabTo("#hold-dev-search select")
	u.do(chromedp.KeyEvent(kb.Escape))
	u.until(`!document.querySelector(":popover-open") && document.activeElement.id === "more-dev-search"`)
	u.do(chromedp.KeyEvent(kb.Enter))
	u.tabTo("#hold-dev-search [name=reason]")
	u.leave(chromedp.KeyEvent("keys" + kb.Enter))
	u.until(`document.activeElement.id === "notice"`)
	spec, _ := u.onlyHold(t, "dev-search")
	gomega.NewWithT(t).Expect(spec).To(gomega.And(gomega.HaveField("State", v1alpha1.OverrideAwake), gomega.HaveField("Reason", "keys")))
}

func withoutScripts(t *testing.T, u tour) {
	disable := func(disabled bool) {
		_, err := chromedp.Call(u.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: disabled})
		harness.Check(t, err)
	}
	disable(true)
	defer disable(false)
	u.do(chromedp.Navigate(u.page.URL), chromedp.SendKeys(chromedp.CSS("[name=q]"), "search"))
	u.click(".unscripted")
	u.until(`document.readyState === "complete" && ` + shownRows + ` === "dev-search"`)
	u.click("#more-dev-search")
	u.click(`#hold-dev-search [formaction$="/sleep"]`)
	u.shows("#notice", "You hold dev-search asleep")
	u.until(`document.querySelector("#screen").dataset.live === ""`)
}

// The other site is on the same host, so the browser sends the session's cookie.
func aFormOnAnotherSite(t *testing.T, u tour) {
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><form method="post" action="%s/namespaces/dev-payments/sleep"><button>Go</button></form>`, u.page.URL)
	}))
	t.Cleanup(other.Close)
	u.open(other.URL)
	u.follow("button")
	u.shows("h1", "That request came from another site")
	spec, _ := u.onlyHold(t, "dev-payments")
	gomega.NewWithT(t).Expect(spec.By).To(gomega.Equal("release-pipeline"))
}

func aLostConnection(t *testing.T, u tour) {
	u.visit("/namespaces/dev-payments")
	u.page.Kill()
	u.shows("#offline", "This page has lost its connection")
	u.audit("offline")
	u.page.Start(t)
	u.until(`document.querySelector("#offline p").hidden`)
	u.follow(`[aria-label="End the hold of release-pipeline"]`)
	u.shows("#now .state", "Asleep")
}

func withoutRights(_ *testing.T, u tour) {
	u.follow(".user button")
	u.shows("h1", "You have signed out")
	u.issuer.next("newcomer@example.com", "design")
	u.follow("#message .primary")
	u.shows("#access", "You have no namespace here yet", "newcomer@example.com", "design", "kind: RoleBinding")
	u.audit("access")
}

func behindOAuth2Proxy(t *testing.T, u tour) {
	address := harness.FreeAddress(t)
	page := u.StartPage(t, harness.FreeAddress(t), "--auth=proxy", "--public-url=http://"+address)
	proxy := harness.Command{Path: harness.Tool(t, tools.OAuth2Proxy)}.Start(t,
		"--http-address="+address, "--upstream="+page.URL, "--redirect-url=http://"+address+"/oauth2/callback", "--provider=oidc",
		"--oidc-issuer-url="+u.issuer.Issuer(), "--client-id="+u.issuer.ClientID, "--client-secret="+u.issuer.ClientSecret,
		"--scope=openid email groups", "--code-challenge-method=S256", "--email-domain=*", "--skip-provider-button",
		"--cookie-secret=0123456789abcdef", "--cookie-secure=false")
	proxy.AwaitURL(t, "http://"+address+"/ping")
	u.issuer.next("tester@example.com", "design", "search")
	u.open("http://" + address)
	u.until(shownRows + ` === "dev-search"`)
	u.follow(`[aria-label="Wake 2 h: dev-search"]`)
	u.shows("#row-dev-search .state", "Awake")
	u.shows("#notice", "That overrules admin@example.com")
	u.Turndown(t, "sleep", "-n", "dev-search", "--name=cleanup", "--for=1h").Want(t, 0)
	u.shows("#row-dev-search", "cleanup holds it asleep")

	// The proxy drops the headers that a signed-in user makes up.
	forged, err := evaluate[string](u.browser, `fetch("/access", {headers: {"X-Forwarded-Email": "boss", "X-Forwarded-Groups": "admins"}}).then(r => r.text())`)
	harness.Check(t, err)
	gomega.NewWithT(t).Expect(forged).To(gomega.And(gomega.ContainSubstring("tester@example.com"), gomega.Not(gomega.ContainSubstring("admins"))))
}
