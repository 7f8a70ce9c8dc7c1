// Package histories makes up what Prometheus would have recorded of a development cluster, together with the truth of when each
// namespace was used. It plays people, jobs and the ways in which their traces mislead, and knows nothing of how scan reads them.
//
// The traps are these. Ten clicks hardly show in an hour's mean. Probes, scrapes, replication and uptime checks never stop. Requests
// are inflated. The garbage collector makes peaks. Scrapes fail for hours. Some runtimes give no container label. A nightly test looks
// like a person, and a shared database is used when its clients are. One weekday is a holiday. Pods restart, and a deploy raises the
// floor. A long day leaves few hours to find the floor in. Another cluster has namespaces of the same names. The caller chooses whether
// the clocks change, by the dates.
package histories

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// Scrape is the time between two samples.
const Scrape = 2 * time.Minute

// Kind is how a namespace is used.
type Kind string

// The kinds of use.
const (
	// Office is a team at work on weekdays, which now and then works late or on a Saturday.
	Office Kind = "office"
	// Nightly is Office with a test that runs each night.
	Nightly Kind = "nightly"
	// Global is a team in two time zones, whose working day is twice as long.
	Global Kind = "global"
	// Tester is one person who clicks ten times, a few times a day.
	Tester Kind = "tester"
	// Preview is looked at a few times a week.
	Preview Kind = "preview"
	// Abandoned is never used.
	Abandoned Kind = "abandoned"
	// Database is used whenever one of the first two namespaces is.
	Database Kind = "database"
)

// Mix is the namespaces of a cluster, unless a test asks for others.
var Mix = []Kind{Office, Office, Office, Office, Office, Nightly, Nightly, Tester, Preview, Preview, Abandoned, Database, Global}

// Options say what to make up.
type Options struct {
	Seed  uint64
	Kinds []Kind
	// Start is a midnight in the zone in which the people live.
	Start time.Time
	Days  int
}

// Cluster is the made-up history of one cluster.
type Cluster struct {
	Options
	Namespaces []*Namespace
	// down marks the scrapes that failed.
	down []bool
}

// Namespace is one namespace's use, and its traces. Each list has an entry for each scrape.
type Namespace struct {
	Name string
	Kind Kind
	// RequestedCores is what its pods ask for.
	RequestedCores float64
	// Cores is what they use.
	Cores []float64

	// clicks counts what people ask for, and job is true while a test runs.
	clicks          []float64
	job             []bool
	bytes, requests []float64
	// counted is true behind an ingress controller that is scraped.
	counted, containerLabel bool
	restart                 int
}

// New makes up a cluster.
func New(options Options) *Cluster {
	random := rand.New(rand.NewPCG(options.Seed, 1))
	c := &Cluster{Options: options}
	c.down = make([]bool, c.scrapeAt(options.Start.AddDate(0, 0, options.Days)))
	for range 2 {
		from := random.IntN(len(c.down))
		fill(c.down, from, from+int(between(random, 1, 9)*float64(time.Hour/Scrape)), true)
	}
	holiday := random.IntN(min(options.Days, 14))
	for i, kind := range options.Kinds {
		n := &Namespace{
			Name: fmt.Sprintf("dev-%s-%d-%d", kind, options.Seed, i), Kind: kind,
			clicks: make([]float64, len(c.down)), job: make([]bool, len(c.down)),
		}
		c.play(n, random, holiday)
		n.trace(random)
		c.Namespaces = append(c.Namespaces, n)
	}
	return c
}

// UsedIn reports whether a person or a job used the namespace in the hour from a time.
func (c *Cluster) UsedIn(n *Namespace, hour time.Time) bool {
	for i := c.scrapeAt(hour); i < c.scrapeAt(hour.Add(time.Hour)); i++ {
		if n.clicks[i] > 0 || n.job[i] {
			return true
		}
	}
	return false
}

// UsedAt reports whether a person or a job used the namespace in the scrape from a time.
func (c *Cluster) UsedAt(n *Namespace, at time.Time) bool {
	return n.clicks[c.scrapeAt(at)] > 0 || n.job[c.scrapeAt(at)]
}

