package scan_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/policies/hazard"
	"github.com/turndown-gitops/turndown/policies/plan"
	"github.com/turndown-gitops/turndown/policies/scan"
)

// nodeMonth is an m5.xlarge for a month, and nodeNights for that month's nights and weekends.
const nodeMonth, nodeNights = 0.192 * 730, 0.192 * 730 * 103 / 168

func TestScan(t *testing.T) {
	env := startCompany(t)
	for _, step := range []struct {
		name string
		run  func(*testing.T, *harness.Env)
	}{
		{"figures", figures}, {"only reads", onlyReads}, {"few rights", fewRights}, {"failures", failures}, {"write", write},
		{"Argo CD", argoCD}, {"installed", installed},
	} {
		t.Run(step.name, func(t *testing.T) { step.run(t, env) })
	}
}

func figures(t *testing.T, env *harness.Env) {
	g, r := NewWithT(t), scanAs(t, env.Kubeconfig)
	g.Expect(r.Monthly.Cost).To(BeNumerically("~", 6*nodeMonth, 0.01))
	g.Expect(r.Monthly.Saving).To(BeNumerically("~", 4*nodeNights, 0.01))
	g.Expect(r.Monthly.SavingIfCured).To(BeNumerically("~", 5*nodeNights, 0.01))
	g.Expect(r.Unseen).To(BeEmpty())
	g.Expect(r.Nodes).To(ContainElement(And(HaveField("Name", "node-3"), HaveField("StaysUp", true),
		HaveField("KeptBy", ContainElement(HaveField("Object", "Deployment/tools/debug"))))))
	sum := 0.0
	for _, team := range r.Teams {
		sum += team.MonthlySaving
	}
	g.Expect(sum).To(BeNumerically("~", r.Monthly.Saving, 0.001))
	g.Expect(r.Schedules).To(ConsistOf(HaveField("Namespaces", []string{"data", "dev-payments", "dev-shop"})))

	shop := namespaceIn(t, r, "dev-shop")
	g.Expect(shop.Windows).To(Equal([]v1alpha1.Window{{Sleep: "Mon-Fri 20:00", Wake: "Mon-Fri 07:00"}}))
	g.Expect(shop.Needs).To(ConsistOf(HaveField("Service", "postgres"), HaveField("Service", "checkout")))
	g.Expect(namespaceIn(t, r, "dev-payments").Needs).To(ConsistOf(HaveField("Service", "queue")))
	g.Expect(shop.Hazards).To(ConsistOf(HaveField("Reason", hazard.RunsAtNight), HaveField("Reason", hazard.Monitoring)))
	g.Expect(r.Hazards).To(ConsistOf(HaveField("Cure", ContainSubstring("turndown import kube-green"))))

	for _, format := range []string{"text", "markdown", "json", "html"} {
		output := env.Turndown(t, "scan", "-o", format).Want(t, 0, "dev-shop", "debug")
		g.Expect(output.Stdout+output.Stderr).NotTo(ContainSubstring("hunter2"), format)
	}
	output := env.Turndown(t, "scan", "--time-zone=Europe/Berlin").Stdout
	t.Log(output)
	summary, _, _ := strings.Cut(output, "BY NAMESPACE")
	g.Expect(strings.Count(summary, "\n")).To(BeNumerically("<", 24))
}

func onlyReads(t *testing.T, env *harness.Env) {
	env.Apply(t, `{apiVersion: v1, kind: Service, metadata: {name: prometheus, namespace: monitoring}, spec: {ports: [{port: 9090}]}}`)
	g, kubeconfig, since := NewWithT(t), account(t, env, "root", "cluster-admin", ""), time.Now()
	r := scanAs(t, kubeconfig, "--write", t.TempDir())
	g.Expect(r.Unseen).To(ConsistOf(ContainSubstring("Service/monitoring/prometheus")), "it has no endpoints")
	g.Eventually(env.Requests, harness.Patience).WithArguments(since).Should(ContainElement(HaveField("Subresource", "proxy")))
	requests, err := env.Requests(since)
	g.Expect(requests, err).To(HaveEach(And(HaveField("Verb", BeElementOf("get", "list")), HaveField("Resource", Not(Equal("secrets"))))))
}

