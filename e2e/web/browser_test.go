//go:build services

package web

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

const readersZone = "Europe/Lisbon"

// A browser is one tab of a Chromium of its own, which can reach only this machine.
type browser struct {
	t   *testing.T
	ctx context.Context
	axe string
}

func startBrowser(t *testing.T) *browser {
	axe, err := os.ReadFile(harness.Tool(t, tools.Axe))
	harness.Check(t, err)
	allocator, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(harness.Tool(t, tools.Chromium)), chromedp.NoSandbox, chromedp.DisableGPU, chromedp.StartTimeout(harness.Patience),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true),
	)...)
	ctx, cancel := chromedp.NewContext(allocator)
	b := &browser{t, ctx, string(axe)}
	_, err = chromedp.Call(ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: readersZone})
	var listening sync.WaitGroup
	t.Cleanup(func() {
		cancel()
		stop()
		listening.Wait()
	})
	harness.Check(t, err)
	console := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range console {
			if err == nil && (message.IsException() || strings.Contains(message.Text, "Content Security Policy")) {
				t.Errorf("the console says: %s", message)
			}
		}
	})
	b.look(desktop, "light")
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, harness.Patience)
	defer cancel()
	harness.Check(b.t, chromedp.Do(ctx, steps...))
}

func evaluate[T any](b *browser, script string) (T, error) {
	ctx, cancel := context.WithTimeout(b.ctx, harness.Patience)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
}

// until waits for an expression to be true. It outlasts a change of page.
func (b *browser) until(expression string) {
	b.t.Helper()
	harness.Eventually(b.t, func() error {
		if holds, err := evaluate[bool](b, "Boolean("+expression+")"); err != nil || !holds {
			shown, _ := evaluate[string](b, "document.body.innerText")
			return errors.Join(err, fmt.Errorf("not %s on:\n%s", expression, shown))
		}
		return nil
	})
}

// shows waits until an element visibly has the texts.
func (b *browser) shows(selector string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until(fmt.Sprintf(`document.querySelector(%q)?.innerText.replace(/\s+/g, " ").includes(%q)`, selector, text))
	}
}

func (b *browser) open(address string) {
	b.t.Helper()
	b.do(chromedp.Navigate(address))
	b.connected()
}

// connected waits until the page follows the cluster, if it is one that does.
func (b *browser) connected() {
	b.t.Helper()
	b.until(`document.readyState === "complete" && document.querySelector("#screen")?.dataset.live !== ""`)
}

func (b *browser) click(selector string) { b.t.Helper(); b.do(chromedp.Click(chromedp.CSS(selector))) }

// follow clicks something that leads to another page, and waits for that.
func (b *browser) follow(selector string) {
	b.t.Helper()
	b.leave(chromedp.Click(chromedp.CSS(selector)))
}

func (b *browser) leave(step chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.until(`window.left = true`)
	b.do(step)
	b.until(`!window.left`)
	b.connected()
}

type size struct {
	name          string
	width, height int64
}

var desktop, phone = size{"desktop", 1280, 720}, size{"phone", 320, 640}

func (b *browser) look(at size, scheme string) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(at.width, at.height))
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	harness.Check(b.t, err)
}

// findFaults asks axe-core, with the rule on the size of targets that it leaves off by default.
// It also looks for words that only operators know, while their details are folded away.
const findFaults = `var jargon = document.querySelector("details[open]") ? /$^/ :
	/\b(hold|holds|held|let go|follows use|gives no hours|in trouble|maxOverride|\d+m\d+s|\d\dT\d\d:|core-hours|workloads?|pods?)\b/gi;
axe.run({rules: {"target-size": {enabled: true}}, resultTypes: ["violations"], preload: false}).then(({violations}) => [
	...violations.flatMap(v => v.nodes.map(n => v.id + ": " + n.html + " " + n.failureSummary)),
	...document.documentElement.scrollWidth > innerWidth ? ["it is wider than the screen"] : [],
	...document.body.innerText.match(jargon)?.map(word => "it says " + word + ", outside its details for operators") ?? [],
])`

// audit checks the page at both sizes and in both schemes. If E2E_SCREENSHOTS names a folder, it leaves pictures there.
func (b *browser) audit(name string) {
	b.t.Helper()
	b.auditWith(name, findFaults)
}

func (b *browser) auditWith(name, script string) {
	b.t.Helper()
	_, err := evaluate[bool](b, b.axe+";true")
	harness.Check(b.t, err)
	for _, at := range []size{phone, desktop} {
		for _, scheme := range []string{"dark", "light"} {
			b.look(at, scheme)
			faults, err := evaluate[[]string](b, script)
			harness.Check(b.t, err)
			for _, fault := range faults {
				b.t.Errorf("%s, %s, %s: %s", name, at.name, scheme, fault)
			}
			if dir := os.Getenv("E2E_SCREENSHOTS"); dir != "" {
				picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
				harness.Check(b.t, err)
				harness.Check(b.t, os.WriteFile(filepath.Join(dir, name+"-"+at.name+"-"+scheme+".png"), picture, 0o644))
			}
		}
	}
}
