package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
)

const (
	rulesConfigMap = "turndown-rules"
	rulesKey       = "rules.json"
	rulesVersion   = 1
)

// savedRules lists the fields that optional rules and policies' rules may have changed, so that a
// sleeping object still wakes when its rule is gone.
type savedRules struct {
	Version int         `json:"version"`
	Kinds   []savedRule `json:"kinds"`

	// resourceVersion is that of the ConfigMap, or empty if there is none.
	resourceVersion string
}

type savedRule struct {
	Group string              `json:"group"`
	Kind  string              `json:"kind"`
	Paths []sleeprule.Pointer `json:"paths"`
}

func (e savedRule) groupKind() schema.GroupKind {
	return schema.GroupKind{Group: e.Group, Kind: e.Kind}
}

func toSave(rules []*sleeprule.Rule) savedRules {
	l := savedRules{Version: rulesVersion}
	for _, rule := range rules {
		if paths := rule.Paths(); len(paths) > 0 && sleeprule.Find(sleeprule.Builtin(), rule.Kind) == nil {
			l.Kinds = append(l.Kinds, savedRule{rule.Kind.Group, rule.Kind.Kind, paths})
		}
	}
	slices.SortFunc(l.Kinds, func(a, b savedRule) int { return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind)) })
	return l
}

// extend adds the saved fields to rules, as retired ones, where keep says so.
func (l savedRules) extend(rules []*sleeprule.Rule, keep func(schema.GroupKind) bool) []*sleeprule.Rule {
	rules = slices.Clone(rules)
	for _, entry := range l.Kinds {
		if !keep(entry.groupKind()) || sleeprule.Find(sleeprule.Builtin(), entry.groupKind()) != nil {
			continue
		}
		extended := &sleeprule.Rule{Kind: entry.groupKind()}
		var inUse []sleeprule.Pointer
		if current := sleeprule.Find(rules, extended.Kind); current != nil {
			*extended, inUse = *current, current.Paths()
			rules = slices.DeleteFunc(rules, func(rule *sleeprule.Rule) bool { return rule == current })
		} else if optional := sleeprule.Find(sleeprule.Optional(), extended.Kind); optional != nil {
			extended = optional.Dormant() // a wake may need more of it than its paths
		}
		for _, path := range entry.Paths {
			if !slices.Contains(inUse, path) {
				extended.Retired = append(extended.Retired, path)
			}
		}
		rules = append(rules, extended)
	}
	return rules
}

func parseRules(encoded string) (savedRules, error) {
	var l savedRules
	err := json.Unmarshal([]byte(encoded), &l)
	if l.Version > rulesVersion {
		return savedRules{}, fmt.Errorf("it has version %d, and this turndown reads up to %d", l.Version, rulesVersion)
	}
	for _, entry := range l.Kinds {
		if index := slices.IndexFunc(entry.Paths, func(path sleeprule.Pointer) bool { return !path.Settable() }); index >= 0 {
			return savedRules{}, fmt.Errorf("no rule could have set %q", entry.Paths[index])
		}
	}
	return l, err
}

func readRules(ctx context.Context, c client.Client, namespace string) (savedRules, error) {
	stored := &corev1.ConfigMap{}
	if err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: rulesConfigMap}, stored); err != nil {
		return savedRules{Version: rulesVersion}, client.IgnoreNotFound(err)
	}
	l, err := parseRules(stored.Data[rulesKey])
	if err != nil {
		return savedRules{}, fmt.Errorf("ConfigMap %s/%s: %w", namespace, rulesConfigMap, err)
	}
	l.resourceVersion = stored.ResourceVersion
	return l, nil
}

// writeRules returns the new resource version. It fails if the ConfigMap has changed since the one
// that is given: a request that comes late must not drop a rule that the next leader has saved.
func writeRules(ctx context.Context, c client.Client, namespace string, l savedRules, seen string) (string, error) {
	stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: rulesConfigMap, Labels: map[string]string{v1alpha1.RecordLabel: "rules"}}}
	if len(l.Kinds) == 0 {
		return "", client.IgnoreNotFound(c.Delete(ctx, stored, client.Preconditions{ResourceVersion: &seen}))
	}
	encoded, err := json.Marshal(l)
	if err != nil {
		return "", err
	}
	stored.Data = map[string]string{rulesKey: string(encoded)}
	if seen != "" {
		stored.ResourceVersion = seen
		if err := c.Update(ctx, stored); !apierrors.IsNotFound(err) {
			return stored.ResourceVersion, err
		}
		stored.ResourceVersion = ""
	}
	err = c.Create(ctx, stored)
	return stored.ResourceVersion, err
}

// Rules returns the given rules, and all others that sleeping objects may need: the
// optional ones, and those of deleted policies. With an error, it leaves out the last.
func Rules(ctx context.Context, c client.Client, systemNamespace string, rules []*sleeprule.Rule) ([]*sleeprule.Rule, error) {
	stored, err := readRules(ctx, c, systemNamespace)
	rules = stored.extend(rules, func(schema.GroupKind) bool { return true })
	for _, optional := range sleeprule.Optional() {
		if sleeprule.Find(rules, optional.Kind) == nil {
			rules = append(rules, optional.Dormant())
		}
	}
	return rules, err
}

// ruleStore keeps the saved rules in step with the policies.
type ruleStore struct {
	client    client.Client
	namespace string
	// readOnly leaves the saved rules to the controller.
	readOnly bool
	// stored is nil until it could be read.
	stored *savedRules
	// stale is true after a write that failed, as another may have written, or ours may have taken effect.
	stale bool
}

// save returns the rules to watch by: the given ones, and the retired fields that keep asks for.
func (s *ruleStore) save(ctx context.Context, rules []*sleeprule.Rule, keep func(schema.GroupKind) bool) ([]*sleeprule.Rule, error) {
	if s.readOnly {
		return rules, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if s.stored == nil || s.stale {
		stored, err := readRules(ctx, s.client, s.namespace)
		if err != nil {
			return cmp.Or(s.stored, &savedRules{}).extend(rules, keep), err
		}
		s.stored, s.stale = &stored, false
	}
	rules = s.stored.extend(rules, keep)
	if wanted := toSave(rules); !reflect.DeepEqual(wanted.Kinds, s.stored.Kinds) {
		version, err := writeRules(ctx, s.client, s.namespace, wanted, s.stored.resourceVersion)
		if s.stale = err != nil; s.stale {
			return rules, err
		}
		wanted.resourceVersion, s.stored = version, &wanted
	}
	return rules, nil
}

// has reports whether a rule is saved, or is built in and need not be.
func (s *ruleStore) has(rule *sleeprule.Rule) bool {
	wanted := toSave([]*sleeprule.Rule{rule}).Kinds
	return len(wanted) == 0 || s.stored != nil && slices.ContainsFunc(s.stored.Kinds, func(saved savedRule) bool { return reflect.DeepEqual(saved, wanted[0]) })
}
