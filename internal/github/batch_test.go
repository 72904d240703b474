package github_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/ratelimit"
)

func fullBatch(t *testing.T) (*fixtures.GitHub, *github.Client, []stored.Repo) {
	sim := fixtures.New(fixtures.Options{Fatalf: t.Fatalf})
	t.Cleanup(sim.Close)
	for i := range github.BatchSize {
		sim.Repo(fmt.Sprintf("acme/service-%02d", i))
	}
	client := github.New(config.Settings{RESTURL: sim.URL + "/api/v3/", GraphQLURL: sim.URL + "/api/graphql", AppID: sim.App().ID, PrivateKey: []byte(sim.App().PrivateKey)}, ratelimit.New(ratelimit.Config{}))
	repos, err := client.Repositories(t.Context(), sim.Installation("acme").ID())
	if err != nil {
		t.Fatal(err)
	}
	return sim, client, repos
}

// listing returns a function that lists a full batch of repositories, and counts the queries and the repositories left out.
func listing(t *testing.T) (*fixtures.GitHub, func() (queries, missing int)) {
	sim, client, repos := fullBatch(t)
	return sim, func() (int, int) {
		listings, queries, err := client.List(t.Context(), repos)
		if err != nil || len(listings) != len(repos) {
			t.Fatalf("%d listings: %v", len(listings), err)
		}
		return queries, len(repos) - len(slices.DeleteFunc(listings, func(l *github.Listing) bool { return l.Problem != "" }))
	}
}

func TestABatchSizeThatGitHubCannotAnswerIsNotAskedAgain(t *testing.T) {
	sim, list := listing(t)
	sim.SetQuirks(fixtures.Quirks{MaxRepositories: 10})
	for _, want := range []int{7, 4, 4} {
		if queries, missing := list(); queries != want || missing > 0 {
			t.Errorf("%d queries, want %d; %d repositories are missing", queries, want, missing)
		}
	}
}

func TestOneFailureOrOneBrokenRepositoryLeavesTheBatchSize(t *testing.T) {
	sim, list := listing(t)
	list()
	for missing, fault := range []fixtures.Fault{
		{Match: fixtures.Match{Route: fixtures.RouteGraphQL}, Status: 502, Times: 1},
		{Match: fixtures.Match{Body: "service-07"}, Status: 502},
	} {
		rule := sim.Fail(fault)
		list()
		if _, got := list(); got != missing {
			t.Errorf("%d repositories are missing, want %d", got, missing)
		}
		rule.Clear()
		if queries, _ := list(); queries != 1 {
			t.Errorf("after %+v a listing takes %d queries", fault.Match, queries)
		}
	}
}

func TestRepositoriesThatFailSideBySideHideNoOthers(t *testing.T) {
	sim, list := listing(t)
	for i := range 4 {
		sim.Fail(fixtures.Fault{Match: fixtures.Match{Body: fmt.Sprintf("service-%02d", i)}, Status: 502})
		if _, missing := list(); missing != i+1 {
			t.Errorf("%d repositories are missing, want %d", missing, i+1)
		}
	}
}

func TestAnOutageEndsAListingAfterAFewQueries(t *testing.T) {
	sim, client, repos := fullBatch(t)
	sim.Fail(fixtures.Fault{Match: fixtures.Match{Route: fixtures.RouteGraphQL}, Status: 502})
	if _, queries, err := client.List(t.Context(), repos); err == nil || queries != 6 {
		t.Errorf("%d queries, want 6; the error is %v", queries, err)
	}
}

func TestALoneRepositoryHasAProblemOnceItFailsTwice(t *testing.T) {
	sim, client, repos := fullBatch(t)
	for _, times := range []int{1, 2} {
		sim.Fail(fixtures.Fault{Match: fixtures.Match{Body: "service-"}, Status: 502, Times: times})
		listings, _, err := client.List(t.Context(), repos[:1])
		if err != nil {
			t.Fatal(err)
		}
		if problem := listings[0].Problem; (problem != "") != (times == 2) {
			t.Errorf("after %d failures its problem is %q", times, problem)
		}
	}
}

func TestAPolicyThatFailsUnderA200IsAnErrorUnlessItIsRefused(t *testing.T) {
	sim := fixtures.New(fixtures.Options{Fatalf: t.Fatalf})
	defer sim.Close()
	for kind, fails := range map[string]bool{"INTERNAL": true, "RESOURCE_LIMITS_EXCEEDED": true, "FORBIDDEN": false, "NOT_FOUND": false} {
		repo := answering(t, sim, `{"data": {"r0": null}, "errors": [{"type": "`+kind+`", "path": ["r0"]}]}`)
		if file, err := repo.ReadPolicy(t.Context()); file != nil || (err != nil) != fails {
			t.Errorf("%s gives %+v, with the error %v", kind, file, err)
		}
	}
}

func TestAListingSaysWhyItFailedAndDoesWithoutTheRules(t *testing.T) {
	sim := fixtures.New(fixtures.Options{Fatalf: t.Fatalf})
	defer sim.Close()
	for want, answer := range map[string]string{
		"":                         `{"data": {"r0": {"databaseId": 1}}, "errors": [{"type": "FORBIDDEN", "message": "No", "path": ["r0", "protected", "rules"]}]}`,
		"No (at pullRequests)":     `{"data": {"r0": {"databaseId": 1}}, "errors": [{"type": "FORBIDDEN", "message": "No", "path": ["r0", "pullRequests"]}]}`,
		github.ErrGone.Error():     `{"data": {"r0": null}, "errors": [{"type": "NOT_FOUND", "path": ["r0"]}]}`,
		"not show this to the App": `{"data": {"r0": {"databaseId": 2}}}`,
	} {
		repo := answering(t, sim, answer)
		listings, _, err := repo.List(t.Context(), []stored.Repo{repo.Repo})
		if err != nil {
			t.Fatal(err)
		}
		if got := listings[0].Problem; !strings.HasSuffix(got, want) || (got == "") != (want == "") {
			t.Errorf("the problem is %q, want %q", got, want)
		}
	}
}
