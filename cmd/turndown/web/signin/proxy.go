package signin

import (
	"net/http"
	"slices"
	"strings"
)

// Proxy believes the headers of a proxy on loopback.
type Proxy struct {
	// UserHeader holds the name. The default is X-Forwarded-Email or, without that, X-Forwarded-User.
	UserHeader string
	// PublicHost, if set, is the only host besides loopback that a request may name.
	PublicHost string
	// GroupsSeparator stands between the groups in one header. With none, each header is one group.
	GroupsSeparator string
	// Prefixes has only those.
	Prefixes Claims
}

// Admit implements Method.
func (p Proxy) Admit(_ http.ResponseWriter, r *http.Request) (*Identity, *Refusal) {
	names := r.Header.Values(p.UserHeader)
	if p.UserHeader == "" {
		names = r.Header.Values("X-Forwarded-Email")
		if strings.Join(names, "") == "" {
			names = r.Header.Values("X-Forwarded-User")
		}
	}
	rightHost := p.PublicHost == "" || IsLoopback(r.Host) || strings.EqualFold(r.Host, p.PublicHost)
	// Of two names, one came from the browser, and nothing says which.
	if !IsLoopback(r.RemoteAddr) || !rightHost || len(names) != 1 || names[0] == "" {
		return nil, &Refusal{
			Status: http.StatusUnauthorized, Title: "The proxy did not say who you are",
			Advice: "Open the page at its public address. " +
				"If you did, ask whoever runs it to pass one X-Forwarded-Email or X-Forwarded-User header.",
		}
	}
	var groups []string
	for _, header := range r.Header.Values("X-Forwarded-Groups") {
		groups = append(groups, p.split(header)...)
	}
	return p.Prefixes.claimed(names[0], groups)
}

// Ended implements Method. The proxy has the session, and is asked again whenever a stream reconnects.
func (Proxy) Ended(*http.Request) bool { return false }

// split keeps an LDAP name whole, though oauth2-proxy puts the same comma between groups as such a name has inside.
func (p Proxy) split(header string) (groups []string) {
	if p.GroupsSeparator == "" {
		return []string{header}
	}
	var last string // the attribute that the latest group ends in, if that is an LDAP name
	for piece := range strings.SplitSeq(header, p.GroupsSeparator) {
		escaped, attribute := last != "" && strings.HasSuffix(groups[len(groups)-1], `\`), ldapAttribute(piece)
		if p.GroupsSeparator == "," && (escaped || continuesName(last, attribute)) {
			groups[len(groups)-1] += "," + piece
		} else {
			groups = append(groups, strings.TrimSpace(piece))
		}
		if !escaped {
			last = attribute
		}
	}
	return groups
}

// ldapAttributes are those of RFC 4514, section 3.
var ldapAttributes = []string{"cn", "uid", "ou", "o", "street", "l", "st", "c", "dc"}

func ldapAttribute(piece string) string {
	attribute, _, found := strings.Cut(strings.ToLower(strings.TrimSpace(piece)), "=")
	if !found || !slices.Contains(ldapAttributes, attribute) {
		return ""
	}
	return attribute
}

// continuesName goes by the order within a name: common names first, and the domain last.
func continuesName(last, next string) bool {
	switch {
	case last == "" || next == "":
		return false
	case last == "dc":
		return next == "dc"
	}
	return next != "cn" || last == "cn"
}
