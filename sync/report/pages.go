package report

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/plan/draw"
	"github.com/turndown-gitops/turndown/policies/savings"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/policies/window"
	"github.com/turndown-gitops/turndown/sync/report/history"
)

const (
	// pageMarker starts the pages that are ours to overwrite.
	pageMarker = "<!-- Written by turndown. Edits are overwritten. -->"

	maxCharted      = 30
	maxListedOnPage = 200
	maxCausesOnPage = 20
)

//go:embed *.md.tmpl
var pageTemplates embed.FS

// Every string that a template prints goes through text, or through a function that calls it.
var pages = template.Must(template.New("").Funcs(template.FuncMap{
	"text":     func(value any) string { return draw.Markdown(fmt.Sprint(value)) },
	"link":     func(name string) string { return strings.ReplaceAll(url.QueryEscape(name), "+", "%20") },
	"short":    short,
	"clock":    localTime,
	"amount":   text.Rounded,
	"money":    money,
	"percent":  text.Percent,
	"state":    stateOf,
	"count":    text.Count[int],
	"exact":    text.Grouped,
	"listed":   func(count int) int { return min(count, maxListedOnPage) },
	"unlisted": func(count int) int { return max(0, count-maxListedOnPage) },
}).ParseFS(pageTemplates, "*.md.tmpl"))

func (d *draft) putPage(name, templateName string, data any) error {
	page := bytes.NewBufferString(pageMarker + "\n")
	if err := pages.ExecuteTemplate(page, templateName, data); err != nil {
		return err
	}
	// The branch may be one that people use too.
	present, err := d.read(name)
	if err != nil || present != nil && !bytes.Contains(present, []byte(pageMarker)) {
		return err
	}
	return d.put(name, page.Bytes())
}

// clusterView is a status and what the pages derive from it.
type clusterView struct {
	*status
	// Unreadable is why there is no more than the name.
	Unreadable string
	Problems   []problemRow
	// Failures counts the problems that are no mere warnings, and WarningCount the rest.
	Failures, WarningCount int
	// Charted counts the schedules in the chart, and Omitted those that did not fit.
	Charted, Omitted int
	// InForce are the schedules that are no dry runs.
	InForce []schedule
	// Brake is the one that lasts longest, if any is on.
	Brake *override

	ByTeam, ByNamespace *savingsView
	DryRuns             *dryRunsView
	// Missed has what kept machines up, and HasCosts is true if there is a chart of them.
	Missed   []history.MissedRow
	HasCosts bool
}

// dryRunsView is what the schedules that are still dry runs would have done.
type dryRunsView struct {
	Schedules              []schedule
	Saved                  map[string]savings.Total
	Until                  time.Time
	WouldSleep, StaysAwake []entry
}

// viewDryRuns returns nil if there is none.
func viewDryRuns(schedules []schedule, account *history.Account, outcomes []entry) *dryRunsView {
	view := &dryRunsView{Saved: map[string]savings.Total{}, Until: account.Until}
	for _, s := range schedules {
		if s.DryRun {
			view.Schedules, view.Saved[s.Name] = append(view.Schedules, s), savings.Total{}
		}
	}
	if len(view.Schedules) == 0 {
		return nil
	}
	byObject := func(a, b entry) int {
		return cmp.Or(compareSchedules(a.Schedule, b.Schedule), cmp.Compare(a.Object, b.Object))
	}
	for _, e := range slices.SortedStableFunc(slices.Values(outcomes), byObject) {
		switch _, dry := view.Saved[e.Schedule]; {
		case dry && e.Event == history.EventWouldSleep:
			view.WouldSleep = append(view.WouldSleep, e)
		case dry:
			view.StaysAwake = append(view.StaysAwake, e)
		}
	}
	for _, row := range rowsBy(history.BySchedule, account) {
		view.Saved[row.Name] = row.Total
	}
	return view
}

type problemRow struct {
	Where, Message string
	Warning        bool
}

