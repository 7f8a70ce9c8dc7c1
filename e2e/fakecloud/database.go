package fakecloud

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
)

const (
	// DatabaseClass is what every database instance is priced by.
	DatabaseClass = "db.small"

	awsRegion, awsAccount = "eu-west-1", "123456789012"
	googleProject         = "demo"
	azureSubscription     = "00000000-0000-0000-0000-000000000000"
	azureGroup            = "Demo"
)

// Location is the one place in which a provider's fake has databases.
func Location(provider v1alpha1.DatabaseProvider) string {
	switch provider {
	case v1alpha1.ProviderRDS:
		return awsRegion
	case v1alpha1.ProviderCloudSQL:
		return googleProject
	}
	return azureSubscription + "/" + azureGroup
}

// DatabaseState is where a database is in its cycle.
type DatabaseState string

// The states, in the order in which they follow each other.
const (
	Available DatabaseState = "available"
	Stopping  DatabaseState = "stopping"
	Stopped   DatabaseState = "stopped"
	Starting  DatabaseState = "starting"
)

// Database is a managed database as its owner created it. Every fake serves all providers' databases.
type Database struct {
	Provider v1alpha1.DatabaseProvider
	Name     string
	// Cluster is the value of its tag turndown. Without one it has no tag.
	Cluster string
	// Stopped is true if its owner has stopped it.
	Stopped bool
	// ReplicaOf names the database that it is a read replica of.
	ReplicaOf string
	// Members makes it an RDS cluster with this many instances.
	Members int
	// Engine is RDS's. Default: postgres, or for a cluster aurora-postgresql.
	Engine  string
	MultiAZ bool
	// BackupAt is when its daily backup window begins, as HH:MM in UTC. Without it, backups are off. Azure has no such setting.
	BackupAt string
	// Takes is how long a stop or a start lasts, if that is more than a moment.
	Takes time.Duration
}

type database struct {
	Database
	// serial counts the databases that have had its name.
	serial int
	// steps are the requests that it has accepted.
	steps                    []*step
	state                    DatabaseState
	since                    time.Time
	stockOut, occupied, held bool
	// subnetFull makes a start on RDS end in incompatible-network, and noNetwork is true once one has.
	subnetFull, noNetwork bool
	// queued keeps Cloud SQL from beginning an operation, and unreachable from listing the instance.
	queued, unreachable bool
}

// step is a stop or a start.
type step struct {
	id           string
	stop         bool
	accepted     time.Time
	done, failed bool
}

// databases are guarded by the Cloud's lock.
type databases struct {
	byName  map[string]*database
	created map[string]int
	// pageSize is small unless a test asks for that of the real APIs.
	pageSize int
	looks    int
	// trespasses are the requests that are neither a read, a stop nor a start.
	trespasses []string
}

// serveDatabases puts the database APIs in front of those of the node pools.
func (c *Cloud) serveDatabases(pools http.Handler) http.Handler {
	c.databases = databases{byName: map[string]*database{}, created: map[string]int{}, pageSize: pageSize}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var serve http.HandlerFunc
		switch {
		case isRDS(r):
			serve = c.serveRDS
		case cloudSQLPath.MatchString(r.URL.Path):
			serve = c.serveCloudSQL
		case flexiblePath.MatchString(r.URL.Path):
			serve = c.serveFlexible
		default:
			pools.ServeHTTP(w, r)
			return
		}
		c.locked(func() { serve(w, r) })
	})
}

// Endpoint is the value of --cloud-endpoint.
func (c *Cloud) Endpoint() string { return c.endpoint }

// AddDatabase creates one, in place of any that has its name.
func (c *Cloud) AddDatabase(spec Database) {
	c.locked(func() {
		c.databases.created[spec.Name]++
		d := &database{Database: spec, serial: c.databases.created[spec.Name], state: Available, since: time.Now()}
		if spec.Stopped {
			d.state = Stopped
		}
		c.databases.byName[spec.Name] = d
	})
}

// DeleteDatabase deletes one.
func (c *Cloud) DeleteDatabase(name string) { c.locked(func() { delete(c.databases.byName, name) }) }

// DatabaseState returns a database's true state, which its API may not show yet.
func (c *Cloud) DatabaseState(name string) (state DatabaseState) {
	c.changeDatabase(name, func(d *database) { state = d.state })
	return state
}

// DatabaseRequests counts the stops and starts that a database has accepted.
func (c *Cloud) DatabaseRequests(name string) (n int) {
	c.changeDatabase(name, func(d *database) { n = len(d.steps) })
	return n
}

// StartDatabase does what a person would, or the cloud after its days are up.
func (c *Cloud) StartDatabase(name string) {
	c.changeDatabase(name, func(d *database) { d.state, d.since = Available, time.Now() })
}

// StopDatabase does what a person would, or Azure at the end of its maintenance.
func (c *Cloud) StopDatabase(name string) {
	c.changeDatabase(name, func(d *database) { d.state, d.since = Stopped, time.Now() })
}

