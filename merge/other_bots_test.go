package merge_test

import (
	"testing"

	"github.com/approvebot/approvebot/fixtures"
)

func TestAListedReleaseBotIsJudgedByTheRules(t *testing.T) {
	w, repo := start(t, ruled(`    - {name: notes, expr: 'request.file_path == "CHANGELOG.md"', action: auto-approve}
pull_requests: {bots: ["release-please[bot]"]}`))
	const bot = "release-please[bot]"
	pr := repo.OpenPR(fixtures.Pull{Author: bot, Commits: []fixtures.Change{{Author: bot, Signature: fixtures.SignedByGitHub, Files: fixtures.Files{"CHANGELOG.md": "# 1.1.0\n"}}}})
	pr.PassCI()
	w.Merges(pr)
}
