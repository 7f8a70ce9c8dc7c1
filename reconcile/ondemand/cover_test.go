package ondemand

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
)

// preview is a namespace that is on demand, with one Deployment and one Service.
type preview struct {
	// onDemand has the schedule's fields, and service those that differ from a plain Service's, in YAML.
	onDemand, service string
	unused            time.Duration
	// slice is the state in our slice, if there is one.
	slice                                        wakerapi.State
	asleep, held, ready, networkPolicy, noWakers bool
}

func (v preview) pass(g Gomega) (*pass, *namespace, *service) {
	now, labels := time.Date(2027, 1, 12, 14, 0, 0, 0, time.UTC), map[string]string{"app": "web"}
	meta := metav1.ObjectMeta{Namespace: "dev", Name: "web", CreationTimestamp: metav1.NewTime(now.Add(-2 * time.Hour))}

	schedule := &v1alpha1.TurndownSchedule{ObjectMeta: metav1.ObjectMeta{Name: "previews"}}
	g.Expect(yaml.UnmarshalStrict([]byte("{workloads: {namespaces: [dev]}, onDemand: {"+v.onDemand+"}}"), &schedule.Spec)).To(Succeed())
	in := decide.Inputs{
		SystemNamespace: "turndown", Schedules: []*v1alpha1.TurndownSchedule{schedule}, Namespaces: []target.Namespace{{Name: "dev"}},
		Use: map[string]decide.Use{"dev": {Last: now.Add(-v.unused)}},
	}
	if v.held {
		hold := &v1alpha1.TurndownOverride{ObjectMeta: meta}
		hold.Spec.State, hold.Spec.Until = v1alpha1.OverrideAsleep, "2027-01-12T15:00:00Z"
		in.Overrides = append(in.Overrides, hold)
	}

	deployment := &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Replicas: new(int32(3))}}
	deployment.Spec.Template.Labels = labels
	if v.asleep {
		deployment.Spec.Replicas = new(int32(0))
		metav1.SetMetaDataAnnotation(&deployment.ObjectMeta, v1alpha1.SavedAnnotation,
			`{"version":1,"kind":"Deployment.apps","schedule":"previews","fields":[{"path":"/spec/replicas","was":3,"set":0}]}`)
	}
	rule := sleeprule.Find(sleeprule.Builtin(), appsv1.SchemeGroupVersion.WithKind("Deployment").GroupKind())
	object, err := sleeprule.Read(rule, deployment)
	g.Expect(err).NotTo(HaveOccurred())

	whole := &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{
		Selector: labels, IPFamilies: []corev1.IPFamily{corev1.IPv4Protocol}, Ports: []corev1.ServicePort{{Protocol: corev1.ProtocolTCP}},
	}}
	g.Expect(yaml.UnmarshalStrict([]byte("{"+v.service+"}"), &whole.Spec)).To(Succeed())
	s, _ := trimService(whole)

	p := &pass{now: now, evaluation: evaluate.EvaluateOnce(decide.NewConfig(in), []*sleeprule.Object{object}, now)}
	p.servicesIn, p.withPolicy = map[string][]*service{"dev": {s}}, sets.New[string]()
	if !v.noWakers {
		p.wakers = map[discoveryv1.AddressType][]wakerapi.Endpoint{discoveryv1.AddressTypeIPv4: {{Address: "192.0.2.1", Ready: true}}}
	}
	if v.slice != "" {
		p.ours = map[types.NamespacedName]*wakerapi.Slice{
			{Namespace: "dev", Name: "web-turndown"}: {ServiceConfig: wakerapi.ServiceConfig{State: v.slice}},
		}
	}
	if v.ready {
		p.serving = sets.New(s.NamespacedName)
	}
	if v.networkPolicy {
		p.withPolicy.Insert("dev")
	}
	return p, newNamespace("dev", p.evaluation.OnDemand()["dev"]), s
}

