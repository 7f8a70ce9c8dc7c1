package web

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/overrides"
	"github.com/turndown-gitops/turndown/cmd/turndown/web/access"
	"github.com/turndown-gitops/turndown/cmd/turndown/web/view"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/policies/window"
)

const (
	actionTimeout = 20 * time.Second
	// showTimeout is how long an answer waits for the feed, so that the next page has the change in it.
	showTimeout = 3 * time.Second
)

// An action does what a form asks, for someone who has been checked. The request has the namespace and who asks.
type action func(context.Context, visit, overrides.Request, form) (outcome, error)

var actions = map[string]action{
	view.ActionWake: wake, view.ActionExtend: extend, view.ActionSleep: sleep, view.ActionLetGo: letGo, view.ActionUndo: undo,
}

// An outcome is what an action did. Gone names the overrides that it deleted.
type outcome struct {
	notice
	gone []string
}

// retry is a form that was refused, as it was filled in.
type retry struct {
	Form  form
	Cause string
}

func (s *server) act(w http.ResponseWriter, v visit) {
	name, act := v.PathValue("name"), v.PathValue("action")
	if refusal := s.checkAction(v, name, act); refusal != nil {
		s.send(w, v, *refusal)
		return
	}
	// A closed tab must not stop a write between the new hold and the deletion of the old.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(v.Context()), actionTimeout)
	defer cancel()
	request := overrides.Request{Cluster: inspect.Cluster{Client: s.Client}, Scope: decide.Scope{Namespace: name}, By: v.who.Name}
	// The second of a form that is sent twice must find the hold of the first, to replace it.
	sent, turn := formOf(v), name+"/"+v.who.Name
	s.acting.LockKey(turn)
	done, err := actions[act](ctx, v, request, sent)
	_ = s.acting.UnlockKey(turn) // it cannot fail
	logger := log.FromContext(ctx).WithValues("user", v.who.Name, "action", act, "namespace", name)
	if err != nil {
		logger.Info("An action failed", "cause", err.Error())
		s.send(w, v, v.screen(func(v visit) screen { return retryScreen(v, name, act, sent, err) }))
		return
	}
	logger.Info("An action was taken", "outcome", done.Text)
	done.Namespace = name
	s.awaitShown(v.Context(), done)
	s.putNotice(w, done.notice)
	http.Redirect(w, v.Request, s.PublicURL.Path+keeping(sent.Back, name), http.StatusSeeOther)
}

// keeping has a list that is filtered by state keep the namespace whose state has just changed.
func keeping(back, name string) string {
	address, err := url.Parse(back)
	if err != nil || !address.Query().Has("state") {
		return back
	}
	query := address.Query()
	query.Set("keep", name)
	address.RawQuery = query.Encode()
	return address.String()
}

// checkAction returns the screen that refuses an action, if one does. It asks Kubernetes afresh.
func (s *server) checkAction(v visit, name, act string) *screen {
	if !isNamespace(name) || actions[act] == nil {
		return &notFound
	}
	if err := v.ParseForm(); err != nil {
		return new(message(http.StatusBadRequest, "That form cannot be read",
			"It is damaged, or larger than 32 kB. Nothing was changed. Go back, and try again."))
	}
	right := access.Hold
	if act == view.ActionLetGo && v.holder() != v.who.Name {
		right = access.End
	}
	switch allowed := v.rights.Afresh(access.See, name) && v.rights.Afresh(right, name); {
	case v.rights.Err() != nil:
		return &unchecked
	case !allowed && right == access.End:
		return new(message(http.StatusForbidden, "You may not end what others asked for in "+name,
			"Ask them to stop it themselves, or overrule them by waking it or putting it to sleep."))
	case !allowed:
		return new(s.accessScreen(v, http.StatusForbidden, "You may not change "+name, name))
	case v.state.Cluster == nil:
		return &loading
	}
	return nil
}

// holder is whose holds a form ends. It is never empty, which to Cancel would mean everyone's.
func (v visit) holder() string { return cmp.Or(v.PostFormValue("holder"), v.who.Name) }

func wake(ctx context.Context, v visit, request overrides.Request, sent form) (outcome, error) {
	return keepAwake(ctx, v, request, sent, time.Now())
}

// extend counts from the time that its button showed.
func extend(ctx context.Context, v visit, request overrides.Request, sent form) (outcome, error) {
	from, err := time.Parse(time.RFC3339, v.PostFormValue("from"))
	if err != nil {
		from = v.state.Cluster.AwakeUntil(request.Scope.Namespace)
	}
	return keepAwake(ctx, v, request, sent, window.Latest(time.Now(), from))
}

func keepAwake(ctx context.Context, v visit, request overrides.Request, sent form, from time.Time) (_ outcome, err error) {
	request.State, request.Shorten = v1alpha1.OverrideAwake, v.PostFormValue("shorten") != ""
	request.Reason = cmp.Or(sent.Reason, v.state.Cluster.ReasonOf(v.reader(), request.Scope.Namespace))
	if request.Until, err = sent.end(v, from); err != nil {
		return outcome{}, err
	}
	return write(ctx, v, request, nil)
}

