package main

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// outputFlag is -o, limited to the formats that its command can write.
type outputFlag struct {
	format  string
	allowed []string
}

// addOutputFlag adds -o to cmd. The first format is the default.
func addOutputFlag(cmd *cobra.Command, formats ...string) *outputFlag {
	output := &outputFlag{format: formats[0], allowed: formats}
	cmd.Flags().VarP(output, "output", "o", "output format: "+strings.Join(formats, ", "))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)))
	return output
}

func (o *outputFlag) String() string { return o.format }
func (o *outputFlag) Type() string   { return "format" }

func (o *outputFlag) Set(format string) error {
	if !slices.Contains(o.allowed, format) {
		return fmt.Errorf("must be one of %s", strings.Join(o.allowed, ", "))
	}
	o.format = format
	return nil
}

func (o *outputFlag) isJSON() bool { return o.format == "json" }

// writeResult writes a result as JSON, or else with writeText.
func writeResult[T any](o *outputFlag, w io.Writer, result T, writeText func(io.Writer, T) error) error {
	if o.isJSON() {
		return writeJSON(w, result)
	}
	return writeText(w, result)
}

// writeEither writes a result as JSON, or else its summary.
func (o *outputFlag) writeEither(w io.Writer, result any, summary string) error {
	if o.isJSON() {
		return writeJSON(w, result)
	}
	_, err := fmt.Fprintln(w, summary)
	return err
}

func writeJSON(w io.Writer, result any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}
