package scan

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestNoNamespaceLosesByTheCures(t *testing.T) {
	saved, cured := map[string]float64{"a": 4, "b": 1, "c": 3}, map[string]float64{"a": 8, "c": 2, "d": 4}
	NewWithT(t).Expect(noLessThan(saved, cured)).To(Equal(map[string]float64{"a": 7, "b": 1, "c": 3, "d": 3}))
}
