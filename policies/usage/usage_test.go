package usage_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/proposal"
	"github.com/turndown-gitops/turndown/policies/usage"
	"github.com/turndown-gitops/turndown/policies/window"
)

var (
	monday  = time.Date(2027, 2, 1, 0, 0, 0, 0, time.UTC)
	missing = float32(math.NaN())
)

func office(day, hour int) bool { return day%7 < 5 && 9 <= hour && hour < 18 }

func recordOf(days int, cores func(day, hour int) float32) usage.Record {
	signals := &usage.Signals{}
	for hour := range days * 24 {
		signals.CPU = append(signals.CPU, cores(hour/24, hour%24))
	}
	return (&usage.History{Start: monday, Hours: days * 24, Namespaces: map[string]*usage.Signals{"dev": signals}}).Record("dev")
}

func when(used func(day, hour int) bool) func(day, hour int) float32 {
	return func(day, hour int) float32 { return map[bool]float32{false: 0.01, true: 0.1}[used(day, hour)] }
}

func TestPatterns(t *testing.T) {
	var assumed usage.Week
	for hour := range assumed {
		assumed[hour] = office(hour/24, hour%24)
	}
	officeWindow := []v1alpha1.Window{{Sleep: "Mon-Fri 18:00", Wake: "Mon-Fri 09:00"}}
	for name, test := range map[string]struct {
		days    int
		cores   func(day, hour int) float32
		shape   usage.Shape
		windows []v1alpha1.Window
		jobs    []v1alpha1.KeepAwake
	}{
		"office hours":             {14, when(office), usage.Regular, officeWindow, nil},
		"lunch is no sleep":        {14, when(func(d, h int) bool { return office(d, h) && h != 12 }), usage.Regular, officeWindow, nil},
		"one late evening":         {14, when(func(d, h int) bool { return office(d, h) || d == 2 && h == 22 }), usage.Regular, officeWindow, nil},
		"two Fridays are holidays": {14, when(func(d, h int) bool { return office(d, h) && d%7 != 4 }), usage.Regular, officeWindow, nil},
		"Sunday to Thursday": {21, when(func(d, h int) bool { return office(d+1, h) }), usage.Regular,
			[]v1alpha1.Window{{Sleep: "Mon-Thu,Sun 18:00", Wake: "Mon-Thu,Sun 09:00"}}, nil},
		"work across midnight": {21, when(func(d, h int) bool { return office((d*24+h+158)/24, (h+14)%24) }), usage.Regular,
			[]v1alpha1.Window{{Sleep: "Tue-Sat 04:00", Wake: "Mon-Fri 19:00"}}, nil},
		"two time zones": {21, when(func(d, h int) bool { return d%7 < 5 && 5 <= h && h < 23 }), usage.Regular,
			[]v1alpha1.Window{{Sleep: "Mon-Fri 23:00", Wake: "Mon-Fri 05:00"}}, nil},
		"all of each weekday": {18, when(func(d, _ int) bool { return d%7 < 5 }), usage.Regular,
			[]v1alpha1.Window{{Sleep: "Sat 00:00", Wake: "Mon 00:00"}}, nil},
		"twenty hours a day": {21, when(func(_, h int) bool { return h >= 4 }), usage.Regular, []v1alpha1.Window{{Sleep: "00:00", Wake: "04:00"}}, nil},
		"a nightly job": {14, when(func(d, h int) bool { return office(d, h) || h == 2 }), usage.Regular, officeWindow,
			[]v1alpha1.KeepAwake{{From: "01:45", Until: "03:00"}}},
		"a job on Sundays": {14, when(func(d, h int) bool { return office(d, h) || d%7 == 6 && h == 0 }), usage.Regular, officeWindow,
			[]v1alpha1.KeepAwake{{From: "Sat 23:45", Until: "Sun 01:00"}}},
		"a look now and then":     {14, when(func(d, h int) bool { return d%4 == 0 && h == 8+d }), usage.Sporadic, nil, nil},
		"only a job":              {14, when(func(_, h int) bool { return h == 2 }), usage.Sporadic, nil, []v1alpha1.KeepAwake{{From: "01:45", Until: "03:00"}}},
		"never":                   {14, when(func(int, int) bool { return false }), usage.Unused, nil, nil},
		"a load that never stops": {14, func(int, int) float32 { return 2 }, usage.Constant, nil, nil},
		"five days":               {5, when(office), usage.TooLittle, nil, nil},
		"nights with no data":     {21, func(d, h int) float32 { return map[bool]float32{false: missing, true: 0.1}[office(d, h)] }, usage.TooLittle, nil, nil},
		"an hour that was never seen": {14, func(d, h int) float32 {
			return map[bool]float32{false: when(office)(d, h), true: missing}[d%7 == 5 && h == 12]
		}, usage.Regular, officeWindow, []v1alpha1.KeepAwake{{From: "Sat 11:45", Until: "Sat 13:00"}}},
	} {
		g, pattern := NewWithT(t), recordOf(test.days, test.cores).Pattern(time.UTC, assumed)
		g.Expect(pattern.Shape).To(Equal(test.shape), name)
		g.Expect(pattern.Awake.Days().Windows()).To(Equal(test.windows), name)
		g.Expect(pattern.Awake.Jobs().KeepAwake("")).To(Equal(test.jobs), name)
	}
}

