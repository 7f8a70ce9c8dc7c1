// Package delivery knows who delivers an object from Git, and how Flux is told to leave one alone.
package delivery

import "k8s.io/apimachinery/pkg/types"

// Held, as the value of a controller's hold key, stops it from reverting an object.
const Held = "disabled"

// Controller is one of the Flux controllers that apply objects.
type Controller struct {
	Group string
	// HoldKey counts as a label or as an annotation.
	HoldKey string
}

// The controllers of Kustomizations and HelmReleases.
var (
	Kustomize = Controller{"kustomize.toolkit.fluxcd.io", "kustomize.toolkit.fluxcd.io/reconcile"}
	Helm      = Controller{"helm.toolkit.fluxcd.io", "helm.toolkit.fluxcd.io/driftDetection"}
)

// Manager names the Kustomization or HelmRelease that applies an object with these labels. The name is empty if none does.
func (c Controller) Manager(labels map[string]string) types.NamespacedName {
	return types.NamespacedName{Namespace: labels[c.Group+"/namespace"], Name: labels[c.Group+"/name"]}
}

// NeedsHold reports whether the controller applies an object and nobody has held it, given
// the object's labels and its annotation HoldKey. A hold that is not ours must outlast our sleep.
func (c Controller) NeedsHold(labels map[string]string, annotation string) bool {
	return c.Manager(labels).Name != "" && labels[c.HoldKey] != Held && annotation != Held
}
