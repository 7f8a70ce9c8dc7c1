package evaluate

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/evaluate/demand"
	"github.com/turndown-gitops/turndown/policies/window"
)

// DatabaseTimeout is how long workloads wait for a database, which may have to end a stop before it starts.
const DatabaseTimeout = 30 * time.Minute

// Databases is the database controller's word on all databases.
type Databases struct {
	// Databases are in the order of their Object.
	Databases []Database
	// Problems and Searched are as for Pools.
	Problems []v1alpha1.Problem
	Searched map[types.UID]int64
}

// Database is the database controller's word on one database.
type Database struct {
	Status v1alpha1.DatabaseStatus
	// Untagged marks one that has lost its tag in its sleep.
	Untagged bool
	// Backup is its window as the cloud has it, and Raised is true while it runs because someone started it in its sleep.
	Backup decide.BackupWindow
	Raised bool
	// Stopped counts, by class, the instances that we keep stopped, and Running those that a stop would take.
	Stopped, Running map[string]int32
	// Problem is why it is not as its verdict asks. No phase waits for a sleep that has one, and no workload for such a wake.
	Problem *v1alpha1.Problem
}

// SearchedFor reports whether all the databases of a sleeping schedule are known.
func (d *Databases) SearchedFor(schedule *decide.Schedule) bool {
	return d != nil && searchedFor(d.Searched, schedule)
}

// DatabasesInStatus returns what the controller last wrote, for a reader who does not ask the clouds.
func DatabasesInStatus(schedules []*v1alpha1.TurndownSchedule) *Databases {
	found, seen := &Databases{}, map[v1alpha1.DatabaseRef]bool{}
	for _, dryRuns := range []bool{false, true} { // a real schedule has the true state
		for _, schedule := range schedules {
			for _, status := range schedule.Status.Databases {
				if schedule.Status.DryRun != dryRuns || seen[status.DatabaseRef] {
					continue
				}
				seen[status.DatabaseRef] = true
				database := Database{Status: status, Backup: decide.ParseBackupWindow(status.BackupWindow)}
				if dryRuns {
					database.Status.Phase, database.Status.Message = v1alpha1.PhaseAwake, ""
				}
				if i := slices.IndexFunc(schedule.Status.Problems, func(p v1alpha1.Problem) bool { return p.Object == status.Object() }); i >= 0 {
					database.Problem = &schedule.Status.Problems[i]
				}
				found.Databases = append(found.Databases, database)
			}
		}
	}
	slices.SortFunc(found.Databases, func(a, b Database) int { return cmp.Compare(a.Status.Object(), b.Status.Object()) })
	return found
}

// databases is what an evaluation knows of them.
type databases struct {
	Databases
	// reported is false while status stands in for the controller's word.
	reported bool
	verdicts map[v1alpha1.DatabaseRef]decide.Verdict
}

func knownDatabases(in Inputs) databases {
	if in.Databases == nil {
		return databases{Databases: *DatabasesInStatus(in.Config.Inputs.Schedules)}
	}
	return databases{Databases: *in.Databases, reported: true}
}

// Databases lists all that carry this cluster's tag, or have a record. The caller must not change them.
func (e *Evaluation) Databases() []Database { return e.databases.Databases.Databases }

// Database returns what a database should be. Databases stop last: while workloads
// of its schedules are still on their way or have pods left, the verdict is Blocked.
func (e *Evaluation) Database(ref v1alpha1.DatabaseRef) decide.Verdict {
	if verdict, known := e.databases.verdicts[ref]; known {
		return verdict
	}
	return e.weighDatabase(Database{Status: v1alpha1.DatabaseStatus{DatabaseRef: ref, Phase: v1alpha1.PhaseAwake}}, e.newOutlook())
}

// DatabaseAt returns what a database should be at any time, if the workloads stay those of the evaluation.
func (e *Evaluation) DatabaseAt(ref v1alpha1.DatabaseRef, at time.Time) decide.Verdict {
	if at.Equal(e.Time) {
		return e.Database(ref)
	}
	database := Database{Status: v1alpha1.DatabaseStatus{DatabaseRef: ref}}
	if i := slices.IndexFunc(e.Databases(), func(known Database) bool { return known.Status.DatabaseRef == ref }); i >= 0 {
		database = e.Databases()[i]
	}
	return e.databaseUnder(e.demandAt(at), database, at)
}

// databaseUnder weighs a database's schedules, their workloads and its backup window.
func (e *Evaluation) databaseUnder(wanted *demand.Demand, database Database, at time.Time) decide.Verdict {
	ref := database.Status.DatabaseRef
	verdict := wanted.Database(e.Config.Database(ref, at))
	if database.Raised { // it is up as it is, and the end of the window would stop it under whoever started it
		return verdict
	}
	return verdict.WithBackup(ref, database.Backup, at)
}

