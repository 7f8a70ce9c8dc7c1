package hook

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/hooks"
)

const (
	callTimeout  = 10 * time.Second
	maxRedirects = 5
	maxReply     = 1 << 20
)

// finalError is a failure that another try would not mend.
type finalError struct{ error }

// credentials are an Authorization header and the hosts that may see it.
type credentials struct {
	authorization string
	hosts         []string
}

func credentialsFrom(secret *corev1.Secret, target *url.URL) (credentials, error) {
	// Files and `echo` leave a line break at the end of a value.
	value := func(key string) string { return strings.TrimRight(string(secret.Data[key]), "\r\n") }
	c := credentials{hosts: strings.FieldsFunc(value("hosts"), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })}
	// The hosts come first, so that a hook learns nothing of a Secret that is not meant for it.
	if !hooks.HostAllowed(c.hosts, target) {
		return credentials{}, fmt.Errorf("the Secret %s does not list %s in its key hosts", secret.Name, target.Host)
	}
	switch token, username := strings.TrimSpace(value("bearerToken")), value("username"); {
	case (token == "") == (username == ""):
		return credentials{}, fmt.Errorf("the Secret %s needs either the key bearerToken, or username and password", secret.Name)
	case token != "":
		c.authorization = "Bearer " + token
	default:
		c.authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(username+":"+value("password")))
	}
	return c, nil
}

// A call is one try of one hook.
type call struct {
	hook        v1alpha1.Hook
	request     hooks.Request
	key         string
	allowed     []string
	credentials credentials
}

// do returns the values captured from the reply.
func (c call) do(ctx context.Context) (map[string]string, error) {
	request, err := http.NewRequestWithContext(ctx, c.request.Method, c.request.URL.String(), strings.NewReader(c.request.Body))
	if err != nil {
		return nil, finalError{err}
	}
	request.Close = true // calls are hours apart
	request.Header = c.request.Header.Clone()
	request.Header.Set("Idempotency-Key", c.key)
	c.authorize(request)

	response, err := (&http.Client{CheckRedirect: c.follow}).Do(request)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("%s did not answer within %s", request.URL.Host, callTimeout)
	} else if err != nil {
		return nil, errors.Unwrap(err) // without the URL, which may hold a token
	}
	defer response.Body.Close() //nolint:errcheck // nothing was written
	reply, readErr := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxReply))
	if response.StatusCode >= http.StatusMultipleChoices {
		// Whoever may read the schedule may not be meant to read the reply.
		log.FromContext(ctx).Info("A hook was refused", "status", response.StatusCode, "reply", string(reply[:min(len(reply), 200)]))
		return nil, statusError(response)
	}
	if readErr != nil && len(c.hook.Capture) > 0 {
		return nil, finalError{fmt.Errorf("could not read a reply of at most 1 MiB: %w", readErr)}
	}
	captured, err := hooks.Capture(c.hook, reply)
	if err != nil {
		return nil, finalError{err} // the call had its effect
	}
	return captured, nil
}

func statusError(response *http.Response) error {
	code := response.StatusCode
	err := fmt.Errorf("%s answered %d %s", response.Request.URL.Host, code, http.StatusText(code))
	if code >= http.StatusInternalServerError || code == http.StatusRequestTimeout || code == http.StatusTooManyRequests {
		return err
	}
	return finalError{err}
}

func (c call) authorize(request *http.Request) {
	if c.credentials.authorization == "" {
		return
	}
	request.Header.Del("Authorization")
	if hooks.HostAllowed(c.credentials.hosts, request.URL) {
		request.Header.Set("Authorization", c.credentials.authorization)
	}
}

func (c call) follow(next *http.Request, via []*http.Request) error {
	switch {
	case len(via) > maxRedirects:
		return finalError{fmt.Errorf("redirected more than %d times", maxRedirects)}
	case !hooks.HostAllowed(c.allowed, next.URL):
		return finalError{fmt.Errorf("redirected to %s, which is in no policy's hookHosts", next.URL.Host)}
	case via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https":
		return finalError{errors.New("redirected from https to http")}
	}
	next.Header.Del("Referer")
	c.authorize(next)
	return nil
}
