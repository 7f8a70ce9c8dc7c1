package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/go-git/go-billy/v5"
	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/storer"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

// local is the path of a repository, bare or not. It is read in place, since
// go-git's file transport runs the git binary.
type local string

// newRecordStore returns a store that keeps little in memory and streams large objects.
func newStore(dotGit billy.Filesystem) *filesystem.Storage {
	return filesystem.NewStorageWithOptions(dotGit, cache.NewObjectLRU(2*cache.MiByte),
		filesystem.Options{LargeObjectThreshold: 1 << 20})
}

func (l local) open() (*filesystem.Storage, error) {
	repository, err := git.PlainOpenWithOptions(string(l), &git.PlainOpenOptions{EnableDotGitCommonDir: true})
	if err != nil {
		return nil, err
	}
	store, ok := repository.Storer.(*filesystem.Storage)
	if !ok {
		return nil, git.ErrRepositoryNotExists
	}
	return newStore(store.Filesystem()), nil
}

func (l local) tip(_ context.Context, branch plumbing.ReferenceName) (plumbing.Hash, error) {
	store, err := l.open()
	if err != nil {
		return plumbing.ZeroHash, err
	}
	ref, err := storer.ResolveReference(store, branch)
	if errors.Is(err, plumbing.ErrReferenceNotFound) {
		return plumbing.ZeroHash, nil
	}
	if err != nil {
		return plumbing.ZeroHash, err
	}
	return ref.Hash(), nil
}

func (l local) objects(context.Context, plumbing.Hash) (storer.EncodedObjectStorer, func(), error) {
	store, err := l.open()
	if err != nil {
		return nil, nil, err
	}
	return store, func() { _ = store.Close() }, nil
}

func (l local) push(ctx context.Context, change update) error {
	store, err := l.open()
	if err != nil {
		return err
	}
	for _, object := range change.objects.Objects {
		if _, err := store.SetEncodedObject(object); err != nil {
			return err
		}
	}
	refs, err := store.Filesystem().Chroot("refs")
	if err != nil {
		return err
	}
	return l.moveBranch(ctx, filepath.Join(filepath.Dir(refs.Root()), change.branch.String()), change)
}

// moveBranch takes the lock file that git takes, so that it is safe beside git
// and beside other controllers. go-git's own locking is unknown to git.
func (l local) moveBranch(ctx context.Context, refFile string, change update) (err error) {
	if err := os.MkdirAll(filepath.Dir(refFile), 0o777); err != nil {
		return err
	}
	lock, err := os.OpenFile(refFile+".lock", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, os.ErrExist) {
		return fmt.Errorf("%w, or %s.lock was left by a crash and must be deleted", ErrMoved, refFile)
	}
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = os.Remove(lock.Name())
		}
	}()
	_, err = fmt.Fprintln(lock, change.to)
	if err := errors.Join(err, lock.Close()); err != nil {
		return err
	}
	current, err := l.tip(ctx, change.branch)
	if err != nil {
		return err
	}
	if current != change.from {
		return ErrMoved
	}
	return os.Rename(lock.Name(), refFile)
}

func (l local) canPush(context.Context) error {
	store, err := l.open()
	if err != nil {
		return err
	}
	probe, err := store.Filesystem().TempFile("objects", "tmp_probe")
	if err != nil {
		return err
	}
	return errors.Join(probe.Close(), store.Filesystem().Remove(probe.Name()))
}
