package access

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/utils/clock"

	"github.com/turndown-gitops/turndown/cmd/turndown/web/signin"
)

var tester = signin.Identity{Name: "ann", Groups: []string{"qa"}}

// server gives the group qa every right in the namespace dev, while bound is true.
type server struct {
	bound, down atomic.Bool
	reviews     atomic.Int64
}

func (s *server) review(_ context.Context, who signin.Identity, q Question) (bool, error) {
	s.reviews.Add(1)
	if s.down.Load() {
		return false, errors.New("the server is down")
	}
	return s.bound.Load() && q.Namespace == "dev" && slices.Contains(who.Groups, "qa"), nil
}

func start(bound bool) (*server, *Cache) {
	s := &server{}
	s.bound.Store(bound)
	return s, NewCache(s.review, (*Bindings)(nil).Naming, clock.RealClock{})
}

func TestHowSoonAChangeOfRightsCounts(t *testing.T) {
	list := func(r *Rights) bool { return r.Sees("dev") }
	visit := func(r *Rights) bool { return r.Visit("dev") }
	write := func(r *Rights) bool { return r.Afresh(Hold, "dev") }
	for name, test := range map[string]struct {
		ask    func(*Rights) bool
		before bool
		after  time.Duration
	}{
		"a lost right, in the list":        {list, true, 30 * time.Second},
		"a lost right, at the namespace":   {visit, true, 30 * time.Second},
		"a lost right, for a write":        {write, true, 0},
		"a gained right, in the list":      {list, false, time.Minute},
		"a gained right, at the namespace": {visit, false, 5 * time.Second},
		"a gained right, for a write":      {write, false, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := NewWithT(t)
				s, cache := start(test.before)
				g.Expect(test.ask(cache.For(tester))).To(Equal(test.before))
				s.bound.Store(!test.before)
				if test.after > 0 {
					time.Sleep(test.after - time.Millisecond)
					g.Expect(test.ask(cache.For(tester))).To(Equal(test.before), "the answer is cached")
					time.Sleep(2 * time.Millisecond)
				}
				if test.after == time.Minute { // this look only starts the check, in the background
					test.ask(cache.For(tester))
					synctest.Wait()
				}
				g.Expect(test.ask(cache.For(tester))).To(Equal(!test.before))
			})
		})
	}
}

func TestAnAnswerIsForOneUserAndOneNamespace(t *testing.T) {
	g := NewWithT(t)
	_, cache := start(true)
	g.Expect(cache.For(tester).Sees("dev")).To(BeTrue())
	g.Expect(cache.For(tester).Sees("prod")).To(BeFalse())
	g.Expect(cache.For(tester).SeesAll()).To(BeFalse())
	g.Expect(cache.For(signin.Identity{Name: tester.Name}).Sees("dev")).To(BeFalse(), "she has left the group")
}

func TestAFailedReviewRefusesAndIsNotRemembered(t *testing.T) {
	g := NewWithT(t)
	s, cache := start(true)
	s.down.Store(true)
	rights := cache.For(tester)
	g.Expect(rights.Sees("dev")).To(BeFalse())
	s.down.Store(false)
	g.Expect(rights.Afresh(Hold, "dev")).To(BeFalse())
	g.Expect(rights.Err()).To(HaveOccurred())
	g.Expect(cache.For(tester).Sees("dev")).To(BeTrue())
}

func TestReviewsAreSharedAndPaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		s, cache := start(false)
		var namespaces []string
		for i := range 500 {
			namespaces = append(namespaces, fmt.Sprint("team-", i))
		}
		var pages sync.WaitGroup
		for range 8 {
			pages.Go(func() { cache.For(tester).Load(namespaces) })
		}
		pages.Wait()
		g.Expect(s.reviews.Swap(0)).To(BeEquivalentTo(501), "one for each namespace, and one for all")

		time.Sleep(2 * time.Minute)
		cache.For(tester).Load(namespaces)
		time.Sleep(4 * time.Second)
		g.Expect(s.reviews.Load()).To(BeNumerically("~", 250, 1), "50 at once, and 50 a second")
		time.Sleep(10 * time.Second)
		g.Expect(s.reviews.Load()).To(BeEquivalentTo(501))
	})
}

func TestAFirstListWaitsOnlyForWhereABindingNamesTheReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, namespaces := NewWithT(t), []string{"dev", "misbound", "cloud"}
		for i := range 500 {
			namespaces = append(namespaces, fmt.Sprint("team-", i))
		}
		// A review takes a second. The binding in misbound gives nothing, and a cloud's authorizer gives the right in cloud.
		review := func(_ context.Context, _ signin.Identity, q Question) (bool, error) {
			time.Sleep(time.Second)
			return q.Namespace == "dev" || q.Namespace == "cloud", nil
		}
		cache := NewCache(review, func(signin.Identity) map[string]bool { return map[string]bool{"dev": true, "misbound": true} },
			clock.RealClock{})
		list := func(name string) []string {
			rights := cache.For(signin.Identity{Name: name})
			rights.Load(namespaces)
			return slices.DeleteFunc(slices.Clone(namespaces), func(namespace string) bool { return !rights.Sees(namespace) })
		}
		started := time.Now()
		g.Expect(list("ann")).To(ConsistOf("dev"))
		g.Expect(time.Since(started)).To(Equal(2*time.Second), "one review for all namespaces, and then two at once")
		g.Expect(cache.For(signin.Identity{Name: "ann"}).Visit("cloud")).To(BeTrue(), "a visit takes no presumed refusal")
		time.Sleep(time.Hour)
		g.Expect(list("bob")).To(ConsistOf("dev", "cloud"), "bindings have proved not to be all")
	})
}
