package chaos

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

func (l *local) manifest() *v1alpha1.TurndownLocalSchedule {
	obj := &v1alpha1.TurndownLocalSchedule{ObjectMeta: metav1.ObjectMeta{Namespace: l.namespace, Name: "hours"}}
	// With neither hours nor a need, an entry that has passed keeps it valid.
	past := harness.Between(time.Unix(0, 0), time.Unix(60, 0))
	obj.Spec = v1alpha1.LocalScheduleSpec{
		Disabled: l.disabled, Workloads: &v1alpha1.LocalWorkloads{GracePeriod: "1s"},
		KeepAwake: []v1alpha1.KeepAwake{{From: past.Sleep, Until: past.Wake}},
	}
	if l.only != "" {
		obj.Spec.Workloads.Names = []string{l.only}
	}
	if l.givesHours {
		obj.Spec.Windows = []v1alpha1.Window{l.window}
	}
	if l.needing {
		obj.Spec.Needs = []v1alpha1.Need{{Namespace: l.need.namespace, Timeout: "2s"}}
	}
	if l.needing && l.need.name != "" {
		obj.Spec.Needs[0].Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": l.need.name}}
	}
	if l.invalid {
		obj.Spec.TimeZone = "Asia/Kolkatta"
	}
	return obj
}

func (h hold) manifest(until time.Time) *v1alpha1.TurndownOverride {
	obj := harness.Override(h.reach.namespace, h.holder, h.state, until)
	obj.Annotations = map[string]string{v1alpha1.HolderAnnotation: h.holder}
	if h.reach.name != "" {
		obj.Spec.Workloads = &v1alpha1.OverrideWorkloads{Names: []string{h.reach.name}}
	}
	return obj
}

func (s *story) createCampus() {
	for _, l := range s.model.campus.locals {
		s.env.Create(s.t, harness.Namespace(l.namespace))
		l.exists, l.needing = true, l.namespace != "store"
		s.deliver(l)
	}
}

// deliver does what the team's kubectl would.
func (s *story) deliver(l *local) string {
	if l.exists {
		s.env.Apply(s.t, harness.YAML(s.t, l.manifest()))
	} else {
		s.env.Delete(s.t, l.manifest())
	}
	return fmt.Sprintf("%+v", *l)
}

// flipLocal turns a team's own day into night or back.
func (s *story) flipLocal() string {
	l := pick(s.random, s.model.campus.locals...)
	l.open, l.givesHours, l.exists, l.disabled, l.invalid = !l.open, true, true, false, false
	l.window = s.windowFor(l.open)
	return s.deliver(l)
}

func (s *story) editLocal() string {
	l := pick(s.random, s.model.campus.locals...)
	l.givesHours, l.exists, l.disabled, l.invalid = l.givesHours && s.random.IntN(2) == 0, true, false, false
	switch s.random.IntN(5) {
	case 0:
		l.exists = false
	case 1:
		l.disabled = true
	case 2:
		l.invalid = true
	default:
		l.needing = !l.needing
	}
	return s.deliver(l)
}

// hold has one of three holders let go of a namespace and, most times, take a new hold.
func (s *story) hold() string {
	c := s.model.campus
	w := pick(s.random, c.workloads...)
	h := hold{
		reach: need{w.namespace, pick(s.random, "", "", w.name)}, holder: pick(s.random, "ci", "oncall", "qa"),
		state: pick(s.random, v1alpha1.OverrideAwake, v1alpha1.OverrideAwake, v1alpha1.OverrideAsleep),
	}
	s.letGo(h)
	switch s.random.IntN(4) {
	case 0:
		return h.holder + " lets go of " + w.namespace
	case 1:
		s.env.Create(s.t, h.manifest(s.soon()))
		return fmt.Sprintf("%s holds %v %s for a moment", h.holder, h.reach, h.state)
	}
	created := h.manifest(harness.In(8 * time.Hour))
	harness.Check(s.t, s.env.Client.Create(s.t.Context(), created))
	h.created = created.CreationTimestamp.Time
	c.holds = append(c.holds, h)
	return fmt.Sprintf("%s holds %v %s", h.holder, h.reach, h.state)
}

func (s *story) letGo(h hold) {
	s.env.Delete(s.t, h.manifest(time.Time{}))
	s.model.campus.holds = slices.DeleteFunc(s.model.campus.holds, func(other hold) bool {
		return other.holder == h.holder && other.reach.namespace == h.reach.namespace
	})
}

// turnCampus ends every hold, and gives every local schedule a night or a day.
func (s *story) turnCampus(night bool) {
	for _, h := range slices.Clone(s.model.campus.holds) {
		s.letGo(h)
	}
	for _, l := range s.model.campus.locals {
		l.open, l.window, l.invalid = night, s.windowFor(night), false
		s.deliver(l)
	}
}

// turnAll brings dusk or dawn to the whole cluster. Without it, some team would nearly always keep the pool up.
func (s *story) turnAll() string { return s.turnTo(!s.model.campus.schedule.open) }

func (s *story) turnTo(night bool) string {
	s.turnCampus(night)
	for _, schedule := range s.model.schedules {
		schedule.open, schedule.window, schedule.disabled, schedule.removed = night, s.windowFor(night), false, false
	}
	s.push()
	return fmt.Sprint("every window open=", night)
}

// compareCampus checks that no hold is lost, and that each local schedule's status is current and true about its validity.
func (s *story) compareCampus() error {
	var errs []error
	for _, h := range s.model.campus.holds {
		live := h.manifest(time.Time{})
		errs = append(errs, s.env.Client.Get(s.t.Context(), client.ObjectKeyFromObject(live), live))
	}
	for _, l := range s.model.campus.locals {
		if !l.exists {
			continue
		}
		var live v1alpha1.TurndownLocalSchedule
		err := s.env.Client.Get(s.t.Context(), client.ObjectKeyFromObject(l.manifest()), &live)
		if status := live.Status; status.ObservedGeneration != live.Generation || l.invalid != (status.State == v1alpha1.StateFailed) {
			errs = append(errs, cmp.Or(err, fmt.Errorf("local schedule %+v is %s at generation %d of %d", *l, status.State, status.ObservedGeneration, live.Generation)))
		}
	}
	return errors.Join(errs...)
}
