package review_test

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/e2e/harness"
)

func TestLiftedProtectionComesFirst(t *testing.T) {
	const policy = "{apiVersion: kubecost.com/v1alpha1, kind: TurndownPolicy, metadata: {name: default}, spec: {protect: {namespaces: [%s]}}}"
	g, repo := NewWithT(t), harness.NewRepo(t)
	base := repo.Push(t, harness.Files{
		"README.md": "Schedules", "policy.yaml": fmt.Sprintf(policy, "prod-*, vault"),
		"nights.yaml": harness.YAML(t, harness.Schedule("nights", harness.Closed(), "dev")),
	})
	plan := func(flags ...string) harness.Result {
		return harness.Command{Dir: repo.Clone}.Run(t, append([]string{"plan", "--base", base}, flags...)...).Want(t, 0)
	}

	repo.Push(t, harness.Files{"policy.yaml": fmt.Sprintf(policy, "vault")})
	g.Expect(plan().Stdout).To(HavePrefix("This change takes protection away\n  protect.namespaces: prod-* is taken out"))
	g.Expect(plan("-o", "markdown").Stdout).To(HavePrefix(
		"<!-- turndown plan -->\n### turndown plan\n\n#### This change takes protection away\n\n- protect.namespaces: prod-\\* is taken out"))
	g.Expect(planOf(t, plan("-o", "json")).Lifted).To(HaveExactElements(HaveField("Before", "prod-*")))

	repo.Push(t, nil, "policy.yaml", "nights.yaml")
	g.Expect(plan().Want(t, 0, "nights: removed", "TurndownPolicy/default: leaves Git, but stays").Stdout).NotTo(ContainSubstring("takes protection"))
	plan("--allow-empty").Want(t, 0, "vault is taken out", "TurndownPolicy/default: pruned")
}
