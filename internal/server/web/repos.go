package web

import (
	"net/http"
	"slices"

	"github.com/approvebot/approvebot/internal/server/view"
)

type reposPage struct {
	frame
	listing
	Rows []repoRow
}

type repoRow struct {
	*view.Repo
	// Conditions has more than one for a repository that is, say, both paused and in a dry run.
	Conditions []string
}

func conditionsOf(repo *view.Repo) (all []string) {
	switch g := repo.Governing; {
	case !repo.Reachable:
		return []string{"suspended"}
	case repo.Policy == nil:
		all = []string{"unread"}
	case g.Broken != "":
		all = []string{"broken"}
	case !g.Enabled():
		all = []string{"off"}
	case g.Policy.DryRun:
		all = []string{"dry-run"}
	}
	if repo.Problem != "" {
		all = append(all, "failing")
	}
	if len(repo.Pauses) > 0 {
		all = append(all, "paused")
	}
	if len(all) == 0 {
		return []string{"on"}
	}
	return all
}

func (v *visit) showRepos() error {
	f := filterOf(v.r.URL, "", "condition", "policy", "repo")
	repos, err := v.reader.Repos()
	if err != nil {
		return err
	}
	var rows []repoRow
	var ids []int64
	for _, repo := range repos {
		row := repoRow{repo, conditionsOf(repo)}
		if repo.Active && slices.ContainsFunc(row.Conditions, func(c string) bool { return f.admits("condition", c) }) &&
			f.admits("policy", row.Origin()) && view.InRepo(repo.Name, f.Get("repo")) && f.search.Finds(repo.Name, 0, append(row.Conditions, repo.Governing.Source, row.Origin())...) {
			rows, ids = append(rows, row), append(ids, repo.ID)
		}
	}
	can := v.accessAmong(ids, lookupsPerView)
	rows = slices.DeleteFunc(rows, func(row repoRow) bool { return !can.reads(row.ID) })

	page := reposPage{listing: listing{Filter: f, Matching: len(rows), Partial: can.partial, Hint: "Find a repository"}}
	conditions, origins := map[string]int{}, map[string]int{}
	for _, row := range rows {
		for _, condition := range row.Conditions {
			conditions[condition]++
		}
		origins[row.Origin()]++
	}
	page.addFacet("Condition", "condition", conditions, nil)
	page.addFacet("Policy", "policy", origins, nil)
	page.addFacet("Repository", "repo", nil, nil)
	page.Rows = turnTo(&page.listing, slices.Collect(slices.Chunk(rows, maxRows)))
	for i, row := range page.Rows {
		if !can.member(row.ID) {
			page.Rows[i].Repo = row.Public()
		}
	}
	if page.frame, err = v.countedFrame("Repositories", "repos", can); err != nil {
		return err
	}
	return v.render(http.StatusOK, "repos", page)
}

// Origin says where the policy comes from.
func (r repoRow) Origin() string {
	switch {
	case r.Policy == nil:
		return ""
	case r.Governing.Extends != "":
		return "the owner's, with exceptions"
	case r.Policy.Path != "":
		return "its own"
	case r.Governing.URL != "":
		return "the owner's"
	}
	return "the server's default"
}
