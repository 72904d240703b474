package demo

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/server/view"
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
	if err := s.await(ctx, name(pr)+" to merge", pr.Merged); err != nil {
		return fmt.Errorf("%w; its check says %q", err, pr.Check().Title)
	}
	return nil
}

// offers waits until a pull request is open with a button on its check.
func (s *story) offers(ctx context.Context, pr *fixtures.PR, button string) error {
	err := s.await(ctx, name(pr)+" to offer "+button, func() bool { return pr.Merged() || pr.Check().Offers(button) })
	if pr.Merged() {
		return astray("%s merged, and should have waited", name(pr))
	}
	return err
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
