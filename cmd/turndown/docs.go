package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

//go:generate go run . docs ../../docs/cli.md

const cliPageIntro = "# Command line\n\n" +
	"<!-- Written by `make generate` from the commands' help. Do not edit. -->\n\n" +
	"Commands exit 0 on success, 1 on findings or failure, and 2 on wrong usage. Linked or copied to `kubectl-turndown`\n" +
	"on the PATH, the binary also runs as `kubectl turndown`. `turndown completion --help` sets up a shell's completion.\n\n"

func newDocsCommand(*kubeFlags) *cobra.Command {
	return &cobra.Command{
		Use:    "docs FILE",
		Short:  "Write the command-line reference as Markdown",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return os.WriteFile(args[0], []byte(cliPage(cmd.Root())), 0o600)
		},
	}
}

func cliPage(root *cobra.Command) string {
	var index, sections strings.Builder
	for _, cmd := range documented(root) {
		path := cmd.CommandPath()
		fmt.Fprintf(&index, "| [`%s`](#%s) | %s |\n", path, strings.ReplaceAll(path, " ", "-"), tableCell(cmd.Short))
		fmt.Fprintf(&sections, "\n## %s\n\n```text\n%s\n\n%s\n```\n", path, cmd.UseLine(), strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short+".")))
		sections.WriteString(flagTable(cmd.NonInheritedFlags()))
		if cmd.HasExample() {
			fmt.Fprintf(&sections, "\n```sh\n%s\n```\n", strings.TrimSpace(strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n")))
		}
	}
	return cliPageIntro + "| Command | Job |\n|---|---|\n" + index.String() +
		"\nEvery command takes these flags:\n" + flagTable(root.PersistentFlags()) + sections.String()
}

func documented(parent *cobra.Command) []*cobra.Command {
	var all []*cobra.Command
	for _, cmd := range parent.Commands() {
		if cmd.IsAvailableCommand() && cmd.Name() != "completion" {
			all = append(append(all, cmd), documented(cmd)...)
		}
	}
	return all
}

func flagTable(flags *pflag.FlagSet) string {
	if !flags.HasAvailableFlags() {
		return ""
	}
	var table strings.Builder
	table.WriteString("\n| Flag | Default | Meaning |\n|---|---|---|\n")
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		argument, usage := pflag.UnquoteUsage(flag)
		name := strings.TrimSpace("--" + flag.Name + " " + argument)
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand + ", " + name
		}
		value := strings.Trim(flag.DefValue, "[]")
		if value != "" {
			value = "`" + value + "`"
		}
		fmt.Fprintf(&table, "| `%s` | %s | %s |\n", name, value, tableCell(usage))
	})
	return table.String()
}

var tableCell = strings.NewReplacer("|", `\|`, "\n", " ", "<", "&lt;", "*", `\*`).Replace
