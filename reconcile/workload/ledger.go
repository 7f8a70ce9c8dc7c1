package workload

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/pause"
)

const (
	ledgerName    = "turndown-rules"
	ledgerKey     = "rules.json"
	ledgerVersion = 1
)

// ledger lists the fields that policies' rules may have changed, so that a
// sleeping object still wakes when its rule is gone.
type ledger struct {
	Version int           `json:"version"`
	Kinds   []ledgerEntry `json:"kinds"`
}

type ledgerEntry struct {
	Group string          `json:"group"`
	Kind  string          `json:"kind"`
	Paths []pause.Pointer `json:"paths"`
}

func (e ledgerEntry) groupKind() schema.GroupKind {
	return schema.GroupKind{Group: e.Group, Kind: e.Kind}
}

func ledgerOf(rules []*pause.Rule) ledger {
	l := ledger{Version: ledgerVersion}
	for _, rule := range rules {
		if paths := rule.Paths(); len(paths) > 0 && pause.Find(pause.Builtin(), rule.Kind) == nil {
			l.Kinds = append(l.Kinds, ledgerEntry{rule.Kind.Group, rule.Kind.Kind, paths})
		}
	}
	slices.SortFunc(l.Kinds, func(a, b ledgerEntry) int { return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind)) })
	return l
}

// extend adds the ledger's fields to rules, as retired ones, where keep says so.
func (l ledger) extend(rules []*pause.Rule, keep func(schema.GroupKind) bool) []*pause.Rule {
	rules = slices.Clone(rules)
	for _, entry := range l.Kinds {
		if !keep(entry.groupKind()) || pause.Find(pause.Builtin(), entry.groupKind()) != nil {
			continue
		}
		extended := &pause.Rule{Kind: entry.groupKind()}
		if current := pause.Find(rules, extended.Kind); current != nil {
			*extended = *current
			rules = slices.DeleteFunc(rules, func(rule *pause.Rule) bool { return rule == current })
		}
		inUse := extended.Paths()
		for _, path := range entry.Paths {
			if !slices.Contains(inUse, path) {
				extended.Retired = append(extended.Retired, path)
			}
		}
		rules = append(rules, extended)
	}
	return rules
}

func parseLedger(encoded string) (ledger, error) {
	var l ledger
	err := json.Unmarshal([]byte(encoded), &l)
	if l.Version > ledgerVersion {
		return ledger{}, fmt.Errorf("it has version %d, and this turndown reads up to %d", l.Version, ledgerVersion)
	}
	for _, entry := range l.Kinds {
		if index := slices.IndexFunc(entry.Paths, func(path pause.Pointer) bool { return !path.Settable() }); index >= 0 {
			return ledger{}, fmt.Errorf("no rule could have set %q", entry.Paths[index])
		}
	}
	return l, err
}

func readLedger(ctx context.Context, c client.Client, namespace string) (ledger, error) {
	stored := &corev1.ConfigMap{}
	if err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ledgerName}, stored); err != nil {
		return ledger{Version: ledgerVersion}, client.IgnoreNotFound(err)
	}
	l, err := parseLedger(stored.Data[ledgerKey])
	if err != nil {
		return ledger{}, fmt.Errorf("ConfigMap %s/%s: %w", namespace, ledgerName, err)
	}
	return l, nil
}

func writeLedger(ctx context.Context, c client.Client, namespace string, l ledger) error {
	stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: ledgerName, Labels: map[string]string{v1alpha1.RecordLabel: "rules"}}}
	if len(l.Kinds) == 0 {
		return client.IgnoreNotFound(c.Delete(ctx, stored))
	}
	encoded, err := json.Marshal(l)
	if err != nil {
		return err
	}
	stored.Data = map[string]string{ledgerKey: string(encoded)}
	if err := c.Update(ctx, stored); err == nil || client.IgnoreNotFound(err) != nil {
		return err
	}
	return c.Create(ctx, stored)
}
