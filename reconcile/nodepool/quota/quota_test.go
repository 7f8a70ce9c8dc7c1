package quota

import (
	"errors"
	"math/bits"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"
)

func TestGrowsToTheQuotaAndLaterBeyond(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := NewWithT(t)
		size := rapid.Int32Range(0, 10).Draw(t, "size")
		limit := size + rapid.Int32Range(0, 500).Draw(t, "granted")
		want := limit + rapid.Int32Range(1, 500).Draw(t, "refused")
		errQuota, requests := errors.New("no quota"), 0
		resize := func(to int32) error {
			g.Expect(to).To(And(BeNumerically(">", size), BeNumerically("<=", want)))
			if requests++; to > limit {
				return Exceeded(errQuota)
			}
			size = to
			return nil
		}
		var search Search
		g.Expect(search.Grow("pool", size, want, resize)).To(MatchError(errQuota))
		g.Expect(size).To(Equal(limit))
		g.Expect(requests).To(BeNumerically("<=", 1+bits.Len32(uint32(want))))

		requests = 0
		g.Expect(search.Grow("pool", size, want, resize)).To(MatchError(errQuota))
		g.Expect(requests).To(Equal(1))

		limit = want
		g.Expect(search.Grow("pool", size, want, resize)).To(Succeed())
		g.Expect(size).To(Equal(want))
	})
}

func TestAnotherErrorEndsTheSearch(t *testing.T) {
	errBusy, asked := errors.New("busy"), []int32{}
	err := new(Search).Grow("pool", 0, 8, func(size int32) error {
		asked = append(asked, size)
		return errBusy
	})
	NewWithT(t).Expect(err).To(MatchError(errBusy))
	NewWithT(t).Expect(asked).To(Equal([]int32{8}))
}
