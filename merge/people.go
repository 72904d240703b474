package merge

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/merge/internal/decide"
)

// readPeople makes one request for each part that the decision asks for.
func (p *pass) readPeople(ctx context.Context, need decide.NeedPeople) (*stored.People, error) {
	live := p.Read.Pull
	var people stored.People
	var errs [3]error
	if need.ReviewRequests {
		people.ReviewRequests, errs[0] = p.github.ReviewRequests(ctx, p.Pull.Number)
	}
	if need.Teams {
		var complete bool
		people.AuthorTeams, complete, errs[1] = p.github.TeamsOf(ctx, live.Author.Login())
		people.TeamsUnknown = !complete
	}
	if need.Pushers {
		people.Pushers, errs[2] = p.github.Pushers(ctx, live.Branch)
		maps.DeleteFunc(people.Pushers, func(sha, _ string) bool {
			return !slices.ContainsFunc(live.Commits, func(c ghdata.Commit) bool { return c.SHA == sha })
		})
	} else if p.Pull.People != nil {
		people.Pushers = p.Pull.People.Pushers
	}
	return pointer(people, errors.Join(errs[:]...))
}
