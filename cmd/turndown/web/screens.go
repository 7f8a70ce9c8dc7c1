package web

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/cmd/turndown/web/signin"
	"github.com/turndown-gitops/turndown/cmd/turndown/web/view"
	"github.com/turndown-gitops/turndown/policies/text"
)

const maxSearch = 100

// A maker makes one kind of screen, once the cluster has been read.
type maker func(visit) screen

var (
	notFound = message(http.StatusNotFound, "There is no such page", "Check the address, or start from the list of environments.")
	loading  = message(http.StatusServiceUnavailable, "Reading the cluster",
		"This takes a few seconds after a start. If it lasts, the platform team finds the cause in the log of turndown ui.")
	unchecked = message(http.StatusServiceUnavailable, "Your access cannot be checked",
		"The cluster does not answer, so nothing is shown and nothing was changed. Try again in a moment. If it lasts, ask the platform team.")
)

func message(status int, title, advice string) screen {
	return refused(signin.Refusal{Status: status, Title: title, Advice: advice})
}

func refused(r signin.Refusal) screen {
	return screen{Status: r.Status, Template: "message", Title: r.Title, Content: r}
}

// page serves a screen as a document or, to the document's script, as a stream.
func (s *server) page(build maker) http.Handler {
	return s.admitted(func(w http.ResponseWriter, v visit) {
		if v.Header.Get("Accept") == eventStream {
			s.stream(w, v, build)
			return
		}
		s.sendDocument(w, v, document{screen: v.screen(build), Live: true, Notice: s.takeNotice(w, v)})
	})
}

// screen adds what all screens share. It shows nothing if any of the reader's rights is unknown.
func (v visit) screen(build maker) screen {
	if v.state.Cluster == nil {
		return loading
	}
	made := build(v)
	made.Alerts = append(made.Alerts, v.state.Cluster.Alerts(v.reader())...)
	if v.state.Behind {
		made.Alerts = append(made.Alerts, view.Problem{
			ID: "behind", Summary: "The cluster cannot be read at the moment, so this may be out of date.",
			Advice: "It catches up by itself. If it does not, ask the platform team.",
		})
	}
	if err := v.rights.Err(); err != nil {
		log.FromContext(v.Context()).Error(err, "Could not review a reader's access")
		return unchecked
	}
	made.Status, made.Here = cmp.Or(made.Status, http.StatusOK), signin.LocalPath(v.URL.RequestURI())
	made.Zone = strings.ReplaceAll(v.zone.String(), "_", " ")
	return made
}

func (v visit) reader() view.Reader {
	return view.Reader{Rights: v.rights, Name: v.who.Name, Now: time.Now().In(v.zone)}
}

func (v visit) pageNumber() int {
	number, _ := strconv.Atoi(v.URL.Query().Get("page")) // anything else is the first
	return number
}

func (s *server) namespaces(v visit) screen {
	asked := v.URL.Query()
	list := v.state.Cluster.Namespaces(v.reader(), view.Filter{
		Search: text.Cut(text.Plain(asked.Get("q")), maxSearch), Team: text.Cut(text.Plain(asked.Get("team")), maxSearch),
		State: view.State(asked.Get("state")), Page: v.pageNumber(), Keep: asked.Get("keep"),
	})
	if list.Visible == 0 && !v.rights.SeesAll() {
		return s.accessScreen(v, http.StatusOK, "You have no environment here yet", "")
	}
	return screen{Template: "namespaces", Title: "Environments", Tab: "namespaces", Content: list}
}

// namespace answers alike for one that is hidden and for one that does not exist, unless the reader could see either.
func (s *server) namespace(v visit) screen {
	name := v.PathValue("name")
	if !isNamespace(name) {
		return notFound
	}
	if !v.rights.Visit(name) {
		return s.accessScreen(v, http.StatusForbidden, "You may not see "+name, name)
	}
	page, exists := v.state.Cluster.Namespace(v.reader(), name)
	if only := v.state.Cluster.Only; !exists && only != "" && only != name {
		return message(http.StatusNotFound, "This page shows only "+only, "For the other one, run turndown ui -n "+name+".")
	} else if !exists {
		return message(http.StatusNotFound, "There is no environment "+name, "It may have been deleted. Look for it in the list of environments.")
	}
	return screen{Template: "namespace", Title: name, Tab: "namespaces", Content: page}
}

func isNamespace(name string) bool { return len(validation.IsDNS1123Label(name)) == 0 }

func (s *server) schedules(v visit) screen {
	list := v.state.Cluster.Schedules(v.reader(), v.pageNumber())
	return screen{Template: "schedules", Title: "Schedules", Tab: "schedules", Content: list}
}

func (s *server) schedule(v visit) screen {
	page, shown := v.state.Cluster.Schedule(v.reader(), v.PathValue("name"))
	if !shown {
		return message(http.StatusNotFound, "You have no such schedule",
			"It does not exist, or covers no environment that you may see. The list of schedules has yours.")
	}
	return screen{Template: "schedule", Title: page.Name, Tab: "schedules", Content: page}
}
