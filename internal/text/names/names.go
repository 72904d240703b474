// Package names compares the names that people type: it matches them against
// patterns and suggests the one that was probably meant.
package names

import (
	"path"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Match reports whether name fits the glob pattern, ignoring letter case.
// A star matches any text, slashes included. A malformed pattern matches nothing.
func Match(pattern, name string) bool {
	ok, err := path.Match(flatten(pattern), flatten(name))
	return ok && err == nil
}

// MatchAny reports whether name fits one of the patterns.
func MatchAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return Match(pattern, name) })
}

// ValidPattern reports whether Match can read the pattern.
func ValidPattern(pattern string) bool {
	_, err := path.Match(flatten(pattern), "")
	return pattern != "" && err == nil
}

// flatten hides slashes, which path.Match would not let a star cross.
func flatten(s string) string { return strings.ReplaceAll(strings.ToLower(s), "/", "\x00") }

// Contains reports whether list holds name, ignoring letter case.
func Contains(list []string, name string) bool {
	return slices.ContainsFunc(list, func(item string) bool { return strings.EqualFold(item, name) })
}

// Nearest returns the known name that typed is most likely a slip for, or "".
func Nearest(typed string, known []string) string {
	const longestSlip = 64
	if len(typed) > longestSlip {
		return ""
	}
	best, bestDistance := "", min(3, 1+len(typed)/4)+1
	for _, name := range known {
		if d := levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(name)); d < bestDistance {
			best, bestDistance = name, d
		}
	}
	return best
}

// Hint ends a message about an unknown name: with the nearest known one, or else with all of them.
func Hint(typed string, known []string) string {
	if name := Nearest(typed, known); name != "" {
		return `did you mean "` + name + `"?`
	}
	return "use one of: " + strings.Join(known, ", ")
}
