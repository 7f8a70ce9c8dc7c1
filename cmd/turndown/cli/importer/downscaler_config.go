package importer

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// The settings of a downscaler, named as their annotations are where they have one.
const (
	keyUptime          = "uptime"
	keyDowntime        = "downtime"
	keyUpPeriod        = "upscale-period"
	keyDownPeriod      = "downscale-period"
	keyForceUp         = "force-uptime"
	keyForceDown       = "force-downtime"
	keyExclude         = "exclude"
	keyExcludeUntil    = "exclude-until"
	keyReplicas        = "downtime-replicas"
	keyGracePeriod     = "grace-period"
	keyUpscaleExcluded = "upscale-excluded"

	keyZone              = "default-timezone"
	keyWeekframe         = "default-weekframe"
	keyNamespaces        = "namespace"
	keyExcludeNamespaces = "exclude-namespaces"
	keyExcludeNames      = "exclude-deployments"
	keyResources         = "include-resources"
	keyLabels            = "matching-labels"
	keyExplicitInclude   = "explicit-include"
	keyAdmission         = "admission-controller"
	keyDryRun            = "dry-run"
)

var (
	// Each of these is a flag, and in capitals a variable.
	commonSettings = []string{keyUptime, keyDowntime, keyUpPeriod, keyDownPeriod, keyZone, keyWeekframe, keyExcludeNamespaces, keyExcludeNames}
	// These are variables in Python only.
	pythonSettings = []string{keyReplicas, keyGracePeriod, keyResources, keyLabels, keyNamespaces, keyAdmission}
	goFlags        = []string{keyForceUp, keyForceDown, keyUpscaleExcluded, keyExplicitInclude}
	// These say how the old controller runs, not what sleeps.
	processFlags = []string{
		"interval", "debug", "once", "enable-events", "json-logs", "metrics", "leader-election", "qps", "burst",
		"max-retries-on-conflict", "api-server-timeout",
	}

	variableReference = regexp.MustCompile(`\$\(\w+\)`)
	downscalerImage   = regexp.MustCompile(`kube-?downscaler([:@]|$)`)
)

// A scope is the settings of one level: a workload, a Namespace, the flags or the variables.
type scope struct {
	origin   string
	settings map[string]string
}

// settingOf maps a flag's name, or a variable's, to its setting.
func settingOf(name string) string {
	name = strings.ReplaceAll(strings.ToLower(name), "_", "-")
	if name == "default-uptime" || name == "default-downtime" {
		return strings.TrimPrefix(name, "default-")
	}
	return name
}

// readController finds the downscaler among the Deployments, and reads its flags and variables.
func (d *downscaler) readController(ctx context.Context, deployments []*unstructured.Unstructured) (found bool, err error) {
	for _, obj := range deployments {
		deployment, err := convert[appsv1.Deployment](obj.Object)
		if err != nil {
			return false, fmt.Errorf("%s: %w", describe(obj), err)
		}
		for _, container := range deployment.Spec.Template.Spec.Containers {
			if !downscalerImage.MatchString(container.Image) {
				continue
			}
			if found {
				return false, fmt.Errorf("%s and %s both run a downscaler: import from files that have one of them", d.flags.origin, describe(obj))
			}
			found = true
			if strings.Contains(container.Image, "gokubedownscaler") == d.python {
				d.result.warn(describe(obj), "its image %s does not look like %s, and the two downscalers read times differently",
					container.Image, d.options.Tool)
			}
			environment, err := d.readEnvironment(ctx, obj, container)
			if err != nil {
				return false, err
			}
			d.flags = d.readFlags(describe(obj), slices.Concat(container.Command, container.Args), environment)
			d.variables = scope{describe(obj), map[string]string{}}
			for name, value := range environment {
				if d.readsVariable(name) {
					d.variables.settings[settingOf(name)] = value
				}
			}
		}
	}
	return found, nil
}

