package web

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/showcase"
)

// stage is a cluster in which the namespaces dev-* sleep, with a page behind a proxy.
type stage struct {
	*harness.Env
	repo *harness.Repo
	page *harness.Page
}

func TestPage(t *testing.T) {
	s := &stage{Env: harness.Start(t, cluster.Options{Audit: true}), repo: harness.NewRepo(t)}
	s.Install(t, "ui")
	s.Apply(t, roles+routeCRD+`---
{apiVersion: kubecost.com/v1alpha1, kind: TurndownPolicy, metadata: {name: default},
 spec: {maxOverride: 12h, teamLabel: team, hookHosts: [127.0.0.1], prices: {currency: USD, cpuHour: "0.03"}}}`)
	nights := harness.Schedule("nights", harness.Between(harness.In(-time.Hour), harness.In(6*time.Hour)), "dev-*")
	nights.Spec.Workloads.GracePeriod = "0s"
	s.Create(t, nights)
	showcase.PushHistory(t, s.repo, "default")
	controller := s.StartController(t, "--report-url="+s.repo.URL, "--ui-url=https://turndown.example.com/dev/")
	s.repo.AwaitReport(t, "default/status.yaml", "USD")
	s.page = s.StartPage(t, harness.FreeAddress(t), "--auth=proxy", "--report-url="+s.repo.URL)

	t.Run("scenes", func(t *testing.T) {
		for name, play := range map[string]func(*testing.T, *stage){
			"wake, extend, let go and sleep":        actionsHoldAndLetGo,
			"a team sees only its own":              aTeamSeesOnlyItsOwn,
			"the binding that it suggests works":    theSuggestedBindingWorks,
			"each write is checked afresh":          writesAreCheckedAfresh,
			"only some may end another's hold":      othersHolds,
			"another site changes nothing":          crossOrigin,
			"users' text stays text":                textStaysText,
			"bad input is explained and kept":       badInput,
			"savings are those of the command":      savingsAgree,
			"finance sees the savings and no more":  financeRole,
			"a click does only what it said":        clicksDoWhatTheySaid,
			"a warning links to the page":           aWarningLinks,
			"OIDC works across replicas":            oidcAcrossReplicas,
			"OIDC copes with Okta and Keycloak":     oidcOfOktaAndKeycloak,
			"OIDC refuses what it should":           oidcRefusals,
			"a laptop needs only a kubeconfig":      local,
			"a laptop with rights in one namespace": localWithEdit,
			"links come from Ingresses and routes":  links,
		} {
			t.Run(name, func(t *testing.T) { t.Parallel(); play(t, s) })
		}
	})
	t.Run("the shipped role is enough, and it writes only overrides and sessions", func(t *testing.T) {
		requests, err := s.Requests(time.Time{})
		harness.Check(t, err)
		written := map[string]bool{}
		for _, r := range requests {
			if r.User == harness.PageUser && r.IsWrite() {
				written[r.Resource] = true
			}
		}
		g := gomega.NewWithT(t)
		g.Expect(written).To(gomega.Equal(map[string]bool{"subjectaccessreviews": true, "turndownoverrides": true, "leases": true}))
		g.Expect(s.page.Log(t)).NotTo(gomega.ContainSubstring("out of date"))
	})
	t.Run("a controller that has stopped is named", func(t *testing.T) {
		s.team(t, "dev-outage", "olga")
		controller.Kill()
		olga := behindProxy(t, s.page, "olga")
		olga.await("/namespaces/dev-outage", "Wake until")
		olga.post("/namespaces/dev-outage/wake", nil).want(http.StatusOK)
		olga.await("/schedules", "turndown doctor")
		olga.await("/namespaces/dev-outage", "Not ready", "turndown doctor")
	})
	t.Run("without the API server it says so, and changes nothing", func(t *testing.T) {
		admin := behindProxy(t, s.page, "outage-admin", "admins")
		admin.await("/namespaces/dev-outage", "Kept awake by olga")
		s.KillAPIServer()
		admin.await("/namespaces/dev-outage", "may be out of date")
		admin.post("/namespaces/dev-outage/wake", nil).want(http.StatusServiceUnavailable, "Your access cannot be checked")
		behindProxy(t, s.page, "olga", "new-group").get("/").want(http.StatusServiceUnavailable, "Your access cannot be checked").
			lacks("dev-outage")
	})
}

