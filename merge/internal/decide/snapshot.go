package decide

import (
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
)

// Snapshot is all that a decision rests on.
type Snapshot struct {
	Now    time.Time
	Server Server
	Repo   stored.Repo
	// Pull is the state that the last decision left, and Facts what webhooks, people and the clock have stored.
	Pull  stored.Pull
	Facts stored.Facts
	// FailedPasses counts the passes before this one that failed in a row.
	FailedPasses int

	// These are empty until a Decision has asked for the Input of that name.
	Read        *Read
	Identity    *Identity
	Labeler     *stored.Labeler
	People      *stored.People
	QueueCommit *string
	Unstarted   *[]checks.Result
	Change      *stored.Change
	Releases    *Releases
	Base        *Base
	Landing     *Landing
	MayPush     *bool
	HasBaseTip  *bool
	Budget      bool
	Roles       *Roles
	// Failure says why the last input that was asked for could not be had.
	Failure *Failure

	// Outcomes are those of this pass's effects. All but the first Recorded have yet to be committed.
	Outcomes []Outcome
	Recorded int
}

// Server is what the decision needs of the server's settings.
type Server struct {
	AppID     int64
	PublicURL string
	// NoButtons means that webhooks are off, so that a click would never arrive.
	NoButtons bool
	// AdvisoryInterval is how long an answer from OSV counts.
	AdvisoryInterval time.Duration
}

// Read is GitHub's answer about a pull request.
type Read struct {
	// At is when it was asked for, and Before what was stored then.
	At     time.Time
	Before stored.Facts
	// Pull is nil when GitHub has no such pull request. Its title and labels hold no secrets.
	Pull   *ghdata.Pull
	Policy Policy
	// Whole means that the further pages of its lists were read. Recalled marks a read from Recall.
	Whole, Recalled bool
}

// Policy is the one in force.
type Policy struct {
	config.Effective
	Enabled bool
	// Source names the file, URL links to it, and Broken says what is wrong with it.
	Source, URL, Broken string
}

// Identity is the App's login, and what agents submitted from the pull request's branch.
type Identity struct {
	Login       string
	Submissions []Submission
}

// Submission has no Limits if its agent is no longer configured.
type Submission struct {
	stored.Submission
	Limits *desk.Agent
}

// Base is what is known of the base branch.
type Base struct {
	// Updating is the pull request whose turn it is to be up to date.
	Updating int
	// Halted is the merge that is on record as having turned it red.
	Halted string
	// Ours are approvebot's last merges into it. History is read only where there is cause.
	Ours    []*stored.Merge
	History []ghdata.Landed
}

// Landing is what has reached the base since a merge whose answer was lost. Complete means that none is missing.
type Landing struct {
	Commits  []ghdata.Landed
	Complete bool
}

// Roles says that GitHub was asked, in this pass, about those on whose word the merge rests.
type Roles struct {
	// Record is the approval whose approvers passed. It is empty if the queue label's sender was asked about.
	Record string
}

// Outcome is what came of an effect.
type Outcome struct {
	Effect  Effect
	Failure *Failure
	// One of these is the answer, where the effect has one.
	Commit   string
	ReviewID int64
	Shown    checks.Conclusion
	Refusal  *reason.Refusal
}

// Failure describes a call that went wrong.
type Failure struct {
	Err error
	// Refusal is set if GitHub said no. NotDone means that the call provably had no effect, and Answered that GitHub is done with it.
	Refusal           *ghdata.Refusal
	NotDone, Answered bool
	// Until is set if it must wait for a rate limit.
	Until time.Time
}
