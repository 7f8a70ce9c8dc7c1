package workloads_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

// grantEdit binds each role that the controller manager would fold into edit.
func (s *stage) grantEdit(user string) {
	var roles rbacv1.ClusterRoleList
	harness.Check(s.t, s.Client.List(s.t.Context(), &roles))
	for i, role := range roles.Items {
		if role.Labels["rbac.authorization.k8s.io/aggregate-to-edit"]+role.Labels["rbac.authorization.k8s.io/aggregate-to-view"] != "" {
			s.Create(s.t, &rbacv1.RoleBinding{
				ObjectMeta: metav1.ObjectMeta{Namespace: s.name, Name: fmt.Sprint("edit-", i)},
				RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
				Subjects:   []rbacv1.Subject{{Kind: "User", Name: user}},
			})
		}
	}
}

func (s *stage) overrides() []v1alpha1.TurndownOverride {
	var list v1alpha1.TurndownOverrideList
	harness.Check(s.t, s.Client.List(s.t.Context(), &list, client.InNamespace(s.name)))
	return list.Items
}

func editorWakesANamespace(s *stage) {
	t := s.t
	s.Create(t, harness.Namespace("neighbour"))
	web, neighbour := s.deployment("web", 2), harness.Deployment("neighbour", "web", 2)
	s.Create(t, neighbour)
	s.grantEdit("developer")
	s.schedule("{workloads: {namespaces: [edit-only, neighbour], gracePeriod: 0s}}")
	morning := s.night().Status.NextScaleUpTime
	s.TurndownAs(t, "developer", "status", "-n", s.name).Want(t, 0, "Deployment/edit-only/web")
	s.TurndownAs(t, "developer", "explain", "deploy/web", "-n", s.name).Want(t, 0, "Asleep", "schedule edit-only")
	s.TurndownAs(t, "developer", "wake", "-n", "neighbour").Want(t, 1, "forbidden")

	waking := harness.Command{Kubeconfig: s.KubeconfigFor(t, s.AsUser("developer"))}.Start(t, "wake", "-n", s.name, "--reason", "late \x1b[2Jfix", "--wait")
	s.AwaitReplicas(t, web, 2)
	waking.AwaitLog(t, "waiting for Deployment/web")
	s.setReady(web, 2)
	waking.AwaitLog(t, "1 of 1 ready")
	s.has(neighbour, 0)
	harness.Eventually(t, func() error {
		if overrides := s.overrides(); len(overrides) != 1 || overrides[0].Spec.Until != harness.Moment(morning.Time) {
			return fmt.Errorf("the overrides are %+v, want one until %s", overrides, morning)
		}
		return nil
	})
	s.Turndown(t, "status", "-n", s.name).Want(t, 0, "late  [2Jfix")

	s.TurndownAs(t, "developer", "wake", "-n", s.name, "--cancel").Want(t, 0, "Deleted")
	s.AwaitReplicas(t, web, 0)
}

