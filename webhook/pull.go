package webhook

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/approvebot/approvebot/internal/change/scan"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// decisive are the actions that can change a decision.
var decisive = []string{
	"opened", "reopened", "synchronize", "edited", "closed", "labeled", "unlabeled",
	"ready_for_review", "converted_to_draft", "enqueued", "dequeued", "review_requested", "review_request_removed",
}

func pullRequest(d *delivery) error {
	number := d.PullRequest.Number
	if number <= 0 || !slices.Contains(decisive, d.Action) {
		return nil
	}
	known, busy, err := state.FindPullAtWork(d.tx, d.repo, number)
	if err != nil {
		return err
	}
	if strings.HasPrefix(d.Action, "review_request") && (known == nil || !known.ReadsReviewRequests) {
		return nil
	}
	signal := stored.Signal{Claim: d.claim(known)}
	if d.Action == "labeled" {
		signal.Label = d.Label.Name
	}
	// A bot labels its pull request as it opens it, which should not cost a second read.
	ownLabel := d.Action == "labeled" && d.Sender.isBot() && d.Sender == d.PullRequest.User
	switch {
	case known != nil && known.Merged, ownLabel && known != nil && known.Signature != "" && !known.Heeds(d.Label.Name):
		return nil
	case busy:
		// A pass under way may be about to change what is known.
		signal.Quiet = ownLabel && (known == nil || known.Signature == "")
	case known == nil || !known.Open:
		signal.Quiet = d.Action == "closed"
	case known.Managed, d.Action == "labeled" && known.QueueLabels.Has(d.Label.Name):
	case d.Action == "closed":
		if err := state.AmendPull(d.tx, d.repo.ID, number, func(p *stored.PullSummary) { p.Open = false }); err != nil {
			return err
		}
		signal.Quiet = true
	default:
		// What is not approvebot's to merge costs one read a head.
		signal.Quiet = known.Head == d.PullRequest.Head.SHA && known.Base == d.PullRequest.Base.Ref
	}
	return d.signal(number, stopping(known, d.priority()), signal)
}

// priority puts a colleague's pull request first, since a required check blocks it. An outsider's waits like a bot's.
func (d *delivery) priority() store.Priority {
	pull := d.PullRequest
	insider := pull.Head.Repo.ID == d.repo.ID || slices.Contains([]string{"OWNER", "MEMBER", "COLLABORATOR"}, pull.Association)
	if insider && !pull.User.isBot() {
		return store.Urgent
	}
	// A bump that sounds small will probably merge by itself, so those that need a button are read first.
	if m := versionsInTitle.FindStringSubmatch(pull.Title); pull.User.isBot() && m != nil && (m[1] == "" || m[1] == m[2]) {
		return store.Low
	}
	return store.Normal
}

// versionsInTitle finds the major versions in "from 1.2.3 to 1.2.4". Renovate names only the new one, and a major as "v2".
var versionsInTitle = regexp.MustCompile(`(?:from v?(\d+)\.\S+ )?to v?([1-9]\d*)\.\d`)

// claim is what a pull_request event says has changed, or nil.
func (d *delivery) claim(known *stored.PullSummary) *stored.Claim {
	switch action := d.Action; action {
	case "opened", "reopened", "closed":
		if d.PullRequest.Merged {
			return &stored.Claim{Topic: stored.TopicOpen, Value: stored.ClosedByMerge}
		}
		return &stored.Claim{Topic: stored.TopicOpen, On: action != "closed"}
	case "synchronize":
		return &stored.Claim{Topic: stored.TopicHead, Value: d.PullRequest.Head.SHA}
	case "labeled", "unlabeled":
		return &stored.Claim{Topic: stored.TopicLabel, Name: scan.Redact(d.Label.Name), Value: d.Sender.Login, On: action == "labeled"}
	case "converted_to_draft", "ready_for_review":
		return &stored.Claim{Topic: stored.TopicDraft, On: action == "converted_to_draft"}
	case "review_requested", "review_request_removed":
		name := cmp.Or(d.RequestedReviewer.Login, d.repo.Owner()+"/"+d.RequestedTeam.Slug)
		return &stored.Claim{Topic: stored.TopicReviewRequest, Name: name, On: action == "review_requested"}
	case "enqueued", "dequeued":
		if strings.EqualFold(d.Reason, "merge") {
			// It leaves the queue a moment before it shows as merged.
			return &stored.Claim{Topic: stored.TopicOpen, Value: stored.ClosedByMerge}
		}
		return &stored.Claim{Topic: stored.TopicQueue, On: action == "enqueued"}
	}
	if d.Changes.Base != nil || known != nil && known.Base != d.PullRequest.Base.Ref {
		return &stored.Claim{Topic: stored.TopicBase, Value: d.PullRequest.Base.Ref}
	}
	return nil
}

func review(d *delivery) error {
	number, opinion := d.PullRequest.Number, strings.ToLower(d.Review.State)
	if number <= 0 || d.Action != "dismissed" && (d.Action != "submitted" || opinion != "approved" && opinion != "changes_requested") {
		return nil
	}
	known, busy, err := state.FindPullAtWork(d.tx, d.repo, number)
	if err != nil {
		return err
	}
	approves := d.Action == "submitted" && opinion == "approved"
	if d.Review.User.isBot() {
		// A bot's approval never counts here, though protection may count it.
		awaited := known != nil && (known.Status.Reason == reason.ReviewRequired || known.Status.Reason == reason.ChangesRequested)
		if approves && !awaited {
			return nil
		}
	} else {
		r := stored.Review{
			ID: d.Review.ID, Reviewer: d.Review.User.Login, Approves: approves,
			Head: d.Review.CommitID, Base: d.PullRequest.Base.Ref, SubmittedAt: d.Review.SubmittedAt, ReceivedAt: clock.Now(),
		}
		if known != nil && known.Head == r.Head {
			r.Revision, r.BaseCommit = known.Revision, known.BaseCommit
		}
		if err := state.SaveReview(d.tx, d.repo.ID, number, r); err != nil {
			return err
		}
	}
	if d.Action == "dismissed" {
		opinion = d.Action
	}
	if known != nil && known.Merged {
		return nil
	}
	claim := &stored.Claim{Topic: stored.TopicReview, Name: d.Review.User.Login, Value: strings.ToUpper(opinion), ReviewID: d.Review.ID}
	return d.signal(number, stopping(known, store.Urgent), stored.Signal{Claim: claim, Quiet: !busy && known != nil && !known.Managed})
}

// groupRef is how GitHub names a merge queue's branch: .../pr-NUMBER-BASESHA.
var groupRef = regexp.MustCompile(`/pr-(\d{1,9})-[0-9a-f]+$`)

func mergeGroup(d *delivery) error {
	match := groupRef.FindStringSubmatch(d.MergeGroup.HeadRef)
	if d.Action != "checks_requested" || match == nil {
		return nil
	}
	number, err := strconv.Atoi(match[1])
	if err != nil {
		return err
	}
	// The whole queue waits for this check.
	return d.signal(number, store.Urgent, stored.Signal{Group: d.MergeGroup.HeadSHA})
}
