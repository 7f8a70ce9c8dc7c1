package sockets

import (
	"cmp"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/target"
	"github.com/turndown-gitops/turndown/policies/witness"
)

const (
	web, worker, excluded, job            = "10.1.0.1", "10.1.0.2", "10.1.0.3", "10.1.0.4"
	shop, scraper, waker, ingress         = "10.1.1.1", "10.1.1.2", "10.1.1.3", "10.1.1.4"
	webService, dbService, node, stranger = "10.96.0.1", "10.96.0.2", "10.0.0.1", "192.0.2.7"
)

var ip = netip.MustParseAddr

func newPod(namespace, name, address string, change ...func(*corev1.PodSpec)) *placement.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: name + "-0", Labels: map[string]string{"app.kubernetes.io/name": name},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "StatefulSet", Name: name, Controller: new(true)}},
		},
		Spec:   corev1.PodSpec{NodeName: "n1", Containers: []corev1.Container{{}}},
		Status: corev1.PodStatus{PodIPs: []corev1.PodIP{{IP: address}}},
	}
	for _, apply := range change {
		apply(&pod.Spec)
	}
	trimmed, _ := placement.NewPod(pod)
	return trimmed
}

func probed(spec *corev1.PodSpec) {
	probe := &corev1.Probe{PeriodSeconds: 7, ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromString("http")}}}
	spec.Containers[0] = corev1.Container{
		Ports:         []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}, {Name: "metrics", ContainerPort: 9090}},
		LivenessProbe: probe, ReadinessProbe: probe,
	}
}

// world is one node, with the namespace dev on demand. It follows Linux: the end that closes first lingers for a minute.
type world struct {
	Watch
	q     witness.Question
	now   time.Time
	pods  []*placement.Pod
	ends  []end
	port  uint16
	opens uint64
	// listening is web's, and spoil changes the answer.
	listening []uint16
	spoil     func(*Look)
}

type end struct {
	table string
	Socket
	until time.Time
}

func newWorld(change ...func(*corev1.PodSpec)) *world {
	w := &world{now: time.Unix(1e9, 0), port: 32768, listening: []uint16{8080, 9090}, spoil: func(*Look) {}, pods: []*placement.Pod{
		newPod("dev", "web", web, change...), newPod("dev", "worker", worker), newPod("dev", "front", excluded), newPod("shop", "cart", shop),
		newPod("monitoring", "prometheus", scraper), newPod("turndown-waker", "waker", waker), newPod("edge", "traefik", ingress),
	}}
	w.q = witness.Question{
		Namespace: "dev", IdleAfter: 30 * time.Minute, Sleepers: w.pods[:2],
		Services: []witness.Service{{Name: "web", Pods: w.pods[:1], Ports: []int32{8080}}},
	}
	return w
}

type closer int

const (
	nobody closer = iota
	client
	server
	reset
)

// call connects to web through its Service, or straight from the node.
func (w *world) call(from string, port uint16, closes closer) {
	w.port, w.opens = w.port+1, w.opens+1
	caller, callee, dialed := netip.AddrPortFrom(ip(from), w.port), netip.AddrPortFrom(ip(web), port), netip.AddrPortFrom(ip(webService), 80)
	if from == node || port != 8080 {
		dialed = callee
	}
	until := w.now.Add(linger)
	if closes == nobody {
		until = w.now.AddDate(1, 0, 0)
	}
	if closes == nobody || closes == server {
		w.ends = append(w.ends, end{web, Socket{callee, caller, closes == nobody}, until})
	}
	if closes == nobody || closes == client {
		w.ends = append(w.ends, end{from, Socket{caller, dialed, closes == nobody}, until})
	}
}

