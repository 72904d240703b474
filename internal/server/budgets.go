package server

import (
	"context"
	"encoding/json"
	"time"

	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/store"
)

// A single process keeps its budgets in memory. It saves them now and then, so
// that a restart does not hand it a fresh hour of writes. Replicas share theirs in the database.

const (
	budgetsSetting  = "budgets"
	budgetsInterval = 2 * time.Second
)

func (s *Server) restoreBudgets(ctx context.Context) error {
	saved, err := state.Setting(s.DB.Reader(ctx), budgetsSetting)
	if err != nil || saved == "" || s.DB.Shared() {
		return err
	}
	var snapshot map[int64][]byte
	if err = json.Unmarshal([]byte(saved), &snapshot); err == nil {
		err = s.Limiter.Restore(snapshot)
	}
	if err != nil {
		s.Log.Warn("cannot restore the rate-limit budgets", "error", err)
	}
	return nil
}

func (s *Server) keepBudgets(ctx context.Context) {
	ticker := time.NewTicker(budgetsInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			s.saveBudgets(ctx)
		case <-ctx.Done():
			return
		}
	}
}

func (s *Server) saveBudgets(ctx context.Context) {
	if s.DB.Shared() {
		return
	}
	encoded, err := json.Marshal(s.Limiter.Snapshot())
	if err == nil && string(encoded) != s.savedBudgets {
		err = s.DB.Write(ctx, func(tx *store.Tx) error { return state.SaveSetting(tx, budgetsSetting, string(encoded)) })
	}
	if err == nil {
		s.savedBudgets = string(encoded)
	} else if ctx.Err() == nil {
		s.Log.Warn("cannot save the rate-limit budgets", "error", err)
	}
}

// ledger keeps the rate limiter's state in the database, where replicas share it.
type ledger struct{ db *store.DB }

func (l ledger) Update(ctx context.Context, installation int64, change func([]byte) ([]byte, error)) error {
	return l.db.UpdateBudget(ctx, installation, change)
}
