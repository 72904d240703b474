package merge

import (
	"context"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/change/diff"
	"github.com/approvebot/approvebot/internal/change/scan"
	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/merge/internal/decide"
)

// Small diffs are kept, so that a scan after the merge need not fetch them again.
const (
	cachedDiffs    = 256
	cachedDiffSize = 64 << 10
)

func (p *pass) readDiff(ctx context.Context, key string) (diff.Diff, error) {
	if p.diff != nil {
		return *p.diff, nil
	}
	live := p.Read.Pull
	change, err := p.github.Compare(ctx, live.BaseTip, live.Head)
	if err != nil {
		return change, err
	}
	// A path that the pull request lists and the diff lacks would go unscanned.
	compared, size := change.Paths(), 0
	change.Truncated = change.Truncated || slices.ContainsFunc(live.Paths, func(path string) bool { return !slices.Contains(compared, path) })
	for _, file := range change.Files {
		size += len(file.Path) + len(file.Patch)
	}
	if p.diff = &change; size <= cachedDiffSize {
		p.diffs.Add(key, change)
	}
	return change, nil
}

// readChange learns what the head changes.
func (p *pass) readChange(ctx context.Context, need decide.NeedChange) (*stored.Change, error) {
	read, err := p.readDiff(ctx, need.Key)
	if err != nil {
		return nil, err
	}
	change, listed := stored.Change{Key: need.Key, Lines: read.Fingerprint()}, *p.Read.Pull
	if read.Truncated {
		if err := p.github.ReadPaths(ctx, &listed); err != nil {
			return nil, err
		}
		// The longer list has no old names.
		change.Incomplete = listed.MorePaths || listed.Renames
	}
	change.Paths = slices.Compact(slices.Sorted(slices.Values(append(read.Paths(), listed.Paths...))))
	if need.Bump {
		change.Bump = readBump(p.Read.Pull, read)
		change.Returned, err = p.mergedAndUndone(ctx, change.BumpIdentity())
	}
	if err == nil && policy.Among(change.Paths) {
		change.Policy, err = p.checkProposedPolicy(ctx)
	}
	return pointer(change, err)
}

func (p *pass) scan(ctx context.Context, change stored.Change) (*stored.Change, error) {
	read, err := p.readDiff(ctx, change.Key)
	if err != nil {
		return p.Change, err
	}
	p.diffs.Remove(change.Key)
	change.Scan = new(scan.Pull(scan.Input{Diff: read, Bump: change.Bump, ProtectedPaths: p.Read.Policy.Policy.Scan.ProtectedPaths}))
	return &change, nil
}

func readBump(live *ghdata.Pull, read diff.Diff) *bump.Bump {
	bot := live.Author.Login()
	input := bump.Input{
		Bot: bot, Title: live.Title, Body: live.Body, Branch: live.Branch, Diff: read,
		BodyTrusted: live.Editor.Login() == "" || live.Editor.Login() == bot,
	}
	for _, commit := range live.Commits {
		if strings.EqualFold(commit.Author, bot) {
			input.Messages = append(input.Messages, commit.Message)
		}
	}
	found := bump.Read(input)
	for i, d := range found.Dependencies {
		found.Dependencies[i].Name, found.Dependencies[i].From, found.Dependencies[i].To = scan.Redact(d.Name), scan.Redact(d.From), scan.Redact(d.To)
	}
	return &found
}

// mergedAndUndone returns the pull request in which the same bump was merged. A bump comes back only
// if it was undone, which need not be a git revert: any commit since that was not another bump may have.
func (p *pass) mergedAndUndone(ctx context.Context, identity string) (int, error) {
	if identity == "" {
		return 0, nil
	}
	q, live := p.DB.Reader(ctx), p.Read.Pull
	earlier, err := state.MergeOfBump(q, p.Repo.ID, live.Base, identity)
	if err != nil || earlier == nil || earlier.Number == p.Pull.Number || earlier.Commit == live.BaseTip {
		return 0, err
	}
	since, found, err := p.github.Since(ctx, live.Base, earlier.Commit)
	if err != nil || !found {
		return earlier.Number, err
	}
	ours, err := state.RecentMerges(q, p.Repo.ID, live.Base, len(since))
	if slices.ContainsFunc(since, func(commit ghdata.Landed) bool {
		return !slices.ContainsFunc(ours, func(m *stored.Merge) bool { return m.Commit == commit.SHA && m.Bump != "" })
	}) {
		return earlier.Number, err
	}
	return 0, err
}
