package feed

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/turndown-gitops/turndown/sync/gitrepo"
	"github.com/turndown-gitops/turndown/sync/report/history"
)

const (
	reportsInterval = 30 * time.Second
	reportsTimeout  = 2 * time.Minute
)

// Reports is where a cluster's controller commits its history.
type Reports struct {
	Remote          *gitrepo.Remote
	Branch, Cluster string
}

// Follow reads the savings from the status branch, and again after each commit, until ctx ends.
func (f *Feed) Follow(ctx context.Context, reports Reports) {
	f.update(func(s *State) { s.Savings.Followed = true })
	var known string
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, reportsTimeout)
		defer cancel()
		account := f.Latest().Savings.Account
		tip, err := reports.Remote.Tip(ctx, reports.Branch)
		switch {
		case errors.Is(err, gitrepo.ErrNoBranch):
			account, err = &history.Account{}, nil
		case err == nil && tip != known:
			account, err = reports.read(ctx, tip)
		}
		if err != nil {
			log.FromContext(ctx).Error(err, "Could not read the savings, and will try again", "branch", reports.Branch)
			f.update(func(s *State) { s.Savings.Behind = true })
			return
		}
		known = tip
		f.update(func(s *State) { s.Savings.Account, s.Savings.Behind = account, false })
	}, reportsInterval)
}

func (r Reports) read(ctx context.Context, commit string) (*history.Account, error) {
	snapshot, err := r.Remote.Fetch(ctx, commit)
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	return history.ReadAccount(snapshot, r.Cluster)
}
