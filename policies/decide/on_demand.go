package decide

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/window"
)

const (
	defaultIdleAfter = 30 * time.Minute
	// minLocalIdle keeps a team from turning the controller's writes into a flood.
	minIdle, minLocalIdle = time.Second, 5 * time.Minute

	maxIgnored       = 50
	maxIgnoredLength = 200
	maxQuery         = 4096
)

// allTime is the one window of an onDemand schedule that has no other.
var allTime = window.Span{From: time.Date(1900, 1, 1, 0, 0, 0, 0, time.UTC), Until: time.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC)}

// OnDemand is a schedule's onDemand, compiled.
type OnDemand struct {
	Schedule *Schedule
	Source   *v1alpha1.OnDemand
	// Always is true for a schedule with neither windows nor holidays.
	Always              bool
	OnRequest, OnDeploy bool

	idleAfter time.Duration
	idle      string
}

// Use is what is known of one namespace's use.
type Use struct {
	// Last is when it was last used, or zero, and By says by what.
	Last time.Time
	By   string
	// Caller is who opened that connection, if a witness could tell: Kind/namespace/name, Node/name or an address.
	Caller string
	// Calls are those that have crossed its border, either way.
	Calls Calls
	// Unknown says why it may be in use without our knowing.
	Unknown string
	// CannotWake says why no request could wake it.
	CannotWake string
}

func (s *Schedule) compileOnDemand(v *validator, at *field.Path) {
	spec := &s.Source.Spec
	source := spec.OnDemand
	if source == nil || s.WholeCluster {
		return
	}
	if spec.Workloads == nil {
		v.add(field.ErrorList{field.Forbidden(at, "only a schedule that selects workloads can have onDemand")})
	}
	wakesOn := func(use v1alpha1.WakeOn) bool { return len(source.WakeOn) == 0 || slices.Contains(source.WakeOn, use) }
	s.OnDemand = &OnDemand{
		Schedule: s, Source: source, Always: len(spec.Windows) == 0 && spec.Holidays == nil,
		OnRequest: wakesOn(v1alpha1.WakeOnRequest), OnDeploy: wakesOn(v1alpha1.WakeOnDeploy),
		idleAfter: v.duration(at.Child("idleAfter"), source.IdleAfter, defaultIdleAfter),
		idle:      "schedule " + s.Name + " lets what is idle sleep",
	}
	if s.OnDemand.Always {
		s.asked.Open = append(s.asked.Open, allTime)
	}
	if idleAfter := s.OnDemand.idleAfter; s.Source.IsLocal() && idleAfter < minLocalIdle {
		v.check(at.Child("idleAfter"), source.IdleAfter, errors.New("must be 5m at least in a local schedule"))
	} else if idleAfter < minIdle {
		v.check(at.Child("idleAfter"), source.IdleAfter, errors.New("must be 1s at least"))
	}
	if source.WakeOn != nil && len(source.WakeOn) == 0 {
		v.add(field.ErrorList{field.Required(at.Child("wakeOn"), "give Request, Deploy or both")})
	}
	for i, use := range source.WakeOn {
		v.oneOf(at.Child("wakeOn").Index(i), string(use), "Request", "Deploy")
	}
	if source.Confirm && !s.OnDemand.OnRequest {
		v.add(field.ErrorList{field.Forbidden(at.Child("confirm"), "there is a page to click only if wakeOn has Request")})
	}
	if source.Ignore != nil {
		validatePatterns(v, at.Child("ignore", "userAgents"), source.Ignore.UserAgents)
		validatePatterns(v, at.Child("ignore", "paths"), source.Ignore.Paths)
		for i, path := range source.Ignore.Paths {
			if path != "" && !strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "*") {
				v.check(at.Child("ignore", "paths").Index(i), path, errors.New("must start with / or *"))
			}
		}
	}
	if source.Activity != nil {
		validateActivity(v, at.Child("activity"), source.Activity, s.Source.IsLocal())
	}
}

func validatePatterns(v *validator, at *field.Path, patterns []string) {
	if !v.atMost(at, len(patterns), maxIgnored) {
		return
	}
	for i, pattern := range patterns {
		if len(pattern) > maxIgnoredLength {
			v.add(field.ErrorList{field.TooLong(at.Index(i), "", maxIgnoredLength)})
		} else if strings.Trim(pattern, "* ") == "" {
			v.check(at.Index(i), pattern, errors.New("must have some text besides *, or no request could wake anything"))
		}
	}
}

func validateActivity(v *validator, at *field.Path, activity *v1alpha1.Activity, local bool) {
	switch query := strings.TrimSpace(activity.Query); {
	case (activity.Preset == "") == (query == ""):
		v.add(field.ErrorList{field.Required(at, "give either preset or query")})
	case query == "":
		v.oneOf(at.Child("preset"), string(activity.Preset), "ingress-nginx", "traefik", "istio", "envoy-gateway", "linkerd", "none")
	case local:
		v.add(field.ErrorList{
			field.Forbidden(at.Child("query"), "a query can read any namespace's metrics, so only a cluster schedule can have one: use a preset"),
		})
	case len(query) > maxQuery:
		v.add(field.ErrorList{field.TooLong(at.Child("query"), "", maxQuery)})
	}
}

func validatePrometheusURL(v *validator, at *field.Path, value string) {
	switch parsed, err := url.Parse(value); {
	case value == "":
	case err == nil && parsed.User != nil:
		v.check(at, parsed.Redacted(), errors.New("must not hold credentials, which anyone who can read the policy would see"))
	case err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https":
		v.check(at, value, errors.New("not an http or https URL, such as http://prometheus.monitoring:9090"))
	}
}

