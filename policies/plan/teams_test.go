package plan

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/policies/target"
)

// teamConfig is config, in which "NAMESPACE/NAME: FIELDS" is a local schedule. It may be invalid.
func teamConfig(t *testing.T, objects ...string) *decide.Config {
	t.Helper()
	var others []string
	var locals []*v1alpha1.TurndownSchedule
	for _, object := range objects {
		id, fields, _ := strings.Cut(object, ": ")
		namespace, name, isLocal := strings.Cut(id, "/")
		if !isLocal {
			others = append(others, object)
			continue
		}
		var local v1alpha1.TurndownLocalSchedule
		NewWithT(t).Expect(yaml.UnmarshalStrict(fmt.Appendf(nil, "{metadata: {namespace: %s, name: %s}, spec: {%s}}", namespace, name, fields), &local)).To(Succeed())
		locals = append(locals, local.AsSchedule())
	}
	in := cfg(t, others...).Inputs
	in.Schedules = append(in.Schedules, locals...)
	return decide.NewConfig(in)
}

func brief(p *Plan) (lines []string) {
	flags := func(sleeps, wakes, dry bool) string {
		return map[bool]string{true: " sleeps"}[sleeps] + map[bool]string{true: " wakes"}[wakes] + map[bool]string{true: " dry"}[dry]
	}
	for _, s := range p.Schedules {
		lines = append(lines, fmt.Sprintf("%s %s %vh +%v -%v%s", s.Name, s.Change, s.HoursAsleep, s.HoursGained, s.HoursLost, flags(s.SleepsOnMerge, s.WakesOnMerge, s.DryRun)))
	}
	for _, o := range p.Outcomes {
		lines = append(lines, fmt.Sprintf("= %s %vh +%v -%v%s", o.Name, o.HoursAsleep, hours(o.Gained), hours(o.Lost), flags(o.SleepsOnMerge, o.WakesOnMerge, o.DryRun)))
	}
	return lines
}

const (
	everywhere   = "a: " + nights + ", workloads: {namespaces: [dev*, shared]}"
	needPostgres = ", needs: [{namespace: shared, selector: {matchLabels: {app: postgres}}}]"
)

// The plan starts at 22:00. nights sleep for 77 hours a week, from 20:00, and later for 56, from 23:00.
func TestTeamChanges(t *testing.T) {
	const (
		a, dry   = "a: " + nights + ", " + dev, ", dryRun: true"
		own, db  = "dev/own: " + later, "db: " + nights + ", workloads: {namespaces: [shared]}"
		needsAll = ", needs: [{namespace: shared}]"
	)
	type list = []string
	for name, test := range map[string]struct{ before, after, want list }{
		"a dry run is added":      {nil, list{a + dry}, list{"a added 77h +0 -0 dry"}},
		"a dry run ends":          {list{a + dry}, list{a}, list{"a changed 77h +77 -0 sleeps"}},
		"a dry run begins":        {list{a}, list{a + dry}, list{"a changed 77h +0 -77 wakes dry"}},
		"a dry run is edited":     {list{"a: " + later + ", " + dev + dry}, list{a + dry}, list{"a changed 77h +21 -0 dry"}},
		"a dry run is removed":    {list{a + dry}, nil, list{"a removed 0h +0 -0 dry"}},
		"a team's repo alone":     {nil, list{"dev/own: " + nights}, list{"dev/own added 77h +77 -0 sleeps"}},
		"where it does not count": {list{a}, list{a, "prod/own: " + nights}, list{"a unchanged 77h +0 -0", "prod/own added 0h +0 -0"}},
		"under a namespace selector": {
			nil, list{"a: " + later + ", workloads: {namespaceSelector: {matchLabels: {env: dev}}}", "team/own: " + nights},
			list{"a added 56h +56 -0", "team/own added 77h +77 -0 sleeps"},
		},
		"local hours stand in":                {list{a}, list{a, own}, list{"a unchanged 77h +0 -0", "dev/own added 56h +56 -0 wakes", "= workloads in dev 56h +0 -21 wakes"}},
		"local hours go":                      {list{a, own}, list{a}, list{"a unchanged 77h +0 -0", "dev/own removed 0h +0 -56 sleeps", "= workloads in dev 77h +21 -0 sleeps"}},
		"the cluster's hours do not reach it": {list{"a: " + later + ", " + dev, own}, list{a, own}, list{"a changed 77h +21 -0", "dev/own unchanged 56h +0 -0"}},
		"a local dry run":                     {list{a}, list{a, own + dry}, list{"a unchanged 77h +0 -0", "dev/own added 56h +0 -0 dry", "= workloads in dev 56h +0 -21 dry"}},
		"a typo":                              {list{a, "dev/own: " + nights}, list{a, "dev/own: timeZone: Nowhere, " + nights}, list{"a unchanged 77h +0 -0", "dev/own changed 0h +0 -77 wakes", "= workloads in dev 0h +0 -77 wakes"}},
		"all of a schedule is needed": {
			list{a, db, own}, list{a, db, own + needsAll},
			list{"a unchanged 77h +0 -0", "db unchanged 56h +0 -21 wakes", "dev/own changed 56h +0 -0"},
		},
		"a part is needed": {
			list{everywhere, own}, list{everywhere, own + needPostgres},
			list{"a unchanged 77h +0 -0 wakes", "dev/own changed 56h +0 -0", "= workloads labelled app=postgres in shared 56h +0 -21 wakes"},
		},
		"a glob's need, in a chain": {
			nil, list{"a: " + later + ", workloads: {namespaces: [team-*]}, needs: [{namespace: dev}]", "b: " + nights + ", " + dev + needsAll, db},
			list{"a added 56h +56 -0", "b added 56h +56 -0", "db added 56h +56 -0"},
		},
		"a need that the policy refuses": {
			nil, list{db, own + needsAll, "policy: localSchedules: {namespaces: [dev], mayNeed: [qa]}"},
			list{"db added 77h +77 -0 sleeps", "dev/own added 56h +56 -0"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := week(wednesdayNight)
			p.Add(".", Revision{Config: teamConfig(t, test.before...)}, Revision{Config: teamConfig(t, test.after...)})
			NewWithT(t).Expect(brief(p)).To(Equal(test.want))
		})
	}
}