func TestEachSignalTellsOfUse(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*usage.Signals)
		want   usage.State
	}{
		"the floor":                 {func(*usage.Signals) {}, usage.Idle},
		"ten clicks beside a check": {func(s *usage.Signals) { s.Requests[30] += 10.0 / 720 }, usage.Used},
		"a download":                {func(s *usage.Signals) { s.Network[30] *= 2 }, usage.Used},
		"the garbage collector":     {func(s *usage.Signals) { s.CPU[30] *= 1.6 }, usage.Idle},
		"the same with no network":  {func(s *usage.Signals) { s.CPU[30], s.Network = s.CPU[30]*1.6, nil }, usage.Used},
		"steady requests":           {func(s *usage.Signals) { s.Requests = slices.Repeat(usage.Series{1.2}, 72) }, usage.Used},
		"steady traffic":            {func(s *usage.Signals) { s.Network = slices.Repeat(usage.Series{1e6}, 72) }, usage.Used},
		"a failed scrape":           {func(s *usage.Signals) { s.CPU[30] = missing }, usage.Unknown},
		"another tool's sleep":      {func(s *usage.Signals) { s.Workloads[30], s.CPU[30] = 1, 0.001 }, usage.Unknown},
	} {
		flat := func(value float32) usage.Series { return slices.Repeat(usage.Series{value}, 72) }
		signals := &usage.Signals{Requests: flat(1.0 / 60), CPU: flat(0.05), Network: flat(4000), Workloads: flat(4)}
		test.change(signals)
		history := usage.History{Start: monday, Hours: 72, Namespaces: map[string]*usage.Signals{"dev": signals}}
		NewWithT(t).Expect(history.Record("dev").States[30]).To(Equal(test.want), name)
	}
}

func TestReplayNamesEachClashOnce(t *testing.T) {
	record := recordOf(7, when(func(d, h int) bool { return office(d, h) || d == 2 && h >= 21 }))
	night := window.Spans{{From: monday.Add(68 * time.Hour), Until: monday.Add(79 * time.Hour)}}
	NewWithT(t).Expect(record.Replay(night)).To(Equal(window.Spans{{From: monday.Add(69 * time.Hour), Until: monday.Add(72 * time.Hour)}}))
}

func TestWindowsMeanTheirWeek(t *testing.T) {
	for seed := range uint64(200) {
		var awake usage.Week
		random := rand.New(rand.NewPCG(seed, 0))
		for i := range 1 + random.IntN(8) {
			for hour, from := 0, random.IntN(7)*24+random.IntN(3)*9; hour < 2+8*((i+1)%2); hour++ {
				awake[(from+hour)%usage.HoursInWeek] = true
			}
		}
		source := proposal.NewSchedule("a", "UTC")
		source.Spec.Workloads.Namespaces, source.Spec.Windows, source.Spec.KeepAwake = []string{"a"}, awake.Days().Windows(), awake.Jobs().KeepAwake("")
		schedule, errs := decide.CompileSchedule(source)
		g := NewWithT(t)
		g.Expect(errs).To(BeEmpty(), "seed %d", seed)
		g.Expect(usage.WeekOf(schedule.Asleep(monday, monday.AddDate(0, 0, 7)), monday)).To(Equal(awake.Not()), "seed %d", seed)
	}
}
