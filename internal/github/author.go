package github

import (
	"context"
	"net/http"
	"net/url"
	"slices"
)

var teamsQuery = compact(`query AuthorTeams($owner: String!, $login: String!) {
	organization(login: $owner) { teams(first: 100, userLogins: [$login]) {
		pageInfo { hasNextPage } nodes { slug ancestors(first: 20) { nodes { slug } } }
	} } }`)

type teamNode struct {
	Slug      string
	Ancestors connection[struct{ Slug string }]
}

// TeamsOf lists a person's teams in the repository's organisation, as org/slug, with the teams above them.
// complete is false if the App may not read members, or there are over a hundred.
func (r Repo) TeamsOf(ctx context.Context, login string) (teams []string, complete bool, err error) {
	complete = true
	data, err := Query[struct {
		Organization struct{ Teams connection[teamNode] }
	}](ctx, r.Client, r.Installation, teamsQuery, struct {
		Owner string `json:"owner"`
		Login string `json:"login"`
	}{r.owner, login}, func(e QueryError) bool {
		// A person's account is no organisation, and has no teams.
		complete = complete && e.Missing()
		return e.Missing() || e.Type == "FORBIDDEN"
	})
	if err != nil {
		return nil, false, err
	}
	for _, team := range data.Organization.Teams.Nodes {
		teams = append(teams, r.owner+"/"+team.Slug)
		for _, above := range team.Ancestors.Nodes {
			teams = append(teams, r.owner+"/"+above.Slug)
		}
	}
	slices.Sort(teams)
	return slices.Compact(teams), complete && !data.Organization.Teams.PageInfo.HasNextPage, nil
}

// Pushers maps each commit that a branch has pointed to, in its last hundred moves, to the login that first
// pushed it there, or to "" if GitHub does not say. Unlike a commit's author, nobody can forge that.
func (r Repo) Pushers(ctx context.Context, branch string) (map[string]string, error) {
	moves, err := Call[[]struct {
		Before, After string
		Actor         struct{ Login string }
	}](ctx, r, http.MethodGet, "activity?per_page=100&ref="+url.QueryEscape("refs/heads/"+branch), nil)
	if Refused(err) != nil {
		// Older Enterprise Servers do not say.
		return nil, nil
	}
	pushers := map[string]string{}
	// The newest move comes first.
	for _, move := range moves {
		pushers[move.After] = move.Actor.Login
	}
	if len(moves) > 0 {
		// Or what was there before the list begins would pass for part of its oldest push.
		pushers[moves[len(moves)-1].Before] = ""
	}
	return pushers, err
}
