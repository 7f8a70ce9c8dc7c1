package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/memory"
	"k8s.io/utils/clock"

	"github.com/turndown-gitops/turndown/policies/backoff"
)

// Each lost race is another's win, so this many writers all get through.
const maxPushAttempts = 50

var pushBackoff = backoff.Exponential{First: 50 * time.Millisecond, Max: 2 * time.Second}

// Change is what one commit does.
type Change struct {
	Message string
	// Files maps paths to their new content. Nil content deletes the file.
	Files map[string][]byte
}

// Commit pushes the change that build makes to the branch's tip, and creates
// the branch if need be. After a lost race it calls build again on the new
// tip; it never forces. A change that changes nothing is not committed.
func (r *Remote) Commit(ctx context.Context, branch string, build func(*Snapshot) (Change, error)) (committed bool, err error) {
	for attempt := range maxPushAttempts {
		if committed, err = r.tryCommit(ctx, branch, build); !errors.Is(err, ErrMoved) {
			break
		}
		// A random share of the wait, or the writers that lost would race again in step.
		if !backoff.Sleep(ctx, clock.RealClock{}, rand.N(pushBackoff.After(attempt+1))) {
			return false, err
		}
	}
	return committed, err
}

func (r *Remote) tryCommit(ctx context.Context, branch string, build func(*Snapshot) (Change, error)) (bool, error) {
	move := update{branch: plumbing.NewBranchReferenceName(branch), objects: memory.NewStorage()}
	var err error
	if move.from, err = r.backend.tip(ctx, move.branch); err != nil {
		return false, fmt.Errorf("%s: %w", r, err)
	}
	base := &Snapshot{}
	if !move.from.IsZero() {
		if base, err = r.Fetch(ctx, move.from.String()); err != nil {
			return false, r.movedOr(ctx, move, err)
		}
	}
	defer base.Close()
	change, err := build(base)
	if err != nil {
		return false, err
	}
	if move.to, err = base.writeCommit(move.objects, change); err != nil || move.to.IsZero() {
		return false, err
	}
	if err := r.backend.push(ctx, move); err != nil {
		return false, r.movedOr(ctx, move, fmt.Errorf("%s: branch %s: %w", r, branch, err))
	}
	return true, nil
}

// movedOr tells a lost race from other failures. Servers word the two alike,
// so it looks at the branch again.
func (r *Remote) movedOr(ctx context.Context, move update, err error) error {
	if tip, tipErr := r.backend.tip(ctx, move.branch); tipErr == nil && tip != move.from {
		return fmt.Errorf("%s: %w", r, ErrMoved)
	}
	return err
}

// writeCommit puts the new objects into out. It returns the zero hash where there is nothing to commit.
func (s *Snapshot) writeCommit(out *memory.Storage, change Change) (plumbing.Hash, error) {
	if len(change.Files) == 0 {
		return plumbing.ZeroHash, nil
	}
	tree, err := s.writeTree(out, "", change.Files)
	if err != nil || tree.IsZero() || s.commit != nil && tree == s.commit.TreeHash {
		return plumbing.ZeroHash, err
	}
	author := object.Signature{Name: "turndown", Email: "turndown@localhost", When: time.Now().UTC()}
	commit := &object.Commit{Author: author, Committer: author, Message: change.Message + "\n", TreeHash: tree}
	if s.commit != nil {
		commit.ParentHashes = []plumbing.Hash{s.commit.Hash}
	}
	return writeObject(out, commit.Encode)
}

// writeTree writes dir with the given files, whose paths start at dir. It
// returns the zero hash for a folder that is left empty.
func (s *Snapshot) writeTree(out *memory.Storage, dir string, files map[string][]byte) (plumbing.Hash, error) {
	entries, err := s.entries(dir)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	changed := map[string]object.TreeEntry{}
	folders := map[string]map[string][]byte{}
	for name, content := range files {
		first, rest, nested := strings.Cut(name, "/")
		if nested {
			if folders[first] == nil {
				folders[first] = map[string][]byte{}
			}
			folders[first][rest] = content
			continue
		}
		hash, err := writeBlob(out, content)
		if err != nil {
			return plumbing.ZeroHash, err
		}
		changed[name] = object.TreeEntry{Name: name, Mode: filemode.Regular, Hash: hash}
	}
	for name, inside := range folders {
		hash, err := s.writeTree(out, path.Join(dir, name), inside)
		if err != nil {
			return plumbing.ZeroHash, err
		}
		changed[name] = object.TreeEntry{Name: name, Mode: filemode.Dir, Hash: hash}
	}
	entries = slices.DeleteFunc(slices.Clone(entries), func(entry object.TreeEntry) bool { return changed[entry.Name].Name != "" })
	for _, entry := range changed {
		if !entry.Hash.IsZero() {
			entries = append(entries, entry)
		}
	}
	if len(entries) == 0 {
		return plumbing.ZeroHash, nil
	}
	sort.Sort(object.TreeEntrySorter(entries))
	return writeObject(out, (&object.Tree{Entries: entries}).Encode)
}

func writeBlob(out *memory.Storage, content []byte) (plumbing.Hash, error) {
	if content == nil {
		return plumbing.ZeroHash, nil
	}
	blob := &plumbing.MemoryObject{}
	blob.SetType(plumbing.BlobObject)
	if _, err := blob.Write(content); err != nil {
		return plumbing.ZeroHash, err
	}
	return out.SetEncodedObject(blob)
}

func writeObject(out *memory.Storage, encode func(plumbing.EncodedObject) error) (plumbing.Hash, error) {
	encoded := out.NewEncodedObject()
	if err := encode(encoded); err != nil {
		return plumbing.ZeroHash, err
	}
	return out.SetEncodedObject(encoded)
}
