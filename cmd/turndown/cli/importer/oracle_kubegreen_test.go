package importer_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/turndown-gitops/turndown/cmd/turndown/cli/importer"
)

type greenSpec struct {
	Weekdays     string       `json:"weekdays"`
	SleepAt      string       `json:"sleepAt"`
	WakeUpAt     string       `json:"wakeUpAt,omitempty"`
	TimeZone     string       `json:"timeZone,omitempty"`
	Deployments  bool         `json:"suspendDeployments"`
	StatefulSets bool         `json:"suspendStatefulSets"`
	CronJobs     bool         `json:"suspendCronJobs"`
	Include      []greenRef   `json:"includeRef,omitempty"`
	Exclude      []greenRef   `json:"excludeRef,omitempty"`
	Patches      []greenPatch `json:"patches,omitempty"`
}

type greenRef struct {
	APIVersion string            `json:"apiVersion,omitempty"`
	Kind       string            `json:"kind,omitempty"`
	Name       string            `json:"name,omitempty"`
	Labels     map[string]string `json:"matchLabels,omitempty"`
}

// A greenPatch sets the size of Deployments.
type greenPatch struct {
	Target map[string]string `json:"target"`
	Patch  string            `json:"patch"`
	size   int32
}

// sizeFor returns what a SleepInfo sets a workload to, or up if it does not list it.
func (s greenSpec) sizeFor(w *workload) int32 {
	group, _, _ := strings.Cut(w.apiVersion, "/")
	// Every name and label becomes a term of one list request, so all must hold.
	for wanted, refs := range map[bool][]greenRef{true: s.Include, false: s.Exclude} {
		for _, ref := range refs {
			if ref.Name != "" && ref.Kind == w.kind && strings.HasPrefix(ref.APIVersion, group+"/") && (ref.Name == w.name) != wanted {
				return up
			}
			for key, value := range ref.Labels {
				if (w.labels[key] == value) != wanted {
					return up
				}
			}
		}
	}
	if len(s.Patches) > 0 && w.kind == "Deployment" {
		return s.Patches[0].size
	} else if map[string]bool{"Deployment": s.Deployments, "StatefulSet": s.StatefulSets, "CronJob": s.CronJobs}[w.kind] {
		return 0
	}
	return up
}

func inCronField(field string, value int) bool {
	for item := range strings.SplitSeq(field, ",") {
		if step, ok := strings.CutPrefix(item, "*/"); ok && value%number(step) == 0 || item == "*" {
			return true
		} else if first, last, ok := strings.Cut(item, "-"); ok && number(first) <= value && value <= number(last) || number(item) == value {
			return true
		}
	}
	return false
}

// number is negative for what is none.
func number(text string) int {
	if text == "" || strings.Trim(text, "0123456789") != "" {
		return -1
	}
	n, _ := strconv.Atoi(text)
	return n
}

func (s greenSpec) isDue(clock string, at time.Time) bool {
	local := at.Truncate(tick).In(zoneNamed(s.TimeZone))
	hour, minute, _ := strings.Cut(clock, ":")
	return inCronField(minute, local.Minute()) && inCronField(hour, local.Hour()) && inCronField(s.Weekdays, int(local.Weekday()))
}

// greenOracle runs each SleepInfo by itself, as kube-green does: it takes turns
// to sleep and to wake, saves a size only if it changes it, and restores only
// what is still as it left it.
func greenOracle(d dice, specs []greenSpec, w *workload, now time.Time) oracle {
	type memory struct {
		greenSpec
		size, saved     int32
		slept, hasSaved bool
	}
	var infos []*memory
	for _, spec := range specs {
		if size := spec.sizeFor(w); size != up {
			infos = append(infos, &memory{greenSpec: spec, size: size})
		}
	}
	size := int32(up)
	return func(at time.Time) int32 {
		d.Shuffle(len(infos), func(i, j int) { infos[i], infos[j] = infos[j], infos[i] })
		for _, info := range infos {
			switch {
			case info.WakeUpAt == "":
				// What it had put to sleep before was woken by hand, or the import would have been refused.
				if at.After(now.Add(tick)) && info.isDue(info.SleepAt, at) {
					size = info.size
				}
			case !info.slept && info.isDue(info.SleepAt, at):
				info.slept, info.hasSaved, info.saved, size = true, size != info.size, size, info.size
			case info.slept && info.isDue(info.WakeUpAt, at):
				if info.slept = false; info.hasSaved && size == info.size {
					size = info.saved
				}
			}
		}
		return size
	}
}

