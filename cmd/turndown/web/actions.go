package web

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/overrides"
	"github.com/turndown-gitops/turndown/cmd/turndown/web/access"
	"github.com/turndown-gitops/turndown/cmd/turndown/web/signin"
	"github.com/turndown-gitops/turndown/cmd/turndown/web/view"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/policies/window"
)

// The actions, as the last part of a form's path.
const (
	actionWake   = "wake"
	actionExtend = "extend"
	actionSleep  = "sleep"
	actionLetGo  = "let-go"
)

const (
	actionTimeout = 20 * time.Second
	// showTimeout is how long an answer waits for the feed, so that the next page has the change in it.
	showTimeout = 3 * time.Second
)

// forPage turns the command line's advice into the page's.
var forPage = strings.NewReplacer("give --for or --until", "choose a length or an end", "an override would", "a hold would")

// An outcome is what an action did.
type outcome struct {
	notice string
	// shows reports whether a state of the cluster has it.
	shows func(*view.Cluster) bool
}

// retry is a form that was refused, as it was filled in.
type retry struct {
	Form  holdForm
	Cause string
}

func (s *server) act(w http.ResponseWriter, v visit) {
	name, action := v.PathValue("name"), v.PathValue("action")
	if refusal := s.checkAction(v, name, action); refusal != nil {
		s.send(w, v, *refusal)
		return
	}
	form := holdForm{
		Back: signin.LocalPath(v.PostFormValue("back")), For: cmp.Or(v.PostFormValue("for"), defaultLength),
		Until: v.PostFormValue("until"), Reason: strings.TrimSpace(text.Plain(v.PostFormValue("reason"))),
	}
	// A closed tab must not stop a write between the new hold and the deletion of the old.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(v.Context()), actionTimeout)
	defer cancel()
	request := overrides.Request{Cluster: inspect.Cluster{Client: s.Client}, Scope: decide.Scope{Namespace: name}, By: v.who.Name}
	var done outcome
	var err error
	if action == actionLetGo {
		done, err = letGo(ctx, v, request)
	} else {
		done, err = hold(ctx, v, request, action, form)
	}
	logger := log.FromContext(ctx).WithValues("user", v.who.Name, "action", action, "namespace", name)
	if err != nil {
		logger.Info("An action failed", "cause", err.Error())
		s.send(w, v, v.screen(func(v visit) screen { return retryScreen(v, name, form, err) }))
		return
	}
	logger.Info("An action was taken", "outcome", done.notice)
	s.awaitShown(v.Context(), done)
	s.putNotice(w, done.notice)
	http.Redirect(w, v.Request, s.PublicURL.Path+form.Back, http.StatusSeeOther)
}

// checkAction returns the screen that refuses an action, if one does. It asks Kubernetes afresh.
func (s *server) checkAction(v visit, name, action string) *screen {
	if !isNamespace(name) || !slices.Contains([]string{actionWake, actionExtend, actionSleep, actionLetGo}, action) {
		return &notFound
	}
	if err := v.ParseForm(); err != nil {
		return new(message(http.StatusBadRequest, "That form cannot be read", "It is damaged, or larger than 32 kB. Nothing was changed. Go back, and try again."))
	}
	right, refusal := access.Hold, "You may not change "+name
	if action == actionLetGo && v.holder() != v.who.Name {
		right, refusal = access.End, "You may not end others' holds in "+name
	}
	switch allowed := v.rights.Afresh(access.See, name) && v.rights.Afresh(right, name); {
	case v.rights.Err() != nil:
		return &unchecked
	case !allowed && right == access.End:
		return new(message(http.StatusForbidden, refusal, "That takes the right to delete its TurndownOverrides. Ask the holder to let go, or overrule the hold with one of your own."))
	case !allowed:
		return new(s.accessScreen(v, http.StatusForbidden, refusal, name))
	case v.state.Cluster == nil:
		return &loading
	}
	return nil
}

// holder is whose holds a form lets go of. It is never empty, which to Cancel would mean everyone's.
func (v visit) holder() string { return cmp.Or(v.PostFormValue("holder"), v.who.Name) }

