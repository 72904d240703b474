package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/internal/text/names"
)

func (e *exam) policies(ctx context.Context, in github.Installation) {
	c := e.check("policy")
	repos, err := e.github.Repositories(ctx, in.ID)
	if err != nil {
		c.unreadable("the repositories of "+in.Account.Login, err)
		return
	}
	repos = slices.DeleteFunc(repos, func(r stored.Repo) bool { return !r.Active || !e.covers(r) && !isShared(r) })
	var files []*stored.PolicyFile
	for batch := range slices.Chunk(repos, github.BatchSize) {
		read, err := e.github.Policies(ctx, batch)
		if err != nil {
			c.unreadable("the policies of "+in.Account.Login, err)
			return
		}
		files = append(files, read...)
	}
	shared := new(stored.PolicyFile)
	if i := slices.IndexFunc(repos, isShared); i >= 0 {
		shared = files[i]
	}

	// Many repositories can share one file, which is examined once.
	finder, examined := lookup.NewFinder(e.settings), map[string]bool{}
	var t tally
	for i, repo := range repos {
		if !e.covers(repo) {
			continue
		}
		t.all++
		if files[i] == nil || files[i].Path == "" && shared == nil {
			t.unread = append(t.unread, repo.Name)
			continue
		}
		governing := finder.Of(repo.Name, *files[i], *cmp.Or(shared, new(stored.PolicyFile)))
		t.add(repo.Name, governing)
		if governing.Enabled() && !examined[governing.Source] {
			examined[governing.Source] = true
			e.policy(c, governing, in)
		}
	}
	t.report(c, count(t.all, "repository")+" of "+in.Account.Login)
}

func (e *exam) covers(r stored.Repo) bool { return e.only == "" || strings.EqualFold(r.Name, e.only) }

func isShared(r stored.Repo) bool { return strings.EqualFold(r.Name, r.Owner()+"/"+github.SharedRepo) }

// tally sorts an account's repositories by what their policy comes to.
type tally struct {
	unread, off, denied           []string
	all, broken, enabled, dryRuns int
}

func (t *tally) add(repo string, g lookup.Governing) {
	switch allowed := g.Desk.AllowedRepos; {
	case g.Broken != "":
		t.broken++
	case !g.Enabled():
		if g.URL != "" {
			t.off = append(t.off, repo)
		}
	case len(allowed) > 0 && !names.MatchAny(allowed, repo):
		t.denied = append(t.denied, repo)
	default:
		if t.enabled++; g.Policy.DryRun {
			t.dryRuns++
		}
	}
}

func (t *tally) report(c check, all string) {
	if len(t.unread) > 0 {
		c.add(Problem, "cannot read the policy of "+text.List(t.unread), "Give the App the contents permission there, or run doctor again.")
	}
	if len(t.off) > 0 {
		c.add(Warning, "the policy file does not turn the App on in "+text.List(t.off), "If that is not intended, put enabled: true under tool_approval.")
	}
	if len(t.denied) > 0 {
		c.add(Warning, "the server denies every request in "+text.List(t.denied), "If that is not intended, widen guardrails.repositories in the file that APPROVEBOT_CONFIG names.")
	}
	switch {
	case t.dryRuns > 0:
		c.ok("enabled in %d of %s, in %d as a dry run that merges nothing", t.enabled, all, t.dryRuns)
	case t.enabled > 0:
		c.ok("enabled in %d of %s", t.enabled, all)
	case t.broken+len(t.unread)+len(t.off)+len(t.denied) == 0:
		c.add(Warning, "none is enabled in "+all+", so the App does nothing there",
			"Run `approvebot policy init` in a repository, and commit the file to its default branch.")
	}
}

func (e *exam) policy(c check, g lookup.Governing, in github.Installation) {
	if g.Broken != "" {
		c.add(Problem, g.Source+" is broken, so nothing merges under it: "+g.Broken, "Correct "+g.URL+" and try it with `approvebot policy check`.")
		return
	}
	e.usesAge = e.usesAge || g.Policy.Releases.MinAge > 0
	e.usesAdvisories = e.usesAdvisories || g.Policy.Releases.Advisories
	for _, hook := range g.Policy.Hooks {
		if _, known := e.settings.Server.Target(hook.Params.Target); hook.Action == policy.ActionNotify && !known {
			c.add(Problem, fmt.Sprintf("%s: the hook %q names the target %q, which the server does not have", g.Source, hook.Name, hook.Params.Target),
				"Add it under targets in the file that APPROVEBOT_CONFIG names, or correct the hook.")
		}
	}
	if len(g.Approvals.Teams) > 0 && in.Permissions["members"] == "" {
		c.add(Problem, g.Source+" names teams, whose members the App cannot read", "Give the App members: read, or remove approvals.teams.")
	}
	if g.Policy.Plans.Label != "" && in.Permissions["issues"] != "write" {
		c.add(Problem, g.Source+" has plans, whose issues the App cannot label", "Give the App issues: write, or remove plans.label.")
	}
}
