package gitrepo_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/sync/gitrepo"
)

func TestFollowsPushesAndForcePushes(t *testing.T) {
	forEachTransport(t, func(t *testing.T, repo *harness.Repo, remote *gitrepo.Remote) {
		// Files this alike travel as deltas, whose copies go back and forth.
		var head, tail strings.Builder
		for i := range 500 {
			fmt.Fprintf(&head, "head: %d\n", i)
			fmt.Fprintf(&tail, "tail: %d\n", i)
		}
		files := harness.Files{"a/one.yaml": head.String() + tail.String(), "a/two.yaml": tail.String() + head.String(), "b c/é.yaml": head.String()}
		repo.Push(t, files)
		wantFiles(t, remote, "main", files)

		repo.ForcePush(t, harness.Files{"a/one.yaml": "rewritten"}, "b c")
		harness.Command{Path: "git", Dir: repo.URL}.Run(t, "gc", "--quiet").Want(t, 0)
		wantFiles(t, remote, "main", harness.Files{"a/one.yaml": "rewritten"})
		snapshot, err := fetchTip(t, remote, "main")
		harness.Check(t, err)
		if _, err := snapshot.ReadFile("b c/é.yaml"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("reading a removed file: %v", err)
		}
		if _, err := remote.Tip(t.Context(), "master"); !errors.Is(err, gitrepo.ErrNoBranch) {
			t.Errorf("a missing branch: %v", err)
		}
	})
}

func TestALocalPathNeedsNoGitBinary(t *testing.T) {
	repo := harness.NewRepo(t)
	repo.Push(t, harness.Files{"a.yaml": "a"})
	t.Setenv("PATH", "")
	for _, url := range []string{repo.URL, "file://" + repo.URL, repo.Clone + "/"} {
		remote := open(t, url, "")
		wantFiles(t, remote, "main", harness.Files{"a.yaml": "a"})
		_, err := remote.Commit(t.Context(), "turndown/status", writing(map[string][]byte{"from": []byte(url)}))
		harness.Check(t, errors.Join(err, remote.CanPush(t.Context())))
		wantFiles(t, remote, "turndown/status", harness.Files{"from": url})
	}
}

func TestCommitsAreWhatGitWouldWrite(t *testing.T) {
	forEachTransport(t, func(t *testing.T, repo *harness.Repo, remote *gitrepo.Remote) {
		for _, step := range []struct {
			files     map[string][]byte
			committed bool
		}{
			{map[string][]byte{"a/b/c": []byte("1"), "a.md": []byte("2"), "a-b/c": {}, "gone/soon": []byte("3")}, true},
			{map[string][]byte{"a/b/c": []byte("1"), "never/was": nil}, false},
			{map[string][]byte{"a/d": []byte("4"), "gone/soon": nil}, true},
		} {
			committed, err := remote.Commit(t.Context(), "status", writing(step.files))
			if err != nil || committed != step.committed {
				t.Fatalf("committing %q: %v, %v", step.files, committed, err)
			}
			harness.Command{Path: "git", Dir: repo.URL}.Run(t, "pack-refs", "--all").Want(t, 0)
		}
		git := harness.Command{Path: "git", Dir: repo.URL}
		git.Run(t, "fsck", "--strict").Want(t, 0)
		if got := git.Run(t, "ls-tree", "-rt", "--name-only", "status").Stdout; got != "a-b\na-b/c\na.md\na\na/b\na/b/c\na/d\n" {
			t.Errorf("the tree is\n%s", got)
		}
	})
}

func TestCommitsToAnEmptyRepository(t *testing.T) {
	forEachTransport(t, func(t *testing.T, repo *harness.Repo, remote *gitrepo.Remote) {
		harness.Command{Path: "git", Dir: repo.URL}.Run(t, "update-ref", "-d", "refs/heads/main").Want(t, 0)
		_, err := remote.Commit(t.Context(), "status", writing(map[string][]byte{"a": []byte("1")}))
		harness.Check(t, err)
		wantFiles(t, remote, "status", harness.Files{"a": "1"})
	})
}

