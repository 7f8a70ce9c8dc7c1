package hook

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/hooks"
	"github.com/turndown-gitops/turndown/policies/window"
)

// callsPerRound is how many calls one write of the sent messages claims. They are made at once, so that a crash loses few.
const callsPerRound = 16

// A delivery is one call with the messages that it carries, or the reason why there can be none.
type delivery struct {
	call
	messages []hooks.Message
	// shares reports whether a team's messages go to the same receiver.
	shares func(team string) bool
	err    error
}

// tell makes one round of a hook's calls, so that other hooks get their turn, and returns when the next is due.
func (r *run) tell(ctx context.Context, key string) (time.Time, error) {
	latest, now := r.Store.Evaluation(), r.Store.Clock().Now().Round(0)
	if latest == nil {
		return time.Time{}, nil
	}
	stored, _ := r.sent.Get(r.sentName(key))
	hook, inForce := latest.Config.MessageHooks()[key]
	switch {
	case stored.err != nil: // status names it
		return time.Time{}, nil
	case !inForce && stored.object != nil && stored.messages.Spent(now):
		return time.Time{}, sentKind.Delete(ctx, r.Client, stored.object)
	case !inForce, hooks.RefusedHost(latest.Config.Limits.HookHosts, hook.Hook) != "": // status names the host
		return time.Time{}, nil
	case hook.At == v1alpha1.HookAtBeforeSleep && r.Store.SleepBlocked(decide.Verdict{}) != "":
		return time.Time{}, nil
	}
	audience := latest.Audience(hook, now)
	audience.PageURL = r.PageURL
	if round := hooks.Messages(hook.Hook, stored.messages, audience, r.ClusterName, now); !round.Changed && len(round.Due) == 0 {
		return round.Next, nil
	}
	// The cache may not show our last write yet.
	stored, err := r.readSent(ctx, key)
	if err != nil || stored.err != nil {
		return time.Time{}, err
	}
	round := hooks.Messages(hook.Hook, stored.messages, audience, r.ClusterName, now)
	deliveries, next := r.plan(ctx, hook.Hook, round.Due, latest.Config.Limits.HookHosts)
	for _, d := range deliveries {
		for _, message := range d.messages {
			round.Claim(message)
		}
	}
	if round.Changed {
		// Messages that may be claimed are sent, even during a shutdown.
		claim, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
		defer cancel()
		if err := r.storeSent(claim, &stored, round.SentMessages, true); apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
			return now, nil
		} else if err != nil && !r.wasStored(claim, &stored, round.SentMessages) {
			return time.Time{}, err
		}
	}
	ctx = log.IntoContext(context.WithoutCancel(ctx), log.FromContext(ctx).WithValues("hook", hook.Name))
	if r.deliver(ctx, round, deliveries) {
		err = r.persist(ctx, func(ctx context.Context) error { return r.storeSent(ctx, &stored, round.SentMessages, false) })
	}
	return window.Soonest(round.Next, next), client.IgnoreNotFound(err)
}

// plan picks the calls that their receivers take now. next is when the first of the rest can be made.
func (r *run) plan(ctx context.Context, hook v1alpha1.Hook, due []hooks.Message, hosts []string) (deliveries []*delivery, next time.Time) {
	if len(due) == 0 {
		return nil, time.Time{}
	}
	secrets, err := r.readSecrets(ctx, hook)
	if err != nil {
		return []*delivery{{messages: due, err: err}}, time.Time{}
	}
	calls := 0
	for _, d := range group(hook, due, secrets, hosts) {
		if d.err != nil {
			deliveries = append(deliveries, d)
			continue
		}
		if calls == callsPerRound {
			return deliveries, r.Store.Clock().Now()
		}
		if at := r.pacer.take(d.call); !at.IsZero() {
			next = window.Soonest(next, at)
			continue
		}
		if hook.Format != "" {
			body, count := hooks.Bundle(hook.Format, d.messages)
			if count < len(d.messages) {
				next = window.Soonest(next, r.Store.Clock().Now().Add(pace))
			}
			d.request.Body, d.messages = body, d.messages[:count]
		}
		d.key = idempotencyKey(r.ClusterName+"/"+hooks.Key(hook), d.namespaces(), d.messages[0].Time)
		deliveries, calls = append(deliveries, d), calls+1
	}
	return deliveries, next
}

// group gives each message a call of its own, but for ready-made ones to the same channel, which share one.
func group(hook v1alpha1.Hook, due []hooks.Message, secrets secrets, hosts []string) (deliveries []*delivery) {
	shared := map[string]*delivery{}
	for _, message := range due {
		d := &delivery{shares: func(team string) bool { return urlKey(secrets.url, team) == urlKey(secrets.url, message.Team) }}
		request, err := hooks.Render(hook, message.Values)
		d.err = err
		if err == nil {
			d.call, d.err = secrets.address(hook, request, message.Team, hosts)
		}
		if d.err != nil || hook.Format != "" {
			same := fmt.Sprint(d.err, d.request.URL, d.request.Header)
			if first := shared[same]; first != nil {
				first.messages = append(first.messages, message)
				continue
			}
			shared[same] = d
		}
		d.messages, deliveries = []hooks.Message{message}, append(deliveries, d)
	}
	return deliveries
}

func (d *delivery) namespaces() string {
	var names []string
	for _, message := range d.messages[:min(len(d.messages), 20)] {
		names = append(names, message.Namespace)
	}
	return strings.Join(names, ",")
}

// deliver makes the calls, notes their results in the round, and reports whether that has changed it.
func (r *run) deliver(ctx context.Context, round *hooks.Round, deliveries []*delivery) (changed bool) {
	var calls sync.WaitGroup
	for _, d := range deliveries {
		if d.err == nil {
			calls.Go(func() { _, d.err = r.send(ctx, d.call) })
		}
	}
	calls.Wait()
	// Successes come first, so that they drop no error of this round.
	for _, d := range deliveries {
		if d.err == nil && round.Succeeded(d.shares) {
			changed = true
		}
	}
	for _, d := range deliveries {
		if logger := log.FromContext(ctx).WithValues("namespaces", d.namespaces()); d.err != nil {
			logger.Error(d.err, "A message was not sent")
			round.Failed(d.messages, r.failure(d.err))
			changed = true
		} else {
			logger.Info("Sent a message")
		}
	}
	return changed
}
