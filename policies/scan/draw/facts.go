package draw

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/turndown-gitops/turndown/policies/hazard"
	"github.com/turndown-gitops/turndown/policies/scan"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/policies/usage"
)

// facts leaves out those with nothing to say.
func facts(r *scan.Result) []fact {
	return slices.DeleteFunc([]fact{
		{"Caution", cautionFact(r)}, {"Proposed", proposalFact(r)}, {"History", historyFact(r)}, {"Replay", replayFact(r)},
		{"Nodes", nodesFact(r)}, {"Hazards", hazardsFact(r)}, {"Review", reviewFact(r)}, {"Prices", strings.Join(r.Prices, "; ")},
		{"Not seen", unseenFact(r)},
	}, func(f fact) bool { return f.Text == "" })
}

// cautionFact says why the figures are not what they seem.
func cautionFact(r *scan.Result) string {
	var said []string
	if r.AsleepNow > 0 {
		said = append(said, "with "+text.Count(r.AsleepNow, "workload")+" asleep now, the cost of the waking cluster is an estimate")
	}
	if r.SpareNodes > 0 {
		said = append(said, "the saving leaves out "+text.Count(r.SpareNodes, "node")+" that could go even with nothing asleep")
	}
	if r.Review != nil && len(r.Review.DryRuns) > 0 {
		said = append(said, "the figures count dry runs, which save nothing yet: "+text.Some(r.Review.DryRuns))
	}
	return strings.Join(said, "; ")
}

func proposed(r *scan.Result) []scan.Namespace {
	return slices.DeleteFunc(slices.Clone(r.Namespaces), func(n scan.Namespace) bool { return !n.Proposed })
}

func proposalFact(r *scan.Result) string {
	switch {
	case len(r.Schedules) == 0 && slices.ContainsFunc(r.Namespaces, sleeps):
		return "no new schedule"
	case len(r.Schedules) == 0:
		return "nothing, as no namespace may sleep: choose some with --namespaces"
	}
	all := proposed(r)
	whom := fmt.Sprintf("%d of %d namespaces", len(all), len(r.Namespaces))
	if len(all) == 1 {
		whom = "the namespace " + all[0].Name
	}
	said := text.Count(len(r.Schedules), "schedule") + " for " + whom + ", in " + r.TimeZone
	if len(r.Schedules) == 1 {
		said += ": " + hoursOf(r.Schedules[0].Hours)
	}
	return said
}

func historyFact(r *scan.Result) string {
	all := proposed(r)
	assumed := len(slices.DeleteFunc(slices.Clone(all), func(n scan.Namespace) bool { return n.Use.Shape != usage.TooLittle }))
	switch assumed {
	case 0:
		return r.History
	case len(all):
		return r.History + ", so the hours are assumed"
	default:
		return r.History + ". For " + text.Count(assumed, "namespace") + " that is too little, so the hours are assumed"
	}
}

func replayFact(r *scan.Result) string {
	clashes, days := 0, 0
	for _, n := range proposed(r) {
		if n.OnDemand == nil {
			clashes, days = clashes+len(n.Use.InTheWay), max(days, n.Use.Days)
		}
	}
	switch {
	case days == 0:
		return ""
	case clashes == 0:
		return "this would have been in nobody's way in " + text.Count(days, "day")
	}
	return "this would have been in somebody's way " + times(clashes) + " in " + text.Count(days, "day")
}

func nodesFact(r *scan.Result) string {
	if len(r.Nodes) == 0 {
		return ""
	}
	stay := staying(r)
	said := fmt.Sprintf("%d of %d would stay up at night", len(stay), len(r.Nodes))
	for _, fix := range r.Fixes {
		if slices.ContainsFunc(stay, func(n scan.Node) bool { return n.KeptBy[0].Object == fix.Object }) {
			return said + ". The dearest cause: " + fix.Message
		}
	}
	return said
}

var hazardWords = map[hazard.Reason]string{
	hazard.RunsAtNight:       "a job that runs only in the sleep",
	hazard.BackupInSleep:     "a missed backup",
	hazard.Monitoring:        "monitoring that sleeps",
	hazard.Ingress:           "an ingress that sleeps",
	hazard.NeedNotDeclared:   "a call to what sleeps",
	hazard.CalledWhileAsleep: "a call to what sleeps",
	hazard.OtherTool:         "another sleep tool",
	hazard.ArgoCD:            "Argo CD's settings",
}

func hazardsFact(r *scan.Result) string {
	all, kinds := hazards(r), map[string]bool{}
	for _, h := range all {
		kinds[cmp.Or(hazardWords[h.Reason], "something that stays awake")] = true
	}
	if len(all) == 0 {
		return "none found"
	}
	return fmt.Sprintf("%d to look at first: %s", len(all), text.Some(slices.Sorted(maps.Keys(kinds))))
}

func reviewFact(r *scan.Result) string {
	if r.Review == nil {
		return ""
	}
	optOuts := 0.0
	for _, o := range r.Review.OptOuts {
		optOuts += o.MonthlyCost
	}
	return fmt.Sprintf("%s a month has no schedule, of which %s could have one. Opting out costs %s. Found %s and %s",
		money(r, r.Review.Uncovered), money(r, r.Review.UncoveredProposed), money(r, optOuts),
		text.Count(len(r.Review.Habits), "weekly override"), text.Count(len(r.Review.Abandoned), "abandoned namespace"))
}

func unseenFact(r *scan.Result) string {
	if len(r.Unseen) == 0 {
		return ""
	}
	return text.Count(len(r.Unseen), "thing") + ", listed at the end"
}
