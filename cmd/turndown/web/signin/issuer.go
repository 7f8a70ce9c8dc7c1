package signin

import (
	"context"
	"errors"
	"slices"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const groupsScope = "groups"

// issuer is what discovery has found.
type issuer struct {
	provider *oidc.Provider
	config   oauth2.Config
	// offersGroups is true if the scope groups is worth a try. Some issuers send groups only for it, and others refuse it.
	offersGroups bool
}

func (o *OIDC) discover(ctx context.Context) (*issuer, error) {
	if known := o.issuer.Load(); known != nil {
		return known, nil
	}
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, o.options.Client), o.options.Issuer)
	if err != nil {
		return nil, err
	}
	found, scopes := &issuer{provider: provider}, slices.Clone(o.options.Scopes)
	if len(scopes) == 0 {
		var offered struct {
			Scopes []string `json:"scopes_supported"`
		}
		scopes = []string{"email", "profile"}
		found.offersGroups = o.options.Claims.Groups != "" && provider.Claims(&offered) == nil && slices.Contains(offered.Scopes, groupsScope)
	}
	found.config = oauth2.Config{
		ClientID: o.options.ClientID, ClientSecret: o.options.ClientSecret, Endpoint: provider.Endpoint(),
		RedirectURL: o.options.PublicURL.String() + CallbackPath,
		Scopes:      append([]string{oidc.ScopeOpenID}, slices.DeleteFunc(scopes, func(s string) bool { return s == oidc.ScopeOpenID })...),
	}
	o.issuer.Store(found)
	return found, nil
}

func (i *issuer) authURL(state string, a attempt) string {
	config := i.config
	if a.GroupsScope {
		config.Scopes = append(slices.Clone(config.Scopes), groupsScope)
	}
	return config.AuthCodeURL(state, oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier))
}

// redeem returns the claims of the ID token, with those that it lacks from UserInfo. Okta sends groups only there.
// Partial is true if UserInfo was needed and failed: some issuers that send no groups let no client call it.
func (o *OIDC) redeem(ctx context.Context, code string, a attempt) (claims token, partial bool, err error) {
	issuer, err := o.discover(ctx)
	if err != nil {
		return nil, false, err
	}
	ctx = oidc.ClientContext(ctx, o.options.Client)
	tokens, err := issuer.config.Exchange(ctx, code, oauth2.VerifierOption(a.Verifier))
	if err != nil {
		return nil, false, err
	}
	raw, _ := tokens.Extra("id_token").(string)
	verified, err := issuer.provider.Verifier(&oidc.Config{ClientID: o.options.ClientID}).Verify(ctx, raw)
	if err != nil {
		return nil, false, err
	}
	if verified.Nonce != a.Nonce {
		return nil, false, errors.New("the ID token is that of another sign-in")
	}
	if err := verified.Claims(&claims); err != nil {
		return nil, false, err
	}
	missing := o.options.Claims.missingFrom(claims)
	if len(missing) == 0 || issuer.provider.UserInfoEndpoint() == "" {
		return claims, false, nil
	}
	info, err := issuer.provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err != nil {
		// The error has the answer's body, which may quote the access token.
		log.FromContext(ctx).Info("The issuer's UserInfo endpoint failed, so a sign-in lacks claims", "claims", missing)
		return claims, true, nil
	}
	if info.Subject != verified.Subject {
		return nil, false, errors.New("UserInfo is about another user than the ID token")
	}
	var more token
	err = info.Claims(&more)
	for _, claim := range missing {
		if value, found := more[claim]; found {
			claims[claim] = value
		}
	}
	return claims, false, err
}
