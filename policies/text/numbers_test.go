package text_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/policies/text"
)

func TestNumbers(t *testing.T) {
	for want, got := range map[string]string{
		"0 nodes":         text.Count(0, "node"),
		"1 node":          text.Count(int32(1), "node"),
		"1200 node pools": text.Count(int64(1200), "node pool"),
		"1234.50":         text.Decimal(1234.5),
		"1,234.50":        text.Grouped(1234.5),
		"0":               text.Rounded(0),
		"0.25":            text.Rounded(0.25),
		"10":              text.Rounded(10.25),
		"1,235":           text.Rounded(1234.75),
		"1234.50 USD":     text.Money(1234.5, "USD"),
		"+0.00 EUR":       text.MoneyChange(0, "EUR"),
		"-12.50 EUR":      text.MoneyChange(-12.5, "EUR"),
		"12.3 GiB-hours":  text.UnitHours(12.34, "GiB"),
	} {
		NewWithT(t).Expect(got).To(Equal(want))
	}
}

func TestHours(t *testing.T) {
	for d, want := range map[time.Duration]string{
		0: "0 h", 45 * time.Second: "45 s", 10 * time.Minute: "10 min", 450 * time.Minute: "7 h 30 min", 103 * time.Hour: "103 h",
	} {
		NewWithT(t).Expect(text.Hours(d)).To(Equal(want))
	}
}
