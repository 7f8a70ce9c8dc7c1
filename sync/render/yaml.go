package render

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxAliasBytes = 16 << 20
	bytesPerValue = 64 // about what a value costs in memory, beside its text
	maxDepth      = 500
)

// file is a parsed YAML file, or YAML that is written inside one.
type file struct {
	name      string
	text      []byte
	documents []document // less the empty ones
	broken    bool
}

// document is one YAML document, both as written and as JSON would hold it.
type document struct {
	file  string
	node  *yaml.Node
	value any
}

func (d document) position() Position { return Position{d.file, d.node.Line} }

// lineError is a mistake at a line of the file that is being read.
type lineError struct {
	line    int
	message string
}

func (e *lineError) Error() string { return e.message }

func (r *renderer) parseFile(name string, content []byte) *file {
	if len(content) > MaxFileBytes {
		r.errorf(Position{File: name}, "%v", errTooLarge)
		return &file{name: name, broken: true}
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil {
		r.errorf(Position{File: name}, "%v", err)
		return &file{name: name, broken: true}
	}
	return r.parse(Position{name, 1}, text)
}

// parse reads YAML whose first line is at start, and reports what is wrong with it.
func (r *renderer) parse(start Position, text []byte) *file {
	f := &file{name: start.File, text: text}
	fail := func(err *lineError) {
		r.errorf(Position{f.name, err.line}, "%s", err.message)
		f.broken = true
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for r.ctx.Err() == nil {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			failure := syntaxError(err, text)
			failure.line += start.Line - 1
			fail(failure)
			break
		}
		node := root.Content[0]
		if start.Line > 1 {
			eachNode(node, func(n *yaml.Node) { n.Line += start.Line - 1 })
		}
		value, err := r.valueOf(node, 0, false)
		if err != nil {
			fail(err)
		} else if value != nil {
			f.documents = append(f.documents, document{f.name, node, value})
		}
	}
	return f
}

// eachNode visits what is written under node, without following aliases.
func eachNode(node *yaml.Node, visit func(*yaml.Node)) {
	visit(node)
	for _, child := range node.Content {
		eachNode(child, visit)
	}
}

// valueOf expands aliases, within the rendering's budget. Scalars are typed as
// kustomize types them, except that a date stays the text that was written.
func (r *renderer) valueOf(node *yaml.Node, depth int, aliased bool) (any, *lineError) {
	if depth > maxDepth {
		return nil, &lineError{node.Line, "the YAML is nested too deeply, or an anchor contains itself"}
	}
	if aliased {
		r.aliasBytes += bytesPerValue + len(node.Value)
		if r.aliasBytes > maxAliasBytes {
			r.stop()
			return nil, &lineError{node.Line, "YAML aliases expand to more than 16 MiB, the limit"}
		}
	}
	switch node.Kind {
	case yaml.AliasNode:
		return r.valueOf(node.Alias, depth+1, true)
	case yaml.MappingNode:
		return r.mappingOf(node, depth, aliased)
	case yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, child := range node.Content {
			var err *lineError
			if items[i], err = r.valueOf(child, depth+1, aliased); err != nil {
				return nil, err
			}
		}
		return items, nil
	default:
		return scalarOf(node)
	}
}

func (r *renderer) mappingOf(node *yaml.Node, depth int, aliased bool) (any, *lineError) {
	fields := make(map[string]any, len(node.Content)/2)
	var merged []any
	for i := 0; i < len(node.Content); i += 2 {
		key := node.Content[i]
		name, err := r.valueOf(key, depth+1, aliased)
		if err != nil {
			return nil, err
		}
		value, err := r.valueOf(node.Content[i+1], depth+1, aliased)
		if err != nil {
			return nil, err
		}
		text := fmt.Sprint(name)
		_, repeated := fields[text]
		switch list, isList := value.([]any); {
		case unalias(key).Kind != yaml.ScalarNode:
			return nil, &lineError{key.Line, "a key must be text: quote a value that starts with {{"}
		case isMergeKey(key) && isList:
			merged = append(merged, list...)
		case isMergeKey(key):
			merged = append(merged, value)
		case repeated:
			return nil, &lineError{key.Line, repeatedKey(node, text)}
		default:
			fields[text] = value
		}
	}
	for _, source := range merged {
		defaults, ok := source.(map[string]any)
		if !ok {
			return nil, &lineError{node.Line, "<< needs a mapping or a list of mappings"}
		}
		for name, value := range defaults {
			if _, set := fields[name]; !set {
				fields[name] = value
			}
		}
	}
	return fields, nil
}

func repeatedKey(mapping *yaml.Node, name string) string {
	message := fmt.Sprintf("%q is given twice", name)
	if first, _ := child(mapping, name); first != nil {
		message += fmt.Sprintf(", first on line %d", first.Line)
	}
	if name == "apiVersion" || name == "kind" {
		message += ": put --- between objects"
	}
	return message
}

func scalarOf(node *yaml.Node) (any, *lineError) {
	if tag := node.ShortTag(); tag == "!!str" || tag == "!!timestamp" {
		return node.Value, nil
	}
	var value any
	if err := node.Decode(&value); err != nil {
		return nil, &lineError{node.Line, strings.TrimPrefix(err.Error(), "yaml: ")}
	}
	switch number := value.(type) {
	case int:
		return int64(number), nil
	case uint64:
		return float64(number), nil
	case float64:
		if math.IsInf(number, 0) || math.IsNaN(number) {
			return nil, &lineError{node.Line, strconv.Quote(node.Value) + " is not a number that Kubernetes accepts"}
		}
		if number == math.Trunc(number) && math.Abs(number) < 1<<53 {
			return int64(number), nil
		}
	}
	return value, nil
}

func isMergeKey(key *yaml.Node) bool { return key.ShortTag() == "!!merge" }

func unalias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// child finds a mapping's entry, in the mappings merged into it too.
func child(node *yaml.Node, name string) (key, value *yaml.Node) {
	if node = unalias(node); node.Kind != yaml.MappingNode {
		return nil, nil
	}
	var merged []*yaml.Node
	for i := 0; i < len(node.Content); i += 2 {
		key, value := node.Content[i], unalias(node.Content[i+1])
		switch {
		case isMergeKey(key) && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case isMergeKey(key):
			merged = append(merged, value)
		case unalias(key).Value == name:
			return key, value
		}
	}
	for _, source := range merged {
		if key, value := child(source, name); key != nil {
			return key, value
		}
	}
	return nil, nil
}
