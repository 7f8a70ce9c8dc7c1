package ondemand

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"strings"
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
	"github.com/turndown-gitops/turndown/policies/network"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/witness"
	"github.com/turndown-gitops/turndown/reconcile/kube"
	"github.com/turndown-gitops/turndown/reconcile/kube/wakerapi"
	"github.com/turndown-gitops/turndown/reconcile/state"
)

// preview is a namespace that is on demand, with one Deployment and one Service.
type preview struct {
	// onDemand has the schedule's fields, and service those that differ from a plain Service's, in YAML.
	onDemand, service string
	unused            time.Duration
	// slice is the state in our slice, if there is one, and ready the addresses of the Service's own ready endpoints.
	slice wakerapi.State
	ready string
	// cleared is true if the last pass let it sleep, and mayBeInUse while no witness has confirmed the silence.
	asleep, held, cleared, mayBeInUse, noWakers bool
	signs                                       []network.Sign
	// after is the time since the first pass.
	after time.Duration
}

func newController() *Controller {
	return &Controller{Store: state.New(state.Options{}), NamePods: true, changed: kube.NewSignal()}
}

func (v preview) pass(g Gomega, c *Controller) (*pass, *namespace) {
	now, labels := time.Date(2027, 1, 12, 14, 0, 0, 0, time.UTC).Add(v.after), map[string]string{"app": "web"}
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
	s := network.NewService(whole)

	p := c.newPass(context.Background(), evaluate.EvaluateOnce(decide.NewConfig(in), []*sleeprule.Object{object}, now))
	p.now, p.servicesIn = now, map[string][]*network.Service{"dev": {s}}
	p.network = network.NewView(network.Inputs{
		Policies: network.NewPolicies(nil, nil), Cluster: placement.NewCluster(placement.Objects{}), Signs: v.signs,
		Waker: network.Waker([2]netip.Addr{}), NamePods: c.NamePods,
	})
	if !v.noWakers {
		p.wakers = map[discoveryv1.AddressType][]wakerapi.Endpoint{discoveryv1.AddressTypeIPv4: {{Address: "192.0.2.1", Ready: true}}}
	}
	if v.slice != "" {
		p.ours = map[types.NamespacedName]*wakerapi.Slice{{Namespace: "dev", Name: "web-turndown"}: {
			ServiceConfig: wakerapi.ServiceConfig{State: v.slice}, Endpoints: p.wakers[discoveryv1.AddressTypeIPv4],
		}}
	}
	own := &wakerapi.Slice{Ports: []wakerapi.Port{{Number: 8080}}}
	for address := range strings.FieldsSeq(v.ready) {
		own.Endpoints = append(own.Endpoints, wakerapi.Endpoint{Address: address, Ready: true})
	}
	p.own = map[types.NamespacedName][]*wakerapi.Slice{s.NamespacedName: {own}}
	if v.cleared {
		p.cleared = sets.New(object.Ref)
	}
	n := newNamespace("dev", p.evaluation.OnDemand()["dev"])
	p.gather(n)
	n.silent, c.histories = !v.mayBeInUse, p.seen
	return p, n
}

const lastThird, idle = 20 * time.Minute, 30 * time.Minute

// Each case is a series of passes, of which the last is checked. No state means that the slice drains.
func TestWhenAServiceLeadsToTheWaker(t *testing.T) {
	const asleep, preparing, starting = wakerapi.Asleep, wakerapi.Preparing, wakerapi.Starting
	guarded, balanced := []network.Sign{{Effect: network.Guarded, Why: "a policy"}}, []network.Sign{{Effect: network.ToPods}}
	going := preview{unused: idle, ready: "old", slice: asleep, cleared: true}
	undone := preview{ready: "old", slice: asleep}
	for name, test := range map[string]struct {
		passes []preview
		want   wakerapi.State
	}{
		"in use":                      {[]preview{{unused: lastThird - time.Second, ready: "a"}}, ""},
		"in the last third":           {[]preview{{unused: lastThird, ready: "a"}}, wakerapi.Awake},
		"but guarded":                 {[]preview{{unused: lastThird, ready: "a", signs: guarded}}, ""},
		"but with session affinity":   {[]preview{{unused: lastThird, ready: "a", service: "sessionAffinity: ClientIP"}}, ""},
		"but with an activity":        {[]preview{{unused: lastThird, ready: "a", onDemand: "activity: {preset: none}"}}, ""},
		"but with no pod to pass to":  {[]preview{{unused: lastThird}}, ""},
		"idle":                        {[]preview{{unused: idle, ready: "a"}}, asleep},
		"idle, and still watched":     {[]preview{{unused: idle, ready: "a", mayBeInUse: true}}, wakerapi.Awake},
		"idle, unconfirmed, guarded":  {[]preview{{unused: idle, ready: "a", mayBeInUse: true, signs: guarded}}, ""},
		"asleep, unconfirmed":         {[]preview{{unused: idle, asleep: true, mayBeInUse: true}}, asleep},
		"put to sleep by hand":        {[]preview{{held: true, asleep: true}}, wakerapi.Held},
		"asked for, and still at 0":   {[]preview{{asleep: true, slice: asleep}}, preparing},
		"scaled up, and not ready":    {[]preview{{slice: preparing}}, starting},
		"ready after its wake":        {[]preview{{slice: starting, ready: "a"}}, ""},
		"down for reasons of its own": {[]preview{{}}, ""},

		"used before the sleep was let go":      {[]preview{{unused: idle, ready: "old", slice: asleep}, undone}, ""},
		"used while its write is under way":     {[]preview{going, undone}, asleep},
		"used, by a Lease that is not read yet": {[]preview{going, {unused: idle, ready: "old", slice: asleep, mayBeInUse: true}}, asleep},
		"woken while the ending pod is listed":  {[]preview{going, {asleep: true, ready: "old", slice: asleep}, undone}, asleep},
		"and then that pod goes":                {[]preview{going, undone, {slice: asleep}}, starting},
		"and a new one serves":                  {[]preview{going, undone, {slice: asleep, ready: "old new"}}, ""},
		"at the old one's address":              {[]preview{going, undone, {slice: asleep}, {slice: starting, ready: "old"}}, ""},
		"or the old one stays after all":        {[]preview{going, undone, {slice: asleep, ready: "old", after: settleTime}}, ""},
		"its pods go while the slice drains":    {[]preview{{slice: wakerapi.Awake, ready: "a"}, {slice: wakerapi.Awake}}, starting},

		"a load balancer has yet to follow": {[]preview{{slice: starting, ready: "a", signs: balanced}}, starting},
		"and has had its time": {
			[]preview{{slice: starting, ready: "a", signs: balanced}, {slice: starting, ready: "a", signs: balanced, after: balancerLead}}, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, c := NewWithT(t), newController()
			var config wakerapi.ServiceConfig
			for _, step := range test.passes {
				p, n := step.pass(g, c)
				config = p.serviceConfig(n, n.services[0])
			}
			g.Expect(config.State).To(Equal(test.want))
			g.Expect(config.Draining).To(Equal(test.want == ""))
		})
	}
}

