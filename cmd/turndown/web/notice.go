package web

import (
	"encoding/base64"
	"net/http"

	"github.com/turndown-gitops/turndown/policies/text"
)

// A notice tells the next page what an action did. It travels in a cookie, since anyone can write a link.
const (
	noticeCookie  = "turndown-notice"
	maxNotice     = 600
	noticeSeconds = 30
)

func (s *server) noticeCookie(value string, maxAge int) *http.Cookie {
	return &http.Cookie{
		Name: noticeCookie, Value: value, Path: s.PublicURL.Path + "/", MaxAge: maxAge,
		HttpOnly: true, Secure: s.PublicURL.Scheme == "https", SameSite: http.SameSiteLaxMode,
	}
}

func (s *server) putNotice(w http.ResponseWriter, notice string) {
	http.SetCookie(w, s.noticeCookie(base64.RawURLEncoding.EncodeToString([]byte(text.Cut(notice, maxNotice))), noticeSeconds))
}

func (s *server) takeNotice(w http.ResponseWriter, v visit) string {
	cookie, err := v.Cookie(noticeCookie)
	if err != nil {
		return ""
	}
	http.SetCookie(w, s.noticeCookie("", -1))
	notice, _ := base64.RawURLEncoding.DecodeString(cookie.Value) // what is damaged is not shown
	return text.Plain(string(notice))
}