func fewRights(t *testing.T, env *harness.Env) {
	g, viewer := NewWithT(t), account(t, env, "viewer", "view", "")
	r := scanAs(t, viewer)
	g.Expect(r.ByRequests).To(BeTrue())
	g.Expect(r.Monthly.Saving).To(And(BeNumerically(">", 0), BeNumerically("<", r.Monthly.Cost)))
	g.Expect(r.Unseen).To(ContainElements(ContainSubstring("nodes may not be listed"), ContainSubstring("webhook")))
	g.Expect(r.Unseen).To(ContainElement(ContainSubstring("services/proxy")))
	g.Expect(namespaceIn(t, r, "dev-shop").Needs).To(HaveLen(2))
	t.Log(harness.Command{Kubeconfig: viewer}.Run(t, "scan").Stdout)

	member := account(t, env, "member", "view", "dev-shop")
	r = scanAs(t, member, "-n", "dev-shop")
	g.Expect(r.Namespaces).To(ConsistOf(HaveField("Proposed", true)))
	g.Expect(r.Unseen).To(ContainElement(ContainSubstring("only dev-shop is scanned")))
	dir := t.TempDir()
	scanAs(t, member, "--namespaces", "dev-shop,dev-*", "--write", dir)
	g.Expect(os.ReadFile(filepath.Join(dir, "schedules/nights-and-weekends.yaml"))).NotTo(ContainSubstring("dev-*"), "it may match what was not seen")
	harness.Command{Kubeconfig: member}.Run(t, "scan").Want(t, 1, "name yours with --namespaces")
}

func failures(t *testing.T, env *harness.Env) {
	g := NewWithT(t)
	gone := env.KubeconfigFor(t, &rest.Config{Host: "https://" + harness.FreeAddress(t)})
	harness.Command{Kubeconfig: gone}.Run(t, "scan").Want(t, 1, "cannot be read", "connection refused")
	for want, args := range map[string][]string{
		"--sleep": {"--sleep", "noon"}, "--time-zone": {"--time-zone", "Mars/Olympus"}, "--namespaces": {"--namespaces", "Dev shop"},
		"such as http://": {"--prometheus", "localhost:9090"}, "make no window": {"--sleep", "07:00", "--wake", "07:00"},
		"above zero": {"--prometheus-timeout", "0"}, "is empty": {"--time-zone="},
	} {
		env.Turndown(t, append([]string{"scan"}, args...)...).Want(t, 2, want)
	}
	env.Turndown(t, "scan", "--status", t.TempDir()).Want(t, 1, "clone of the status branch")

	for want, handler := range map[string]http.HandlerFunc{
		"too slow":                 func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"not that of a Prometheus": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in</html>") },
	} {
		server := httptest.NewServer(handler)
		timeout := map[bool]string{true: "100ms", false: "1m"}[want == "too slow"]
		r := scanAs(t, env.Kubeconfig, "--prometheus", strings.Replace(server.URL, "//", "//me:hunter2@", 1), "--prometheus-timeout", timeout)
		server.Close()
		g.Expect(r.Unseen).To(ConsistOf(And(ContainSubstring(want), Not(ContainSubstring("hunter2")))))
		g.Expect(r.Monthly.Saving).To(BeNumerically("~", 4*nodeNights, 0.01))
	}
}

