package sleeprule

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// contestedAt is the raise at which we stop fighting over an object.
const contestedAt = 3

// Want is what the schedules ask of one object.
type Want struct {
	Asleep bool
	// Scheduled is true if a schedule selects the object.
	Scheduled bool
	// Blocked forbids starting a sleep. What sleeps already stays asleep.
	Blocked bool

	Schedule   string
	Size       int32
	SkipMissed bool
	// Since is when this sleep began.
	Since       time.Time
	GracePeriod GracePeriod

	// Delegated leaves the size to another controller: a sleep only saves it, and a wake never lowers it.
	Delegated bool
	// Owed is the size that an object had before another controller lowered it on our account.
	Owed int64
	// TargetSize is the size that a wake must give the object's target.
	TargetSize int32
	// Restoring is true while a restore may need the sizes that it has set.
	Restoring bool
}

// GracePeriod says how long what is created or raised in mid-sleep may run.
type GracePeriod interface {
	// RunsUntil returns when something that started at t sleeps, or zero for never.
	RunsUntil(t time.Time) time.Time
	// CountsRaises is false where raising is the normal way to wake.
	CountsRaises(now time.Time) bool
}

// Next returns the one write that brings an object nearer to what is wanted.
func Next(o *Object, want Want, memory Memory, now time.Time) Step {
	step := Step{object: o, Memory: memory, plannedAt: now}
	if o.Deleting || o.RecordErr != nil {
		return step
	}
	step.object = o.withLostRecord(memory.saved)
	switch {
	case step.object.LeftFlux():
		return Step{object: o, State: Asleep}
	case step.object.exposed(want):
		step.planCloseUp(want, now)
	case memory.givesUp && step.object.Record != nil:
		step.planGiveUp(want)
	case step.object.shrunk() && !want.Restoring:
		step.planRegrow()
	case step.planOwed(want):
	case !want.Asleep:
		step.planWake(want)
	case want.Delegated:
		step.planSave(want)
	default:
		step.planSleep(want, now)
	}
	step.Memory.saved = step.object.saved
	if step.record == nil {
		step.Memory.saved = ""
	} else if step.object != o && step.Action != Sleep {
		step.Action = Note
	}
	step.noteSurroundings(want)
	return step
}

// withLostRecord gives back the record of an object that lost it and still
// sleeps. `kubectl rollout undo`, for one, replaces all annotations and leaves the size.
// A Service that was replaced without its class gets it back too.
func (o *Object) withLostRecord(saved string) *Object {
	if o.Record != nil || saved == "" {
		return o
	}
	record, _ := parseRecord(saved, o.Rule)
	if record == nil {
		return o
	}
	healed := *o
	healed.Record, healed.saved = record, saved
	if o.live(record.Fields[0].Path).value != record.Fields[0].Set && !healed.exposed(Want{}) {
		return o
	}
	return &healed
}

func (s *Step) planWake(want Want) {
	o := s.object
	s.Memory = Memory{
		SeenAwake: want.Scheduled, Recovering: s.Memory.Recovering && !o.Ready, FluxField: s.Memory.FluxField, taken: s.Memory.taken,
	}
	if o.Record == nil {
		if len(o.claims.ours) > 0 {
			s.Action = Release
		} else {
			s.Memory.FluxField = ""
		}
		return
	}
	s.Action, s.State = Wake, Asleep
	s.Memory.Recovering = !o.Record.Unready
	for _, saved := range o.Record.Fields {
		field, _ := o.Rule.field(saved.Path)
		restores := o.awake(field) == saved.Was
		if want.Delegated && field.Mode == Size {
			restores = field.exceeds(saved.Was, o.live(saved.Path).value)
		}
		if restores && !saved.dropped() {
			s.changes = append(s.changes, o.restore(saved))
		}
		// Flux has the field itself, or else an atomic parent that outlasts it.
		if saved.Flux != "" && (saved.Was != Absent || saved.Flux != saved.Path) {
			s.Memory.FluxField = saved.Flux
			s.taken = append(s.taken, taken{Manager: fluxManager, Field: saved.Flux})
		}
	}
	s.restoreDropped()
}

// difference is how an object differs from its sleeping values.
type difference struct {
	fields  []Saved
	changes []change
	// rest and live are the sleeping and the present values, in a form to compare.
	rest, live string
	tooAwake   bool
	// raised is true if a field that we had set is above its sleeping value again.
	raised bool
	by     string
}

