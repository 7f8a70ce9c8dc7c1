package histories

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/turndown-gitops/turndown/e2e/harness"
	"github.com/turndown-gitops/turndown/e2e/tools"
)

// A Source is a cluster's history as one Prometheus has it.
type Source struct {
	*Cluster
	// Label is the value of the label cluster, if there is one.
	Label string
	// Pod names the namespace's pod. By default it is web-0.
	Pod func(namespace string) string
}

// Serve fills a real Prometheus with the histories up to a time, and returns its URL. Flags may change its default limits.
func Serve(t harness.T, until time.Time, sources []Source, flags ...string) string {
	t.Helper()
	dir := t.TempDir()
	file, err := os.Create(filepath.Join(dir, "samples"))
	harness.Check(t, err)
	out := bufio.NewWriter(file)
	for _, source := range sources {
		source.write(out, until)
	}
	fmt.Fprintln(out, "# EOF")
	harness.Check(t, out.Flush())
	harness.Check(t, file.Close())
	// promtool reads the whole file once for each block.
	harness.Command{Path: harness.Tool(t, tools.Promtool), Dir: dir}.
		Run(t, "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=2000h", "samples", "data").Want(t, 0)
	harness.WriteFiles(t, dir, harness.Files{"prometheus.yml": ""})
	address := harness.FreeAddress(t)
	flags = append(flags, "--web.listen-address="+address, "--storage.tsdb.retention.time=20y")
	harness.Command{Path: harness.Tool(t, tools.Prometheus), Dir: dir}.Start(t, flags...).AwaitURL(t, "http://"+address+"/-/ready")
	return "http://" + address
}

func (s Source) write(out io.Writer, until time.Time) {
	for _, n := range s.Namespaces {
		pod, cluster, container := "web-0", "", ""
		if s.Pod != nil {
			pod = s.Pod(n.Name)
		}
		if s.Label != "" {
			cluster = fmt.Sprintf(",cluster=%q", s.Label)
		}
		if n.containerLabel {
			container = `,container="web"`
		}
		counter := func(series string, rates []float64) {
			total := 0.0
			for i, rate := range rates[:min(len(rates), s.scrapeAt(until))] {
				if i == n.restart {
					total = 0
				}
				total += rate * Scrape.Seconds()
				if !s.down[i] {
					fmt.Fprintf(out, "%s %.3f %d\n", series, total, s.Start.Add(time.Duration(i+1)*Scrape).Unix())
				}
			}
		}
		counter(fmt.Sprintf("container_cpu_usage_seconds_total{namespace=%q,pod=%q%s%s}", n.Name, pod, container, cluster), n.Cores)
		counter(fmt.Sprintf(`container_network_transmit_bytes_total{namespace=%q,pod=%q,interface="eth0"%s}`, n.Name, pod, cluster), n.bytes)
		if n.counted {
			counter(fmt.Sprintf(`nginx_ingress_controller_requests{namespace="ingress",exported_namespace=%q%s}`, n.Name, cluster), n.requests)
		}
	}
}
