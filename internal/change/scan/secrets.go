package scan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/change/diff"
	"github.com/approvebot/approvebot/internal/reason"
)

const (
	// searchBudget bounds the bytes that one scan hands to regular expressions, and so its time.
	searchBudget = 4 << 20
	// nameReach is the furthest that an assignment's operator lies from the start of its keyword.
	nameReach = 64
	// lineReach bounds how much of a long line is read around a match to excuse it.
	lineReach = 512
)

var (
	// hashStart matches text that ends inside a package's checksum.
	hashStart   = lazy(`(?:\bsha\d+[-:=]|\bh1:|"(?:contentHash|sha512)": ")[A-Za-z0-9+/]*$`)
	urlPassword = lazy(`://[^\s/:@"']*:([^\s/"']+)@`)
)

// span is a range of bytes.
type span struct{ start, end int }

type hit struct {
	span
	rule string
}

// search finds secrets within a budget, which is negative once spent.
type search struct{ budget int }

func (r *report) secretsIn(f diff.File, s *search) {
	var added strings.Builder
	var numbers []int
	for line := range f.Lines() {
		if line.Op == diff.Added {
			added.WriteString(line.Text)
			added.WriteByte('\n')
			numbers = append(numbers, line.Number)
		}
	}
	r.secrets(s, f.Path, added.String(), func(i int) int { return numbers[i] })
	for _, rule := range rules().Rules {
		if rule.Regex.source == "" && f.Status != "removed" && rule.Path.compiled().MatchString(f.Path) {
			r.add(reason.SecretFound, f.Path, 0, "The file is of a kind that holds private keys (%s). Revoke them, and remove the file from the history.", rule.ID)
		}
	}
}

func (r *report) secrets(s *search, path, text string, number func(index int) int) {
	hits, complete := s.find(path, text)
	index, counted, last := 0, 0, -1
	for _, h := range hits {
		index += strings.Count(text[counted:h.start], "\n")
		counted = h.start
		if index != last {
			r.add(reason.SecretFound, path, number(index), "This looks like a secret (%s). Revoke it, and take it out.", h.rule)
		}
		last = index
	}
	if !complete {
		r.add(reason.DiffIncomplete, path, 0, "There is too much new text to search all of it for secrets. Review it, or split the change.")
	}
}

// find returns the secrets in order of position.
func (s *search) find(path, text string) (hits []hit, complete bool) {
	set := rules()
	locked := path != "" && bump.IsLockFile(path)
	// gitleaks skips these files altogether. Here, only rules that go by a name are skipped.
	generated := locked || path != "" && anyMatches(set.Allowlist.Paths, path)
	candidates := set.candidates(text, generated)
	complete = true
	// Rules that know a token by its shape go first: they are cheap, and name it better.
	for _, byName := range []bool{false, true} {
		for _, rule := range set.Rules {
			if len(candidates) == 0 || rule.byName != byName || rule.Path.source != "" && !rule.Path.compiled().MatchString(path) {
				continue
			}
			for _, within := range candidates[rule] {
				if s.budget -= within.end - within.start; s.budget < 0 {
					complete = false
					break
				}
				hits = append(hits, rule.find(set, path, text, within)...)
			}
		}
	}
	if locked {
		hits = append(hits, urlPasswords(text)...)
	}
	slices.SortStableFunc(hits, func(a, b hit) int { return cmp.Compare(a.start, b.start) })
	return hits, complete
}

// candidates lists, for each rule, the stretches of text that hold one of its keywords.
func (set *ruleSet) candidates(text string, skipByName bool) map[*rule][]span {
	var found map[*rule][]span
	for i := 0; i+1 < len(text); i++ {
		for _, k := range set.buckets[set.bucketOf[pair(text[i:])]] {
			if len(text)-i < len(k.word) || !strings.EqualFold(text[i:i+len(k.word)], k.word) {
				continue
			}
			if k.rule.byName && (skipByName || !strings.ContainsAny(text[i:min(i+nameReach, len(text))], "=>:|,")) {
				continue
			}
			spans := found[k.rule]
			last := len(spans) - 1
			if last >= 0 && i < spans[last].end {
				continue
			}
			if found == nil {
				found = map[*rule][]span{}
			}
			around := span{0, len(text)}
			if !k.rule.spansLines {
				around = statementAt(text, i)
			}
			found[k.rule] = append(spans, around)
		}
	}
	return found
}

// statementAt returns the line at an offset, and those after it while a value is still to come.
func statementAt(text string, at int) span {
	s := span{strings.LastIndexByte(text[:at], '\n') + 1, at}
	for line := range strings.Lines(text[at:]) {
		s.end += len(line)
		if trimmed := strings.TrimSpace(line); trimmed == "" || !strings.ContainsAny(trimmed[len(trimmed)-1:], "=:>") {
			break
		}
	}
	return s
}

func (r *rule) find(set *ruleSet, path, text string, within span) []hit {
	var hits []hit
	text = text[within.start:within.end]
	for _, m := range r.Regex.compiled().FindAllStringSubmatchIndex(text, -1) {
		at := span{m[0], m[1]}
		for group := max(r.SecretGroup, 1); 2*group < len(m); group++ {
			if m[2*group+1] > m[2*group] {
				at = span{m[2*group], m[2*group+1]}
				break
			}
		}
		secret, match := text[at.start:at.end], strings.Trim(text[m[0]:m[1]], "\n")
		before := text[max(at.start-lineReach, 0):at.start]
		before = before[strings.LastIndexByte(before, '\n')+1:]
		after, _, _ := strings.Cut(text[at.end:min(at.end+lineReach, len(text))], "\n")
		line := before + secret + after
		switch {
		case r.Entropy > 0 && entropy(secret) <= r.Entropy:
		case hashStart.compiled().MatchString(before):
		// This rule takes any commit hash near the word "sourcegraph" for a token.
		case r.ID == "sourcegraph-access-token" && !strings.HasPrefix(strings.ToLower(secret), "sgp_"):
		case set.Allowlist.allows("", secret, match, line):
		case slices.ContainsFunc(r.Allowlists, func(a allowlist) bool { return a.allows(path, secret, match, line) }):
		default:
			// Some rules capture only a telltale part of the secret.
			if !r.byName && !r.spansLines && len(secret) < len(match)/2 {
				at = span{m[0], m[0] + len(strings.TrimRight(text[m[0]:m[1]], "\n"))}
			}
			hits = append(hits, hit{span{within.start + at.start, within.start + at.end}, r.ID})
		}
	}
	return hits
}

// urlPasswords finds the credentials of a private registry, which package managers copy into lock files.
func urlPasswords(text string) []hit {
	var hits []hit
	for _, m := range urlPassword.compiled().FindAllStringSubmatchIndex(text, -1) {
		if !strings.ContainsAny(text[m[2]:m[2]+1], "${<*") {
			hits = append(hits, hit{span{m[2], m[3]}, "password in a URL"})
		}
	}
	return hits
}
