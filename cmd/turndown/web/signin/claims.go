package signin

import (
	"encoding/json"
	"net/http"
)

// Claims say how an ID token becomes a Kubernetes user. They mean what the API server's flags of the same names do.
type Claims struct {
	Username, UsernamePrefix string
	Groups, GroupsPrefix     string
	// Extra names the claims that an access review gets as extra values.
	Extra []string
}

// token is the claims of a verified ID token.
type token map[string]json.RawMessage

// strings reads a claim that is a string or a list of them.
func (t token) strings(claim string) []string {
	var list []string
	if json.Unmarshal(t[claim], &list) == nil {
		return list
	}
	var one string
	if json.Unmarshal(t[claim], &one) == nil {
		return []string{one}
	}
	return nil
}

func (c Claims) identify(issuer string, t token) (*Identity, *Refusal) {
	var name string
	if json.Unmarshal(t[c.Username], &name) != nil || name == "" {
		return nil, &Refusal{
			Status: http.StatusForbidden, Title: "Your sign-in has no name",
			Advice: "The issuer sent no claim " + c.Username + ". Ask whoever runs the page to check --oidc-username-claim and --oidc-scopes.",
		}
	}
	if verified, said := t["email_verified"]; c.Username == "email" && said && string(verified) != "true" {
		return nil, &Refusal{Status: http.StatusForbidden, Title: "Your address is not verified", Advice: "Verify " + name + " with your sign-in provider, and sign in again.", SignIn: "/"}
	}
	switch {
	case c.UsernamePrefix == "" && c.Username != "email":
		name = issuer + "#" + name
	case c.UsernamePrefix != "-":
		name = c.UsernamePrefix + name
	}
	groups := t.strings(c.Groups)
	for i, group := range groups {
		groups[i] = c.GroupsPrefix + group
	}
	identity, refusal := claimed(name, groups)
	if refusal != nil {
		return nil, refusal
	}
	// Above 200 groups, Entra ID sends a pointer to them in their place.
	var elsewhere map[string]string
	identity.GroupsOmitted = json.Unmarshal(t["_claim_names"], &elsewhere) == nil && elsewhere[c.Groups] != ""
	for _, claim := range c.Extra {
		if values := t.strings(claim); values != nil {
			if identity.Extra == nil {
				identity.Extra = map[string][]string{}
			}
			identity.Extra[claim] = values
		}
	}
	return identity, nil
}
