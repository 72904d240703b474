package toolcall

import (
	"fmt"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/request/effect"
)

// Repository is what a repository's policy and the server add to the meaning of a call.
type Repository struct {
	// ProtectedBranches are patterns, besides the usual names such as main.
	ProtectedBranches []string
	// DeskLabels are those that queue or hold a merge, or give a plan's result.
	DeskLabels []string
}

// In completes the call's effects, dangers and denials for one repository.
func (c Call) In(repo Repository) Call {
	c.Effects, c.Dangers, c.Denials = slices.Clone(c.Effects), slices.Clone(c.Dangers), slices.Clone(c.Denials)
	for _, p := range c.pushes {
		if branch := strings.ToLower(p.branch); branch == anyBranch || matchesAny(usualProtected, branch) || matchesAny(repo.ProtectedBranches, branch) {
			c.Effects = append(c.Effects, effect.ProtectedPush)
			if p.rewrites {
				c.Dangers = append(c.Dangers, "force-pushes")
			}
		}
	}
	c.Effects, c.Dangers = sorted(c.Effects), sorted(c.Dangers)
	for _, label := range repo.DeskLabels {
		if label != "" && slices.ContainsFunc(c.labels, func(name string) bool { return strings.EqualFold(name, label) }) {
			c.Denials = append(c.Denials, denial(reason.AnswersDesk, answering(fmt.Sprintf("puts on or takes off the label %q", label))))
		}
	}
	return c
}

func sorted(list []string) []string {
	slices.Sort(list)
	return slices.Compact(list)
}
