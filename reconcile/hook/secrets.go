package hook

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/hooks"
)

// defaultURLKey holds the URL for whatever has no team, or a team without a key.
const defaultURLKey = "url"

// secrets are those that a hook names. Either may be nil.
type secrets struct{ url, auth *corev1.Secret }

func (c *Controller) readSecrets(ctx context.Context, hook v1alpha1.Hook) (secrets, error) {
	read := func(name string) (*corev1.Secret, error) {
		if name == "" {
			return nil, nil
		}
		secret := &corev1.Secret{}
		if err := c.Client.Get(ctx, client.ObjectKey{Namespace: c.SystemNamespace, Name: name}, secret); err != nil {
			return nil, fmt.Errorf("in the namespace %s: %w", c.SystemNamespace, err)
		}
		return secret, nil
	}
	var s secrets
	var err error
	if s.url, err = read(hook.URLSecret); err == nil {
		s.auth, err = read(hook.AuthSecret)
	}
	return s, err
}

// Check says why a valid hook would not be called, for any team, and makes no call. Its errors hold no URL of a Secret.
func (c *Controller) Check(ctx context.Context, hook v1alpha1.Hook, hosts []string) error {
	if host := hooks.RefusedHost(hosts, hook); host != "" {
		return fmt.Errorf("%s is in no policy's hookHosts", host)
	}
	found, err := c.readSecrets(ctx, hook)
	if err != nil || found.url == nil {
		return err
	}
	for _, team := range slices.Sorted(maps.Keys(found.url.Data)) {
		if _, err := found.address(hook, hooks.Request{}, team, hosts); err != nil {
			return err
		}
	}
	return nil
}

// address makes a call of a request, with the team's URL and the credentials that are meant for it.
func (s secrets) address(hook v1alpha1.Hook, request hooks.Request, team string, hosts []string) (call, error) {
	try := call{hook: hook, request: request, allowed: hosts}
	var err error
	if s.url != nil {
		if try.request.URL, try.alias, err = urlFrom(s.url, team); err != nil {
			return call{}, err
		}
	}
	if !hooks.HostAllowed(hosts, try.request.URL) {
		return call{}, fmt.Errorf("the host of %s is in no policy's hookHosts", try.name(try.request.URL))
	}
	if s.auth != nil {
		try.credentials, err = credentialsFrom(s.auth, try.request.URL)
	}
	if unlisted := (unlistedError{}); errors.As(err, &unlisted) && try.alias != "" {
		err = unlistedError{unlisted.secret, "the host of " + try.alias}
	}
	return try, err
}

// urlKey names the key that has a team's URL. secret may be nil.
func urlKey(secret *corev1.Secret, team string) string {
	if secret != nil {
		if _, own := secret.Data[team]; own {
			return team
		}
	}
	return defaultURLKey
}

// urlFrom also returns the words that stand for the URL in errors.
func urlFrom(secret *corev1.Secret, team string) (target *url.URL, alias string, err error) {
	key := urlKey(secret, team)
	value, ok := secret.Data[key]
	if !ok {
		return nil, "", fmt.Errorf("the Secret %s has no key %s", secret.Name, strings.TrimPrefix(team+" or "+defaultURLKey, " or "))
	}
	alias = fmt.Sprintf("the URL in key %s of the Secret %s", key, secret.Name)
	// Files have a line break at the end, and some a byte order mark at the start.
	target, err = url.Parse(strings.TrimSpace(strings.TrimPrefix(string(value), "\ufeff")))
	if err != nil || target.Scheme != "http" && target.Scheme != "https" || target.Hostname() == "" || target.User != nil {
		return nil, "", fmt.Errorf("%s must be one line that starts with http:// or https:// and a host, without credentials", alias)
	}
	return target, alias, nil
}
