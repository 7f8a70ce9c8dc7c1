package sleeprule

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/lru"
	kjson "sigs.k8s.io/json"

	"github.com/turndown-gitops/turndown/policies/text"
)

const recordVersion = 1

// Record is the value of the saved annotation.
type Record struct {
	Version int `json:"version"`
	// Kind tells a record from the copy that a Deployment puts on its ReplicaSets.
	Kind string `json:"kind"`
	// Schedule is the one that started the sleep.
	Schedule string  `json:"schedule,omitempty"`
	Fields   []Saved `json:"fields"`
	Raises   Raises  `json:"raises,omitzero"`
	// SkipMissed makes the wake of a CronJob skip its missed run.
	SkipMissed bool `json:"skipMissed,omitempty"`
	// Unready marks an object that was not ready before it slept, so no wake waits for it.
	Unready bool `json:"unready,omitempty"`
}

// Saved is one changed field.
type Saved struct {
	Path Pointer `json:"path"`
	// Was is the value to restore. It is left out for a field that was absent.
	Was Value `json:"was,omitempty"`
	// Set is the value that we wrote. It is null for one of the rule's dropped fields.
	Set Value `json:"set"`
	// NewParents counts the objects around the field that were absent too.
	NewParents int `json:"newParents,omitempty"`
	// Flux is the field, this one or a parent, that our write took from kustomize-controller.
	Flux Pointer `json:"flux,omitempty"`
}

func (s Saved) dropped() bool { return s.Set == Absent && s.Was != Absent }

// Raises counts how often an object was raised during this sleep.
type Raises struct {
	Count int `json:"count"`
	// At is when the last raise was seen.
	At time.Time `json:"at"`
	// By is the field manager that made it.
	By string `json:"by,omitempty"`
	// Undone is true once the object is asleep again.
	Undone bool `json:"undone,omitempty"`
}

// SkipsMissedRun reports whether waking the object must first mark its missed run as done.
func (o *Object) SkipsMissedRun() bool {
	return o.Kind == CronJob && o.Record != nil && o.Record.SkipMissed && o.live(suspend[0].Path).value == suspend[0].Value
}

func (r *Record) saved(path Pointer) (Saved, bool) {
	if r != nil {
		for _, saved := range r.Fields {
			if saved.Path == path {
				return saved, true
			}
		}
	}
	return Saved{}, false
}

func (r *Record) equal(other *Record) bool {
	if r == nil || other == nil {
		return r == other
	}
	return slices.Equal(r.Fields, other.Fields) && r.Raises == other.Raises && r.SkipMissed == other.SkipMissed
}

func (r *Record) encode() string {
	encoded, _ := json.Marshal(r) // its Values are JSON already
	return string(encoded)
}

// recentRecords lets the many workloads that have the same record share one copy of it.
var recentRecords = lru.New(4096)

// maxShared keeps the cache small, whatever users put in the annotation.
const maxShared = 512

type recordKey struct {
	encoded string
	rule    *Rule
}

type parsedRecord struct {
	encoded string
	record  *Record
	err     error
}

func sharedRecord(encoded string, rule *Rule) parsedRecord {
	if known, ok := recentRecords.Get(recordKey{encoded, rule}); ok {
		return known.(parsedRecord)
	}
	parsed := parsedRecord{encoded: encoded}
	parsed.record, parsed.err = parseRecord(encoded, rule)
	if len(encoded) <= maxShared {
		recentRecords.Add(recordKey{encoded, rule}, parsed)
		return parsed
	}
	// These are only ever shown, and whoever may edit the object can make them as long as an annotation.
	const maxShown = 320
	if parsed.err != nil {
		parsed.err = errors.New(text.Cut(parsed.err.Error(), maxShown))
	} else if record := parsed.record; record != nil {
		record.Schedule, record.Raises.By = text.Cut(record.Schedule, maxShown), text.Cut(record.Raises.By, maxShown)
	}
	return parsed
}

// parseRecord reads a record and checks it against its rule, since anyone who
// can edit the object can edit the record. One copied from another kind is nil.
func parseRecord(encoded string, rule *Rule) (*Record, error) {
	record := &Record{}
	unknown, err := kjson.UnmarshalStrict([]byte(encoded), record)
	switch {
	case record.Version > recordVersion:
		return nil, fmt.Errorf("it has version %d, and this turndown reads up to %d: upgrade turndown", record.Version, recordVersion)
	case err != nil:
		return nil, err
	case len(unknown) > 0:
		return nil, unknown[0]
	case record.Version < 1 || record.Kind == "":
		return nil, errors.New("it has no version or no kind")
	case record.Kind != rule.Kind.String():
		return nil, nil
	case len(record.Fields) == 0:
		return nil, errors.New("it saves no field")
	}
	record.Raises.At = record.Raises.At.UTC()
	if _, err := record.Raises.At.MarshalJSON(); err != nil {
		return nil, fmt.Errorf("the time of its last raise could not be written back: %w", err)
	}
	allowed := slices.Concat(rule.Paths(), holdPaths)
	for _, saved := range record.Fields {
		index := slices.Index(allowed, saved.Path)
		if index < 0 {
			return nil, fmt.Errorf("it saves %q, which the rule for %s does not change, or saves it twice", saved.Path, rule.Kind.Kind)
		}
		allowed = slices.Delete(allowed, index, index+1)
		field, _ := rule.field(saved.Path)
		if rule.Optional {
			field.Mode = Fixed // the record may come from a policy's rule for the same field
		}
		if strings.HasPrefix(string(saved.Path), "/metadata/") && saved.Was != Absent && saved.Was[0] != '"' {
			return nil, fmt.Errorf("it saves a value for %s that is no string", saved.Path)
		}
		if !plausible(field, saved) && (!saved.dropped() || !slices.Contains(rule.Dropped, saved.Path)) {
			return nil, fmt.Errorf("no sleep could have saved these values for %s", saved.Path)
		}
	}
	return record, nil
}

func plausible(field Field, saved Saved) bool {
	if saved.Set == Absent || saved.Set == saved.Was ||
		saved.NewParents < 0 || saved.NewParents > len(saved.Path.keys())-2 ||
		saved.Flux != "" && !saved.Flux.Covers(saved.Path) {
		return false
	}
	if field.Mode == Size {
		was, wasOK := field.count(saved.Was)
		set, setOK := field.count(saved.Set)
		return wasOK && setOK && was > set
	}
	return true
}

// Adopt returns the saved annotation for an object that another tool put to
// sleep, where the rule's only field was the given value before. It returns
// nothing if there is nothing to restore.
func Adopt(rule *Rule, was Value) string {
	field := rule.Fields[0]
	saved := Saved{Path: field.Path, Was: was, Set: field.asleep(was, 0)}
	if !plausible(field, saved) {
		return ""
	}
	return (&Record{Version: recordVersion, Kind: rule.Kind.String(), Fields: []Saved{saved}}).encode()
}
