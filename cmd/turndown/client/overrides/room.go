package overrides

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/policies/decide"
)

// checkRoom refuses an override that the controller would, given the others of its namespace.
func (r Request) checkRoom(wanted *v1alpha1.TurndownOverride, earlier []*v1alpha1.TurndownOverride, view inspect.View) error {
	newest := wanted.DeepCopy()
	newest.CreationTimestamp = metav1.NewTime(time.Now().AddDate(1, 0, 0)) // whatever the server's clock says
	all := append(slices.DeleteFunc(slices.Clone(earlier), r.replaces), newest)
	if refusal := decide.RefusedOverrides(all, view.Config.Inputs.SystemNamespace)[newest]; refusal != nil && r.Scope.Schedule == "" {
		return &Refusal{RefusedNoRoom, "namespace " + r.Scope.Namespace, refusal.Detail}
	}
	return nil
}
