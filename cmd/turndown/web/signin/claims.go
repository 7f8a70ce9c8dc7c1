package signin

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
)

// Claims say how an ID token becomes a Kubernetes user. They mean what the API server's flags of the same names do.
type Claims struct {
	Username, UsernamePrefix string
	Groups, GroupsPrefix     string
	// Extra names the claims that an access review gets as extra values.
	Extra []string
}

// token is the claims of a verified sign-in.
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

// missingFrom lists the claims to ask UserInfo for.
func (c Claims) missingFrom(t token) []string {
	missing := slices.DeleteFunc(append([]string{c.Username, c.Groups}, c.Extra...), func(claim string) bool {
		return claim == "" || t[claim] != nil
	})
	if slices.Contains(missing, "email") {
		missing = append(missing, "email_verified")
	}
	return missing
}

func (c Claims) identify(issuer string, t token) (*Identity, *Refusal) {
	var name string
	if json.Unmarshal(t[c.Username], &name) != nil || name == "" {
		return nil, &Refusal{
			Status: http.StatusForbidden, Title: "Your sign-in has no name",
			Advice: "The issuer sent no claim " + c.Username + ". Ask whoever runs the page to check --oidc-username-claim and --oidc-scopes.",
		}
	}
	// Cognito's UserInfo has it as a string.
	if verified, said := t["email_verified"]; c.Username == "email" && said && strings.Trim(string(verified), `"`) != "true" {
		return nil, &Refusal{
			Status: http.StatusForbidden, Title: "Your address is not verified", SignIn: "/",
			Advice: "Verify " + name + " with your sign-in provider, and sign in again.",
		}
	}
	if c.UsernamePrefix == "" && c.Username != "email" {
		name = issuer + "#" + name
	}
	identity, refusal := c.claimed(name, t.strings(c.Groups))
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
