package teams

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

// member has edit in one namespace, and nothing else.
type member struct {
	t                     *testing.T
	env                   *harness.Env
	namespace, kubeconfig string
	app                   *appsv1.Deployment
}

func newMember(t *testing.T, env *harness.Env, user, namespace string) member {
	m := member{t, env, namespace, env.KubeconfigFor(t, env.AsUser(user)), harness.Deployment(namespace, "app", 2)}
	env.Create(t, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: user},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "edit"}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
	})
	return m
}

func (m member) kubectl(args ...string) harness.Result {
	m.t.Helper()
	command := harness.Command{Path: harness.Tool(m.t, tools.Kubectl), Kubeconfig: m.kubeconfig, Env: []string{"KUBECACHEDIR=" + filepath.Join(m.env.Dir, "cache")}}
	return command.Run(m.t, args...)
}

func (m member) turndown(command string, args ...string) harness.Result {
	m.t.Helper()
	return harness.Command{Kubeconfig: m.kubeconfig}.Run(m.t, append([]string{command, "-n", m.namespace}, args...)...)
}

// setHours stands in for the passing of time: the team moves its own window.
func (m member) setHours(window v1alpha1.Window) {
	m.t.Helper()
	patch := fmt.Sprintf(`{"spec": {"holidays": null, "windows": [{"sleep": %q, "wake": %q}]}}`, window.Sleep, window.Wake)
	m.kubectl("patch", "tdls", "hours", "-n", m.namespace, "--type=merge", "-p", patch).Want(m.t, 0)
}

func TestTheExampleThroughADayANightAndACIJob(t *testing.T) {
	t.Parallel()
	example := filepath.Join(harness.Root(t), "examples", "teams")
	env := harness.Start(t, cluster.Options{Nodes: 1})
	env.Install(t)

	// The platform team's part comes from Git, with the night moved to where the test wants it.
	repo := harness.NewRepo(t)
	pushPlatform := func(night v1alpha1.Window) {
		files := harness.Files{}
		for _, name := range []string{"namespaces.yaml", "nights.yaml", "policy.yaml"} {
			content, err := os.ReadFile(filepath.Join(example, "platform", name))
			harness.Check(t, err)
			files[name] = strings.Replace(string(content), "{sleep: Mon-Fri 20:00, wake: Mon-Fri 07:00}", fmt.Sprintf("{sleep: %q, wake: %q}", night.Sleep, night.Wake), 1)
		}
		repo.Push(t, files)
	}
	pushPlatform(harness.Closed())
	env.StartController(t, "--git-url", repo.URL, "--git-interval", "1s")
	env.AwaitPhase(t, "nights", v1alpha1.PhaseAwake)

	berlin, newYork, bangalore := newMember(t, env, "anna", "dev-payments"), newMember(t, env, "joe", "dev-search"), newMember(t, env, "priya", "dev-mobile")
	ci := newMember(t, env, "ci", "dev-payments")
	postgres, wiki := harness.StatefulSet("shared", "postgres", 1), harness.Deployment("shared", "wiki", 1)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node-0"}}
	env.Patch(t, node, `metadata: {labels: {disk: ssd}}`)
	postgres.Spec.Template.Spec.NodeSelector = map[string]string{"disk": "ssd"}
	env.Create(t, postgres, wiki, berlin.app, newYork.app, bangalore.app)
	for _, m := range []member{berlin, newYork, bangalore} {
		hours := filepath.Join(example, strings.TrimPrefix(m.namespace, "dev-"), "hours.yaml")
		harness.Eventually(t, func() error { // the edit role takes in ours a little after the install
			if result := m.kubectl("apply", "-f", hours); result.Code != 0 {
				return errors.New(result.Stderr)
			}
			return nil
		})
	}
	// Or the test would go differently while the nightly tests run.
	berlin.kubectl("patch", "tdls", "hours", "-n", berlin.namespace, "--type=merge", "-p", `{"spec": {"keepAwake": null}}`).Want(t, 0)
	newYork.kubectl("apply", "-f", filepath.Join(example, "mobile", "hours.yaml")).Want(t, 1, "forbidden")
	awaitPods := func(payments, search, mobile, shared int) {
		t.Helper()
		for namespace, want := range map[string]int{"dev-payments": payments, "dev-search": search, "dev-mobile": mobile, "shared": shared} {
			env.AwaitPods(t, namespace, want)
		}
	}

	t.Log("Berlin's afternoon is New York's morning and Bangalore's night.")
	newYork.setHours(harness.Closed())
	bangalore.setHours(harness.Open())
	awaitPods(2, 2, 0, 2)

	t.Log("Berlin goes home. Postgres stays for New York, and the wiki sleeps.")
	env.Get(t, postgres)
	generation := postgres.Generation
	pushPlatform(harness.Open())
	awaitPods(0, 2, 0, 1)
	env.Turndown(t, "explain", "sts/postgres", "-n", "shared").Want(t, 0, "Needed", "dev-search/hours")

	t.Log("New York works late, past its own hours.")
	newYork.turndown("wake", "--for", "4h", "--wait").Want(t, 0)
	newYork.setHours(harness.Open())
	newYork.turndown("status").Want(t, 0, "joe")
	env.Get(t, postgres)
	gomega.NewWithT(t).Expect(postgres.Generation).To(gomega.Equal(generation), "Postgres was up all along")
	newYork.turndown("wake", "--cancel", "--mine").Want(t, 0)
	awaitPods(0, 0, 0, 0)

	t.Log("A CI job finds its app and Postgres ready, and leaves a colleague's hold alone.")
	berlin.turndown("wake", "--for", "48h").Want(t, 0, "12h")
	kubectl := harness.Tool(t, tools.Kubectl)
	ready := fmt.Sprintf(`%s --kubeconfig %s get -n shared sts/postgres -o jsonpath='ready={.status.readyReplicas}'; exit 3`, kubectl, env.Kubeconfig)
	ci.turndown("wake", "--", "sh", "-c", ready).Want(t, 3, "ready=1")
	awaitPods(2, 0, 0, 1)
	berlin.turndown("wake", "--cancel", "--mine").Want(t, 0, "dev-payments/")
	awaitPods(0, 0, 0, 0)

	t.Log("Bangalore's morning waits for a Postgres that is slow to start.")
	env.Patch(t, node, `metadata: {labels: {disk: null}}`)
	bangalore.setHours(harness.Closed())
	env.AwaitReplicas(t, postgres, 1)
	env.Consistently(t, 2*time.Second, func() error { return env.HasReplicas(t, bangalore.app, 0) })
	env.Patch(t, node, `metadata: {labels: {disk: ssd}}`)
	awaitPods(0, 0, 2, 1)
}
