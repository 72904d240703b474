package toolcall

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/internal/text/pathglob"
)

// agentSettings matches what decides what an agent may do, which no window opens.
var agentSettings = lazyRegexp(`(^|/)(\.git|\.claude|\.codex|\.gemini|\.github/hooks|\.github/copilot)(/|$)|(^|/)(\.mcp\.json|\.github(/approvebot\.ya?ml)?)$`)

// Within says whether a maintenance window with these paths and tests covers the call, which [Call.In] has completed.
// It covers an edit by a file tool of those paths alone, and one of those tests run from the checkout's root.
func (c Call) Within(paths, tests []string) bool {
	if c.Opaque || c.DirectPull || c.ReadsCredentials || len(c.Effects)+len(c.Dangers)+len(c.Denials)+len(c.pushes) > 0 {
		return false
	}
	if !c.edits {
		return c.atRoot && c.Command != "" && c.plain && slices.ContainsFunc(tests, func(test string) bool { return isTest(test, c.Command) })
	}
	return !slices.ContainsFunc(slices.Concat(c.Writes, c.Files), func(file string) bool {
		return !filepath.IsLocal(file) || strings.ContainsAny(file, "~:") || agentSettings().MatchString(strings.ToLower(file)) ||
			isCredential(file, false, contents) || !slices.ContainsFunc(paths, func(pattern string) bool {
			return pathglob.Covers(strings.TrimSuffix(strings.TrimPrefix(pattern, "./"), "/"), file)
		})
	})
}

// isTest compares a command with a test's. A * in the test stands for plain arguments, and never for more commands.
func isTest(test, command string) bool {
	if test == strings.TrimSpace(command) {
		return true
	}
	spaced := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	return !strings.ContainsAny(command, ";&|<>()`$\\\n\r") && matches(spaced(test), spaced(command))
}
