package merge_test

import (
	"testing"

	"github.com/approvebot/approvebot/fixtures"
)

func TestARuleCanHoldABaseImageAndPermitANewerGo(t *testing.T) {
	w, repo := start(t, permitting(`request.updates.size() > 0 && request.updates.all(u, u.update_type in ["patch", "minor"] || u.name in ["go", "toolchain"])`)+
		`    - {name: images, action: operator-approve, priority: 10, expr: 'request.updates.exists(u, u.ecosystem == "docker" && u.name in ["python", "node"] && u.update_type != "patch")'}`)
	if rule := w.Asks(green(repo, fixtures.Bump{Ecosystem: "docker", Name: "python", From: "3.12.7-slim", To: "3.14.6-slim"})).Verdict.Rule; rule != "images" {
		t.Errorf("held by %q", rule)
	}
	repo.Push("main", fixtures.Change{Files: fixtures.Files{"go.mod": "go 1.21\nrequire example.com/a v1.0.0\n"}})
	w.Merges(green(repo, fixtures.Bump{
		Ecosystem: "gomod", Name: "example.com/a", From: "1.0.0", To: "1.0.1", Files: fixtures.Files{"go.mod": "go 1.22\ntoolchain go1.22.3\nrequire example.com/a v1.0.1\n"},
	}))
}
