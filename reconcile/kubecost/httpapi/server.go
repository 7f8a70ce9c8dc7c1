// Package httpapi serves the routes of Kubecost's cluster controller.
package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	kjson "sigs.k8s.io/json"

	"github.com/turndown-gitops/turndown/reconcile/kube"
	"github.com/turndown-gitops/turndown/reconcile/kubecost/rightsize"
)

const (
	maxScheduleBody = 64 << 10
	maxSizingBody   = 8 << 20
)

// API answers from the API server alone, so every replica can serve it.
type API struct {
	Client          client.Client
	Sizer           *rightsize.Sizer
	SystemNamespace string
	// Open lets anyone who can connect use every route.
	Open bool
}

// A route is a handler with what its caller must be allowed to do.
type route struct {
	verb      string
	resources []schema.GroupResource
	maxBody   int64
	// serve returns the whole body of the reply.
	serve func(*http.Request) (any, error)
}

// envelope is the body of every error, and of the schedule routes' replies.
type envelope struct {
	Code   int    `json:"code"`
	Status string `json:"status"`
	Data   any    `json:"data"`
}

func success(data any) envelope { return envelope{http.StatusOK, "success", data} }

// refusal is an error with its HTTP status.
type refusal struct {
	code int
	error
}

func refuse(code int, format string, args ...any) error {
	return refusal{code, fmt.Errorf(format, args...)}
}

// Handler serves the routes.
func (a *API) Handler() http.Handler {
	schedules, workloads := []schema.GroupResource{kube.Schedules.GroupResource()}, rightsize.PlannedResources()
	mux := http.NewServeMux()
	mux.Handle("GET /schedule", a.handle(route{"list", schedules, 0, a.getSchedule}))
	mux.Handle("POST /schedule", a.handle(route{"create", schedules, maxScheduleBody, a.postSchedule}))
	mux.Handle("/cancel", a.handle(route{"delete", schedules, maxScheduleBody, a.cancel}))
	mux.Handle("POST /requestsizer/planV2", a.handle(route{"patch", workloads, maxSizingBody, plan}))
	mux.Handle("POST /requestsizer/apply", a.handle(route{"patch", workloads, maxSizingBody, a.apply}))
	for path, allowed := range map[string]string{"/schedule": "GET, POST", "/requestsizer/planV2": "POST", "/requestsizer/apply": "POST"} {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Allow", allowed)
			reply(w, r, nil, refuse(http.StatusMethodNotAllowed, "this route takes %s", allowed))
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		reply(w, r, nil, refuse(http.StatusNotFound, "no such route"))
	})
	return mux
}

func (a *API) handle(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := a.authorize(r, route); err != nil {
			reply(w, r, nil, err)
			return
		}
		r.Body = http.MaxBytesReader(w, r.Body, route.maxBody)
		body, err := route.serve(r)
		reply(w, r, body, err)
	}
}

func reply(w http.ResponseWriter, r *http.Request, body any, err error) {
	code := http.StatusOK
	var refused refusal
	switch {
	case err == nil:
	case errors.As(err, &refused):
		code = refused.code
	case apierrors.IsInvalid(err):
		code = http.StatusBadRequest
	default:
		code = http.StatusInternalServerError
		log.FromContext(r.Context()).Error(err, "A request failed", "route", r.Pattern)
	}
	if err != nil {
		body = envelope{code, "error", err.Error()}
	}
	if code == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // fails only if the caller has gone
}

func readBody(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(r.Body)
	if tooLarge := (*http.MaxBytesError)(nil); errors.As(err, &tooLarge) {
		return nil, refuse(http.StatusRequestEntityTooLarge, "the body is larger than %d KiB", tooLarge.Limit>>10)
	} else if err != nil {
		return nil, refusal{http.StatusBadRequest, err}
	}
	return bytes.TrimPrefix(body, []byte("\uFEFF")), nil
}

// decodeBody refuses unknown fields, since a misspelt one would change what the request means.
func decodeBody(r *http.Request, into any) error {
	body, err := readBody(r)
	if err != nil {
		return err
	}
	unknown, err := kjson.UnmarshalStrict(body, into)
	if err = errors.Join(append(unknown, err)...); err != nil {
		return refuse(http.StatusBadRequest, "the body: %w", err)
	}
	return nil
}

func plan(r *http.Request) (any, error) {
	body, err := readBody(r)
	if err != nil {
		return nil, err
	}
	recommendations, err := rightsize.ParseReply(body)
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "the body is not a requestSizingV2 reply: %w", err)
	}
	return rightsize.NewPlan(recommendations), nil
}

func (a *API) apply(r *http.Request) (any, error) {
	body, err := readBody(r)
	if err != nil {
		return nil, err
	}
	var plan rightsize.Plan
	if err := json.Unmarshal(body, &plan); err != nil {
		return nil, refuse(http.StatusBadRequest, "the body is not a plan: %w", err)
	}
	return a.Sizer.Apply(r.Context(), plan), nil
}
