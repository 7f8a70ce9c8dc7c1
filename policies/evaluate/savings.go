package evaluate

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/prices"
	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
)

// removal is a workload that sleeps at a size.
type removal struct {
	*sleeprule.Object
	size int64
}

// Sleep describes what really sleeps, for a measure. The result is not safe for concurrent use.
func (e *Evaluation) Sleep(cluster *placement.Cluster, quotes prices.Quotes) savings.Inputs {
	in := e.sleepOf(false, cluster, quotes)
	in.Hold = e.holds(in.Owners)
	for _, pool := range e.sortedPools() {
		if sleep, asked := e.poolSleep(pool); asked {
			in.Pools = append(in.Pools, sleep)
		}
	}
	for _, progress := range e.bySchedule {
		in.Moving = in.Moving || progress.Sleeping+progress.Waking > 0 || progress.Incomplete
	}
	return in
}

// DrySleep describes what the dry runs would put to sleep beyond that, for a forecast.
func (e *Evaluation) DrySleep(cluster *placement.Cluster, quotes prices.Quotes) savings.Inputs {
	in := e.sleepOf(true, cluster, quotes)
	for _, pool := range e.sortedPools() {
		if e.dryRun == nil || pool.DryRun == nil {
			continue
		}
		verdict := e.dryRun.Pool(pool.Status.Provider, pool.Status.Name)
		if dry := e.dryRunProgress(verdict); verdict.Asleep && len(dry) > 0 {
			in.Pools = append(in.Pools, savings.PoolSleep{
				Name: pool.Status.Name, Schedule: credited(dry, verdict).schedule.Name, Template: pool.Template,
				Removed: pool.DryRun.Nodes, Keeps: pool.DryRun.Keeps, Rest: KeepsPoolUp(pool.Status.Name, pool.DryRun.Keeps, pool.DryRun.Problem),
			})
		}
	}
	return in
}

func (e *Evaluation) sleepOf(dryRun bool, cluster *placement.Cluster, quotes prices.Quotes) savings.Inputs {
	in := savings.Inputs{
		Now: e.Time, Cluster: cluster, Prices: prices.Book{Policy: e.Config.Limits.Prices, Quotes: quotes},
		Owners: e.Owners(), Team: e.Config.Team,
	}
	for _, schedule := range e.Config.Schedules {
		if schedule.Source.Spec.DryRun != dryRun {
			continue
		}
		progress := e.bySchedule[schedule.Name]
		for _, r := range slices.Concat(progress.removals...) {
			in.Sleepers = append(in.Sleepers, savings.NewSleeper(r.Object, schedule.Name, r.size))
		}
		for _, class := range slices.Sorted(maps.Keys(progress.Asleep.Databases)) {
			stopped := savings.Database{Owner: e.databaseOwner(schedule), Class: class, Instances: progress.Asleep.Databases[class]}
			in.Databases = append(in.Databases, stopped)
		}
	}
	return in
}

// databaseOwner has the team and the namespace that a schedule reaches, where it reaches only one.
func (e *Evaluation) databaseOwner(schedule *decide.Schedule) savings.Owner {
	if e.Config.DryRun != nil && schedule.Source.Spec.DryRun {
		return ownerIn(e.Config.DryRun, schedule.Name)
	}
	return ownerIn(e.Config, schedule.Name)
}

func ownerIn(cfg *decide.Config, schedule string) savings.Owner {
	var namespaces, teams []string
	for _, namespace := range cfg.Inputs.Namespaces {
		if slices.ContainsFunc(cfg.Reaching(namespace.Name), func(s *decide.Schedule) bool { return s.Name == schedule }) {
			namespaces, teams = append(namespaces, namespace.Name), append(teams, cfg.Team(namespace.Name))
		}
	}
	owner := savings.Owner{Schedule: schedule, Namespace: savings.Unattributed, Team: savings.Unattributed}
	if teams = slices.Compact(teams); len(teams) == 1 && teams[0] != "" {
		owner.Team = teams[0]
	}
	if len(namespaces) == 1 {
		owner.Namespace, owner.Team = namespaces[0], cmp.Or(teams[0], savings.NoTeam)
	}
	return owner
}

