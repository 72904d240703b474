package config

import (
	"os"
	"testing"

	"github.com/approvebot/approvebot/internal/policy"
)

// Stored approvals are bound to these values, which the first release computed.
func TestAPolicyWithoutNewKeysKeepsItsRevision(t *testing.T) {
	everyKey, err := os.ReadFile("testdata/first-release-keys.yml")
	if err != nil {
		t.Fatal(err)
	}
	const floors = `floors: {role: admin, count: 3, allow_self: false, rules: [{name: sql, expr: 'request.file_path.endsWith(".sql")', action: deny}]}`
	for _, tc := range []struct{ policy, server, want string }{
		{"", "", "e4d83f2ed62805ea"},
		{string(everyKey), "", "df9f9aacf0d4bafb"},
		{string(everyKey), floors, "2b00eb48b176f3a2"},
		{`pull_requests: {queue_label: "", bots: []}`, "", "4144efda2a06b31d"},
	} {
		p, err := policy.Parse([]byte(tc.policy))
		if err != nil {
			t.Fatal(err)
		}
		if got := settings(6, tc.server).Effective("acme/shop", p).Desk.Revision; got != tc.want {
			t.Errorf("%.40q under %.20q: got %s, want %s", tc.policy, tc.server, got, tc.want)
		}
	}
}
