package webhook

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// decisive are the actions that can change a decision.
var decisive = []string{
	"opened", "reopened", "synchronize", "edited", "closed", "labeled", "unlabeled",
	"ready_for_review", "converted_to_draft", "enqueued", "dequeued",
}

func pullRequest(d *delivery) error {
	number := d.PullRequest.Number
	if number <= 0 || !slices.Contains(decisive, d.Action) {
		return nil
	}
	known, err := state.FindPullSummary(d.tx, d.repo.ID, number)
	if err != nil {
		return err
	}
	settled, err := d.settled(number)
	if err != nil {
		return err
	}
	labeled := d.Action == "labeled"
	ownLabel := labeled && d.Sender.isBot() && d.Sender == d.PullRequest.User
	switch {
	case known != nil && known.Merged:
		return nil
	// A bot labels its pull request as it opens it, which should not cost a second read.
	case ownLabel && known != nil && known.Signature != "" && !known.Heeds(d.Label.Name):
		return nil
	case ownLabel && !settled && (known == nil || known.Signature == ""):
		return state.AddSignal(d.tx, d.repo.ID, number, stored.Signal{ID: d.id, At: time.Now(), Sender: d.Sender.Login, Label: d.Label.Name, Quiet: true})
	case labeled && (known == nil || strings.EqualFold(d.Label.Name, known.QueueLabel)):
		return d.signal(number, store.Normal, stored.Signal{Label: d.Label.Name})
	case !settled:
	case known == nil && d.Action == "closed":
		return nil
	case known == nil, !known.Open:
	case !known.Managed && d.Action == "closed":
		return state.AmendPull(d.tx, d.repo.ID, number, func(p *stored.PullSummary) { p.Open = false })
	case !known.Managed && known.Head == d.PullRequest.Head.SHA && known.Base == d.PullRequest.Base.Ref:
		// What is not approvebot's to merge costs one read a head.
		return nil
	}
	return d.interrupt(number)
}

// settled reports whether what is known of a pull request is final. A pass under way may be about to change it.
func (d *delivery) settled(number int) (bool, error) {
	task, err := store.FindTask(d.tx, d.repo.PullTask(number).Key)
	return task == nil || task.Due.After(time.Now()), err
}

func review(d *delivery) error {
	number, opinion := d.PullRequest.Number, strings.ToLower(d.Review.State)
	if number <= 0 || d.Action != "dismissed" && (d.Action != "submitted" || opinion != "approved" && opinion != "changes_requested") {
		return nil
	}
	known, err := state.FindPullSummary(d.tx, d.repo.ID, number)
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
			Head: d.Review.CommitID, Base: d.PullRequest.Base.Ref, SubmittedAt: d.Review.SubmittedAt, ReceivedAt: time.Now(),
		}
		if known != nil && known.Head == r.Head {
			r.Revision, r.BaseCommit = known.Revision, known.BaseCommit
		}
		if err := state.SaveReview(d.tx, d.repo.ID, number, r); err != nil {
			return err
		}
	}
	if settled, err := d.settled(number); err != nil || settled && known != nil && (!known.Managed || known.Merged) {
		return err
	}
	if !approves {
		return d.signal(number, store.Urgent, stored.Signal{})
	}
	return d.wake(number, store.Urgent, time.Time{})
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
	return d.signal(number, store.Normal, stored.Signal{Group: d.MergeGroup.HeadSHA})
}