func TestStandInsAgreeWithACluster(t *testing.T) {
	g := NewWithT(t)
	const office = "windows: [{sleep: '18:00', wake: '09:00'}]"
	revision := Revision{Config: teamConfig(t, everywhere,
		"dev-in/own: timeZone: Asia/Kolkata, "+office+needPostgres, // awake from 03:30 UTC
		"dev-de/own: timeZone: Europe/Berlin, "+office+needPostgres,
		"dev-us/own: timeZone: America/New_York, "+office+needPostgres, // until 23:00 UTC
	)}
	nothing := Revision{Config: teamConfig(t)}
	offline := week(wednesdayNight)
	offline.Add(".", nothing, revision)
	g.Expect(offline.Outcomes).To(HaveExactElements(And(HaveField("HoursAsleep", 7*4.5), HaveField("NeededBy", []string{"dev-de/own", "dev-in/own", "dev-us/own"}))))
	g.Expect(offline.Outcomes[0].Asleep[0].From).To(Equal(wednesdayNight.Add(time.Hour)))
	g.Expect(offline.Schedules[0].GivesWayIn).To(Equal([]string{"dev-de", "dev-in", "dev-us", "shared"}))

	postgres := deployment(t, "shared", "db")
	postgres.Labels = map[string]string{"app": "postgres"}
	cluster, in := Cluster{Workloads: []*sleeprule.Object{postgres, deployment(t, "shared", "wiki")}}, revision.Config.Inputs
	in.Namespaces = []target.Namespace{{Name: "shared"}}
	for _, team := range []string{"dev-in", "dev-de", "dev-us"} {
		cluster.Workloads, in.Namespaces = append(cluster.Workloads, deployment(t, team, "web")), append(in.Namespaces, target.Namespace{Name: team})
	}
	live := week(wednesdayNight)
	live.AddInCluster(".", nothing, revision, cluster, nothing.Config, decide.NewConfig(in))
	g.Expect(live.Outcomes).To(HaveExactElements(And(HaveField("Name", "db in shared"), HaveField("Asleep", offline.Outcomes[0].Asleep))))
	g.Expect(live.Live.Workloads).To(ContainElement(And(HaveField("Name", "Deployment/shared/db"), HaveField("Asleep", offline.Outcomes[0].Asleep))))
}
