package window

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/robfig/cron/v3"
)

func someCron(random *rand.Rand) string {
	pick := func(fields ...string) string { return fields[random.IntN(len(fields))] }
	return fmt.Sprint(pick("0", "59", "*/20", "7-9"), " ", pick("*", "0", "23", "*/5"), " ", pick("*", "*", "1", "29", "31", "*/9"), " ",
		pick("*", "*", "2", "12", "*/5"), " ", pick("*", "*", "0", "1-5", "6"))
}

func TestRecurrencesAgreeWithCron(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 2000 {
		line, at := someCron(random), time.Unix(1_800_000_000+random.Int64N(200_000_000), 0).UTC()
		moment, err := ParseMoment(line)
		theirs, _ := cron.ParseStandard(line)
		want := theirs.Next(at)
		if err != nil || want.IsZero() {
			if (err != nil) != want.IsZero() {
				t.Fatalf("%s: the error is %v, and cron's next time %s", line, err, want)
			}
			continue
		}
		if got := moment.recurs.next(at); !got.Equal(want) {
			t.Fatalf("%s: after %s comes %s, want %s", line, at, got, want)
		}
		if got := moment.recurs.latest(at); got.After(at) || !theirs.Next(got.Add(-time.Second)).Equal(got) || !theirs.Next(got).Equal(want) {
			t.Fatalf("%s: the latest by %s is not %s", line, at, got)
		}
	}
}

// The model works on whole sets: it joins the windows, takes out the exceptions, and cuts each span short.
func TestAWalkAgreesWithSpanArithmetic(t *testing.T) {
	random, zero := rand.New(rand.NewPCG(7, 8)), utc(t, "2027-01-04T00:00:00Z")
	hour := func(n int) time.Time { return zero.Add(time.Duration(n) * time.Hour) }
	some := func(count int) (sources []Source, spans []Span) {
		for range count {
			from := random.IntN(60)
			span := Span{hour(from), hour(from + random.IntN(9))}
			sources, spans = append(sources, span), append(spans, span)
		}
		return sources, spans
	}
	for range 1000 {
		open, openSpans := some(random.IntN(12))
		except, exceptSpans := some(random.IntN(4))
		// A walk that tires at once may miss an edge, but never gives a wrong one.
		c := &Calendar{Open: open, Except: except, Ahead: time.Duration(random.IntN(4)) * time.Hour, MaxSteps: random.IntN(2)}
		want := Merge(openSpans...).Subtract(Merge(exceptSpans...))
		for i := range want {
			want[i].Until = want[i].Until.Add(-c.Ahead)
		}
		want = Merge(want...)
		if got := c.Spans(hour(10), hour(50)); !slices.Equal(got, want.Clip(hour(10), hour(50))) {
			t.Fatalf("%+v has the spans %v, want %v", c, got, want)
		}
		for _, n := range random.Perm(70) {
			state := State{Open: want.Contains(hour(n))}
			for _, span := range want {
				for _, edge := range []time.Time{span.From, span.Until} {
					if edge.After(hour(n)) {
						state.Until = Soonest(state.Until, edge)
					} else {
						state.Since = edge
					}
				}
			}
			got := c.At(hour(n))
			if c.MaxSteps > 0 && got.Since.IsZero() {
				state.Since = got.Since
			}
			if c.MaxSteps > 0 && got.Until.IsZero() {
				state.Until = got.Until
			}
			if got != state {
				t.Fatalf("%+v: at hour %d the state is %+v, want %+v", c, n, got, state)
			}
		}
	}
}

type counted struct {
	Source
	calls *int
}

func (c counted) around(t int64) stretch {
	*c.calls++
	return c.Source.around(t)
}

func TestTheCostOfAStateDoesNotGrowWithAhead(t *testing.T) {
	dense, _ := between("*/2 * * * *", "1-59/2 * * * *", time.UTC)
	calls := 0
	c := &Calendar{Open: slices.Repeat([]Source{counted{dense, &calls}}, 100), Ahead: 366 * day}
	if state := c.At(utc(t, "2027-01-08T12:00:00Z")); state != (State{}) || calls > 3*defaultMaxSteps {
		t.Errorf("the state is %+v after %d steps", state, calls)
	}
}
