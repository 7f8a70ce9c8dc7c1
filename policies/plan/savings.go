package plan

import (
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/prices"
	"github.com/turndown-gitops/turndown/policies/savings"
)

// forecast adds up the forecasts of all stretches in which the same things sleep. Hours on demand count only if nothing is used.
func (p playback) forecast(cluster Cluster, book prices.Book, unused bool) savings.Total {
	tracks := slices.Concat(p.workloads, p.pools, p.databases)
	var edges []time.Time
	for _, t := range tracks {
		for _, s := range t.sleeps {
			edges = append(edges, s.From, s.Until)
		}
		for _, span := range t.onDemand {
			edges = append(edges, span.From, span.Until)
		}
	}
	slices.SortFunc(edges, time.Time.Compare)
	edges = slices.CompactFunc(edges, time.Time.Equal)

	sum, known := savings.Figures{Currency: book.Currency()}, map[string]savings.Figures{}
	in := savings.Inputs{Cluster: cluster.Running, Prices: book, Owners: p.look.Owners()}
	if in.Cluster == nil {
		in.Cluster = placement.NewCluster(placement.Objects{Unknown: "the nodes were not read"})
	}
	for i := 0; i+1 < len(edges); i++ {
		sleeps, key := sleepsAt(tracks, edges[i], unused)
		if key == "" {
			continue
		}
		if _, played := known[key]; !played {
			in.Now = edges[i]
			known[key] = savings.Forecast(p.describe(in, cluster, sleeps), cluster.Baseline).Figures
		}
		sum.Add(known[key], edges[i+1].Sub(edges[i]).Hours())
	}
	total := sum.Total()
	total.Cost, total.Compute = 0, 0 // they would be those of the sleeping hours alone
	return total.Rounded()
}

// sleepsAt returns each track's sleep at a time, or nil, and a key that is the same whenever the same things sleep.
func sleepsAt(tracks []track, at time.Time, unused bool) (sleeps []*sleep, key string) {
	var text []byte
	sleeps = make([]*sleep, len(tracks))
	for i, t := range tracks {
		j := slices.IndexFunc(t.sleeps, func(s sleep) bool { return !at.Before(s.From) && at.Before(s.Until) })
		if j < 0 || !unused && t.onDemand.Contains(at) {
			continue
		}
		sleeps[i] = &t.sleeps[j]
		nodes := 0
		for _, count := range sleeps[i].removed {
			nodes += int(count)
		}
		for _, number := range []int{i, int(sleeps[i].size), nodes} {
			text = binary.AppendUvarint(text, uint64(number))
		}
	}
	return sleeps, string(text)
}

// describe takes the sleeps in the order of the tracks.
func (p playback) describe(in savings.Inputs, cluster Cluster, sleeps []*sleep) savings.Inputs {
	for i, workload := range cluster.Workloads {
		if s := sleeps[i]; s != nil && !workload.Rule.IdleAtZero {
			in.Sleepers = append(in.Sleepers, savings.NewSleeper(workload, "", int64(s.size)))
		}
	}
	sleeps = sleeps[len(cluster.Workloads):]
	for i, pool := range cluster.Pools {
		if s := sleeps[i]; s != nil {
			sleep := savings.PoolSleep{Name: pool.Name, Template: pool.Template, Removed: s.removed, Keeps: p.pools[i].keptBy}
			in.Pools = append(in.Pools, sleep)
		}
	}
	for i, database := range cluster.Databases {
		for _, class := range slices.Sorted(maps.Keys(database.Classes)) {
			if sleeps[len(cluster.Pools)+i] != nil {
				in.Databases = append(in.Databases, savings.Database{Class: class, Instances: database.Classes[class]})
			}
		}
	}
	return in
}

// beyond is what one total has more than another.
func beyond(more, less savings.Total) savings.Total {
	more.CoreHours, more.GiBHours = more.CoreHours-less.CoreHours, more.GiBHours-less.GiBHours
	more.NodeHours, more.DatabaseHours = max(0, more.NodeHours-less.NodeHours), more.DatabaseHours-less.DatabaseHours
	more.Money, more.Missed, more.UnknownHours = max(0, more.Money-less.Money), 0, 0
	return more.Rounded()
}
