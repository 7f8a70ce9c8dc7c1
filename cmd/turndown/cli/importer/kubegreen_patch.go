package importer

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/turndown-gitops/turndown/api/v1alpha1"
	"github.com/turndown-gitops/turndown/policies/sleeprule"
)

type sleepInfoPatch struct {
	Target metav1.GroupKind `json:"target"`
	Patch  string           `json:"patch"`
}

// importPatch finds or adds the rule that does what a JSON patch does, and returns the size that it asks for.
func importPatch(kind schema.GroupKind, patch string, result *Result) (int32, error) {
	var operations []struct {
		Op    string               `json:"op"`
		Path  string               `json:"path"`
		Value apiextensionsv1.JSON `json:"value"`
	}
	if err := yaml.Unmarshal([]byte(patch), &operations); err != nil {
		return 0, err
	}
	set := map[string]apiextensionsv1.JSON{}
	builtin := sleeprule.Find(sleeprule.Builtin(), kind)
	for _, operation := range operations {
		if operation.Op != "add" && operation.Op != "replace" {
			return 0, fmt.Errorf("a rule can set a field, but has no %q", operation.Op)
		}
		if operation.Op == "replace" && (builtin == nil || strings.Contains(kind.Group, ".")) { // the server fills in the fields of its own kinds
			result.warn(kind.String(), "kube-green skips an object that has no %s to replace, and turndown sets it: "+
				"exclude any such object that must not sleep", operation.Path)
		}
		set[operation.Path] = operation.Value
	}
	if builtin != nil {
		return matchBuiltin(builtin, set)
	}
	return 0, result.addRule(v1alpha1.KindRule{Group: kind.Group, Kind: kind.Kind, Set: set})
}

func matchBuiltin(rule *sleeprule.Rule, set map[string]apiextensionsv1.JSON) (int32, error) {
	first := rule.Fields[0]
	value := string(set[string(first.Path)].Raw)
	if len(set) == 1 && len(rule.Fields) == 1 {
		if first.Mode == sleeprule.Fixed && value == string(first.Value) {
			return 0, nil
		}
		if size, err := strconv.ParseInt(strings.Trim(value, `"`), 10, 32); first.Mode != sleeprule.Fixed && err == nil {
			return int32(size), nil
		}
	}
	return 0, fmt.Errorf("the built-in rule sets %s instead; add the kind to workloads.kinds if that will do", first.Path)
}

func (r *Result) addRule(rule v1alpha1.KindRule) error {
	if _, errs := sleeprule.CompileRule(rule, field.NewPath("patch")); len(errs) > 0 {
		return errs.ToAggregate()
	}
	if len(r.Policies) == 0 {
		r.Policies = append(r.Policies, v1alpha1.TurndownPolicy{
			TypeMeta: typeMeta(v1alpha1.PolicyKind), ObjectMeta: metav1.ObjectMeta{Name: KubeGreen},
		})
	}
	rules := &r.Policies[0].Spec.Kinds
	for _, other := range *rules {
		if other.Group != rule.Group || other.Kind != rule.Kind {
			continue
		}
		if !reflect.DeepEqual(other.Set, rule.Set) {
			return errors.New("another SleepInfo patches this kind in another way, and a kind has one rule")
		}
		return nil
	}
	*rules = append(*rules, rule)
	r.warn(v1alpha1.PolicyKind+"/"+KubeGreen, "give the controller the rights to get, list, watch and patch %s.%s", rule.Kind, rule.Group)
	return nil
}
