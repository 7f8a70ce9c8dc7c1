package harness

import (
	"errors"
	"regexp"
)

// PageUser is who the page is to the API server.
const PageUser = "system:serviceaccount:" + SystemNamespace + ":" + pageAccount

const pageAccount = "turndown-ui"

var printedLink = regexp.MustCompile(`(?m)^https?://\S+$`)

// Page is a running `turndown ui`.
type Page struct {
	*Server
	// URL is where it listens, with no path. Link is the line that it printed.
	URL, Link string
}

// StartPage runs the page as its shipped ServiceAccount, and waits until it has read the cluster. It needs the component ui.
func (e *Env) StartPage(t T, address string, flags ...string) *Page {
	t.Helper()
	config, err := e.AsServiceAccount(t.Context(), SystemNamespace, pageAccount)
	Check(t, err)
	return Command{Kubeconfig: e.KubeconfigFor(t, config)}.StartPage(t, address, flags...)
}

// StartPage is Env.StartPage with a kubeconfig of the caller's choice.
func (c Command) StartPage(t T, address string, flags ...string) *Page {
	t.Helper()
	health := FreeAddress(t)
	page := &Page{
		Server: c.Start(t, append([]string{"ui", "--listen=" + address, "--health-addr=" + health}, flags...)...), URL: "http://" + address,
	}
	page.AwaitURL(t, "http://"+health+"/readyz")
	Eventually(t, func() error {
		if page.Link = printedLink.FindString(page.Log(t)); page.Link == "" {
			return errors.New("it has printed no link")
		}
		return nil
	})
	return page
}