func (w *world) look() witness.Report {
	w.ends = slices.DeleteFunc(w.ends, func(e end) bool { return e.until.Before(w.now) })
	var tables []Table
	for _, address := range []string{web, worker, excluded, shop, scraper, waker, ingress, node} {
		table := Table{Addresses: []netip.Addr{ip(address)}, Host: address == node, At: w.now}
		if address == web {
			table.Accepted, table.Listening = w.opens, w.listening
		}
		for _, e := range w.ends {
			if e.table == address {
				table.Sockets = append(table.Sockets, e.Socket)
			}
		}
		tables = append(tables, table)
	}
	look := Look{
		At: w.now, Pods: w.pods, Nodes: map[string]Node{"n1": {Tables: tables}},
		Finished: map[netip.Addr]target.Ref{ip(job): {Namespace: "dev", Name: "nightly"}},
		Services: map[netip.Addr]types.NamespacedName{
			ip(webService): {Namespace: "dev", Name: "web"}, ip(dbService): {Namespace: "shared", Name: "db"},
		},
	}
	w.spoil(&look)
	w.Add(NewView(look), w.q)
	return w.Report(w.q, w.now)
}

// run plays each second, and looks at the usual pace.
func (w *world) run(d time.Duration, second func()) (report witness.Report) {
	for end := w.now.Add(d); w.now.Before(end); {
		for range Interval(w.q.IdleAfter) / time.Second {
			w.now = w.now.Add(time.Second)
			second()
		}
		report = w.look()
	}
	return report
}

func (w *world) wait(d time.Duration) witness.Report { return w.run(d, func() {}) }

func TestWhoseConnectionIsUse(t *testing.T) {
	const unnamed = "no name"
	for name, c := range map[string]struct {
		from   string
		port   uint16
		closes closer
		want   string
	}{
		"another namespace, kept":          {shop, 8080, nobody, "StatefulSet/shop/cart"},
		"closed by the server":             {shop, 8080, server, "StatefulSet/shop/cart"},
		"closed by the caller":             {shop, 8080, client, "StatefulSet/shop/cart"},
		"from outside the cluster":         {stranger, 8080, server, stranger},
		"from there, leaving no socket":    {stranger, 8080, client, unnamed},
		"reset":                            {shop, 8080, reset, unnamed},
		"from the node, with no probe":     {node, 8080, server, "Node/n1"},
		"an own pod that stays awake":      {excluded, 8080, client, "StatefulSet/dev/front"},
		"an own pod that sleeps, kept":     {worker, 8080, nobody, ""},
		"an own pod that sleeps, short":    {worker, 8080, client, ""},
		"an own Job that has ended":        {job, 8080, server, ""},
		"the pod itself":                   {web, 8080, server, ""},
		"a sidecar":                        {"127.0.0.6", 8080, server, ""},
		"a scraper, on the pod's own port": {scraper, 8080, nobody, ""},
		"the waker":                        {waker, 8080, nobody, ""},
		"a mesh's inbound port":            {shop, 15006, nobody, "StatefulSet/shop/cart"},
		"a mesh's metrics":                 {stranger, 15090, nobody, ""},
	} {
		t.Run(name, func(t *testing.T) {
			g, w := NewWithT(t), newWorld()
			w.listening = []uint16{8080, c.port}
			g.Expect(w.look().Seen).To(BeEmpty())
			w.call(c.from, c.port, c.closes)
			switch seen := w.wait(time.Second).Seen; c.want {
			case "":
				g.Expect(seen).To(BeEmpty())
			case unnamed:
				g.Expect(seen).To(ConsistOf(witness.Sighting{At: w.now, By: "more short connections than its probes explain"}))
			default:
				g.Expect(seen).To(ConsistOf(And(HaveField("Caller", c.want), HaveField("Service", "web"), HaveField("At", w.now))))
			}
		})
	}
}

