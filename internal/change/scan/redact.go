package scan

import (
	"cmp"
	"slices"
	"strings"
)

const redacted = "[redacted]"

// credentials are redacted on sight, however unlike a real one they look: a
// needless redaction costs little. Each pattern's first group is the secret.
var credentials = []struct {
	// hints are lower-case, and one of them is in every match.
	hints []string
	pattern
}{
	{[]string{"ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"}, lazy(`((?:gh[pousr]_|github_pat_)\w{8,}(?:[.-][\w-]{8,})*)`)},
	{[]string{"private key"}, lazy(`(?s)(-----BEGIN[ A-Z0-9]*PRIVATE KEY[ A-Z]*-----.*?(?:-----END[ A-Z0-9]*-----|$))`)},
	{[]string{"://"}, urlPassword},
	{[]string{"authorization"}, lazy(`(?i)authorization\\?["']?[ \t]*[:=][ \t]*\\?["']?(?:(?:bearer|basic|token|negotiate|apikey)[ \t]+)?([^\r\n"'\\]+)`)},
	// Plain words are spared, as in the title "Support bearer tokens".
	{[]string{"bearer"}, lazy(`(?i)\bbearer[ \t]+([a-z]{20,}[\w.~+/=-]*|[a-z.-]*[\d_~+/=][\w.~+/=-]*)`)},
}

// Redact replaces each secret in a text with "[redacted]". A text that cannot
// be searched to its end is replaced whole.
func Redact(text string) (clean string) {
	defer func() {
		if recover() != nil {
			clean = redacted
		}
	}()
	hits, complete := (&search{budget: searchBudget}).find("", text)
	if !complete {
		return redacted
	}
	lower := strings.ToLower(text)
	for _, c := range credentials {
		if slices.ContainsFunc(c.hints, func(hint string) bool { return strings.Contains(lower, hint) }) {
			for _, m := range c.compiled().FindAllStringSubmatchIndex(text, -1) {
				hits = append(hits, hit{span: span{m[2], m[3]}})
			}
		}
	}
	if len(hits) == 0 {
		return text
	}
	slices.SortFunc(hits, func(a, b hit) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	done := 0
	for i, h := range hits {
		if i == 0 || h.start > done {
			out.WriteString(text[done:h.start])
			out.WriteString(redacted)
		}
		done = max(done, h.end)
	}
	return out.String() + text[done:]
}
