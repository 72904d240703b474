package decide

import (
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/internal/state/stored"
)

// Decision either names an input that is missing, or says what to commit, do and wait for.
type Decision struct {
	Need Input

	// Pull is the next state, with what to show. It is committed with Changes. If it is nil there is nothing to commit.
	Pull    *stored.Pull
	Changes []Change
	// Releases is the case that its releases were judged on, if they were.
	Releases *release.Case
	// Checks are check runs for commits other than the head.
	Checks []Check
	// Effect is performed after the commit, and its outcome goes into the next snapshot. Without one, the pass ends.
	Effect Effect
	Wake   Wake
}

// Check is a report for a commit.
type Check struct {
	Commit string
	Report checks.Report
}

// Wake says when to decide again, if no webhook comes first.
type Wake struct {
	At time.Time
	// Retry is a wait so short that the repository's turn is kept.
	Retry time.Duration
	// Budget is the rate limit that the merge waits for. Failure makes the task back off.
	Budget, Failure error
}

// Input is something that a Snapshot lacks.
type Input interface{ input() }

type isInput struct{}

func (isInput) input() {}

// The inputs. Each fills the Snapshot's field of that name, unless it says otherwise.
type (
	NeedRead struct{ isInput }
	// NeedPages makes the Read whole.
	NeedPages       struct{ isInput }
	NeedIdentity    struct{ isInput }
	NeedQueueCommit struct{ isInput }
	NeedUnstarted   struct{ isInput }
	NeedBase        struct{ isInput }
	NeedLanding     struct{ isInput }
	NeedMayPush     struct{ isInput }
	// NeedAncestry fills HasBaseTip.
	NeedAncestry struct{ isInput }
	// NeedBudget sets aside what a merge takes, with the review and the passing check that must come first.
	NeedBudget struct {
		isInput
		Rank          stored.Rank
		Review, Check bool
	}
	// NeedLabeler asks whether Login may queue a pull request. Without a Login it asks who put the label on.
	NeedLabeler struct {
		isInput
		Login string
	}
	// NeedChange reads the diff. Bump is set if the pull request is provably its bot's own work.
	NeedChange struct {
		isInput
		Key  string
		Bump bool
	}
	// NeedScan adds a scan to a Change.
	NeedScan struct {
		isInput
		Of stored.Change
	}
	// NeedProposal gives a Change that holds only the check of a proposed policy.
	NeedProposal struct{ isInput }
	// NeedRoles rechecks a record's approvers, or without one the queue label's sender.
	NeedRoles struct {
		isInput
		Record *stored.Approval
	}
)

// Effect is something done outside the commit.
type Effect interface{ effect() }

type isEffect struct{}

func (isEffect) effect() {}

// The effects.
type (
	// Reload does nothing. It follows changes whose result the decision must see, such as a new record's id.
	Reload struct{ isEffect }
	// Answer passes a click or a review to the inbox, like an answer from any other surface.
	Answer struct {
		isEffect
		Click  *stored.Signal
		Review *stored.Review
		Record string
		// Target and Terms are for a click on Try again, which has no record.
		Target stored.Target
		Terms  stored.Terms
	}
	Dequeue struct {
		isEffect
		Why string
	}
	Dismiss struct {
		isEffect
		Review       int64
		Why, Message string
	}
	Approve struct {
		isEffect
		Body string
	}
	// UpdateBranch asks GitHub to merge the base in, or with a Label asks the bot to rebase.
	UpdateBranch struct {
		isEffect
		Label string
	}
	// PassCheck writes the head's check run now, since protection requires it.
	PassCheck struct{ isEffect }
	Enqueue   struct{ isEffect }
	Merge     struct {
		isEffect
		Intent stored.Merge
	}
)

// Change is a write that is committed with the next state.
type Change interface{ change() }

type isChange struct{}

func (isChange) change() {}

// Audit appends an entry to the audit.
type Audit stored.Entry

func (Audit) change() {}

// The other changes.
type (
	// OpenRecord raises a record, or with From one that inherits an approval.
	OpenRecord struct {
		isChange
		Draft stored.Approval
		From  *stored.Approval
		Why   string
	}
	// ReopenHold raises a hook's item again.
	ReopenHold struct {
		isChange
		Item stored.Approval
	}
	// RewordRecord saves a record whose wording has changed while what it binds has not.
	RewordRecord struct {
		isChange
		Record stored.Approval
	}
	// MoveRecord takes a record one step along its life. Executing begins a use, and Approved gives one back.
	MoveRecord struct {
		isChange
		ID  string
		To  desk.State
		Why stored.Status
	}
	// SaveMerge writes an intent or an outcome. With Ask, it first opens that record for a person to settle.
	SaveMerge struct {
		isChange
		Merge stored.Merge
		Ask   *stored.Approval
	}
	DropMerge struct {
		isChange
		Merge stored.Merge
	}
	DropSignal struct {
		isChange
		ID string
	}
	SaveReview struct {
		isChange
		Review stored.Review
	}
	// WatchCI tells intake which units to wait for, and remembers failures.
	WatchCI struct {
		isChange
		Running, Over []string
		Failed        []checks.Result
	}
	// HaltBase stops automatic merges into the base, or with no Culprit lets them go on.
	HaltBase struct {
		isChange
		Culprit string
	}
	// Fire runs the policy's hooks on an event. Occasion tells a new event from a repeat.
	Fire struct {
		isChange
		On, Occasion string
		Status       stored.Status
		Target       stored.Target
		Approval     string
		Involved     []string
	}
	// PostMerge is the work that is left after a merge. It is also the payload of its task.
	PostMerge struct {
		isChange
		// Scan is set for an auto-approval that no scan has seen, and Branch when it is to be deleted.
		Scan   bool   `json:"scan,omitempty"`
		Branch string `json:"branch,omitempty"`
	}
)
