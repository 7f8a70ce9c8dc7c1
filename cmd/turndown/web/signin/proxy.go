package signin

import (
	"net/http"
	"strings"
)

// Proxy believes the headers of a proxy on loopback.
type Proxy struct {
	// UserHeader holds the name. The default is X-Forwarded-Email or, without that, X-Forwarded-User.
	UserHeader string
	// PublicHost, if set, is the only host besides loopback that a request may name.
	PublicHost string
}

// Admit implements Method.
func (p Proxy) Admit(_ http.ResponseWriter, r *http.Request) (*Identity, *Refusal) {
	names := r.Header.Values(p.UserHeader)
	if p.UserHeader == "" {
		if names = r.Header.Values("X-Forwarded-Email"); strings.Join(names, "") == "" {
			names = r.Header.Values("X-Forwarded-User")
		}
	}
	rightHost := p.PublicHost == "" || IsLoopback(r.Host) || strings.EqualFold(r.Host, p.PublicHost)
	// Of two names, one came from the browser, and nothing says which.
	if !IsLoopback(r.RemoteAddr) || !rightHost || len(names) != 1 || names[0] == "" {
		return nil, &Refusal{
			Status: http.StatusUnauthorized, Title: "The proxy did not say who you are",
			Advice: "Open the page at its public address. If you did, ask whoever runs it to pass one X-Forwarded-Email or X-Forwarded-User header.",
		}
	}
	groups := strings.Split(strings.Join(r.Header.Values("X-Forwarded-Groups"), ","), ",")
	for i, group := range groups {
		groups[i] = strings.TrimSpace(group)
	}
	return claimed(names[0], groups)
}
