//go:build services

package argocd

import (
	"testing"

	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

func TestMain(m *testing.M) {
	harness.Network{
		Programs: []tools.Program{tools.ArgoCD, tools.Redis, tools.Helm, tools.Kustomize},
		CRDs:     []harness.CRD{harness.ArgoApplication, harness.ArgoProject},
	}.Enter()
	m.Run()
}
