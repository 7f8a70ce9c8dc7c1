package report

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/policies/placement"
	"github.com/turndown-gitops/turndown/policies/savings"
)

// nightOf has a saving in each namespace, a lasting cause in every tenth, and twenty causes that never come again.
func nightOf(random *rand.Rand, namespaces, schedules int) savings.Rate {
	night := savings.Figures{Currency: "USD", Cost: float64(namespaces)}
	ownerOf := func(i int) savings.Owner {
		return savings.Owner{Namespace: fmt.Sprint("dev-payments-", i), Team: fmt.Sprint("team-", i/20)}
	}
	miss := func(owner savings.Owner, object string) {
		night.Missed = append(night.Missed, savings.Miss{
			Owner: owner, Reason: placement.ReasonDoNotDisrupt, Object: object, NodeHours: random.Float64(), Money: random.Float64(),
			Message: object + " has the annotation karpenter.sh/do-not-disrupt", Cure: "remove the annotation, or let its workload sleep",
		})
	}
	for i := range namespaces {
		owner, cores := ownerOf(i), 8*random.Float64()
		if i%10 == 0 {
			miss(owner, "Deployment/"+owner.Namespace+"/agent")
		}
		owner.Schedule = fmt.Sprint("nights-", i%schedules)
		night.Saved = append(night.Saved, savings.Saving{Owner: owner, CoreHours: cores, GiBHours: 3 * cores, NodeHours: cores / 4, Compute: cores / 20})
	}
	for range 20 {
		owner := ownerOf(random.IntN(namespaces))
		miss(owner, fmt.Sprint("Job/", owner.Namespace, "/tests-", random.Uint32()))
	}
	return savings.Rate{Real: night}
}

// reportYear has one cluster report a year of nights, a month at a time, and returns its folder.
func reportYear(b *testing.B, namespaces, schedules int) fs.FS {
	status, random, seen := newBranch(b, nil), rand.New(rand.NewPCG(1, 2)), clusterWith("dev")
	for i := range schedules {
		seen.status.Schedules = append(seen.status.Schedules, schedule{Name: fmt.Sprint("nights-", i)})
	}
	var ledger savings.Ledger
	happened := news()
	for day := range 365 {
		dusk, dawn := 24*day-4, 24*day+7
		ledger.Advance(at(dusk))
		ledger.Rate = nightOf(random, namespaces, schedules)
		ledger.Advance(at(dawn))
		ledger.Rate = savings.Rate{Real: savings.Figures{Currency: "USD", Cost: float64(2 * namespaces)}}
		for _, s := range seen.status.Schedules {
			happened.transitions[s.Name] = append(happened.transitions[s.Name],
				transition(dusk, v1alpha1.PhaseAsleep, oneCore), transition(dawn, v1alpha1.PhaseAwake, v1alpha1.Capacity{}))
		}
		if at(dawn+24).Day() == 1 || day == 364 {
			seen.tallied = talliedOf(ledger)
			_, err := status.report(b, seen, happened, at(dawn))
			harness.Check(b, err)
			ledger.Forget(at(dawn))
			happened = news()
		}
	}
	clone := b.TempDir()
	status.Git(b, "clone", "--depth=1", "file://"+status.URL, clone)
	return os.DirFS(filepath.Join(clone, "dev"))
}

// BenchmarkYear times the built command on a year of 20 clusters, and weighs their branch.
func BenchmarkYear(b *testing.B) {
	for _, size := range []struct{ namespaces, schedules int }{{200, 200}, {1000, 20}} {
		b.Run(fmt.Sprintf("%d namespaces under %d schedules", size.namespaces, size.schedules), func(b *testing.B) {
			folder, clone, mebibytes := reportYear(b, size.namespaces, size.schedules), b.TempDir(), 0.0
			for i := range 20 {
				harness.Check(b, os.CopyFS(filepath.Join(clone, fmt.Sprint("dev-", i)), folder))
			}
			harness.Check(b, fs.WalkDir(os.DirFS(clone), ".", func(_ string, entry fs.DirEntry, err error) error {
				if err != nil || entry.IsDir() {
					return err
				}
				info, err := entry.Info()
				if err == nil {
					mebibytes += float64(info.Size()) / (1 << 20)
				}
				return err
			}))
			for _, flag := range []string{"--by=team", "--missed"} {
				b.Run(flag, func(b *testing.B) {
					before := childrenCPU(b)
					for b.Loop() {
						harness.Turndown(b, "savings", clone, flag).Want(b, 0, "TOTAL")
					}
					b.ReportMetric((childrenCPU(b)-before)/float64(b.N), "cpu-s/op")
					b.ReportMetric(mebibytes, "branch-MiB")
				})
			}
		})
	}
}

// childrenCPU is in seconds, and counts those that have ended.
func childrenCPU(b *testing.B) float64 {
	const ticksPerSecond = 100
	self, err := procfs.Self()
	harness.Check(b, err)
	stat, err := self.Stat()
	harness.Check(b, err)
	return float64(stat.CUTime+stat.CSTime) / ticksPerSecond
}
