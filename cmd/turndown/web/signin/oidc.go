package signin

import (
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// The paths of the OIDC method, below the public URL.
const (
	CallbackPath = "/auth/callback"
	SignOutPath  = "/auth/sign-out"
)

const (
	sessionCookie = "session"
	attemptLife   = 10 * time.Minute
	// maxAttempts leaves room for several tabs, and keeps their cookies from outgrowing a proxy's limit on headers.
	maxAttempts = 4
)

// OIDCOptions configure the OIDC method.
type OIDCOptions struct {
	// PublicURL has no slash at its end.
	PublicURL                      *url.URL
	Issuer, ClientID, ClientSecret string
	// Scopes are asked for beside openid. With none, they are email, profile and, where it is needed and offered, groups.
	Scopes []string
	Claims Claims
	// SessionLife bounds a sign-in. Cluster keeps the sessions, in Namespace.
	SessionLife time.Duration
	Cluster     client.Client
	Namespace   string
	// Client calls the issuer.
	Client *http.Client
}

// OIDC signs users in by the code flow with PKCE. It keeps nothing in memory about them, and none of the issuer's tokens anywhere.
type OIDC struct {
	options  OIDCOptions
	jar      *jar
	sessions sessions
	issuer   atomic.Pointer[issuer]
}

// attempt is a sign-in that is under way.
type attempt struct {
	Nonce, Verifier, Back string
	Expires               time.Time
	// GroupsScope is true if it asks for that scope on a guess.
	GroupsScope bool
}

// NewOIDC makes no request, so that the page starts while its issuer is down.
func NewOIDC(options OIDCOptions) (*OIDC, error) {
	j, err := newJar(options.ClientSecret, options.PublicURL)
	return &OIDC{options: options, jar: j, sessions: sessions{options.Cluster, options.Namespace, j}}, err
}

// Admit implements Method.
func (o *OIDC) Admit(w http.ResponseWriter, r *http.Request) (*Identity, *Refusal) {
	switch {
	case r.Method == http.MethodGet && r.URL.Path == CallbackPath:
		return nil, o.finish(w, r)
	case r.Method == http.MethodPost && r.URL.Path == SignOutPath:
		return nil, o.signOut(w, r)
	}
	switch who, err := o.sessions.find(r.Context(), o.jar.get(r, sessionCookie)); {
	case err != nil:
		return nil, unreachable(r, err, "Your sign-in cannot be checked")
	case who != nil:
		return who, nil
	}
	// Only a visit can follow a redirect to the issuer: form-action forbids it to a form, and connect-src to a stream.
	mode := r.Header.Get("Sec-Fetch-Mode")
	if r.Method == http.MethodGet && (mode == "" || mode == "navigate") && r.Header.Get("Accept") != "text/event-stream" {
		return nil, o.begin(w, r, LocalPath(r.URL.RequestURI()), true)
	}
	return nil, &Refusal{
		Status: http.StatusUnauthorized, Title: "Your sign-in has expired",
		Advice: "Nothing was changed. Sign in, and try again.", SignIn: LocalPath(r.PostFormValue("back")),
	}
}

// Ended implements Method. While the cluster does not answer, a page stays open to say so, until its reader's rights lapse.
func (o *OIDC) Ended(r *http.Request) bool {
	who, err := o.sessions.find(r.Context(), o.jar.get(r, sessionCookie))
	return who == nil && err == nil
}

// signOut keeps the cookie if it fails, so that its user can try again.
func (o *OIDC) signOut(w http.ResponseWriter, r *http.Request) *Refusal {
	if err := o.sessions.end(r.Context(), o.jar.get(r, sessionCookie)); err != nil {
		return unreachable(r, err, "You are still signed in")
	}
	o.jar.drop(w, sessionCookie)
	return &Refusal{
		Status: http.StatusOK, Title: "You have signed out", Advice: "What you keep awake stays awake until its time.", SignIn: "/",
	}
}

func (o *OIDC) begin(w http.ResponseWriter, r *http.Request, back string, tryGroups bool) *Refusal {
	issuer, err := o.discover(r.Context())
	if err != nil {
		return failed(r, err, back)
	}
	earlier := slices.DeleteFunc(r.Cookies(), func(c *http.Cookie) bool { return !strings.HasPrefix(c.Name, o.jar.prefix+attemptCookie("")) })
	for _, oldest := range earlier[:max(0, len(earlier)+1-maxAttempts)] {
		o.jar.drop(w, strings.TrimPrefix(oldest.Name, o.jar.prefix))
	}
	state, a := rand.Text(), attempt{
		Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), Back: back, Expires: time.Now().Add(attemptLife),
		GroupsScope: tryGroups && issuer.offersGroups,
	}
	o.jar.set(w, attemptCookie(state), seal(o.jar, attemptCookie(state), a), attemptLife)
	http.Redirect(w, r, issuer.authURL(state, a), http.StatusFound)
	return nil
}

