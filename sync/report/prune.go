package report

import (
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/turndown-gitops/turndown/sync/report/history"
)

// maxLinesBytes is how much of a cluster's lines the branch's tip keeps, so that dozens of clusters stay under its limit.
const maxLinesBytes = 4 << 20

// pruneLines drops the oldest months of lines from the tip, but never this one or the last. No figure is made of them, and Git keeps them.
func (d *draft) pruneLines(now time.Time) error {
	files, sizes, total := map[string][]string{}, map[string]int{}, 0
	for _, folder := range history.LineFolders {
		names, err := d.tip.List(path.Join(d.cluster, folder))
		if err != nil {
			return err
		}
		for _, name := range names {
			month, isLines := strings.CutSuffix(name, history.LinesSuffix)
			if _, err := time.Parse(history.MonthLayout, month); err != nil || !isLines {
				continue
			}
			name = path.Join(d.cluster, folder, name)
			content, err := d.read(name)
			if err != nil {
				return err
			}
			files[month], sizes[month], total = append(files[month], name), sizes[month]+len(content), total+len(content)
		}
	}
	lastMonth := now.UTC().AddDate(0, 0, -now.UTC().Day()).Format(history.MonthLayout)
	for _, month := range slices.Sorted(maps.Keys(files)) {
		if total <= maxLinesBytes || month >= lastMonth {
			break
		}
		for _, name := range files[month] {
			d.files[name] = nil
		}
		total -= sizes[month]
	}
	return nil
}
