// Package text makes messages for people.
package text

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// maxTypo bounds the work spent on a word that cannot be a typo.
const maxTypo = 100

// Suggest returns ": did you mean X?" for the candidate nearest to word, or
// nothing if none is near.
func Suggest(word string, candidates []string) string {
	if len(word) > maxTypo {
		return ""
	}
	best, bestDistance := "", 2+len(word)/6
	for _, candidate := range candidates {
		if apart := utf8.RuneCountInString(word) - utf8.RuneCountInString(candidate); max(apart, -apart) >= bestDistance {
			continue
		}
		if distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(candidate)); distance < bestDistance {
			best, bestDistance = candidate, distance
		}
	}
	if best == "" {
		return ""
	}
	return ": did you mean " + best + "?"
}

// Plain replaces control characters and noncharacters with spaces, and invalid
// UTF-8 with U+FFFD, so that users' text stays on its line and cannot steer a terminal.
func Plain(s string) string {
	return strings.Map(func(r rune) rune {
		if r >= ' ' && r <= '~' || r >= 0xa0 && r < 0x600 { // the commonest, which need no search
			return r
		}
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp, unicode.Noncharacter_Code_Point) {
			return ' '
		}
		return r
	}, s)
}

// EscapeJSON escapes the characters that JSON allows as they are but YAML
// refuses, or that some readers take for the end of a line. The value stays the same.
func EscapeJSON(encoded []byte) []byte {
	return unsafeInJSON.ReplaceAllFunc(encoded, func(character []byte) []byte {
		r, _ := utf8.DecodeRune(character)
		return fmt.Appendf(nil, `\u%04x`, r)
	})
}

var unsafeInJSON = regexp.MustCompile(`[\x{7f}-\x{9f}\x{2028}\x{2029}\x{feff}\x{fffe}\x{ffff}]`)

// Cut shortens s to at most limit characters.
func Cut(s string, limit int) string {
	count, end := 0, 0
	for i := range s {
		if count++; count == limit {
			end = i
		} else if count > limit {
			return s[:end] + "…"
		}
	}
	return s
}

// Some names the first few of a list that may be thousands long.
func Some(names []string) string {
	const shown = 5
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
