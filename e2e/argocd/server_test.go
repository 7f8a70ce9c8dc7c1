//go:build services && linux

package argocd

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

const (
	respect    = "RespectIgnoreDifferences=true"
	serverSide = "ServerSideApply=true"

	refreshAnnotation = "argocd.argoproj.io/refresh"
)

const argoObjects = `
{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm, labels: {app.kubernetes.io/part-of: argocd}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: argocd-secret, labels: {app.kubernetes.io/part-of: argocd}}, stringData: {server.secretkey: unused}}
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: default}
spec:
  sourceRepos: ["*"]
  destinations: [{server: "*", namespace: "*"}]
  clusterResourceWhitelist: [{group: "*", kind: "*"}]
`

func port(t *testing.T, address string) string {
	_, port, err := net.SplitHostPort(address)
	harness.Check(t, err)
	return port
}

// startArgoCD runs Argo CD with the settings that the binary under test prints.
func startArgoCD(t *testing.T, env *harness.Env) {
	harness.RequireOwnNetwork(t) // the application controller serves metrics on every address, and has no flag against that
	env.InstallCRDs(t, harness.ArgoApplication, harness.ArgoProject)
	env.Create(t, harness.Namespace("argocd"))
	env.ApplyIn(t, "argocd", argoObjects)
	env.Patch(t, settings(), harness.Turndown(t, "manifests", "--argocd").Want(t, 0).Stdout)

	dir, redis, repoServer, metrics := t.TempDir(), harness.FreeAddress(t), harness.FreeAddress(t), harness.FreeAddress(t)
	harness.Command{Path: harness.Tool(t, tools.Redis), Dir: dir}.
		Start(t, "--bind", "127.0.0.1", "--port", port(t, redis), "--save", "").AwaitLog(t, "Ready to accept connections")
	path := []string{filepath.Dir(harness.Tool(t, tools.Helm)), filepath.Dir(harness.Tool(t, tools.Kustomize)), os.Getenv("PATH")}
	start := func(part string, args ...string) *harness.Server {
		return harness.Command{Path: harness.Tool(t, tools.ArgoCD), Kubeconfig: env.Kubeconfig, Env: []string{
			"ARGOCD_BINARY_NAME=" + part, "ARGOCD_FAKE_IN_CLUSTER=true", "ARGOCD_GPG_ENABLED=false", "ARGOCD_SYNC_WAVE_DELAY=1",
			"HOME=" + dir, "TMPDIR=" + dir, "ARGOCD_ASK_PASS_SOCK=" + filepath.Join(dir, "ask"), "PATH=" + strings.Join(path, ":"),
		}}.Start(t, append(args, "--redis="+redis, "--loglevel=warn")...)
	}
	start("argocd-repo-server", "--address=127.0.0.1", "--port="+port(t, repoServer), "--disable-tls",
		"--metrics-address=127.0.0.1", "--metrics-port="+port(t, metrics)).AwaitURL(t, "http://"+metrics+"/healthz?full=true")
	metrics = harness.FreeAddress(t)
	start("argocd-application-controller", "--namespace=argocd", "--repo-server="+repoServer, "--repo-server-plaintext",
		"--metrics-port="+port(t, metrics), "--persist-resource-health").AwaitURL(t, "http://"+metrics+"/healthz")
}

func settings() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "argocd", Name: "argocd-cm"}}
}

// app is an Application with its repository. Its namespace and its schedule have its name.
type app struct {
	*harness.Env
	t        *testing.T
	name     string
	repo     *harness.Repo
	object   *unstructured.Unstructured
	revision string
}

type health struct{ Status, Message string }

type appStatus struct {
	Sync           struct{ Status, Revision string }
	Health         health
	Conditions     []struct{ Message string }
	OperationState struct {
		Phase, Message, StartedAt string
		SyncResult                struct{ Revision string }
	}
	Resources []struct {
		Kind, Name, Status string
		Health             health
	}
}

