// Package usage finds in a namespace's metrics when it was used, and from that the hours in which it could sleep.
package usage

import (
	"math"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/policies/window"
)

// Days is how far back a history should reach.
const Days = 21

// Series has a value for each hour of a History, and NaN where there is none. It is nil if there is none at all.
type Series []float32

// NewSeries returns a series of so many hours with no values.
func NewSeries(hours int) Series { return slices.Repeat(Series{float32(math.NaN())}, hours) }

func (s Series) at(hour int) (value float64, known bool) {
	if hour >= len(s) || math.IsNaN(float64(s[hour])) {
		return 0, false
	}
	return float64(s[hour]), true
}

// Signals are one namespace's metrics. The rates are each hour's peak, since a few clicks vanish in its mean.
type Signals struct {
	// Requests are those that a proxy counts in a second, CPU is in cores, and Network in bytes sent in a second.
	Requests, CPU, Network Series
	// Workloads counts those that had pods.
	Workloads Series
}

// History is a cluster's metrics, by namespace.
type History struct {
	Start      time.Time
	Hours      int
	Namespaces map[string]*Signals
}

// Watched counts the hours in which there are metrics of any namespace.
func (h *History) Watched() (hours int) {
	for hour := range h.Hours {
		for _, signals := range h.Namespaces {
			if _, known := signals.CPU.at(hour); known {
				hours++
				break
			}
		}
	}
	return hours
}

// State is what is known of one hour.
type State uint8

// The states. An hour with no data is never Idle.
const (
	Unknown State = iota
	Idle
	Used
)

// Record says of each hour whether a namespace was used.
type Record struct {
	Start  time.Time
	States []State
}

// A rise is how far above its floor a signal must be, to be more than probes, scrapes and replication.
type rise struct{ least, ofFloor float64 }

var (
	requestRise = rise{least: 0.004, ofFloor: 0.1} // three requests in the minutes of a peak
	networkRise = rise{least: 200, ofFloor: 0.15}
	cpuRise     = rise{least: 0.003, ofFloor: 0.25}
	// quietCPURise holds where the network is known to be quiet, so that a garbage collector does not pass for a person.
	quietCPURise = rise{least: 0.03, ofFloor: 1}
)

const (
	// No floor excuses these: a load that never stops would otherwise be its own floor.
	busyRequests, busyCoresPerWorkload, busyBytesPerWorkload = 0.5, 0.4, 100e3
	// floorReach is how many hours before and after a day its floor is taken from. A deploy can move the floor for good.
	floorReach = 48
	// noiseMargin is how many times the spread of the quietest hours a rise must be.
	noiseMargin = 5
	// mostOverQuietest is how far a floor may move. Days that are busy nearly throughout would otherwise be their own floor.
	mostOverQuietest = 3
)

// Record classifies a namespace's hours. A nil History knows of none.
func (h *History) Record(namespace string) Record {
	if h == nil || h.Namespaces[namespace] == nil {
		return Record{}
	}
	s, r := h.Namespaces[namespace], Record{Start: h.Start, States: make([]State, h.Hours)}
	whole := s.wholeHours(h.Hours)
	requests, network := s.Requests.above(requestRise, whole), s.Network.above(networkRise, whole)
	cpu, quietCPU := s.CPU.above(cpuRise, whole), s.CPU.above(quietCPURise, whole)
	for hour := range r.States {
		rate, _ := s.Requests.at(hour)
		cores, _ := s.CPU.at(hour)
		workloads, _ := s.Workloads.at(hour)
		bytes, networkKnown := s.Network.at(hour)
		busy := rate >= busyRequests || cores >= busyCoresPerWorkload*max(1, workloads) || bytes >= busyBytesPerWorkload*max(1, workloads)
		switch {
		case busy, requests[hour], network[hour], quietCPU[hour], cpu[hour] && !networkKnown:
			r.States[hour] = Used
		case whole[hour]:
			r.States[hour] = Idle
		}
	}
	return r
}

// wholeHours marks those in which the namespace was seen to run. Where most of it was down, as in another tool's
// sleep, quiet proves nothing. Nor does a proxy's counter alone, which sees only what comes through that proxy.
func (s *Signals) wholeHours(hours int) []bool {
	whole, usual := make([]bool, hours), 0.0
	if counts := s.Workloads.sorted(0, hours, nil); len(counts) > 0 {
		usual = counts[len(counts)*3/4]
	}
	for hour := range whole {
		_, known := s.CPU.at(hour)
		workloads, counted := s.Workloads.at(hour)
		whole[hour] = known && (!counted || workloads > usual/2)
	}
	return whole
}

// above marks the hours in which the series rises above the floor of the days around them, or far above its quietest hours.
func (s Series) above(r rise, whole []bool) []bool {
	marks, all := make([]bool, len(whole)), s.sorted(0, len(whole), whole)
	for day := 0; day < len(whole); day += hoursInDay {
		values := s.sorted(day-floorReach, day+hoursInDay+floorReach, whole)
		if len(values) == 0 {
			continue
		}
		floor := values[len(values)/4]
		threshold := floor + max(r.least, r.ofFloor*floor, min(floor, noiseMargin*(floor-values[len(values)/20])))
		threshold = min(threshold, mostOverQuietest*all[len(all)/20]+r.least)
		for hour := day; hour < min(len(whole), day+hoursInDay); hour++ {
			value, _ := s.at(hour)
			marks[hour] = value > threshold
		}
	}
	return marks
}

func (s Series) sorted(from, until int, only []bool) (values []float64) {
	for hour := max(0, from); hour < min(len(s), until); hour++ {
		if value, known := s.at(hour); known && (only == nil || only[hour]) {
			values = append(values, value)
		}
	}
	slices.Sort(values)
	return values
}

func (r Record) time(hour int) time.Time { return r.Start.Add(time.Duration(hour) * time.Hour) }

// Count returns how many hours are in a state.
func (r Record) Count(state State) (hours int) {
	for _, s := range r.States {
		if s == state {
			hours++
		}
	}
	return hours
}

// Days is how many days ago the first known hour was, to the nearest.
func (r Record) Days() int {
	first := slices.IndexFunc(r.States, func(s State) bool { return s != Unknown })
	if first < 0 {
		return 0
	}
	return (len(r.States) - first + hoursInDay/2) / hoursInDay
}

// Replay returns the times at which the namespace was used in an hour that it would mostly have slept through.
func (r Record) Replay(asleep window.Spans) window.Spans {
	var clashes []window.Span
	for hour, state := range r.States {
		if span := (window.Span{From: r.time(hour), Until: r.time(hour + 1)}); state == Used {
			if asleep.Clip(span.From, span.Until).Total() >= time.Hour/2 {
				clashes = append(clashes, span)
			}
		}
	}
	return window.Merge(clashes...)
}

// Tally counts, for each hour of the week, how often it is known and how often it was used.
type Tally struct{ Known, Used [HoursInWeek]int }

// Tally goes by the wall clock, as people do.
func (r Record) Tally(zone *time.Location) (t Tally) {
	for hour, state := range r.States {
		of := HourOf(r.time(hour).In(zone))
		if state != Unknown {
			t.Known[of]++
		}
		if state == Used {
			t.Used[of]++
		}
	}
	return t
}
