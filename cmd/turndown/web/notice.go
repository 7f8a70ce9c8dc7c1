package web

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"time"
	"unicode/utf8"

	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/policies/text"
)

const (
	noticeCookie  = "turndown-notice"
	noticeSeconds = 30
	// maxNotice keeps an answer's headers within the 4 KB that NGINX allows.
	maxNotice = 2200
)

// A notice tells the next page what an action did. It travels in a cookie, since anyone can write a link.
type notice struct {
	Text string
	// Short is true if the action did less than was asked.
	Short bool `json:",omitempty"`
	// Hold names the override that it made, if any.
	Namespace, Hold string
	Undo            *earlier `json:",omitempty"`
}

// earlier is the hold that Undo puts back. It is empty if there was none.
type earlier struct{ State, Until, Reason string }

// undoing returns nil if more has ended than one click could put back.
func undoing(ended []inspect.OverrideStatus) *earlier {
	switch {
	case len(ended) == 0:
		return &earlier{}
	case len(ended) > 1 || ended[0].Workloads != "":
		return nil
	}
	return &earlier{string(ended[0].State), ended[0].Until.UTC().Format(time.RFC3339), ended[0].Reason}
}

func (s *server) noticeCookie(value string, maxAge int) *http.Cookie {
	return &http.Cookie{
		Name: noticeCookie, Value: value, Path: s.PublicURL.Path + "/", MaxAge: maxAge,
		HttpOnly: true, Secure: s.PublicURL.Scheme == "https", SameSite: http.SameSiteLaxMode,
	}
}

func (s *server) putNotice(w http.ResponseWriter, n notice) {
	for {
		encoded, _ := json.Marshal(n) // it has only strings
		if len(encoded) <= maxNotice {
			http.SetCookie(w, s.noticeCookie(base64.RawURLEncoding.EncodeToString(encoded), noticeSeconds))
			return
		}
		longest := &n.Text
		if n.Undo != nil && len(n.Undo.Reason) > len(n.Text) {
			longest = &n.Undo.Reason
		}
		*longest = text.Cut(*longest, utf8.RuneCountInString(*longest)*3/4)
	}
}

func (s *server) takeNotice(w http.ResponseWriter, v visit) *notice {
	cookie, err := v.Cookie(noticeCookie)
	if err != nil {
		return nil
	}
	http.SetCookie(w, s.noticeCookie("", -1))
	var n notice
	encoded, err := base64.RawURLEncoding.DecodeString(cookie.Value)
	if err != nil || json.Unmarshal(encoded, &n) != nil || !isNamespace(n.Namespace) {
		return nil
	}
	return &n
}
