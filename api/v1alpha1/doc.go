// Package v1alpha1 holds turndown's three kinds. It is the project's only Go
// API; every other package serves the binary.
//
// Times and durations are strings here and are parsed by the validator, so one
// malformed object cannot stop a client from listing the others.
//
// +kubebuilder:object:generate=true
// +groupName=kubecost.com
package v1alpha1