// team makes a namespace with one Deployment that sleeps, and lets users see and wake it.
func (s *stage) team(t *testing.T, name string, users ...string) *appsv1.Deployment {
	t.Helper()
	namespace, web := harness.Namespace(name), harness.Deployment(name, "web", 2)
	namespace.Labels = map[string]string{"team": "team-" + name}
	web.Labels[v1alpha1.ExcludeKey] = "true"
	s.Create(t, namespace, web)
	// No wake waits for what was not ready before its sleep.
	s.setPods(t, web, 2)
	s.Patch(t, web, `metadata: {labels: {`+v1alpha1.ExcludeKey+`: null}}`)
	for _, user := range users {
		s.Create(t, binding(name, "turndown-ui-user", "User", user))
	}
	s.AwaitReplicas(t, web, 0)
	s.setPods(t, web, 0)
	return web
}

// setPods plays the Deployment's controller.
func (s *stage) setPods(t *testing.T, web *appsv1.Deployment, ready int) {
	s.Get(t, web)
	patch := fmt.Appendf(nil,
		`{"status": {"observedGeneration": %d, "replicas": %d, "updatedReplicas": %[2]d, "readyReplicas": %d, "availableReplicas": %[3]d}}`,
		web.Generation, *web.Spec.Replicas, ready)
	harness.Check(t, s.Client.Status().Patch(t.Context(), web, client.RawPatch("application/merge-patch+json", patch)))
}

func (s *stage) holds(t *testing.T, namespace string) []v1alpha1.TurndownOverride {
	var list v1alpha1.TurndownOverrideList
	harness.Check(t, s.Client.List(t.Context(), &list, client.InNamespace(namespace)))
	return list.Items
}

// onlyHold returns a namespace's one override, and its end.
func (s *stage) onlyHold(t *testing.T, namespace string) (v1alpha1.OverrideSpec, time.Time) {
	t.Helper()
	holds := s.holds(t, namespace)
	gomega.NewWithT(t).Expect(holds).To(gomega.HaveLen(1))
	until, err := time.Parse(time.RFC3339, holds[0].Spec.Until)
	harness.Check(t, err)
	return holds[0].Spec, until
}

func actionsHoldAndLetGo(t *testing.T, s *stage) {
	const here = "/namespaces/dev-actions"
	g, web, alice := gomega.NewWithT(t), s.team(t, "dev-actions", "alice"), behindProxy(t, s.page, "alice")
	alice.await(here, "Asleep Outside working hours", "Wake until", "Times are in the time zone UTC")

	before := time.Now()
	alice.post(here+"/wake", url.Values{"for": {"1h"}, "reason": {"a demo"}, "back": {here}}).want(http.StatusOK,
		"You keep dev-actions awake until")
	spec, until := s.onlyHold(t, "dev-actions")
	g.Expect(spec).To(gomega.Equal(v1alpha1.OverrideSpec{State: v1alpha1.OverrideAwake, Until: spec.Until, Reason: "a demo", By: "alice"}))
	g.Expect(until).To(gomega.BeTemporally("~", before.Add(time.Hour), time.Since(before)+time.Second))
	s.AwaitReplicas(t, web, 2)
	s.setPods(t, web, 1)
	alice.await(here, "Waking Kept awake by you until", "a demo", "0 of 1 ready", "1 of 2 pods ready").lacks("You keep dev-actions")
	s.setPods(t, web, 2)
	alice.await(here, "Awake Kept awake by you until "+until.Format("15:04"))

	alice.post(here+"/extend", url.Values{"for": {"30m"}}).want(http.StatusOK)
	spec, extended := s.onlyHold(t, "dev-actions")
	g.Expect(extended).To(gomega.Equal(until.Add(30 * time.Minute)))
	g.Expect(spec.Reason).To(gomega.Equal("a demo"))

	kolkata, err := time.LoadLocation("Asia/Kolkata")
	harness.Check(t, err)
	typed := time.Now().Add(3 * time.Hour).Truncate(time.Minute).In(kolkata)
	alice.post(here+"/wake", url.Values{"until": {typed.Format("2006-01-02T15:04")}}, "Cookie", "turndown-zone=Asia/Kolkata").
		want(http.StatusOK, "until "+typed.Format("15:04"), "Times are in the time zone Asia/Kolkata")
	_, until = s.onlyHold(t, "dev-actions")
	g.Expect(until).To(gomega.BeTemporally("==", typed))

	alice.post(here+"/wake", url.Values{"for": {"24h"}}).want(http.StatusOK, "The platform team allows 12 hours at a time")
	s.Turndown(t, "status", "-n", "dev-actions").Want(t, 0, "alice")

	alice.post(here+"/sleep", url.Values{"for": {"change"}}).want(http.StatusOK, "You keep dev-actions asleep")
	s.AwaitReplicas(t, web, 0)
	alice.post(here+"/let-go", nil).want(http.StatusOK, "You no longer keep dev-actions asleep")
	g.Expect(s.holds(t, "dev-actions")).To(gomega.BeEmpty())
}

