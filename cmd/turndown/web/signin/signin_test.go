package signin

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestClaimsBecomeAUser(t *testing.T) {
	email := Claims{Username: "email", Groups: "groups"}
	user := func(name string, groups ...string) *Identity {
		return &Identity{Name: name, Groups: append(groups, "system:authenticated")}
	}
	// The prefixes follow the API server's --oidc-username-prefix. No user means a refusal.
	for name, test := range map[string]struct {
		claims Claims
		token  string
		want   *Identity
	}{
		"an address":            {email, `{"email": "ann@a.test", "groups": ["qa", "dev", "qa"]}`, user("ann@a.test", "dev", "qa")},
		"a lone group":          {email, `{"email": "ann@a.test", "email_verified": true, "groups": "qa"}`, user("ann@a.test", "qa")},
		"an unverified address": {email, `{"email": "ann@a.test", "email_verified": false}`, nil},
		"no name":               {email, `{"sub": "7"}`, nil},
		"a reserved name":       {email, `{"email": "system:admin"}`, nil},
		"a reserved group":      {email, `{"email": "ann@a.test", "groups": ["system:masters", ""]}`, user("ann@a.test")},
		"another claim":         {Claims{Username: "sub"}, `{"sub": "7", "email_verified": false}`, user("https://id.test#7")},
		"no prefix":             {Claims{Username: "sub", UsernamePrefix: "-"}, `{"sub": "7"}`, user("7")},
		"prefixes": {
			Claims{Username: "email", UsernamePrefix: "u:", Groups: "roles", GroupsPrefix: "g:"},
			`{"email": "ann@a.test", "roles": ["qa"], "groups": ["dev"]}`, user("u:ann@a.test", "g:qa"),
		},
		"extra claims": {
			Claims{Username: "email", Extra: []string{"oid", "tid"}}, `{"email": "ann@a.test", "oid": "42"}`,
			&Identity{Name: "ann@a.test", Groups: []string{"system:authenticated"}, Extra: map[string][]string{"oid": {"42"}}},
		},
		"too many groups for Entra ID": {
			email, `{"email": "ann@a.test", "_claim_names": {"groups": "src1"}}`,
			&Identity{Name: "ann@a.test", Groups: []string{"system:authenticated"}, GroupsOmitted: true},
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var claims token
			g.Expect(json.Unmarshal([]byte(test.token), &claims)).To(Succeed())
			got, refusal := test.claims.identify("https://id.test", claims)
			g.Expect(got).To(Equal(test.want))
			g.Expect(refusal != nil).To(Equal(test.want == nil))
		})
	}
}

func TestWhomAProxyNames(t *testing.T) {
	const email, user, groups = "X-Forwarded-Email", "X-Forwarded-User", "X-Forwarded-Groups"
	for name, test := range map[string]struct {
		from   string
		header http.Header
		want   string
	}{
		"the address first": {"127.0.0.1:1", http.Header{email: {"ann@a.test"}, user: {"7"}}, "ann@a.test system:authenticated"},
		"else the user":     {"[::1]:1", http.Header{user: {"7"}, groups: {"qa, dev", "system:masters"}}, "7 dev qa system:authenticated"},
		"nobody":            {"127.0.0.1:1", http.Header{groups: {"qa"}}, ""},
		"two names":         {"127.0.0.1:1", http.Header{email: {"ann@a.test", "bob@a.test"}}, ""},
		"a reserved name":   {"127.0.0.1:1", http.Header{user: {"system:admin"}}, ""},
		"not on loopback":   {"192.0.2.1:1", http.Header{email: {"ann@a.test"}}, ""},
	} {
		var got []string
		if who, _ := (Proxy{GroupsSeparator: ","}).Admit(nil, &http.Request{RemoteAddr: test.from, Header: test.header}); who != nil {
			got = slices.Insert(who.Groups, 0, who.Name)
		}
		NewWithT(t).Expect(strings.Join(got, " ")).To(Equal(test.want), name)
	}
}

func TestAProxysGroupsStayWhole(t *testing.T) {
	for separator, lists := range map[string][][]string{
		",": {
			{"CN=Dev,OU=Groups,DC=a,DC=test", "qa", "CN=Ops,CN=Users,DC=a,DC=test", "OU=All,DC=a,DC=test"},
			{`cn=Doe\, Jane,ou=people,o=a`, "cn=qa, ou=groups, o=a", "env=dev", "team=qa"},
		},
		"|": {{"Sales, EMEA", "cn=a", "cn=b"}},
		"":  {{"Sales, EMEA|US"}},
	} {
		for _, groups := range lists {
			NewWithT(t).Expect(Proxy{GroupsSeparator: separator}.split(strings.Join(groups, separator))).To(Equal(groups))
		}
	}
}

func TestAProxysNamesGetThePrefixes(t *testing.T) {
	proxy := Proxy{GroupsSeparator: ",", Prefixes: Claims{UsernamePrefix: "u:", GroupsPrefix: "g:"}}
	header := http.Header{"X-Forwarded-User": {"ann"}, "X-Forwarded-Groups": {"qa,"}}
	who, _ := proxy.Admit(nil, &http.Request{RemoteAddr: "127.0.0.1:1", Header: header})
	NewWithT(t).Expect(who).To(Equal(&Identity{Name: "u:ann", Groups: []string{"g:qa", "system:authenticated"}}))
}

func TestASignInReturnsOnlyToThisSite(t *testing.T) {
	for target, want := range map[string]string{
		"/namespaces/dev?page=2": "/namespaces/dev?page=2", "": "/", "https://other.test/a": "/", "//other.test": "/", `/\other.test`: "/",
	} {
		NewWithT(t).Expect(LocalPath(target)).To(Equal(want), target)
	}
}
