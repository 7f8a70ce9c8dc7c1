package draw

import (
	"regexp"
	"strings"

	"github.com/turndown-gitops/turndown/policies/text"
)

var (
	// markup is what Markdown, its tables, HTML or maths would act on.
	markup = regexp.MustCompile("[\\\\`*_{}\\[\\]<>|~&$#!%^]")
	// autolink is what a Git host turns into a link, a mention or an emoji even when it is escaped.
	autolink = regexp.MustCompile(`(?i)[@:#!][\w/+-]|www\.`)
	// blockStart is what opens a list, a rule or a GitLab quick action at the start of a line.
	blockStart = regexp.MustCompile(`^\d*[-+=/.)]`)
	clock      = regexp.MustCompile(`^:\d`)
)

// Markdown escapes text for a paragraph, a heading or a table cell, so that it
// shows as written and links to, or notifies, nobody.
func Markdown(s string) string {
	const wordJoiner = "\u2060" // invisible
	s = autolink.ReplaceAllStringFunc(strings.TrimSpace(text.Plain(s)), func(match string) string {
		if clock.MatchString(match) {
			return match
		}
		return match[:1] + wordJoiner + match[1:]
	})
	s = markup.ReplaceAllStringFunc(s, func(match string) string {
		switch match { // entities work inside HTML too, such as a <summary>
		case "<":
			return "&lt;"
		case ">":
			return "&gt;"
		case "&":
			return "&amp;"
		}
		return `\` + match
	})
	if start := blockStart.FindString(s); start != "" && (len(start) == 1 || strings.HasPrefix(s[len(start):]+" ", " ")) {
		s = start[:len(start)-1] + `\` + s[len(start)-1:]
	}
	return s
}
