package chaos

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/sites"
)

// previewName is that of the namespace, of its schedule, and of the label that keeps its pods off the pools.
const previewName = "preview"

// preview is a namespace on demand, with the one waker.
type preview struct {
	deployment *appsv1.Deployment
	service    *corev1.Service
	schedule   *v1alpha1.TurndownSchedule
	waker      *sites.Waker
	kills      int
}

func startPreview(t harness.T, env *harness.Env) *preview {
	host := harness.HostAddress(t)
	server := sites.Serve(t, host, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, previewName) }))
	p := &preview{
		deployment: harness.Deployment(previewName, "web", 2), service: sites.Service(previewName, "web", sites.Port("http", server)),
		schedule: harness.Schedule(previewName, harness.Open(), previewName),
	}
	env.Patch(t, cluster.NewNode("node-0", nil), "metadata: {labels: {"+previewName+": here}}")
	p.deployment.Spec.Template.Spec.NodeSelector = map[string]string{previewName: "here"}
	p.schedule.Spec.Windows, p.schedule.Spec.OnDemand = nil, &v1alpha1.OnDemand{IdleAfter: "2s"}
	env.Create(t, harness.Namespace(previewName), p.deployment, p.service, p.schedule)
	sites.Follow(t, env, p.service, host)
	p.waker = sites.StartWaker(t, env, host, sites.Ports(t, host, 100))
	p.waker.Publish(t)
	return p
}

// visit sends a request, and does not wait for it: among faults, it may fail.
func (s *story) visit() string {
	address, err := sites.WakerAddress(s.t.Context(), s.env, s.preview.service, "http")
	if err != nil {
		return "none: " + err.Error()
	}
	go func() {
		ctx, cancel := context.WithTimeout(s.t.Context(), 5*time.Second)
		defer cancel()
		_, _ = harness.Fetch(ctx, "http://"+address)
	}()
	return "sent"
}

// killWaker kills it with a request under way. Half the time it stays down, until the next such step or the next check.
func (s *story) killWaker() string {
	request, waker := s.visit(), s.preview.waker
	harness.Pause(s.t, s.upTo(200*time.Millisecond))
	if waker.Running() {
		waker.Kill()
		s.preview.kills++
	}
	if s.random.IntN(2) == 0 {
		waker.Withdraw(s.t)
		return "for good; request " + request
	}
	s.reviveWaker()
	return "and restarted; request " + request
}

func (s *story) reviveWaker() {
	if waker := s.preview.waker; !waker.Running() {
		waker.Start(s.t)
		waker.AwaitReady(s.t)
		waker.Publish(s.t)
	}
}

// checkPreview fails unless the preview falls asleep, and one request then wakes it and is answered.
func (s *story) checkPreview() {
	p := s.preview
	s.reviveWaker()
	var address string
	harness.Eventually(s.t, func() (err error) {
		s.controllers.revive()
		if err = s.env.HasReplicas(s.t, p.deployment, 0); err == nil {
			address, err = sites.WakerAddress(s.t.Context(), s.env, p.service, "http")
		}
		if err == nil { // after a restart of the API server, the waker's watch may be behind
			_, err = harness.Fetch(s.t.Context(), "http://"+address+"/healthz")
		}
		return err
	})
	answered := make(chan string, 1)
	go func() {
		answer, err := harness.Fetch(s.t.Context(), "http://"+address)
		answered <- fmt.Sprint(answer, " ", err)
	}()
	harness.Eventually(s.t, func() error {
		if s.controllers.revive(); len(answered) == 0 {
			return fmt.Errorf("the request to %s is still held", address)
		}
		return nil
	})
	if answer := <-answered; answer != previewName+" <nil>" {
		s.t.Fatalf("a request to the sleeping preview got: %s", answer)
	}
	if log := p.waker.Log(s.t); strings.Contains(log, "panic") || strings.Contains(log, "fatal error:") || strings.Contains(log, "DATA RACE") {
		s.t.Fatalf("the waker crashed: %.4000s", log)
	}
}

// endPreview deletes its schedule, which must leave it as it was at first.
func (s *story) endPreview() {
	p := s.preview
	s.env.Delete(s.t, p.schedule)
	harness.Eventually(s.t, func() error {
		s.controllers.revive()
		if err := s.env.HasReplicas(s.t, p.deployment, 2); err != nil {
			return err
		}
		return sites.NoSlices(s.t.Context(), s.env, "")
	})
}
