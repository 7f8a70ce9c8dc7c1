package database

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/reconcile/database/provider"
	"github.com/turndown-gitops/turndown/reconcile/external"
	"github.com/turndown-gitops/turndown/reconcile/kube"
)

const (
	// lookInterval is how soon a new database, or a restart by the cloud, is noticed at rest.
	lookInterval = 5 * time.Minute
	// maxRequests is how many requests about single databases one site has under way.
	maxRequests = 8
)

// catalog is a list by name. Only on RDS can a name have two entries: an instance and a cluster.
type catalog map[v1alpha1.DatabaseRef][]provider.Database

func catalogOf(databases []provider.Database) catalog {
	c := catalog{}
	for _, database := range databases {
		c[database.DatabaseRef] = append(c[database.DatabaseRef], database)
	}
	return c
}

// find returns the database that a record is about or, without one, the one that carries the tag.
func (c catalog) find(ref v1alpha1.DatabaseRef, r *Record, tag string) (provider.Database, bool) {
	found := slices.DeleteFunc(slices.Clone(c[ref]), func(database provider.Database) bool {
		if r != nil {
			return database.Identity != r.Identity
		}
		return tag == "" || database.Tag != tag
	})
	if len(found) == 0 {
		return provider.Database{}, false
	}
	if len(found) > 1 {
		found[0].Refusal = "an instance and a cluster have this name and the tag: take it off one"
	}
	return found[0], true
}

// location is a place with the one lister that all its databases share.
type location struct {
	place
	*external.Lister[catalog]
	provider *external.Opener[provider.Provider]
	requests *semaphore.Weighted
}

func (c Clouds) newSite(at place, changed kube.Signal) *location {
	s := &location{place: at, requests: semaphore.NewWeighted(maxRequests)}
	s.provider = external.NewOpener(func(ctx context.Context) (provider.Provider, error) { return c.open(ctx, at) })
	s.Lister = external.NewLister(external.ListerOptions[catalog]{Interval: lookInterval, Changed: changed, List: s.list})
	return s
}

func (s *location) list(ctx context.Context) (catalog, error) {
	provider, err := s.provider.Open(ctx)
	if err != nil {
		return nil, err
	}
	databases, err := provider.List(ctx)
	return catalogOf(databases), err
}

// call makes a request about one database, in its turn.
func (s *location) call(ctx context.Context, request func(provider.Provider) error) error {
	provider, err := s.provider.Open(ctx)
	if err != nil {
		return err
	}
	if err := s.requests.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.requests.Release(1)
	return request(provider)
}
