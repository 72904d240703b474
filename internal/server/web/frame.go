package web

import (
	"slices"
	"strings"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
)

// frame is what surrounds every page.
type frame struct {
	Title, Section string
	// Here is the page's own address, for forms to lead back to.
	Here    string
	Viewer  *viewer
	Pending int
	Pauses  []pauseView
	Refusal *reason.Refusal
	// Refresh is the number of seconds after which the script reads the page again, or 0.
	Refresh int
}

const (
	refreshSeconds = 10
	// soonSeconds is for a page that is about to change.
	soonSeconds = 3
)

// pauseView is a pause as the viewer may know it.
type pauseView struct {
	*stored.Pause
	Name      string
	CanResume bool
	// Idle marks a scope with no repository in it, which is probably misspelt.
	Idle bool
}

// frame fills in the pauses that bear on the repositories in can.
func (v *visit) frame(title, section string, can access) (frame, error) {
	f := frame{Title: title, Section: section, Viewer: v.viewer, Refresh: refreshSeconds}
	query := v.r.URL.Query()
	query.Del("keep")
	if f.Here = strings.TrimSuffix(v.r.URL.Path+"?"+query.Encode(), "?"); can.partial {
		f.Refresh = soonSeconds
	}
	pauses, err := state.Pauses(v.q)
	if err != nil || len(pauses) == 0 {
		return f, err
	}
	repos, err := state.Repos(v.q)
	for _, pause := range pauses {
		coversOneWith := func(role policy.Role) bool {
			return slices.ContainsFunc(repos, func(repo *stored.Repo) bool { return pause.Covers(repo.Target()) && can.has(repo.ID, role) })
		}
		everything, readable := pause.Scope == stored.Everything, coversOneWith(policy.RoleRead)
		if v.viewer.Owner || everything || readable {
			if !v.viewer.Owner && !coversOneWith(policy.RoleTriage) {
				pause = pause.Public()
			}
			f.Pauses = append(f.Pauses, pauseView{
				Pause: pause, Name: stored.ScopeName(pause.Scope), Idle: !everything && !readable,
				CanResume: v.viewer.Owner || !pause.ByOwner && can.has(pause.RepoID, policy.RoleMaintain),
			})
		}
	}
	return f, err
}

// pausedRepos lists the repositories that have a pause of their own, which shows even when nothing waits there.
func (v *visit) pausedRepos() (ids []int64, err error) {
	pauses, err := state.Pauses(v.q)
	for _, pause := range pauses {
		ids = append(ids, pause.RepoID)
	}
	return ids, err
}

// countedFrame adds the pending count without asking GitHub. A count that might be short is left out.
func (v *visit) countedFrame(title, section string, can access) (frame, error) {
	f, err := v.frame(title, section, can)
	if err != nil {
		return f, err
	}
	pending, err := state.Tallies(v.q, desk.Pending)
	if known := v.accessAmong(reposOf(pending), 0); !known.partial {
		f.Pending = known.count(pending)
	}
	return f, err
}

func reposOf(tallies []state.Tally) (ids []int64) {
	for _, tally := range tallies {
		ids = append(ids, tally.RepoID)
	}
	return ids
}

func (a access) count(tallies []state.Tally) (n int) {
	for _, tally := range tallies {
		if a.sees(tally.RepoID, tally.Kind) {
			n += tally.Count
		}
	}
	return n
}
