package main

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/turndown-gitops/turndown/cmd/turndown/client/inspect"
	"github.com/turndown-gitops/turndown/cmd/turndown/client/overrides"
	"github.com/turndown-gitops/turndown/cmd/turndown/web"
	"github.com/turndown-gitops/turndown/cmd/turndown/web/access"
	"github.com/turndown-gitops/turndown/cmd/turndown/web/signin"
	"github.com/turndown-gitops/turndown/sync/gitrepo"
)

const (
	authLocal = "local"
	authOIDC  = "oidc"
	authProxy = "proxy"
)

// authFlags say how people sign in to the page.
type authFlags struct {
	method, publicURL, secretFile string
	proxy                         signin.Proxy
	oidc                          signin.OIDCOptions

	public url.URL
}

func (f *authFlags) bind(flags *pflag.FlagSet) {
	flags.StringVar(&f.method, "auth", authLocal, "how people sign in: local, oidc or proxy")
	flags.StringVar(&f.publicURL, "public-url", "", "the address at which browsers reach the web UI; it may have a path")
	flags.StringVar(&f.oidc.Issuer, "oidc-issuer", "", "URL of the OIDC issuer")
	flags.StringVar(&f.oidc.ClientID, "oidc-client-id", "", "the web UI's client ID")
	flags.StringVar(&f.secretFile, "oidc-client-secret-file", "", "file with the client secret, which also seals the sessions")
	flags.StringSliceVar(&f.oidc.Scopes, "oidc-scopes", nil,
		"scopes to ask for beside openid (default: email, profile and, if the issuer offers it, groups)")
	flags.StringVar(&f.oidc.Claims.Username, "oidc-username-claim", "email", "claim that is the user's name")
	flags.StringVar(&f.oidc.Claims.UsernamePrefix, "oidc-username-prefix", "",
		"put before that name, or the proxy's; - for nothing (default: the issuer and #, if the claim is not email)")
	flags.StringVar(&f.oidc.Claims.Groups, "oidc-groups-claim", "groups", "claim that lists the user's groups")
	flags.StringVar(&f.oidc.Claims.GroupsPrefix, "oidc-groups-prefix", "", "put before each group, the proxy's too")
	flags.StringSliceVar(&f.oidc.Claims.Extra, "oidc-extra-claims", nil,
		"claims that access reviews get as extra values, such as oid for Azure RBAC")
	flags.DurationVar(&f.oidc.SessionLife, "oidc-session", 8*time.Hour, "how long a sign-in lasts")
	flags.StringVar(&f.proxy.UserHeader, "proxy-user-header", "",
		"header with the user's name (default: X-Forwarded-Email, or else X-Forwarded-User)")
	flags.StringVar(&f.proxy.GroupsSeparator, "proxy-groups-separator", ",",
		"what stands between groups in X-Forwarded-Groups; empty if each has a header of its own")
}

func (f *authFlags) logEncoding() string {
	if f.method == authLocal {
		return "console"
	}
	return "json"
}

func (f *authFlags) check(listen string, kube *kubeFlags) (err error) {
	switch {
	case f.method != authLocal && f.method != authOIDC && f.method != authProxy:
		return usagef("--auth must be local, oidc or proxy")
	case f.method != authOIDC && !signin.IsLoopback(listen):
		return usagef("--auth %s is safe only on loopback: listen on 127.0.0.1, or use --auth oidc", f.method)
	case f.method != authLocal && kube.namespace != "":
		return usagef("-n goes with --auth local: otherwise each user's rights say what they see")
	case f.method == authLocal && (f.publicURL != "" || f.oidc.Issuer != ""):
		return usagef("--public-url and --oidc-issuer do nothing for --auth local: add --auth oidc or --auth proxy")
	case f.method == authOIDC && (f.publicURL == "" || f.oidc.Issuer == "" || f.oidc.ClientID == "" || f.secretFile == ""):
		return usagef("--auth oidc needs --public-url, --oidc-issuer, --oidc-client-id and --oidc-client-secret-file")
	case f.oidc.SessionLife < time.Second || f.oidc.SessionLife > 366*24*time.Hour:
		return usagef("--oidc-session must be at least 1s, and at most a year")
	}
	if f.publicURL != "" {
		if f.public, err = parsePageURL(f.publicURL); err != nil {
			return usagef("--public-url: %w", err)
		}
	}
	if f.method != authOIDC {
		return nil
	}
	issuer, err := url.Parse(f.oidc.Issuer)
	if err != nil || issuer.Scheme != "https" && (issuer.Scheme != "http" || !signin.IsLoopback(issuer.Host)) {
		return usagef("--oidc-issuer must be an https URL")
	}
	f.oidc.ClientSecret, err = gitrepo.ReadKey(filepath.Dir(f.secretFile), filepath.Base(f.secretFile))
	if err == nil && f.oidc.ClientSecret == "" {
		return usagef("--oidc-client-secret-file: %s is missing or empty", f.secretFile)
	}
	return err
}

// parsePageURL returns the page's address with no slash at its end.
func parsePageURL(typed string) (url.URL, error) {
	parsed, err := url.Parse(strings.TrimSpace(typed))
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" ||
		parsed.User != nil || parsed.RawQuery+parsed.Fragment != "" {
		return url.URL{}, errors.New("want a scheme, a host and perhaps a path, such as https://turndown.example.com")
	}
	prefix := strings.TrimSuffix(path.Clean("/"+parsed.Path), "/")
	return url.URL{Scheme: parsed.Scheme, Host: strings.ToLower(parsed.Host), Path: prefix}, nil
}

// setUp fills in how readers are known and checked, and returns the link to open.
func (f *authFlags) setUp(ctx context.Context, cluster inspect.Cluster, address net.Addr, options *web.Options) (link string, err error) {
	c := cluster.Client
	options.PublicURL, options.Review, options.UserRole = f.public, access.OfSubject(c), "turndown-ui-user"
	link = "http://" + address.String() + "/"
	if f.publicURL != "" {
		link = f.public.String() + "/"
	}
	switch f.method {
	case authProxy:
		f.proxy.PublicHost, f.proxy.Prefixes = f.public.Host, f.oidc.Claims
		options.SignIn = f.proxy
	case authOIDC:
		f.oidc.PublicURL, f.oidc.Client = &f.public, &http.Client{Timeout: 15 * time.Second}
		f.oidc.Cluster, f.oidc.Namespace = c, cluster.SystemNamespace
		options.SignIn, err = signin.NewOIDC(f.oidc)
	default:
		var owner signin.Identity
		if owner.Name, owner.Groups, err = overrides.WhoAmIWithGroups(ctx, c); err != nil {
			return "", err
		}
		_, port, _ := net.SplitHostPort(address.String()) // it is a listener's
		local := signin.NewLocal(owner, port)
		// The role of the component ui may not be installed.
		options.SignIn, options.Review, options.UserRole, link = local, access.OfSelf(c), "edit", link+"?token="+local.Token
	}
	return link, err
}
