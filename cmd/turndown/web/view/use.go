package view

import (
	"strings"

	"github.com/turndown-gitops/turndown/policies/decide"
)

const wakesOnUse = "Wakes when it is used"

// Use is what a namespace under onDemand knows of its use. IdleAfter is empty for any other.
type Use struct {
	Last                  Moment
	By, IdleAfter, WakeOn string
}

func (c *Cluster) use(r Reader, n *namespace) Use {
	var all []*decide.OnDemand
	for _, k := range n.Groups {
		all = append(all, k.Plan.Verdict.OnDemands()...)
	}
	if len(all) == 0 {
		return Use{}
	}
	idleAfter := c.View.Config.IdleAfter(all[0])
	for _, own := range all {
		idleAfter = max(idleAfter, c.View.Config.IdleAfter(own))
	}
	known := c.View.Config.Inputs.Use[n.Namespace]
	return Use{r.At(known.Last), plain(known.By), Length(idleAfter), wakers(all...)}
}

// wakers says what wakes a namespace: "a visit or a new version".
func wakers(all ...*decide.OnDemand) string {
	inWords := strings.NewReplacer("Request", "a visit", "Deploy", "a new version")
	return inWords.Replace(strings.Join(decide.WakesOn(all...), " or "))
}
