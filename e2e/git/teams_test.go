package git_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

func localSchedule(namespace string, window v1alpha1.Window, more string) string {
	return fmt.Sprintf("apiVersion: kubecost.com/v1alpha1\nkind: TurndownLocalSchedule\nmetadata: {name: hours, namespace: %s}\nspec:\n  windows: [{sleep: %q, wake: %q}]\n  %s\n",
		namespace, window.Sleep, window.Wake, more)
}

func TestOneTeamsMistakeStopsNothingElse(t *testing.T) {
	t.Parallel()
	g, f := NewWithT(t), &fixture{harness.Start(t, cluster.Options{}), harness.NewRepo(t)}
	f.Install(t)
	pay, shop, db := harness.Deployment("pay", "web", 1), harness.Deployment("shop", "web", 1), harness.Deployment("shared", "db", 1)
	f.Create(t, harness.Namespace("pay"), harness.Namespace("shop"), harness.Namespace("shared"), pay, shop, db)
	f.StartController(t, flags(f.repo.URL)...)
	f.apply(t, harness.Files{
		"nights.yaml": harness.YAML(t, harness.Schedule("teams", harness.Open(), "pay", "shared")),
		"pay.yaml":    localSchedule("pay", harness.Open(), "needs: [{namespace: shared}]"),
	})
	f.AwaitReplicas(t, pay, 0)
	f.AwaitReplicas(t, db, 0)

	// The misspelt field holds the need, which must not be lost with it.
	revision := f.repo.Push(t, harness.Files{
		"nights.yaml": harness.YAML(t, harness.Schedule("teams", harness.Open(), "pay", "shared", "shop", "later")),
		"pay.yaml":    localSchedule("pay", harness.Open(), "need: [{namespace: shared}]"),
		"later.yaml":  localSchedule("later", harness.Open(), ""),
	})
	f.awaitRevision(t, "revision", revision, "did you mean needs?", "namespace later does not exist")
	f.AwaitReplicas(t, shop, 0)
	f.AwaitReplicas(t, pay, 1)
	f.AwaitReplicas(t, db, 1)
	own := &v1alpha1.TurndownLocalSchedule{ObjectMeta: metav1.ObjectMeta{Namespace: "pay", Name: "hours"}}
	says := func(text string) func() error {
		return func() error {
			if conditions := fmt.Sprint(own.Status.Conditions); !strings.Contains(conditions, text) {
				return fmt.Errorf("no %q in %s", text, conditions)
			}
			return nil
		}
	}
	f.Await(t, own, says("pay.yaml:6: spec.need: unknown field"))
	clone := harness.Command{Dir: f.repo.Clone}
	clone.Run(t, "check").Want(t, 1, "pay.yaml:6: TurndownLocalSchedule/pay/hours: spec.need: unknown field")
	g.Expect(clone.Run(t, "plan", "--base", "HEAD~1").Want(t, 1, "pay/hours: changed", "it is invalid", "teams: changed").Stdout).NotTo(ContainSubstring("TurndownLocalSchedule/pay/hours: pruned"))

	f.Create(t, harness.Namespace("later"))
	f.Await(t, &v1alpha1.TurndownLocalSchedule{ObjectMeta: metav1.ObjectMeta{Namespace: "later", Name: "hours"}}, func() error { return nil })

	f.apply(t, harness.Files{"pay.yaml": localSchedule("pay", harness.Open(), "")})
	f.AwaitReplicas(t, pay, 0)
	f.AwaitReplicas(t, db, 0)
	f.apply(t, nil, "pay.yaml")
	f.AwaitGone(t, own)
}
