package gitrepo

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/bradleyfalzon/ghinstallation/v2"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
)

func (n *network) connectHTTP(ctx context.Context, creds *credentials) (*connection, error) {
	tlsConfig, err := creds.tlsConfig()
	if err != nil {
		return nil, err
	}
	// A transport for each exchange, so that rotated certificates take effect at once.
	wire := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: tlsConfig, DisableKeepAlives: true}
	endpoint := n.endpoint // go-git edits it on a redirect
	conn := &connection{transport: githttp.NewClient(&http.Client{Transport: wire}), endpoint: &endpoint}
	username, password := creds.username, creds.password
	switch {
	case creds.appID != "" || creds.appInstallation != "" || creds.appKey != "":
		username = "x-access-token"
		if password, err = n.app.token(ctx, creds, wire); err != nil {
			return nil, fmt.Errorf("GitHub App: %w", err)
		}
	case creds.bearerToken != "":
		creds.secrets = append(creds.secrets, creds.bearerToken)
		conn.auth = &githttp.TokenAuth{Token: creds.bearerToken}
		return conn, nil
	case username == "" && password == "":
		return conn, nil
	}
	username = cmp.Or(username, "git") // hosts take a token under any name
	creds.hideBasicAuth(username, password)
	conn.auth = &githttp.BasicAuth{Username: username, Password: password}
	return conn, nil
}

func (c *credentials) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.ca != "" {
		roots, err := x509.SystemCertPool()
		if err != nil {
			return nil, err
		}
		if !roots.AppendCertsFromPEM([]byte(c.ca)) {
			return nil, errors.New("ca.crt holds no PEM certificate")
		}
		config.RootCAs = roots
	}
	if c.clientCert != "" || c.clientKey != "" {
		pair, err := tls.X509KeyPair([]byte(c.clientCert), []byte(c.clientKey))
		if err != nil {
			return nil, fmt.Errorf("tls.crt and tls.key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// githubApp keeps an installation's token until it expires or the app's files change.
type githubApp struct {
	mutex  sync.Mutex
	files  [5]string
	source *ghinstallation.Transport
}

func (a *githubApp) token(ctx context.Context, creds *credentials, wire http.RoundTripper) (string, error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if files := [5]string{creds.appID, creds.appInstallation, creds.appKey, creds.appAPIURL, creds.ca}; files != a.files {
		app, appErr := strconv.ParseInt(creds.appID, 10, 64)
		installation, installationErr := strconv.ParseInt(creds.appInstallation, 10, 64)
		if appErr != nil || installationErr != nil {
			return "", errors.New("githubAppID and githubAppInstallationID must both be numbers")
		}
		source, err := ghinstallation.New(wire, app, installation, []byte(creds.appKey))
		if err != nil {
			return "", fmt.Errorf("githubAppPrivateKey: %w", err)
		}
		source.BaseURL = cmp.Or(strings.TrimRight(creds.appAPIURL, "/"), source.BaseURL)
		a.files, a.source = files, source
	}
	return a.source.Token(ctx)
}
