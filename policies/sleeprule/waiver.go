package sleeprule

import (
	"slices"
	"strings"
)

// WaiverAnnotation lists, with commas between them, the risks that an object's owner accepts for its sleep.
const WaiverAnnotation = "turndown.kubecost.com/sleep-despite"

// Risk is a reason to stay awake that only an object's owner can rule out or accept.
type Risk string

// The risks.
const (
	NLBAnnotations   Risk = "nlb-annotations"
	PinnedAddress    Risk = "pinned-address"
	EphemeralStorage Risk = "ephemeral-storage"
	MissedBackups    Risk = "missed-backups"
)

func (r Risk) waivedIn(annotations map[string]string) bool {
	return slices.ContainsFunc(strings.Split(annotations[WaiverAnnotation], ","), func(entry string) bool {
		return Risk(strings.TrimSpace(entry)) == r
	})
}

// Waiver tells an owner how to accept the risk.
func (r Risk) Waiver() string { return "annotate it with " + WaiverAnnotation + ": " + string(r) }
