package importer_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/turndown-gitops/turndown/cmd/turndown/cli/importer"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
)

// Each old tool has an oracle here: its own decision, written from what its
// source does and with nothing of the importer's. Random clusters are imported,
// and the evaluator that plan and the controller share is held against it.

var oracleSeeds = flag.Int("oracle-seeds", 50, "how many random clusters each oracle is compared on")

const (
	// Every time in a random cluster is a multiple of tick.
	tick = 30 * time.Minute
	// The old tool has run for warmUp when the import is made, and the two are compared for watched.
	warmUp, watched = 21 * 24 * time.Hour, 16 * 24 * time.Hour
)

// explains is what a warning says when it accounts for a workload that sleeps less.
var explains = regexp.MustCompile(`stays? awake|leaves it awake`)

// An oracle is stepped through time, and returns a workload's size, or up.
type oracle func(at time.Time) int32

// A trial is one random cluster.
type trial struct {
	now       time.Time
	documents []any
	subjects  []subject
	// local asks for local schedules.
	local bool
}

// A subject is a workload to compare on.
type subject struct {
	*workload
	oracle oracle
	// origins are the objects whose warnings concern it.
	origins []string
}

type workload struct {
	apiVersion, kind, namespace, name string
	labels, annotations               map[string]string
	// scaler is the ScaledObject that targets it, if one does.
	scaler *workload
	target string
	// later is true for one that is made after the import.
	later bool
}

func (w *workload) String() string { return w.kind + "/" + w.namespace + "/" + w.name }

func (w *workload) document() map[string]any {
	spec := map[string]any{"replicas": 5}
	if w.target != "" {
		spec = map[string]any{"scaleTargetRef": map[string]string{"name": w.target}}
	}
	return map[string]any{
		"apiVersion": w.apiVersion, "kind": w.kind, "spec": spec,
		"metadata": map[string]any{"namespace": w.namespace, "name": w.name, "labels": w.labels, "annotations": w.annotations},
	}
}

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

// list joins from one to most of the choices.
func (d dice) list(most int, choices ...string) string {
	var picked []string
	for range 1 + d.IntN(most) {
		picked = append(picked, d.pick(choices...))
	}
	return strings.Join(picked, ",")
}

func (d dice) zone() string {
	return d.pick("UTC", "Europe/Berlin", "America/New_York", "Asia/Kolkata")
}

// now is in a quiet week, or in one before the clocks change.
func (d dice) now() time.Time {
	day, _ := time.Parse(time.DateOnly, d.pick("2027-01-04", "2027-06-07", "2027-03-07", "2027-03-20", "2027-10-23"))
	return day.Add(time.Duration(d.IntN(7*48)) * tick)
}

func (d dice) labels(choices map[string][]string, keys ...string) map[string]string {
	labels := map[string]string{}
	for _, key := range keys {
		if !d.oneIn(3) {
			labels[key] = d.pick(choices[key]...)
		}
	}
	return labels
}

func asObject(t *testing.T, document any) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	encoded, err := json.Marshal(document)
	if err == nil {
		err = obj.UnmarshalJSON(encoded)
	}
	if err != nil {
		t.Fatal(err)
	}
	return obj
}

func compareWithOracle(t *testing.T, tool string, draw func(dice) trial) {
	var sleeping, same int
	for seed := range *oracleSeeds {
		trial := draw(dice{rand.New(rand.NewPCG(uint64(seed), 0))})
		result, verdictOn := trial.run(t, tool)
		for _, s := range trial.subjects {
			slept, lesser, deeper := s.compare(trial.now, verdictOn)
			problem := deeper
			if problem == "" && !s.later && !s.isExplained(result.Warnings, verdictOn(s.workload, trial.now)) {
				problem = lesser
			}
			if problem != "" {
				var report strings.Builder
				for _, document := range trial.documents {
					line, _ := json.Marshal(document)
					fmt.Fprintf(&report, "%s\n", line)
				}
				_ = result.WriteYAML(&report)
				t.Fatalf("seed %d, imported at %s: %s %v %s\n%s", seed, trial.now, s, s.labels, problem, &report)
			}
			if slept {
				sleeping++
				if lesser == "" {
					same++
				}
			}
		}
	}
	// An importer that wrote nothing but warnings would pass all of the above.
	if t.Logf("of %d workloads that %s puts to sleep, %d sleep exactly so", sleeping, tool, same); sleeping < *oracleSeeds || same*2 < sleeping {
		t.Error("that is too few")
	}
}

