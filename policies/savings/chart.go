package savings

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// Chart is the nodes' cost, hour by hour.
type Chart struct {
	From     time.Time
	Currency string
	Hours    []Hour
}

// Shapes are a chart's areas as SVG paths, in a box that is as wide as there are hours, and 100 high.
// Needed and Missed make up the cost, and Saved lies on top of them.
type Shapes struct {
	Needed, Missed, Saved, Unknown string
	// Top is the money for an hour at the top of the box.
	Top float64
}

// Shapes draws each hour at the mean of the time in which its nodes were seen. Top is zero if there is nothing to draw.
func (c Chart) Shapes() (s Shapes) {
	for _, h := range c.Hours {
		if h.Seen > 0 {
			s.Top = max(s.Top, float64((h.Cost+h.Saved)/h.Seen))
		}
	}
	if s.Top == 0 {
		return s
	}
	step := math.Pow(10, math.Floor(math.Log10(s.Top)))
	s.Top = math.Ceil(s.Top/step) * step
	var needed, missed, saved, unknown strings.Builder
	for i, h := range c.Hours {
		x, seen := float64(i), min(1, math.Round(float64(h.Seen)*100)/100)
		if seen < 1 && i > 0 && i < len(c.Hours)-1 || h.Seen == 0 { // the first and the last are cut short
			fmt.Fprintf(&unknown, "M%.2f 0H%.0fV100H%.2fz", x+seen, x+1, x+seen)
		} else {
			seen = 1
		}
		y := 100.0
		bar := func(area *strings.Builder, money float32) {
			if height := 100 * float64(money/h.Seen) / s.Top; height >= 0.05 {
				fmt.Fprintf(area, "M%.0f %.1fH%.2fV%.1fH%.0fz", x, y, x+seen, y-height, x)
				y -= height
			}
		}
		if h.Seen > 0 {
			bar(&needed, h.Cost-h.Missed)
			bar(&missed, h.Missed)
			bar(&saved, h.Saved)
		}
	}
	s.Needed, s.Missed, s.Saved, s.Unknown = needed.String(), missed.String(), saved.String(), unknown.String()
	return s
}

// Tick is a label under a chart, at a share of its width.
type Tick struct {
	At    float64
	Label string
}

// Ticks marks each midnight in a zone, or some hours if the chart is short.
func (c Chart) Ticks(zone *time.Location) (ticks []Tick) {
	const hoursInTwoDays = 48
	for i := range c.Hours {
		at, place := c.From.Add(time.Duration(i)*time.Hour).In(zone), float64(i)/float64(len(c.Hours))
		switch {
		case place > 0.92: // its label would not fit
		case len(c.Hours) > hoursInTwoDays && at.Hour() == 0:
			ticks = append(ticks, Tick{place, at.Format("Mon 2")})
		case len(c.Hours) <= hoursInTwoDays && i%(len(c.Hours)/6+1) == 0:
			ticks = append(ticks, Tick{place, at.Format("15:04")})
		}
	}
	return ticks
}
