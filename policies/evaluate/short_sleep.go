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

	// maxCycle keeps one very slow stop or start from ruling out all later ones.
	maxCycle = time.Hour
	// maxEdgesAhead bounds the look for the next wake, as each edge costs a pass over all workloads.
	maxEdgesAhead = 10
)

// outlook judges how long a database's sleep would last. It keeps what the databases of one evaluation can share.
type outlook struct {
	*Evaluation
	ahead  map[time.Time]*demand.Demand
	spells map[*decide.Schedule]idleSpell
}

// idleSpell is the latest time at which use stopped keeping a schedule's workloads awake.
type idleSpell struct {
	since     time.Time
	idleAfter time.Duration
}

func (e *Evaluation) newOutlook() *outlook {
	return &outlook{Evaluation: e, ahead: map[time.Time]*demand.Demand{}}
}

// cycle is how long a database's last stop and start took together.
func cycle(status v1alpha1.DatabaseStatus) time.Duration {
	stop, _ := time.ParseDuration(status.LastStopDuration)
	start, _ := time.ParseDuration(status.LastStartDuration)
	return min(stop+start, maxCycle)
}

// wakesWithin reports whether a database is wanted awake again within its cycle. edge is when its verdict can first change.
func (o *outlook) wakesWithin(database Database, edge time.Time) bool {
	horizon := o.Time.Add(cycle(database.Status))
	for range maxEdgesAhead {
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
			wait = max(wait, min(spell.idleAfter, maxCycle))
		}
		at = window.Latest(at, spell.since.Add(wait))
	}
	return at
}

func (o *outlook) findSpells() {
	o.spells = map[*decide.Schedule]idleSpell{}
	for namespace, use := range o.Config.Inputs.Use {
		if use.Last.IsZero() {
			continue
		}
		// A sleep that a person has asked for is not idle, and no request ends it.
		if verdict := o.Config.Namespace(namespace, o.Time); verdict.Idle {
			idleAfter := o.Config.IdleAfter(verdict.OnDemand)
			if since := use.Last.Add(idleAfter); o.Time.Sub(since) < maxCycle {
				o.noteSpell(idleSpell{since, idleAfter}, namespace, sets.New[string]())
			}
		}
	}
}

// noteSpell follows needs by namespace alone. To reach too far costs only some minutes of a database.
func (o *outlook) noteSpell(spell idleSpell, namespace string, seen sets.Set[string]) {
	seen.Insert(namespace)
	for _, schedule := range o.Config.Reaching(namespace) {
		if known := o.spells[schedule]; spell.since.After(known.since) || spell.since.Equal(known.since) && spell.idleAfter > known.idleAfter {
			o.spells[schedule] = spell
		}
		for _, need := range schedule.Needs {
			if o.Config.Allows(need) && !seen.Has(need.Namespace) {
				o.noteSpell(spell, need.Namespace, seen)
			}
		}
	}
}
