package gitrepo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"

	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"
	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	"golang.org/x/net/proxy"
)

func (n *network) connectSSH(ctx context.Context, creds *credentials) (*connection, error) {
	if creds.identity == "" || creds.knownHosts == "" {
		return nil, errors.New("SSH needs the files identity and known_hosts in the auth directory")
	}
	auth, err := gitssh.NewPublicKeys(cmp.Or(n.user, "git"), []byte(creds.identity+"\n"), creds.password)
	if err != nil {
		return nil, fmt.Errorf("identity is not a private key, or the file password is not its passphrase: %w", err)
	}
	hosts, err := knownhosts.NewDB(filepath.Join(creds.dir, "known_hosts"))
	if err != nil {
		return nil, err
	}
	endpoint := n.endpoint
	address := net.JoinHostPort(endpoint.Host, strconv.Itoa(cmp.Or(endpoint.Port, gitssh.DefaultPort)))
	auth.HostKeyCallback = explainHostKey(hosts.HostKeyCallback())
	auth.HostKeyAlgorithms = hosts.HostKeyAlgorithms(address) // or the server may choose a type that we lack
	endpoint.Proxy.URL = dialWithin(ctx)
	return &connection{transport: gitssh.DefaultClient, endpoint: &endpoint, auth: auth}, nil
}

func explainHostKey(check ssh.HostKeyCallback) ssh.HostKeyCallback {
	return func(host string, remote net.Addr, key ssh.PublicKey) error {
		err := check(host, remote, key)
		if knownhosts.IsHostKeyChanged(err) || knownhosts.IsHostUnknown(err) {
			return fmt.Errorf("known_hosts does not list the host key %s for %s; add it only if it is the server's own: %w",
				ssh.FingerprintSHA256(key), knownhosts.Normalize(host), err)
		}
		return err
	}
}

// go-git's SSH handshake takes no context, so a server that accepts and then
// says nothing would block it for good. Its only hook is the proxy dialer:
// ours hands out connections that close when the exchange's context ends.
const dialScheme = "turndown-exchange"

var (
	exchanges    sync.Map // ID to context
	nextExchange atomic.Uint64
)

func init() {
	gitssh.DefaultSSHConfig = nil // the URL alone says where to connect
	proxy.RegisterDialerType(dialScheme, func(u *url.URL, _ proxy.Dialer) (proxy.Dialer, error) {
		stored, _ := exchanges.Load(u.Host)
		ctx, ok := stored.(context.Context)
		if !ok {
			return nil, context.Canceled
		}
		return exchangeDialer{ctx}, nil
	})
}

// dialWithin returns the proxy URL that ties connections to ctx.
func dialWithin(ctx context.Context) string {
	id := strconv.FormatUint(nextExchange.Add(1), 10)
	exchanges.Store(id, ctx)
	context.AfterFunc(ctx, func() { exchanges.Delete(id) })
	return dialScheme + "://" + id
}

type exchangeDialer struct{ ctx context.Context }

func (d exchangeDialer) Dial(network, address string) (net.Conn, error) {
	conn, err := proxy.Dial(d.ctx, network, address) // honours ALL_PROXY
	if err == nil {
		context.AfterFunc(d.ctx, func() { closeQuietly(conn) })
	}
	return conn, err
}

func (d exchangeDialer) DialContext(_ context.Context, network, address string) (net.Conn, error) {
	return d.Dial(network, address)
}
