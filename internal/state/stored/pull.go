package stored

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/internal/change/deps"

	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/internal/policy"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/reason"
)

// PullSummary is the part of a pull request's state that intake, the sweep and lists read.
type PullSummary struct {
	RepoID int64  `json:"repo_id"`
	Number int    `json:"number"`
	Open   bool   `json:"open"`
	Merged bool   `json:"merged,omitempty"`
	Head   string `json:"head"`
	Base   string `json:"base"`
	// Managed pull requests are approvebot's to merge. Permitted ones need no further approval.
	Managed   bool `json:"managed,omitempty"`
	Permitted bool `json:"permitted,omitempty"`
	// Granted means that a queue entry, a review or a passing check would have to be taken back to stop it.
	Granted bool `json:"granted,omitempty"`
	// Rank is that of its merge, and of the looks that lead to it.
	Rank   Rank         `json:"rank,omitempty"`
	CI     checks.State `json:"ci,omitempty"`
	Status Status       `json:"status"`
	Line   Line         `json:"line,omitempty"`

	// Revision is the policy's, as last decided under.
	Revision string `json:"revision"`
	Labelling
	// BaseCommit is set where an approval is, or would be, bound to it.
	BaseCommit string `json:"base_commit,omitempty"`
	// Protection identifies what the base requires, and Gated says that this includes the App's check.
	Protection string `json:"protection,omitempty"`
	Gated      bool   `json:"gated,omitempty"`
	// IgnoresChecks means that a check which still runs may not matter, so no read is put off for it.
	IgnoresChecks bool `json:"ignores_checks,omitempty"`
	// ReadsReviewRequests means that a change to those can change the verdict.
	ReadsReviewRequests bool `json:"reads_review_requests,omitempty"`
	// UpdatedAt is GitHub's, and zero when a later change could carry the same second.
	UpdatedAt time.Time `json:"updated_at,omitzero"`
	// Signature covers what a sweep can see cheaply, and is empty after a pass that reached no decision. Watched asks for that look in every sweep.
	Signature string `json:"signature,omitempty"`
	Watched   bool   `json:"watched,omitempty"`
	// ReadAloneUntil keeps it out of the sweep's batches, since GitHub could not answer for it there.
	ReadAloneUntil time.Time `json:"read_alone_until,omitzero"`
	// SettlesAt is the earliest time at which green CI could change anything.
	SettlesAt time.Time `json:"settles_at,omitzero"`
}

// Labelling is a pull request's labels, and which labels bear on its verdict.
type Labelling struct {
	Labels          []string      `json:"labels,omitempty"`
	QueueLabels     policy.Labels `json:"queue_label,omitempty"`
	HoldLabel       string        `json:"hold_label,omitempty"`
	RulesReadLabels bool          `json:"rules_read_labels,omitempty"`
}

// Heeds reports whether putting a label on could change the verdict.
func (l Labelling) Heeds(label string) bool {
	matters := l.RulesReadLabels || l.QueueLabels.Has(label) || strings.EqualFold(label, l.HoldLabel)
	return matters && !slices.Contains(l.Labels, label)
}

// Status says what a pull request waits for.
type Status struct {
	Reason reason.Code `json:"reason"`
	Text   string      `json:"text"`
}

// Line is a place in a base branch's queue. Only the first in line is woken, and it wakes the next.
type Line string

// The lines.
const (
	// AwaitsBase waits for the base's own CI.
	AwaitsBase Line = "base"
	// AwaitsTurn waits to be brought up to date, and HasTurn is the one that was.
	AwaitsTurn Line = "turn"
	HasTurn    Line = "updating"
)

// Pull is all that is remembered of a pull request. Its own task writes it, apart from AmendPull.
type Pull struct {
	PullSummary `json:"-"`

	Title  string `json:"title,omitempty"`
	URL    string `json:"url,omitempty"`
	Author string `json:"author,omitempty"`
	// Involved took part in it, for a hook on stuck, which fires without a read.
	Involved []string `json:"involved,omitempty"`
	// HeadSeenAt is by this server's clock, since a commit's date is its author's word.
	HeadSeenAt time.Time `json:"head_seen_at,omitzero"`
	// ReboundAt is when the base or the policy last changed under this head. Older reviews do not count.
	ReboundAt time.Time `json:"rebound_at,omitzero"`
	// BumpSince is when the pull request first proposed BumpKey.
	BumpKey   string    `json:"bump_key,omitempty"`
	BumpSince time.Time `json:"bump_since,omitzero"`

	Request    *desk.Request  `json:"request,omitempty"`
	Verdict    *desk.Verdict  `json:"verdict,omitempty"`
	ApprovalID string         `json:"approval_id,omitempty"`
	Report     *checks.Report `json:"report,omitempty"`
	// Notice is the refusal of the last click or review, and NoticeFor the record that was current then.
	Notice    string `json:"notice,omitempty"`
	NoticeFor string `json:"notice_for,omitempty"`

	// Failed and Running name the checks that make CI red, or that it waits for.
	Failed  []string `json:"failed,omitempty"`
	Running []string `json:"running,omitempty"`
	// Read is the last read without its checks and its texts, for the sweep and for when a read fails.
	Read   *ghdata.Pull `json:"read,omitempty"`
	ReadAt time.Time    `json:"read_at,omitzero"`
	// Behind is a head that lacks the base's tip and was refused for it, though GitHub does not call it behind.
	Behind string `json:"behind,omitempty"`
	// Announced identifies the standing events that hooks have been told of.
	Announced []string `json:"announced,omitempty"`
	// Claims are what recent webhooks said.
	Claims []Claim `json:"claims,omitempty"`

	Change  *Change  `json:"change,omitempty"`
	Labeler *Labeler `json:"labeler,omitempty"`
	People  *People  `json:"people,omitempty"`
	Parked  *Parked  `json:"parked,omitempty"`
	Retries `json:"retries,omitzero"`
	// Lost counts the merges of this head that failed without a refusal.
	Lost int `json:"lost,omitempty"`
	// Undismissed is the App's review that GitHub would not let it dismiss.
	Undismissed int64 `json:"undismissed,omitempty"`
	// Review and Queued are recorded before the call that makes them true.
	Review *OwnReview `json:"review,omitempty"`
	Queued *Queued    `json:"queued,omitempty"`
	// Group is the merge queue's commit that must carry the check too.
	Group string `json:"group,omitempty"`
	// UpdatedFrom lists the heads for which the App asked for an update. UpdateAskedAt is when the turn for the last one began.
	UpdatedFrom   []string  `json:"updated_from,omitempty"`
	UpdateAskedAt time.Time `json:"update_asked_at,omitzero"`
	Update        Update    `json:"update,omitzero"`
}

