// Package inputs lets another program read what verdicts depend on: our kinds,
// Namespaces, and what the API server needs in order to accept a wake.
package inputs

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/reconcile/engine"
)

// Watcher keeps a Config current.
type Watcher engine.Watcher

// New returns a watcher that is empty until it starts. podNamespace may be empty.
func New(config *rest.Config, systemNamespace, podNamespace string) *Watcher {
	return (*Watcher)(engine.NewWatcher(config, systemNamespace, podNamespace))
}

// Start watches until ctx ends.
func (w *Watcher) Start(ctx context.Context) error { return (*engine.Watcher)(w).Start(ctx) }

// Listed reports whether the schedules have been listed, and whether every other input has been too, or has been refused.
func (w *Watcher) Listed() (schedules, all bool) { return (*engine.Watcher)(w).Listed() }

// Config returns the latest inputs, compiled.
func (w *Watcher) Config() *decide.Config { return (*engine.Watcher)(w).Config() }

// Guarded reports whether a webhook or an admission policy could refuse an update of the resource.
func (w *Watcher) Guarded(resource schema.GroupResource) bool {
	return (*engine.Watcher)(w).Guarded(resource)
}

// Read lists the inputs once. Only the schedules must be readable: Unknown names another input that is not.
func Read(ctx context.Context, config *rest.Config, systemNamespace string) (decide.Inputs, error) {
	return engine.ReadInputs(ctx, config, systemNamespace)
}
