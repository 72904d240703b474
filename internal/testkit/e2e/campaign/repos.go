package campaign

import (
	"fmt"
	"time"

	"github.com/approvebot/approvebot/fixtures"
)

const pullsPerRepo = 50

// variant is how a repository and its main branch are set up.
type variant struct {
	settings   fixtures.Settings
	protection *fixtures.Protection
}

var variants = []variant{
	{settings: fixtures.Settings{FreePlan: true}},
	{protection: &fixtures.Protection{Checks: []string{"test", "approvebot"}}},
	{protection: &fixtures.Protection{Checks: []string{"test", "approvebot"}, MergeQueue: true, Ruleset: true}},
	{protection: &fixtures.Protection{Reviews: 1}},
	{protection: &fixtures.Protection{Checks: []string{"test"}, Strict: true}},
	{settings: fixtures.Settings{MovingReviews: true, BaseModified: 50 * time.Millisecond, Unknown: 50 * time.Millisecond}},
}

type repository struct {
	*fixtures.Repo
	// strict means that branches must be up to date.
	strict bool
}

// repoFor deals pull requests out over a set of repositories, and takes a new set when those are full.
func (c *campaign) repoFor(pull int) repository {
	width := max(1, c.inPlay/5)
	n := pull/(width*pullsPerRepo)*width + pull%width
	if repo, made := c.repos[n]; made {
		return repo
	}
	repo, v := repository{Repo: c.github.Repo(fmt.Sprintf("org-%d/repo-%d", n%3, n))}, variants[n%len(variants)]
	c.setPolicy(repo.Repo, permitting[0])
	for i := pull; i < min(c.Pulls, pull+width*pullsPerRepo); i += width {
		repo.Declare(bumpOf(i, "patch", mainBranch))
	}
	repo.Branch(releaseBranch)
	repo.Branch(rootBranch)
	repo.Configure(v.settings)
	if v.protection != nil {
		repo.Protect(mainBranch, *v.protection)
		repo.strict = v.protection.Strict
	}
	c.repos[n] = repo
	return repo
}

var versions = map[string]string{"patch": "1.2.4", "minor": "1.3.0", "major": "2.0.0"}

func library(pull int) string { return fmt.Sprintf("library-%d", pull) }

func bumpOf(pull int, size, base string) fixtures.Bump {
	bump := fixtures.Bump{Name: library(pull), From: "1.2.3", To: versions[size], Base: base, Public: true}
	if bringsHelper(pull) {
		bump.Brings = []fixtures.Bump{{Name: helper(pull), To: helperVersion}}
	}
	return bump
}