func explainNamesEachLevel(s *stage) {
	t := s.t
	web := s.deployment("web", 2)
	explains := func(reason, decidedBy string, replicas int32) {
		t.Helper()
		s.AwaitReplicas(t, web, replicas)
		var got struct{ State, Reason, DecidedBy string }
		harness.Check(t, json.Unmarshal([]byte(s.Turndown(t, "explain", "deployments.apps/web", "-n", s.name, "-o", "json").Want(t, 0).Stdout), &got))
		if got.Reason != reason || !strings.HasPrefix(got.DecidedBy, decidedBy) || (got.State == "Asleep") != (replicas == 0) {
			t.Errorf("explain says %+v, want %s by %s at %d replicas", got, reason, decidedBy, replicas)
		}
	}
	explains("NotSelected", "", 2)
	schedule := s.schedule("{workloads: {gracePeriod: 0s}}")
	explains("OutsideWindow", "TurndownSchedule/precedence", 2)
	s.night()
	explains("Window", "TurndownSchedule/precedence", 0)
	s.Patch(t, schedule, "metadata: {annotations: {"+v1alpha1.SourceAnnotation+": teams/nights.yaml, "+v1alpha1.RevisionAnnotation+": 0123abc}}")
	s.Turndown(t, "explain", "deploy", "web", "-n", s.name).Want(t, 0, "teams/nights.yaml", "0123abc", "Until:", "Saved size:")

	now := harness.Open()
	keeper := harness.Schedule("keeper", now, s.name)
	keeper.Spec.Windows, keeper.Spec.KeepAwake = nil, []v1alpha1.KeepAwake{{From: now.Sleep, Until: now.Wake}}
	s.Create(t, keeper)
	explains("KeepAwake", "TurndownSchedule/keeper", 2)
	s.Turndown(t, "sleep", s.name, "--for", "1h").Want(t, 0)
	explains("ScheduleOverride", "TurndownOverride/turndown/", 0)
	s.Turndown(t, "wake", "-n", s.name, "--for", "1h").Want(t, 0)
	explains("NamespaceOverride", "TurndownOverride/precedence/awake-", 2)
	s.Turndown(t, "sleep", "-n", s.name, "--for", "1h").Want(t, 0)
	explains("NamespaceOverride", "TurndownOverride/precedence/asleep-", 0)

	policy := &v1alpha1.TurndownPolicy{ObjectMeta: metav1.ObjectMeta{Name: "office"}}
	policy.Spec.RequireAwake = []v1alpha1.RequireAwake{{From: now.Sleep, Until: now.Wake, Namespaces: []string{s.name}}}
	s.Create(t, policy)
	explains("RequireAwake", "TurndownPolicy/office", 2)
	s.awaitProblem(s.name, "Clipped", "requireAwake in policy office")
	s.Patch(t, policy, "spec: {protect: {namespaces: [precedence]}}")
	explains("ProtectedByPolicy", "TurndownPolicy/office", 2)
	s.Patch(t, web, "metadata: {labels: {"+v1alpha1.ExcludeKey+`: "true"}}`)
	explains("Protected", "", 2)

	s.Turndown(t, "explain", "deploy/wbe", "-n", s.name).Want(t, 1, "not found")
	s.Turndown(t, "wake", "precedenc").Want(t, 1, "did you mean precedence?")
}

func overridesEnd(s *stage) {
	web := s.deployment("web", 2)
	s.schedule("{workloads: {gracePeriod: 0s}}")
	s.night()
	override := harness.Override(s.name, "late", v1alpha1.OverrideAwake, harness.In(time.Hour))
	fromGit := harness.Override(s.name, "from-git", v1alpha1.OverrideAwake, time.Now().Add(-time.Hour))
	fromGit.Annotations = map[string]string{v1alpha1.SourceAnnotation: "late.yaml"}
	s.Create(s.t, fromGit, override)
	s.AwaitReplicas(s.t, web, 2)
	s.Patch(s.t, override, fmt.Sprintf("spec: {until: %q}", harness.Moment(harness.In(time.Second))))
	s.AwaitReplicas(s.t, web, 0)
	s.AwaitGone(s.t, override)
	s.Get(s.t, fromGit)
}

func TestWrongUsageExitsWithTwo(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{
		{"nonsense"}, {"status", "--nonsense"}, {"status", "-o", "xml"}, {"explain", "web"}, {"wake"}, {"wake", "a", "-n", "b"},
		{"wake", "a", "--for", "1h", "--until", "23:00"}, {"sleep", "a", "--for", "-1h"}, {"wake", "a", "--until", "2020-01-01 10:00"},
		{"run", "--log-level", "loud"},
	} {
		harness.Turndown(t, args...).Want(t, 2, "--help")
	}
	harness.Command{Env: []string{"TURNDOWN_LEADER_ELECT=maybe"}}.Run(t, "run").Want(t, 2, "TURNDOWN_LEADER_ELECT")
	harness.Turndown(t, "status").Want(t, 1, "no cluster is configured")
}

func TestWorksAsKubectlPlugin(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	harness.Check(t, os.Symlink(harness.Binary(t), filepath.Join(dir, "kubectl-turndown")))
	harness.Command{Path: harness.Tool(t, tools.Kubectl), Env: []string{"PATH=" + dir}}.Run(t, "turndown", "wake", "--help").Want(t, 0, "kubectl turndown wake")
}
