package ondemand

import (
	"testing"

	"github.com/turndown-gitops/turndown/e2e/harness"
)

// needs grows under the build tag services.
var needs harness.Network

func TestMain(m *testing.M) {
	needs.Enter()
	m.Run()
}
