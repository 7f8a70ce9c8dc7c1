package placement

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/robfig/cron/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// NodePool is what a NodePool of Karpenter's says about removing nodes. The zero value has Karpenter's defaults.
type NodePool struct {
	Name       string
	Replicas   *int64
	Disruption struct {
		ConsolidationPolicy, ConsolidateAfter string
		Budgets                               []poolBudget
	}
}

type poolBudget struct {
	Nodes, Schedule, Duration string
	Reasons                   []string
}

// NewNodePool trims a NodePool.
func NewNodePool(object *unstructured.Unstructured) (NodePool, bool) {
	pool := NodePool{Name: object.GetName()}
	spec, err := json.Marshal(object.Object["spec"])
	if err == nil {
		err = json.Unmarshal(spec, &pool)
	}
	return pool, err == nil
}

// forbids reports whether the budget allows no node to go for one of Karpenter's reasons, at a time.
func (b poolBudget) forbids(reason string, now time.Time) bool {
	if b.Nodes != "0" && b.Nodes != "0%" || b.Reasons != nil && !slices.Contains(b.Reasons, reason) {
		return false
	}
	schedule, err := cron.ParseStandard("TZ=UTC " + b.Schedule)
	if err != nil { // it has none, or one over which Karpenter too removes nothing
		return true
	}
	lasts, _ := time.ParseDuration(b.Duration) // the API server has validated it
	return !schedule.Next(now.Add(-lasts)).After(now)
}

func (p NodePool) minimum() int { return 0 }

func (p NodePool) keep(node Node, reason Reason, why, cure string) Keep {
	object := "NodePool/" + p.Name
	return Keep{Node: node.Name, Object: object, Reason: reason, Message: object + " " + why, Cure: cure}
}

func (p NodePool) keeps(c *Cluster, node Node, pods []*Pod, now time.Time) (keeps []Keep) {
	occupied, reason := slices.ContainsFunc(pods, func(pod *Pod) bool { return !pod.GoesWithNode() }), "Empty"
	if occupied {
		reason = "Underutilized"
	}
	settings := p.Disruption
	switch wait, _ := time.ParseDuration(settings.ConsolidateAfter); {
	case p.Replicas != nil:
		keeps = append(keeps, p.keep(node, ReasonPoolMinimum, fmt.Sprintf("is static, with replicas: %d", *p.Replicas), cureNamePool))
	case settings.ConsolidateAfter == "Never" || wait >= longWait:
		keeps = append(keeps, p.keep(node, ReasonScaleDownOff, "has consolidateAfter: "+settings.ConsolidateAfter,
			"set its consolidateAfter to some minutes, or "+cureNamePool))
	case slices.ContainsFunc(settings.Budgets, func(b poolBudget) bool { return b.forbids(reason, now) }):
		keeps = append(keeps, p.keep(node, ReasonPoolBudget, "has a disruption budget of 0 nodes at this hour",
			"let its budgets allow some nodes during the sleep"))
	case occupied && settings.ConsolidationPolicy == "WhenEmpty":
		keeps = append(keeps, p.keep(node, ReasonOnlyWhenEmpty, "removes only empty nodes",
			"set its consolidationPolicy to WhenEmptyOrUnderutilized"))
	}
	if node.Pinned == doNotDisrupt {
		keeps = append(keeps, node.pinnedKeep())
	}
	for _, pod := range pods {
		budget, forbids := c.forbidding(pod)
		switch asked := pod.terms().undisturbedFor; {
		case asked == forever || asked > 0 && now.Sub(pod.Created()) < asked:
			keeps = append(keeps, pod.keep(ReasonDoNotDisrupt, "has the annotation "+doNotDisrupt, cureAnnotation))
		case forbids && pod.Workload().Kind != nodeKind:
			keeps = append(keeps, budget.keep(pod))
		}
	}
	return keeps
}

func (p NodePool) pace(node Node) Keep {
	const why, cure = "has yet to remove nodes that nothing keeps: it ", "raise its budgets, or " + cureNamePool
	if wait, _ := time.ParseDuration(p.Disruption.ConsolidateAfter); wait > 0 {
		return p.keep(node, ReasonPace, why+"waits "+p.Disruption.ConsolidateAfter+", and then goes by its budgets",
			"shorten its consolidateAfter and "+cure)
	}
	return p.keep(node, ReasonPace, why+"goes by its budgets", cure)
}
