package teams_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/policies/answer"
	"github.com/turndown-gitops/turndown/policies/cause"
)

// asker is a namespace under a schedule of the same name. Vera has only view there, and Eddie edit.
type asker struct {
	*harness.Env
	t    *testing.T
	name string
}

func newAsker(t *testing.T, env *harness.Env, name string, window v1alpha1.Window, objects ...client.Object) *asker {
	env.Create(t, harness.Namespace(name))
	for user, role := range map[string]string{"vera": "view", "eddie": "edit"} {
		env.Create(t, &rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: user},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role}, Subjects: []rbacv1.Subject{{Kind: "User", Name: user}},
		})
	}
	schedule := harness.Schedule(name, window, name)
	schedule.Spec.Workloads.GracePeriod = "0s"
	env.Create(t, append(objects, schedule)...)
	return &asker{env, t, name}
}

// await returns the answers of the viewer and of an administrator, once both have this state and root.
func (a *asker) await(state answer.State, reason string) (team, admin answer.Answer) {
	a.t.Helper()
	has := func(result harness.Result, into *answer.Answer) error {
		if result.Stdout == "" {
			return fmt.Errorf("explain says %s", result.Stderr)
		}
		*into = holdsDecode[answer.Answer](a.t, result)
		if into.State != state || reason != "" && (len(into.Causes) == 0 || into.Causes[0].Reason != reason) {
			return fmt.Errorf("the answer is %s", result.Stdout)
		}
		return nil
	}
	harness.Eventually(a.t, func() error { return has(a.TurndownAs(a.t, "vera", "explain", "-n", a.name, "-o", "json"), &team) })
	harness.Eventually(a.t, func() error { return has(a.Turndown(a.t, "explain", "-n", a.name, "-o", "json"), &admin) })
	return team, admin
}

func (a *asker) awaitCause(reason, words string) {
	a.t.Helper()
	team, admin := a.await(answer.NotReady, reason)
	g := gomega.NewWithT(a.t)
	g.Expect(team.Causes).To(gomega.Equal(admin.Causes))
	g.Expect(team.Causes[0].Detail.Text).To(gomega.ContainSubstring(words))
	g.Expect(team.Advice).NotTo(gomega.BeEmpty())
}

func nowhere(namespace string) *appsv1.Deployment {
	web := harness.Deployment(namespace, "web", 2)
	web.Spec.Template.Spec.NodeSelector = map[string]string{"pool": "none"}
	return web
}

func TestAnswers(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{Nodes: 1, Audit: true})
	env.Install(t)
	repo := harness.NewRepo(t)
	controller := env.StartController(t, "--leader-elect", "--git-url", repo.URL, "--git-interval", "1s")
	var playing sync.WaitGroup
	for name, play := range map[string]func(*testing.T, *harness.Env){
		"no node": answersNoNode, "refused pods": answersRefusedPods, "a need": answersANeed, "one share": answersFromOneShare,
		"last night": answersOfLastNight,
	} {
		playing.Go(func() { t.Run(name, func(t *testing.T) { play(t, env) }) })
	}
	playing.Wait()
	t.Run("the kubelet", func(t *testing.T) { answersForTheKubelet(t, env, repo) })

	web := harness.Deployment("late", "web", 1)
	late := newAsker(t, env, "late", harness.Open(), web)
	late.await(answer.Asleep, "")
	t.Run("a refused commit", func(t *testing.T) {
		bad := harness.Schedule("typo", v1alpha1.Window{Sleep: "Mon-Fri 20:00", Wake: "Mon-Fry 06:00"}, "elsewhere")
		commit := repo.Push(t, harness.Files{"typo.yaml": harness.YAML(t, bad)})
		team, admin := (&asker{env, t, "late"}).await(answer.Asleep, cause.CommitRefused)
		g := gomega.NewWithT(t)
		g.Expect(team.Causes[0]).To(gomega.And(gomega.HaveField("Object", "Commit/"+commit[:7]), gomega.HaveField("Detail.Text", "")))
		g.Expect(admin.Causes[0].Detail.Text).To(gomega.ContainSubstring("Fry"))
		env.Turndown(t, "status").Want(t, 0, "was refused", commit[:7], "typo.yaml")
	})
	t.Run("no controller", func(t *testing.T) {
		controller.Kill()
		env.TurndownAs(t, "eddie", "wake", "-n", "late", "--for", "1h").Want(t, 1, "the controller has not acted")
		harness.Eventually(t, func() error {
			for _, result := range []harness.Result{env.TurndownAs(t, "vera", "status", "-n", "late"), env.Turndown(t, "status", "-n", "late")} {
				if !strings.Contains(result.Stdout, "Not ready") || !strings.Contains(result.Stdout, "turndown doctor") {
					return fmt.Errorf("status says %s", result.Stdout)
				}
			}
			return nil
		})
		env.Turndown(t, "status").Want(t, 0, "turndown is not running")
		env.Turndown(t, "explain", "deploy/web", "-n", "late").Want(t, 0, "NotReady", "turndown is not running")
	})
}

