package render

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Locate returns where a field, such as spec.windows[0].sleep, was written:
// in a patch if one set it, else in the object's own document. For a field
// that is absent it returns the place of the nearest parent.
func (o *Object) Locate(field string) Position {
	at, _ := o.written(field)
	return at
}

// UnquotedTime returns the field as written if YAML reads it as a timestamp, and "" if not.
func (o *Object) UnquotedTime(field string) string {
	if _, node := o.written(field); node != nil && node.ShortTag() == "!!timestamp" {
		return node.Value
	}
	return ""
}

func (o *Object) written(field string) (Position, *yaml.Node) {
	steps, value := walk(o.Object, field)
	if len(steps) == 0 {
		return o.Position, nil
	}
	// Kustomize does not say who set a field, but whoever did wrote its final value.
	for _, p := range o.patches {
		if line, node := p.find(steps, value); node != nil {
			return Position{p.file, line}, node
		}
	}
	if o.node == nil {
		return o.Position, nil
	}
	if line, node := find(o.node, o.Line, steps, value); node != nil {
		return Position{o.File, line}, node
	}
	line, node := o.Line, o.node
	for _, step := range steps {
		candidates := entries(node, step)
		if len(candidates) == 0 {
			break
		}
		line, node = candidates[0].line, candidates[0].node
	}
	return Position{o.File, line}, nil
}

// walk follows a field's path as far as the object has it. Keys may contain
// dots, so the object decides where each one ends.
func walk(value any, field string) (steps []string, reached any) {
	for field != "" {
		var step string
		var next any
		found := false
		take := func(name string, child any) {
			if _, ok := cutStep(field, name); ok && (!found || len(name) > len(step)) {
				step, next, found = name, child, true
			}
		}
		switch parent := value.(type) {
		case map[string]any:
			for name, child := range parent {
				take(name, child)
			}
		case []any:
			index, _, _ := strings.Cut(strings.TrimPrefix(field, "["), "]")
			if i, err := strconv.Atoi(index); err == nil && i >= 0 && i < len(parent) {
				take(index, parent[i])
			}
		}
		if !found {
			break
		}
		field, _ = cutStep(field, step)
		steps, value = append(steps, step), next
	}
	return steps, value
}

// cutStep takes name, .name or [name] from the start of a field's path.
func cutStep(field, name string) (rest string, ok bool) {
	if inner, bracketed := strings.CutPrefix(field, "["); bracketed {
		if rest, ok = strings.CutPrefix(inner, name); ok {
			return strings.CutPrefix(rest, "]")
		}
	}
	rest, ok = strings.CutPrefix(strings.TrimPrefix(field, "."), name)
	return rest, ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

type entry struct {
	line int
	node *yaml.Node
}

// entries lists what a step may lead to. Patches shift the items of a list, so
// after the item at the step's index come all the others.
func entries(node *yaml.Node, step string) []entry {
	if key, value := child(node, step); key != nil {
		return []entry{{key.Line, value}}
	}
	index, err := strconv.Atoi(step)
	if err != nil || node.Kind != yaml.SequenceNode {
		return nil
	}
	index = max(0, min(index, len(node.Content)))
	items := make([]entry, 0, len(node.Content))
	for _, item := range slices.Concat(node.Content[index:], node.Content[:index]) {
		items = append(items, entry{item.Line, unalias(item)})
	}
	return items
}

// find looks under node for the value at the end of steps.
func find(node *yaml.Node, line int, steps []string, value any) (int, *yaml.Node) {
	if len(steps) == 0 {
		if holds(node, value) {
			return line, node
		}
		return 0, nil
	}
	for _, e := range entries(node, steps[0]) {
		if line, found := find(e.node, e.line, steps[1:], value); found != nil {
			return line, found
		}
	}
	return 0, nil
}

func holds(node *yaml.Node, value any) bool {
	node = unalias(node)
	switch value := value.(type) {
	case map[string]any:
		for name, inner := range value {
			if _, written := child(node, name); written == nil || !holds(written, inner) {
				return false
			}
		}
		return node.Kind == yaml.MappingNode
	case []any:
		return node.Kind == yaml.SequenceNode && slices.EqualFunc(node.Content, value, holds)
	}
	if node.Kind != yaml.ScalarNode {
		return false
	}
	written, _ := scalarOf(node)
	return written == value || rewrittenTo(node, value)
}
