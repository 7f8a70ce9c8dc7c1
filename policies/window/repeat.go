package window

import (
	"errors"
	"fmt"
	"time"
)

// Repeating returns Kubecost's window: first, and then the same wall-clock
// times every so many days. With no days it happens once.
func Repeating(first Span, days int, zone *time.Location) (Source, error) {
	if !first.Until.After(first.From) {
		return nil, errors.New("must be after start")
	}
	if days == 0 {
		return first, nil
	}
	r := repeating{first, Span{wallClock(first.From, zone), wallClock(first.Until, zone)}, days, zone}
	period := time.Duration(days) * day
	if min(first.Until.Sub(first.From), r.wall.Until.Sub(r.wall.From)) > period {
		return nil, fmt.Errorf("must be at most %.0f hours after start, the period of the repeat", period.Hours())
	}
	return r, nil
}

type repeating struct {
	first, wall Span
	days        int
	zone        *time.Location
}

func (r repeating) around(t int64) stretch {
	// In seconds, as a Duration cannot hold the distance to every anchor.
	passed := int((timeOf(t).Unix() - r.first.From.Unix()) / int64(day/time.Second) / int64(r.days))
	near := []Span{r.first}
	for n := max(1, passed-2); n <= passed+2; n++ {
		near = append(near, Span{instant(r.wall.From.AddDate(0, 0, n*r.days), r.zone), instant(r.wall.Until.AddDate(0, 0, n*r.days), r.zone)})
	}
	return Merge(near...).around(t)
}