func answersNoNode(t *testing.T, env *harness.Env) {
	const words = "didn't match Pod's node affinity/selector"
	kept := harness.Deployment("picky", "kept", 1)
	kept.Labels = map[string]string{"turndown.kubecost.com/exclude": "true"}
	a := newAsker(t, env, "picky", harness.Open(), nowhere("picky"), kept)
	for range 2 { // at the second wake it was not ready before its sleep
		a.await(answer.Asleep, "")
		waking := harness.Command{Kubeconfig: env.KubeconfigFor(t, env.AsUser("eddie"))}.Start(t, "wake", "-n", a.name, "--for", "1h", "--wait")
		a.awaitCause(cause.NoNodeFits, words)
		waking.AwaitLog(t, words)
		waking.Kill()
		env.TurndownAs(t, "vera", "status", "-n", a.name).Want(t, 0, "Not ready", words, "What to do")
		env.Turndown(t, "status").Want(t, 0, "Not ready", words)
		env.TurndownAs(t, "eddie", "wake", "-n", a.name, "--cancel").Want(t, 0)
	}
	a.await(answer.Asleep, "")
	env.TurndownAs(t, "vera", "explain", "-n", a.name).Want(t, 0, "1 left running", "Deployment/kept", "exclude", "turndown wake -n picky")
	env.TurndownAs(t, "vera", "explain", "deploy/web", "-n", "turndown").Want(t, 1, "may not read")
	env.TurndownAs(t, "vera", "explain", "-n", "turndown").Want(t, 1, "may not read")
	env.TurndownAs(t, "vera", "status", "-n", "turndown").Want(t, 1, "may not read")
	env.TurndownAs(t, "vera", "wake", "-n", a.name, "--for", "1h").Want(t, 1, "ask for the role edit")
	env.Turndown(t, "explain", "-n", "pikcy").Want(t, 1, "there is no namespace pikcy")

	kubeconfig := env.KubeconfigFor(t, env.AsUser("vera"))
	setContextNamespace(t, kubeconfig, a.name)
	harness.Command{Kubeconfig: kubeconfig}.Run(t, "status").Want(t, 0, "Deployment/picky/web")
	harness.Command{Kubeconfig: kubeconfig}.Run(t, "status", "-A").Want(t, 1, "you may not list schedules")
}