func write(t *testing.T, env *harness.Env) {
	g, dir := NewWithT(t), filepath.Join(t.TempDir(), "my config")
	scanTo := func(dir string, args ...string) harness.Result {
		return env.Turndown(t, append([]string{"scan", "--time-zone=UTC", "--prometheus=none", "--write", dir}, args...)...)
	}
	read := func(name ...string) string {
		content, err := os.ReadFile(filepath.Join(name...))
		harness.Check(t, err)
		return string(content)
	}
	scanTo(dir).Want(t, 0, "/policy.yaml", "turndown plan --live '"+dir+"'")
	harness.Turndown(t, "check", dir).Want(t, 0, "0 errors, 0 warnings")
	first := read(dir, "schedules/nights-and-weekends.yaml")
	g.Expect(first).To(And(ContainSubstring("dryRun: true"), ContainSubstring(`- namespace: "data"`)))
	g.Expect(read(dir, "policy.yaml")).To(And(ContainSubstring(`"*-prod"`), ContainSubstring(`teamLabel: "team"`)))
	env.Turndown(t, "plan", "--live", dir).Want(t, 0, "CronJob/dev-shop/backup: all its runs")

	scanTo(dir, "--sleep", "Mon-Fri 22:00").Want(t, 0, "344 USD", "no new schedule", "Nothing was written")
	scanTo(dir, "--namespaces", "dev-*,tools").Want(t, 0, "/nights-and-weekends-2.yaml")
	g.Expect(read(dir, "schedules/nights-and-weekends.yaml")).To(Equal(first))
	g.Expect(read(dir, "schedules/nights-and-weekends-2.yaml")).To(And(ContainSubstring(`"tools"`), Not(ContainSubstring("dev-"))))
	harness.Turndown(t, "check", dir).Want(t, 0, "0 errors")

	const mine = "{apiVersion: v1, kind: Namespace, metadata: {name: mine}}"
	theirs := t.TempDir()
	harness.WriteFiles(t, theirs, harness.Files{
		"kustomization.yaml": "\ufeffresources:\r\n# first\r\n- policy.yaml\r\n", "README.md": "mine", "policy.yaml": mine, ".env": "TOKEN=1",
	})
	scanTo(theirs).Want(t, 0, "+- schedules/nights-and-weekends.yaml",
		"git add schedules/nights-and-weekends.yaml policy-2.yaml kustomization.yaml && git commit")
	harness.Turndown(t, "check", theirs).Want(t, 0, "3 objects", "0 errors")
	g.Expect([]string{read(theirs, "README.md"), read(theirs, "policy.yaml")}).To(Equal([]string{"mine", mine}))
	harness.WriteFiles(t, theirs, harness.Files{"policy.yaml": "a: ["})
	scanTo(theirs).Want(t, 1, "does not pass turndown check", "The nodes cost")

	// The figures are those of the repo, whose policy protects two of the three, and whose schedule gives the zone.
	ruled := t.TempDir()
	harness.WriteFiles(t, ruled, harness.Files{
		"schedules/kustomization.yaml": "resources: [tools.yaml]",
		"schedules/tools.yaml": "{apiVersion: kubecost.com/v1alpha1, kind: TurndownSchedule, metadata: {name: tools}, " +
			"spec: {timeZone: Asia/Tokyo, windows: [{sleep: '20:00', wake: '07:00'}], workloads: {namespaces: [other]}}}",
		"policy.yaml": "{apiVersion: kubecost.com/v1alpha1, kind: TurndownPolicy, metadata: {name: ours}, spec: {protect: {namespaces: [data, dev-shop]}}}",
	})
	var r scan.Result
	harness.Check(t, json.Unmarshal([]byte(env.Turndown(t, "scan", "--prometheus=none", "--write", ruled, "-o=json").Want(t, 0).Stdout), &r))
	g.Expect(r.Schedules).To(ConsistOf(HaveField("Namespaces", []string{"dev-payments"})))
	g.Expect(r.Monthly.Saving).To(BeNumerically("~", nodeNights, 0.01))
	g.Expect(r.TimeZone).To(Equal("Asia/Tokyo"))
	harness.Turndown(t, "check", ruled).Want(t, 0, "3 objects", "0 errors")
}

func argoCD(t *testing.T, env *harness.Env) {
	env.InstallCRDs(t, harness.ArgoApplication)
	const application = `
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop, namespace: default}
spec: {project: default, destination: {}}
status: {resources: [{group: apps, kind: Deployment, namespace: dev-shop, name: web}]}`
	env.Apply(t, application)
	NewWithT(t).Eventually(func() []hazard.Hazard {
		return namespaceIn(t, scanAs(t, env.Kubeconfig, "--prometheus=none"), "dev-shop").Hazards
	}, harness.Patience).Should(ContainElement(And(
		HaveField("Object", "Application/default/shop"), HaveField("Cure", ContainSubstring("turndown manifests --argocd")))))
	env.Delete(t, harness.Objects(t, application)[0])
}

