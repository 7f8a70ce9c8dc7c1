package text

import (
	"fmt"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// Count writes 1 node or 2 nodes. The noun's plural must end in a plain s.
func Count[N ~int | ~int32 | ~int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Decimal writes an amount as 1234.50, which a program can read too.
func Decimal(amount float64) string { return fmt.Sprintf("%.2f", amount) }

// Grouped writes an amount as 1,234.50. It keeps the hundredths, so that rows add up as they are printed.
func Grouped(amount float64) string {
	return message.NewPrinter(language.English).Sprintf("%.2f", amount)
}

// Rounded writes an amount as 1,235. One below ten keeps its hundredths, so that a little does not look like nothing.
func Rounded(amount float64) string {
	if amount > 0 && amount < 10 {
		return Decimal(amount)
	}
	return message.NewPrinter(language.English).Sprintf("%.0f", amount)
}

// Percent writes a share as 42%.
func Percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

// Money writes 1234.50 USD.
func Money(amount float64, currency string) string { return Decimal(amount) + " " + currency }

// MoneyChange writes +12.50 USD or -12.50 USD.
func MoneyChange(amount float64, currency string) string {
	return fmt.Sprintf("%+.2f %s", amount, currency)
}

// UnitHours writes 12.5 core-hours.
func UnitHours(hours float64, unit string) string { return fmt.Sprintf("%.1f %s-hours", hours, unit) }

// Hours writes a duration as 103 h, 7 h 30 min or 45 s.
func Hours(d time.Duration) string {
	if d = d.Round(time.Second); d > 0 && d < time.Minute {
		return fmt.Sprintf("%d s", d/time.Second)
	}
	d = d.Round(time.Minute)
	hours, minutes := int64(d/time.Hour), int64(d%time.Hour/time.Minute)
	switch {
	case minutes == 0:
		return fmt.Sprintf("%d h", hours)
	case hours == 0:
		return fmt.Sprintf("%d min", minutes)
	}
	return fmt.Sprintf("%d h %d min", hours, minutes)
}
