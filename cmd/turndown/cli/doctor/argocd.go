package doctor

import (
	"context"

	"github.com/turndown-gitops/turndown/cmd/turndown/cli/argocd"
)

// argoCD checks the settings without which Argo CD wakes what sleeps.
func (e *exam) argoCD(ctx context.Context) ([]Result, error) {
	install, err := argocd.Read(ctx, e.Client)
	if err != nil {
		return nil, err
	}
	if install.Applications() == 0 {
		return []Result{{Status: Skipped, Message: "this cluster has no Applications"}}, nil
	}
	scheduled, err := e.scheduled()
	if err != nil {
		return nil, err
	}
	var results []Result
	for _, finding := range install.Check(scheduled) {
		result := Result{Status: Warning, Message: finding.Message, Cure: finding.Cure}
		if finding.Wakes {
			result.Status = Failure
		}
		results = append(results, result)
	}
	return orOK(results, "none of %d Applications would wake a scheduled workload", install.Applications()), nil
}
