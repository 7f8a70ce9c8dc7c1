package workload

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/policies/pause"
	"github.com/turndown-gitops/turndown/policies/survey"
	"github.com/turndown-gitops/turndown/policies/target"
)

const (
	// lookAgain catches jumps of the clock, which timers miss.
	lookAgain = time.Minute
	// startPatience is how long the first survey waits for inputs other than the schedules.
	// Without them it could wake what an override holds asleep; but it must not wait for ever.
	startPatience = 10 * time.Second
	// Changes of objects are gathered for at least shortestPause, and for restRatio
	// times as long as a survey takes, so that surveys leave the CPU to the writes.
	shortestPause = 20 * time.Millisecond
	restRatio     = 100
	longestPause  = 2 * time.Second
	// In a rush the workers have enough to do without another survey.
	longestRushPause = 10 * time.Second
)

// The order of the queue. An autoscaler goes before its target, which waits for it.
const (
	priorityRelease = iota - 1
	priorityNote
	prioritySleep
	priorityAutoscalerSleep
	priorityCronJobWake
	priorityWake
	priorityAutoscalerWake
)

func priorityOf(due survey.Due) int {
	switch {
	case due.Action == pause.Wake && due.Rule.Follows:
		return priorityAutoscalerWake
	case due.Action == pause.Wake && due.Kind == pause.CronJob:
		return priorityCronJobWake
	case due.Action == pause.Wake:
		return priorityWake
	case due.Action == pause.Sleep && due.Rule.Follows:
		return priorityAutoscalerSleep
	case due.Action == pause.Sleep:
		return prioritySleep
	case due.Action == pause.Release:
		return priorityRelease
	}
	return priorityNote
}

// startSurveys is the queue's only source: whatever changes, a survey finds what is due.
func (c *Controller) startSurveys(ctx context.Context, queue workqueue.TypedRateLimitingInterface[target.Ref]) error {
	go c.kinds.run(ctx, c.inputs.World, c.board.Subscribe())
	go func() {
		c.awaitInputs(ctx)
		for ctx.Err() == nil {
			started := time.Now()
			latest := c.takeSurvey(started)
			c.board.Publish(latest)
			enqueue(queue.(priorityqueue.PriorityQueue[target.Ref]), latest.Due)
			c.awaitChange(ctx, latest.Next, time.Since(started))
		}
	}()
	return nil
}

// awaitInputs returns once the schedules and the cluster's kinds are known, and
// everything else is too, or has had its time.
func (c *Controller) awaitInputs(ctx context.Context) {
	var impatient <-chan time.Time
	reminder := time.NewTicker(startPatience)
	defer reminder.Stop()
	for {
		schedules, all := c.inputs.Listed()
		if schedules && all && c.kinds.listed() {
			return
		}
		if schedules && c.kinds.all() != nil && impatient == nil {
			impatient = time.After(startPatience)
		}
		select {
		case <-ctx.Done():
			return
		case <-impatient:
			return
		case <-c.inputs.Changed:
			c.kinds.recheck.Raise()
		case <-c.kinds.kindChanged:
		case <-reminder.C:
			if _, err := c.inputs.Schedules.Status(); !schedules {
				log.FromContext(ctx).Error(err, "Nothing sleeps or wakes until the schedules can be listed")
			}
		}
	}
}

func (c *Controller) takeSurvey(now time.Time) *survey.Survey {
	world := c.inputs.World()
	in := survey.Inputs{
		World: world, Pools: c.board.Pools(), Previous: c.board.Survey(),
		KindProblems: c.kinds.problems(), Listing: c.kinds.listing(world.Limits.Rules),
	}
	var objects []*pause.Object
	for _, watch := range c.kinds.all() {
		if watch.objects != nil {
			objects = append(objects, watch.objects.List()...)
		}
	}
	in.Workloads = make([]survey.Workload, len(objects))
	c.mu.Lock()
	remembered := 0
	for i, object := range objects {
		p, ok := c.past[object.UID]
		if ok {
			remembered++
		}
		in.Workloads[i] = survey.Workload{Object: object, Memory: p.memory, Failure: p.failure, Notice: p.notice}
	}
	if remembered < len(c.past) {
		c.forgetAllBut(objects)
	}
	c.mu.Unlock()
	return survey.Take(in, now.Round(0))
}

func (c *Controller) forgetAllBut(objects []*pause.Object) {
	kept := make(map[types.UID]past, len(objects))
	for _, object := range objects {
		if p, ok := c.past[object.UID]; ok {
			kept[object.UID] = p
		}
	}
	c.past = kept
}

func enqueue(queue priorityqueue.PriorityQueue[target.Ref], due []survey.Due) {
	byPriority := map[int][]target.Ref{}
	for _, workload := range due {
		priority := priorityOf(workload)
		byPriority[priority] = append(byPriority[priority], workload.Ref)
	}
	for priority := priorityAutoscalerWake; priority >= priorityRelease; priority-- {
		if refs := byPriority[priority]; len(refs) > 0 {
			queue.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, refs...)
		}
	}
}

// awaitChange returns when the next survey is due: at an edge, at once for a new input, and soon for a changed object.
func (c *Controller) awaitChange(ctx context.Context, next time.Time, took time.Duration) {
	wait := lookAgain
	if !next.IsZero() {
		wait = min(wait, time.Until(next))
	}
	edge := time.NewTimer(wait)
	defer edge.Stop()
	objectChanged := c.kinds.objectChanged
	var gathered <-chan time.Time
	started, rest := time.Now(), max(shortestPause, restRatio*took)
	for {
		select {
		case <-objectChanged:
			objectChanged, gathered = nil, time.After(min(rest, longestPause))
			continue
		case <-gathered:
			if c.board.Rushing() && time.Since(started) < min(rest, longestRushPause) {
				gathered = time.After(longestPause)
				continue
			}
		case <-c.inputs.Changed:
		case <-c.board.PoolsChanged():
		case <-c.kinds.kindChanged:
		case <-edge.C:
		case <-ctx.Done():
		}
		return
	}
}
