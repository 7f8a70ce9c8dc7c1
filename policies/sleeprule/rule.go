// Package sleeprule answers how: which fields of a kind take which values during
// sleep, how their original values are saved, and what to write next.
package sleeprule

import (
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Rule says how one kind sleeps.
type Rule struct {
	Kind   schema.GroupKind
	Fields []Field
	// Retired fields belong to a policy's earlier rule. They are restored but never set.
	Retired []Pointer
	// Dropped fields cannot stay while the others have their sleeping values. They are saved and restored with those.
	Dropped []Pointer
	// Kept fields are not ours to change, but an operator loses them during a sleep.
	Kept []Pointer

	// Companions are the rules of the kinds that must be read before an object of this one sleeps.
	Companions []*Rule
	// Companion is set for such a kind. It has no fields, and never sleeps.
	Companion *Companion

	// Optional marks a built-in rule that is in force only while a schedule names its kind.
	Optional bool
	// FullNameOnly keeps the kind's plain name from selecting it.
	FullNameOnly bool

	// Atomic points to a parent of the fields that a server-side apply replaces as a whole.
	Atomic Pointer

	// Pods points to the pod template.
	Pods Pointer
	// ReadyPods points to a count that must reach WantedPods, or else the size.
	// Without it, the Ready condition counts, if there is one.
	ReadyPods, WantedPods Pointer
	// RunningPods point to counts that add up to the pods that exist.
	RunningPods []Pointer

	// Operated marks an operator's kind, whose pods may be those of the workloads behind it.
	Operated bool
	// Partial marks one whose size is that of only some of those workloads.
	Partial bool
	// Hint says where to look when those workloads do not follow.
	Hint string

	// DeletesVolumes points to a field that, when it is "Delete", makes scaling down destroy data.
	DeletesVolumes Pointer

	// Target points to a reference to another workload.
	Target Pointer
	// Follows makes the object sleep and wake with its target.
	Follows bool
	// TakesOver leaves the target to this object's controller.
	TakesOver bool
	// IdleAtZero marks a kind that needs no change when its target is at zero.
	IdleAtZero bool
}

// Field is one field that a rule changes.
type Field struct {
	Path Pointer
	Mode Mode
	// Value is what a Fixed field is set to, and what an absent Size field means.
	Value Value
}

// Mode says how a field gets its value during sleep.
type Mode int

const (
	// Fixed takes the rule's value.
	Fixed Mode = iota
	// Size is lowered to the schedule's size, and never raised.
	Size
	// SizeText takes the schedule's size as a string, unless someone has set it already.
	SizeText
	// IfPresent takes the rule's value, unless the object does without the field.
	IfPresent
	// IfBalancer takes the rule's value in place of LoadBalancer, and of nothing else.
	IfBalancer
)

// count reads a Size field.
func (f Field) count(value Value) (int64, bool) {
	if value == Absent {
		value = f.Value
	}
	n, err := strconv.ParseInt(string(value), 10, 32)
	return n, err == nil && n >= 0
}

// asleep returns the value during sleep of a field whose value is awake otherwise.
func (f Field) asleep(awake Value, size int32) Value {
	switch f.Mode {
	case Size:
		if n, ok := f.count(awake); ok && n > int64(size) {
			return number(int64(size))
		}
		return awake
	case SizeText:
		if awake == Absent {
			return valueOf(strconv.Itoa(int(size)))
		}
		return awake
	case IfPresent:
		if awake == Absent {
			return Absent
		}
	case IfBalancer:
		if awake != loadBalancer {
			return awake
		}
	}
	return f.Value
}

// exceeds reports whether live is more awake than the sleeping value.
func (f Field) exceeds(live, asleep Value) bool {
	if f.Mode != Size {
		return live != asleep
	}
	have, _ := f.count(live)
	want, _ := f.count(asleep)
	return have > want
}

// Paths lists the fields that the rule may restore.
func (r *Rule) Paths() []Pointer {
	paths := slices.Concat(r.Retired, r.Dropped)
	for _, field := range r.Fields {
		paths = append(paths, field.Path)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func (r *Rule) field(path Pointer) (Field, bool) {
	for _, field := range r.Fields {
		if field.Path == path {
			return field, true
		}
	}
	return Field{Path: path}, false
}

// sizeField returns the field that counts the kind's pods.
func (r *Rule) sizeField() (Field, bool) {
	if len(r.Fields) == 1 && r.Fields[0].Mode == Size {
		return r.Fields[0], true
	}
	return Field{}, false
}
