package kube

import "k8s.io/utils/clock"

// Clock is real in the controller and stepped in tests.
type Clock = clock.WithTickerAndDelayedExecution
