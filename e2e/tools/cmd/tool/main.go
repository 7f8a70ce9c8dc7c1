// Command tool prints the path of each named program, and installs those that are missing.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/turndown-gitops/turndown/e2e/tools"
)

func main() {
	for _, name := range os.Args[1:] {
		path, err := tools.Find(context.Background(), tools.Program(name))
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		fmt.Println(path)
	}
}
