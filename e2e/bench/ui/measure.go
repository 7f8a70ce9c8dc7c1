package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/e2e/harness"
)

type timings []time.Duration

// String gives the median and the range, in milliseconds.
func (t timings) String() string {
	sorted, last := slices.Sorted(slices.Values(t)), len(t)-1
	ms := func(d time.Duration) float64 { return d.Seconds() * 1000 }
	return fmt.Sprintf("%.1f (%.1f to %.1f)", ms(sorted[last/2]+sorted[(last+1)/2])/2, ms(sorted[0]), ms(sorted[last]))
}

// A reader is the nth user of a group.
type reader struct {
	group string
	n     int
}

func (b *bench) send(who reader, path, accept string) *http.Response {
	request, err := http.NewRequestWithContext(b.t.Context(), http.MethodGet, b.page.URL+path, nil)
	harness.Check(b.t, err)
	request.Header = http.Header{
		"Accept": {accept}, "X-Forwarded-User": {fmt.Sprint(who.group, "-", who.n)}, "X-Forwarded-Groups": {who.group},
	}
	response, err := http.DefaultClient.Do(request)
	harness.Check(b.t, err)
	return response
}

func (b *bench) get(who reader, path string) (status int, body string) {
	response := b.send(who, path, "*/*")
	defer func() { _ = response.Body.Close() }()
	all, err := io.ReadAll(response.Body)
	harness.Check(b.t, err)
	return response.StatusCode, string(all)
}

func (b *bench) awaitText(path, text string) {
	harness.Eventually(b.t, func() error {
		if _, body := b.get(reader{group: admins}, path); !strings.Contains(body, text) {
			return fmt.Errorf("%s has no %q", path, text)
		}
		return nil
	})
}

func (b *bench) timeGet(who reader, path string) (time.Duration, string) {
	started := time.Now()
	status, body := b.get(who, path)
	if status != http.StatusOK {
		b.t.Fatalf("%s answers %s with %d", path, who.group, status)
	}
	return time.Since(started), body
}

var staticFile = regexp.MustCompile(`/static/[^"]+`)

// measureServing returns a table. A page's weight takes in the files that it loads, none of them compressed.
func (b *bench) measureServing() string {
	table := "| Page | Reader | ms | kB |\n|---|---|---|---|\n"
	for _, group := range []string{admins, members} {
		var first timings
		for round := range b.rounds {
			took, _ := b.timeGet(reader{group, -1 - round}, "/")
			first = append(first, took)
		}
		table += fmt.Sprintf("| `/`, on a user's first visit | %s | %s | |\n", group, first)
		who := reader{group, -1}
		for _, path := range []string{
			"/", "/?q=1&state=asleep", "/namespaces/" + namespaceOf(0), "/schedules", "/schedules/" + scheduleName, "/savings",
		} {
			var all timings
			var body string
			for range b.rounds {
				var took time.Duration
				took, body = b.timeGet(who, path)
				all = append(all, took)
			}
			weight := len(body)
			for _, file := range slices.Compact(slices.Sorted(slices.Values(staticFile.FindAllString(body, -1)))) {
				_, content := b.timeGet(who, file)
				weight += len(content)
			}
			table += fmt.Sprintf("| `%s` | %s | %s | %.0f |\n", path, group, all, float64(weight)/1000)
		}
	}
	return table
}

// A sighting is the first time that a page showed a marker.
type sighting struct {
	marker string
	at     time.Time
}

// openPages all show the first namespace, so that one change concerns them all.
type openPages struct {
	all, ofNamespace int
	sightings        chan sighting
}

const markerPrefix = "marker-"

var marker = regexp.MustCompile(markerPrefix + `\w+`)

// openPages opens the list and the first namespace's page in turn, for admins and members alike.
func (b *bench) openPages(pages, users int) openPages {
	open := openPages{all: pages, sightings: make(chan sighting, 2*pages*b.rounds)}
	for i := range pages {
		path := "/"
		if i%2 == 1 {
			path = "/namespaces/" + namespaceOf(0)
			open.ofNamespace++
		}
		// The answer's header comes with the first screen.
		response := b.send(reader{[]string{admins, members}[i/2%2], i / 4 % users}, path, "text/event-stream")
		go open.follow(response.Body)
	}
	return open
}

func (o openPages) follow(stream io.ReadCloser) {
	defer func() { _ = stream.Close() }()
	lines, seen := bufio.NewScanner(stream), map[string]bool{}
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		if !bytes.Contains(lines.Bytes(), []byte(markerPrefix)) {
			continue
		}
		for _, found := range marker.FindAllString(lines.Text(), -1) {
			if !seen[found] {
				seen[found] = true
				o.sightings <- sighting{found, time.Now()}
			}
		}
	}
}

func (b *bench) measureChanges(open openPages) (holds, workloads timings) {
	for round := range b.rounds {
		hold := harness.Override(namespaceOf(0), "hold", v1alpha1.OverrideAsleep, harness.In(time.Hour))
		hold.Spec.By = fmt.Sprint(markerPrefix, "hold", round)
		holds = append(holds, b.timeChange(open, hold, hold.Spec.By, open.all))
		b.env.Delete(b.t, hold)
		name := fmt.Sprint(markerPrefix, "workload", round)
		workloads = append(workloads, b.timeChange(open, harness.Deployment(namespaceOf(0), name, 2), name, open.ofNamespace))
	}
	return holds, workloads
}

func (b *bench) timeChange(open openPages, created client.Object, marker string, pages int) time.Duration {
	harness.Pause(b.t, 2*time.Second) // lets the last change and its echoes pass
	started, patience := time.Now(), time.After(harness.Patience)
	b.env.Create(b.t, created)
	for {
		select {
		case seen := <-open.sightings:
			if seen.marker != marker {
				continue
			}
			if pages--; pages == 0 {
				return seen.at.Sub(started)
			}
		case <-patience:
			b.t.Fatalf("%d pages did not show %s; the page ends a stream after five minutes", pages, marker)
		}
	}
}

// countRequests returns two cells of a table: the page's access reviews, and its other requests by verb and resource.
func (b *bench) countRequests(during func()) string {
	started := time.Now()
	during()
	requests, err := b.env.Requests(started)
	harness.Check(b.t, err)
	reviews, others, kinds := 0, 0, map[string]int{}
	for _, r := range requests {
		switch {
		case r.User != harness.PageUser:
		case r.Resource == "subjectaccessreviews":
			reviews++
		default:
			others++
			kinds[fmt.Sprint(r.Verb, " ", r.Resource, " ", r.Code)]++
		}
	}
	return fmt.Sprintf("%d | %d %s", reviews, others, strings.TrimPrefix(fmt.Sprint(kinds), "map"))
}

// memory is in MiB. The rest of the page's resident size is pages of the binary.
func (b *bench) memory() float64 {
	process, err := procfs.NewProc(b.page.PID())
	harness.Check(b.t, err)
	status, err := process.NewStatus()
	harness.Check(b.t, err)
	return float64(status.RssAnon) / (1 << 20)
}
