package sleeprule

import "k8s.io/apimachinery/pkg/labels"

// rolloutPhases hold the labels that Argo Rollouts gives its pods for as long as they play that part.
var rolloutPhases = []Pointer{
	"/spec/strategy/canary/stableMetadata/labels", "/spec/strategy/canary/canaryMetadata/labels",
	"/spec/strategy/blueGreen/activeMetadata/labels", "/spec/strategy/blueGreen/previewMetadata/labels",
}

func phaseLabels(rule *Rule, whole content) (sets []labels.Set) {
	if rule.Kind != rollout {
		return nil
	}
	for _, path := range rolloutPhases {
		if set := whole.at(path).labels(); len(set) > 0 {
			sets = append(sets, set)
		}
	}
	return sets
}
