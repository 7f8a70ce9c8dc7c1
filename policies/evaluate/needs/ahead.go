package needs

import (
	"time"

	"github.com/turndown-gitops/turndown/policies/decide"
)

// verdictOn returns a class's own verdict at t, and when that can next change. It follows a dear class for only
// a few changes and takes the last to hold, so that one team's dense hours do not use up everyone's look ahead.
func (g *Graph) verdictOn(class *Class, t time.Time) (decide.Verdict, time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	changes := g.changes[class]
	if len(changes) == 0 || t.Before(g.now) {
		verdict := g.own(class.sample.Object, t)
		if t.Equal(g.now) && verdict.IsDear() {
			g.changes[class] = []decide.Verdict{verdict}
		}
		return verdict, verdict.SteadyUntil()
	}
	for i := 0; ; i++ {
		verdict := changes[i]
		until := verdict.SteadyUntil()
		switch {
		case i == verdict.EdgesInSight():
			return verdict, time.Time{}
		case until.IsZero() || t.Before(until):
			return verdict, until
		case i == len(changes)-1:
			changes = append(changes, g.own(class.sample.Object, until))
			g.changes[class] = changes
		}
	}
}
