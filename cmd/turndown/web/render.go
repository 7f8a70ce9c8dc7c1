package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/cmd/turndown/web/view"
)

//go:embed templates static
var files embed.FS

// A screen is the part of a page that follows the cluster. Equal screens render alike.
type screen struct {
	Status          int
	Template, Title string
	// Tab is the part of the site that it belongs to.
	Tab string
	// Content is of the type that its template takes.
	Content any
	Alerts  []view.Problem
	// Here is where its forms come back to, and Zone is that of its times.
	Here, Zone string
}

// A document is a screen with what stands around it.
type document struct {
	screen
	User, Cluster    string
	CanSignOut, Live bool
	Notice           *notice
}

// renderer has one set of templates for each kind of screen.
type renderer struct{ templates map[string]*template.Template }

func newRenderer(prefix string) (*renderer, error) {
	versions := map[string]string{}
	static, _ := files.ReadDir("static") // embedded, so it is there
	for _, file := range static {
		content, _ := files.ReadFile("static/" + file.Name())
		versions[file.Name()] = fmt.Sprintf("%.6x", sha256.Sum256(content))
	}
	shared, err := template.New("").Funcs(template.FuncMap{
		"link":   func(parts ...string) string { return prefix + strings.Join(parts, "") },
		"static": func(name string) string { return prefix + "/static/" + name + "?v=" + versions[name] },
		"form":   func(offer view.Offer, back string) form { return form{Offer: offer, Back: back, For: offer.Default} },
		"list": func(f view.Filter, state view.State, page int) string {
			return prefix + "/" + query(url.Values{"q": {f.Search}, "team": {f.Team}, "state": {string(state)}}, page)
		},
		"host": func(address string) string { return address[strings.Index(address, "//")+2:] },
	}).ParseFS(files, "templates/layout.html", "templates/parts.html")
	if err != nil {
		return nil, err
	}
	r := &renderer{templates: map[string]*template.Template{}}
	for _, name := range []string{"namespaces", "namespace", "schedules", "schedule", "savings", "access", "retry", "message"} {
		if r.templates[name], err = template.Must(shared.Clone()).ParseFS(files, "templates/"+name+".html"); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// query leaves out what is as by default.
func query(values url.Values, page int) string {
	if page > 1 {
		values.Set("page", strconv.Itoa(page))
	}
	for key := range values {
		if values.Get(key) == "" {
			values.Del(key)
		}
	}
	if len(values) == 0 {
		return ""
	}
	return "?" + values.Encode()
}

// render writes the template "document" or "screen". It buffers, so that a failure sends no half page.
func (r *renderer) render(name string, d document) ([]byte, error) {
	var out bytes.Buffer
	err := r.templates[d.Template].ExecuteTemplate(&out, name, d)
	return out.Bytes(), err
}

// send answers with a page that stays as it is.
func (s *server) send(w http.ResponseWriter, v visit, shown screen) {
	s.sendDocument(w, v, document{screen: shown})
}

func (s *server) sendDocument(w http.ResponseWriter, v visit, d document) {
	if v.who != nil {
		d.User, d.CanSignOut, d.Cluster = v.who.Name, !v.who.Expires.IsZero(), s.ClusterName
	}
	body, err := s.renderer.render("document", d)
	if err != nil {
		log.FromContext(v.Context()).Error(err, "Could not render a page", "template", d.Template)
		http.Error(w, "The page could not be made. The log of turndown ui has the cause.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(d.Status)
	_, _ = w.Write(body) // the reader has gone
}

// serveStatic lets a browser keep a file for good, since each link to one carries its hash.
func serveStatic(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	http.ServeFileFS(w, r, files, path.Join("static", path.Base(path.Clean("/"+r.PathValue("file")))))
}