func aTeamSeesOnlyItsOwn(t *testing.T, s *stage) {
	own, _ := s.team(t, "dev-own", "bob"), s.team(t, "dev-hidden")
	s.Apply(t,
		`{apiVersion: kubecost.com/v1alpha1, kind: TurndownLocalSchedule, metadata: {namespace: dev-hidden, name: needs}, spec: {needs: [{namespace: dev-own}]}}`)
	bob, admin := behindProxy(t, s.page, "bob", "system:masters"), behindProxy(t, s.page, "root", "admins")
	paths := []string{"/", "/?q=dev", "/namespaces/dev-own", "/schedules", "/schedules/nights", "/savings", "/access"}
	var streams []func() string
	for _, path := range paths {
		streams = append(streams, bob.stream(path))
	}
	s.Create(t, harness.Override("dev-hidden", "work", v1alpha1.OverrideAwake, harness.In(time.Hour)))
	s.AwaitReplicas(t, own, 2)
	admin.await("/namespaces/dev-own", "Kept awake for dev-hidden, which needs it", "Needed by dev-hidden")
	admin.await("/namespaces/dev-hidden", "It needs dev-own", "It waits for")
	harness.Eventually(t, func() error {
		return has(streams[2](), "Something else that is awake needs it", "that you may not see")
	})
	for i, path := range paths {
		bob.get(path).want(http.StatusOK).lacks("dev-hidden", "system:masters")
		gomega.NewWithT(t).Expect(streams[i]()).NotTo(gomega.ContainSubstring("dev-hidden"), path)
	}
	bob.get("/").want(http.StatusOK, "All 1", "1 to 1 of 1")
	bob.post("/namespaces/dev-own/sleep", nil).want(http.StatusUnprocessableEntity, "Nothing here can sleep").lacks("dev-hidden")
	bob.get("/schedules/dev-hidden/needs").want(http.StatusNotFound, "no such schedule")
	admin.get("/schedules/dev-hidden/needs").want(http.StatusOK, "They need dev-own")
	hidden, absent := bob.get("/namespaces/dev-hidden").want(http.StatusForbidden), bob.get("/namespaces/dev-absent").
		want(http.StatusForbidden)
	gomega.NewWithT(t).Expect(strings.ReplaceAll(hidden.html, "dev-hidden", "dev-absent")).To(gomega.Equal(absent.html))
	admin.get("/namespaces/dev-absent").want(http.StatusNotFound, "There is no environment dev-absent")
	newVisitor(t, s.page.URL).get("/").want(http.StatusUnauthorized, "The proxy did not say who you are").lacks("dev-")
}

func theSuggestedBindingWorks(t *testing.T, s *stage) {
	web, newcomer := s.team(t, "dev-newcomer"), behindProxy(t, s.page, "o'neil: #1@example.com", "design")
	newcomer.get("/").want(http.StatusOK, "You have no environment here yet", "Name o'neil: #1@example.com",
		"Groups design system:authenticated")
	refused := newcomer.get("/namespaces/dev-newcomer").want(http.StatusForbidden)
	s.Apply(t, refused.firstBinding())
	newcomer.await("/namespaces/dev-newcomer", "Wake until")
	newcomer.post("/namespaces/dev-newcomer/wake", nil).want(http.StatusOK)
	s.AwaitReplicas(t, web, 2)
}

