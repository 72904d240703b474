package scan

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/change/diff"
	"github.com/approvebot/approvebot/internal/reason"
)

var builtIn = []string{".github/workflows/**", "**/{codeowners,owners,owners_aliases}", ".github/approvebot.{yml,yaml}"}

// usesLine captures all that comes before an action's ref.
var usesLine = lazy(`^( *(?:- +)?uses: +["']?(?:[\w.-]+/[\w./-]+@|docker://[\w./-]+[:@]))\w[\w./+:@-]*["']?(?:[ \t]+#[\t -~]*)?[ \t]*\r?$`)

// Protected reports whether a path is built in or matches one of the extra
// globs, in any letter case. An extra glob that names a directory covers what
// is in it, and a malformed one covers everything.
func Protected(file string, extra []string) bool {
	file = strings.ToLower(path.Clean("/" + file)[1:])
	return slices.ContainsFunc(builtIn, func(glob string) bool { return doublestar.MatchUnvalidated(glob, file) }) ||
		slices.ContainsFunc(extra, func(glob string) bool {
			glob = strings.ToLower(strings.Trim(strings.TrimPrefix(glob, "./"), "/"))
			return !doublestar.ValidatePattern(glob) || doublestar.MatchUnvalidated(glob, file) || doublestar.MatchUnvalidated(glob+"/**", file)
		})
}

func (r *report) paths(f diff.File, in Input) {
	if in.Bump != nil && !in.Bump.Owns(f) {
		r.add(reason.UnexpectedFile, f.Path, 0, "The bump changes a file that is not a manifest or lock file of its ecosystem. Review the change.")
	} else if in.Bump != nil && slices.Contains(strings.Split(in.Bump.Ecosystem, ","), bump.Actions) && movesOnlyRefs(f) {
		return
	}
	for _, file := range []string{f.Path, f.PreviousPath} {
		if file != "" && Protected(file, in.ProtectedPaths) {
			r.add(reason.ProtectedPath, file, 0, "The change touches a protected path. Review it.")
		}
	}
}

// movesOnlyRefs reports whether each changed line gives the same action, in the same place, a new ref.
func movesOnlyRefs(f diff.File) bool {
	if f.Status != "modified" || f.Patch == "" || !f.Whole() {
		return false
	}
	var awaited []string
	for line := range f.Lines() {
		if !line.Changed() {
			if line.Op != diff.Note && len(awaited) > 0 {
				return false
			}
			continue
		}
		m := usesLine.compiled().FindStringSubmatch(line.Text)
		switch {
		case m == nil:
			return false
		case line.Op == diff.Removed:
			awaited = append(awaited, m[1])
		case len(awaited) == 0 || awaited[0] != m[1]:
			return false
		default:
			awaited = awaited[1:]
		}
	}
	return len(awaited) == 0
}
