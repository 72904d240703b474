package demo

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/server/view"
	"github.com/approvebot/approvebot/internal/text"
)

const lookEvery = 10 * time.Millisecond

func astray(format string, args ...any) error {
	return fmt.Errorf("the demo did not go as told: "+format, args...)
}

func (s *story) await(ctx context.Context, what string, happened func() bool) error {
	for deadline := time.Now().Add(s.patience); !happened(); {
		if time.Now().After(deadline) {
			return astray("it waited %s for %s", s.patience, what)
		}
		select {
		case <-ctx.Done():
			return astray("it was interrupted while it waited for %s", what)
		case <-time.After(lookEvery):
		}
	}
	return nil
}

func (s *story) merges(ctx context.Context, pr *fixtures.PR) error {
	return withCheck(s.await(ctx, name(pr)+" to merge", pr.Merged), pr)
}

func withCheck(err error, pr *fixtures.PR) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w; its check says %q", err, text.Clip(pr.Check().Summary, 300))
}

// staysOpen waits until an open pull request's check shows something.
func (s *story) staysOpen(ctx context.Context, pr *fixtures.PR, what string, shows func(fixtures.CheckRun) bool) error {
	err := s.await(ctx, name(pr)+" to "+what, func() bool { return pr.Merged() || shows(pr.Check()) })
	if pr.Merged() {
		return astray("%s merged, and should have waited", name(pr))
	}
	return withCheck(err, pr)
}

func (s *story) offers(ctx context.Context, pr *fixtures.PR, button string) error {
	return s.staysOpen(ctx, pr, "offer "+button, func(check fixtures.CheckRun) bool { return check.Offers(button) })
}

func (s *story) waitFor(ctx context.Context, code reason.Code, prs ...*fixtures.PR) error {
	for _, pr := range prs {
		if err := s.staysOpen(ctx, pr, "show "+string(code), func(check fixtures.CheckRun) bool { return strings.Contains(check.Summary, "reason="+string(code)) }); err != nil {
			return err
		}
	}
	return nil
}

// waiting returns a pending record, once the inbox has one that is wanted.
func (s *story) waiting(ctx context.Context, what string, wanted func(*view.Approval) bool) (found *view.Approval, err error) {
	var listing error
	err = s.await(ctx, what, func() bool {
		var all []*view.Approval
		all, listing = s.pending(ctx)
		if i := slices.IndexFunc(all, wanted); i >= 0 {
			found = all[i]
		}
		return found != nil || listing != nil
	})
	if listing != nil {
		return nil, listing
	}
	return found, err
}