func TestTheWakerDoesNotRejoinByAnOutdatedVerdict(t *testing.T) {
	g := NewWithT(t)
	p, n := preview{unused: idle, ready: "a", mayBeInUse: true}.pass(g, newController())
	n.outdated = true // as before a new schedule's Lease is written
	g.Expect(p.state(n, n.services[0])).To(BeEmpty())
}

func TestThePodsGoOnlyOnceProxiesHaveTheSlice(t *testing.T) {
	g, c := NewWithT(t), newController()
	handedOver := func(v preview) bool {
		v.unused = idle
		p, n := v.pass(g, c)
		return p.handedOver(n.services[0], idle)
	}
	g.Expect(handedOver(preview{ready: "a"})).To(BeFalse())
	g.Expect(handedOver(preview{ready: "a", slice: wakerapi.Asleep, after: time.Minute})).To(BeFalse())
	g.Expect(handedOver(preview{ready: "a", slice: wakerapi.Asleep, after: time.Minute + maxLead - 1})).To(BeFalse())
	led := preview{ready: "a", slice: wakerapi.Asleep, after: time.Minute + maxLead}
	g.Expect(handedOver(led)).To(BeTrue())
	led.signs = []network.Sign{{Effect: network.ToPods}}
	g.Expect(handedOver(led)).To(BeFalse())
}

func TestAWakeThatNeverEndsIsLate(t *testing.T) {
	g, c := NewWithT(t), newController()
	late := func(v preview) bool {
		p, n := v.pass(g, c)
		return p.serviceConfig(n, n.services[0]).Late
	}
	g.Expect(late(preview{slice: wakerapi.Asleep, asleep: true})).To(BeFalse())
	g.Expect(late(preview{slice: wakerapi.Preparing, after: decide.DefaultStepTimeout - 1})).To(BeFalse())
	g.Expect(late(preview{slice: wakerapi.Starting, after: decide.DefaultStepTimeout})).To(BeTrue())
	g.Expect(late(preview{slice: wakerapi.Starting, after: decide.DefaultStepTimeout, ready: "a"})).To(BeFalse())
}

func TestAPodThatIsUnreadyForAMomentIsNoSilence(t *testing.T) {
	g, c := NewWithT(t), newController()
	finding := func(v preview) witness.Finding {
		v.unused, v.service = idle, "sessionAffinity: ClientIP"
		p, n := v.pass(g, c)
		return p.weighWitnesses(n)
	}
	g.Expect(finding(preview{ready: "a"}).Unknown).To(ContainSubstring("session affinity"))
	g.Expect(finding(preview{after: time.Hour}).Silent).To(BeFalse())
	g.Expect(finding(preview{after: time.Hour + witness.Closing(idle)}).Silent).To(BeTrue())
}

func TestTheWakerIsToldTheSchedulesFields(t *testing.T) {
	g := NewWithT(t)
	const fields = "idleAfter: 10m, confirm: true, ignore: {userAgents: [Mine/*], paths: [/ping], silentConnections: true}"
	p, n := preview{unused: time.Hour, onDemand: fields}.pass(g, newController())
	g.Expect(p.serviceConfig(n, n.services[0])).To(Equal(wakerapi.ServiceConfig{
		State: wakerapi.Asleep, IdleAfter: 10 * time.Minute, Confirm: true,
		Ignore: v1alpha1.Ignore{UserAgents: []string{"Mine/*"}, Paths: []string{"/ping"}, SilentConnections: true},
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
			p, n := test.pass(g, newController())
			_, failure := p.cover(n, "")
			cannotWake := cmp.Or(n.cannotWake, failure)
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
