package request

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/request/details"
	"github.com/approvebot/approvebot/internal/request/ruling"
	"github.com/approvebot/approvebot/internal/request/toolcall"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/ratelimit"
)

// applyWindow permits a tool call that would wait for a person, if a maintenance window that was approved for its caller covers it.
func (a *api) applyWindow(ctx context.Context, who caller, in *asked, c *ruling.Case) error {
	if c.Lane() != desk.OperatorApprove || in.Kind != desk.KindAgentTool || len(in.repos) != 1 || in.Repo == "" {
		return nil
	}
	windows, err := state.ApprovedUnder(a.DB.Reader(ctx), subjectsOf(who.name), details.MaintenanceWindow)
	if err != nil {
		return err
	}
	for _, window := range windows {
		if !covers(window, &c.Draft, in.call, clock.Now()) {
			continue
		}
		passed, err := a.Inbox.Recheck(ratelimit.WithPriority(ctx, ratelimit.Click), window)
		if err != nil {
			return err
		}
		if passed {
			v := &c.Draft.Verdict
			v.Lane, v.Reason, v.PolicyBug = desk.AutoApprove, reason.WindowCovers, false
			v.Rationale = fmt.Sprintf("It is inside the maintenance window %s, which %s approved.", window.ID, strings.Join(window.Approvers(), " and "))
			v.Layers = append(v.Layers, desk.Layer{Name: "window", Lane: v.Lane, Note: v.Rationale})
			return nil
		}
	}
	return nil
}

// covers says whether a window still lasts, was approved on the terms that the call would be, and has the call in its scope.
func covers(window, draft *stored.Approval, call toolcall.Call, now time.Time) bool {
	scope := details.Of(window.Kind, window.Arguments, "")
	beyondPaths := func(f desk.Finding) bool { return f.Code != reason.ProtectedPath }
	unmetTerms := func(rule string) bool { return !slices.Contains(window.Verdict.TermsOf, rule) }
	return now.Before(window.ExpiresAt) &&
		window.Target.RepoID == draft.Target.RepoID && strings.EqualFold(window.Target.Repo, draft.Target.Repo) &&
		window.Verdict.Revision == draft.Verdict.Revision && !slices.ContainsFunc(draft.Verdict.TermsOf, unmetTerms) &&
		len(draft.Request.Doubts) == 0 && draft.Request.Scan != nil && !slices.ContainsFunc(draft.Request.Scan.Findings, beyondPaths) &&
		call.Within(scope.Get(details.Paths), scope.Get(details.Tests))
}