// Update is what GitHub has accepted of the requests to update the present head.
type Update struct {
	Accepted int `json:"accepted"`
	// Due is when the last one should have been made.
	Due time.Time `json:"due"`
}

// Retries counts brief waits in a row.
type Retries struct {
	Waits int `json:"waits,omitempty"`
	// Refusals are the waits that followed a no from GitHub. Only these lead to parking.
	Refusals int `json:"refusals,omitempty"`
}

// Clone copies the parts that a decision changes in place.
func (p Pull) Clone() Pull {
	p.Claims, p.UpdatedFrom = slices.Clone(p.Claims), slices.Clone(p.UpdatedFrom)
	if p.Review != nil {
		p.Review = new(*p.Review)
	}
	if p.Queued != nil {
		p.Queued = new(*p.Queued)
	}
	return p
}

// Conclusion is that of the check run, or empty.
func (p *Pull) Conclusion() checks.Conclusion {
	if p.Report == nil {
		return ""
	}
	return p.Report.Conclusion
}

// Change is what was learnt from a head's diff, so that it is read once.
type Change struct {
	// Key covers every input that the rest was worked out from.
	Key   string   `json:"key"`
	Paths []string `json:"paths,omitempty"`
	// Incomplete means that Paths may lack some.
	Incomplete bool       `json:"incomplete,omitempty"`
	Lines      string     `json:"lines,omitempty"`
	Bump       *bump.Bump `json:"bump,omitempty"`
	Scan       *desk.Scan `json:"scan,omitempty"`
	// Updates are the bump's direct changes, and Incoming every release that the change brings in.
	Updates  []desk.Update `json:"updates,omitempty"`
	Incoming deps.Incoming `json:"incoming,omitzero"`
	// Returned names the pull request in which this bump was merged before it was reverted.
	Returned int          `json:"returned,omitempty"`
	Policy   *PolicyCheck `json:"policy,omitempty"`
	// KnowsReleases is false for a change that was stored before lock files were read whole.
	KnowsReleases bool `json:"knows_releases,omitempty"`
}

// BumpIdentity is empty for any other change. It includes the files, since the same bump in another directory is another change.
func (c *Change) BumpIdentity() string {
	if c == nil || c.Bump == nil || c.Bump.Key() == "" {
		return ""
	}
	return Key(append([]string{c.Bump.Key()}, c.Paths...)...)
}

// PolicyCheck is the result of validating, testing and replaying a proposed policy.
type PolicyCheck struct {
	Passed bool `json:"passed"`
	// Report is Markdown.
	Report      string              `json:"report"`
	Annotations []checks.Annotation `json:"annotations,omitempty"`
}

// Labeler is who put the queue label on, and whether they may under a policy revision.
type Labeler struct {
	Login    string `json:"login"`
	Allowed  bool   `json:"allowed"`
	Revision string `json:"revision"`
}

// Parked is GitHub's refusal to merge the current head.
type Parked struct {
	Status Status `json:"status"`
	// A refusal that is not final is tried again at RetryAt, or when Conditions are set and change.
	Final      bool      `json:"final,omitempty"`
	Conditions string    `json:"conditions,omitempty"`
	RetryAt    time.Time `json:"retry_at,omitzero"`
}

// OwnReview is the App's approving review. ID is 0 until GitHub has confirmed it.
type OwnReview struct {
	ID   int64  `json:"id"`
	Head string `json:"head"`
	Base string `json:"base"`
	// SentAt is when it was asked for.
	SentAt time.Time `json:"sent_at,omitzero"`
}

// Queued is the App's entry in GitHub's merge queue.
type Queued struct {
	Merge     Merge `json:"merge"`
	Confirmed bool  `json:"confirmed,omitempty"`
	// SentAt is when it was asked for, and zero once an answer or a read has shown it.
	SentAt time.Time `json:"sent_at,omitzero"`
	// LeftAt is when it was first seen out of the queue.
	LeftAt time.Time `json:"left_at,omitzero"`
}

// PullSubject names a pull request in records and in the audit.
func PullSubject(repoID int64, number int) string { return fmt.Sprintf("pull:%d:%d", repoID, number) }