func hold(ctx context.Context, v visit, request overrides.Request, action string, form holdForm) (_ outcome, err error) {
	cluster, name, now := v.state.Cluster, request.Scope.Namespace, time.Now()
	request.State, request.Reason = v1alpha1.OverrideAwake, form.Reason
	from := now
	switch action {
	case actionSleep:
		request.State = v1alpha1.OverrideAsleep
	case actionExtend:
		from, request.Reason = window.Latest(now, cluster.AwakeUntil(name)), cmp.Or(form.Reason, cluster.ReasonOf(name, v.who.Name))
	}
	if request.Until, err = form.end(from, v.zone); err != nil {
		return outcome{}, err
	}
	if request.Until.IsZero() && action == actionExtend {
		request.Until = cluster.View.Config.NextScheduledChange(request.Scope, from)
	}
	// The feed's evaluation may be a minute old, and a maxOverride counts from now.
	result, err := request.Write(ctx, inspect.View{Evaluation: evaluate.EvaluateOnce(cluster.View.Config, nil, now), Access: cluster.View.Access})
	if err != nil {
		return outcome{}, err
	}
	reader := v.reader()
	sentences := []string{"You hold " + name + " " + strings.ToLower(string(request.State)) + " until " + reader.At(result.Until).Text + "."}
	if len(result.Overrules) > 0 {
		sentences = append(sentences, "That overrules "+holders(result.Overrules)+".")
	}
	for _, note := range result.Notes {
		sentences = append(sentences, view.Sentence(reader.Tell(forPage.Replace(note.String()), "")))
	}
	return outcome{strings.Join(sentences, " "), func(c *view.Cluster) bool { return c.Has(name, result.Name) }}, nil
}

func letGo(ctx context.Context, v visit, request overrides.Request) (outcome, error) {
	name := request.Scope.Namespace
	request.Holder = v.holder()
	result, err := request.Cancel(ctx)
	if err != nil {
		return outcome{}, err
	}
	notice := "You have let go of " + name + "."
	if len(result.Deleted) == 0 {
		notice = "That hold on " + name + " had ended already."
	} else if request.Holder != v.who.Name {
		notice = "You have ended the hold of " + text.Plain(request.Holder) + " on " + name + "."
	}
	if len(result.Remaining) > 0 {
		notice += " It is still held by " + holders(result.Remaining) + "."
	}
	return outcome{notice, func(c *view.Cluster) bool {
		return !slices.ContainsFunc(result.Deleted, func(deleted string) bool { return c.Has(name, strings.TrimPrefix(deleted, name+"/")) })
	}}, nil
}

func holders(held []inspect.OverrideStatus) string {
	var names []string
	for _, o := range held {
		names = append(names, text.Plain(o.Who()))
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}

func retryScreen(v visit, name string, form holdForm, err error) screen {
	status, cause := http.StatusUnprocessableEntity, v.reader().Tell(forPage.Replace(err.Error()), "the cause is in another namespace: ask the platform team")
	if _, lost := errors.AsType[interface {
		error
		Timeout() bool
	}](err); lost || apierrors.IsInternalError(err) || apierrors.IsServiceUnavailable(err) || apierrors.IsTimeout(err) {
		status, cause = http.StatusBadGateway, "Kubernetes did not answer: look at the namespace, and try again if nothing has changed"
	}
	page, _ := v.state.Cluster.Namespace(v.reader(), name)
	form.Summary = page.Summary
	form.Name = name
	return screen{Status: status, Template: "retry", Title: "That did not work", Tab: "namespaces", Content: retry{form, view.Sentence(cause)}}
}

func (s *server) awaitShown(ctx context.Context, done outcome) {
	ctx, cancel := context.WithTimeout(ctx, showTimeout)
	defer cancel()
	for state := s.Feed.Latest(); !done.shows(state.Cluster); state = s.Feed.Latest() {
		select {
		case <-state.Replaced():
		case <-ctx.Done():
			return
		}
	}
}
