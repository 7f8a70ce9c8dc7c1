package pools_test

import (
	"testing"

	realkarpenter "github.com/turndown-gitops/turndown/e2e/karpenter"
)

// needs grows under the build tag services.
var needs = realkarpenter.Network()

func TestMain(m *testing.M) {
	needs.Enter()
	m.Run()
}