// FillSubnet takes or frees the addresses that an RDS instance, or an Aurora cluster's writer, needs for its start.
func (c *Cloud) FillSubnet(name string, on bool) {
	c.changeDatabase(name, func(d *database) {
		d.subnetFull = on
		if !on && d.Members > 0 { // with the cure that a cluster needs from a person
			d.noNetwork = false
		}
	})
}

// QueueDatabase keeps Cloud SQL's operations PENDING, or lets them run.
func (c *Cloud) QueueDatabase(name string, on bool) {
	c.changeDatabase(name, func(d *database) { d.queued = on })
}

// CutOffDatabase starts or ends an outage of a Cloud SQL instance's region.
func (c *Cloud) CutOffDatabase(name string, on bool) {
	c.changeDatabase(name, func(d *database) { d.unreachable = on })
}

// TagDatabase sets the value of a database's tag turndown, or takes the tag off.
func (c *Cloud) TagDatabase(name, cluster string) {
	c.changeDatabase(name, func(d *database) { d.Cluster = cluster })
}

// DatabaseStockOut starts or ends a shortage, in which the database's start fails.
func (c *Cloud) DatabaseStockOut(name string, on bool) {
	c.changeDatabase(name, func(d *database) { d.stockOut = on })
}

// OccupyDatabase starts or ends a backup or an update, during which it cannot be stopped.
func (c *Cloud) OccupyDatabase(name string, on bool) {
	c.changeDatabase(name, func(d *database) { d.occupied = on })
}

// HoldDatabase keeps a stop or a start from ending, or lets it.
func (c *Cloud) HoldDatabase(name string, on bool) {
	c.changeDatabase(name, func(d *database) { d.held = on })
}

// DatabasePageSize sets how many databases a page has.
func (c *Cloud) DatabasePageSize(size int) { c.locked(func() { c.databases.pageSize = size }) }

// DatabaseLooks counts the lists of databases so far, each once however many pages it has.
func (c *Cloud) DatabaseLooks() (n int) {
	c.locked(func() { n = c.databases.looks })
	return n
}

// DatabaseTrespasses lists the requests to a database API that were neither a read, a plain stop nor a plain start.
func (c *Cloud) DatabaseTrespasses() (requests []string) {
	c.locked(func() { requests = slices.Clone(c.databases.trespasses) })
	return requests
}

func (c *Cloud) changeDatabase(name string, change func(*database)) {
	c.locked(func() {
		d := c.databases.byName[name]
		d.advance()
		change(d)
	})
}

// The methods below are called with the lock held.

// advance ends a stop or a start whose time has come.
func (d *database) advance() {
	if d.state != Stopping && d.state != Starting || d.held || d.queued || time.Since(d.since) < max(d.Takes, 2*operationTime) {
		return
	}
	last := d.steps[len(d.steps)-1]
	last.done, last.failed = true, !last.stop && d.stockOut
	d.noNetwork = !last.stop && d.subnetFull
	d.state, d.since = Available, time.Now()
	if last.stop || last.failed || d.noNetwork && d.Members == 0 {
		d.state = Stopped
	}
}

func (d *database) busy() bool { return d.occupied && d.state == Available }

func (c *Cloud) accept(d *database, stop bool) *step {
	c.serial++
	next := &step{id: fmt.Sprint("step-", c.serial), stop: stop, accepted: time.Now()}
	d.steps, d.state, d.since = append(d.steps, next), Starting, next.accepted
	if stop {
		d.state = Stopping
	}
	c.wrote()
	return next
}

func (c *Cloud) trespass(format string, args ...any) {
	c.databases.trespasses = append(c.databases.trespasses, fmt.Sprintf(format, args...))
}

// database returns nil if the provider has none of that name.
func (c *Cloud) database(provider v1alpha1.DatabaseProvider, name string) *database {
	d := c.databases.byName[name]
	if d == nil || d.Provider != provider {
		return nil
	}
	d.advance()
	return d
}

func (c *Cloud) databasesOf(provider v1alpha1.DatabaseProvider) (found []*database) {
	for _, name := range slices.Sorted(maps.Keys(c.databases.byName)) {
		if d := c.database(provider, name); d != nil {
			found = append(found, d)
		}
	}
	return found
}

func (c *Cloud) replicasOf(source *database) (names []string) {
	for name, d := range c.databases.byName {
		if d.ReplicaOf == source.Name {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// pageOf returns the items whose names follow the token, and the next token.
func pageOf[T any](items []T, name func(T) string, token string, size int) (page []T, next string) {
	page = slices.DeleteFunc(slices.Clone(items), func(item T) bool { return name(item) <= token })
	slices.SortFunc(page, func(a, b T) int { return cmp.Compare(name(a), name(b)) })
	if len(page) <= size {
		return page, ""
	}
	return page[:size], name(page[size-1])
}

// databasePage is pageOf for the providers that list databases in one call.
func (c *Cloud) databasePage(provider v1alpha1.DatabaseProvider, token string) ([]*database, string) {
	if token == "" {
		c.databases.looks++
	}
	return pageOf(c.databasesOf(provider), func(d *database) string { return d.Name }, token, c.databases.pageSize)
}
