package history

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/savings"
)

// Branch is the clusters of a status branch, by name.
type Branch []*Cluster

// Cluster is one folder of it.
type Cluster struct {
	Name         string
	Real, DryRun *Log
	status       status
}

// status is what the history needs of a status.yaml.
type status struct {
	Version int              `json:"version"`
	Prices  *v1alpha1.Prices `json:"prices"`
	Savings struct {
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
	files := fsFiles{fsys}
	folders, err := fs.ReadDir(fsys, ".")
	if err != nil {
		return nil, err
	}
	var branch Branch
	for _, folder := range folders {
		if !folder.IsDir() || strings.HasPrefix(folder.Name(), ".") {
			continue
		}
		c, err := readCluster(files, folder.Name())
		if err != nil {
			return nil, err
		}
		if c != nil {
			branch = append(branch, c)
		}
	}
	return branch, nil
}

// ReadAccount adds up what one cluster has saved. It is empty for one that has not reported.
func ReadAccount(files Files, cluster string) (*Account, error) {
	c, err := readCluster(files, cluster)
	if err != nil || c == nil {
		return &Account{Cluster: cluster}, err
	}
	return c.account(false), nil
}

// readCluster returns nil for a folder that is no cluster's.
func readCluster(files Files, name string) (c *Cluster, err error) {
	c = &Cluster{Name: name}
	if c.Real, err = ReadLog(files, name, false); err != nil {
		return nil, err
	}
	if c.DryRun, err = ReadLog(files, name, true); err != nil {
		return nil, err
	}
	file := path.Join(name, StatusFile)
	content, err := files.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	err = yaml.Unmarshal(WithoutLists(content, "schedules", "sleeping"), &c.status)
	switch hasHistory := len(c.Real.Recent)+len(c.DryRun.Recent) > 0; {
	case c.status.Version == 0 && !hasHistory:
		return nil, nil
	case c.status.Version > Version:
		return nil, fmt.Errorf("%s: %w", file, CheckVersion(c.status.Version))
	case err != nil:
		return nil, fmt.Errorf("%s: it is damaged: %w", file, err)
	}
	return c, nil
}

// Savings answers a query for all clusters.
func (b Branch) Savings(q Query) *Table {
	accounts := make([]*Account, len(b))
	for i, c := range b {
		accounts[i] = c.account(q.DryRun)
	}
	return Tabulate(q, accounts...)
}

func (c *Cluster) account(dryRun bool) *Account {
	if dryRun {
		return c.DryRun.Account(c.Name, c.status.Prices)
	}
	account := c.Real.Account(c.Name, c.status.Prices)
	if c.status.Prices != nil {
		return account
	}
	// An older controller reports its money, but not its prices.
	for _, reported := range c.status.Savings.Months {
		if i := slices.IndexFunc(account.Months, func(m Month) bool { return m.Name == reported.Month }); i >= 0 {
			account.Months[i].takeMoney(reported.Total)
		}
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
