// Command prices writes turndown's table of prices, from the list prices in Karpenter's provider for AWS. `make prices` runs it.
package main

import (
	"encoding/json"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
)

// The file is read, and not imported, since its package needs the whole SDK for EC2.
const (
	module = "github.com/aws/karpenter-provider-aws@v1.14.1"
	file   = "pkg/providers/pricing/zz_generated.pricing_aws.go"
)

var (
	header = regexp.MustCompile(`generated at (\d{4}-\d\d-\d\d)T\S+ for (\S+)`)
	entry  = regexp.MustCompile(`"([a-z0-9-]+\.[a-z0-9-]+)": ([0-9.]+)`)
)

type table struct {
	Credit string             `json:"credit"`
	Region string             `json:"region"`
	Date   string             `json:"date"`
	Rates  rates              `json:"rates"`
	Types  map[string]float64 `json:"types"`
}

func main() {
	found, err := exec.Command("go", "mod", "download", "-json", module).Output()
	check(err)
	var download struct{ Dir string }
	check(json.Unmarshal(found, &download))
	source, err := os.ReadFile(filepath.Join(download.Dir, file))
	check(err)
	made := header.FindStringSubmatch(string(source))
	if made == nil {
		log.Fatalf("%s does not say when it was made", file)
	}
	t := table{Credit: "List prices as published in " + module + " (Apache-2.0)", Date: made[1], Region: made[2], Types: map[string]float64{}}
	for _, match := range entry.FindAllStringSubmatch(string(source), -1) {
		t.Types[match[1]], err = strconv.ParseFloat(match[2], 64)
		check(err)
	}
	t.Rates = fit(t.Types)
	out := json.NewEncoder(os.Stdout)
	out.SetIndent("", " ")
	check(out.Encode(t))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
