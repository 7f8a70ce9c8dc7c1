package inspect

import (
	"maps"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/window"
)

// Use is what last used a namespace under onDemand.
type Use struct {
	Namespace string `json:"namespace"`
	// Last is absent if no use is on record. From IdleAt on, that use keeps nothing awake.
	Last    time.Time `json:"last,omitzero"`
	By      string    `json:"by,omitempty"`
	IdleAt  time.Time `json:"idleAt,omitzero"`
	WakesOn []string  `json:"wakesOn"`
}

func (view View) useOf(namespace string, onDemands []*decide.OnDemand) *Use {
	if len(onDemands) == 0 {
		return nil
	}
	known := view.Config.Inputs.Use[namespace]
	use := &Use{Namespace: namespace, Last: known.Last, By: known.ByWhom(), WakesOn: decide.WakesOn(onDemands...)}
	for _, own := range onDemands {
		if !known.Last.IsZero() {
			use.IdleAt = window.Latest(use.IdleAt, known.Last.Add(view.Config.IdleAfter(own)))
		}
	}
	return use
}

func (view View) uses(wanted func(namespace string) bool) (uses []Use) {
	all := view.OnDemand()
	for _, namespace := range slices.Sorted(maps.Keys(all)) {
		var onDemands []*decide.OnDemand
		for _, w := range all[namespace] {
			onDemands = append(onDemands, w.OnDemands...)
		}
		if wanted(namespace) {
			uses = append(uses, *view.useOf(namespace, onDemands))
		}
	}
	return uses
}