func writesAreCheckedAfresh(t *testing.T, s *stage) {
	const here = "/namespaces/dev-revoked"
	s.team(t, "dev-revoked")
	granted := binding("dev-revoked", "turndown-ui-user", "Group", "testers")
	s.Create(t, granted, binding("dev-revoked", "viewer", "Group", "testers"), binding("dev-revoked", "viewer", "User", "vera"))
	vera, carol := behindProxy(t, s.page, "vera"), behindProxy(t, s.page, "carol", "testers")
	vera.await(here, "You may see this environment, but not change it").lacks("<button")
	carol.await(here, "Wake until")
	s.Delete(t, granted)
	harness.Eventually(t, func() error { // RBAC follows a deletion a moment later
		return has(behindProxy(t, s.page, fmt.Sprint("probe-", time.Now().UnixNano()), "testers").get(here).text(), "but not change it")
	})
	for _, action := range []string{"/wake", "/extend", "/sleep", "/let-go", "/undo"} {
		carol.post(here+action, nil).want(http.StatusForbidden, "You may not change dev-revoked")
		vera.post(here+action, nil).want(http.StatusForbidden)
	}
	gomega.NewWithT(t).Expect(s.holds(t, "dev-revoked")).To(gomega.BeEmpty())
}

func othersHolds(t *testing.T, s *stage) {
	const here = "/namespaces/dev-shared"
	s.team(t, "dev-shared", "dana", "erik")
	dana, erik := behindProxy(t, s.page, "dana"), behindProxy(t, s.page, "erik")
	dana.await(here, "Wake until")
	erik.await(here, "Wake until")
	dana.post(here+"/wake", nil).want(http.StatusOK)
	erik.post(here+"/sleep", nil).want(http.StatusOK, "That overrules dana")
	erik.post(here+"/let-go", url.Values{"holder": {"dana"}}).want(http.StatusForbidden, "You may not end what others asked for")
	erik.post(here+"/let-go", url.Values{"holder": {""}}).want(http.StatusOK, "Still in force: dana")
	behindProxy(t, s.page, "root", "admins").post(here+"/let-go", url.Values{"holder": {"dana"}}).want(http.StatusOK,
		"You have ended what dana asked for")
	gomega.NewWithT(t).Expect(s.holds(t, "dev-shared")).To(gomega.BeEmpty())
}

func crossOrigin(t *testing.T, s *stage) {
	const wake = "/namespaces/dev-origin/wake"
	s.team(t, "dev-origin")
	g, admin := gomega.NewWithT(t), behindProxy(t, s.page, "root", "admins")
	for _, header := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "https://other.example"}} {
		admin.post(wake, nil, header...).want(http.StatusForbidden, "That request came from another site")
	}
	admin.get(wake).want(http.StatusNotFound)
	g.Expect(s.holds(t, "dev-origin")).To(gomega.BeEmpty())

	admin.await("/namespaces/dev-origin", "Asleep")
	admin.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	for _, back := range []string{"//other.example", `/\other.example`, "https://other.example"} {
		done := admin.post(wake, url.Values{"back": {back}}, "Sec-Fetch-Site", "same-origin").want(http.StatusSeeOther)
		g.Expect(done.Header.Get("Location")).To(gomega.Equal("/"))
		g.Expect(done.Header.Get("Content-Security-Policy")).
			To(gomega.And(gomega.HavePrefix("default-src 'none'"), gomega.Not(gomega.ContainSubstring("unsafe"))))
	}
}

func textStaysText(t *testing.T, s *stage) {
	const here, typed = "/namespaces/dev-text", `<img src=x onerror=alert(1)>"'&amp; {{.}}`
	s.team(t, "dev-text", typed)
	g, user := gomega.NewWithT(t), behindProxy(t, s.page, typed)
	user.await(here, "Wake until")
	sent := user.stream("/?q=" + url.QueryEscape("\"><img src=x>\n\nevent: x"))
	user.post(here+"/wake", url.Values{"reason": {typed + "\r\n\r\nevent: x"}, "back": {here}}).want(http.StatusOK).lacks("<img src=x")
	behindProxy(t, s.page, "root", "admins").await(here, "Kept awake by "+typed, typed+" event: x").lacks("<img src=x")
	user.get("/access").want(http.StatusOK, typed).lacks("<img src=x")
	user.get("/?team="+url.QueryEscape(typed), "Cookie", "turndown-zone=../../etc/passwd").want(http.StatusOK, "time zone UTC").
		lacks("<img src=x")
	user.get("/namespaces/" + url.PathEscape(typed)).want(http.StatusNotFound).lacks("<img src=x")
	harness.Eventually(t, func() error { return has(sent(), "No environment matches") })
	g.Expect(sent()).NotTo(gomega.Or(gomega.ContainSubstring("<img src=x"), gomega.ContainSubstring("\nevent:")))
}

