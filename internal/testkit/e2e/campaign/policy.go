package campaign

import (
	"encoding/json"
	"fmt"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/testkit/e2e/judge"
)

type policy struct {
	judge.Policy
	// extra is the line that stops merging.
	extra string
}

var (
	permitting = []policy{
		{Policy: judge.Policy{Merges: true, Automatic: []string{"patch", "minor"}}},
		{Policy: judge.Policy{Merges: true, Automatic: []string{"patch"}}},
		{Policy: judge.Policy{Merges: true, Automatic: []string{"digest"}}},
	}
	stopping = []policy{
		{judge.Policy{Automatic: []string{"patch", "minor"}}, "dry_run: true"},
		{judge.Policy{Automatic: []string{"patch", "minor"}}, "misspelt_key: true"},
	}
)

const policyText = `tool_approval:
  enabled: true
  rules:
    - name: edit-%d
      expr: request.kind == "self-merge" && request.update_type in %s
      action: auto-approve
merge:
  settle: 0s
releases:
  advisories: true
%s
`

// setPolicy names the rule anew each time, so that no edit brings an earlier policy and its approvals back.
func (c *campaign) setPolicy(repo *fixtures.Repo, p policy) {
	sizes, _ := json.Marshal(p.Automatic)
	text := fmt.Sprintf(policyText, c.edits.Add(1), sizes, p.extra)
	c.witness.note(func(e *judge.Evidence) { e.Policies[text] = p.Policy })
	repo.SetPolicy(text)
}
