package draw

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"

	"github.com/turndown-gitops/turndown/policies/scan"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/policies/usage"
)

//go:embed scan.html
var pageSource string

// chartedNamespaces is how many get a bar.
const chartedNamespaces = 10

type page struct {
	document
	Cluster, Lead, TimeZone string
	Whole                   bar
	Bars                    []bar
	Days                    []day
	// HasUse is false without a history.
	HasUse, HasFixes bool
	Cut              []cutSection
}

type cutSection struct {
	section
	Rest string
}

// bar has the widths of its parts, in percent of the longest bar.
type bar struct {
	Name, Money        string
	Saved, Fixed, Paid float64
}

type day struct {
	Name  string
	Hours []cell
}

type cell struct {
	Title string
	// Heat is from 0 to 4, and Asleep in percent.
	Heat   int
	Asleep float64
}

// HTML writes one file with no script, which loads nothing.
func HTML(w io.Writer, r *scan.Result) error {
	p := page{
		document: newDocument(r), Cluster: r.Cluster, Lead: lead(r), TimeZone: r.TimeZone, HasFixes: r.Monthly.SavingIfCured > r.Monthly.Saving,
	}
	whole := scan.Share{MonthlyCost: r.Monthly.Cost, MonthlySaving: r.Monthly.Saving, MonthlySavingIfCured: r.Monthly.SavingIfCured}
	p.Whole = barOf(r, "The whole cluster", whole, lengthOf(whole))
	charted := slices.DeleteFunc(slices.Clone(r.Namespaces), func(n scan.Namespace) bool { return !sleeps(n) })
	charted = charted[:min(len(charted), chartedNamespaces)]
	longest := 0.0
	for _, n := range charted {
		longest = max(longest, lengthOf(n.Share))
	}
	for _, n := range charted {
		p.Bars = append(p.Bars, barOf(r, n.Name, n.Share, longest))
	}
	for i, name := range usage.DayNames {
		d := day{Name: name}
		for hour, of := range r.Week[i*24 : (i+1)*24] {
			c := cell{Title: fmt.Sprintf("%s %02d:00: %.0f%% asleep", name, hour, 100*of.Asleep), Asleep: math.Round(100 * of.Asleep)}
			if of.Used != nil {
				p.HasUse, c.Heat, c.Title = true, int(math.Ceil(*of.Used*4)), fmt.Sprintf("%s, in use %.0f%% of the time", c.Title, 100**of.Used)
			}
			d.Hours = append(d.Hours, c)
		}
		p.Days = append(p.Days, d)
	}
	for _, s := range p.Sections {
		s, rest := s.cut(fileEntries)
		p.Cut = append(p.Cut, cutSection{s, rest})
	}
	parsed, err := template.New("").Parse(pageSource)
	if err != nil {
		return err
	}
	return parsed.Execute(w, p)
}

// lead is for someone who reads nothing else.
func lead(r *scan.Result) string {
	const months = 12
	if !slices.ContainsFunc(r.Namespaces, sleeps) {
		return "No namespace was found that may sleep, so there is no saving to forecast."
	}
	verb := "take " + money(r, months*r.Monthly.Saving) + " a year off the bill."
	if r.ByRequests {
		verb = "free capacity worth " + money(r, months*r.Monthly.Saving) + " a year. How much of that leaves the bill could not be seen."
	}
	said := "Turning workloads off while nobody needs them would " + verb
	if r.Monthly.SavingIfCured > r.Monthly.Saving {
		said += " The fixes below would raise that to " + money(r, months*r.Monthly.SavingIfCured) + "."
	}
	if count := len(hazards(r)); count > 0 {
		said += " An engineer should look at " + text.Count(count, "hazard") + " first."
	}
	return said
}

// lengthOf allows for a saving above the cost: nodes go whole, and cost is shared by requests.
func lengthOf(s scan.Share) float64 {
	return max(s.MonthlyCost, s.MonthlySaving, s.MonthlySavingIfCured)
}

func barOf(r *scan.Result, name string, s scan.Share, longest float64) bar {
	percent := func(amount float64) float64 { return math.Floor(1000*max(0, amount)/max(longest, 0.01)) / 10 }
	return bar{
		Name: name, Money: "saves " + money(r, s.MonthlySaving) + " of " + money(r, s.MonthlyCost),
		Saved: percent(s.MonthlySaving), Fixed: percent(s.MonthlySavingIfCured - s.MonthlySaving),
		Paid: percent(s.MonthlyCost - max(s.MonthlySaving, s.MonthlySavingIfCured)),
	}
}