func badInput(t *testing.T, s *stage) {
	const wake = "/namespaces/dev-input/wake"
	s.team(t, "dev-input")
	admin := behindProxy(t, s.page, "root", "admins")
	admin.await("/namespaces/dev-input", "Asleep")
	for form, cause := range map[string]string{
		"until=2020-01-01T10:00": "That time has passed", "until=tonight": "not a date with a time", "for=-2h": "Choose one of the times",
	} {
		values, err := url.ParseQuery(form + "&reason=my+words")
		harness.Check(t, err)
		harness.Check(t, has(admin.post(wake, values).want(http.StatusUnprocessableEntity, cause).html, `value="my words"`))
	}
	admin.post(wake, url.Values{"reason": {strings.Repeat("ü", 1025)}}).want(http.StatusUnprocessableEntity, "longer than 1024 characters")
	admin.post(wake, url.Values{"reason": {strings.Repeat("x", 40_000)}}).want(http.StatusBadRequest, "larger than 32 kB")
	admin.post("/namespaces/dev-input/delete", nil).want(http.StatusNotFound)
	admin.post("/namespaces/turndown/sleep", nil).want(http.StatusUnprocessableEntity, "that would change nothing")
	admin.get("/savings?month=13").want(http.StatusBadRequest, "That is not a month")
	admin.get("/?page=-4&state=none").want(http.StatusOK, "No environment matches")
	gomega.NewWithT(t).Expect(s.holds(t, "dev-input")).To(gomega.BeEmpty())
}

func savingsAgree(t *testing.T, s *stage) {
	g, clone := gomega.NewWithT(t), t.TempDir()
	s.repo.Git(t, "clone", "--branch", harness.StatusBranch, s.repo.URL, clone)
	month := time.Now().UTC().AddDate(0, 0, -45).Format("2006-01")
	want := harness.Turndown(t, "savings", clone, "--by=team", "--month="+month, "-o", "csv").Want(t,
		0, "payments", "USD", "databaseHours").Stdout
	admin := behindProxy(t, s.page, "root", "admins")
	admin.await("/savings?month="+month, "By month, in USD", "payments")
	g.Expect(admin.get("/savings.csv?month=" + month).want(http.StatusOK).html).To(gomega.Equal(want))

	s.team(t, "dev-mobile", "mona")
	mona := behindProxy(t, s.page, "mona")
	mona.await("/namespaces/dev-mobile", "Asleep")
	// Databases are in no namespace, so a team lacks their column, which is the last.
	own := regexp.MustCompile(`(?s)^(team,[^\n]*),databaseHours\n.*?(mobile,[^\n]*),0.00\n.*`).ReplaceAllString(want, "$1\n$2\n")
	g.Expect(mona.get("/savings.csv?month=" + month).html).To(gomega.Equal(own))
	mona.get("/savings").want(http.StatusOK, "mobile", "by your environments").lacks("payments")
	mona.get("/savings").lacks("What kept machines up")
	admin.get("/savings").want(http.StatusOK, "What the machines cost", "PodDisruptionBudget/shared/mail")
}

// routeCRD serves HTTPRoutes, without their schema.
const routeCRD = `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: httproutes.gateway.networking.k8s.io, annotations: {api-approved.kubernetes.io: unapproved}}
spec:
  group: gateway.networking.k8s.io
  scope: Namespaced
  names: {kind: HTTPRoute, plural: httproutes}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`

func links(t *testing.T, s *stage) {
	s.team(t, "dev-links")
	s.ApplyIn(t, "dev-links", `
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec:
  tls: [{hosts: ["*.secure.example"]}]
  rules: [{host: web.secure.example}, {host: plain.example}, {host: "*.any.example"}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: api}
spec: {hostnames: [api.example, "javascript:alert(1)"]}
`)
	page := behindProxy(t, s.page, "root", "admins").await("/namespaces/dev-links", "Open plain.example", "Open api.example").
		lacks("any.example", "javascript")
	harness.Check(t, has(behindProxy(t, s.page, "root", "admins").get("/?q=dev-links").html, `href="http://plain.example"`))
	harness.Check(t, has(page.html, `href="https://web.secure.example"`, `href="http://plain.example"`, `href="https://api.example"`))
}