func (o *Object) compare(size int32) difference {
	var d difference
	var rest, present strings.Builder
	for _, field := range o.Rule.Fields {
		live, awake := o.live(field.Path), o.awake(field)
		asleep := field.asleep(awake, size)
		if o.finished || o.Rule.IdleAtZero && size == 0 {
			asleep = awake
		}
		saved, wasSaved := o.Record.saved(field.Path)
		untouched := wasSaved && live.value == saved.Set
		if !wasSaved {
			saved = Saved{Path: field.Path, NewParents: live.missingParents}
		}
		if live.flux != "" {
			saved.Flux = live.flux
		}
		saved.Was, saved.Set = awake, asleep
		if asleep != awake {
			d.fields = append(d.fields, saved)
		}
		exceeds := field.exceeds(live.value, asleep)
		if exceeds {
			d.tooAwake, d.by = true, live.manager
			d.raised = d.raised || wasSaved && !untouched
		}
		switch {
		case !exceeds && (!untouched || live.value == asleep):
			asleep = live.value
		case asleep == awake:
			d.changes = append(d.changes, o.restore(saved))
		default:
			d.changes = append(d.changes, change{field.Path, asleep})
		}
		rest.WriteString(string(asleep) + ",")
		present.WriteString(string(live.value) + ",")
	}
	d.rest, d.live = rest.String(), present.String()
	o.keepDropped(&d)
	o.keepOtherFields(&d)
	return d
}

// keepOtherFields carries holds and retired fields along until the wake, or
// restores them if nothing else is left to save.
func (o *Object) keepOtherFields(d *difference) {
	if o.Record == nil {
		return
	}
	others := slices.DeleteFunc(slices.Clone(o.Record.Fields), func(saved Saved) bool {
		_, current := o.Rule.field(saved.Path)
		return current || saved.dropped() || o.live(saved.Path).value != saved.Set
	})
	if len(d.fields) > 0 {
		d.fields = append(d.fields, others...)
		return
	}
	for _, saved := range others {
		d.changes = append(d.changes, o.restore(saved))
	}
}

func (s *Step) planSleep(want Want, now time.Time) {
	o := s.object
	d := o.compare(want.Size)
	// The version that a sleep was written on is no raise: the result has just not been seen yet.
	unseen := s.Memory.sleptOn != "" && s.Memory.sleptOn == o.ResourceVersion
	if o.Record == nil && s.Memory.rest != "" && !unseen {
		d.raised = d.tooAwake && d.live != s.Memory.rest
	}
	s.Raises = s.countRaises(d, want, now)
	s.Memory.Recovering = false

	switch {
	case !d.tooAwake:
		s.State = Asleep
	case d.raised && s.Raises.Count >= contestedAt:
		s.State = Contested
	case d.raised:
		s.reprieve(want.GracePeriod.RunsUntil(s.Raises.At), now)
	case o.Record == nil && !s.Memory.SeenAwake && !o.Created.Before(want.Since):
		s.reprieve(want.GracePeriod.RunsUntil(o.Created), now)
	}

	if s.State == Asleep || s.State == Awake && !want.Blocked {
		s.changes = d.changes
		s.Raises.Undone = s.Raises.Count > 0
		s.Memory.rest = d.rest
		if len(d.changes) > 0 {
			s.Memory.sleptOn = o.ResourceVersion
		}
	}
	s.Memory.raises = s.Raises
	if len(d.fields) > 0 && (o.Record != nil || len(s.changes) > 0) {
		s.record = s.newRecord(d.fields, want)
	}
	s.chooseSleepAction()
}

func (s *Step) chooseSleepAction() {
	switch o := s.object; {
	case len(s.changes) > 0:
		s.Action = Sleep
	case !s.record.equal(o.Record), o.Record != nil && !maps.Equal(o.keptValues(), o.memo.Kept):
		s.Action = Note
	case len(o.claims.ours) > 0 && (o.claims.obstructs || o.Record == nil):
		s.Action = Release
	}
}

func (s *Step) countRaises(d difference, want Want, now time.Time) Raises {
	raises := s.Memory.raises
	if s.object.Record != nil {
		raises = s.object.Record.Raises
	}
	if raises.At.Before(want.Since.Add(-time.Second)) {
		raises = Raises{} // from an earlier sleep, whose wake nobody was there for
	}
	if !d.raised || raises.Count > 0 && !raises.Undone {
		return raises
	}
	if !want.GracePeriod.CountsRaises(now) {
		raises.Count = 0
	}
	return Raises{Count: raises.Count + 1, At: now.UTC().Truncate(time.Millisecond), By: d.by}
}

func (s *Step) reprieve(until, now time.Time) {
	if until.IsZero() || now.Before(until) {
		s.State, s.Until = Reprieved, until
	}
}

func (s *Step) newRecord(fields []Saved, want Want) *Record {
	o := s.object
	record := Record{Version: recordVersion, Kind: o.Kind.String(), Schedule: want.Schedule, Unready: !o.Ready}
	if o.Record != nil {
		record = *o.Record
	}
	record.Fields, record.Raises, record.SkipMissed = fields, s.Raises, want.SkipMissed && o.Kind == CronJob
	return &record
}
