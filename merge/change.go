package merge

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/change/diff"
	"github.com/approvebot/approvebot/internal/change/scan"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
)

func (p *pass) readDiff(ctx context.Context) (diff.Diff, error) {
	if p.diff == nil {
		change, err := p.github.Compare(ctx, p.live.BaseTip, p.live.Head)
		if err != nil {
			return change, err
		}
		// A path that the pull request lists and the diff lacks would go unscanned.
		compared := change.Paths()
		change.Truncated = change.Truncated || slices.ContainsFunc(p.live.Paths, func(path string) bool { return !slices.Contains(compared, path) })
		p.diff = &change
	}
	return *p.diff, nil
}

// readChange learns what the head changes. It reads the diff once for each head.
func (p *pass) readChange(ctx context.Context) error {
	live, verified := p.live, p.byListedBot() && len(p.provenance()) == 0
	// The paths are in the key because a base that was rewritten changes the diff under the same head.
	inputs := slices.Concat([]string{live.Head, live.Base, strconv.Itoa(live.Additions), strconv.Itoa(live.Deletions)}, live.Paths, p.rules().Scan.ProtectedPaths)
	if verified {
		inputs = append(inputs, live.Title, live.Body, live.Editor.Login())
	}
	key := approval.Key(inputs...)
	if p.pull.Change != nil && p.pull.Change.Key == key {
		return nil
	}
	read, err := p.readDiff(ctx)
	if err != nil {
		return err
	}
	change := &stored.Change{Key: key, Lines: read.Fingerprint()}
	if read.Truncated {
		if err := p.github.ReadPaths(ctx, live); err != nil {
			return err
		}
		// The longer list has no old names.
		change.Incomplete = live.MorePaths || live.Renames
	}
	change.Paths = slices.Compact(slices.Sorted(slices.Values(append(read.Paths(), live.Paths...))))
	if verified {
		if err := p.readBump(ctx, change, read); err != nil {
			return err
		}
	}
	if editsPolicy(change.Paths) {
		if change.Policy, err = p.checkProposedPolicy(ctx); err != nil {
			return err
		}
	}
	p.pull.Change = change
	return nil
}

func (p *pass) readBump(ctx context.Context, change *stored.Change, read diff.Diff) (err error) {
	live, bot := p.live, p.live.Author.Login()
	input := bump.Input{
		Bot: bot, Title: live.Title, Body: live.Body, Branch: live.Branch, Diff: read,
		BodyTrusted: live.Editor.Login() == "" || live.Editor.Login() == bot,
	}
	proposedAt := live.CreatedAt
	for _, commit := range live.Commits {
		if strings.EqualFold(commit.Author, bot) {
			input.Messages = append(input.Messages, commit.Message)
			proposedAt = slices.MaxFunc([]time.Time{proposedAt, commit.At}, time.Time.Compare)
		}
	}
	found := bump.Read(input)
	for i, d := range found.Dependencies {
		found.Dependencies[i].Name, found.Dependencies[i].From, found.Dependencies[i].To = scan.Redact(d.Name), scan.Redact(d.From), scan.Redact(d.To)
	}
	change.Bump = &found
	// A rebase keeps a bump's age, and new versions start it afresh.
	if key := found.Key(); key == "" || key != p.pull.BumpKey {
		if !p.pull.BumpSince.IsZero() {
			proposedAt = p.pull.HeadSeenAt
		}
		p.pull.BumpKey, p.pull.BumpSince = key, proposedAt
	}
	change.Returned, err = p.mergedAndUndone(ctx, bumpIdentity(change))
	return err
}

// bumpIdentity includes the files, since the same bump in another directory is another change.
func bumpIdentity(change *stored.Change) string {
	if change.Bump == nil || change.Bump.Key() == "" {
		return ""
	}
	return approval.Key(append([]string{change.Bump.Key()}, change.Paths...)...)
}

// mergedAndUndone returns the pull request in which the same bump was merged. A bump comes back only
// if it was undone, which need not be a git revert: any commit since that was not another bump may have.
func (p *pass) mergedAndUndone(ctx context.Context, identity string) (int, error) {
	if identity == "" {
		return 0, nil
	}
	q := p.DB.Reader(ctx)
	earlier, err := state.MergeOfBump(q, p.repo.ID, p.live.Base, identity)
	if err != nil || earlier == nil || earlier.Number == p.pull.Number || earlier.Commit == p.live.BaseTip {
		return 0, err
	}
	since, found, err := p.github.Since(ctx, p.live.Base, earlier.Commit)
	if err != nil || !found {
		return earlier.Number, err
	}
	ours, err := state.RecentMerges(q, p.repo.ID, p.live.Base, len(since))
	if slices.ContainsFunc(since, func(commit github.Landed) bool {
		return !slices.ContainsFunc(ours, func(m *stored.Merge) bool { return m.Commit == commit.SHA && m.Bump != "" })
	}) {
		return earlier.Number, err
	}
	return 0, err
}

// diffCache keeps small diffs that were not scanned, so that the scan after the merge need not fetch them again.
type diffCache struct {
	mu    sync.Mutex
	diffs map[string]diff.Diff
}

const (
	cachedDiffs    = 256
	cachedDiffSize = 64 << 10
)

func (c *diffCache) keep(key string, d diff.Diff) {
	size := 0
	for _, file := range d.Files {
		size += len(file.Path) + len(file.Patch)
	}
	if size > cachedDiffSize {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.diffs == nil || len(c.diffs) >= cachedDiffs {
		c.diffs = map[string]diff.Diff{}
	}
	c.diffs[key] = d
}

func (c *diffCache) take(key string) (diff.Diff, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	d, found := c.diffs[key]
	delete(c.diffs, key)
	return d, found
}
