package report

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/policies/decide"
	"github.com/turndown-gitops/turndown/policies/text"
	"github.com/turndown-gitops/turndown/sync/gitrepo"
	"github.com/turndown-gitops/turndown/sync/report/history"
)

const (
	statusFile = history.StatusFile
	pageFile   = "README.md"
	chartFile  = "week.svg"
	costsFile  = "costs.svg"

	maxSubjectRunes = 72
)

// draft builds one commit on one tip of the status branch.
type draft struct {
	tip     *gitrepo.Snapshot
	cluster string
	files   map[string][]byte
}

// compose returns the change that brings the branch up to date, which is
// empty if only the time has passed.
func compose(tip *gitrepo.Snapshot, seen *observation, news *journal, compiled []*decide.Schedule, now time.Time) (gitrepo.Change, error) {
	d := &draft{tip: tip, cluster: seen.status.Cluster, files: map[string][]byte{}}
	previous, err := d.readOwnStatus(seen.status.ClusterUID)
	if err != nil {
		return gitrepo.Change{}, err
	}
	happened, err := d.extendHistory(false, seen, news, now)
	if err != nil {
		return gitrepo.Change{}, err
	}
	dry, err := d.extendHistory(true, seen, news, now)
	if err != nil {
		return gitrepo.Change{}, err
	}
	next, added := seen.status, slices.Concat(happened.added, dry.added)
	book, err := d.extendBook(&next, previous, seen, happened.Log, dry.Log)
	if err != nil {
		return gitrepo.Change{}, err
	}
	account, dryAccount := book.Account(d.cluster, false).InOneCurrency(), book.Account(d.cluster, true).InOneCurrency()
	next.Savings, next.Teams, next.DryRunSavings = savedOf(account), rowsBy(history.ByTeam, account), savedOf(dryAccount)
	next.Prices, next.ChangedAt = seen.prices, previous.ChangedAt
	lists, err := encodeLists(&next)
	err = errors.Join(err, d.putStatus(next, lists), d.appendHistory(added), d.putAttachments(previous.Attachments, seen.attachments))
	if err != nil || len(d.files) == 0 {
		return gitrepo.Change{}, err
	}
	next.ChangedAt = now.UTC().Truncate(time.Second)
	view := viewOf(&next)
	view.ByTeam, view.ByNamespace = viewTeams(next.Teams), viewSavings("Namespace", rowsBy(history.ByNamespace, account))
	view.DryRuns = viewDryRuns(next.Schedules, dryAccount, dry.Findings)
	view.Missed = history.TabulateMissed(history.Query{By: history.ByCause}, account).Rows
	if !next.MeasuredFrom.IsZero() {
		err = d.pruneLines(now)
	}
	err = errors.Join(err, d.putCostChart(view, account.Chart), d.putStatus(next, lists),
		d.putClusterPage(view, compiled), d.putFleetPage(&next))
	return gitrepo.Change{Message: subject(previous, &next, added), Files: d.files}, err
}

// read returns nil for a file that does not exist.
func (d *draft) read(name string) ([]byte, error) {
	content, err := d.tip.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}

// put notes a file's content if it is new. Nil deletes the file.
func (d *draft) put(name string, content []byte) error {
	present, err := d.read(name)
	if !bytes.Equal(present, content) || (present == nil) != (content == nil) {
		d.files[name] = content
	}
	return err
}

// readStatus returns nil for a folder that is no cluster's.
func (d *draft) readStatus(cluster string) (*status, error) {
	name := path.Join(cluster, statusFile)
	content, err := d.read(name)
	if content == nil {
		return nil, err
	}
	rest := withoutSleeping(content)
	decoded, err := decodeStatus(rest)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	decoded.sleepers = countSleeping(content, rest)
	return decoded, nil
}

func (d *draft) readOwnStatus(uid string) (*status, error) {
	own, err := d.readStatus(d.cluster)
	switch {
	case own == nil:
		return &status{}, err
	case own.ClusterUID != uid:
		return nil, fmt.Errorf("another cluster already reports as %q (the UID of its kube-system is %s, ours is %s): "+
			"give this one its own --cluster-name or, if it replaces that one, delete %s from the branch",
			d.cluster, text.Plain(own.ClusterUID), uid, path.Join(d.cluster, statusFile))
	}
	return own, nil
}

func (d *draft) putStatus(s status, lists []byte) error {
	s.Schedules, s.Sleeping = nil, nil
	content, err := encodeYAML(s)
	if err != nil {
		return err
	}
	return d.put(path.Join(d.cluster, statusFile), append(content, lists...))
}

