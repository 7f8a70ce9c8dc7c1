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
	harness.Network{Programs: []tools.Program{tools.Chromium, tools.Axe, tools.OAuth2Proxy, tools.Prometheus, tools.Promtool}}.Enter()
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
		{"under the keyboard's focus", underFocus}, {"under an open dialog", underADialog},
		{"a wake, live", aWakeLive}, {"a pool and a database", aPoolAndADatabase}, {"on demand", onDemand},
		{"by keyboard", byKeyboard}, {"without scripts", withoutScripts},
		{"a form on another site", aFormOnAnotherSite}, {"a lost connection", aLostConnection},
		{"long names and a refused commit", longNames}, {"without rights", withoutRights}, {"behind oauth2-proxy", behindOAuth2Proxy},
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
	u.shows("#row-shared", "Partly asleep", "Kept awake for dev-payments")
	u.shows("#row-staging", "only being tried out")
	u.audit("namespaces")

	u.follow("#row-dev-payments a")
	u.shows("#now", "Awake", "Kept awake by release-pipeline until")
	u.shows("#holds", "Testing release 2.4")
	u.shows("#needs", "shared")
	u.until(`document.querySelector("#links a").href === "https://checkout.dev-payments.example.com/"`)
	zone, err := time.LoadLocation(readersZone)
	harness.Check(t, err)
	_, until := u.onlyHold(t, "dev-payments")
	u.shows("#holds", "until "+until.In(zone).Format("15:04"))
	u.audit("namespace")
	u.click("#operators summary")
	u.shows("#workloads", "checkout Deployment Awake 2 of 2", "settlement CronJob")
	u.audit("namespace-details")

	u.follow(`nav a[href="/schedules"]`)
	u.shows("#row-staging-weekends", "Trial run")
	u.shows("#row-previews", "Asleep unless used")
	u.until(`document.querySelectorAll("#row-dev-nights .strip svg").length === 7`)
	u.audit("schedules")
	u.follow("#row-dev-nights a")
	u.shows("#hours", "Sleeps Mon-Fri 20:00")
	u.shows("#nights", "Not over yet")
	u.until(`document.querySelector("#week .holiday") && document.querySelector("#holidays")`)
	u.audit("schedule")
	u.click("#operators summary")
	u.shows("#source", "schedules/dev-nights.yaml at "+u.repo.Git(t, "rev-parse", "--short=7", "HEAD"))
	u.shows("#history", "Asleep")

	u.follow(`nav a[href="/savings"]`)
	u.shows("#teams", "payments", "Total")
	u.shows("#share", "of what the machines would have cost")
	u.shows("#costs", "Saved", "Missed")
	u.shows("#causes", "A disruption budget allows no move")
	u.audit("savings")
	u.until(`[...document.querySelectorAll("#causes details")].every(fix => fix.open = true)`)
	u.shows("#causes", "PodDisruptionBudget/shared/mail", "Let the budget allow")
	u.click("#operators summary")
	u.shows("#operators", "Database-hours")
	u.look(phone, "light")
	u.until(`[...document.querySelectorAll(".chart b")].map(b => b.getClientRects()).every(r => r.length === 1 && r[0].right < innerWidth)`)
	u.look(desktop, "light")
	u.follow(".chart li:last-child a")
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
	u.shows("#empty", "No environment matches")
	u.audit("no-match")
	u.follow("#empty a")
	u.do(chromedp.SendKeys(chromedp.CSS("#team"), "platform"))
	u.until(shownRows + ` === "shared,staging"`)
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

	u.until(`document.querySelector("#dialog-wake [name=until]").value = "2020-01-01T10:00"`)
	u.click("#open-wake")
	u.do(chromedp.SendKeys(chromedp.CSS("#dialog-wake [name=reason]"), "Quarterly numbers"))
	u.follow("#dialog-wake .primary")
	u.shows("#retry", "That time has passed")
	u.audit("retry")
	u.until(`(document.querySelector("[name=until]").value = "") === ""`)
	u.follow("#retry .primary")

	u.shows("#now", "Not ready", "No machine can take it", "ask the platform team")
	u.shows("#holds", "Quarterly numbers")
	u.shows("#problems", "scheduler", "It waits for")
	u.audit("trouble")
	u.click("#problems summary")
	u.shows("#problems", "Deployment/scheduler", "didn't match Pod's node affinity/selector")
	u.Patch(t, slow, free)
	u.shows("#problems", "notebooks No machine can take it")
	u.Patch(t, late, free)
	u.shows("#now .state", "Awake")
	u.follow("#let-go-dev-data button")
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
	nights.Spec.Databases = []v1alpha1.Database{
		{Provider: v1alpha1.ProviderCloudSQL, Location: fakecloud.Location(v1alpha1.ProviderCloudSQL), Name: "orders"},
	}
	u.Create(t, nights)
	u.visit("/schedules/shop-nights")
	u.click("#operators summary")
	u.shows("#pools", "shop", "Stays up: workloads of schedule", "Awake") // the other teams' pods could run on it
	u.shows("#databases", "orders", "Asleep")
	u.shows("#history", "1 workload, 1 database instance asleep")
	u.shows("#source", "learnt from its wakes")
	u.audit("database")

	u.cloud.HoldDatabase("orders", true)
	u.visit("/?q=shop")
	u.follow("#wake-shop button")
	u.shows("#row-shop", "Waking", "Its database is starting")
	u.follow("#row-shop a")
	u.shows("#now", "0 of 1 ready", "Its database is starting")
	u.audit("waking")
	u.click("#problems summary")
	u.shows("#problems", "orders")
	u.cloud.HoldDatabase("orders", false)
	u.shows("#now .state", "Awake")
}