func viewOf(s *status) *clusterView {
	view := &clusterView{status: s}
	for _, o := range s.Overrides {
		if o.IsBrake() && (view.Brake == nil || o.Until.After(view.Brake.Until)) {
			view.Brake = &o
		}
	}
	for _, f := range s.Errors {
		view.Problems = append(view.Problems, problemRow{f.where(), f.Message, false})
	}
	for _, reported := range s.Schedules {
		if !reported.DryRun {
			view.InForce = append(view.InForce, reported)
		}
		for _, problem := range reported.Problems {
			view.Problems = append(view.Problems, problemRow{problem.Object, problem.Message, problem.Warning})
		}
		if more := int(reported.ProblemCount) - len(reported.Problems); more > 0 {
			view.Problems = append(view.Problems, problemRow{reported.Name, fmt.Sprintf("and %d more", more), true})
			view.WarningCount += more - 1 // its row is counted below
		}
	}
	for _, f := range s.Warnings {
		view.Problems = append(view.Problems, problemRow{f.where(), f.Message, true})
	}
	failures := slices.DeleteFunc(slices.Clone(view.Problems), func(p problemRow) bool { return p.Warning })
	view.Failures, view.WarningCount = len(failures), view.WarningCount+len(view.Problems)-len(failures)
	view.Problems = append(failures, slices.DeleteFunc(view.Problems, func(p problemRow) bool { return !p.Warning })...)
	return view
}

func (f finding) where() string {
	if f.Line > 0 {
		return fmt.Sprintf("%s:%d", f.File, f.Line)
	}
	return cmp.Or(f.File, "Git")
}

// Summary is the cluster's state in a few words.
func (v *clusterView) Summary() string {
	asleep := 0
	for _, s := range v.InForce {
		if sleeps(s.Phase) {
			asleep++
		}
	}
	switch {
	case v.Brake != nil:
		return "Held awake by wake --all"
	case len(v.Schedules) == 0:
		return "No schedules"
	case asleep == 0 && slices.ContainsFunc(v.Schedules, func(s schedule) bool { return s.Workloads.Asleep > 0 }):
		return "Partly asleep" // by an override, or while waking
	case asleep == 0:
		return "Awake"
	case asleep == len(v.InForce):
		return "Asleep"
	}
	return fmt.Sprintf("%d of %d schedules asleep", asleep, len(v.InForce))
}

// Sleepers counts the workloads that have a saved record.
func (v *clusterView) Sleepers() int { return max(len(v.Sleeping), v.sleepers) }

// SavedIn returns the total of a time's month, which may be nothing.
func (v *clusterView) SavedIn(t time.Time) savings.Total {
	if v.Savings == nil {
		return savings.Total{}
	}
	if i := slices.IndexFunc(v.Savings.Months, func(m history.MonthTotal) bool { return m.Month == t.Format(history.MonthLayout) }); i >= 0 {
		return v.Savings.Months[i].Total
	}
	return savings.Total{Currency: v.Savings.Total.Currency}
}

func (d *draft) putCostChart(view *clusterView, chart savings.Chart) error {
	var drawing bytes.Buffer
	if err := draw.Costs(&drawing, chart); err != nil {
		return err
	}
	view.HasCosts = drawing.Len() > 0
	return d.put(path.Join(d.cluster, costsFile), drawing.Bytes())
}

// TopMissed are the dearest causes.
func (v *clusterView) TopMissed() []history.MissedRow {
	return v.Missed[:min(len(v.Missed), maxCausesOnPage)]
}

func (d *draft) putClusterPage(view *clusterView, compiled []*decide.Schedule) error {
	enabled := slices.DeleteFunc(slices.Clone(compiled), func(s *decide.Schedule) bool { return s.Source.Spec.Disabled })
	slices.SortFunc(enabled, func(a, b *decide.Schedule) int { return compareSchedules(a.Name, b.Name) })
	var weeks []draw.Week
	for _, one := range enabled[:min(len(enabled), maxCharted)] {
		weeks = append(weeks, weekOf(one, view.ChangedAt))
	}
	var drawing bytes.Buffer
	if len(weeks) > 0 {
		if err := draw.SVG(&drawing, weeks); err != nil {
			return err
		}
	}
	view.Charted, view.Omitted = len(weeks), len(enabled)-len(weeks)
	return errors.Join(d.put(path.Join(d.cluster, chartFile), drawing.Bytes()),
		d.putPage(path.Join(d.cluster, pageFile), "cluster.md.tmpl", view))
}