func TestALostRaceIsRetriedOnTheNewTip(t *testing.T) {
	forEachTransport(t, func(t *testing.T, repo *harness.Repo, remote *gitrepo.Remote) {
		rival := sync.OnceFunc(func() { repo.Push(t, harness.Files{"rival": "first"}) })
		_, err := remote.Commit(t.Context(), "main", func(tip *gitrepo.Snapshot) (gitrepo.Change, error) {
			names, err := tip.List("")
			rival()
			return gitrepo.Change{Files: map[string][]byte{"saw": []byte(strings.Join(names, " "))}}, err
		})
		harness.Check(t, err)
		wantFiles(t, remote, "main", harness.Files{"rival": "first", "saw": "README.md rival"})
	})
}

func TestAProtectedBranchIsNotTakenForARace(t *testing.T) {
	for _, transport := range []string{"http", "ssh"} {
		repo := harness.NewRepo(t)
		hook := "#!/bin/sh\necho 'status is protected' >&2\nexit 1\n"
		harness.Check(t, os.MkdirAll(filepath.Join(repo.URL, "hooks"), 0o755))
		harness.Check(t, os.WriteFile(filepath.Join(repo.URL, "hooks", "pre-receive"), []byte(hook), 0o755))
		tries := 0
		_, err := transports[transport](t, repo).Commit(t.Context(), "status", func(tip *gitrepo.Snapshot) (gitrepo.Change, error) {
			tries++
			return writing(map[string][]byte{"a": {}})(tip)
		})
		wantError(t, err, "the push was refused", "status is protected")
		if tries != 1 {
			t.Errorf("%s: tried %d times", transport, tries)
		}
	}
}

func TestAServerThatHangsIsGivenUp(t *testing.T) {
	silent := listen(t).Addr().String() // the kernel accepts, and nobody answers
	_, auth := serveSSH(t, harness.NewRepo(t))
	for _, scheme := range []string{"http", "https", "ssh"} {
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		_, err := open(t, scheme+"://"+silent+"/config.git", dirWith(t, auth)).Tip(ctx, "main")
		cancel()
		wantError(t, err, "did not answer in time")
	}
}

func TestACheckoutPastTheLimitIsRefused(t *testing.T) {
	const mebibyte = 1 << 20
	tests := map[string]struct {
		copies, size int64
		want         error
	}{
		"one large file":        {1, 257 * mebibyte, gitrepo.ErrTooLarge},
		"copies of a small one": {90, 3 * mebibyte, gitrepo.ErrTooLarge},
		"within the limit":      {2, 5 * mebibyte, nil},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			repo := harness.NewRepo(t)
			zeros := filepath.Join(t.TempDir(), "zeros")
			harness.Check(t, errors.Join(os.WriteFile(zeros, nil, 0o644), os.Truncate(zeros, test.size)))
			blob := repo.Git(t, "-c", "core.bigFileThreshold=1m", "-c", "core.compression=1", "hash-object", "-w", zeros)
			add := []string{"update-index", "--add"}
			for i := range test.copies {
				add = append(add, "--cacheinfo", fmt.Sprintf("100644,%s,file-%d", blob, i))
			}
			repo.Git(t, add...)
			repo.Git(t, "commit", "--message=Add large files")
			harness.Check(t, errors.Join(os.RemoveAll(repo.URL), os.Symlink(filepath.Join(repo.Clone, ".git"), repo.URL)))
			for _, url := range []string{repo.URL, repo.Serve(t)} {
				snapshot, err := fetchTip(t, open(t, url, ""), "main")
				if err == nil {
					_, err = snapshot.Checkout()
				}
				if !errors.Is(err, test.want) {
					t.Errorf("%s: got %v, want %v", url, err, test.want)
				}
			}
		})
	}
}

func TestSameAs(t *testing.T) {
	base := open(t, "https://git.invalid/team/config.git", "")
	for url, want := range map[string]bool{
		"https://token@git.invalid/team/config/": true,
		"git@git.invalid:team/config.git":        true,
		"https://git.invalid/team/status.git":    false,
		"/team/config.git":                       false,
	} {
		if got := base.SameAs(open(t, url, "")); got != want {
			t.Errorf("%s: got %v", url, got)
		}
	}
}
