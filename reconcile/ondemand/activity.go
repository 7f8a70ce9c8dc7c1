package ondemand

import (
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
)

// activity is what Prometheus said of a namespace.
type activity struct {
	askedAt time.Time
	// usedAt is zero if nothing was seen.
	usedAt time.Time
	// final is true if it was asked about all of idleAfter, when that had run out.
	final   bool
	unknown string
}

// poll is the last answer about a namespace, and the question that it was for.
type poll struct {
	activity
	question string
	busy     bool
}

// Prometheus is the witness that asks a proxy's counters.
type Prometheus struct {
	mu    sync.Mutex
	polls map[string]*poll
}

// Ask implements Witness.
func (p *Prometheus) Ask(ctx context.Context, now time.Time, questions []witness.Question, changed func()) map[string]witness.Report {
	p.mu.Lock()
	defer p.mu.Unlock()
	polls, reports := map[string]*poll{}, map[string]witness.Report{}
	for _, q := range questions {
		if q.PrometheusURL == "" {
			reports[q.Namespace] = witness.Report{Failed: "onDemand.activity needs a policy with prometheusURL"}
			continue
		}
		var queries []string
		for _, source := range q.Activities {
			queries = append(queries, queryFor(source, q.Namespace, q.Services))
		}
		last, idle := p.polls[q.Namespace], !q.IdleAt.IsZero()
		if question := fmt.Sprint(q.PrometheusURL, queries, q.IdleAfter); last == nil || last.question != question {
			last = &poll{question: question}
		}
		polls[q.Namespace] = last
		report := witness.Report{Failed: last.unknown, Through: last.askedAt, Next: last.askedAt.Add(q.IdleAfter / pollsPerIdle)}
		if idle || last.unknown != "" {
			report.Next = last.askedAt.Add(min(answerLife, q.IdleAfter/pollsPerIdle))
		}
		if !last.usedAt.IsZero() {
			report.Seen = []witness.Sighting{{At: last.usedAt, By: "traffic that Prometheus saw"}}
		} else if last.final {
			report.Since = last.askedAt.Add(-q.IdleAfter)
		}
		reports[q.Namespace] = report
		if !last.busy && (!now.Before(report.Next) || last.askedAt.Before(q.IdleAt) && last.unknown == "") {
			last.busy = true
			go func() {
				defer changed()
				answer := ask(ctx, q.PrometheusURL, q.Namespace, queries, q.IdleAfter, now, idle)
				p.mu.Lock()
				defer p.mu.Unlock()
				last.activity, last.busy = answer, false
			}()
		}
	}
	p.polls = polls
	return reports
}

// ask looks at the last part of idleAfter. With final, it also looks at all of it, in case an earlier question went unanswered.
func ask(ctx context.Context, server, namespace string, queries []string, idleAfter time.Duration, now time.Time, final bool) activity {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	answer := activity{askedAt: now, final: final}
	used := func(window time.Duration) bool {
		return slices.ContainsFunc(queries, func(query string) bool {
			seen, err := queryValue(ctx, server, strings.ReplaceAll(query, "$window", model.Duration(window.Round(time.Second)).String()), namespace)
			if err != nil {
				answer.unknown = err.Error()
			}
			return seen
		})
	}
	recent := min(idleAfter, max(idleAfter/(pollsPerIdle-1), minWindow))
	if used(recent) {
		answer.usedAt, answer.unknown = now, ""
	} else if final && recent < idleAfter && answer.unknown == "" && used(idleAfter) {
		// When is not known, so it counts until the next question.
		answer.usedAt, answer.unknown = now.Add(idleAfter/pollsPerIdle-idleAfter), ""
	}
	return answer
}

// evaluate reports whether any of a query's values is above zero. Its errors go into status, so they say the same each time.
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