// weekOf takes Monday to Sunday, so that the chart changes once a week and not with each report.
func weekOf(s *decide.Schedule, now time.Time) draw.Week {
	local := now.In(s.Zone)
	monday := time.Date(local.Year(), local.Month(), local.Day()-(int(local.Weekday())+6)%7, 0, 0, 0, 0, s.Zone)
	week := window.Span{From: monday, Until: monday.AddDate(0, 0, 7)}
	title := s.Name
	if s.Source.Spec.DryRun {
		title += " (dry run)"
	}
	return draw.Week{
		Title: title, Zone: s.Zone, Range: week, Asleep: s.Asleep(week.From, week.Until), Holidays: s.Holidays(week.From, week.Until),
	}
}

type fleetView struct {
	Clusters []*clusterView
	Now      time.Time
	// Total is for the hours, since its money mixes currencies.
	Total savings.Total
	// Money has a sum for each currency.
	Money []savings.Total
	// Unpriced names the clusters that have saved hours and have no prices.
	Unpriced []string
	ByTeam   *savingsView
}

// putFleetPage reads every cluster's status from the tip, so that whichever pushes last loses no row.
func (d *draft) putFleetPage(own *status) error {
	names, err := d.tip.List("")
	if err != nil {
		return err
	}
	fleet := &fleetView{Now: own.ChangedAt}
	byCurrency := map[string]float64{}
	var teams []history.Row
	for _, name := range slices.Compact(slices.Sorted(slices.Values(append(names, own.Cluster)))) {
		s := own
		if name != own.Cluster {
			if s, err = d.readStatus(name); err != nil {
				fleet.Clusters = append(fleet.Clusters, &clusterView{status: &status{Cluster: name}, Unreadable: err.Error()})
			}
		}
		if s == nil {
			continue
		}
		s.Savings.sumMonths()
		if s.Savings != nil && s.MeasuredFrom.IsZero() {
			s.Savings.Total.Estimated = true
		}
		s.Cluster = name // the folder may have been renamed
		fleet.Clusters = append(fleet.Clusters, viewOf(s))
		teams = append(teams, s.teamRows()...)
		if s.Savings != nil {
			fleet.Total = fleet.Total.Plus(s.Savings.Total)
			if s.Savings.Total.Currency == "" {
				fleet.Unpriced = append(fleet.Unpriced, name)
			}
			byCurrency[s.Savings.Total.Currency] += s.Savings.Total.Money
		}
	}
	fleet.ByTeam = viewTeams(teams)
	delete(byCurrency, "")
	for _, currency := range slices.Sorted(maps.Keys(byCurrency)) {
		fleet.Money = append(fleet.Money, savings.Total{Money: byCurrency[currency], Currency: currency})
	}
	return d.putPage(pageFile, "fleet.md.tmpl", fleet)
}

const nothing = "–"

// localTime writes a time in a zone, or in UTC if the zone is empty or unknown.
func localTime(t time.Time, zone string) string {
	if t.IsZero() {
		return nothing
	}
	location, err := window.LoadZone(zone)
	if err != nil {
		location = time.UTC
	}
	return t.In(location).Format("Mon 2 Jan 2006, 15:04 MST")
}

func money(total savings.Total) string {
	if total.Currency == "" {
		return nothing
	}
	return text.Grouped(total.Money) + " " + draw.Markdown(total.Currency)
}

func stateOf(phase v1alpha1.Phase) string {
	if phase == v1alpha1.PhaseFallingAsleep {
		return "Falling asleep"
	}
	return draw.Markdown(cmp.Or(string(phase), "New"))
}
