package merge

import (
	"context"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/change/load"
	"github.com/approvebot/approvebot/internal/github"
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

// toRead names a change for the loader.
func (p *pass) toRead(base, head string, under policy.Scan, isBump bool) load.Pull {
	pull := load.Pull{Repo: p.github, Installation: p.Repo.Installation, Base: base, Head: head}
	if pull.Settings.ProtectedPaths = under.ProtectedPaths; isBump {
		pull.Settings.BumpPaths, pull.Settings.VersionSwaps = under.BumpPaths, under.VersionSwaps
	}
	return pull
}

// readDiff gives the head's diff, which a pass fetches once.
func (p *pass) readDiff(ctx context.Context, key string, isBump bool) (load.Pull, error) {
	if p.diff != nil {
		return *p.diff, nil
	}
	live := p.Read.Pull
	pull := p.toRead(live.BaseTip, live.Head, p.Read.Policy.Policy.Scan, isBump)
	pull.Paths = live.Paths
	pull, err := p.changes.Diff(ctx, pull)
	if err != nil {
		return pull, err
	}
	size := 0
	for _, file := range pull.Diff.Files {
		size += len(file.Path) + len(file.Patch)
	}
	if p.diff = &pull; size <= cachedDiffSize {
		p.diffs.Add(key, pull.Diff)
	}
	return pull, nil
}

// readChange learns what the head changes, and which releases it brings in.
func (p *pass) readChange(ctx context.Context, need decide.NeedChange) (*stored.Change, error) {
	listed := *p.Read.Pull
	isBump := need.Bump && bump.IsDependencyBot(listed.Author.Login())
	pull, err := p.readDiff(ctx, need.Key, isBump)
	if err != nil {
		return nil, err
	}
	change := stored.Change{Key: need.Key, Lines: pull.Diff.Fingerprint(), KnowsReleases: true}
	if pull.Diff.Truncated {
		if err := p.github.ReadPaths(ctx, &listed); err != nil {
			return nil, err
		}
		// The longer list has no old names.
		change.Incomplete = listed.MorePaths || listed.Renames
		pull.Paths, pull.MorePaths = listed.Paths, listed.MorePaths
	}
	change.Paths = slices.Compact(slices.Sorted(slices.Values(append(pull.Diff.Paths(), listed.Paths...))))
	if isBump {
		pull.Bot = botsWords(p.Read.Pull)
	}
	reading, err := p.changes.Read(ctx, pull)
	if err != nil {
		return nil, err
	}
	change.Bump, change.Updates, change.Incoming = reading.Bump, reading.Updates, reading.Incoming
	keepWhatHeld(&change, p.Pull.Change)
	change.Returned, err = p.mergedAndUndone(ctx, change.BumpIdentity())
	if err == nil && policy.Among(change.Paths) {
		change.Policy, err = p.checkProposedPolicy(ctx)
	}
	return pointer(change, err)
}

// keepWhatHeld keeps an earlier release's stricter reading of the same change, so that an upgrade merges nothing that waited for a person.
func keepWhatHeld(change, earlier *stored.Change) {
	if earlier == nil || earlier.Key != change.Key {
		return
	}
	if earlier.Scan != nil && len(earlier.Scan.Findings) > 0 {
		change.Scan = earlier.Scan
	}
	if was, is := earlier.Bump, change.Bump; was != nil && is != nil && bump.Severity(was.UpdateType) > bump.Severity(is.UpdateType) {
		change.Bump = was
	}
}

func (p *pass) scan(ctx context.Context, change stored.Change) (*stored.Change, error) {
	pull, err := p.readDiff(ctx, change.Key, change.Bump != nil)
	if err == nil {
		p.diffs.Remove(change.Key)
		change.Scan, err = pointer(p.changes.Scan(ctx, pull, change.Bump))
	}
	if err != nil {
		return p.Change, err
	}
	return &change, nil
}

// scanMerged scans the change of a merge that was not scanned before.
func (p *pass) scanMerged(ctx context.Context, under policy.Scan) (_ *desk.Scan, err error) {
	change, merged := p.Pull.Change, p.Facts.Intent
	pull, cached := p.toRead(merged.BaseTip, merged.Head, under, change.Bump != nil), false
	if pull.Diff, cached = p.diffs.Get(change.Key); !cached {
		if pull, err = p.changes.Diff(ctx, pull); github.Refused(err) != nil {
			pull.Diff.Truncated = true
		} else if err != nil {
			return nil, err
		}
	}
	return pointer(p.changes.Scan(ctx, pull, change.Bump))
}

func botsWords(live *ghdata.Pull) *bump.Input {
	bot := live.Author.Login()
	words := bump.Input{
		Bot: bot, Title: live.Title, Body: live.Body, Branch: live.Branch,
		BodyTrusted: live.Editor.Login() == "" || live.Editor.Login() == bot,
	}
	for _, commit := range live.Commits {
		if strings.EqualFold(commit.Author, bot) {
			words.Messages = append(words.Messages, commit.Message)
		}
	}
	return &words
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
