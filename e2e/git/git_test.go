// Package git_test runs the built binary between a real Git repository and a real API server.
package git_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

const statusFile = "default/status.yaml"

// TestGit shares one cluster, in which one controller runs at a time.
func TestGit(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{Audit: true})
	env.Install(t, "apply-workloads")
	for _, test := range []struct {
		name string
		run  func(*testing.T, *fixture)
	}{
		{"a push puts to sleep, is reported, and then all rests", testLoop},
		{"a bad commit changes nothing", testBadCommits},
		{"a bundle applies in one pass", testBundle},
		{"an empty path wakes everything, and lifts nothing", testEmptyPath},
		{"what is not ours is left alone", testLeftAlone},
		{"drift is repaired", testDrift},
		{"a workload from Git stays asleep", testWorkloadFromGit},
		{"a renamed schedule makes nothing flap", testRename},
		{"an outage delays only the report", testOutage},
		{"once", testOnce},
		{"only signed commits apply", testSigned},
		{"a webhook is a cue to poll", testWebhook},
		{"HTTPS through a proxy", testProxy},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, newFixture(t, env)) })
	}
}

// fixture is a new repository, and a cluster with no schedule and no inventory.
type fixture struct {
	*harness.Env
	repo *harness.Repo
}

func newFixture(t *testing.T, env *harness.Env) *fixture {
	t.Helper()
	ctx := t.Context()
	harness.Check(t, env.Client.DeleteAllOf(ctx, &v1alpha1.TurndownSchedule{}))
	harness.Check(t, env.Client.DeleteAllOf(ctx, &v1alpha1.TurndownPolicy{}))
	harness.Check(t, env.Client.DeleteAllOf(ctx, &corev1.ConfigMap{}, client.InNamespace(harness.SystemNamespace)))
	return &fixture{env, harness.NewRepo(t)}
}

// flags follow the repository at url closely.
func flags(url string, more ...string) []string {
	return append([]string{"--git-url", url, "--git-interval", "200ms"}, more...)
}

// apply pushes and waits until the report names the commit as in force.
func (f *fixture) apply(t *testing.T, files harness.Files, remove ...string) (report string) {
	t.Helper()
	return f.awaitRevision(t, "revision", f.repo.Push(t, files, remove...))
}

func (f *fixture) awaitRevision(t *testing.T, field, revision string, texts ...string) string {
	t.Helper()
	return f.awaitStatus(t, append(texts, field+": "+revision)...)
}

// awaitStatus matches texts whichever way status.yaml folds and quotes them.
func (f *fixture) awaitStatus(t *testing.T, texts ...string) (report string) {
	t.Helper()
	harness.Eventually(t, func() error {
		content, err := f.repo.Read(t, harness.StatusBranch, statusFile)
		report = strings.Join(strings.Fields(strings.NewReplacer(`"`, "", `'`, "", `\`, "").Replace(content)), " ")
		for _, text := range texts {
			if err == nil && !strings.Contains(report, text) {
				err = fmt.Errorf("no %q in\n%s", text, content)
			}
		}
		return err
	})
	return report
}

func (f *fixture) exists(t *testing.T, object client.Object) bool {
	t.Helper()
	err := f.Client.Get(t.Context(), client.ObjectKeyFromObject(object), object)
	if !apierrors.IsNotFound(err) {
		harness.Check(t, err)
	}
	return err == nil
}

func reference(apiVersion, kind, namespace, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion(apiVersion)
	object.SetKind(kind)
	object.SetNamespace(namespace)
	object.SetName(name)
	return object
}

func configMap(namespace, name, value string, labels map[string]string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: labels}, Data: map[string]string{"key": value}}
}

func (f *fixture) awaitValue(t *testing.T, namespace, name, want string) *corev1.ConfigMap {
	t.Helper()
	live := configMap(namespace, name, "", nil)
	f.Await(t, live, func() error {
		if live.Data["key"] != want {
			return fmt.Errorf("ConfigMap %s has %q, want %q", name, live.Data["key"], want)
		}
		return nil
	})
	return live
}

func file(t *testing.T, name string, objects ...client.Object) harness.Files {
	t.Helper()
	return harness.Files{name: harness.YAML(t, objects...)}
}

func lasting(requests []cluster.Request) []cluster.Request {
	var kept []cluster.Request
	for _, request := range requests {
		if !request.DryRun {
			kept = append(kept, request)
		}
	}
	return kept
}
