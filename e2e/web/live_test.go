//go:build services

package web

import (
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/onsi/gomega"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

// colleague holds a namespace awake, behind the reader's back.
func (u tour) colleague(namespace string) *v1alpha1.TurndownOverride {
	hold := harness.Override(namespace, "colleague", v1alpha1.OverrideAwake, harness.In(time.Hour))
	hold.Spec.By = "dana"
	u.Create(u.t, hold)
	return hold
}

// clickAgain is the second click of a double click, where that has come down on an element of the next page.
func (u tour) clickAgain(selector string) {
	at, err := evaluate[[]float64](u.browser, `(r => [r.x + 5, r.y + 5])(document.querySelector("`+selector+`").getBoundingClientRect())`)
	harness.Check(u.t, err)
	for _, event := range []input.DispatchMouseEventType{input.DispatchMouseEventTypeMousePressed, input.DispatchMouseEventTypeMouseReleased} {
		_, err := chromedp.Call(u.ctx, input.DispatchMouseEvent, input.DispatchMouseEventParams{
			Type: event, X: at[0], Y: at[1], Button: input.MouseButtonLeft, ClickCount: 2,
		})
		harness.Check(u.t, err)
	}
}

func actionsInTheList(t *testing.T, u tour) {
	g := gomega.NewWithT(t)
	u.visit("/?team=search&state=asleep")
	u.follow("#wake-dev-search button")
	u.shows("#notice", "You keep dev-search awake until")
	u.shows("#row-dev-search .state", "Awake")
	u.until(shownRows + ` === "dev-search"`)
	_, until := u.onlyHold(t, "dev-search")
	u.follow("#extend-dev-search button")
	u.until(`(addEventListener("click", event => window.ignored = event.defaultPrevented), true)`)
	u.clickAgain("#extend-dev-search button")
	u.until(`window.ignored`)
	_, extended := u.onlyHold(t, "dev-search")
	g.Expect(extended).To(gomega.Equal(until.Add(2 * time.Hour)))

	u.visit("/?state=mine")
	u.until(shownRows + ` === "dev-search"`)
	u.follow("#let-go-dev-search button")
	u.shows("#row-dev-search .state", "Asleep")
	u.follow("#undo")
	u.shows("#row-dev-search", "Awake", "Kept awake by you")
	u.audit("notice")

	// The notice goes with the hold that it tells of.
	u.shows("#notice", "You keep dev-search awake")
	u.Delete(t, &u.holds(t, "dev-search")[0])
	u.until(`!document.querySelector("#notice")`)
	u.shows("#row-dev-search .state", "Asleep")
}

func underFocus(t *testing.T, u tour) {
	u.visit("/namespaces/dev-search")
	u.follow("#wake-dev-search button")
	u.tabTo("#let-go-dev-search button")
	theirs := u.colleague("dev-search")
	u.shows("#offer-stop", "as dana asked")
	u.until(`document.activeElement.matches("#let-go-dev-search button")`)
	u.leave(chromedp.KeyEvent(kb.Enter))
	spec, _ := u.onlyHold(t, "dev-search")
	gomega.NewWithT(t).Expect(spec.By).To(gomega.Equal("dana"))

	// A control that goes does not hand the focus to the one that takes its place.
	u.visit("/")
	u.tabTo("#extend-dev-search button")
	u.Delete(t, theirs)
	u.shows("#row-dev-search", "Asleep", "Wake until")
	u.until(`document.activeElement.matches("#row-dev-search .actions")`)
	u.do(chromedp.KeyEvent(kb.Tab))
	u.until(`document.activeElement.matches("#wake-dev-search button")`)
}

func underADialog(t *testing.T, u tour) {
	const reason = `<b>Done</b> for "today"`
	g := gomega.NewWithT(t)
	u.visit("/namespaces/dev-mobile")
	u.click("#operators summary")
	u.click("#open-sleep")
	u.click(`#dialog-sleep [value="4h0m0s"]`)
	u.do(chromedp.SendKeys(chromedp.CSS("#dialog-sleep [name=reason]"), reason))
	theirs := u.colleague("dev-mobile")
	u.shows("#dialog-sleep", "That overrules dana")
	u.until(`document.activeElement.matches("#dialog-sleep:popover-open [name=reason]") && document.querySelector("#operators").open`)
	u.until(`!(document.querySelector("#operators").open = false)`)
	u.audit("dialog")
	u.Delete(t, theirs)
	u.follow("#dialog-sleep .primary")
	u.shows("#now", "Asleep", "Put to sleep by you")
	u.shows("#holds", reason)
	spec, until := u.onlyHold(t, "dev-mobile")
	g.Expect(spec.By).To(gomega.Equal("admin@example.com"))
	g.Expect(time.Until(until)).To(gomega.BeNumerically("~", 4*time.Hour, 30*time.Minute))

	// The question stays about the same person, even once their hold has gone.
	theirs = u.colleague("dev-mobile")
	u.shows("#holds", "dana")
	u.tabTo(`button[aria-label="End this for dana"]`)
	u.do(chromedp.KeyEvent(kb.Enter))
	u.shows(":popover-open", "End this for dana?")
	u.Delete(t, theirs)
	u.shows("#now", "Put to sleep by you")
	u.shows(":popover-open", "End this for dana?")
	u.do(chromedp.KeyEvent(kb.Escape))
	u.until(`!document.querySelector("#holds").innerText.includes("dana")`)
}

func longNames(t *testing.T, u tour) {
	long := harness.Namespace("dev-" + strings.Repeat("n", 59))
	long.Labels = map[string]string{"team": strings.Repeat("t", 63)}
	u.Create(t, long)
	u.repo.Push(t, harness.Files{"schedules/typo.yaml": `{apiVersion: kubecost.com/v1alpha1, kind: TurndownSchedule, metadata: {name: typo},
 spec: {windows: [{sleep: "Mon-Fri 20:00", wake: "Mon-Fry 06:00"}], workloads: {namespaces: [staging]}}}`})
	u.visit("/namespaces/" + long.Name)
	u.shows("#heading", long.Labels["team"])
	u.shows("#alerts", "was refused")
	u.audit("long-namespace")
	u.visit("/")
	u.audit("long-list")
	u.click("#alerts summary")
	u.shows("#alerts", "Mon-Fry")
}
