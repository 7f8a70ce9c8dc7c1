package importer

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"

	"github.com/turndown-gitops/turndown/policies/target"
)

const (
	// maxGlobs bounds what one regular expression may become.
	maxGlobs = 64
	// These stand for ^ and $ while globs are put together. No name holds them.
	startMark, endMark = "<", ">"

	letters = "abcdefghijklmnopqrstuvwxyz"
	digits  = "0123456789"
)

var stars = regexp.MustCompile(`\*+`)

// patterns are regular expressions, of which any one may match.
type patterns []*regexp.Regexp

func (p patterns) match(text string) bool {
	return slices.ContainsFunc(p, func(pattern *regexp.Regexp) bool { return pattern.MatchString(text) })
}

// A globber turns a regular expression into globs that match every name that
// it does. They are used to exclude, so in doubt they match more.
type globber struct {
	// punctuation is what a name may hold besides letters and digits.
	punctuation string
	// widened is set once the globs match more than the expression.
	widened bool
}

func (g *globber) globs(pattern *regexp.Regexp) target.Globs {
	tree, _ := syntax.Parse(pattern.String(), syntax.Perl) // it has been compiled
	var globs target.Globs
	for _, glob := range g.expand(tree.Simplify()) {
		glob = "*" + glob + "*"
		var cut string
		if i := strings.LastIndex(glob, startMark); i >= 0 {
			cut, glob = glob[:i], glob[i+1:]
		}
		glob, after, _ := strings.Cut(glob, endMark)
		// Anything else beyond an anchor makes this branch match no name.
		if glob != "" && strings.Trim(cut+after, "*"+startMark+endMark) == "" {
			globs = append(globs, stars.ReplaceAllString(glob, "*"))
		}
	}
	return globs
}

func (g *globber) expand(tree *syntax.Regexp) []string {
	var globs []string
	switch tree.Op {
	case syntax.OpNoMatch:
	case syntax.OpEmptyMatch:
		globs = []string{""}
	case syntax.OpBeginText, syntax.OpBeginLine:
		globs = []string{startMark}
	case syntax.OpEndText, syntax.OpEndLine:
		globs = []string{endMark}
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		globs = []string{"?"}
	case syntax.OpLiteral:
		text := string(tree.Rune)
		if tree.Flags&syntax.FoldCase != 0 {
			text = strings.Map(unicode.ToLower, text)
		}
		if strings.Trim(text, letters+digits+g.punctuation) == "" {
			globs = []string{text}
		}
	case syntax.OpCharClass:
		globs = g.class(tree.Rune)
	case syntax.OpCapture:
		globs = g.expand(tree.Sub[0])
	case syntax.OpQuest:
		globs = append(g.expand(tree.Sub[0]), "")
	case syntax.OpStar, syntax.OpPlus:
		once := g.expand(tree.Sub[0])
		g.widened = g.widened || !slices.Equal(once, []string{"?"})
		globs = []string{"*"}
		if tree.Op == syntax.OpPlus {
			globs = joined(once, globs)
		}
	case syntax.OpAlternate:
		for _, branch := range tree.Sub {
			globs = append(globs, g.expand(branch)...)
		}
	case syntax.OpConcat:
		globs = []string{""}
		for _, part := range tree.Sub {
			next := g.expand(part)
			if len(globs)*len(next) > maxGlobs && len(globs) > 1 {
				g.widened, next = true, []string{"*"}
			}
			globs = joined(globs, next)
		}
	default: // a word boundary
		g.widened, globs = true, []string{""}
	}
	return globs
}

// class takes pairs of a first and a last rune.
func (g *globber) class(ranges []rune) []string {
	var set string
	var globs []string
	for pair := range slices.Chunk(ranges, 2) {
		for _, run := range []string{digits, letters} {
			if first, last := max(pair[0], rune(run[0])), min(pair[1], rune(run[len(run)-1])); first <= last {
				set += string(first) + "-" + string(last)
			}
		}
		for _, mark := range g.punctuation {
			if pair[0] <= mark && mark <= pair[1] {
				globs = append(globs, string(mark))
			}
		}
	}
	switch {
	case set == "0-9a-z" && len(globs) == len(g.punctuation):
		return []string{"?"}
	case set != "":
		return append(globs, "["+set+"]")
	}
	return globs
}

func joined(heads, tails []string) []string {
	var all []string
	for _, head := range heads {
		for _, tail := range tails {
			all = append(all, head+tail)
		}
	}
	return all
}
