package decide

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestAWholeBackupWindowComesEveryWeek(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		start, length := rapid.IntRange(0, 1439).Draw(t, "start"), rapid.IntRange(30, 1439).Draw(t, "length")
		clock := func(minutes int) string { return fmt.Sprintf("%02d:%02d", minutes/60%24, minutes%60) }
		backup := ParseBackupWindow(clock(start) + "-" + clock(start+length))
		zone := time.FixedZone("", 3600*rapid.IntRange(-12, 14).Draw(t, "zone"))
		now := time.Unix(rapid.Int64Range(1.7e9, 2e9).Draw(t, "now"), 0).In(zone)

		next := backup.Next(now)
		begins := next.From.Add(time.Hour).UTC()
		if begins.Format("Mon 15:04") != "Wed "+clock(start) || next.Until.Sub(begins) != time.Duration(length)*time.Minute {
			t.Fatalf("%s gives %v", backup, next)
		}
		if left := next.Until.Sub(now); left <= 0 || left > fullWeek || backup.Next(next.Until).From.Sub(next.From) != fullWeek {
			t.Fatalf("at %s, %s gives %v", now, backup, next)
		}
		if ParseBackupWindow(backup.String()) != backup {
			t.Fatalf("%s does not read back", backup)
		}
	})
}