// backupWindow is for status, and so is empty where the entries skip it.
func (d Database) backupWindow(verdict decide.Verdict) string {
	if !verdict.KeepsBackups(d.Status.DatabaseRef) {
		return ""
	}
	return d.Backup.String()
}

// weighDatabases gives every database its verdict, once all workloads have theirs.
func (e *Evaluation) weighDatabases() {
	ahead := e.newOutlook()
	e.databases.verdicts = make(map[v1alpha1.DatabaseRef]decide.Verdict, len(e.Databases()))
	for _, database := range e.Databases() {
		e.databases.verdicts[database.Status.DatabaseRef] = e.weighDatabase(database, ahead)
	}
}

func (e *Evaluation) weighDatabase(database Database, ahead *outlook) decide.Verdict {
	verdict := e.databaseUnder(e.demand, database, e.Time)
	up := database.Status.Phase == v1alpha1.PhaseAwake || database.Status.Phase == v1alpha1.PhaseWaking
	stayUp := func(reason decide.Reason, why string) decide.Verdict {
		verdict.Asleep, verdict.Blocked, verdict.Reason, verdict.Message = false, "", reason, why
		return verdict
	}
	onTheirWay := func(schedule *decide.Schedule) bool {
		t := e.bySchedule[schedule.Name]
		return t != nil && t.toSleep+t.stopping > 0
	}
	switch idleEnough := ahead.idleEnoughAt(database.Status, verdict.Selecting); {
	case !verdict.Asleep:
	case database.Untagged:
		return stayUp(decide.ReasonNotSelected, "it no longer carries this cluster's tag")
	case up && ahead.wakesWithin(database, verdict.Until):
		return stayUp(ReasonShortSleep, "its next wake is due sooner than it can stop and start")
	case up && verdict.Override == nil && e.Time.Before(idleEnough):
		verdict.Until = window.Soonest(verdict.Until, idleEnough)
		return stayUp(ReasonShortSleep, "its workloads have not been idle for long enough to be worth a stop and a start")
	case verdict.Blocked == "" && (len(e.listing) > 0 || slices.ContainsFunc(verdict.Selecting, onTheirWay)):
		verdict.Blocked = "waiting for workloads to sleep"
	case up:
		return e.spareJobs(verdict)
	}
	return verdict
}

func (e *Evaluation) databaseProgress(database Database) progress {
	return e.progressTo(e.Database(database.Status.DatabaseRef), database.Status.Phase, database.Problem)
}

func (e *Evaluation) databasesSettled() bool {
	if !e.databases.reported {
		return !slices.ContainsFunc(e.Config.Schedules, func(schedule *decide.Schedule) bool { return len(schedule.Databases()) > 0 })
	}
	return !slices.ContainsFunc(e.Databases(), func(d Database) bool { return e.databaseProgress(d) != settled && d.Problem == nil })
}

func (e *Evaluation) countDatabases() {
	e.weighDatabases()
	for _, t := range e.bySchedule {
		if len(t.schedule.Databases()) > 0 {
			t.Searching = t.Searching || !e.databases.SearchedFor(t.schedule)
			t.Incomplete = t.Incomplete || !e.databases.reported
			t.addOwnProblems(e.databases.Problems)
		}
	}
	for _, database := range e.Databases() {
		verdict, progress := e.Database(database.Status.DatabaseRef), e.databaseProgress(database)
		database.Status.Message = cmp.Or(database.Status.Message, whyDatabaseIsUp(verdict))
		database.Status.BackupWindow = database.backupWindow(verdict)
		if verdict.Reason == decide.ReasonBackup { // no wake of the schedule: nothing waits for it, is timed by it or is told of it
			progress = settled
		}
		e.Next = window.Soonest(e.Next, verdict.Until)
		for _, schedule := range verdict.Selecting {
			t := e.bySchedule[schedule.Name]
			t.Databases = append(t.Databases, database.Status)
			t.countProgress(progress, database.Problem)
			if progress == waking && database.Problem == nil {
				t.wakingDatabase = cmp.Or(t.wakingDatabase, database.Status.Name)
			}
		}
		if t := e.bySchedule[verdict.Schedule]; t != nil && verdict.Asleep {
			t.addDatabases(database.Stopped)
		}
	}
}

