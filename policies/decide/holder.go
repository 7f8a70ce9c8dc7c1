package decide

import (
	"cmp"
	"strings"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/text"
)

// Holder is the person or job that an override belongs to, or nothing if it does not say.
func Holder(o *v1alpha1.TurndownOverride) string {
	return HolderName(cmp.Or(o.Annotations[v1alpha1.HolderAnnotation], o.Spec.By))
}

// HolderName is a name as holders are shown and compared. It survives a terminal and a browser's form.
func HolderName(name string) string { return text.Plain(text.Cut(name, v1alpha1.MaxHolderLength)) }

// MadeByJob reports whether an override was made for a command to run under, or by a ServiceAccount.
func MadeByJob(o *v1alpha1.TurndownOverride) bool {
	return o.Annotations[v1alpha1.JobAnnotation] != "" || strings.HasPrefix(o.Spec.By, "system:serviceaccount:")
}