// HasOnDemand reports whether any schedule in force has onDemand.
func (c *Config) HasOnDemand() bool { return c.hasOnDemand }

// InUse returns the config in which every namespace is used all the while until a time.
func (c *Config) InUse(until time.Time) *Config {
	in := c.Inputs
	in.Use = map[string]Use{}
	for name := range c.namespaces {
		in.Use[name] = Use{Last: until}
	}
	return c.next(in, c.withDryRuns)
}

// IdleAfter is how long use keeps a namespace awake. Anyone can send a request, so it buys no more time than an override may.
func (c *Config) IdleAfter(o *OnDemand) time.Duration {
	if limit := c.Limits.MaxOverride; limit > 0 {
		return min(o.idleAfter, limit)
	}
	return o.idleAfter
}

// OnDemands lists the onDemand of those of a verdict's schedules whose hours count, whether or not it applies now.
func (v Verdict) OnDemands() (found []*OnDemand) {
	if v.Protected() {
		return nil
	}
	hours, _ := HoursOf(v.Selecting)
	for _, schedule := range hours {
		if schedule.OnDemand != nil {
			found = append(found, schedule.OnDemand)
		}
	}
	return found
}

func (v Verdict) wakesOnRequest() bool {
	return slices.ContainsFunc(v.OnDemands(), func(own *OnDemand) bool { return own.OnRequest })
}

// onDemandClips warns of what a schedule's onDemand lacks, or rules out.
func (c *Config) onDemandClips(s *Schedule, at *field.Path) (conflicts []PolicyConflict) {
	own := s.OnDemand
	if own == nil {
		return nil
	}
	if limit := c.IdleAfter(own); limit < own.idleAfter {
		conflicts = append(conflicts, PolicyConflict{
			Path: at.Child("onDemand", "idleAfter"), Message: "a policy's maxOverride cuts idleAfter to " + limit.String(),
		})
	}
	// A team's repo has no policies, and so cannot tell.
	if own.AsksPrometheus() && c.Limits.PrometheusURL == "" && (len(c.Policies) > 0 || !s.Source.IsLocal()) {
		conflicts = append(conflicts, PolicyConflict{
			Path: at.Child("onDemand", "activity"), Message: "nothing falls asleep for being idle until a policy has prometheusURL",
		})
	}
	if own.OnRequest && slices.ContainsFunc(s.Source.Spec.Workloads.Kinds, func(kind string) bool {
		return strings.EqualFold(kind, target.LoadBalancers)
	}) {
		conflicts = append(conflicts, PolicyConflict{
			Path: at.Child("workloads", "kinds"), Message: "it releases no load balancer while wakeOn has Request, since that is a request's way in",
		})
	}
	return conflicts
}

// WakesOn names the kinds of use that any of them wakes on.
func WakesOn(all ...*OnDemand) (uses []string) {
	if slices.ContainsFunc(all, func(own *OnDemand) bool { return own.OnRequest }) {
		uses = append(uses, string(v1alpha1.WakeOnRequest))
	}
	if slices.ContainsFunc(all, func(own *OnDemand) bool { return own.OnDeploy }) {
		uses = append(uses, string(v1alpha1.WakeOnDeploy))
	}
	return uses
}

// AsksPrometheus reports whether there is a query, or a preset that has one.
func (o *OnDemand) AsksPrometheus() bool {
	return o.Source.Activity != nil && o.Source.Activity.Preset != v1alpha1.PresetNone
}

// weighUse lets recent use outrank the windows, for each schedule that has onDemand and asks for sleep.
func (c *Config) weighUse(v *Verdict, hours []*Schedule, in *scope, now time.Time) {
	for _, schedule := range hours {
		own := schedule.OnDemand
		if own == nil || !schedule.calendar.At(now).Open {
			continue
		}
		if v.OnDemand == nil || own.OnRequest && !v.OnDemand.OnRequest {
			v.OnDemand = own
		}
		switch idleAt := in.use.Last.Add(c.IdleAfter(own)); {
		case in.use.Last.IsZero():
		case now.Before(idleAt):
			// The message has no time in it, or each renewal would be a write of status.
			v.Asleep, v.Used, v.Reason, v.Message = false, true, ReasonInUse, "recent use of namespace "+in.namespace.Name
			v.Since, v.Until, v.holder = in.use.Last, window.Soonest(v.Until, idleAt), holder{schedule.Source.ObjectKind(), schedule.Source}
		case v.Asleep:
			v.Since = window.Latest(v.Since, idleAt)
		}
	}
}

// UseUnknown returns the verdict on a workload that is still running, and that is not known to be idle.
func (v Verdict) UseUnknown(why string) Verdict {
	if !v.Asleep || !v.Idle {
		return v
	}
	return v.inDoubt(ReasonUseUnknown, why)
}

func (v Verdict) inDoubt(reason Reason, why string) Verdict {
	source := v.OnDemand.Schedule.Source
	v.Asleep, v.Used, v.Blocked, v.Size = false, true, "", 0
	v.Reason, v.Message, v.holder = reason, why, holder{source.ObjectKind(), source}
	return v
}

// nextIdle returns when the use of some namespace next runs out, or zero.
func (c *Config) nextIdle(now time.Time) (next time.Time) {
	for namespace, use := range c.Inputs.Use {
		for _, schedule := range c.Reaching(namespace) {
			if schedule.OnDemand == nil {
				continue
			}
			if idleAt := use.Last.Add(c.IdleAfter(schedule.OnDemand)); idleAt.After(now) {
				next = window.Soonest(next, idleAt)
			}
		}
	}
	return next
}
