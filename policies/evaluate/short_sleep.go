package evaluate

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate/demand"
	"github.com/turndown-gitops/turndown/policies/window"
)

const (
	// ReasonShortSleep is the verdict on a database that stays up because a stop would not be worth it.
	ReasonShortSleep decide.Reason = "ShortSleep"

	// longestCycle keeps one very slow stop or start from ruling out all later ones.
	longestCycle = time.Hour
	// mostEdgesAhead bounds the look for the next wake, as each edge costs a pass over all workloads.
	mostEdgesAhead = 10
)

// outlook judges how long a database's sleep would last. It keeps what the databases of one survey can share.
type outlook struct {
	*Survey
	ahead  map[time.Time]*demand.Demand
	spells map[*decide.Schedule]idleSpell
}

// idleSpell is the latest time at which use stopped keeping a schedule's workloads awake.
type idleSpell struct {
	since     time.Time
	idleAfter time.Duration
}

func (s *Survey) newOutlook() *outlook {
	return &outlook{Survey: s, ahead: map[time.Time]*demand.Demand{}}
}

// cycle is how long a database's last stop and start took together.
func cycle(status v1alpha1.DatabaseStatus) time.Duration {
	stop, _ := time.ParseDuration(status.LastStopDuration)
	start, _ := time.ParseDuration(status.LastStartDuration)
	return min(stop+start, longestCycle)
}

// wakesWithin reports whether a database is wanted awake again within its cycle. edge is when its verdict can first change.
func (o *outlook) wakesWithin(database Database, edge time.Time) bool {
	horizon := o.Time.Add(cycle(database.Status))
	for range mostEdgesAhead {
		if !edge.After(o.Time) || edge.After(horizon) {
			break
		}
		if o.ahead[edge] == nil {
			o.ahead[edge] = o.demandAt(edge)
		}
		verdict := o.databaseUnder(o.ahead[edge], database, edge)
		if !verdict.Asleep {
			return true
		}
		edge = verdict.Until
	}
	return false
}

// idleEnoughAt returns when the schedules' workloads will have been idle for the database's cycle, or zero. Nobody knows
// when the next request comes, so a spell has to show that it is a long one. idleAfter stands in for a cycle that is not known.
func (o *outlook) idleEnoughAt(status v1alpha1.DatabaseStatus, schedules []*decide.Schedule) (at time.Time) {
	if o.spells == nil {
		o.findSpells()
	}
	for _, schedule := range schedules {
		spell, found := o.spells[schedule]
		if !found {
			continue
		}
		wait := cycle(status)
		if status.LastStopDuration == "" || status.LastStartDuration == "" {
			wait = max(wait, min(spell.idleAfter, longestCycle))
		}
		at = window.Latest(at, spell.since.Add(wait))
	}
	return at
}

func (o *outlook) findSpells() {
	o.spells = map[*decide.Schedule]idleSpell{}
	for namespace, use := range o.World.Inputs.Use {
		if use.Last.IsZero() {
			continue
		}
		// A sleep that a person has asked for is not idle, and no request ends it.
		if verdict := o.World.Namespace(namespace, o.Time); verdict.Idle {
			idleAfter := o.World.IdleAfter(verdict.OnDemand)
			if since := use.Last.Add(idleAfter); o.Time.Sub(since) < longestCycle {
				o.noteSpell(idleSpell{since, idleAfter}, namespace, sets.New[string]())
			}
		}
	}
}

// noteSpell follows needs by namespace alone. To reach too far costs only some minutes of a database.
func (o *outlook) noteSpell(spell idleSpell, namespace string, seen sets.Set[string]) {
	seen.Insert(namespace)
	for _, schedule := range o.World.Reaching(namespace) {
		if known := o.spells[schedule]; spell.since.After(known.since) || spell.since.Equal(known.since) && spell.idleAfter > known.idleAfter {
			o.spells[schedule] = spell
		}
		for _, need := range schedule.Needs {
			if o.World.Allows(need) && !seen.Has(need.Namespace) {
				o.noteSpell(spell, need.Namespace, seen)
			}
		}
	}
}
