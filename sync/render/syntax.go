package render

import (
	"bytes"
	"regexp"
	"sort"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

var parserPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

// syntaxError finds the line of the parser's error, and names its usual causes.
//
// The parser gives the line on which the enclosing block starts, or none. The
// mistake is on the last line of the shortest beginning that fails in the same way.
func syntaxError(err error, text []byte) *lineError {
	var ends []int
	end := 0
	for line := range bytes.Lines(text) {
		end += len(line)
		ends = append(ends, end)
	}
	cause := parserPrefix.ReplaceAllString(err.Error(), "")
	index := sort.Search(len(ends)-1, func(i int) bool {
		return !utf8.Valid(text[:ends[i]]) || firstSyntaxError(text[:ends[i]]).Error() == err.Error()
	})
	line := text[:ends[index]]
	if index > 0 {
		line = line[ends[index-1]:]
	}
	// A colon with a no-break space after it makes no key, and the parser trips over a later line.
	if at := bytes.Index(text[:ends[index]], []byte(":\u00a0")); at >= 0 {
		return &lineError{bytes.Count(text[:at], []byte("\n")) + 1, "invalid YAML: a no-break space follows the colon; use a plain one"}
	}
	return &lineError{index + 1, "invalid YAML: " + cause + syntaxHint(cause, string(line))}
}

// firstSyntaxError is io.EOF for valid YAML.
func firstSyntaxError(text []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		if err := decoder.Decode(&yaml.Node{}); err != nil {
			return err
		}
	}
}

func syntaxHint(cause, line string) string {
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	switch {
	case !utf8.ValidString(line) || strings.Contains(line, "\x00"):
		return ": save the file as UTF-8"
	case strings.Contains(indent, "\t"):
		return ": indent with spaces, not tabs"
	case strings.Contains(line, "\u00a0"):
		return ": the line has a no-break space; use a plain one"
	case strings.HasPrefix(line, "```"):
		return ": remove the Markdown fence"
	case strings.HasPrefix(line, "<<<<<<<"), strings.HasPrefix(line, "======="):
		return ": resolve the merge conflict"
	case strings.Contains(line, "*") && (strings.Contains(cause, "anchor") || strings.Contains(cause, "alphabetic")):
		return ": quote a value that starts with *"
	case strings.Contains(cause, "mapping values"):
		return `: check the indentation, and quote a value that contains ": "`
	case strings.Contains(cause, "expected key"), strings.Contains(cause, "'-' indicator"):
		return ": check the indentation"
	}
	return ""
}
