package review

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"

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

func openTree(root, ref string) (fs.FS, error) {
	repo, err := git.PlainOpenWithOptions(root, &git.PlainOpenOptions{EnableDotGitCommonDir: true})
	if err != nil {
		return nil, err
	}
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
