package policy

import (
	"testing"

	"github.com/approvebot/approvebot/desk"
)

func TestAPolicysTestsKeepATrustedAccountToItsPaths(t *testing.T) {
	p := parsed(t, `tool_approval: {enabled: true}
pull_requests: {trusted: [{login: release-user, paths: [CHANGELOG.md]}]}
tests:
  - {request: {kind: self-merge, author: release-user, files: [CHANGELOG.md]}, expect: auto-approve}
  - {request: {kind: self-merge, author: Release-User, files: [CHANGELOG.md, main.go]}, expect: operator-approve}
`)
	for _, result := range p.RunTests(desk.Desk{Level: 6}) {
		if !result.Passed {
			t.Errorf("%s: %s", result.Name, result.Detail)
		}
	}
}
