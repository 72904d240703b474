// Package pathglob matches files against the globs of a policy.
package pathglob

import "github.com/bmatcuk/doublestar/v4"

// Covers reports whether a doublestar glob matches a file, or a folder that holds it. A malformed glob covers nothing.
func Covers(glob, file string) bool {
	return doublestar.ValidatePattern(glob) && (doublestar.MatchUnvalidated(glob, file) || doublestar.MatchUnvalidated(glob+"/**", file))
}
