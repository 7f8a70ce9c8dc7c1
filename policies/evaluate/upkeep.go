package evaluate

import (
	"slices"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/window"
)

const (
	// backupMargin is how long a cluster must be awake before and after the start of a backup.
	backupMargin = 10 * time.Minute
	// The look for a backup that finds its cluster awake goes as far as backupHorizon, and for rare ones to minBackupRuns.
	backupHorizon                = 15 * 24 * time.Hour
	minBackupRuns, maxBackupRuns = 3, 64
)

var missesBackups = "all its scheduled backups would fall into its sleep: move one to its waking hours, or " +
	sleeprule.MissedBackups.Waiver()

// clusterIn is a cluster under the real schedules, or under those of a dry run.
type clusterIn struct {
	target.Ref
	dryRun bool
}

// findMissedBackups notes the clusters of a result that would never be backed up if they slept.
func (e *Evaluation) findMissedBackups(n *namespaceResult) {
	for ref, w := range n.operated {
		var backups []cron.Schedule
		if w.Upkeep != nil {
			if w.Upkeep.MayMissBackups {
				continue
			}
			backups = slices.Clone(w.Upkeep.Backups)
		}
		for _, companion := range n.companions[ref] {
			backups = append(backups, companion.Upkeep.Backups...)
		}
		if backups = backups[:min(len(backups), sleeprule.MaxBackups)]; len(backups) == 0 {
			continue
		}
		for dryRun, cfg := range map[bool]*decide.Config{false: e.Config, true: e.Config.DryRun} {
			if cfg != nil && !backsUp(cfg, w.Object, backups, e.Time) {
				put(&n.missedBackups, clusterIn{ref, dryRun}, true)
			}
		}
	}
}

// backsUp reports whether any of the next backups finds a cluster awake.
func backsUp(cfg *decide.Config, cluster *sleeprule.Object, backups []cron.Schedule, now time.Time) bool {
	_, sized := cluster.Size()
	from := now
	for runs := range maxBackupRuns {
		var run time.Time
		for _, backup := range backups {
			run = window.Soonest(run, backup.Next(from.UTC()))
		}
		if run.IsZero() || runs >= minBackupRuns && run.Sub(now) > backupHorizon {
			break
		}
		missed := false
		for _, offset := range []time.Duration{backupMargin, 0, -backupMargin} {
			verdict := cfg.Workload(&cluster.Object, run.Add(offset))
			if missed = verdict.Asleep && (!sized || verdict.Size == 0); missed {
				// No run before the end of that sleep does better.
				from = window.Latest(run, verdict.Until.Add(backupMargin-time.Second))
				break
			}
		}
		if !missed {
			return true
		}
	}
	return false
}

// unfinished returns a restore or an upgrade of a cluster that is under way, and that counts.
func (r relations) unfinished(o *sleeprule.Object, counts func(*sleeprule.Object) bool) *sleeprule.Object {
	var first *sleeprule.Object
	for _, companion := range r.namespaceResult(o.Namespace).companions[o.Ref] {
		if companion.Upkeep.Unfinished && counts(companion) && (first == nil || companion.String() < first.String()) {
			first = companion
		}
	}
	return first
}

// blockedByUpkeep says why a cluster must not start to sleep now, or nothing.
func (e *Evaluation) blockedByUpkeep(o *sleeprule.Object) string {
	if len(o.Rule.Companions) == 0 {
		return ""
	}
	if work := e.relations.unfinished(o, func(*sleeprule.Object) bool { return true }); work != nil {
		return work.String() + " has not finished"
	}
	for _, rule := range o.Rule.Companions {
		waived := rule.Companion.Recurs && o.Upkeep != nil && o.Upkeep.MayMissBackups
		if !waived && slices.Contains(e.relations.unknown, rule.Kind) {
			return rule.Kind.String() + " cannot be listed, since one may name it: grant list and watch, as the all-kinds component does"
		}
	}
	return ""
}

// waitingForUpkeep names the work that a cluster's wake would break into.
// A kind that is refused holds no wake back: nothing started to sleep meanwhile, and the wait could be for good.
func (e *Evaluation) waitingForUpkeep(o *sleeprule.Object) string {
	for _, rule := range o.Rule.Companions {
		if !rule.Companion.Pauses {
			continue
		}
		if work := e.relations.unfinished(o, func(work *sleeprule.Object) bool { return work.Kind == rule.Kind }); work != nil {
			return work.String() + " to finish"
		}
		if slices.Contains(e.listing, rule.Kind) {
			return rule.Kind.String() + " to be listed"
		}
	}
	return ""
}

// restoring reports whether a restore may need a cluster at the sizes that it has set.
func (e *Evaluation) restoring(o *sleeprule.Object, verdict decide.Verdict) bool {
	unknown := e.listing
	if verdict.Asleep {
		unknown = e.relations.unknown
	}
	return slices.ContainsFunc(o.Rule.Companions, func(rule *sleeprule.Rule) bool { return slices.Contains(unknown, rule.Kind) }) ||
		e.relations.unfinished(o, func(work *sleeprule.Object) bool { return !work.Upkeep.Ending }) != nil
}
