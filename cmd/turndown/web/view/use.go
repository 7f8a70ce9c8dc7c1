package view

import (
	"strings"

	"github.com/turndown-gitops/turndown/policies/decide"
)

const wakesOnUse = "Wakes when used"

// Use is what a namespace under onDemand knows of its use. IdleAfter is empty for any other.
type Use struct {
	Last                  Moment
	By, IdleAfter, WakeOn string
}

func (c *Cluster) use(r Reader, n *namespace) Use {
	var all []*decide.OnDemand
	for _, k := range n.verdictGroup {
		all = append(all, k.Plan.Verdict.OnDemands()...)
	}
	if len(all) == 0 {
		return Use{}
	}
	idleAfter := c.View.Config.IdleAfter(all[0])
	for _, own := range all {
		idleAfter = max(idleAfter, c.View.Config.IdleAfter(own))
	}
	known := c.View.Config.Inputs.Use[n.name]
	return Use{r.At(known.Last), plain(known.By), length(idleAfter), wakers(all...)}
}

func (c *Cluster) lastUse(r Reader, n *namespace) string {
	known := c.View.Config.Inputs.Use[n.name]
	return "there was " + plain(known.By) + " " + r.At(known.Last).Text
}

// wakers says what wakes a namespace: "a request or a deploy".
func wakers(all ...*decide.OnDemand) string {
	return "a " + strings.ToLower(strings.Join(decide.WakesOn(all...), " or a "))
}
