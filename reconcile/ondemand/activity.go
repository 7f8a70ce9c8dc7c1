package ondemand

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/api"
	prometheus "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/policies/witness"
)

const (
	queryTimeout = 15 * time.Second
	// pollsPerIdle is how often in each idleAfter Prometheus is asked, and so a Lease written at most.
	pollsPerIdle = 4
	// minWindow holds two samples at the usual intervals of scrapes.
	minWindow = 2 * time.Minute
	// answerLife is how long silence lets a namespace sleep, and how soon a question that failed is asked again.
	answerLife = 30 * time.Second
	// maxPolls are under way at once.
	maxPolls = 8
)

// Prometheus is the witness that asks a proxy's counters.
type Prometheus struct {
	mu    sync.Mutex
	polls map[string]*poll
	// turns has an entry for each poll that is under way.
	turns chan struct{}
}

// poll is the last answer about a namespace. It is forgotten when the namespace sleeps.
type poll struct {
	activity
	// question is what the answer was for.
	question string
	// requested is true once the waker has had a request for the namespace.
	requested, busy bool
}

// activity is what Prometheus said of a namespace.
type activity struct {
	askedAt time.Time
	// usedAt is zero if nothing was seen.
	usedAt time.Time
	// final is true if it was asked about all of idleAfter, when that had run out.
	final bool
	// counted is true once the namespace has been seen to have a counter.
	counted bool
	unknown string
}

// queries are those about one namespace, with $window still in them.
type queries struct {
	used []string
	// counts ask whether a preset has a counter. The user's own query has no answer at all without one.
	counts []string
	// gap is why a preset may have none.
	gap string
}

func queriesFor(q witness.Question) (all queries) {
	for _, source := range q.Activities {
		if p, isPreset := presets[source.Preset]; isPreset {
			all.used, all.counts, all.gap = append(all.used, fillIn(p.used(), q)), append(all.counts, fillIn(p.counts(), q)), p.gap
		} else {
			all.used = append(all.used, fillIn(source.Query, q))
		}
	}
	return all
}

// Ask implements Witness.
func (p *Prometheus) Ask(ctx context.Context, now time.Time, questions []witness.Question, changed func()) map[string]witness.Report {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.turns == nil {
		p.turns = make(chan struct{}, maxPolls)
	}
	polls, reports := map[string]*poll{}, map[string]witness.Report{}
	for _, q := range questions {
		if q.PrometheusURL == "" {
			reports[q.Namespace] = witness.Report{Failed: "onDemand.activity needs a policy with prometheusURL"}
			continue
		}
		last := cmp.Or(p.polls[q.Namespace], &poll{})
		if question := questionOf(q); last.question != question {
			last = &poll{question: question, requested: last.requested}
		}
		last.requested = last.requested || strings.HasPrefix(q.Use.By, "a request")
		report := last.report(q)
		polls[q.Namespace], reports[q.Namespace] = last, report
		if !last.busy && (!now.Before(report.Next) || last.askedAt.Before(q.IdleAt) && last.unknown == "") {
			last.busy = true
			go p.poll(ctx, last, q, now, changed)
		}
	}
	p.polls = polls
	return reports
}

// questionOf changes when the queries do, and is far cheaper to make on every pass.
func questionOf(q witness.Question) string {
	words := []string{q.PrometheusURL, q.IdleAfter.String()}
	for _, source := range q.Activities {
		words = append(words, string(source.Preset), source.Query)
	}
	for _, service := range q.Services {
		words = append(words, service.Name)
	}
	return strings.Join(words, " ")
}

func (p *poll) report(q witness.Question) witness.Report {
	report := witness.Report{Failed: p.unknown, Through: p.askedAt, Next: p.askedAt.Add(q.IdleAfter / pollsPerIdle)}
	if !q.IdleAt.IsZero() || p.unknown != "" {
		report.Next = p.askedAt.Add(min(answerLife, q.IdleAfter/pollsPerIdle))
	}
	switch {
	case !p.usedAt.IsZero():
		report.Seen = []witness.Sighting{{At: p.usedAt, By: "traffic that Prometheus saw"}}
	case !p.final:
	case p.requested && !p.counted: // only a namespace that nobody has called may lack a counter
		report.Absent = "Prometheus has no counter for it, though it has had a request: " + queriesFor(q).gap
	default:
		report.Since = p.askedAt.Add(-q.IdleAfter)
	}
	return report
}

func (p *Prometheus) poll(ctx context.Context, last *poll, q witness.Question, now time.Time, changed func()) {
	defer changed()
	p.turns <- struct{}{}
	answer := ask(ctx, q, now, last.counted)
	<-p.turns
	p.mu.Lock()
	defer p.mu.Unlock()
	last.activity, last.busy = answer, false
}

// ask looks at the last part of idleAfter. Once that has run out, it also looks at all of it, in case an earlier question went unanswered.
func ask(ctx context.Context, q witness.Question, now time.Time, counted bool) activity {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	answer, all := activity{askedAt: now, final: !q.IdleAt.IsZero(), counted: true}, queriesFor(q)
	above := func(queries []string, window time.Duration) bool {
		return slices.ContainsFunc(queries, func(query string) bool {
			query = strings.ReplaceAll(query, "$window", model.Duration(window.Round(time.Second)).String())
			seen, err := queryValue(ctx, q.PrometheusURL, query, q.Namespace)
			if err != nil {
				answer.unknown = err.Error()
			}
			return seen
		})
	}
	recent := min(q.IdleAfter, max(q.IdleAfter/(pollsPerIdle-1), minWindow))
	switch {
	case above(all.used, recent):
		answer.usedAt, answer.unknown = now, ""
	case answer.final && recent < q.IdleAfter && answer.unknown == "" && above(all.used, q.IdleAfter):
		// When is not known, so it counts until the next question.
		answer.usedAt, answer.unknown = now.Add(q.IdleAfter/pollsPerIdle-q.IdleAfter), ""
	case !counted && len(all.counts) == len(all.used):
		answer.counted = answer.unknown == "" && above(all.counts, q.IdleAfter+minWindow)
	}
	return answer
}

// queryValue reports whether any of a query's values is above zero. Its errors go into status, so they say the same each time.
func queryValue(ctx context.Context, server, query, namespace string) (bool, error) {
	client, err := api.NewClient(api.Config{Address: server})
	if err != nil {
		return false, errors.New("the policy's prometheusURL is not a URL")
	}
	result, warnings, err := prometheus.NewAPI(client).Query(ctx, query, time.Time{})
	if refusal := (*prometheus.Error)(nil); errors.As(err, &refusal) && refusal.Type == prometheus.ErrBadData {
		return false, fmt.Errorf("the query is refused by Prometheus: %s", refusal.Msg)
	} else if err != nil {
		log.FromContext(ctx).Error(err, "Prometheus did not answer", "namespace", namespace)
		return false, errors.New("there is no answer from Prometheus")
	}
	var values []float64
	switch result := result.(type) {
	case *model.Scalar:
		values = append(values, float64(result.Value))
	case model.Vector:
		for _, sample := range result {
			if of, has := sample.Metric["namespace"]; !has || string(of) == namespace {
				values = append(values, float64(sample.Value))
			}
		}
	}
	if slices.ContainsFunc(values, func(value float64) bool { return value > 0 }) {
		return true, nil
	}
	// Thanos and Mimir warn of a result that lacks a store's part.
	if len(values) == 0 || slices.ContainsFunc(values, math.IsNaN) || len(warnings) > 0 {
		return false, errors.New("the answer from Prometheus is empty, partial or not a number")
	}
	return false, nil
}
