package web

import (
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/internal/release/fleet"
	"github.com/approvebot/approvebot/internal/server/view"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text/names"
)

// access is what the viewer may see and do in some repositories. In any other they may do nothing.
type access struct {
	viewer *viewer
	roles  map[int64]policy.Role
	// partial is set when some roles are not known yet.
	partial bool
}

// errNotVisible is the same for what does not exist and what is hidden, so that it tells nothing.
var errNotVisible = reason.NotVisible.Refuse("There is nothing here that you may see: it does not exist, approvebot has not read it, or you lack the role. Check the address, or ask for access to the repository.")

func (a access) has(repoID int64, role policy.Role) bool {
	return a.viewer.Owner || a.roles[repoID].AtLeast(role)
}

// member reports whether someone gave the viewer a role. On a public repository everybody has read.
func (a access) member(repoID int64) bool { return a.has(repoID, policy.RoleTriage) }

func (a access) reads(repoID int64) bool { return a.has(repoID, policy.RoleRead) }

// filter leaves a mere reader what the check run tells them. Every reason, note and name on a page passes through it.
func (a access) filter(facts view.Facts) view.Facts {
	if a.member(facts.Repo.ID) {
		return facts
	}
	return facts.Public()
}

// filterPull words a row of a release's page from the filtered facts, and keeps GitHub's errors from a mere reader.
func (a access) filterPull(pull fleet.Pull, facts view.Facts) fleet.Pull {
	if pull.Text = ""; pull.State == release.Open {
		pull.Text = a.filter(facts).Why().Text
	}
	if pull.Recall != nil && !a.member(pull.RepoID) {
		pull.Recall = new(*pull.Recall)
		pull.Recall.Problem = ""
	}
	return pull
}

func isMerge(kind string) bool { return kind == desk.KindSelfMerge || kind == desk.KindQueuedMerge }

// sees lets a mere reader see only merges, about which the check run tells them as much.
func (a access) sees(repoID int64, kind string) bool {
	return isMerge(kind) && a.reads(repoID) || a.member(repoID)
}

func (a access) decides(facts view.Facts) bool {
	return a.viewer.Owner || facts.Repo.Active && a.has(facts.Repo.ID, facts.Record.Terms.Role)
}

// whyNotApprove says why the viewer, who may decide a pending record, can only reject it.
func (a access) whyNotApprove(record *stored.Approval) string {
	switch {
	case a.viewer.votedFor(record):
		return "You have approved this. It waits for others."
	case a.viewer.Token:
		return ""
	case names.Contains(record.Terms.Excluded, a.viewer.Login):
		return "You took part in this, so someone else must approve it."
	case record.Terms.OwnerOnly:
		return "Only the owner token can approve this: not all of its authors are known."
	}
	return ""
}

func (v *visit) findRepo(id int64) (*stored.Repo, error) { return state.RepoByID(v.q, id) }

// accessTo covers one repository.
func (v *visit) accessTo(repoID int64) (access, error) {
	if v.viewer.Owner || repoID == 0 {
		return access{viewer: v.viewer}, nil
	}
	role, err := v.roles.one(v.r.Context(), v.viewer.Login, repoID, v.findRepo)
	return access{viewer: v.viewer, roles: map[int64]policy.Role{repoID: role}}, err
}

// accessAmong covers a list, asking GitHub about at most limit repositories, the earlier ones first.
func (v *visit) accessAmong(repoIDs []int64, limit int) access {
	if v.viewer.Owner {
		return access{viewer: v.viewer}
	}
	var distinct []int64
	seen := map[int64]bool{0: true}
	for _, id := range repoIDs {
		if !seen[id] {
			seen[id], distinct = true, append(distinct, id)
		}
	}
	roles, complete := v.roles.many(v.r.Context(), v.viewer.Login, distinct, limit, v.findRepo)
	return access{viewer: v.viewer, roles: roles, partial: !complete}
}