var (
	greenKinds  = [][2]string{{"apps/v1", "Deployment"}, {"apps/v1", "StatefulSet"}, {"batch/v1", "CronJob"}}
	greenLabels = map[string][]string{"tier": {"web", "db"}, "team": {"a", "b"}}
)

func (d dice) greenRefs() (refs []greenRef) {
	for d.oneIn(3) {
		kind := greenKinds[d.IntN(2)*d.IntN(3)]
		ref := greenRef{APIVersion: d.pick(kind[0], kind[0], kind[0], "", "v1"), Kind: kind[1], Name: d.pick("web", "web", "api", "api", "w*")}
		if d.oneIn(2) {
			ref = greenRef{Labels: d.labels(greenLabels, "tier", "team")}
		}
		refs = append(refs, ref)
	}
	return refs
}

func (d dice) greenSpec(zone string) greenSpec {
	clock := func() string {
		if d.oneIn(12) {
			return d.pick("*/12", "7,19", "9-11") + ":0"
		}
		return fmt.Sprintf("%02d:%s", d.IntN(24), d.pick("00", "00", "30"))
	}
	spec := greenSpec{
		Weekdays: d.pick("*", "1-5", "1-5", "0,6", "5", "1,3-4"), SleepAt: clock(), TimeZone: zone,
		Deployments: !d.oneIn(8), StatefulSets: !d.oneIn(4), CronJobs: d.oneIn(2), Include: d.greenRefs(), Exclude: d.greenRefs(),
	}
	for spec.WakeUpAt = clock(); spec.wakesAsItSleeps(); {
		spec.WakeUpAt = clock()
	}
	if d.oneIn(8) {
		spec.WakeUpAt = ""
	}
	if d.oneIn(8) {
		spec.TimeZone = d.zone()
	}
	if size := d.Int32N(3); d.oneIn(6) {
		patch := fmt.Sprintf("- {op: add, path: /spec/replicas, value: %d}", size) + d.pick("", "", "", "\n- {op: add, path: /spec/paused, value: true}")
		spec.Patches = []greenPatch{{map[string]string{"group": "apps", "kind": "Deployment"}, patch, size}}
	}
	return spec
}

// wakesAsItSleeps finds times that no schedule can have.
func (s greenSpec) wakesAsItSleeps() bool {
	for at := monday; at.Before(monday.AddDate(0, 0, 7)); at = at.Add(tick) {
		if s.isDue(s.SleepAt, at) && s.isDue(s.WakeUpAt, at) {
			return true
		}
	}
	return false
}

func TestKubeGreenAgreesWithItsOracle(t *testing.T) {
	compareWithOracle(t, importer.KubeGreen, greenTrial)
}

func TestKubeGreenLocalAgreesWithItsOracle(t *testing.T) {
	compareWithOracle(t, importer.KubeGreen, func(d dice) trial {
		c := greenTrial(d)
		c.local = true
		return c
	})
}

func greenTrial(d dice) trial {
	c, zone := trial{now: d.now()}, d.pick("", d.zone())
	var specs []greenSpec
	for i := range 1 + d.IntN(3) {
		specs = append(specs, d.greenSpec(zone))
		c.documents = append(c.documents, map[string]any{
			"apiVersion": "kube-green.com/v1alpha1", "kind": "SleepInfo", "spec": specs[i],
			"metadata": map[string]string{"namespace": "dev", "name": strconv.Itoa(i)},
		})
	}
	for _, kind := range greenKinds {
		for _, name := range []string{"web", "api", "worker"} {
			w := &workload{apiVersion: kind[0], kind: kind[1], namespace: "dev", name: name, labels: d.labels(greenLabels, "tier", "team")}
			s := subject{workload: w, oracle: greenOracle(d, specs, w, c.now)}
			for i, spec := range specs {
				if spec.sizeFor(w) != up {
					s.origins = append(s.origins, "SleepInfo/dev/"+strconv.Itoa(i))
				}
			}
			c.subjects = append(c.subjects, s)
		}
	}
	return c
}
