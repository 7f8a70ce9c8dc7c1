package git_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

// TestNothingBlocksTheSync shares one cluster, in which one controller runs at a time.
func TestNothingBlocksTheSync(t *testing.T) {
	t.Parallel()
	env := harness.Start(t, cluster.Options{})
	env.Install(t, "apply-workloads")
	for _, test := range []struct {
		name string
		run  func(*testing.T, *fixture)
	}{
		{"a GitHub App is found by its owner", testGitHubAppByOwner},
		{"Bitbucket gets its own user names", testBitbucketTokens},
		{"Azure DevOps sends a password", testAzureDevOpsWebhook},
		{"no text stops a report", testAnyText},
		{"a binding with another role is replaced", testRoleRef},
		{"what holds data is not replaced", testImmutable},
		{"the controller does not lock itself out", testOwnBinding},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, newFixture(t, env)) })
	}
}

func testAnyText(t *testing.T, f *fixture) {
	const reason = "it\u0092s \x7f\ufffe\u0085\x00\n\n"
	g := NewWithT(t)
	f.Create(t, harness.Namespace("text"))
	override := harness.Override("text", "by-hand", v1alpha1.OverrideState("Awake"), harness.In(0))
	override.Spec.Reason, override.Spec.Until = reason, "9999-12-31T23:59:59-05:00"
	f.Create(t, override)
	t.Cleanup(func() { _ = f.Client.Delete(context.Background(), override) })
	f.repo.Push(t, harness.Files{
		"\u0092.yaml": "site: docs\n",
		"a.yaml":      fmt.Sprintf("{apiVersion: kubecost.com/v1alpha1, kind: TurndownOverride, metadata: {name: from-git, namespace: text}, spec: {state: Awake, until: '2999-01-01T00:00:00Z', reason: %+q}}", reason),
	})
	f.RunOnce(t, "--git-url", f.repo.URL).Want(t, 0)
	f.RunOnce(t, "--git-url", f.repo.URL).Want(t, 0)
	commits := f.repo.Commits(t, harness.StatusBranch)
	f.RunOnce(t, "--git-url", f.repo.URL).Want(t, 0)
	g.Expect(f.repo.Commits(t, harness.StatusBranch)).To(Equal(commits))

	var status struct{ Overrides []struct{ Reason string } }
	g.Expect(yaml.Unmarshal([]byte(f.repo.AwaitReport(t, statusFile)), &status)).To(Succeed())
	g.Expect(status.Overrides).To(And(HaveLen(2), HaveEach(HaveField("Reason", reason))))

	revision := f.repo.Push(t, harness.Files{"caf\xe9.yaml": ""})
	f.RunOnce(t, "--git-url", f.repo.URL).Want(t, 1)
	f.awaitRevision(t, "refusedRevision", revision, "caf\ufffd.yaml", "its name is not UTF-8")
}

func role(kind, name string) string {
	return fmt.Sprintf("---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: %s, metadata: {name: %s, namespace: default}, rules: [{apiGroups: [''], resources: [services], verbs: [get]}]}\n", kind, name)
}

func binding(kind, name, roleKind, roleName, subject string) string {
	return fmt.Sprintf("---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: %s, metadata: {name: %s, namespace: default}, roleRef: {kind: %s, name: %s}, subjects: [%s]}\n",
		kind, name, roleKind, roleName, subject)
}

// applyOrFail is apply, but does not wait in vain for a commit that was refused.
func (f *fixture) applyOrFail(t *testing.T, files harness.Files) string {
	t.Helper()
	revision := f.repo.Push(t, files)
	report := f.awaitStatus(t, "evision: "+revision)
	if strings.Contains(report, "refusedRevision: "+revision) {
		t.Fatalf("the commit was refused: %s", report)
	}
	return report
}

func (f *fixture) awaitRole(t *testing.T, binding *rbacv1.ClusterRoleBinding, want string) {
	t.Helper()
	f.Await(t, binding, func() error {
		if binding.RoleRef.Name != want {
			return fmt.Errorf("it binds %s, want %s", binding.RoleRef.Name, want)
		}
		return nil
	})
}