func TestACallToPodsWithSeveralServicesIsNotLeftToAWakerThatCannotSeeIt(t *testing.T) {
	for name, c := range map[string]struct {
		second witness.Service
		from   string
		used   bool
	}{
		"a sticky one":                  {witness.Service{Name: "web-sticky", NoRejoin: true}, ingress, true},
		"a headless one":                {witness.Service{Name: "web-headless", Uncovered: true}, shop, true},
		"which no monitor outside uses": {witness.Service{Name: "web-headless", Uncovered: true}, ingress, false},
		"whatever its name":             {witness.Service{Name: "headless", Uncovered: true}, stranger, false},
		"one that is rejoined too":      {witness.Service{Name: "web-2"}, shop, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld()
			c.second.Pods, c.second.Ports = w.pods[:1], []int32{8080}
			w.q.Services = append(w.q.Services, c.second)
			slices.SortFunc(w.q.Services, func(a, b witness.Service) int { return cmp.Compare(a.Name, b.Name) })
			w.look()
			w.call(c.from, 8080, server)
			second := witness.Coverage{Name: c.second.Name, Uncovered: c.second.Uncovered}
			if c.second.NoRejoin {
				second.NoRejoin = "it has sticky sessions"
			}
			finding := witness.Case{Services: []witness.Coverage{{Name: "web"}, second}, Observer: new(w.wait(time.Second))}.Decide(w.now)
			NewWithT(t).Expect(!finding.Used.At.IsZero()).To(Equal(c.used))
		})
	}
}

func TestAPodNeedNotListenBehindAServiceWithNoTCPPort(t *testing.T) {
	w := newWorld()
	w.q.Services = append(w.q.Services, witness.Service{Name: "statsd", Pods: w.pods[1:2], Uncovered: true})
	NewWithT(t).Expect(w.wait(time.Minute)).To(And(HaveField("Failed", ""), HaveField("Through", w.now)))
}

func TestProbesScrapesAndChatterAreSilenceAndHideNoVisitor(t *testing.T) {
	for seed := range uint64(40) {
		g, w, random := NewWithT(t), newWorld(probed), rand.New(rand.NewPCG(seed, 0))
		meshed := seed%4 == 3
		if meshed {
			w.listening = append(w.listening, 4143)
		}
		probeCloser, phase, chatter := closer(1+seed%3), random.Int64N(7), random.IntN(3)
		if meshed { // only the kernel's count shows a reset
			probeCloser = server
		}
		idle := func() {
			for _, probe := range []int64{0, phase} {
				if w.now.Unix()%7 == probe {
					w.call(node, 8080, probeCloser)
				}
			}
			for range random.IntN(chatter + 1) {
				w.call(worker, 8080, closer(1+random.IntN(2)))
			}
			if w.now.Unix()%15 == 0 {
				w.call(node, 9090, client)
			}
		}
		w.call(scraper, 8080, nobody)
		w.look()
		g.Expect(w.run(time.Hour, idle).Seen).To(BeEmpty(), "seed %d", seed)

		// Through a NodePort, a visitor has the address and the port of a probe.
		report := w.run(2*time.Minute, func() {
			if idle(); w.now.Unix()%10 == 0 {
				w.call(node, 8080, probeCloser)
			}
		})
		g.Expect(report.Seen).To(HaveLen(1), "seed %d", seed)
	}
}

func TestAConnectionLastsOnceItHasBeenOpenForTheClosingPeriod(t *testing.T) {
	for _, from := range []string{shop, node} { // no probe stays open
		g, w, lasting := NewWithT(t), newWorld(probed), ContainElement(HaveField("Lasting", true))
		w.call(from, 8080, nobody)
		w.look()
		g.Expect(w.wait(9*time.Minute + 30*time.Second).Seen).To(And(HaveLen(1), Not(lasting)))
		g.Expect(w.Report(w.q, w.now.Add(30*time.Second)).Seen).To(lasting, "as soon as the watch is long enough for a sleep")

		ends := w.ends
		w.ends = nil
		w.wait(time.Second)
		w.ends = ends
		g.Expect(w.wait(time.Second).Seen).To(lasting, "although one look has missed it")

		w.ends = slices.DeleteFunc(w.ends, func(e end) bool { return e.table == web })
		g.Expect(w.wait(time.Minute).Seen).To(HaveEach(HaveField("At", BeTemporally("<", w.now))), "the caller's end alone is not open")
	}
}

