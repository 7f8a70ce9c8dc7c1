// Package gitrepo reads and writes one branch of a Git repository, over HTTP,
// SSH or a local path, without a git binary.
//
// Nothing is kept between calls: each fetch takes one commit afresh, so a
// force-push is no special case, and each call reads the credentials again.
package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/storer"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/storage/memory"
)

const (
	listTimeout     = 20 * time.Second
	transferTimeout = 2 * time.Minute
)

var (
	// ErrNoBranch means that the repository answers but lacks the branch.
	ErrNoBranch = errors.New("no such branch")
	// ErrMoved means that someone else pushed first.
	ErrMoved = errors.New("the branch has moved")
)

// Remote is a repository. Its errors hold no credentials.
type Remote struct {
	name    string
	place   string
	backend backend
}

// backend is the way to a repository: the network or the file system.
type backend interface {
	// tip returns the zero hash for a branch that does not exist.
	tip(ctx context.Context, branch plumbing.ReferenceName) (plumbing.Hash, error)
	// objects returns a store that has the commit and its tree, and the function that frees it.
	objects(ctx context.Context, commit plumbing.Hash) (storer.EncodedObjectStorer, func(), error)
	push(ctx context.Context, change update) error
	canPush(ctx context.Context) error
}

// update moves a branch, provided that it is still at from.
type update struct {
	branch   plumbing.ReferenceName
	from, to plumbing.Hash
	objects  *memory.Storage
}

// Open checks the form of a URL or path; it does not connect. authDir may be empty.
func Open(url, authDir string) (*Remote, error) {
	url = strings.TrimSpace(url)
	// The URL may hold a secret, so these errors do not quote it.
	endpoint, err := transport.NewEndpoint(url)
	if err != nil || url == "" {
		return nil, errors.New("not a Git URL: use https://host/path, ssh://git@host/path, git@host:path or a local path")
	}
	if endpoint.Protocol == "file" {
		if first, _, _ := strings.Cut(url, "/"); strings.Contains(first, "@") {
			return nil, errors.New("the URL has a user name but no scheme, such as https://")
		}
		return &Remote{name: endpoint.Path, place: placeOf(endpoint), backend: local(endpoint.Path)}, nil
	}
	if endpoint.Protocol != "http" && endpoint.Protocol != "https" && endpoint.Protocol != "ssh" {
		return nil, errors.New("the URL's scheme must be https, http, ssh or file")
	}
	if endpoint.Host == "" || strings.ContainsAny(endpoint.Path, "@?#") {
		return nil, errors.New("the URL must have a host, and no @, ? or # after it: put credentials in the auth directory")
	}
	server := &network{user: endpoint.User, password: endpoint.Password, authDir: authDir}
	endpoint.User, endpoint.Password = "", ""
	endpoint.Path = strings.TrimRight(endpoint.Path, "/")
	server.endpoint = *endpoint
	return &Remote{name: endpoint.String(), place: placeOf(endpoint), backend: server}, nil
}

// CheckBranch refuses what Git does not allow as a branch's name.
func CheckBranch(branch string) error {
	if plumbing.NewBranchReferenceName(branch).Validate() != nil || strings.HasPrefix(branch, "refs/") {
		return fmt.Errorf("%q is not a branch name", branch)
	}
	return nil
}

// String returns the URL without credentials.
func (r *Remote) String() string { return r.name }

// SameAs reports whether two remotes are plainly one repository, whatever their protocols.
func (r *Remote) SameAs(other *Remote) bool { return r.place == other.place }

func placeOf(endpoint *transport.Endpoint) string {
	return strings.ToLower(endpoint.Host + "/" + strings.Trim(strings.TrimSuffix(strings.TrimRight(endpoint.Path, "/"), ".git"), "/"))
}

// Tip returns the commit that a branch points to.
func (r *Remote) Tip(ctx context.Context, branch string) (string, error) {
	hash, err := r.backend.tip(ctx, plumbing.NewBranchReferenceName(branch))
	if err != nil {
		return "", fmt.Errorf("%s: %w", r, err)
	}
	if hash.IsZero() {
		return "", fmt.Errorf("%s: %w: %s", r, ErrNoBranch, branch)
	}
	return hash.String(), nil
}

// Fetch gets one commit, without its history. The caller closes the snapshot.
func (r *Remote) Fetch(ctx context.Context, revision string) (*Snapshot, error) {
	hash := plumbing.NewHash(revision)
	store, free, err := r.backend.objects(ctx, hash)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r, err)
	}
	snapshot, err := newSnapshot(store, hash, free)
	if err != nil {
		free()
		return nil, fmt.Errorf("%s: reading commit %s: %w", r, revision, err)
	}
	return snapshot, nil
}

// CanPush checks that the credentials may write, and writes nothing. It cannot
// see whether a branch is protected.
func (r *Remote) CanPush(ctx context.Context) error {
	if err := r.backend.canPush(ctx); err != nil {
		return fmt.Errorf("%s: %w", r, err)
	}
	return nil
}
