package release

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/approvebot/approvebot/checks"
)

// Base is how a base branch has fared since a merge. Zero times mean never.
type Base struct {
	Checked    time.Time `json:"checked,omitzero"`
	GreenSince time.Time `json:"green_since,omitzero"`
	FirstRed   time.Time `json:"first_red,omitzero"`
	// Red is about the newest commit whose CI has finished.
	Red bool `json:"red,omitempty"`
}

// After adds a reading of the CI of the merge and of the commits since, oldest first.
func (b Base) After(commits []checks.Judgement, mergedAt, now time.Time) Base {
	b.Checked = now
	for _, ci := range commits {
		first := &b.GreenSince
		switch ci.State {
		case checks.Red:
			first = &b.FirstRed
		case checks.Green:
		default:
			continue
		}
		if b.Red = ci.State == checks.Red; first.IsZero() {
			*first = finishedAt(ci, mergedAt, now)
		}
	}
	return b
}

// finishedAt lets a soak count from before the base was first read. Without an end for every check, it is now.
func finishedAt(ci checks.Judgement, mergedAt, now time.Time) time.Time {
	finished := mergedAt
	for _, result := range ci.Counted {
		// GitHub's times are cut to the second.
		ended := result.EndedAt.Add(time.Second)
		if result.EndedAt.IsZero() || ended.After(now) {
			return now
		}
		if ended.After(finished) {
			finished = ended
		}
	}
	return finished
}

// What git, and GitHub's Revert button, write in a revert's message.
var (
	revertsCommit = regexp.MustCompile(`This reverts commit ([0-9a-f]{40,64})`)
	revertsPull   = regexp.MustCompile(`(?m)^Reverts (\S+)#(\d+)`)
)

// Reverts lists the commits, and the pull requests of repo, that a commit's message says it reverts.
func Reverts(repo, message string) (commits []string, pulls []int) {
	for _, m := range revertsCommit.FindAllStringSubmatch(message, -1) {
		commits = append(commits, m[1])
	}
	for _, m := range revertsPull.FindAllStringSubmatch(message, -1) {
		if number, err := strconv.ParseInt(m[2], 10, 32); err == nil && strings.EqualFold(m[1], repo) {
			pulls = append(pulls, int(number))
		}
	}
	return commits, pulls
}
