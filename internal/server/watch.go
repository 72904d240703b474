package server

import (
	"github.com/approvebot/approvebot/internal/approval/hooks"
	"github.com/approvebot/approvebot/internal/approval/notify"
	"github.com/approvebot/approvebot/internal/server/view"
	"github.com/approvebot/approvebot/store"
)

// hookHandlers run the tasks behind hooks that write to GitHub, hooks on stuck, and digests.
func (s *Server) hookHandlers() map[string]store.Handler {
	return map[string]store.Handler{
		hooks.TaskWrite:  hooks.Writer{DB: s.DB, GitHub: s.GitHub, Policies: s.Policies, Log: s.Log}.Handle,
		notify.TaskWatch: notify.Watcher{Settings: s.Settings, DB: s.DB, Policies: s.Policies, Stuck: s.stuckPulls}.Handle,
	}
}

// stuckPulls is the list that the Pull requests page calls stuck.
func (s *Server) stuckPulls(q store.Querier) (stuck []notify.Stuck, err error) {
	listed, err := view.NewReader(q, s.Policies).Pulls()
	for _, l := range listed {
		if l.Stuck {
			stuck = append(stuck, notify.Stuck{Repo: l.Repo.Repo, Number: l.Number, Title: l.Title, Reason: l.Reason, Since: l.Since})
		}
	}
	return stuck, err
}
