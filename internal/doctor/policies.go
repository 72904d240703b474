package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/internal/ghapi"
	"github.com/approvebot/approvebot/internal/policies"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/text"
)

func (e *exam) policies(ctx context.Context, in installation) {
	c := e.check("policy")
	repos, err := e.github.Repositories(ctx, in.ID)
	if err != nil {
		c.unreadable("the repositories of "+in.Account.Login, err)
		return
	}
	repos = slices.DeleteFunc(repos, func(r state.Repo) bool { return !r.Active })
	var files []*state.PolicyFile
	for batch := range slices.Chunk(repos, ghapi.BatchSize) {
		read, err := e.github.Policies(ctx, batch)
		if err != nil {
			c.unreadable("the policies of "+in.Account.Login, err)
			return
		}
		files = append(files, read...)
	}
	shared := new(state.PolicyFile)
	if i := slices.IndexFunc(repos, func(r state.Repo) bool { return strings.EqualFold(r.Name, r.Owner()+"/"+ghapi.SharedRepo) }); i >= 0 {
		shared = files[i]
	}

	// Many repositories can share one file, which is examined once.
	finder, examined, enabled := policies.NewFinder(e.settings), map[string]bool{}, 0
	var unread []string
	for i, repo := range repos {
		if files[i] == nil || files[i].Path == "" && shared == nil {
			unread = append(unread, repo.Name)
			continue
		}
		var fallback state.PolicyFile
		if shared != nil {
			fallback = *shared
		}
		governing := finder.Of(repo.Name, *files[i], fallback)
		if !governing.Enabled() {
			continue
		}
		if enabled++; !examined[governing.Source] {
			examined[governing.Source] = true
			e.policy(c, governing, in)
		}
	}
	if len(unread) > 0 {
		c.add(Problem, "cannot read the policy of "+text.List(unread), "Give the App the contents permission there, or run doctor again.")
	}
	if enabled == 0 {
		c.add(Warning, fmt.Sprintf("none is enabled in %s of %s, so the App does nothing there", count(len(repos), "repository"), in.Account.Login),
			"Run `approvebot policy init` in a repository, and commit the file to its default branch.")
		return
	}
	c.ok("enabled in %d of %s of %s", enabled, count(len(repos), "repository"), in.Account.Login)
}

func (e *exam) policy(c check, g policies.Governing, in installation) {
	if g.Broken != "" {
		c.add(Problem, g.Source+" is broken, so nothing merges under it: "+g.Broken, "Correct "+g.URL+" and try it with `approvebot policy check`.")
		return
	}
	for _, hook := range g.Policy.Hooks {
		if _, known := e.settings.Server.Target(hook.Params.Target); hook.Action == policy.ActionNotify && !known {
			c.add(Problem, fmt.Sprintf("%s: the hook %q names the target %q, which the server does not have", g.Source, hook.Name, hook.Params.Target),
				"Add it under targets in the file that APPROVEBOT_CONFIG names, or correct the hook.")
		}
	}
	if len(g.Approvals.Teams) > 0 && in.Permissions["members"] == "" {
		c.add(Problem, g.Source+" names teams, whose members the App cannot read", "Give the App members: read, or remove approvals.teams.")
	}
}
