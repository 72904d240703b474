package stored

import (
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/release"
)

// Kinds of task about releases.
const (
	// TaskAges asks deps.dev. TaskAdvisories asks OSV for open pull requests, and TaskRecheck for recent merges.
	TaskRecheck    = "recheck"
	TaskAges       = "ages"
	TaskAdvisories = "advisories"
	// TaskRejudge finds the pull requests for which new facts make a difference.
	TaskRejudge = "rejudge"
	// TaskSoak reads a repository's bases for the waves that wait on it.
	TaskSoak = "soak"
	// TaskBlocked fires a block's hooks.
	TaskBlocked = "blocked"
	TaskRecall  = "recall"
)

// TrackedPull is a pull request that brings releases in.
type TrackedPull struct {
	RepoID int64         `json:"repo_id"`
	Number int           `json:"number"`
	State  release.State `json:"state"`
	// Since is when it first named the releases that it names now, and EndedAt when it was seen closed or merged.
	Since   time.Time `json:"since"`
	EndedAt time.Time `json:"ended_at,omitzero"`
	// Waves is its policy's waves as JSON, while it is open and an earlier wave could hold it.
	Waves string `json:"-"`

	// These repeat the pull request's state, so that a release's list reads little.
	Title      string       `json:"title,omitempty"`
	URL        string       `json:"url,omitempty"`
	Base       string       `json:"base"`
	Status     Status       `json:"status"`
	CI         checks.State `json:"ci,omitempty"`
	Permitted  bool         `json:"permitted,omitempty"`
	Granted    bool         `json:"granted,omitempty"`
	Queued     bool         `json:"queued,omitempty"`
	ApprovalID string       `json:"approval_id,omitempty"`
	// Rejected outlasts the pull request's closing.
	Rejected bool `json:"rejected,omitempty"`

	// Named, Case and Outcome are digests: of the named releases, of what was judged, and of what came of it.
	Named   string `json:"named,omitempty"`
	Case    string `json:"case,omitempty"`
	Outcome string `json:"outcome,omitempty"`
}

// ReleaseRole is the part that a release has in a pull request.
type ReleaseRole string

// The roles. The first two are brought in. RoleUnread stands for whatever an unread lock file holds.
const (
	RoleNamed    ReleaseRole = "named"
	RoleAlong    ReleaseRole = "along"
	RoleReplaced ReleaseRole = "replaced"
	RoleUnread   ReleaseRole = "unread"
)

// PullRelease ties a release to a pull request.
type PullRelease struct {
	ID release.ID
	// Key finds its facts.
	Key  string
	Role ReleaseRole
	// WantsAge and WantsAdvisories are the only cause of any lookup.
	WantsAge, WantsAdvisories bool
}

// RecallState is how far a revert has got.
type RecallState string

// The states of a recall.
const (
	RecallPending RecallState = "pending"
	RecallOpened  RecallState = "opened"
	RecallFailed  RecallState = "failed"
)

// Recall is the one revert of a merged pull request.
type Recall struct {
	RepoID  int64       `json:"repo_id"`
	Number  int         `json:"number"`
	Release release.ID  `json:"release"`
	State   RecallState `json:"state"`
	// SentAt is recorded before each call, so that a revert whose answer was lost is looked for and not opened twice.
	SentAt time.Time `json:"sent_at,omitzero"`
	// Revert and URL are the revert's pull request. Problem says why there is none.
	Revert  int    `json:"revert,omitempty"`
	URL     string `json:"url,omitempty"`
	Problem string `json:"problem,omitempty"`
}