func sleep(ctx context.Context, v visit, request overrides.Request, sent form) (_ outcome, err error) {
	request.State, request.Reason = v1alpha1.OverrideAsleep, sent.Reason
	if request.Until, err = sent.end(v, time.Now()); err != nil {
		return outcome{}, err
	}
	forecast, err := request.Foresee(v.state.Cluster.View)
	if err != nil {
		return outcome{}, err
	}
	if view.NothingSleeps(forecast.Notes) {
		return outcome{}, mistake(v.reader().Notes(forecast.Notes))
	}
	return write(ctx, v, request, slices.DeleteFunc(forecast.Notes, func(n overrides.Note) bool { return n.Kind != overrides.NoteNeeded }))
}

// write takes the notes on needs from its caller, since its own evaluation has no workloads.
func write(ctx context.Context, v visit, request overrides.Request, needs []overrides.Note) (outcome, error) {
	// The feed's evaluation may be a minute old, and a maxOverride counts from now.
	seen, r := v.state.Cluster.View, v.reader()
	result, err := request.Write(ctx, inspect.View{Evaluation: evaluate.EvaluateOnce(seen.Config, nil, time.Now()), Access: seen.Access})
	if err != nil {
		return outcome{}, err
	}
	done := "You keep " + request.Scope.Namespace + " " + strings.ToLower(string(request.State)) + " until " + r.Clock(result.Until) + "."
	notes := r.Notes(append(needs, result.Notes...))
	return outcome{notice: notice{
		Text: view.Sentences(done, r.Overruling(result.Overrules), notes), Short: notes != "", Hold: result.Name, Undo: undoing(result.Replaced),
	}}, nil
}

func letGo(ctx context.Context, v visit, request overrides.Request, _ form) (outcome, error) {
	name, r := request.Scope.Namespace, v.reader()
	request.Holder = v.holder()
	result, err := request.Cancel(ctx)
	if err != nil {
		return outcome{}, err
	}
	var done outcome
	switch {
	case len(result.Ended) == 0:
		done.Text = "That had ended already in " + name + "."
	case request.Holder != v.who.Name:
		done.Text = "You have ended what " + r.Who(request.Holder) + " asked for in " + name + "."
	default:
		done.Text, done.Undo = "You no longer keep "+name+" "+strings.ToLower(string(result.Ended[0].State))+".", undoing(result.Ended)
	}
	if len(result.Remaining) > 0 {
		done.Text += " Still in force: " + r.Holders(result.Remaining) + "."
	}
	for _, deleted := range result.Deleted {
		done.gone = append(done.gone, strings.TrimPrefix(deleted, name+"/"))
	}
	return done, nil
}

// undo puts back the reader's earlier hold or, if there was none, deletes the one that an action made.
func undo(ctx context.Context, v visit, request overrides.Request, sent form) (outcome, error) {
	name := request.Scope.Namespace
	if until, err := time.Parse(time.RFC3339, sent.Until); err == nil && until.After(time.Now()) {
		request.State, request.Until, request.Reason, request.Shorten = v1alpha1.OverrideAwake, until, sent.Reason, true
		if v.PostFormValue("state") == string(v1alpha1.OverrideAsleep) {
			request.State = v1alpha1.OverrideAsleep
		}
		done, err := write(ctx, v, request, nil)
		done.Text, done.Undo = "Undone. "+done.Text, nil
		return done, err
	}
	made := v.state.Cluster.Own(v.reader(), name, v.PostFormValue("hold"))
	if made == nil {
		return outcome{}, mistake("That has ended or changed since, so there is nothing to undo.")
	}
	err := client.IgnoreNotFound(request.Client.Delete(ctx, made.DeepCopy()))
	return outcome{notice{Text: "Undone. " + name + " is as it was before."}, []string{made.Name}}, err
}

func retryScreen(v visit, name, act string, sent form, err error) screen {
	status, cause := http.StatusUnprocessableEntity, view.Refusal(err)
	switch typed, isMistake := errors.AsType[mistake](err); {
	case isMistake:
		cause = string(typed)
	case cause != "":
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		cause = "A rule of the cluster refused that. The platform team can tell more from its words: " + text.Plain(err.Error())
	default:
		status, cause = http.StatusBadGateway, "The cluster did not answer. Look at the environment, and try again if nothing has changed."
	}
	switch page, _ := v.state.Cluster.Namespace(v.reader(), name); act {
	case view.ActionSleep:
		sent.Offer = page.Sleep
	case view.ActionWake, view.ActionExtend:
		sent.Offer = page.Wake
	}
	return screen{Status: status, Template: "retry", Title: "That did not work", Tab: "namespaces", Content: retry{sent, cause}}
}

func (s *server) awaitShown(ctx context.Context, done outcome) {
	ctx, cancel := context.WithTimeout(ctx, showTimeout)
	defer cancel()
	for {
		state := s.Feed.Latest()
		has := func(name string) bool { return state.Cluster.Has(done.Namespace, name) }
		if (done.Hold == "" || has(done.Hold)) && !slices.ContainsFunc(done.gone, has) {
			return
		}
		select {
		case <-state.Replaced():
		case <-ctx.Done():
			return
		}
	}
}