func onDemand(t *testing.T, u tour) {
	u.visit("/namespaces/" + showcase.Preview)
	u.shows("#now", "Asleep", "a visit or a new version wakes it")
	u.shows("#week", "Asleep unless someone uses it")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, u.previewURL, nil)
	harness.Check(t, err)
	request.Header = http.Header{"Accept": {"text/html"}, "Sec-Fetch-Mode": {"navigate"}, "User-Agent": {"Mozilla/5.0 Firefox/140.0"}}
	response, err := http.DefaultClient.Do(request)
	harness.Check(t, err)
	harness.Check(t, response.Body.Close())
	u.shows("#now", "It is in use", "Sleeps")
	u.shows("#now .state", "Awake")
	u.shows("#use", "Last used", "a request to Service checkout", "30 minutes without use")
	u.audit("on-demand")
}

// tabTo presses Tab until an element has the focus.
func (u tour) tabTo(selector string) {
	u.t.Helper()
	for range 60 {
		u.do(chromedp.KeyEvent(kb.Tab))
		if reached, err := evaluate[bool](u.browser,
			fmt.Sprintf(`document.activeElement.matches(%q)`, selector+":focus-visible")); err == nil && reached {
			return
		}
	}
	u.t.Fatalf("Tab does not reach %s", selector)
}

func byKeyboard(t *testing.T, u tour) {
	u.visit("/namespaces/dev-search")
	u.tabTo(".skip")
	u.tabTo("#open-wake")
	u.do(chromedp.KeyEvent(kb.Enter))
	u.tabTo("#dialog-wake [name=for]")
	u.do(chromedp.KeyEvent(kb.Escape))
	u.until(`!document.querySelector(":popover-open") && document.activeElement.id === "open-wake"`)
	u.do(chromedp.KeyEvent(kb.Enter))
	u.tabTo("#dialog-wake [name=reason]")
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
	u.click("#row-dev-search a")
	u.click("#open-sleep")
	u.click("#dialog-sleep .primary")
	u.shows("#notice", "You keep dev-search asleep")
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
	u.click(`button[aria-label="End this for release-pipeline"]`)
	u.shows(":popover-open", "It then goes to sleep at once", "you cannot undo it")
	u.audit("end")
	u.onlyHold(t, "dev-payments")
	u.follow(":popover-open .danger")
	u.shows("#now .state", "Asleep")
}

func withoutRights(_ *testing.T, u tour) {
	u.follow(".user button")
	u.shows("h1", "You have signed out")
	u.issuer.next("newcomer@example.com", "design")
	u.follow("#message .primary")
	u.shows("#access", "You have no environment here yet", "Please give newcomer@example.com the role turndown-ui-user")
	u.audit("access")
	u.click("#ask-turndown-ui-user summary")
	u.click("#checked summary")
	u.shows("#access", "design", "kind: RoleBinding")
	u.audit("access-details")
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
	u.follow("#wake-dev-search button")
	u.shows("#row-dev-search .state", "Awake")
	u.shows("#notice", "That overrules admin@example.com")
	u.Turndown(t, "sleep", "-n", "dev-search", "--name=cleanup", "--for=1h").Want(t, 0)
	u.shows("#row-dev-search", "Put to sleep by cleanup")

	// The proxy drops the headers that a signed-in user makes up.
	forged, err := evaluate[string](u.browser,
		`fetch("/access", {headers: {"X-Forwarded-Email": "boss", "X-Forwarded-Groups": "admins"}}).then(r => r.text())`)
	harness.Check(t, err)
	gomega.NewWithT(t).Expect(forged).
		To(gomega.And(gomega.ContainSubstring("tester@example.com"), gomega.Not(gomega.ContainSubstring("admins"))))
}
