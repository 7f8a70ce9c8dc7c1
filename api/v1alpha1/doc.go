// Package v1alpha1 holds turndown's five kinds. Their fields are promised from
// release to release, and no Go name is.
//
// Times and durations are strings here and are parsed by the validator, so one
// malformed object cannot stop a client from listing the others.
//
// +kubebuilder:object:generate=true
// +groupName=kubecost.com
package v1alpha1
