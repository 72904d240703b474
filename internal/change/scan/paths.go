package scan

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/change/diff"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/text/pathglob"
)

const workflows = ".github/workflows/**"

// alwaysProtected holds the built-in paths that no bump may change.
var alwaysProtected = []string{"**/{codeowners,owners,owners_aliases}", ".github/approvebot.{yml,yaml}"}

// Protected reports whether a path is built in or matches one of the extra
// globs, in any letter case. An extra glob that names a directory covers what
// is in it, and a malformed one covers everything.
func Protected(file string, extra []string) bool {
	return matchesAny(file, []string{workflows}, doublestar.MatchUnvalidated) || guarded(file, extra)
}

// guarded reports whether a path is protected for any other reason than being a workflow.
func guarded(file string, extra []string) bool {
	return matchesAny(file, alwaysProtected, doublestar.MatchUnvalidated) || matchesAny(file, extra, pathglob.Covers)
}

func matchesAny(file string, globs []string, matches func(glob, file string) bool) bool {
	file = strings.ToLower(path.Clean("/" + file)[1:])
	return slices.ContainsFunc(globs, func(glob string) bool {
		glob = strings.ToLower(cleanGlob(glob))
		return !doublestar.ValidatePattern(glob) || matches(glob, file)
	})
}

func cleanGlob(glob string) string { return strings.Trim(strings.TrimPrefix(glob, "./"), "/") }

// Settings are the policy's scan keys that bear on a pull request's files.
type Settings struct {
	// ProtectedPaths and BumpPaths are doublestar globs.
	ProtectedPaths, BumpPaths []string
	VersionSwaps              bool
}

// IsBumpPath reports whether BumpPaths covers a file, under both names of a rename.
func (s Settings) IsBumpPath(f diff.File) bool {
	covered := func(file string) bool {
		return slices.ContainsFunc(s.BumpPaths, func(glob string) bool { return pathglob.Covers(cleanGlob(glob), file) }) && !Protected(file, s.ProtectedPaths)
	}
	return covered(f.Path) && (f.PreviousPath == "" || covered(f.PreviousPath))
}

func (r *report) paths(f diff.File, in Input) {
	if b := in.Bump; b != nil {
		swapped := slices.Contains(b.Swapped, f.Path) && !guarded(f.Path, in.ProtectedPaths)
		movesRefs := slices.Contains(strings.Split(b.Ecosystem, ","), bump.Actions) && b.Owns(f) && bump.MovesOnlyRefs(f)
		if swapped || movesRefs || in.IsBumpPath(f) {
			return
		}
		if !b.Owns(f) {
			r.add(reason.UnexpectedFile, f.Path, 0, "The bump changes %.200q, which is not a manifest or lock file of its ecosystem. Review the change; scan.version_swaps or scan.bump_paths can permit such files.", Redact(f.Path))
		}
	}
	for _, file := range []string{f.Path, f.PreviousPath} {
		if file != "" && Protected(file, in.ProtectedPaths) {
			r.add(reason.ProtectedPath, file, 0, "The change touches a protected path. Review it.")
		}
	}
}
