package sleeprule

import (
	"cmp"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// MaxBackups is how many schedules of backups are looked at for one cluster. To miss one can only keep it awake.
const MaxBackups = 16

var (
	fiveFields = cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)
	// withSeconds is CloudNativePG's form. Of five fields, the first is the second too.
	withSeconds = cron.NewParser(cron.Second | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.DowOptional | cron.Descriptor)
)

// parseBackups leaves out what takes no backup by day either.
func parseBackups(parser cron.Parser, lines []string) []cron.Schedule {
	var backups []cron.Schedule
	for _, line := range lines[:min(len(lines), MaxBackups)] {
		if strings.Contains(line, "TZ=") && !strings.Contains(line, " ") {
			continue // the parser panics on a zone alone
		}
		if backup, err := parser.Parse(line); err == nil && !backup.Next(time.Unix(0, 0).UTC()).IsZero() {
			backups = append(backups, backup)
		}
	}
	return backups
}

func (o *Object) readBackups(lines []string, annotations map[string]string) {
	if waived := MissedBackups.waivedIn(annotations); waived || len(lines) > 0 {
		o.Upkeep = &Upkeep{Backups: parseBackups(fiveFields, lines), MayMissBackups: waived}
	}
}

func zalandoBackups(spec content) []string {
	if spec.get("enableLogicalBackup").value() != "true" {
		return nil
	}
	const operatorDefault = "30 00 * * *"
	return []string{cmp.Or(spec.get("logicalBackupSchedule").text(), operatorDefault)}
}

func perconaBackups(kind schema.GroupKind, spec content) (lines []string) {
	backup := spec.get("backup")
	enabled := func(part content) bool { return part.get("enabled").value() == "true" }
	switch {
	case kind == perconaXtraDB, kind == perconaMySQL && enabled(backup):
		for entry := range backup.get("schedule").items() {
			lines = append(lines, entry.get("schedule").text())
		}
	case kind == perconaMongoDB && enabled(backup):
		for task := range backup.get("tasks").items() {
			if enabled(task) {
				lines = append(lines, task.get("schedule").text())
			}
		}
	case kind == perconaPostgres && spec.get("backups", "enabled").value() != "false":
		for repo := range spec.get("backups", "pgbackrest", "repos").items() {
			// The lesser kinds of backup build on the fuller ones.
			of := repo.get("schedules")
			if line := cmp.Or(of.get("full").text(), of.get("differential").text(), of.get("incremental").text()); line != "" {
				lines = append(lines, line)
			}
		}
	}
	return lines
}
