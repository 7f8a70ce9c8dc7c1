package sleeprule

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	awsBalancer   = "service.beta.kubernetes.io/aws-load-balancer-"
	azureBalancer = "service.beta.kubernetes.io/azure-"
)

// azurePins name an address that must exist already.
var azurePins = []string{"load-balancer-ipv4", "load-balancer-ipv6", "pip-name", "pip-name-ipv6"}

// releaseRisk says why the cloud would not let go of a load balancer cleanly, or not bring it back.
func releaseRisk(spec content, annotations map[string]string) string {
	switch pin := pinnedBy(spec, annotations); {
	case strings.EqualFold(strings.TrimSpace(annotations[azureBalancer+"pls-create"]), "true"):
		return "Azure would delete its Private Link service and every connection to that"
	case protectedFromDeletion(annotations[awsBalancer+"attributes"]):
		return "its load balancer has deletion protection, so it would stay without its node ports"
	case claimedByAnnotations(annotations) && !NLBAnnotations.waivedIn(annotations):
		return "the AWS Load Balancer Controller goes by its annotation aws-load-balancer-type, and would keep the load balancer " +
			"without its source ranges: if the feature gate ServiceTypeLoadBalancerOnly is on, " + NLBAnnotations.Waiver()
	case pin != "" && !PinnedAddress.waivedIn(annotations):
		return pin + " pins its address, which is gone for good with the load balancer unless it is reserved: if it is, " +
			PinnedAddress.Waiver()
	}
	return ""
}

func pinnedBy(spec content, annotations map[string]string) string {
	if spec.get("loadBalancerIP").text() != "" {
		return "spec.loadBalancerIP"
	}
	for _, key := range azurePins {
		if annotations[azureBalancer+key] != "" {
			return azureBalancer + key
		}
	}
	return ""
}

// claimedByAnnotations reports whether AWS's controller serves a Service of any type.
// A class is no help, as it goes with the type.
func claimedByAnnotations(annotations map[string]string) bool {
	balancer, targets := annotations[awsBalancer+"type"], annotations[awsBalancer+"nlb-target-type"]
	return balancer == "nlb-ip" || balancer == "external" && (targets == "ip" || targets == "instance")
}

func protectedFromDeletion(attributes string) bool {
	return slices.ContainsFunc(strings.Split(attributes, ","), func(attribute string) bool {
		key, value, _ := strings.Cut(strings.TrimSpace(attribute), "=")
		// The controller also refuses the clean-up for a value that it cannot read.
		enabled, err := strconv.ParseBool(value)
		return key == "deletion_protection.enabled" && (enabled || err != nil)
	})
}

// exposed reports whether a released Service was made a load balancer again without what kept others out.
// Without its class, which a webhook may have added at its creation, the cloud's default controller makes a public one.
func (o *Object) exposed(want Want) bool {
	if len(o.Rule.Dropped) == 0 || o.live(serviceType).value != loadBalancer {
		return false
	}
	had := func(path Pointer) bool {
		saved, _ := o.Record.saved(path)
		return saved.dropped()
	}
	has := func(path Pointer) bool { return o.live(path).value != Absent }
	// A wake can add source ranges, but a class can be set only together with the type.
	return had(balancerClass) && !has(balancerClass) ||
		want.Asleep && slices.ContainsFunc(refusedFields, had) && !slices.ContainsFunc(refusedFields, has)
}

// planCloseUp releases an exposed Service at once. It has no reprieve, and no block on sleeps holds it back.
func (s *Step) planCloseUp(want Want, now time.Time) {
	d := s.object.compare(0)
	if want.Asleep {
		s.Raises = s.countRaises(d, want, now)
		s.Raises.Undone = s.Raises.Count > 0
	}
	s.Action, s.changes, s.record = Note, d.changes, s.newRecord(d.fields, want)
	s.Memory.raises, s.Memory.rest, s.Memory.givesUp = s.Raises, d.rest, s.Raises.Count >= contestedAt
}

// planGiveUp ends the fight over a Service that keeps being exposed. It wakes it whole, and remembers it as contested.
func (s *Step) planGiveUp(want Want) {
	before := s.Memory
	s.planWake(want)
	s.Memory.rest, s.Memory.raises = before.rest, before.raises
	s.Memory.raises.Undone = false
}
