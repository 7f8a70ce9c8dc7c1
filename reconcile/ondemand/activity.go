package ondemand

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	prometheus "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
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
}

func (p *pass) collectActivity() {
	for name, answer := range p.queries.collect() {
		if last := p.polls[name]; last != nil {
			last.activity = answer
		}
	}
}

// askActivity renews a record with what Prometheus has seen, and reports whether that lets the namespace sleep now.
// It never asks about a namespace that sleeps: a proxy also counts the monitors that the waker has answered.
func (p *pass) askActivity(n *namespace, record *wakerapi.Record) (silent bool, unknown string) {
	var sources []*v1alpha1.Activity
	var idleAfter time.Duration
	for _, own := range n.onDemands {
		if own.AsksPrometheus() {
			sources, idleAfter = append(sources, own.Source.Activity), max(idleAfter, p.evaluation.Config.IdleAfter(own))
		}
	}
	server := p.evaluation.Config.Limits.PrometheusURL
	switch {
	case len(sources) == 0 || n.asleep || !n.running:
		delete(p.polls, n.name)
		return true, ""
	case server == "":
		return false, "onDemand.activity needs a policy with prometheusURL"
	case !slices.ContainsFunc(n.workloads, func(w evaluate.OnDemandWorkload) bool { return w.Verdict.OnDemand != nil && w.Verdict.Override == nil }):
		delete(p.polls, n.name) // when onDemand next applies, the first question covers the time before
		return false, ""
	}
	var queries []string
	for _, source := range sources {
		queries = append(queries, queryFor(source, n.name, p.servicesIn[n.name]))
	}
	last := p.polls[n.name]
	if question := fmt.Sprint(server, queries, idleAfter); last == nil || last.question != question {
		// The doubt on record stands until there is an answer.
		last = &poll{activity{unknown: record.Unknown}, question}
		p.polls[n.name] = last
	}
	record.Renew(last.usedAt, "traffic that Prometheus saw")

	idle := slices.ContainsFunc(n.workloads, func(w evaluate.OnDemandWorkload) bool { return w.Verdict.Idle }) &&
		record.Last.Equal(p.evaluation.Config.Inputs.Use[n.name].Last)
	quiet := last.final && last.unknown == "" && last.usedAt.IsZero() && !last.askedAt.Before(record.Last)
	due := last.askedAt.Add(idleAfter / pollsPerIdle)
	if idle || last.unknown != "" {
		due = last.askedAt.Add(min(answerLife, idleAfter/pollsPerIdle))
	}
	if p.lookAgainAt(due); !p.now.Before(due) || idle && !last.final && last.unknown == "" {
		ctx, now := p.ctx, p.now
		p.queries.start(n.name, func() activity { return ask(ctx, server, n.name, queries, idleAfter, now, idle) })
	}
	return idle && quiet && p.now.Sub(last.askedAt) < answerLife+queryTimeout, last.unknown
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
