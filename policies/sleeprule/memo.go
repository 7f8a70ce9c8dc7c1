package sleeprule

import (
	"encoding/json"
	"maps"
	"slices"
)

const (
	memoAnnotation = "turndown.kubecost.com/memo"
	memoVersion    = 1
	// maxMemoSize is far above any that we write, and bounds what a forged one can cost.
	maxMemoSize = 16 << 10
)

// memo is what a sleep knows of an object's surroundings. It has an annotation of its own: a release that finds an
// unknown key in a record refuses to wake the object. It comes with the record, and goes with it or with our claim.
type memo struct {
	Version int `json:"version"`
	// TargetSize is the size that the object's target had.
	TargetSize *int32 `json:"targetSize,omitempty"`
	// Taken are the fields that our claim keeps from those who applied them.
	Taken []taken `json:"taken,omitempty"`
	// Kept are the values of the rule's kept fields.
	Kept map[Pointer]Value `json:"kept,omitempty"`
	// Flux is where a held object stands with its Kustomization.
	Flux fluxStanding `json:"flux,omitempty"`
}

// parseMemo takes what it cannot read for no memo at all, since no wake may depend on one.
func parseMemo(encoded string) memo {
	var m memo
	if encoded == "" || len(encoded) > maxMemoSize || json.Unmarshal([]byte(encoded), &m) != nil || m.Version != memoVersion {
		return memo{}
	}
	maps.DeleteFunc(m.Kept, func(_ Pointer, value Value) bool { return !keepable(value) })
	return m
}

// encode returns nothing for a memo that says nothing.
func (m memo) encode() string {
	if m.TargetSize == nil && len(m.Taken) == 0 && len(m.Kept) == 0 && m.Flux == "" {
		return ""
	}
	m.Version = memoVersion
	encoded, _ := json.Marshal(m) // it is plain data
	return string(encoded)
}

// noteSurroundings completes a step with its memo, and with the fields to hand back after it.
func (s *Step) noteSurroundings(want Want) {
	o := s.object
	if s.Action == Release || s.Action == None && s.Memory.taken == "" {
		return
	}
	s.taken = o.takenAfter(s.changes, parseMemo(s.Memory.taken).Taken, o.memo.Taken, s.taken)
	s.Memory.taken = memo{Taken: s.taken}.encode()
	// The memo outlasts a wake until the claim is dropped, so that a restart between the two writes loses no hand-back.
	if o.claims.entries > 0 {
		s.memo.Taken = s.taken
		if fromFlux := (taken{Manager: fluxManager, Field: s.Memory.FluxField}); s.Action == Wake && fromFlux.Field != "" &&
			!slices.Contains(s.taken, fromFlux) {
			s.memo.Taken = append(slices.Clone(s.taken), fromFlux)
		}
	}
	if s.record == nil {
		return
	}
	s.memo.Kept = o.keptValues()
	if o.Record != nil {
		s.memo.TargetSize = o.memo.TargetSize
	} else if o.Sizing.Lowers {
		s.memo.TargetSize = new(want.TargetSize)
	}
	if o.FluxWouldPrune() {
		s.memo.Flux = prunable
	}
}
