package main

import (
	"fmt"

	"github.com/turndown-gitops/turndown/e2e/cluster"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/sites/stream"
)

const streamNamespaces = 16

func measureStream(t harness.T, sleeps int) {
	t.Logf("Sending requests across %d sleeps", sleeps)
	env := harness.Start(t, cluster.Options{})
	env.Install(t, "on-demand")
	r := stream.Run(t, env, sleeps, streamNamespaces)
	fmt.Printf("\n%d sleeps and wakes with two wakers, %d kills and %d freezes.\n\n| | Requests |\n|---|---|\n", r.Sleeps, r.Kills, r.Freezes)
	fmt.Printf("| Sent | %d |\n| Of visitors, passed on by a waker | %d |\n", r.Requests, r.ThroughWaker)
	fmt.Printf("| Lost | %d |\n| Doubled | %d |\n", len(r.Lost), len(r.Doubled))
	fmt.Printf("| Failed in a killed waker, or at its address | %d |\n", r.AtKilledWaker)
	fmt.Printf("| Led straight to a pod that had stopped at once | %d |\n\n", r.AtStoppedPod)
	for _, failure := range append(r.Lost, r.Doubled...) {
		fmt.Println(failure)
	}
}
