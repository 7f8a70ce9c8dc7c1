package sleeprule

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

// Action is the write that an object needs next.
type Action int

const (
	// None needs no write.
	None Action = iota
	// Wake restores the saved values and removes the record.
	Wake
	// Sleep sets the sleeping values, together with the record.
	Sleep
	// Note updates the record, and puts right what others have broken in mid-sleep.
	Note
	// Release drops our claim on the object's fields.
	Release
)

// State is where an object stands before that write.
type State int

const (
	// Awake is at its owner's values.
	Awake State = iota
	// Asleep is at its sleeping values.
	Asleep
	// Reprieved was created or raised in mid-sleep, and runs for a while.
	Reprieved
	// Contested was raised too often, and is left alone for this sleep.
	Contested
)

// Step is what to do next with one object.
type Step struct {
	Action Action
	State  State
	// Memory is what to remember once the action is done.
	Memory Memory
	// Until is when a reprieve ends, or zero.
	Until time.Time
	// Raises are those of this sleep.
	Raises Raises

	object  *Object
	record  *Record
	memo    memo
	changes []change
	taken   []taken
	// nodePorts are those that the wake of a Service asks for.
	nodePorts []nodePort
	plannedAt time.Time
}

// Memory is what a running controller has seen of an object. It refines
// decisions, and no wake depends on it.
type Memory struct {
	// SeenAwake is true if the object existed while its schedule wanted it awake.
	SeenAwake bool
	// Recovering is true from the wake of an object that was ready before, until it is ready again.
	Recovering bool
	// FluxField is to be handed back to kustomize-controller with our claim.
	FluxField Pointer

	// taken has, in the form of a memo, the fields to hand back to others with our claim.
	taken string
	// saved is the record as last seen, in case something strips it.
	saved string
	// rest holds the values at which the object last slept. It and raises let us see
	// the raise of an object that has no record: it was at zero anyway, or was replaced whole.
	rest   string
	raises Raises
	// sleptOn is the version of the object that the last sleep changed.
	sleptOn string
	// givesUp is true for a contested Service that had to be released once more, until it is woken.
	givesUp bool
}

type change struct {
	path  Pointer
	value Value
}

// Patch is the step's merge patch, for the object at the given version only. A Release has a patch of its own.
func (s Step) Patch(resourceVersion string) []byte {
	saved := Absent
	if s.record != nil {
		saved = valueOf(s.record.encode())
	}
	changes := s.changes
	if len(s.nodePorts) > 0 {
		changes = append(slices.Clone(changes), change{servicePorts, s.object.withNodePorts(s.nodePorts)})
	}
	return mergePatch(resourceVersion, slices.Concat(changes, s.memoChanges()), saved)
}

// TrialPatch is the wake that would follow this sleep, for a dry run.
func (s Step) TrialPatch() []byte {
	var changes []change
	if s.record != nil {
		for _, saved := range s.record.Fields {
			if !saved.dropped() {
				changes = append(changes, s.object.restore(saved))
			}
		}
	}
	return mergePatch(s.object.ResourceVersion, changes, Absent)
}

func mergePatch(resourceVersion string, changes []change, saved Value) []byte {
	patch := map[string]any{}
	set := func(path Pointer, value Value) {
		parent, keys := patch, path.keys()
		for _, key := range keys[:len(keys)-1] {
			if _, removed := parent[key].(Value); removed {
				return
			}
			if parent[key] == nil {
				parent[key] = map[string]any{}
			}
			parent = parent[key].(map[string]any)
		}
		parent[keys[len(keys)-1]] = value
	}
	for _, c := range changes {
		set(c.path, c.value)
	}
	set(annotation(v1alpha1.SavedAnnotation), saved)
	set("/metadata/resourceVersion", valueOf(resourceVersion))
	encoded, _ := json.Marshal(patch) // its Values are JSON already
	return encoded
}

// restore returns the change that puts a saved field back, and removes the
// parents that only it needed.
func (o *Object) restore(saved Saved) change {
	live := o.live(saved.Path)
	keys := saved.Path.keys()
	if saved.Was == Absent {
		keys = keys[:len(keys)-min(saved.NewParents, live.loneParents+live.missingParents)]
	}
	return change{pointerTo(keys...), saved.Was}
}
