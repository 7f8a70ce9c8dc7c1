package calls

import (
	"iter"
	"strings"
)

// unescape undoes what JSON and query strings do to the characters around a host.
var unescape = strings.NewReplacer(`\/`, "/", `\n`, "\n", `\t`, " ", "%2F", "/", "%2f", "/", "%3A", ":", "%3a", ":", "%40", "@")

// hostsIn yields the words that could be hosts. It passes over comments, the parts of paths, mail addresses and the keys of settings.
func hostsIn(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for line := range strings.Lines(unescape.Replace(text)) {
			line, _, _ = strings.Cut(strings.TrimSpace(line), " # ")
			if strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";") || strings.HasPrefix(line, "// ") {
				continue
			}
			for end := 0; end < len(line); end++ {
				from := end
				for end < len(line) && inWord(line[end]) {
					end++
				}
				before, after := line[:from], line[end:]
				isPath := strings.HasSuffix(before, "/") && !strings.HasSuffix(before, "//")
				isKey := strings.HasPrefix(after, "=") || strings.HasPrefix(after, " =") || strings.HasPrefix(after, ": ")
				if isKey && isProxyBypass(line[from:end]) {
					_, rest, _ := strings.Cut(strings.TrimLeft(after, " =:"), " ")
					end = len(line) - len(rest) - 1
					continue
				}
				// A shell's default, as in ${DB:-postgres.shared}, starts with a dash.
				if host := strings.Trim(line[from:end], ".-"); host != "" && !isPath && !isKey && !isMail(before, after) && !yield(host) {
					return
				}
			}
		}
	}
}

// isMail tells ops@HOST from a login, which has a scheme, a password, a port or a path.
func isMail(before, after string) bool {
	user, hasUser := strings.CutSuffix(before, "@")
	for user != "" && hasUser && inWord(user[len(user)-1]) {
		user = user[:len(user)-1]
	}
	startsPlainly := user == "" || strings.ContainsAny(user[len(user)-1:], ` =,<"'`)
	return hasUser && startsPlainly && !strings.HasPrefix(after, ":") && !strings.HasPrefix(after, "/")
}

// isProxyBypass is true for the name of a setting that lists hosts whether or not they are called.
func isProxyBypass(name string) bool {
	return strings.EqualFold(name, "no_proxy") || strings.HasSuffix(name, ".nonProxyHosts")
}

func inWord(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '-' || c == '.' || c == '_'
}
