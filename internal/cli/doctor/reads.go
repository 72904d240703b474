package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/state/stored"
)

// samples is how many pull requests are read. Bots' and people's differ in their checks and commits.
const samples = 3

const reportIt = "If the App has every permission, report this as a bug, with this output."

// find reports why a repository cannot be worked on, if so.
func (e *exam) find(ctx context.Context, name string) (repo github.Repo, defaultBranch string, found bool) {
	c := e.check("repository")
	repo, defaultBranch, err := e.github.Find(ctx, name)
	switch {
	case github.NotFound(err):
		c.add(Problem, name+" does not exist, or the App is not installed on it", "Check the name, and add the repository on the App's installation page.")
	case err != nil:
		c.add(Problem, fmt.Sprintf("cannot read %s: %v", name, err), "Run `approvebot doctor`, which checks the key and the installations.")
	case !repo.Active:
		c.add(Problem, repo.Name+" is archived", "Unarchive it, or name another repository.")
	default:
		c.ok("%s, with the default branch %s", repo.Name, defaultBranch)
		return repo, defaultBranch, true
	}
	return repo, "", false
}

var errLeftOut = errors.New("GitHub's answer leaves the repository out")

// reads runs the server's own reads against one repository.
func (e *exam) reads(ctx context.Context) {
	repo, branch, found := e.find(ctx, e.only)
	if !found {
		return
	}
	e.only = repo.Name
	r, alone := reader{e.check("read"), map[string]bool{}}, []stored.Repo{repo.Repo}
	r.try(ctx, "the sweep's listing", func(ctx context.Context) error {
		listings, _, err := e.github.List(ctx, alone)
		if err == nil && listings[0].Problem != "" {
			return fmt.Errorf("%w: %s", errLeftOut, listings[0].Problem)
		}
		return err
	})
	r.try(ctx, "the policy", func(ctx context.Context) error {
		file, err := repo.ReadPolicy(ctx)
		return first([]*stored.PolicyFile{file}, 1, err)
	})
	r.try(ctx, "the owner's policy", func(ctx context.Context) error { return failure(repo.SharedPolicy(ctx)) })
	r.try(ctx, "the branch "+branch, func(ctx context.Context) error { return failure(repo.ReadBranch(ctx, branch)) })
	r.try(ctx, "the CI of "+branch, func(ctx context.Context) error { return failure(repo.BaseCI(ctx, branch)) })

	pulls, err := repo.Samples(ctx, samples)
	if err != nil {
		r.add(Problem, fmt.Sprintf("the list of pull requests: %v", err), reportIt)
	} else if len(pulls) == 0 {
		r.add(Warning, repo.Name+" has no pull request, so the main query was not tried", "Open one and run this again, or run `approvebot selftest` on a scratch repository.")
	}
	for _, sample := range pulls {
		r.pull(ctx, repo, sample)
	}
}

func (r reader) pull(ctx context.Context, repo github.Repo, sample github.Sample) {
	n, name := sample.Number, fmt.Sprint("#", sample.Number)
	r.try(ctx, name+" as the server reads it", func(ctx context.Context) error { return failure(repo.ReadPull(ctx, n)) })
	// The other reads are tried even if that one failed.
	pull := &github.Pull{Number: n, Head: sample.Head.SHA}
	r.try(ctx, name+" beyond its first page, in the sweep, and its check suites, labels and queue entry", func(ctx context.Context) error {
		return errors.Join(repo.TryPages(ctx, pull), first(repo.Surfaces(ctx, []stored.Repo{repo.Repo}, []int{n})),
			failure(repo.Unstarted(ctx, pull)), failure(repo.Labeler(ctx, n, nil)), failure(repo.QueueCommit(ctx, n)))
	})
	r.try(ctx, "the diff of "+name+" and its author's role", func(ctx context.Context) error {
		return errors.Join(failure(repo.Compare(ctx, sample.Base.SHA, sample.Head.SHA)), failure(repo.Role(ctx, repo.Repo, sample.User.Login)))
	})
}

func failure[T any](_ T, err error) error { return err }

// first fails if a batch of one lacks it.
func first[T any](batch []*T, _ int, err error) error {
	if err == nil && batch[0] == nil {
		return errLeftOut
	}
	return err
}

// A reader reports reads, and each failing field once.
type reader struct {
	check
	named map[string]bool
}

func (r reader) try(ctx context.Context, what string, read func(context.Context) error) {
	fields, err := github.FieldErrors(ctx, read)
	status, remedy := Warning, "approvebot goes on without this field. "+reportIt
	if err != nil {
		status, remedy = Problem, reportIt
	}
	explained := false
	for _, field := range fields {
		if field.Expected() {
			continue
		}
		explained = true
		line := fmt.Sprintf("%s fails: %s", cmp.Or(field.Field(), "the query"), strings.TrimSpace(field.Type+" "+field.Message))
		if key := string(status) + line; !r.named[key] {
			r.named[key] = true
			r.add(status, what+": "+line, remedy)
		}
	}
	_, ofAField := errors.AsType[github.QueryError](err)
	switch {
	case err == nil:
		r.ok("%s", what)
	case !explained || !ofAField && !errors.Is(err, errLeftOut):
		r.add(Problem, fmt.Sprintf("%s: %v", what, err), reportIt)
	}
}
