// Package access asks Kubernetes what a reader may see and do.
package access

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
	"k8s.io/utils/clock"

	"github.com/turndown-gitops/turndown/cmd/turndown/web/signin"
)

const (
	// grantLife is the longest that a reader sees a namespace after losing the right to.
	grantLife = 30 * time.Second
	// A refusal is safe to keep. Most readers are refused most namespaces, so old refusals
	// are checked again in the background, at a pace that all readers share.
	refusalLife     = time.Minute
	rechecksPerSec  = 50
	askedForRefusal = 5 * time.Second

	reviewTimeout = 5 * time.Second
	reviewsAtOnce = 16
	forgetAfter   = 30 * time.Minute
	maxAnswers    = 50_000
)

// Cache remembers answers, for viewing only.
type Cache struct {
	review Reviewer
	bound  Hint
	// beyondRBAC is set once a right has turned up that no binding explains, as a cloud's authorizer gives.
	beyondRBAC atomic.Bool
	clock      clock.PassiveClock
	rechecks   *rate.Limiter

	mu    sync.Mutex
	users map[string]*user
}

type user struct {
	identity signin.Identity
	lastSeen time.Time
	asking   singleflight.Group

	mu         sync.Mutex
	answers    map[Question]answer
	rechecking bool
}

type answer struct {
	allowed bool
	// at is zero for a refusal that is only presumed.
	at time.Time
}

// NewCache returns an empty cache.
func NewCache(review Reviewer, bound Hint, c clock.PassiveClock) *Cache {
	return &Cache{review: review, bound: bound, clock: c, rechecks: rate.NewLimiter(rechecksPerSec, rechecksPerSec), users: map[string]*user{}}
}

// Rights are one reader's, for the making of one page. After a review has failed, everything is refused and Err says why.
type Rights struct {
	cache *Cache
	user  *user
	err   error
}

// For returns a reader's rights.
func (c *Cache) For(identity signin.Identity) *Rights {
	identity.Expires = time.Time{}
	key, _ := json.Marshal(identity) // it has only strings
	now := c.clock.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	u := c.users[string(key)]
	if u == nil {
		maps.DeleteFunc(c.users, func(_ string, u *user) bool { return now.Sub(u.lastSeen) > forgetAfter })
		u = &user{identity: identity, answers: map[Question]answer{}}
		c.users[string(key)] = u
	}
	u.lastSeen = now
	return &Rights{cache: c, user: u}
}

// Err is the first review that failed.
func (r *Rights) Err() error { return r.err }

// SeesAll reports whether the reader may see every namespace.
func (r *Rights) SeesAll() bool { return r.may(Question{Right: See}, 0) }

// SeesAllSavings reports whether the reader may see what every team has saved.
func (r *Rights) SeesAllSavings() bool {
	return r.SeesAll() || r.may(Question{Right: SeeSavings}, askedForRefusal)
}

// Sees reports whether the reader may see a namespace.
func (r *Rights) Sees(namespace string) bool { return r.mayIn(See, namespace, 0) }

// MayHold reports whether the reader may wake a namespace, or put it to sleep.
func (r *Rights) MayHold(namespace string) bool { return r.mayIn(Hold, namespace, 0) }

// MayEnd reports whether the reader may end others' holds on a namespace.
func (r *Rights) MayEnd(namespace string) bool { return r.mayIn(End, namespace, 0) }

// Visit is Sees for a namespace that the reader has asked for by name, and has perhaps just been given.
func (r *Rights) Visit(namespace string) bool {
	if !r.mayIn(See, namespace, askedForRefusal) {
		return false
	}
	r.mayIn(Hold, namespace, askedForRefusal)
	return true
}

// Afresh asks without the cache, as every write must.
func (r *Rights) Afresh(right Right, namespace string) bool {
	if r.err != nil {
		return false
	}
	var allowed bool
	allowed, r.err = r.cache.ask(r.user, Question{right, namespace})
	return allowed
}

