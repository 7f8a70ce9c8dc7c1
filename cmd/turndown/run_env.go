package main

import (
	"errors"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

// kubecostVariables set a flag that has no TURNDOWN_ variable set, as they did in Kubecost's controller.
var kubecostVariables = map[string][]string{
	"cluster-name":     {"CLUSTER_ID"},
	"log-level":        {"CC_LOG_LEVEL"},
	"system-namespace": {"TURNDOWN_NAMESPACE", "POD_NAMESPACE"},
	"cost-model-url":   {"CC_KUBESCALER_COST_MODEL_PATH"},
	"resize-all":       {"CC_KUBESCALER_DEFAULT_RESIZE_ALL"},
}

func variableFor(flag string) string {
	return "TURNDOWN_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// setFromEnvironment gives each flag that is not on the command line its variable's value.
func setFromEnvironment(flags *pflag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(flag *pflag.Flag) {
		// TURNDOWN_NAMESPACE is Kubecost's name for the controller's own namespace.
		if flag.Changed || flag.Name == "namespace" {
			return
		}
		variable := variableFor(flag.Name)
		// An empty value counts for text, where it can turn a feature off.
		value, set := os.LookupEnv(variable)
		set = set && (value != "" || flag.Value.Type() == "string")
		for _, fallback := range kubecostVariables[flag.Name] {
			if !set {
				variable, value = fallback, os.Getenv(fallback)
				set = value != ""
			}
		}
		if set {
			if err := flags.Set(flag.Name, value); err != nil {
				errs = append(errs, usagef("%s: %w", variable, err))
			}
		}
	})
	return errors.Join(errs...)
}
