package history

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"runtime"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/savings"
)

// Branch is the clusters of a status branch, by name.
type Branch []*Cluster

// Cluster is one folder of it.
type Cluster struct {
	Name string
	book Book
	// real and dryRun are read only while an older release reports.
	real, dryRun *Log
	status       status
}

// status is what the history needs of a status.yaml.
type status struct {
	Version    int              `json:"version"`
	ClusterUID string           `json:"clusterUID"`
	Prices     *v1alpha1.Prices `json:"prices"`
	// MeasuredFrom is zero where an older release wrote it.
	MeasuredFrom time.Time `json:"measuredFrom"`
	Savings      struct {
		Months []MonthTotal `json:"months"`
	} `json:"savings"`
}

// MonthTotal is a month as status.yaml lists it.
type MonthTotal struct {
	Month string `json:"month"`
	savings.Total
}

// ReadBranch reads every cluster. It fails on any that it cannot read, since a total without that one would be wrong.
func ReadBranch(fsys fs.FS) (Branch, error) {
	files := FilesOf(fsys)
	folders, err := fs.ReadDir(fsys, ".")
	if err != nil {
		return nil, err
	}
	folders = slices.DeleteFunc(folders, func(folder fs.DirEntry) bool { return !folder.IsDir() || strings.HasPrefix(folder.Name(), ".") })
	branch, errs := make(Branch, len(folders)), make([]error, len(folders))
	inParallel(len(folders), func(i int) { branch[i], errs[i] = readCluster(files, folders[i].Name()) })
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(branch, func(c *Cluster) bool { return c == nil }), nil
}

func inParallel(count int, do func(i int)) {
	workqueue.ParallelizeUntil(context.Background(), runtime.GOMAXPROCS(0), count, do)
}

// ReadAccount adds up what one cluster has saved. It is empty for one that has not reported.
func ReadAccount(files Files, cluster string) (*Account, error) {
	c, err := readCluster(files, cluster)
	if err != nil || c == nil {
		return &Account{Cluster: cluster}, err
	}
	return c.account(false).InOneCurrency(), nil
}

// readCluster returns nil for a folder that is no cluster's.
func readCluster(files Files, name string) (c *Cluster, err error) {
	c = &Cluster{Name: name}
	if c.book, err = ReadBook(files, name); err != nil {
		return nil, err
	}
	file := path.Join(name, StatusFile)
	content, err := files.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	damage := yaml.Unmarshal(WithoutLists(content, "schedules", "sleeping"), &c.status)
	c.real, c.dryRun = NewLog(false), NewLog(true)
	// A book with no status is that of a cluster which is being replaced.
	if c.status.MeasuredFrom.IsZero() && (len(c.book) == 0 || c.status.Version > 0) {
		if c.real, err = ReadLog(files, name, false); err != nil {
			return nil, err
		}
		if c.dryRun, err = ReadLog(files, name, true); err != nil {
			return nil, err
		}
	}
	switch hasHistory := len(c.book)+len(c.real.Recent)+len(c.dryRun.Recent) > 0; {
	case c.status.Version == 0 && !hasHistory:
		return nil, nil
	case c.status.Version > Version:
		return nil, fmt.Errorf("%s: %w", file, CheckVersion(c.status.Version))
	case damage != nil:
		return nil, fmt.Errorf("%s: it is damaged: %w", file, damage)
	}
	return c, nil
}

// Savings answers a query for all clusters.
func (b Branch) Savings(q Query) *Table { return Tabulate(q, b.accounts(q)...) }

// Unfinished names the clusters whose figures end within a month, each with that time.
func (b Branch) Unfinished(month string) (names []string) {
	for _, c := range b {
		if tallies := c.book.Tallies(); len(tallies) > 0 && monthOf(tallies[len(tallies)-1].Until) == month {
			names = append(names, fmt.Sprintf("%s (%s)", c.Name, tallies[len(tallies)-1].Until.UTC().Format("2006-01-02 15:04 UTC")))
		}
	}
	return names
}

// Missed answers a query about what all clusters have missed.
func (b Branch) Missed(q Query) *MissedTable { return TabulateMissed(q, b.accounts(q)...) }

func (b Branch) accounts(q Query) []*Account {
	accounts := make([]*Account, len(b))
	inParallel(len(b), func(i int) { accounts[i] = b[i].account(q.DryRun) })
	return accounts
}

// account has the book, and an estimate of what an older release has recorded since.
func (c *Cluster) account(dryRun bool) *Account {
	account, lines := c.book.Account(c.Name, dryRun), c.real
	if dryRun {
		lines = c.dryRun
	}
	older := lines.Estimate(c.Name, c.status.Prices, account.Until, time.Time{})
	if c.status.Prices == nil && !dryRun && len(c.book) == 0 {
		older.TakeMoney(c.status.Savings.Months)
	}
	if len(older.Months) > 0 {
		account.Months = append(account.Months, older.Months...)
		account.cover(older.From, older.Until)
	}
	return account
}

// WithoutLists cuts lists out of a status.yaml, since a YAML library takes a hundred times a document's size in memory.
func WithoutLists(content []byte, keys ...string) []byte {
	var kept []byte
	inList := false
	for line := range bytes.Lines(content) {
		key, bare := bytes.CutSuffix(bytes.TrimRight(line, "\r\n"), []byte(":"))
		if inList = bare && slices.Contains(keys, string(key)) || inList && bytes.ContainsAny(line[:1], "- \r\n"); !inList {
			kept = append(kept, line...)
		}
	}
	return kept
}

// FilesOf reads a clone.
func FilesOf(fsys fs.FS) Files { return fsFiles{fsys} }

type fsFiles struct{ fs.FS }

func (f fsFiles) ReadFile(name string) ([]byte, error) { return fs.ReadFile(f.FS, name) }

func (f fsFiles) List(folder string) ([]string, error) {
	folder = path.Clean(folder)
	if info, err := fs.Stat(f.FS, folder); errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return nil, nil
	}
	entries, err := fs.ReadDir(f.FS, folder)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}
