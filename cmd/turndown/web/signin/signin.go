// Package signin finds out who a request comes from: the owner of a kubeconfig,
// a user whom a proxy names, or one who has signed in with an OIDC issuer.
package signin

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	reservedPrefix = "system:"
	everyone       = "system:authenticated"
)

// Identity is a user as an access review names them.
type Identity struct {
	Name   string              `json:"n"`
	Groups []string            `json:"g,omitempty"`
	Extra  map[string][]string `json:"x,omitempty"`
	// GroupsOmitted is true if the issuer left the groups out for being too many, or failed to give them.
	GroupsOmitted bool `json:"o,omitempty"`
	// Expires is set only for a sign-in that the page itself keeps, and so can end.
	Expires time.Time `json:"e,omitzero"`
}

// A Method is one way to sign in.
type Method interface {
	// Admit returns who is asking, or an error for them to read. With neither, it has answered the request itself.
	// The request's path is below the public URL's.
	Admit(w http.ResponseWriter, r *http.Request) (*Identity, *Refusal)
	// Ended reports whether the user of a request that was admitted has signed out since.
	Ended(r *http.Request) bool
}

// A Refusal tells someone why they were not let in, and what to do about it.
type Refusal struct {
	Status        int
	Title, Advice string
	// SignIn is the path at which to try again, if that could help.
	SignIn string
}

// claimed turns what an issuer or a proxy says into an identity. An access review believes
// any name, so Kubernetes' own are not taken from outside: system:masters may do everything.
func (c Claims) claimed(name string, claimedGroups []string) (*Identity, *Refusal) {
	if c.UsernamePrefix != "-" {
		name = c.UsernamePrefix + name
	}
	if strings.HasPrefix(name, reservedPrefix) {
		return nil, &Refusal{
			Status: http.StatusForbidden, Title: "That name is reserved",
			Advice: "Names that start with system: belong to Kubernetes. Sign in as yourself.",
		}
	}
	var groups []string
	for _, group := range claimedGroups {
		if group != "" && !strings.HasPrefix(c.GroupsPrefix+group, reservedPrefix) {
			groups = append(groups, c.GroupsPrefix+group)
		}
	}
	slices.Sort(groups)
	return &Identity{Name: name, Groups: append(slices.Compact(groups), everyone)}, nil
}

// IsLoopback reports whether a host, with or without a port, is this machine.
func IsLoopback(host string) bool {
	if bare, _, err := net.SplitHostPort(host); err == nil {
		host = bare
	}
	address, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

// LocalPath returns a path and query to go back to, or / for anything that a browser could read as another site.
func LocalPath(target string) string {
	const longest = 1000
	parsed, err := url.Parse(target)
	if err != nil || len(target) > longest || !strings.HasPrefix(target, "/") || strings.HasPrefix(target, "//") ||
		strings.Contains(parsed.Path, `\`) || strings.Contains(parsed.Path, "//") {
		return "/"
	}
	return parsed.RequestURI()
}
