package review

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"

	"github.com/turndown-gitops/turndown/sync/render"
)

// atCommit reads places from a commit of their repository.
func atCommit(ref string) func(place) (fs.FS, error) {
	trees := map[string]fs.FS{}
	return func(at place) (fs.FS, error) {
		if !at.inGit {
			return nil, fmt.Errorf("--base needs a Git repository, and %s is in none", at.label(at.name))
		}
		if trees[at.root] == nil {
			tree, err := openTree(at.root, ref)
			if err != nil {
				return nil, fmt.Errorf("--base %s: %w", ref, err)
			}
			trees[at.root] = tree
		}
		if _, err := fs.Lstat(trees[at.root], at.name); errors.Is(err, fs.ErrNotExist) {
			return nil, nil // the path is new
		}
		return trees[at.root], nil
	}
}

// openRepository does what PlainOpen does, but also takes the clones of CI jobs:
// those that borrow their objects, and those that a sparse checkout has marked.
func openRepository(root string) *git.Repository {
	follow := func(dir, file, prefix string) string {
		content, err := os.ReadFile(file)
		if err != nil {
			return ""
		}
		target := strings.TrimSpace(strings.TrimPrefix(string(content), prefix))
		if filepath.IsAbs(target) {
			return target
		}
		return filepath.Join(dir, target)
	}
	// A linked worktree or a submodule has a file that says where its folder is.
	own := cmp.Or(follow(root, filepath.Join(root, ".git"), "gitdir:"), filepath.Join(root, ".git"))
	common := cmp.Or(follow(own, filepath.Join(own, "commondir"), ""), own)
	files := dotgit.NewRepositoryFilesystem(osfs.New(own), osfs.New(common))
	options := filesystem.Options{AlternatesFS: osfs.New(filepath.VolumeName(root) + string(filepath.Separator))}
	return &git.Repository{Storer: filesystem.NewStorageWithOptions(files, cache.NewObjectLRUDefault(), options)}
}

func openTree(root, ref string) (fs.FS, error) {
	repo := openRepository(root)
	// go-git passes over what it does not implement, and would compare with the wrong commit.
	if strings.Contains(ref, "@{") || strings.Contains(ref, ":") || strings.Contains(ref, "..") {
		return nil, errors.New("give one branch, tag or commit, with ~ or ^ if need be")
	}
	hash, err := repo.ResolveRevision(plumbing.Revision(ref))
	if err != nil {
		return nil, errors.New("no such branch, tag or commit here: a CI job's clone may need to fetch it, or to be deeper")
	}
	commit, err := repo.CommitObject(*hash)
	if err != nil {
		return nil, err
	}
	tree, err := commit.Tree()
	if err != nil {
		return nil, err
	}
	return render.GitTree(tree), nil
}
