package kustomize

import (
	"encoding/json"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/kyaml/resid"
)

// Kustomize ends a build by rewriting references to objects that it has
// renamed or moved. For that it reads only the names of the object referred
// to. So a part that may refer to another's objects is built again with stubs
// of them. A needless stub changes nothing, so any text counts as a reference.

var (
	// referable are the kinds that kustomize rewrites references to.
	referable = []string{
		"ClusterRole", "ConfigMap", "Deployment", "IngressClass", "PersistentVolume", "PersistentVolumeClaim", "PriorityClass", "ReplicaSet",
		"ReplicationController", "Role", "Secret", "Service", "ServiceAccount", "StatefulSet", "StorageClass", "ValidatingAdmissionPolicy",
	}
	// namespaceReferrers are the kinds whose references have a namespace beside the name.
	namespaceReferrers = []string{
		"ClusterRoleBinding", "MutatingWebhookConfiguration", "Node", "RoleBinding", "ValidatingWebhookConfiguration",
	}
)

// identity is a built object's names, read once.
type identity struct {
	resource           *resource.Resource
	part               *part
	id, original       resid.ResId
	earlier            []resid.ResId
	prefixes, suffixes []string
	// kinds is the API version and each kind that it has had. It is empty where no reference to it is rewritten.
	kinds string
}

func identify(p *part) []*identity {
	objects := make([]*identity, len(p.built.resources))
	for i, res := range p.built.resources {
		o := &identity{
			resource: res, part: p, id: res.CurId(), original: res.OrgId(), earlier: res.PrevIds(),
			prefixes: res.GetNamePrefixes(), suffixes: res.GetNameSuffixes(),
		}
		if slices.ContainsFunc(o.earlier, func(id resid.ResId) bool { return slices.Contains(referable, id.Kind) }) {
			o.kinds = o.id.ApiVersion() + " " + o.id.Kind
			for _, id := range o.earlier {
				o.kinds += " " + id.Kind
			}
		}
		objects[i] = o
	}
	return objects
}

// scoped is a text within the namespace that objects end up in.
type scoped struct{ text, namespace string }

const anyNamespace = "*"

// nameIndex finds the objects of all parts.
type nameIndex struct {
	byEarlierName       map[scoped][]*identity
	byOriginalNamespace map[scoped][]*identity
}

func (d *division) addStubs() error {
	index := nameIndex{map[scoped][]*identity{}, map[scoped][]*identity{}}
	total := 0
	for _, p := range d.parts {
		for _, o := range p.objects {
			index.add(o)
			total++
		}
	}
	comparisons := 0
	for _, p := range d.parts {
		stubs := index.stubsFor(p)
		for _, o := range stubs {
			text, err := o.stub()
			if err != nil {
				return err
			}
			p.stubs, p.stale = append(append(p.stubs, text...), "\n---\n"...), true
		}
		size := len(p.objects) + len(stubs)
		comparisons += size * size
		if size > partSize && comparisons > total*total {
			return errIndivisible // all refer to all, so the whole is quicker
		}
	}
	return d.buildStale(true)
}

func (x nameIndex) add(o *identity) {
	for _, namespace := range []string{o.id.EffectiveNamespace(), anyNamespace} {
		key := scoped{o.original.EffectiveNamespace(), namespace}
		// One of each will do, but kustomize can tell "" from "default".
		if known := x.byOriginalNamespace[key]; len(known) == 0 || len(known) == 1 && known[0].id.Namespace != o.id.Namespace {
			x.byOriginalNamespace[key] = append(known, o)
		}
		for _, id := range o.earlier {
			key := scoped{id.Name, namespace}
			if known := x.byEarlierName[key]; o.kinds != "" && (len(known) == 0 || known[len(known)-1] != o) {
				x.byEarlierName[key] = append(known, o)
			}
		}
	}
}

func (x nameIndex) stubsFor(p *part) (stubs []*identity) {
	local := map[string][]*identity{}
	for _, o := range p.objects {
		if o.kinds != "" {
			local[o.id.Name] = append(local[o.id.Name], o)
		}
	}
	seen := map[*identity]bool{}
	for _, referrer := range p.objects {
		for _, o := range x.candidates(referrer, mentions(referrer, local)) {
			if o.part != p && !seen[o] {
				seen[o], stubs = true, append(stubs, o)
			}
		}
	}
	return stubs
}