// attemptCookie has the state in its name, so a callback finds only the attempt that this browser began.
func attemptCookie(state string) string { return "attempt-" + state }

func (o *OIDC) finish(w http.ResponseWriter, r *http.Request) *Refusal {
	query := r.URL.Query()
	cookie := attemptCookie(query.Get("state"))
	a, ok := open[attempt](o.jar, cookie, o.jar.get(r, cookie))
	if !ok || time.Now().After(a.Expires) {
		return &Refusal{
			Status: http.StatusBadRequest, Title: "That sign-in is no longer valid", SignIn: "/",
			Advice: "It took too long, was used already, or began in another browser. Allow cookies for this page, and sign in again.",
		}
	}
	o.jar.drop(w, cookie)
	if refused := query.Get("error"); refused != "" {
		advice := "Your sign-in provider said: " + strings.TrimSuffix(refused+", "+query.Get("error_description"), ", ")
		if refused == "invalid_scope" {
			if a.GroupsScope { // Keycloak offers the scopes of its whole realm, and refuses those that this client lacks
				return o.begin(w, r, a.Back, false)
			}
			advice += ". Ask whoever runs this page to check --oidc-scopes."
		}
		return &Refusal{Status: http.StatusForbidden, Title: "The sign-in was refused", Advice: advice, SignIn: a.Back}
	}
	claims, partial, err := o.redeem(r.Context(), query.Get("code"), a)
	if err != nil {
		return failed(r, err, a.Back)
	}
	who, refusal := o.options.Claims.identify(o.options.Issuer, claims)
	if refusal != nil {
		return refusal
	}
	who.GroupsOmitted = who.GroupsOmitted || partial && claims[o.options.Claims.Groups] == nil
	token, err := o.sessions.begin(r.Context(), *who, o.options.SessionLife)
	if err != nil {
		return failed(r, err, a.Back)
	}
	o.jar.set(w, sessionCookie, token, o.options.SessionLife)
	http.Redirect(w, r, o.options.PublicURL.Path+a.Back, http.StatusSeeOther)
	return nil
}

func unreachable(r *http.Request, err error, title string) *Refusal {
	log.FromContext(r.Context()).Error(err, "Could not reach a session's Lease")
	return &Refusal{
		Status: http.StatusServiceUnavailable, Title: title,
		Advice: "The cluster does not answer, and nothing was changed. Try again in a moment. If it lasts, ask the platform team.",
	}
}

// failed keeps the cause in the log: an issuer's answer may quote the client secret.
func failed(r *http.Request, err error, back string) *Refusal {
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		err = errors.New("the token endpoint answered " + refused.Response.Status + " " + refused.ErrorCode)
	}
	log.FromContext(r.Context()).Error(err, "A sign-in failed")
	return &Refusal{
		Status: http.StatusBadGateway, Title: "The sign-in did not work", SignIn: back,
		Advice: "Try again in a moment. If it keeps failing, the log of turndown ui has the cause.",
	}
}
