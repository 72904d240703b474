package scan

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	"github.com/zricethezav/gitleaks/v8/config"
)

// pattern is a regular expression that is compiled when first needed. Most never are.
type pattern struct {
	source   string
	compiled func() *regexp.Regexp
}

func lazy(source string) pattern {
	return pattern{source, sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })}
}

func (p *pattern) UnmarshalText(text []byte) error {
	*p = lazy(string(text))
	return nil
}

func anyMatches(patterns []pattern, text string) bool {
	return slices.ContainsFunc(patterns, func(p pattern) bool { return p.compiled().MatchString(text) })
}

// ruleSet is gitleaks' default configuration. Its detect package is not used,
// because it is far heavier to link and load: see docs/bumps.md.
type ruleSet struct {
	Title, MinVersion string
	Allowlist         allowlist
	Rules             []*rule

	// buckets holds the keywords by their first two bytes, through bucketOf.
	bucketOf [1 << 16]uint16
	buckets  [][]keyword
}

type rule struct {
	ID, Description string
	Regex, Path     pattern
	Entropy         float64
	SecretGroup     int
	Keywords        []string
	Allowlists      []allowlist

	// byName marks a rule that knows a secret only by the name it is assigned to.
	byName bool
	// spansLines marks a rule that must see more than its keyword's line.
	spansLines bool
}

type allowlist struct {
	Description, Condition, RegexTarget string
	Paths, Regexes                      []pattern
	Stopwords                           []string
}

type keyword struct {
	word string
	rule *rule
}

var rules = sync.OnceValue(loadRules)

func loadRules() *ruleSet {
	set := &ruleSet{buckets: make([][]keyword, 1)}
	// A newer gitleaks may bring a setting that is not applied here, which must not go unnoticed.
	if err := toml.NewDecoder(strings.NewReader(config.DefaultConfig)).DisallowUnknownFields().Decode(set); err != nil {
		panic(err)
	}
	for _, r := range set.Rules {
		r.byName = strings.HasPrefix(strings.TrimPrefix(r.Regex.source, "(?i)"), `[\w.-]{0,50}?`)
		r.spansLines = slices.Contains([]string{"private-key", "kubernetes-secret-yaml", "curl-auth-header", "curl-auth-user", "airtable-personnal-access-token"}, r.ID)
		for _, word := range r.Keywords {
			at := &set.bucketOf[pair(word)]
			if *at == 0 {
				*at = uint16(len(set.buckets))
				set.buckets = append(set.buckets, nil)
			}
			set.buckets[*at] = append(set.buckets[*at], keyword{word, r})
		}
	}
	return set
}

// pair folds the case of a text's first two bytes.
func pair(text string) uint16 { return uint16(text[0])<<8 | uint16(text[1]) | 0x2020 }

func (a allowlist) allows(path, secret, match, line string) bool {
	target := secret
	switch a.RegexTarget {
	case "match":
		target = match
	case "line":
		target = line
	}
	lower := strings.ToLower(secret)
	byContent := anyMatches(a.Regexes, target) || slices.ContainsFunc(a.Stopwords, func(word string) bool { return strings.Contains(lower, word) })
	byPath := path != "" && anyMatches(a.Paths, path)
	if a.Condition == "AND" {
		return byContent && byPath
	}
	return byContent || byPath
}

// entropy is Shannon's, in bits a byte.
func entropy(text string) float64 {
	var counts [256]int
	for i := range len(text) {
		counts[text[i]]++
	}
	bits := 0.0
	for _, n := range counts {
		if n > 0 {
			share := float64(n) / float64(len(text))
			bits -= share * math.Log2(share)
		}
	}
	return bits
}
