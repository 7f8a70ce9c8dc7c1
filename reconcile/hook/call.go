package hook

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"syscall"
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

// refusalCode matches the one-word answers of Slack's webhooks, such as channel_not_found.
var refusalCode = regexp.MustCompile(`^[a-z]+(_[a-z]+)+$`)

// maxRetryAfter bounds what a receiver can ask for.
const maxRetryAfter = time.Hour

// busyError is a failure whose receiver asks for fewer calls, and for none during wait.
type busyError struct {
	error
	wait time.Duration
}

// finalError is a failure that another try would not mend.
type finalError struct{ error }

// credentials are an Authorization header and the hosts that may see it.
type credentials struct {
	authorization string
	hosts         []string
}

// unlistedError says that a Secret's credentials are not meant for a host.
type unlistedError struct{ secret, host string }

func (e unlistedError) Error() string {
	return fmt.Sprintf("the Secret %s does not list %s in its key hosts", e.secret, e.host)
}

func credentialsFrom(secret *corev1.Secret, target *url.URL) (credentials, error) {
	// Files and `echo` leave a line break at the end of a value.
	value := func(key string) string { return strings.TrimRight(string(secret.Data[key]), "\r\n") }
	c := credentials{hosts: strings.FieldsFunc(value("hosts"), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })}
	// The hosts come first, so that a hook learns nothing of a Secret that is not meant for it.
	if !hooks.HostAllowed(c.hosts, target) {
		return credentials{}, unlistedError{secret.Name, target.Host}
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
	// alias stands for a URL that came from a Secret, of which no part may be shown.
	alias string
	// now is what a date in Retry-After is compared with.
	now time.Time
}

// name is what an error may say of a URL.
func (c call) name(target *url.URL) string { return cmp.Or(c.alias, target.Host) }

// explain words a failure to get an answer. The libraries' errors quote URLs, hosts and redirects.
func (c call) explain(err error) error {
	var (
		final       finalError
		lookup      *net.DNSError
		certificate *tls.CertificateVerificationError
		errno       syscall.Errno
	)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%s did not answer within %s", c.name(c.request.URL), callTimeout)
	case errors.As(err, &final):
		return final
	case c.alias == "":
		return errors.Unwrap(err) // without the URL, which may hold a token
	case errors.As(err, &lookup):
		return fmt.Errorf("%s has a host whose name could not be resolved", c.alias)
	case errors.As(err, &certificate):
		return fmt.Errorf("%s has a host whose certificate is not trusted", c.alias)
	case errors.As(err, &errno):
		return fmt.Errorf("%s could not be reached: %w", c.alias, errno)
	}
	return fmt.Errorf("%s gave no valid answer", c.alias)
}

// excerpt is what the log may show of a refusal, which may repeat the URL.
func (c call) excerpt(reply []byte) string {
	start := string(reply[:min(len(reply), 200)])
	if c.alias != "" && (!refusalCode.MatchString(start) || strings.Contains(c.request.URL.String(), start)) {
		return "(not shown)"
	}
	return start
}

// do returns the values captured from the reply.
func (c call) do(ctx context.Context) (map[string]string, error) {
	request, err := http.NewRequestWithContext(ctx, c.request.Method, c.request.URL.String(), strings.NewReader(c.request.Body))
	if err != nil {
		return nil, finalError{c.explain(err)}
	}
	request.Close = true // most calls are hours apart
	request.Header = c.request.Header.Clone()
	request.Header.Set("Idempotency-Key", c.key)
	c.authorize(request)

	response, err := (&http.Client{CheckRedirect: c.follow}).Do(request)
	if err != nil {
		return nil, c.explain(err)
	}
	defer response.Body.Close() //nolint:errcheck // nothing was written
	reply, readErr := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxReply))
	if response.StatusCode >= http.StatusMultipleChoices {
		// Whoever may read the schedule may not be meant to read the reply.
		log.FromContext(ctx).Info("A hook was refused", "status", response.StatusCode, "reply", c.excerpt(reply))
		return nil, c.statusError(response)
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

func (c call) statusError(response *http.Response) error {
	code := response.StatusCode
	err := fmt.Errorf("%s answered %d %s", c.name(response.Request.URL), code, http.StatusText(code))
	switch wait := retryAfter(response.Header.Get("Retry-After"), c.now); {
	case code < http.StatusInternalServerError && code != http.StatusRequestTimeout && code != http.StatusTooManyRequests:
		return finalError{err}
	case code == http.StatusTooManyRequests || wait > 0:
		return busyError{err, wait}
	}
	return err
}

// retryAfter reads the header in both of its forms: seconds, or a date.
func retryAfter(header string, now time.Time) time.Duration {
	wait, err := time.ParseDuration(header + "s")
	if date, dateErr := http.ParseTime(header); err != nil && dateErr == nil {
		wait = date.Sub(now)
	}
	return min(max(wait, 0), maxRetryAfter)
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
	case c.hook.Format != "" && next.Method != http.MethodPost:
		return finalError{fmt.Errorf("%s redirected to a page that takes no message", c.name(c.request.URL))}
	case !hooks.HostAllowed(c.allowed, next.URL) && c.alias != "":
		return finalError{fmt.Errorf("%s redirected to a host that is in no policy's hookHosts", c.alias)}
	case !hooks.HostAllowed(c.allowed, next.URL):
		return finalError{fmt.Errorf("redirected to %s, which is in no policy's hookHosts", next.URL.Host)}
	case via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https":
		return finalError{errors.New("redirected from https to http")}
	}
	next.Header.Del("Referer")
	c.authorize(next)
	return nil
}
