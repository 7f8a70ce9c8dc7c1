package signin

import (
	"crypto/rand"
	"crypto/subtle"
	"net/http"
)

// Local admits whoever has its token, as the owner of the kubeconfig.
type Local struct {
	// Token keeps out the machine's other users.
	Token  string
	owner  Identity
	cookie string
}

// NewLocal makes a new token. Browsers share cookies between ports, so the cookie is named after this one.
func NewLocal(owner Identity, port string) *Local {
	return &Local{Token: rand.Text(), owner: owner, cookie: "turndown-token-" + port}
}

// Admit implements Method.
func (l *Local) Admit(w http.ResponseWriter, r *http.Request) (*Identity, *Refusal) {
	// Another site can point its own name at 127.0.0.1, and would then count as the same origin.
	if !IsLoopback(r.Host) {
		return nil, &Refusal{
			Status: http.StatusForbidden, Title: "This page is for this machine only", Advice: "Open the link that turndown ui printed.",
		}
	}
	if query := r.URL.Query(); r.Method == http.MethodGet && l.matches(query.Get("token")) {
		http.SetCookie(w, &http.Cookie{Name: l.cookie, Value: l.Token, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
		query.Del("token")
		bare := *r.URL
		bare.RawQuery = query.Encode()
		http.Redirect(w, r, LocalPath(bare.RequestURI()), http.StatusSeeOther)
		return nil, nil
	}
	if cookie, err := r.Cookie(l.cookie); err == nil && l.matches(cookie.Value) {
		return &l.owner, nil
	}
	return nil, &Refusal{
		Status: http.StatusUnauthorized, Title: "Open the link from your terminal",
		Advice: "Each start of turndown ui prints a new link with a token in it. Open that link to get in.",
	}
}

// Ended implements Method.
func (*Local) Ended(*http.Request) bool { return false }

func (l *Local) matches(token string) bool {
	return subtle.ConstantTimeCompare([]byte(token), []byte(l.Token)) == 1
}
