package gitrepo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/storer"
	"github.com/go-git/go-git/v5/plumbing/transport"
)

func init() {
	// Azure DevOps insists on multi_ack, which go-git handles as long as a
	// fetch names no commits that it already has. Ours never do.
	transport.UnsupportedCapabilities = []capability.Capability{capability.ThinPack}
}

// network is a repository on an HTTP or SSH server.
type network struct {
	endpoint       transport.Endpoint // without credentials
	user, password string             // from the URL
	authDir        string
	app            githubApp
}

// connection is what one exchange with the server needs.
type connection struct {
	transport transport.Transport
	endpoint  *transport.Endpoint
	auth      transport.AuthMethod
}

// exchange runs talk with fresh credentials and a deadline.
func (n *network) exchange(ctx context.Context, timeout time.Duration, talk func(context.Context, *connection) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	creds, err := readCredentials(n.authDir, n.user, n.password)
	if err != nil {
		return err
	}
	connect := n.connectHTTP
	if n.endpoint.Protocol == "ssh" {
		connect = n.connectSSH
	}
	conn, err := connect(ctx, creds)
	if err == nil {
		err = talk(ctx, conn)
	}
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("the server did not answer in time: %w", ctx.Err())
	}
	return creds.redact(explain(err))
}

func (n *network) tip(ctx context.Context, branch plumbing.ReferenceName) (hash plumbing.Hash, err error) {
	err = n.exchange(ctx, listTimeout, func(ctx context.Context, conn *connection) error {
		session, err := conn.transport.NewUploadPackSession(conn.endpoint, conn.auth)
		if err != nil {
			return err
		}
		defer closeQuietly(session)
		refs, err := session.AdvertisedReferencesContext(ctx)
		if errors.Is(err, transport.ErrEmptyRemoteRepository) {
			return nil
		}
		if err == nil {
			hash = refs.References[branch.String()]
		}
		return err
	})
	return hash, err
}

func (n *network) objects(ctx context.Context, commit plumbing.Hash) (storer.EncodedObjectStorer, func(), error) {
	dir, err := os.MkdirTemp("", "turndown-fetch-")
	if err != nil {
		return nil, nil, err
	}
	free := func() { _ = os.RemoveAll(dir) }
	store := newStore(osfs.New(dir))
	err = n.exchange(ctx, transferTimeout, func(ctx context.Context, conn *connection) error {
		session, err := conn.transport.NewUploadPackSession(conn.endpoint, conn.auth)
		if err != nil {
			return err
		}
		defer closeQuietly(session)
		pack, err := requestPack(ctx, session, commit)
		if err != nil {
			return err
		}
		return unpack(pack, store)
	})
	if err != nil {
		free()
		return nil, nil, err
	}
	return store, free, nil
}

// requestPack asks for one commit. The stream ends with ctx.
func requestPack(ctx context.Context, session transport.UploadPackSession, commit plumbing.Hash) (io.Reader, error) {
	refs, err := session.AdvertisedReferencesContext(ctx)
	if err != nil {
		return nil, err
	}
	request := packp.NewUploadPackRequestFromCapabilities(refs.Capabilities)
	request.Wants = []plumbing.Hash{commit}
	if refs.Capabilities.Supports(capability.Shallow) {
		request.Depth = packp.DepthCommits(1)
		if err := request.Capabilities.Set(capability.Shallow); err != nil {
			return nil, err
		}
	}
	response, err := session.UploadPack(ctx, request)
	switch {
	case err != nil:
		return nil, err
	case request.Capabilities.Supports(capability.Sideband64k):
		return sideband.NewDemuxer(sideband.Sideband64k, response), nil
	case request.Capabilities.Supports(capability.Sideband):
		return sideband.NewDemuxer(sideband.Sideband, response), nil
	}
	return response, nil
}

func (n *network) push(ctx context.Context, change update) error {
	var pack bytes.Buffer
	hashes := slices.Collect(maps.Keys(change.objects.Objects))
	if _, err := packfile.NewEncoder(&pack, change.objects, false).Encode(hashes, 0); err != nil {
		return err
	}
	return n.receive(ctx, transferTimeout, func(ctx context.Context, session transport.ReceivePackSession, refs *packp.AdvRefs) error {
		if refs.References[change.branch.String()] != change.from {
			return ErrMoved
		}
		request := packp.NewReferenceUpdateRequestFromCapabilities(refs.Capabilities)
		request.Commands = []*packp.Command{{Name: change.branch, Old: change.from, New: change.to}}
		request.Packfile = io.NopCloser(&pack)
		var said bytes.Buffer // a hook's reason for a refusal comes on the side band
		if refs.Capabilities.Supports(capability.Sideband64k) {
			request.Progress = &said
			if err := request.Capabilities.Set(capability.Sideband64k); err != nil {
				return err
			}
		}
		if _, err := session.ReceivePack(ctx, request); err != nil {
			return fmt.Errorf("the push was refused: %w %s", err, said.Bytes())
		}
		return nil
	})
}

func (n *network) canPush(ctx context.Context) error {
	return n.receive(ctx, listTimeout, func(context.Context, transport.ReceivePackSession, *packp.AdvRefs) error { return nil })
}

// receive opens a push, which needs write access, and hands it to send.
func (n *network) receive(
	ctx context.Context, timeout time.Duration, send func(context.Context, transport.ReceivePackSession, *packp.AdvRefs) error,
) error {
	return n.exchange(ctx, timeout, func(ctx context.Context, conn *connection) error {
		session, err := conn.transport.NewReceivePackSession(conn.endpoint, conn.auth)
		if err != nil {
			return err
		}
		defer closeQuietly(session)
		refs, err := session.AdvertisedReferencesContext(ctx)
		if err != nil {
			return err
		}
		return send(ctx, session, refs)
	})
}

// closeQuietly closes what was only read from, or whose outcome is already known.
func closeQuietly(c io.Closer) { _ = c.Close() }