func answersOfLastNight(t *testing.T, env *harness.Env) {
	g, web := gomega.NewWithT(t), harness.Deployment("restless", "web", 1)
	env.Create(t, harness.Namespace("bedfellow"), nowhere("bedfellow"))
	a := newAsker(t, env, "restless", harness.Closed(), web)
	a.await(answer.Awake, "")
	schedule := harness.Schedule(a.name, harness.Closed())
	setWindow := func(w v1alpha1.Window) {
		env.Patch(t, schedule, fmt.Sprintf(`spec: {windows: [{sleep: %q, wake: %q}], wakeOrder: [{kinds: [Deployment], timeout: 1s}],
		  workloads: {namespaces: [restless, bedfellow]}}`, w.Sleep, w.Wake))
	}
	setWindow(harness.Open())
	a.await(answer.Asleep, "")
	env.Patch(t, web, "spec: {template: {spec: {nodeSelector: {pool: none}}}}")
	setWindow(harness.Closed())
	awaitNight := func() {
		harness.Eventually(t, func() error {
			result := env.TurndownAs(t, "vera", "status", "-n", a.name, "-o", "json").Want(t, 0)
			g.Expect(result.Stdout).NotTo(gomega.ContainSubstring("bedfellow"))
			nights := holdsDecode[inspect.Status](t, result).Schedules[0].Nights
			if len(nights) != 1 || len(nights[0].Problems) != 1 || nights[0].Problems[0].Root != cause.NoNodeFits {
				return fmt.Errorf("the nights are %+v", nights)
			}
			return nil
		})
	}
	awaitNight()
	env.Patch(t, web, "spec: {template: {spec: {nodeSelector: null}}}")
	a.await(answer.Awake, "")
	awaitNight()
	env.TurndownAs(t, "vera", "status", "-n", a.name).Want(t, 0, "NIGHT FROM", "didn't match Pod's node affinity/selector")
}

func setContextNamespace(t *testing.T, path, namespace string) {
	config, err := clientcmd.LoadFromFile(path)
	harness.Check(t, err)
	config.Contexts[config.CurrentContext].Namespace = namespace
	harness.Check(t, clientcmd.WriteToFile(*config, path))
}

func answersRefusedPods(t *testing.T, env *harness.Env) {
	// A StatefulSet tells of a refused pod only in an Event.
	full := newAsker(t, env, "full", harness.Closed())
	env.ApplyIn(t, full.name, `{apiVersion: v1, kind: ResourceQuota, metadata: {name: small}, spec: {hard: {pods: "0"}}}`)
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: full.name, Name: "small"}}
	env.Await(t, quota, func() error {
		if len(quota.Status.Used) == 0 {
			return fmt.Errorf("its status is %v", quota.Status)
		}
		return nil
	})
	env.Create(t, harness.StatefulSet(full.name, "db", 1))
	full.awaitCause(cause.QuotaExceeded, "exceeded quota: small")

	strict := newAsker(t, env, "strict", harness.Closed())
	env.Patch(t, harness.Namespace(strict.name), "metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}")
	env.Create(t, harness.Deployment(strict.name, "web", 1))
	strict.awaitCause(cause.AdmissionRefused, "violates PodSecurity")
}

func answersANeed(t *testing.T, env *harness.Env) {
	g := gomega.NewWithT(t)
	newAsker(t, env, "backbone", harness.Open(), nowhere("backbone")).await(answer.Asleep, "")
	a := newAsker(t, env, "leaning", harness.Open(), harness.Deployment("leaning", "web", 1))
	env.Patch(t, harness.Schedule(a.name, harness.Open()), "spec: {needs: [{namespace: backbone}]}")
	a.await(answer.Asleep, "")
	env.TurndownAs(t, "eddie", "wake", "-n", a.name, "--for", "1h").Want(t, 0)
	team, admin := a.await(answer.NotReady, cause.NeedNotReady)
	g.Expect([]cause.Cause{team.Causes[0], admin.Causes[0]}).To(gomega.HaveEach(gomega.And(
		gomega.HaveField("Root", cause.NoNodeFits), gomega.HaveField("Detail.Text", gomega.ContainSubstring("0/1 nodes are available")),
	)))
	g.Expect(admin.Causes[0].Detail.Text).To(gomega.ContainSubstring("Deployment/backbone/web"))
	env.TurndownAs(t, "eddie", "wake", "-n", a.name, "--for", "1h", "--wait", "--timeout", "1s").
		Want(t, 1, "Deployment/web (it waits for something that it needs", "turndown explain -n leaning")
	g.Expect(env.TurndownAs(t, "vera", "status", "-n", a.name, "-o", "json").Want(t, 0).Stdout).NotTo(gomega.ContainSubstring("backbone"))
}