// Owners returns a function that lists the workloads whose sleep would remove a pod. It is not safe for concurrent use.
func (e *Evaluation) Owners() func(*placement.Pod) []target.Ref {
	known := map[target.Ref][]target.Ref{}
	return func(pod *placement.Pod) []target.Ref {
		workload := pod.Workload()
		owners, found := known[workload]
		if !found {
			for _, o := range e.above(workload) {
				if o.Owner == "" && !o.Rule.IdleAtZero {
					owners = append(owners, o.Ref)
				}
			}
			known[workload] = owners
		}
		return owners
	}
}

// holds returns a function that says what holds a pod awake in hours in which it would sleep, or nil if nothing can.
func (e *Evaluation) holds(owners func(*placement.Pod) []target.Ref) func(*placement.Pod) *placement.Keep {
	if len(e.Config.ActiveOverrides(e.Time)) == 0 && !e.Config.HasOnDemand() {
		return nil
	}
	known := map[target.Ref]*placement.Keep{}
	return func(pod *placement.Pod) *placement.Keep {
		hold, found := known[pod.Workload()]
		if !found {
			for _, owner := range owners(pod) {
				workload, _ := e.Find(owner)
				hold = cmp.Or(hold, e.holdOn(workload.Object))
			}
			known[pod.Workload()] = hold
		}
		return hold
	}
}

func (e *Evaluation) holdOn(o *sleeprule.Object) *placement.Keep {
	verdict := e.Verdict(o, e.Time)
	asksForSleep := func(s *decide.Schedule) bool { return len(s.Asleep(e.Time, e.Time.Add(time.Second))) > 0 }
	switch {
	case verdict.Asleep:
	case verdict.Override != nil && !verdict.LocalHours && slices.ContainsFunc(verdict.Selecting, asksForSleep):
		source := verdict.Override.Source
		object := v1alpha1.OverrideKind + "/" + source.Namespace + "/" + source.Name
		return &placement.Keep{
			Object: object, Reason: savings.ReasonHold, Message: object + " holds workloads awake in their sleeping hours",
			Cure: "end the hold, or make it for fewer workloads or hours",
		}
	case verdict.Reason == decide.ReasonNoWaker || verdict.Reason == decide.ReasonUseUnknown:
		return &placement.Keep{
			Object: o.String(), Reason: savings.ReasonHold, Message: o.String() + " cannot sleep on demand (" + string(verdict.Reason) + ")",
			Cure: "do what turndown explain says for its namespace",
		}
	}
	return nil
}

func (e *Evaluation) poolSleep(pool Pool) (_ savings.PoolSleep, asked bool) {
	name := pool.Status.Name
	hours, verdict := e.Config.Pool(pool.Status.Provider, name, e.Time), e.Pool(pool.Status.Provider, name)
	sleep := savings.PoolSleep{Name: name, Schedule: hours.Schedule, Template: pool.Template}
	rest := placement.Keep{Object: "NodePool/" + name}
	switch {
	case !verdict.Asleep:
		rest.Reason, rest.Message = savings.ReasonHold, "pool "+name+" stays up for workloads that are awake"
		rest.Cure = "let those sleep, or give them a node selector for another pool"
	case pool.Status.Phase == v1alpha1.PhaseAsleep && verdict.Size > 0:
		rest.Reason, rest.Message = placement.ReasonPoolMinimum, "schedule "+verdict.Schedule+" leaves some nodes in pool "+name
		rest.Cure = "lower the size in its entry in nodePools"
	default:
		rest.Reason = savings.ReasonPoolAwake
		rest.Message, rest.Cure = "pool "+name+" has yet to fall asleep", "see turndown status if that lasts"
	}
	if sleep.Rest = &rest; verdict.Asleep {
		sleep.Removed, sleep.Keeps, sleep.Rest = pool.Nodes, pool.Keeps, cmp.Or(KeepsPoolUp(name, pool.Keeps, pool.Problem), &rest)
	}
	return sleep, hours.Asleep
}

// KeepsPoolUp is the cause for those nodes of a pool that stay with it, and that nothing keeps by itself. It is nil if there is none.
func KeepsPoolUp(pool string, keeps []placement.Keep, problem *v1alpha1.Problem) *placement.Keep {
	switch {
	case len(keeps) > 0:
		return &keeps[0]
	case problem != nil:
		return &placement.Keep{
			Object: "NodePool/" + pool, Reason: savings.ReasonPoolAwake, Message: "pool " + pool + ": " + problem.Message,
			Cure: "mend what turndown status says of the pool",
		}
	}
	return nil
}
