package github_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/ratelimit"
)

// answering returns a repository whose every query gets one answer. The simulator only lends its key.
func answering(t *testing.T, sim *fixtures.GitHub, answer string) github.Repo {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/graphql" {
			fmt.Fprint(w, `{"token": "token", "expires_at": "2999-01-01T00:00:00Z"}`)
			return
		}
		fmt.Fprint(w, answer)
	}))
	t.Cleanup(server.Close)
	settings := config.Settings{RESTURL: server.URL + "/", GraphQLURL: server.URL + "/graphql", AppID: 1, PrivateKey: []byte(sim.App().PrivateKey)}
	return github.New(settings, ratelimit.New(ratelimit.Config{})).In(stored.Repo{ID: 1, Installation: 1, Name: "acme/shop"})
}

// GitHub can answer with data and errors together, which the simulator's faults do not.
func TestAPartialAnswerPassesOnlyWhereTheErrorMeansAbsence(t *testing.T) {
	sim := fixtures.New(fixtures.Options{Fatalf: t.Fatalf})
	defer sim.Close()
	const ownPolicy = `{"yml": {"object": {"oid": "1", "text": ""}}}`
	for name, c := range map[string]struct {
		target, kind, path string
		readable           bool
	}{
		"no policy file":             {`{}`, "NOT_FOUND", `"repository","defaultBranchRef","target","yml"`, true},
		"no owner's repository":      {`{}`, "NOT_FOUND", `"shared"`, true},
		"unreadable policy":          {`{}`, "INTERNAL", `"repository","defaultBranchRef","target","yml"`, false},
		"unreadable owner's policy":  {`{}`, "INTERNAL", `"shared","defaultBranchRef"`, false},
		"the same, but it is unused": {ownPolicy, "INTERNAL", `"shared","defaultBranchRef"`, true},
		"unreadable labels":          {ownPolicy, "NOT_FOUND", `"repository","pullRequest","labels"`, false},
		"forbidden checks":           {ownPolicy, "FORBIDDEN", `"repository","pullRequest","statusCheckRollup"`, false},
		"forbidden rules":            {ownPolicy, "FORBIDDEN", `"repository","pullRequest","baseRef","rules"`, false},
	} {
		t.Run(name, func(t *testing.T) {
			repo := answering(t, sim, fmt.Sprintf(`{"data": {"repository": {"databaseId": 1, "nameWithOwner": "acme/shop", "defaultBranchRef": {"target": %s}, "pullRequest": {}}},
				"errors": [{"type": %q, "message": "no", "path": [%s]}]}`, c.target, c.kind, c.path))
			pull, err := repo.ReadPull(t.Context(), 1)
			if err == nil && pull.Policy.Path == "" {
				err = pull.SharedErr
			}
			if (err == nil) != c.readable {
				t.Errorf("got %v, want readable to be %t", err, c.readable)
			}
		})
	}
}