// MeanCores is the namespace's use of CPU in the hour from a time.
func (c *Cluster) MeanCores(n *Namespace, hour time.Time) (mean float64) {
	scrapes := n.Cores[c.scrapeAt(hour):c.scrapeAt(hour.Add(time.Hour))]
	for _, cores := range scrapes {
		mean += cores / float64(len(scrapes))
	}
	return mean
}

func (c *Cluster) scrapeAt(t time.Time) int { return int(t.Sub(c.Start) / Scrape) }

func (c *Cluster) play(n *Namespace, random *rand.Rand, holiday int) {
	arrives, stays, testsAt := between(random, 7, 10), between(random, 8, 9.5), float64(1+random.IntN(3))
	for day := range c.Days {
		date := c.Start.AddDate(0, 0, day)
		at := func(hour float64) int {
			return c.scrapeAt(time.Date(date.Year(), date.Month(), date.Day(), 0, int(hour*60), 0, 0, date.Location()))
		}
		work := func(from, until float64) {
			// Bursts of work, with pauses for meetings and for lunch.
			for hour := from; hour < until; hour += between(random, 0.2, 0.8) {
				fill(n.clicks, at(hour), at(min(until, hour+between(random, 0.1, 0.4))), between(random, 10, 200))
			}
		}
		look := func(from, until float64) {
			first := at(between(random, from, until))
			fill(n.clicks, first, first+2, 5)
		}
		workday := date.Weekday() != time.Saturday && date.Weekday() != time.Sunday && day != holiday
		team := n.Kind == Office || n.Kind == Nightly
		switch {
		case team && workday:
			from := arrives + random.NormFloat64()/3
			work(from, from+stays+random.NormFloat64()/2)
			if random.IntN(15) == 0 {
				work(21, 22.5)
			}
		case team && random.IntN(15) == 0:
			work(11, 13)
		case n.Kind == Global && workday:
			work(arrives-4+random.NormFloat64()/3, arrives+14+random.NormFloat64()/3)
		case n.Kind == Tester && workday:
			for range 2 + random.IntN(4) {
				look(arrives, arrives+stays)
			}
		case n.Kind == Preview && random.IntN(3) == 0:
			look(7, 22)
		}
		if n.Kind == Nightly {
			fill(n.job, at(testsAt), at(testsAt+between(random, 0.5, 0.9)), true)
		}
	}
	if n.Kind == Database {
		for _, client := range c.Namespaces[:min(2, len(c.Namespaces))] {
			for i, clicks := range client.clicks {
				n.clicks[i] += clicks
			}
		}
	}
}

// trace turns use into what the exporters count.
func (n *Namespace) trace(random *rand.Rand) {
	idleCores, idleBytes := between(random, 0.005, 0.12), between(random, 300, 6000)
	coreSecondsPerClick, bytesPerClick := between(random, 0.03, 0.4), between(random, 20e3, 200e3)
	n.RequestedCores = []float64{0.5, 1, 2, 4}[random.IntN(4)]
	n.counted, n.containerLabel = n.Kind != Database && random.IntN(2) == 0, random.IntN(4) > 0
	n.restart = random.IntN(len(n.clicks))
	uptimeChecks, raised := float64(2*random.IntN(2)), 1.0
	if random.IntN(4) == 0 {
		raised = 1.5
	}
	if n.Kind == Database {
		idleBytes *= 5 // replication
	}
	for i, clicks := range n.clicks {
		floor := 1.0
		if i >= n.restart {
			floor = raised
		}
		cores := floor*idleCores*between(random, 0.7, 1.3) + clicks*coreSecondsPerClick/Scrape.Seconds()
		bytes := floor*idleBytes*between(random, 0.8, 1.2) + clicks*bytesPerClick/Scrape.Seconds()
		if random.IntN(600) == 0 {
			cores += idleCores * between(random, 1, 6) // the garbage collector
		}
		if n.job[i] {
			cores, bytes = cores+between(random, 0.3, 1), bytes+between(random, 20e3, 100e3)
		}
		n.Cores, n.bytes = append(n.Cores, cores), append(n.bytes, bytes)
		n.requests = append(n.requests, (clicks+uptimeChecks)/Scrape.Seconds())
	}
}

func between(random *rand.Rand, low, high float64) float64 { return low + random.Float64()*(high-low) }

func fill[T any](list []T, from, until int, value T) {
	for i := max(0, from); i < min(len(list), until); i++ {
		list[i] = value
	}
}