// mentions returns the texts that an object had before kustomize rewrote its references within its part, and more.
func mentions(referrer *identity, local map[string][]*identity) map[string]bool {
	texts := map[string]bool{}
	var note func(string)
	note = func(text string) {
		if texts[text] {
			return
		}
		texts[text] = true
		for _, o := range local[text] {
			note(o.original.EffectiveNamespace())
			for _, id := range o.earlier {
				note(id.Name)
			}
		}
	}
	var visit func(node *yaml.Node, top bool)
	visit = func(node *yaml.Node, top bool) {
		if node.Kind == yaml.ScalarNode {
			note(node.Value)
		}
		for i, child := range node.Content {
			if node.Kind != yaml.MappingNode || i%2 == 1 && (!top || node.Content[i-1].Value != "metadata") {
				visit(child, false)
			}
		}
	}
	visit(referrer.resource.YNode(), true)
	for key, value := range referrer.resource.GetAnnotations() {
		if !isHistory(key) {
			note(value)
		}
	}
	return texts
}

// candidates returns the objects that can bear on how the texts are rewritten.
func (x nameIndex) candidates(referrer *identity, texts map[string]bool) (found []*identity) {
	names := slices.Sorted(maps.Keys(texts))
	namespaces := []string{referrer.id.EffectiveNamespace(), resid.TotallyNotANamespace}
	if referrer.id.IsClusterScoped() {
		namespaces = []string{anyNamespace}
	} else if referrer.id.Kind == "RoleBinding" {
		namespaces = slices.Compact(slices.Sorted(slices.Values(append(namespaces, names...)))) // those of its subjects too
	}
	// Of the objects with another's prefix or suffix, kustomize asks only whether there is more than one.
	type class struct{ name, kinds, namespace, originalNamespace string }
	unrelated := map[class]int{}
	for i := 0; i < len(names); i++ {
		for _, namespace := range namespaces {
			for _, o := range x.byEarlierName[scoped{names[i], namespace}] {
				if !sameEnding(o.prefixes, referrer.prefixes) || !sameEnding(o.suffixes, referrer.suffixes) {
					c := class{names[i], o.kinds, o.id.Namespace, o.original.EffectiveNamespace()}
					if namespace == anyNamespace && !texts[o.id.EffectiveNamespace()] {
						c.namespace = anyNamespace
					}
					unrelated[c]++
					if unrelated[c] > 2 {
						continue
					}
				}
				// A reference that is rewritten for one kind may be rewritten again for the next.
				found = append(found, o)
				if !texts[o.id.Name] {
					texts[o.id.Name], names = true, append(names, o.id.Name)
				}
			}
		}
	}
	if len(found) > 0 && slices.Contains(namespaceReferrers, referrer.original.Kind) {
		found = append(found, x.witnesses(referrer, names, namespaces)...)
	}
	return found
}

// witnesses returns objects that started in the namespaces that a referrer mentions. Kustomize takes
// a reference's namespace for an original one if any object in reach had it, and else for a final one.
func (x nameIndex) witnesses(referrer *identity, texts, namespaces []string) (found []*identity) {
	for _, text := range texts {
		if slices.ContainsFunc(referrer.part.objects, func(o *identity) bool {
			return o.original.EffectiveNamespace() == text && (referrer.id.IsClusterScoped() || o.id.IsNsEquals(referrer.id))
		}) {
			continue
		}
		for _, namespace := range namespaces {
			found = append(found, x.byOriginalNamespace[scoped{text, namespace}]...)
		}
	}
	return found
}

// sameEnding is also true where either list is empty.
func sameEnding(a, b []string) bool {
	n := min(len(a), len(b))
	return slices.Equal(a[len(a)-n:], b[len(b)-n:])
}

// stub has the object's names and nothing else. As a local object, it is left out of the output.
func (o *identity) stub() ([]byte, error) {
	type metadata struct {
		Name        string            `json:"name"`
		Namespace   string            `json:"namespace,omitempty"`
		Annotations map[string]string `json:"annotations"`
	}
	annotations := o.resource.GetAnnotations(historyAnnotations...)
	annotations[konfig.IgnoredByKustomizeAnnotation] = "true"
	return json.Marshal(struct {
		APIVersion string   `json:"apiVersion"`
		Kind       string   `json:"kind"`
		Metadata   metadata `json:"metadata"`
	}{o.id.ApiVersion(), o.id.Kind, metadata{o.id.Name, o.id.Namespace, annotations}})
}
