package validate

import (
	"testing"

	"github.com/turndown-gitops/turndown/sync/render/kustomize"
)

func TestMain(m *testing.M) {
	kustomize.ServeIfChild()
	m.Run()
}
