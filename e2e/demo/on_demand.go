package main

import (
	"fmt"
	"net/http"
	"time"

	"github.com/turndown-gitops/turndown/e2e/fakecloud"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/sites"
)

const onDemandFile = `apiVersion: kubecost.com/v1alpha1
kind: TurndownSchedule
metadata:
  name: ` + scheduleName + `
spec:
  onDemand:
    idleAfter: 15s  # in real life: 30m
  workloads:
    namespaces: [shop]
  nodePools:
    - name: shop
  databases:
    - {provider: cloudsql, location: demo, name: orders}
`

// onDemand lets the shop fall idle, and wakes it with a request. A server in this process answers for the storefront's pods.
func (d *demo) onDemand() {
	t, host := d.t, harness.HostAddress(d.t)
	server := sites.Serve(t, host, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "Welcome to the shop") }))
	storefront := sites.Service(name, "storefront", sites.Port("http", server))
	d.env.Create(t, storefront)
	sites.Follow(t, d.env, storefront, host)
	sites.StartWaker(t, d.env, host, sites.Ports(t, host, 100)).Publish(t)

	d.say("Pushing a schedule with no night: the shop sleeps whenever nobody uses it")
	show(onDemandFile)
	d.repo.Push(t, harness.Files{scheduleName + ".yaml": onDemandFile})
	d.env.AwaitPods(t, name, 0)
	d.awaitDatabase(fakecloud.Stopped)
	d.awaitPool(0)
	d.shopURL = "http://" + sites.AwaitWakerAddress(t, d.env, storefront, "http")
	d.say("Nobody came, so the shop, its pool and its database are asleep. Its Service leads to the waker")
	d.showShop()

	d.say("A customer asks for %s/basket, and the waker holds the request", d.shopURL)
	asked := time.Now()
	answer, err := harness.Fetch(t.Context(), d.shopURL+"/basket")
	harness.Check(t, err)
	d.say("After %s, with the database, the pool and the pods back, the same request has its answer",
		time.Since(asked).Round(100*time.Millisecond))
	show(answer)
	d.showShop()
	show(d.env.Turndown(t, "explain", "deploy/storefront", "-n", name).Want(t, 0, "a request to Service storefront").Stdout)
}