type evaluator func(*workload, time.Time) decide.Verdict

// run imports the cluster, and returns what turndown would do with a workload.
func (c trial) run(t *testing.T, tool string) (*importer.Result, evaluator) {
	t.Helper()
	var objects []*unstructured.Unstructured
	for _, document := range c.documents {
		objects = append(objects, asObject(t, document))
	}
	source, err := importer.Files(objects, "")
	if err != nil {
		t.Fatal(err)
	}
	result, err := importer.Import(t.Context(), source, importer.Options{Tool: tool, Local: c.local, Now: c.now})
	if err != nil {
		t.Fatal(err)
	}
	inputs := decide.Inputs{SystemNamespace: "turndown"}
	for i := range result.Schedules {
		inputs.Schedules = append(inputs.Schedules, &result.Schedules[i])
	}
	for i := range result.LocalSchedules {
		inputs.Schedules = append(inputs.Schedules, result.LocalSchedules[i].AsSchedule())
	}
	for i := range result.Policies {
		inputs.Policies = append(inputs.Policies, &result.Policies[i])
	}
	read := map[*workload]*sleeprule.Object{}
	var all []*sleeprule.Object
	for _, s := range c.subjects {
		inputs.Namespaces = append(inputs.Namespaces, target.Namespace{Name: s.namespace})
		for _, w := range []*workload{s.workload, s.scaler} {
			if w == nil {
				continue
			}
			rule := sleeprule.Find(sleeprule.Builtin(), schema.FromAPIVersionAndKind(w.apiVersion, w.kind).GroupKind())
			if read[w], err = sleeprule.Read(rule, asObject(t, w.document())); err != nil {
				t.Fatal(err)
			}
			all = append(all, read[w])
		}
	}
	look := evaluate.EvaluateOnce(decide.NewConfig(inputs), all, c.now)
	return result, func(w *workload, at time.Time) decide.Verdict {
		if w.scaler != nil {
			w = w.scaler
		}
		return look.Verdict(read[w], at)
	}
}

// compare describes the first time at which turndown sleeps less than the oracle, and the first at which it sleeps more.
func (s subject) compare(now time.Time, turndown evaluator) (slept bool, lesser, deeper string) {
	for at := now.Add(time.Minute - warmUp); at.Before(now.Add(watched)); at = at.Add(tick) {
		theirs := s.oracle(at)
		if at.Before(now) {
			continue
		}
		ours := int32(up)
		if verdict := turndown(s.workload, at); verdict.Asleep {
			ours = verdict.Size
		}
		if s.kind == "CronJob" || s.kind == "DaemonSet" {
			ours, theirs = min(ours, 0), min(theirs, 0) // they have no size
		}
		slept = slept || theirs != up
		switch {
		case ours != up && (theirs == up || ours < theirs):
			return slept, lesser, fmt.Sprintf("sleeps more: at %s its size is %d, and was %d (%d is awake)", at, ours, theirs, up)
		case ours != theirs && lesser == "":
			lesser = fmt.Sprintf("sleeps less with no warning: at %s its size is %d, and was %d (%d is awake)", at, ours, theirs, up)
		}
	}
	return slept, lesser, ""
}

func (s subject) isExplained(warnings []importer.Warning, verdict decide.Verdict) bool {
	return slices.ContainsFunc(warnings, func(w importer.Warning) bool {
		aboutLaterOnes := strings.Contains(w.Message, " new ")
		namesItsSchedule := slices.ContainsFunc(verdict.Selecting, func(schedule *decide.Schedule) bool {
			return strings.Contains(w.Message, "schedule "+schedule.Name+" ")
		})
		return (slices.Contains(s.origins, w.Object) || namesItsSchedule) && explains.MatchString(w.Message) && !aboutLaterOnes
	})
}

var oracleZones = map[string]*time.Location{}

func zoneNamed(name string) *time.Location {
	if oracleZones[name] == nil {
		oracleZones[name], _ = time.LoadLocation(name)
	}
	return oracleZones[name]
}
