package engine

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/turndown-gitops/turndown/policies/sleeprule"
	"github.com/turndown-gitops/turndown/reconcile/kube/record"
)

const rulesConfigMap = "turndown-rules"

var rulesKind = record.Kind{Label: "rules", Version: 1}

// savedRules lists the fields that optional rules and policies' rules may have changed, so that a
// sleeping object still wakes when its rule is gone.
type savedRules struct {
	Version int         `json:"version"`
	Kinds   []savedRule `json:"kinds"`

	// object is nil if there is no ConfigMap.
	object *corev1.ConfigMap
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
	l := savedRules{Version: rulesKind.Version}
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
	err := rulesKind.Unmarshal([]byte(encoded), &l)
	for _, entry := range l.Kinds {
		if index := slices.IndexFunc(entry.Paths, func(path sleeprule.Pointer) bool { return !path.Settable() }); index >= 0 {
			return savedRules{}, fmt.Errorf("no rule could have set %q", entry.Paths[index])
		}
	}
	return l, err
}

func readRules(ctx context.Context, c client.Client, namespace string) (savedRules, error) {
	object, err := record.Get(ctx, c, client.ObjectKey{Namespace: namespace, Name: rulesConfigMap})
	if object == nil {
		return savedRules{}, err
	}
	l, err := parseRules(object.Data[rulesKind.Key()])
	if err != nil {
		return savedRules{}, fmt.Errorf("ConfigMap %s/%s: %w", namespace, rulesConfigMap, err)
	}
	l.object = object
	return l, nil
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
		if err := s.write(ctx, wanted); err != nil {
			s.stale = true
			return rules, err
		}
	}
	return rules, nil
}

func (s *ruleStore) write(ctx context.Context, wanted savedRules) (err error) {
	name := client.ObjectKey{Namespace: s.namespace, Name: rulesConfigMap}
	if len(wanted.Kinds) == 0 {
		err = rulesKind.Delete(ctx, s.client, s.stored.object)
	} else {
		wanted.object, err = rulesKind.Write(ctx, s.client, name, wanted, s.stored.object)
	}
	if apierrors.IsNotFound(err) { // someone has deleted the ConfigMap
		wanted.object, err = rulesKind.Write(ctx, s.client, name, wanted, nil)
	}
	if err == nil {
		s.stored = &wanted
	}
	return err
}

// has reports whether a rule is saved, or is built in and need not be.
func (s *ruleStore) has(rule *sleeprule.Rule) bool {
	wanted := toSave([]*sleeprule.Rule{rule}).Kinds
	isWanted := func(saved savedRule) bool { return reflect.DeepEqual(saved, wanted[0]) }
	return len(wanted) == 0 || s.stored != nil && slices.ContainsFunc(s.stored.Kinds, isWanted)
}