func (d *draft) extendHistory(dryRun bool, seen *observation, news *journal, now time.Time) (*monthlyLog, error) {
	recorded, err := history.ReadLog(d.tip, d.cluster, dryRun)
	if err != nil {
		return nil, err
	}
	present := map[string]bool{}
	for _, s := range seen.status.Schedules {
		present[s.Name] = true
	}
	h := &monthlyLog{Log: recorded}
	h.extend(news, func(name string) bool { return present[name] }, now)
	return h, nil
}

// extendBook adds the meter's tallies to the cluster's savings. The first time, it also closes an older release's estimate.
func (d *draft) extendBook(next, previous *status, seen *observation, happened, dry *history.Log) (history.Book, error) {
	book, err := history.ReadBook(d.tip, d.cluster)
	if err != nil {
		return nil, err
	}
	next.MeasuredFrom = previous.MeasuredFrom
	var since time.Time
	if seen.tallied != nil {
		since = seen.tallied.Since
		next.MeasuredFrom = cmp.Or(previous.MeasuredFrom, since)
	}
	if len(book) == 0 && previous.MeasuredFrom.IsZero() {
		prices := previous.Prices // those at which the figures were last shown
		if previous.Savings == nil {
			prices = cmp.Or(prices, seen.prices)
		}
		older := happened.Estimate(d.cluster, prices, time.Time{}, since)
		if previous.Savings != nil && prices == nil {
			older.TakeMoney(previous.Savings.Months)
		}
		book.Freeze(older, dry.Estimate(d.cluster, prices, time.Time{}, since))
	}
	if seen.tallied == nil { // the estimate cannot be closed before it is known where the measure begins
		return book, nil
	}
	book.Take(seen.tallied.Tallies, seen.tallied.Due)
	files, err := book.Changes()
	for name, content := range files {
		d.files[path.Join(d.cluster, name)] = content
	}
	return book, err
}

func (d *draft) appendHistory(entries []entry) error {
	for _, e := range entries {
		name := path.Join(d.cluster, e.File())
		line, err := json.Marshal(e)
		content, started := d.files[name]
		if !started && err == nil {
			content, err = d.read(name)
		}
		if err != nil {
			return err
		}
		if len(content) > 0 && !bytes.HasSuffix(content, []byte("\n")) {
			content = append(content, '\n')
		}
		d.files[name] = append(append(content, text.EscapeJSON(line)...), '\n')
	}
	return nil
}

func (d *draft) putAttachments(before []string, now map[string]map[string]string) error {
	var errs []error
	for _, folder := range slices.DeleteFunc(slices.Clone(before), func(folder string) bool { return !isAttachment(folder) }) {
		names, err := d.tip.List(path.Join(d.cluster, folder))
		errs = append(errs, err)
		for _, name := range names {
			if _, stays := now[folder][name]; !stays {
				errs = append(errs, d.put(path.Join(d.cluster, folder, name), nil))
			}
		}
	}
	for folder, files := range now {
		for name, content := range files {
			if !strings.HasPrefix(name, ".") { // such as .git
				errs = append(errs, d.put(path.Join(d.cluster, folder, name), []byte(content)))
			}
		}
	}
	return errors.Join(errs...)
}

// subject says what is new, so that the branch's log tells what happened.
func subject(previous, next *status, added []entry) string {
	var news []string
	if next.Revision != previous.Revision && next.Revision != "" {
		news = append(news, "applied "+short(next.Revision))
	}
	if next.RefusedRevision != previous.RefusedRevision && next.RefusedRevision != "" {
		news = append(news, "refused "+short(next.RefusedRevision))
	}
	for _, e := range added {
		switch {
		case e.Event == history.EventSleep && e.DryRun:
			news = append(news, e.Schedule+" would sleep")
		case e.Event == history.EventWake && e.DryRun:
			news = append(news, e.Schedule+" would wake")
		case e.Event == history.EventSleep:
			news = append(news, e.Schedule+" sleeps")
		case e.Event == history.EventWake:
			news = append(news, e.Schedule+" wakes")
		case e.Event == history.EventOverrideEnd:
			news = append(news, "override ends in "+e.Override.Namespace)
		case e.Override != nil && e.Override.IsBrake():
			news = slices.Insert(news, 0, "wake --all")
		case e.Override != nil:
			news = append(news, "override in "+e.Override.Namespace)
		}
	}
	if len(news) == 0 {
		news = []string{"status changed"}
	}
	return text.Cut(text.Plain(next.Cluster+": "+strings.Join(news, ", ")), maxSubjectRunes)
}

func short(revision string) string { return revision[:min(len(revision), 7)] }