// Load asks about many namespaces at once, so that Sees need not wait for each. It waits only for those in which a binding
// names the reader, if that is where their rights come from. The others count as refused until the background has asked.
func (r *Rights) Load(namespaces []string) {
	unknown := r.unknown(See, namespaces)
	if len(unknown) > reviewsAtOnce && !r.cache.beyondRBAC.Load() {
		bound := r.cache.bound(r.user.identity)
		likely := slices.DeleteFunc(slices.Clone(namespaces), func(namespace string) bool { return !bound[namespace] })
		r.askAll(See, r.unknown(See, likely))
		if slices.ContainsFunc(likely, r.Sees) {
			r.user.presumeRefused(unknown)
			return
		}
	}
	r.askAll(See, unknown)
}

// LoadHolds is Load for MayHold.
func (r *Rights) LoadHolds(namespaces []string) { r.askAll(Hold, r.unknown(Hold, namespaces)) }

func (r *Rights) unknown(right Right, namespaces []string) (unknown []string) {
	if r.may(Question{Right: right}, 0) {
		return nil
	}
	for _, namespace := range namespaces {
		if _, known := r.cache.recall(r.user, Question{right, namespace}, 0); !known {
			unknown = append(unknown, namespace)
		}
	}
	return unknown
}

func (r *Rights) askAll(right Right, namespaces []string) {
	if r.err != nil {
		return
	}
	asking, failed := errgroup.WithContext(context.Background())
	asking.SetLimit(reviewsAtOnce)
	for _, namespace := range namespaces {
		if failed.Err() == nil {
			asking.Go(func() error {
				_, err := r.cache.answer(r.user, Question{right, namespace}, 0)
				return err
			})
		}
	}
	r.err = asking.Wait()
}

// presumeRefused leaves what was ever asked as it is, so that a grant that has lapsed is asked about again.
func (u *user) presumeRefused(namespaces []string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, namespace := range namespaces {
		if _, asked := u.answers[Question{See, namespace}]; !asked {
			u.answers[Question{See, namespace}] = answer{}
		}
	}
}

func (r *Rights) mayIn(right Right, namespace string, patience time.Duration) bool {
	return r.may(Question{Right: right}, 0) || r.may(Question{right, namespace}, patience)
}

func (r *Rights) may(q Question, patience time.Duration) (allowed bool) {
	if r.err == nil {
		allowed, r.err = r.cache.answer(r.user, q, patience)
	}
	return allowed
}

// answer takes a refusal of any age, unless patience is set.
func (c *Cache) answer(u *user, q Question, patience time.Duration) (bool, error) {
	if allowed, known := c.recall(u, q, patience); known {
		return allowed, nil
	}
	// A reader's open pages all ask at the same moment.
	allowed, err, _ := u.asking.Do(fmt.Sprint(q), func() (any, error) {
		if allowed, known := c.recall(u, q, patience); known {
			return allowed, nil
		}
		return c.ask(u, q)
	})
	return allowed.(bool), err
}

func (c *Cache) recall(u *user, q Question, patience time.Duration) (allowed, known bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	a, known := u.answers[q]
	switch age := c.clock.Since(a.at); {
	case !known, a.allowed && age > grantLife, !a.allowed && patience > 0 && age > patience:
		return false, false
	case !a.allowed && age > refusalLife && !u.rechecking:
		u.rechecking = true
		go c.recheck(u)
	}
	return a.allowed, true
}

func (c *Cache) ask(u *user, q Question) (bool, error) {
	ctx, cancel := context.WithTimeout(context.Background(), reviewTimeout)
	defer cancel()
	asked := c.clock.Now()
	allowed, err := c.review(ctx, u.identity, q)
	if err != nil {
		return false, err
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.answers) >= maxAnswers {
		clear(u.answers)
	}
	u.answers[q] = answer{allowed, asked}
	return allowed, nil
}

// recheck asks about a reader's old and presumed refusals.
func (c *Cache) recheck(u *user) {
	u.mu.Lock()
	old := maps.Clone(u.answers)
	u.mu.Unlock()
	for q, a := range old {
		if a.allowed || c.clock.Since(a.at) <= refusalLife {
			continue
		}
		time.Sleep(c.rechecks.Reserve().Delay())
		allowed, err := c.ask(u, q)
		if err != nil {
			break // the refusals stand
		}
		if allowed && a.at.IsZero() && !c.bound(u.identity)[q.Namespace] {
			c.beyondRBAC.Store(true)
		}
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.rechecking = false
}