func testRoleRef(t *testing.T, f *fixture) {
	g := NewWithT(t)
	const everyone = "{kind: Group, name: 'system:authenticated'}"
	bindings := func(roleKind, name string) harness.Files {
		return harness.Files{"rbac.yaml": role("ClusterRole", name) + role("Role", name) +
			binding("ClusterRoleBinding", "team", "ClusterRole", name, everyone) + binding("RoleBinding", "team", roleKind, name, "{kind: User, name: dev}")}
	}
	wide, narrow := &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "team"}}, &rbacv1.RoleBinding{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "team"}}
	controller := f.StartController(t, flags(f.repo.URL)...)
	f.applyOrFail(t, bindings("Role", "first"))
	f.applyOrFail(t, bindings("Role", "second")) // whose roles are new
	// A copy kept the subjects' rights meanwhile, and was pruned.
	controller.AwaitLog(t, "RoleBinding/default/rolebinding-being-replaced-team")
	f.applyOrFail(t, bindings("ClusterRole", "second"))
	f.Get(t, narrow)
	g.Expect(narrow.RoleRef).To(And(HaveField("Kind", "ClusterRole"), HaveField("Name", "second")))

	f.Delete(t, wide)
	f.awaitRole(t, wide, "second")
	f.Delete(t, wide)
	f.applyOrFail(t, bindings("ClusterRole", "third"))
	f.awaitRole(t, wide, "third")

	// A successor that the server would refuse costs the old binding nothing.
	uid := wide.UID
	f.awaitRevision(t, "refusedRevision", f.repo.Push(t, harness.Files{"rbac.yaml": binding("ClusterRoleBinding", "team", "ClusterRole", "cluster-admin", everyone)}),
		"stage: dry-run", "permissions not currently held")
	f.Get(t, wide)
	g.Expect(wide.UID).To(Equal(uid))
}

func testImmutable(t *testing.T, f *fixture) {
	settings := configMap("default", "frozen", "first", nil)
	settings.Immutable = ptr.To(true)
	f.StartController(t, flags(f.repo.URL, "--apply-kinds", "ConfigMap")...)
	f.applyOrFail(t, file(t, "a.yaml", settings))
	settings.Data["key"] = "second"
	revision := f.repo.Push(t, file(t, "a.yaml", settings))
	NewWithT(t).Expect(f.awaitRevision(t, "refusedRevision", revision)).To(ContainSubstring("give the object a new name, or delete it by hand"))
	f.Delete(t, f.awaitValue(t, "default", "frozen", "first"))
	f.awaitRevision(t, "revision", revision)
	f.awaitValue(t, "default", "frozen", "second")
}

func testOwnBinding(t *testing.T, f *fixture) {
	g := NewWithT(t)
	shipped, own := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "turndown"}}, &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "turndown"}}
	f.Get(t, shipped)
	rules, err := json.Marshal(shipped.Rules)
	harness.Check(t, err)
	boundTo := func(name string) harness.Files {
		return harness.Files{"rbac.yaml": role("ClusterRole", "narrow") +
			fmt.Sprintf("---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: renamed}, rules: %s}\n", rules) +
			binding("ClusterRoleBinding", "turndown", "ClusterRole", name, "{kind: ServiceAccount, name: turndown, namespace: turndown}")}
	}
	proxy := f.StartProxy(t)
	controller := proxy.StartController(t, flags(f.repo.URL)...)
	g.Expect(f.applyOrFail(t, boundTo("narrow"))).To(ContainSubstring("could lock it out"))
	f.awaitRole(t, own, "turndown")

	// It dies at the worst moment: its binding is gone, and the new one is not there yet.
	proxy.Inject(func(r cluster.Request) harness.Fault {
		if r.Verb == "patch" && r.Resource == "clusterrolebindings" && r.Name == "turndown" && !r.DryRun {
			return harness.Fail
		}
		return harness.Pass
	})
	revision := f.repo.Push(t, boundTo("renamed"))
	f.AwaitGone(t, own)
	controller.Kill()
	proxy.Inject(nil)
	controller.Start(t)
	f.awaitRevision(t, "revision", revision)
	f.awaitRole(t, own, "renamed")
	var all rbacv1.ClusterRoleBindingList
	harness.Check(t, f.Client.List(t.Context(), &all))
	g.Expect(all.Items).NotTo(ContainElement(HaveField("Name", ContainSubstring("being-replaced"))))
	f.applyOrFail(t, file(t, "a.yaml", harness.Schedule("still-works", harness.Closed(), "own")))
}
