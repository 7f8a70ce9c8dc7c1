package importer

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/turndown-gitops/turndown/policies/sleeprule"
)

const sleepOperation = "SLEEP"

// heldByKubeGreen lists what a SleepInfo has asleep: from its Secret where
// that can be read, and otherwise from its status.
func heldByKubeGreen(ctx context.Context, source Source, info *unstructured.Unstructured) ([]string, error) {
	found, err := source.get(ctx, secretKind, types.NamespacedName{Namespace: info.GetNamespace(), Name: "sleepinfo-" + info.GetName()})
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	if found == nil {
		if operation, _, _ := unstructured.NestedString(info.Object, "status", "operation"); operation == sleepOperation {
			return []string{"the workloads of " + describe(info)}, nil
		}
		return nil, nil
	}
	secret, err := convert[corev1.Secret](found.Object)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", describe(found), err)
	}
	if string(secretValue(secret, "operation-type")) != sleepOperation {
		return nil, nil
	}
	saved, err := savedByKubeGreen(secret)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", describe(found), err)
	}
	var held []string
	for kind, names := range saved {
		for _, name := range names {
			obj, err := source.get(ctx, kind, types.NamespacedName{Namespace: info.GetNamespace(), Name: name})
			_, isLive := source.(cluster)
			if gone := obj == nil && err == nil && isLive; !gone && !wokenByHand(obj) {
				held = append(held, kind.Kind+"/"+info.GetNamespace()+"/"+name)
			}
		}
	}
	slices.Sort(held)
	return slices.Compact(held), nil
}

func secretValue(secret *corev1.Secret, key string) []byte {
	if value, ok := secret.StringData[key]; ok {
		return []byte(value)
	}
	return secret.Data[key]
}

func savedByKubeGreen(secret *corev1.Secret) (map[schema.GroupKind][]string, error) {
	saved := map[schema.GroupKind][]string{}
	if value := secretValue(secret, "original-resource-info"); len(value) > 0 {
		var patches map[string]map[string]string
		if err := json.Unmarshal(value, &patches); err != nil {
			return nil, err
		}
		for kind, byName := range patches {
			saved[schema.ParseGroupKind(kind)] = slices.Collect(maps.Keys(byName))
		}
	}
	for key, kind := range map[string]schema.GroupKind{"deployment-replicas": deploymentKind, "cronjobs-info": sleeprule.CronJob} {
		var entries []struct{ Name string }
		if value := secretValue(secret, key); len(value) > 0 {
			if err := json.Unmarshal(value, &entries); err != nil {
				return nil, err
			}
		}
		for _, entry := range entries {
			saved[kind] = append(saved[kind], entry.Name)
		}
	}
	return saved, nil
}

// wokenByHand reports whether someone has taken a field back from kube-green.
// It is the only way out of a SleepInfo that has no wakeUpAt.
func wokenByHand(obj *unstructured.Unstructured) bool {
	if obj == nil || slices.ContainsFunc(obj.GetManagedFields(), isKubeGreens) {
		return false
	}
	replicas, _, _ := unstructured.NestedInt64(obj.Object, "spec", "replicas")
	suspended, hasSuspend, _ := unstructured.NestedBool(obj.Object, "spec", "suspend")
	return replicas > 0 || hasSuspend && !suspended
}

func isKubeGreens(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == KubeGreen }
