package sleeprule

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/policies/delivery"
)

// Hold is the annotation that stops one of Flux's controllers from reverting an object.
type Hold struct {
	// Manager is the Kustomization or HelmRelease that applies the object.
	Manager types.NamespacedName
	// Helm is true for a HelmRelease.
	Helm bool
	// Paths are the fields that it would revert.
	Paths []Pointer
	// Prunes is true if, but for the hold, the Kustomization would delete the object once Git removed it.
	Prunes bool
}

// fluxStanding is what a memo says of an object's place in a Kustomization that prunes.
type fluxStanding string

const (
	// prunable was in the inventory when it was held.
	prunable fluxStanding = "prunable"
	// removed has left it since.
	removed fluxStanding = "removed"
)

const held Value = `"` + delivery.Held + `"`

var (
	kustomizeHold = annotation(delivery.Kustomize.HoldKey)
	helmHold      = annotation(delivery.Helm.HoldKey)
	holdPaths     = []Pointer{kustomizeHold, helmHold}
)

func (h Hold) path() Pointer {
	if h.Helm {
		return helmHold
	}
	return kustomizeHold
}

// HeldFrom returns the Kustomization that we hold the object from.
func (o *Object) HeldFrom() (types.NamespacedName, bool) {
	_, ok := o.Record.saved(kustomizeHold)
	return delivery.Kustomize.Manager(o.Labels), ok
}

// Holds lists the holds that a sleep needs, unless Flux's own settings make
// them needless. An object that is paused already needs none, and so keeps its pause.
func (s Step) Holds() []Hold {
	if s.record == nil {
		return nil
	}
	o := s.object
	kustomize := Hold{Manager: delivery.Kustomize.Manager(o.Labels)}
	helm := Hold{Manager: delivery.Helm.Manager(o.Labels), Helm: true}
	for _, saved := range s.record.Fields {
		if saved.Flux != "" {
			kustomize.Paths = append(kustomize.Paths, saved.Path)
		}
		// A key that we add to an atomic map is drift too, if the chart has the map.
		inAtomic := o.live(saved.Path).whole || o.Rule.Atomic != "" && saved.NewParents == 0
		if (saved.Was != Absent || inAtomic) && !slices.Contains(holdPaths, saved.Path) {
			helm.Paths = append(helm.Paths, saved.Path)
		}
	}
	var holds []Hold
	for controller, hold := range map[delivery.Controller]Hold{delivery.Kustomize: kustomize, delivery.Helm: helm} {
		if len(hold.Paths) > 0 && controller.NeedsHold(o.Labels, strings.Trim(string(o.live(hold.path()).value), `"`)) {
			holds = append(holds, hold)
		}
	}
	return holds
}

// WithHold adds a hold to a sleep's write and to its record.
func (s Step) WithHold(hold Hold) Step {
	record := *s.record
	record.Fields = slices.DeleteFunc(slices.Clone(record.Fields), func(saved Saved) bool { return saved.Path == hold.path() })
	record.Fields = append(record.Fields, Saved{Path: hold.path(), Was: s.object.live(hold.path()).value, Set: held})
	s.record = &record
	if hold.Prunes {
		s.memo.Flux = prunable
	}
	s.changes = append(slices.Clone(s.changes), change{hold.path(), held})
	return s
}

// FluxWouldPrune reports whether only our hold keeps Flux from deleting the object once Git removes it.
func (o *Object) FluxWouldPrune() bool {
	_, held := o.Record.saved(kustomizeHold)
	return held && len(o.Record.Fields) > 1 && o.memo.Flux == prunable
}

// LeftFlux reports whether an object is left asleep because Git has removed it. Any raise ends that.
func (o *Object) LeftFlux() bool { return o.memo.Flux == removed && o.Sleeps() }

// LeaveAsleep is the step that takes the place of the wake of an object that Git has removed.
// It lifts the hold, so that Flux raises the object if it ever applies it again.
func (o *Object) LeaveAsleep() Step {
	step, record := Step{Action: Note, State: Asleep, object: o, memo: o.memo}, *o.Record
	if hold, _ := record.saved(kustomizeHold); o.live(kustomizeHold).value == hold.Set {
		step.changes = []change{o.restore(hold)}
	}
	record.Fields = slices.DeleteFunc(slices.Clone(record.Fields), func(saved Saved) bool { return saved.Path == kustomizeHold })
	step.record, step.memo.Flux = &record, removed
	return step
}