// installed runs what a scan has written, and reviews it.
func installed(t *testing.T, env *harness.Env) {
	g, repo := NewWithT(t), harness.NewRepo(t)
	r := scanAs(t, env.Kubeconfig, "--prometheus=none", "--write", repo.Clone)
	want := r.Hazards
	for _, n := range r.Namespaces {
		want = append(want, n.Hazards...)
	}
	var planned plan.Plan
	harness.Check(t, json.Unmarshal([]byte(env.Turndown(t, "plan", "--live", "-o=json", repo.Clone).Want(t, 0).Stdout), &planned))
	g.Expect(planned.Live.Hazards).To(ConsistOf(want))

	repo.Push(t, harness.Files{})
	env.Install(t)
	env.StartController(t, "--git-url", repo.URL, "--git-interval", "1s")
	var status struct{ Hazards []hazard.Hazard }
	harness.Check(t, yaml.Unmarshal([]byte(repo.AwaitReport(t, "default/status.yaml", "RunsAtNight")), &status))
	g.Expect(status.Hazards).To(ConsistOf(want))
	repo.AwaitReport(t, "default/README.md", "What would break", "RunsAtNight")

	env.Patch(t, harness.Deployment("dev-shop", "search", 0), `metadata: {labels: {turndown.kubecost.com/exclude: "true"}}`)
	clone := t.TempDir()
	repo.Git(t, "clone", "--branch", harness.StatusBranch, repo.URL, clone)
	// The review's month ends on a Monday, after four Tuesday evenings of work.
	monday := time.Now().UTC().Truncate(7*24*time.Hour).AddDate(0, 0, 7)
	var lines string
	for week := 4; week > 0; week-- {
		from := monday.AddDate(0, 0, 1-7*week).Add(19 * time.Hour)
		lines += fmt.Sprintf(`{"version":1,"time":%q,"event":"override","override":{"namespace":"dev-payments","name":"late","state":"Awake",`+
			`"until":%q,"by":"ana"}}`+"\n", from.Format(time.RFC3339), from.Add(4*time.Hour).Format(time.RFC3339))
	}
	harness.WriteFiles(t, clone, harness.Files{"default/history/" + monday.AddDate(0, 0, -28).Format("2006-01") + ".jsonl": lines})
	args := []string{"--prometheus=none", "--status", clone, "--at", monday.Format(time.RFC3339)}
	r = scanAs(t, env.Kubeconfig, append(args, "--write", repo.Clone)...)
	g.Expect(r.Schedules).To(BeEmpty())
	g.Expect(r.Review.DryRuns).To(ConsistOf("nights-and-weekends"))
	g.Expect(r.Review.Uncovered).To(BeNumerically(">=", namespaceIn(t, r, "shop-prod").MonthlyCost))
	g.Expect(r.Review.OptOuts).To(ConsistOf(
		And(HaveField("Object", "Deployment/dev-shop/search"), HaveField("MonthlyCost", BeNumerically(">", 0))),
		And(HaveField("Object", "Namespace/dev-payments"), HaveField("Hours", 12.0), HaveField("Team", "payments"))))
	g.Expect(r.Review.Habits).To(ConsistOf(scan.Habit{Namespaces: []string{"dev-payments"}, KeepAwake: []v1alpha1.KeepAwake{
		{From: "Tue 19:45", Until: "Tue 23:00", Reason: "it was held awake at these hours nearly every week"},
	}}))
	g.Expect(r.Files).To(ConsistOf(HaveSuffix("schedules/keep-awake-dev-payments.yaml")))
	harness.Turndown(t, "check", repo.Clone).Want(t, 0, "0 errors, 0 warnings")
	t.Log(env.Turndown(t, append([]string{"scan", "--time-zone=UTC"}, args...)...).Stdout)
}