func TestASleepWaitsForWhatWasOpenWhenItFellIdle(t *testing.T) {
	g, w := NewWithT(t), newWorld()
	w.call(shop, 8080, nobody)
	g.Expect(w.look().Open).To(BeFalse())
	w.q.IdleAt = w.now.Add(time.Second)
	g.Expect(w.wait(time.Minute).Open).To(BeTrue())
	w.ends = nil
	w.call(ingress, 8080, nobody)
	g.Expect(w.wait(time.Minute).Open).To(BeFalse(), "or a monitor's connections could take turns for ever")
}

func TestWhatCannotBeSeenIsNeverSilence(t *testing.T) {
	table := func(change func(*Table)) func(*Look) { return func(l *Look) { change(&l.Nodes["n1"].Tables[0]) } }
	for want, spoil := range map[string]func(*Look){
		"no observer runs":      func(l *Look) { l.Nodes = nil },
		"does not answer":       func(l *Look) { l.Nodes["n1"] = Node{Failed: "does not answer"} },
		"no pods to look for":   func(l *Look) { l.Pods, l.Unknown = nil, "forbidden" },
		"cannot find Pod web-0": table(func(t *Table) { t.Addresses = nil }),
		"cannot be parsed":      table(func(t *Table) { t.Error = "cannot be parsed" }),
		"finds no port":         table(func(t *Table) { t.Listening = nil }),
		"has the same address":  func(l *Look) { l.Nodes["n1"].Tables[1].Addresses[0] = ip(web) },
	} {
		g, w := NewWithT(t), newWorld()
		before := w.look()
		w.spoil = spoil
		g.Expect(w.wait(time.Second)).To(Equal(before), "one failure is tried again, and is no look")
		g.Expect(w.wait(time.Second)).To(And(HaveField("Failed", ContainSubstring(want)), HaveField("Through", before.Through)))
		w.spoil = func(*Look) {}
		report := w.wait(time.Second)
		g.Expect(report).To(Equal(witness.Report{Since: w.now, Through: w.now}), "the watch starts anew")
	}
}

func TestAPodOnItsNodesNetworkIsSeenButNotVouchedFor(t *testing.T) {
	g, w := NewWithT(t), newWorld(func(spec *corev1.PodSpec) { spec.HostNetwork = true })
	g.Expect(NewQuery([]witness.Question{w.q}, nil).HostPorts).To(Equal([]uint16{8080}))
	w.spoil = func(l *Look) { l.Nodes["n1"].Tables[7].Listening = []uint16{22, 8080} }
	connect := func(port uint16) {
		w.ends = append(w.ends, end{node, Socket{netip.AddrPortFrom(ip(node), port), netip.AddrPortFrom(ip(stranger), 40000), true}, w.now.Add(time.Hour)})
	}
	connect(22)
	g.Expect(w.look()).To(And(HaveField("Seen", BeEmpty()), HaveField("Absent", ContainSubstring("hostNetwork"))))
	connect(8080)
	g.Expect(w.wait(time.Second).Seen).To(ConsistOf(HaveField("Caller", stranger)))
}

func TestCallsAreThoseOfWorkloadsAcrossTheBorder(t *testing.T) {
	w := newWorld()
	for _, from := range []string{shop, ingress, scraper, waker, excluded, stranger} {
		w.call(from, 8080, nobody)
	}
	w.ends = append(w.ends, end{worker, Socket{netip.AddrPortFrom(ip(worker), 40000), netip.AddrPortFrom(ip(dbService), 5432), true}, w.now})
	NewWithT(t).Expect(w.look().Calls).To(Equal([]decide.Call{
		{Caller: "StatefulSet/shop/cart", Service: "Service/dev/web"}, {Caller: "StatefulSet/dev/worker", Service: "Service/shared/db"},
	}))
}
