package waker

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// namingTime is how long the kubelet and the controller have to tell of a new pod's address.
const namingTime = 10 * time.Second

// unnamed is a caller of a Service that may yet turn out to be one of the namespace's own Jobs.
type unnamed struct {
	service types.NamespacedName
	address string
}

// noteUse records a caller's use. A Job's pod calls before its address is reported, and would keep its namespace awake for ever.
// So where one may run, the record waits for that report, or until the namespace is about to sleep.
func (w *Waker) noteUse(from *caller, now serviceState) {
	service, address, idleAfter := from.route.service, from.address, now.config.IdleAfter
	if !now.config.Jobs {
		w.use.note(service, idleAfter)
		return
	}
	if _, waiting := w.unnamed.LoadOrStore(unnamed{service, address}, true); waiting {
		return
	}
	go func() {
		pause, until := whileWanted(w.ctx), time.Now().Add(min(idleAfter/slackParts, namingTime))
		for now.config.Jobs && !now.config.IsSleeper(address) && time.Now().Before(until) && pause(now.changed, until) {
			now = w.routes.serviceState(from.route)
		}
		w.unnamed.Delete(unnamed{service, address})
		if now.config.IsSleeper(address) {
			from.sleeper.Store(true)
		} else {
			w.use.note(service, idleAfter)
		}
	}()
}
