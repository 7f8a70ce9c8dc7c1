package cluster

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/turndown-gitops/turndown/e2e/tools"
)

// KeepRunning is an annotation that keeps a Job's pod running. As soon as the pod lacks it, it succeeds.
const KeepRunning = "example.com/keep-running"

// stages returns kwok's stages, of which the one that completes a Job's pod is made to heed KeepRunning.
func (c *Cluster) stages(ctx context.Context) ([]string, error) {
	stages, err := tools.KwokStages(ctx)
	for i, stage := range stages {
		if filepath.Base(stage) != "pod-complete.yaml" {
			continue
		}
		text, err := os.ReadFile(stage)
		if err != nil {
			return nil, err
		}
		const list = "    matchExpressions:\n"
		const unless = `    - {key: '.metadata.annotations["` + KeepRunning + `"]', operator: DoesNotExist}` + "\n"
		changed := strings.Replace(string(text), list, list+unless, 1)
		stages[i] = c.path(filepath.Base(stage))
		if err := os.WriteFile(stages[i], []byte(changed), 0o600); err != nil {
			return nil, err
		}
	}
	return stages, err
}