func answersFromOneShare(t *testing.T, env *harness.Env) {
	a := newAsker(t, env, "quick", harness.Open(), harness.Deployment("quick", "web", 1))
	a.await(answer.Asleep, "")
	env.Create(t, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: a.name, Name: "root"}}, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "root"}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: a.name, Name: "root"}},
	})
	config, err := env.AsServiceAccount(t.Context(), a.name, "root")
	harness.Check(t, err)
	root, started := harness.Command{Kubeconfig: env.KubeconfigFor(t, config)}, time.Now()
	root.Run(t, "explain", "-n", a.name).Want(t, 0, "Asleep")
	root.Run(t, "status", "-n", a.name).Want(t, 0, "Asleep", "1/1")
	requests, err := env.Requests(started)
	harness.Check(t, err)
	var lists []string
	for _, r := range requests {
		if strings.HasSuffix(r.User, ":root") && r.Verb == "list" {
			lists = append(lists, r.Namespace+"/"+r.Resource)
		}
	}
	// The list of schedules asks for one, to learn whether this user may read them.
	gomega.NewWithT(t).Expect(lists).To(gomega.And(
		gomega.ContainElement("quick/deployments"), gomega.HaveEach(gomega.Or(gomega.HavePrefix("quick/"), gomega.Equal("/turndownschedules"))),
	))
}

// answersForTheKubelet plays the kubelet of a pod that no scheduler takes, since kwok would make it ready.
func answersForTheKubelet(t *testing.T, env *harness.Env, repo *harness.Repo) {
	g, web, healthy := gomega.NewWithT(t), harness.Deployment("crashing", "web", 1), harness.Deployment("crashing", "healthy", 0)
	web.Spec.Template.Spec.SchedulerName = "none"
	a := newAsker(t, env, "crashing", harness.Closed(), web, healthy)
	var pods corev1.PodList
	awaitPods := func(want int) {
		harness.Eventually(t, func() error {
			if err := env.Client.List(t.Context(), &pods, client.InNamespace(a.name)); err != nil || len(pods.Items) != want {
				return fmt.Errorf("there are %d pods: %w", len(pods.Items), err)
			}
			return nil
		})
	}
	awaitPods(1)
	pod := pods.Items[0].DeepCopy()
	setStatus := func(status string) {
		harness.Check(t, env.Client.Status().Patch(t.Context(), pod, client.RawPatch(types.MergePatchType, []byte(`{"status":`+status+`}`))))
	}
	crash := func(restarts int) {
		setStatus(fmt.Sprintf(`{"containerStatuses": [{"name": "app", "image": "app", "imageID": "", "ready": false, "restartCount": %d,
		  "state": {"waiting": {"reason": "CrashLoopBackOff", "message": "back-off %[1]d0s"}},
		  "lastState": {"terminated": {"exitCode": %[1]d}}}]}`, restarts))
	}
	crash(1)
	a.awaitCause(cause.CrashLoop, "exit code 1")
	repo.AwaitReport(t, "default/README.md", "Not ready", "Deployment/crashing/web", "keeps stopping")

	since := time.Now()
	for restarts := 2; restarts < 6; restarts++ {
		crash(restarts)
		env.Scale(t, healthy, int32(restarts%2))
		awaitPods(1 + restarts%2)
	}
	// Another cause proves that the controller has seen them all.
	setStatus(`{"phase": "Running", "containerStatuses": [{"name": "app", "image": "app", "imageID": "", "ready": false, "restartCount": 5,
	  "state": {"running": {}}}]}`)
	env.Create(t, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: a.name, Name: "probe"},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: a.name, Name: pod.Name},
		Type:           corev1.EventTypeWarning, Reason: "Unhealthy", Message: "Readiness probe failed: statuscode: 503", Count: 3,
	})
	a.awaitCause(cause.ProbeFailing, "statuscode: 503")
	writes := slices.DeleteFunc(env.ControllerWrites(t, since), func(r cluster.Request) bool { return r.Namespace != a.name })
	g.Expect(len(writes)).To(gomega.BeElementOf(1, 2), "the crash ends and the probe fails: %v", writes)
}