func whyDatabaseIsUp(verdict decide.Verdict) string {
	reasons := []decide.Reason{ReasonWorkloadsAwake, ReasonShortSleep, ReasonRunningJob, ReasonPodsUnknown, decide.ReasonBackup}
	if slices.Contains(reasons, verdict.Reason) || verdict.Protected() || verdict.OutranksHours() {
		return "stays up: " + verdict.Message
	}
	return ""
}

func (p *ScheduleProgress) addDatabases(classes map[string]int32) {
	for class, count := range classes {
		if p.Asleep.Databases == nil {
			p.Asleep.Databases = map[string]int32{}
		}
		p.Asleep.Databases[class] += count
	}
}

func (e *Evaluation) countDryDatabases() {
	e.dryRun.weighDatabases()
	for _, database := range e.Databases() {
		ref := database.Status.DatabaseRef
		verdict := e.dryRun.Database(ref)
		status := v1alpha1.DatabaseStatus{DatabaseRef: ref, Phase: v1alpha1.PhaseAwake, Message: whyDatabaseIsUp(verdict)}
		status.BackupWindow, e.Next = database.backupWindow(verdict), window.Soonest(e.Next, verdict.Until)
		refused := database.Problem != nil && database.Status.Phase == v1alpha1.PhaseAwake
		if verdict.Asleep && !refused {
			status.Phase = v1alpha1.PhaseAsleep
		}
		bySchedule := e.dryRunProgress(verdict)
		for _, t := range bySchedule {
			if t.Databases = append(t.Databases, status); refused {
				t.Problems = append(t.Problems, *database.Problem)
			}
		}
		if len(bySchedule) > 0 && status.Phase == v1alpha1.PhaseAsleep && !e.Database(ref).Asleep {
			credited(bySchedule, verdict).addDatabases(database.Running)
		}
	}
}

// awaitsDatabase reports whether the schedule's workloads are held back for a database.
func (p *ScheduleProgress) awaitsDatabase(now time.Time) bool {
	return p.wakingDatabase != "" && now.Before(p.WakeStartedAt.Add(DatabaseTimeout))
}

// WaitingForDatabase names the database that the wake of a workload with this verdict must wait for, if any.
func (e *Evaluation) WaitingForDatabase(verdict decide.Verdict) string {
	for _, schedule := range verdict.Selecting {
		if t := e.bySchedule[schedule.Name]; t.awaitsDatabase(e.Time) {
			return "database " + t.wakingDatabase
		}
	}
	return ""
}

// heldBackUntil is the last time at which a database held back a wake in the namespace. Timeouts for its workloads count from then.
func (e *Evaluation) heldBackUntil(namespace string) (latest time.Time) {
	for _, schedule := range e.Config.Reaching(namespace) {
		latest = window.Latest(latest, e.bySchedule[schedule.Name].heldBackUntil)
	}
	return latest
}

// holdBack notes the wait for a database in each schedule that orders a wake, which may be a team's own.
func (e *Evaluation) holdBack() {
	awaited := false
	for _, t := range e.bySchedule {
		if t.WakeStartedAt.IsZero() && t.wakingDatabase != "" {
			t.WakeStartedAt = e.Time
		}
		awaited = awaited || t.awaitsDatabase(e.Time)
	}
	if !awaited {
		return
	}
	for i := range e.results {
		for _, wake := range e.results[i].wakes {
			if t := e.bySchedule[wake.verdict.Schedule]; t != nil && e.WaitingForDatabase(wake.verdict) != "" {
				t.heldBack, t.heldBackUntil = true, e.Time
			}
		}
	}
}

// failedDatabaseWakes lists the problems of a schedule's databases that should be awake.
func (e *Evaluation) failedDatabaseWakes(schedule *decide.Schedule) (problems []v1alpha1.Problem) {
	for _, database := range e.Databases() {
		if database.Problem != nil && e.databaseProgress(database) == waking &&
			slices.Contains(e.Database(database.Status.DatabaseRef).Selecting, schedule) {
			problems = append(problems, *database.Problem)
		}
	}
	return problems
}

// DatabasesMoved lists the databases that an override moves. It leaves out a sleep that is refused or blocked.
func (e *Evaluation) DatabasesMoved(o *decide.Override, p Progress) (moved []v1alpha1.DatabaseStatus) {
	for _, database := range e.Databases() {
		verdict := e.Database(database.Status.DatabaseRef)
		reached := slices.ContainsFunc(verdict.Selecting, func(schedule *decide.Schedule) bool { return slices.Contains(p.Schedules, schedule) })
		if reached && verdict.Asleep == o.Asleep && (!o.Asleep || database.Problem == nil) {
			moved = append(moved, database.Status)
		}
	}
	return moved
}
