package stored

import (
	"cmp"
	"time"
)

// Topic is the part of a pull request that a Claim is about.
type Topic string

// The topics.
const (
	TopicHead   Topic = "head"
	TopicBase   Topic = "base"
	TopicOpen   Topic = "open"
	TopicDraft  Topic = "draft"
	TopicLabel  Topic = "label"
	TopicQueue  Topic = "queue"
	TopicReview Topic = "review"
)

// Claim is what a webhook said about a pull request. GitHub's reads can lag, so it stands until one is at least as new.
type Claim struct {
	Topic Topic `json:"topic"`
	// Name is the label or the reviewer.
	Name string `json:"name,omitempty"`
	// Value is the head, the base, who changed the label, or a review's state as GraphQL spells it. On is the value of the other topics.
	Value    string `json:"value,omitempty"`
	On       bool   `json:"on,omitempty"`
	ReviewID int64  `json:"review_id,omitempty"`
	// At is by GitHub's clock, in whole seconds, and HeardAt by the server's.
	At      time.Time `json:"at,omitzero"`
	HeardAt time.Time `json:"heard_at"`
	// Shown means that a read has agreed with it.
	Shown bool `json:"shown,omitempty"`
}

// ClosedByMerge is the Value of a claim that a pull request has merged.
const ClosedByMerge = "merged"

// Compare orders two claims on one topic. It is 0 where it cannot be told which came first.
func (c Claim) Compare(other Claim) int {
	if c.Topic != TopicReview {
		return c.At.Compare(other.At)
	}
	// Ids rise, and in the alphabet as in life a review is dismissed after it is given.
	return cmp.Or(cmp.Compare(c.ReviewID, other.ReviewID), cmp.Compare(c.Value, other.Value))
}

// How long a webhook's word stands against reads, so that one that came late holds nothing for ever.
const (
	// LagLimit applies to a read that is provably older.
	LagLimit = 15 * time.Minute
	// TieLimit applies where it cannot be told which is newer.
	TieLimit = 15 * time.Second
)

// PolicyPush is a push that may have changed a repository's policy.
type PolicyPush struct {
	Branch  string    `json:"branch"`
	Before  string    `json:"before"`
	After   string    `json:"after"`
	HeardAt time.Time `json:"heard_at"`
	// Version is the file's, in a read that was at least as new. It is nil until there has been one.
	Version *string `json:"version,omitempty"`
}

// ShownBy reports whether a read of the policy is known to be at least as new as the push.
func (p PolicyPush) ShownBy(file PolicyFile, now time.Time) bool {
	return file.Commit == p.After || p.Version != nil && *p.Version == file.Version || file.Branch != p.Branch || now.Sub(p.HeardAt) > LagLimit
}
