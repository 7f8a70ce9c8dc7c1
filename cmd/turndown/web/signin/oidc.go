package signin

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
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
	maxAttempts = 6
)

// OIDCOptions configure the OIDC method.
type OIDCOptions struct {
	// PublicURL has no slash at its end.
	PublicURL                      *url.URL
	Issuer, ClientID, ClientSecret string
	// Scopes are asked for beside openid. With none, they are email, profile and, where it is needed and offered, groups.
	Scopes []string
	Claims Claims
	// SessionLife bounds a sign-in, which nothing can revoke.
	SessionLife time.Duration
	// Client calls the issuer.
	Client *http.Client
}

// OIDC signs users in by the code flow with PKCE. It keeps nothing in memory about them, and no token anywhere.
type OIDC struct {
	options OIDCOptions
	jar     *jar
	issuer  atomic.Pointer[issuer]
}

type issuer struct {
	config   oauth2.Config
	verifier *oidc.IDTokenVerifier
}

// attempt is a sign-in that is under way.
type attempt struct {
	Nonce, Verifier, Back string
	Expires               time.Time
}

// NewOIDC makes no request, so that the page starts while its issuer is down.
func NewOIDC(options OIDCOptions) (*OIDC, error) {
	j, err := newJar(options.ClientSecret, options.PublicURL)
	return &OIDC{options: options, jar: j}, err
}

// Admit implements Method.
func (o *OIDC) Admit(w http.ResponseWriter, r *http.Request) (*Identity, *Refusal) {
	switch {
	case r.Method == http.MethodGet && r.URL.Path == CallbackPath:
		return nil, o.finish(w, r)
	case r.Method == http.MethodPost && r.URL.Path == SignOutPath:
		o.jar.drop(w, r, sessionCookie, 0)
		return nil, &Refusal{Status: http.StatusOK, Title: "You have signed out", Advice: "Your holds stay in force until they end.", SignIn: "/"}
	}
	if identity, ok := get[Identity](o.jar, r, sessionCookie); ok && time.Now().Before(identity.Expires) {
		return &identity, nil
	}
	// Only a visit can follow a redirect to the issuer: form-action forbids it to a form, and connect-src to a stream.
	mode := r.Header.Get("Sec-Fetch-Mode")
	if r.Method == http.MethodGet && (mode == "" || mode == "navigate") && r.Header.Get("Accept") != "text/event-stream" {
		return nil, o.begin(w, r)
	}
	return nil, &Refusal{
		Status: http.StatusUnauthorized, Title: "Your sign-in has expired",
		Advice: "Nothing was changed. Sign in, and try again.", SignIn: LocalPath(r.PostFormValue("back")),
	}
}

func (o *OIDC) discover(ctx context.Context) (*issuer, error) {
	if known := o.issuer.Load(); known != nil {
		return known, nil
	}
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, o.options.Client), o.options.Issuer)
	if err != nil {
		return nil, err
	}
	scopes := o.options.Scopes
	if len(scopes) == 0 {
		var offered struct {
			Scopes []string `json:"scopes_supported"`
		}
		// Some issuers send groups only for this scope, and others refuse a sign-in that asks for it.
		if scopes = []string{"email", "profile"}; o.options.Claims.Groups != "" && provider.Claims(&offered) == nil && slices.Contains(offered.Scopes, "groups") {
			scopes = append(scopes, "groups")
		}
	}
	found := &issuer{
		verifier: provider.Verifier(&oidc.Config{ClientID: o.options.ClientID}),
		config: oauth2.Config{
			ClientID: o.options.ClientID, ClientSecret: o.options.ClientSecret, Endpoint: provider.Endpoint(),
			RedirectURL: o.options.PublicURL.String() + CallbackPath,
			Scopes:      append([]string{oidc.ScopeOpenID}, slices.DeleteFunc(slices.Clone(scopes), func(s string) bool { return s == oidc.ScopeOpenID })...),
		},
	}
	o.issuer.Store(found)
	return found, nil
}

func (o *OIDC) begin(w http.ResponseWriter, r *http.Request) *Refusal {
	back := LocalPath(r.URL.RequestURI())
	issuer, err := o.discover(r.Context())
	if err != nil {
		return failed(r, err, back)
	}
	earlier := slices.DeleteFunc(r.Cookies(), func(c *http.Cookie) bool { return !strings.HasPrefix(c.Name, o.jar.prefix+attemptCookie("")) })
	for _, oldest := range earlier[:max(0, len(earlier)+1-maxAttempts)] {
		gone := o.jar.cookie("", 0, "", -1)
		gone.Name = oldest.Name
		http.SetCookie(w, gone)
	}
	state, a := rand.Text(), attempt{Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), Back: back, Expires: time.Now().Add(attemptLife)}
	if err := put(o.jar, w, r, attemptCookie(state), a, attemptLife); err != nil {
		return failed(r, err, "/")
	}
	http.Redirect(w, r, issuer.config.AuthCodeURL(state, oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier)), http.StatusFound)
	return nil
}

// attemptCookie has the state in its name, so a callback finds only the attempt that this browser began.
func attemptCookie(state string) string { return "attempt-" + state }

func (o *OIDC) finish(w http.ResponseWriter, r *http.Request) *Refusal {
	query := r.URL.Query()
	a, ok := get[attempt](o.jar, r, attemptCookie(query.Get("state")))
	if !ok || time.Now().After(a.Expires) {
		return &Refusal{
			Status: http.StatusBadRequest, Title: "That sign-in is no longer valid", SignIn: "/",
			Advice: "It took too long, was used already, or began in another browser. Allow cookies for this page, and sign in again.",
		}
	}
	o.jar.drop(w, r, attemptCookie(query.Get("state")), 0)
	if refused := query.Get("error"); refused != "" {
		return &Refusal{
			Status: http.StatusForbidden, Title: "The sign-in was refused", SignIn: a.Back,
			Advice: "Your sign-in provider said: " + strings.TrimSuffix(refused+", "+query.Get("error_description"), ", "),
		}
	}
	claims, err := o.redeem(r.Context(), query.Get("code"), a)
	if err != nil {
		return failed(r, err, a.Back)
	}
	identity, refusal := o.options.Claims.identify(o.options.Issuer, claims)
	if refusal != nil {
		return refusal
	}
	identity.Expires = time.Now().Add(o.options.SessionLife)
	if err := put(o.jar, w, r, sessionCookie, identity, o.options.SessionLife); errors.Is(err, errTooLarge) {
		return &Refusal{Status: http.StatusForbidden, Title: "You are in too many groups", Advice: "Ask whoever runs your sign-in provider to send this page only the groups that it needs."}
	} else if err != nil {
		return failed(r, err, a.Back)
	}
	http.Redirect(w, r, o.options.PublicURL.Path+a.Back, http.StatusSeeOther)
	return nil
}

func (o *OIDC) redeem(ctx context.Context, code string, a attempt) (claims token, err error) {
	issuer, err := o.discover(ctx)
	if err != nil {
		return nil, err
	}
	ctx = oidc.ClientContext(ctx, o.options.Client)
	tokens, err := issuer.config.Exchange(ctx, code, oauth2.VerifierOption(a.Verifier))
	if err != nil {
		return nil, err
	}
	raw, _ := tokens.Extra("id_token").(string)
	verified, err := issuer.verifier.Verify(ctx, raw)
	if err != nil {
		return nil, err
	}
	if verified.Nonce != a.Nonce {
		return nil, errors.New("the ID token is that of another sign-in")
	}
	err = verified.Claims(&claims)
	return claims, err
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