func TestWhenAServiceLeadsToTheWaker(t *testing.T) {
	const lastThird, idle = 20 * time.Minute, 30 * time.Minute
	for name, test := range map[string]struct {
		preview
		// mayBeInUse is true while Prometheus has not confirmed the silence.
		mayBeInUse bool
		want       wakerapi.State
	}{
		"in use":                      {preview: preview{unused: lastThird - time.Second, ready: true}},
		"in the last third":           {preview: preview{unused: lastThird, ready: true}, want: wakerapi.Awake},
		"but with a NetworkPolicy":    {preview: preview{unused: lastThird, ready: true, networkPolicy: true}},
		"but with an activity":        {preview: preview{unused: lastThird, ready: true, onDemand: "activity: {preset: none}"}},
		"but with no pod to pass to":  {preview: preview{unused: lastThird}},
		"idle":                        {preview: preview{unused: idle, ready: true}, want: wakerapi.Asleep},
		"idle, unconfirmed":           {preview: preview{unused: idle, ready: true}, mayBeInUse: true},
		"asleep, unconfirmed":         {preview: preview{unused: idle, asleep: true}, mayBeInUse: true, want: wakerapi.Asleep},
		"put to sleep by hand":        {preview: preview{held: true, asleep: true}, want: wakerapi.Held},
		"asked for, and still at 0":   {preview: preview{asleep: true, slice: wakerapi.Asleep}, want: wakerapi.Preparing},
		"scaled up, and not ready":    {preview: preview{slice: wakerapi.Preparing}, want: wakerapi.Starting},
		"ready after its wake":        {preview: preview{slice: wakerapi.Starting, ready: true}},
		"down for reasons of its own": {preview: preview{}},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			p, n, s := test.pass(g)
			config, wanted := p.serviceConfig(n, s, n.workloads, !test.mayBeInUse)
			g.Expect(config.State).To(Equal(test.want))
			g.Expect(wanted).To(Equal(test.want != ""))
		})
	}
}

func TestTheWakerIsToldTheSchedulesFields(t *testing.T) {
	g := NewWithT(t)
	p, n, s := preview{unused: time.Hour, onDemand: "idleAfter: 10m, confirm: true, ignore: {userAgents: [Mine/*], paths: [/ping]}"}.pass(g)
	config, _ := p.serviceConfig(n, s, n.workloads, true)
	g.Expect(config).To(Equal(wakerapi.ServiceConfig{
		State: wakerapi.Asleep, IdleAfter: 10 * time.Minute, Confirm: true,
		Ignore: v1alpha1.Ignore{UserAgents: []string{"Mine/*"}, Paths: []string{"/ping"}},
	}))
}

func TestWhatTheWakerCannotCover(t *testing.T) {
	ports := func(count int) (list string) {
		for i := range count {
			list += fmt.Sprintf("{name: p%d, protocol: TCP},", i)
		}
		return "ports: [" + list + "]"
	}
	const noService = "no Service"
	// Each is a part of the message, or empty for none. A namespace that no request could wake stays awake.
	for name, test := range map[string]struct {
		preview
		notCovered, cannotWake string
	}{
		"a plain Service":        {preview{}, "", ""},
		"headless":               {preview{service: "clusterIP: None"}, "headless", noService},
		"an ExternalName":        {preview{service: "type: ExternalName"}, "ExternalName", noService},
		"no selector":            {preview{service: "selector: null"}, "no selector", noService},
		"of other pods":          {preview{service: "selector: {app: api}"}, "", noService},
		"UDP alone":              {preview{service: "ports: [{protocol: UDP}]"}, "UDP", noService},
		"UDP beside TCP":         {preview{service: "ports: [{protocol: UDP}, {protocol: TCP}]"}, "UDP", ""},
		"a Local traffic policy": {preview{service: "internalTrafficPolicy: Local"}, "Local", ""},
		"100 ports":              {preview{service: ports(100)}, "", ""},
		"101 ports":              {preview{service: ports(101)}, "100", noService},
		"no waker":               {preview{noWakers: true}, "", "no waker is ready"},
		"no ports announced":     {preview{unused: time.Hour}, "waker.ports", "waker.ports"},
		"woken only by deploys":  {preview{noWakers: true, service: "clusterIP: None", onDemand: "wakeOn: [Deploy]"}, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			p, n, _ := test.pass(g)
			_, cannotWake := p.cover(n, true, "")
			g.Expect(cannotWake).To(ContainSubstring(test.cannotWake))
			g.Expect(cannotWake == "").To(Equal(test.cannotWake == ""), cannotWake)
			if test.notCovered == "" {
				g.Expect(p.report.Problems).To(BeEmpty())
				return
			}
			g.Expect(p.report.Problems["previews"]).To(ConsistOf(And(
				HaveField("Object", "Service/dev/web"), HaveField("Reason", "NotCovered"),
				HaveField("Message", ContainSubstring(test.notCovered)),
			)))
		})
	}
}