func (d *downscaler) readFlags(origin string, args []string, environment map[string]string) scope {
	flags := scope{origin, map[string]string{}}
	for i, arg := range args {
		if !strings.HasPrefix(arg, "-") || arg == "-m" { // python -m
			continue
		}
		name, value, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if !hasValue {
			value = "true"
			if i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") {
				value = args[i+1]
			}
		}
		switch key := settingOf(d.spellOut(name)); {
		case key == keyDryRun:
			if on, err := strconv.ParseBool(value); on || err != nil || !hasValue {
				d.disable(origin, "the flag --dry-run is not carried over, but with it nothing sleeps")
			}
		case slices.Contains(commonSettings, key), slices.Contains(pythonSettings, key), !d.python && slices.Contains(goFlags, key):
			flags.settings[key] = expand(value, environment)
		case !slices.Contains(processFlags, key):
			d.result.warn(origin, "the flag --%s is not carried over", name)
		}
	}
	return flags
}

// spellOut completes a flag's name, as Python does where just one flag starts with it.
func (d *downscaler) spellOut(name string) string {
	flags := slices.Concat(commonSettings, pythonSettings, processFlags, []string{"default-uptime", "default-downtime", keyDryRun})
	flags = slices.DeleteFunc(flags, func(flag string) bool {
		return !strings.HasPrefix(flag, name) || flag == keyUptime || flag == keyDowntime
	})
	if d.python && len(flags) == 1 {
		return flags[0]
	}
	return name
}

// expand fills in each $(NAME) that is set, as the kubelet does.
func expand(text string, environment map[string]string) string {
	return variableReference.ReplaceAllStringFunc(text, func(reference string) string {
		if value, ok := environment[strings.Trim(reference, "$()")]; ok {
			return value
		}
		return reference
	})
}

func (d *downscaler) readEnvironment(
	ctx context.Context, deployment *unstructured.Unstructured, container corev1.Container,
) (map[string]string, error) {
	origin := describe(deployment)
	environment := map[string]string{}
	for _, from := range container.EnvFrom {
		if from.ConfigMapRef == nil {
			d.result.warn(origin, "variables that come from a Secret were not read")
			continue
		}
		data, err := d.readConfigMap(ctx, deployment, from.ConfigMapRef.Name)
		if err != nil {
			return nil, err
		}
		for name, value := range data {
			environment[from.Prefix+name] = value
		}
	}
	for _, variable := range container.Env {
		switch from := variable.ValueFrom; {
		case from == nil:
			environment[variable.Name] = expand(variable.Value, environment)
		case from.ConfigMapKeyRef != nil:
			data, err := d.readConfigMap(ctx, deployment, from.ConfigMapKeyRef.Name)
			if err != nil {
				return nil, err
			}
			if value, ok := data[from.ConfigMapKeyRef.Key]; ok {
				environment[variable.Name] = value
			}
		case from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.namespace":
			environment[variable.Name] = deployment.GetNamespace()
		case d.readsVariable(variable.Name):
			d.result.warn(origin, "the variable %s was not read, as it comes from neither a value nor a ConfigMap", variable.Name)
		}
	}
	return environment, nil
}

func (d *downscaler) readsVariable(name string) bool {
	if name != strings.ToUpper(name) || name == "UPTIME" || name == "DOWNTIME" {
		return false
	}
	return slices.Contains(commonSettings, settingOf(name)) || d.python && slices.Contains(pythonSettings, settingOf(name))
}

func (d *downscaler) readConfigMap(ctx context.Context, deployment *unstructured.Unstructured, name string) (map[string]string, error) {
	obj, err := d.source.get(ctx, configMapKind, types.NamespacedName{Namespace: deployment.GetNamespace(), Name: name})
	if err != nil {
		return nil, err
	}
	if obj == nil {
		d.result.warn(describe(deployment), "its ConfigMap %s was not found, so any settings in it are missing", name)
		return nil, nil
	}
	data, _, err := unstructured.NestedNullCoercingStringMap(obj.Object, "data")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", describe(obj), err)
	}
	return data, nil
}

// global returns a setting of the controller. A flag beats a variable.
func (d *downscaler) global(key, fallback string) string {
	if value, ok := (scopes{d.flags, d.variables}).first(key).settings[key]; ok {
		return value
	}
	return fallback
}
