package toolcall

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/change/scan"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/request/effect"
)

// maxListed bounds the findings about paths: one is enough to hold a call.
const maxListed = 20

// Scan looks for secrets, destructive commands, effects outside the checkout and writes to protected paths.
// The call is the one that Classify returned for args, and protected adds
// patterns to the built-in ones.
func Scan(call Call, args json.RawMessage, protected []string) desk.Scan {
	value, err := canonical(args)
	if err != nil {
		return desk.Scan{Findings: []desk.Finding{{
			Code: reason.ArgumentsInvalid, Deny: true,
			Message: "The arguments cannot be scanned. Send at most 256 KB of valid JSON.",
		}}}
	}
	var findings []desk.Finding
	text := plainText(value)
	secrets := scan.Secrets(text)
	if len(secrets) == 0 && !strings.Contains(text, call.Command) {
		// Some are known only by the words before them, which an argument vector keeps apart.
		secrets = scan.Secrets(call.Command)
	}
	for _, secret := range secrets {
		secret.Line = 0 // the line is of text that the caller never saw
		findings = append(findings, secret)
	}
	for _, danger := range call.Dangers {
		findings = append(findings, desk.Finding{Code: reason.DestructiveCommand, Message: "The call " + danger + "."})
	}
	for _, name := range call.Effects {
		e, _ := effect.Named(name)
		findings = append(findings, desk.Finding{Code: reason.OutsideEffect, Effect: name, Message: "The call " + e.Does + "."})
	}
	listed := 0
	for _, file := range call.Writes {
		if listed < maxListed && isProtected(file, protected) {
			listed++
			file = RedactText(file)
			findings = append(findings, desk.Finding{
				Code: reason.ProtectedPath, Path: file,
				Message: fmt.Sprintf("The call may write to %q, which is protected.", file),
			})
		}
	}
	if call.Opaque {
		findings = append(findings, desk.Finding{
			Code:    reason.CommandUnreadable,
			Message: "What the call would run cannot be told from its text.",
		})
	}
	return desk.Scan{Findings: findings}
}

// controlFile matches what decides which code runs later, or what an agent may do.
var controlFile = lazyRegexp(`(^|/)(\.github(/approvebot\.ya?ml|/workflows|/hooks(/.*)?|/copilot/settings[^/]*)?|\.git(/config|/hooks(/.*)?)?|\.gitconfig|` +
	`\.(bash|zsh)rc|\.(bash_|z)?profile|\.(claude|gemini)/settings[^/]*|\.codex/(hooks\.json|config\.toml)|\.mcp\.json)$|^/etc/`)

func isProtected(file string, extra []string) bool {
	parts := strings.Split(file, "/")
	for i, part := range parts {
		if segmentMatches(strings.ToLower(part), ".github", true) {
			parts[i] = ".github"
		}
	}
	if controlFile().MatchString(strings.ToLower(strings.Join(parts, "/"))) || isCredential(file, hasWildcard(file), contents) {
		return true
	}
	// The repository's root is not known, so any directory of the path may be it.
	const maxDepth = 32
	for i := max(len(parts)-maxDepth, 0); i < len(parts); i++ {
		if scan.Protected(strings.Join(parts[i:], "/"), extra) {
			return true
		}
	}
	return false
}