func newApp(t *testing.T, env *harness.Env, name string, selfHeal bool, options ...string) *app {
	a := &app{Env: env, t: t, name: name, repo: harness.NewRepo(t)}
	a.object = harness.Objects(t, fmt.Sprintf(`
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: %s, namespace: argocd}
spec:
  project: default
  source: {repoURL: "file://%s", targetRevision: main, path: .}
  destination: {server: "https://kubernetes.default.svc", namespace: %[1]s}
  syncPolicy:
    automated: {prune: true, selfHeal: %[3]t}
    syncOptions: [%s]
`, name, a.repo.URL, selfHeal, strings.Join(options, ", ")))[0]
	env.Create(t, harness.Namespace(name), harness.Schedule(name, harness.Closed(), name), a.object)
	return a
}

func (a *app) await(check func(appStatus) bool) (status appStatus) {
	a.t.Helper()
	asked := time.Now()
	a.Await(a.t, a.object, func() error {
		if a.object.GetAnnotations()[refreshAnnotation] != "" {
			// Argo CD can miss a refresh that is asked for while it writes the status. Any later change makes it look again.
			if time.Since(asked) > aSyncStep {
				asked = time.Now()
				a.Patch(a.t, a.object, fmt.Sprintf("metadata: {annotations: {asked: %q}}", asked.Format(time.RFC3339)))
			}
			return errors.New("the refresh is still to come")
		}
		text, err := json.Marshal(a.object.Object["status"])
		harness.Check(a.t, err)
		status = appStatus{}
		harness.Check(a.t, json.Unmarshal(text, &status))
		if !check(status) {
			return fmt.Errorf("the status is %+v", status)
		}
		return nil
	})
	return status
}

// refresh has Argo CD compare Git with the cluster now, and not at its next poll.
func (a *app) refresh() appStatus {
	a.t.Helper()
	a.Patch(a.t, a.object, "metadata: {annotations: {"+refreshAnnotation+": normal}}")
	return a.await(func(appStatus) bool { return true })
}

func (a *app) push(manifests string) {
	a.t.Helper()
	a.revision = a.repo.Push(a.t, harness.Files{"app.yaml": manifests})
	harness.Eventually(a.t, func() error {
		if seen := a.refresh().Sync.Revision; seen != a.revision {
			return fmt.Errorf("it is at %s, want %s", seen, a.revision)
		}
		return nil
	})
}

// awaitSync waits until the last commit has been synced to its last wave.
func (a *app) awaitSync() {
	a.t.Helper()
	a.await(func(s appStatus) bool {
		return s.OperationState.SyncResult.Revision == a.revision && s.OperationState.Phase == "Succeeded"
	})
}

// awaitRest waits until Argo CD has nothing to object to.
func (a *app) awaitRest() appStatus {
	a.t.Helper()
	a.refresh()
	return a.await(func(s appStatus) bool {
		return s.Sync.Revision == a.revision && s.Sync.Status == "Synced" && s.Health.Status == "Healthy" && s.OperationState.Phase == "Succeeded"
	})
}

func (a *app) schedule() *v1alpha1.TurndownSchedule {
	return &v1alpha1.TurndownSchedule{ObjectMeta: metav1.ObjectMeta{Name: a.name}}
}

func (a *app) setWindow(window v1alpha1.Window) {
	a.t.Helper()
	a.Patch(a.t, a.schedule(), fmt.Sprintf("spec: {windows: [{sleep: %q, wake: %q}]}", window.Sleep, window.Wake))
}

func (a *app) night() {
	a.t.Helper()
	a.setWindow(harness.Open())
	a.AwaitPhase(a.t, a.name, v1alpha1.PhaseAsleep)
}

func (a *app) morning() {
	a.t.Helper()
	a.setWindow(harness.Closed())
	a.AwaitPhase(a.t, a.name, v1alpha1.PhaseAwake)
}
