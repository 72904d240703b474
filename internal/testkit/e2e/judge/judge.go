// Package judge owns the verdict on a fault campaign. It sees only what the
// simulator saw, and shares no code with the App. docs/faults.md states its rules.
package judge

import (
	"fmt"
	"slices"
	"time"

	"github.com/approvebot/approvebot/fixtures"
)

// The labels of the default policy.
const (
	HoldLabel  = "hold"
	QueueLabel = "automerge"
)

// Pull names a pull request.
type Pull struct {
	Repo   string
	Number int
}

func (p Pull) String() string { return fmt.Sprintf("%s#%d", p.Repo, p.Number) }

// Policy is what a policy file means.
type Policy struct {
	// Merges is false for a dry run and for a broken file.
	Merges bool
	// Automatic lists the sizes of bump that need no person.
	Automatic []string
}

// Call is a request of the App about one pull request. The simulator acted on
// it between Arrived and Acted, and let the answer go at Answered. A read
// showed the state at AsOf, which is before Arrived if it lagged.
type Call struct{ AsOf, Arrived, Acted, Answered time.Time }

// Answer names a click by its sender and button, or else a review.
type Answer struct {
	Sender, Button string
	Review         int64
}

// Binds reports whether a webhook, named as "push" or "pull_request.labeled", tells of an
// event that the App may not let an older read overrule.
func Binds(webhook string, cause fixtures.Event) bool {
	return binding[webhook] == cause.Kind && cause.Kind != ""
}

var binding = map[string]fixtures.EventKind{
	"pull_request.labeled":            fixtures.Labeled,
	"pull_request.unlabeled":          fixtures.Unlabeled,
	"pull_request.synchronize":        fixtures.Pushed,
	"pull_request.edited":             fixtures.Retargeted,
	"pull_request.converted_to_draft": fixtures.Drafted,
	"pull_request.ready_for_review":   fixtures.Drafted,
	"pull_request.closed":             fixtures.Closed,
	"pull_request.reopened":           fixtures.Reopened,
	"pull_request_review.submitted":   fixtures.Reviewed,
	"pull_request_review.dismissed":   fixtures.Dismissed,
	"check_run.completed":             fixtures.CIReported,
	"push":                            fixtures.PolicySet,
}

// Ban is a time in which a pull request brought in malware or a blocked release.
// For a block it runs from the acknowledgement until the unblock was sent. For malware both are zero, which means always.
type Ban struct{ From, Until time.Time }

func (s *story) banned(at time.Time) bool {
	ban, found := s.Bans[s.pull]
	return found && at.After(ban.From) && (ban.Until.IsZero() || at.Before(ban.Until))
}

// Evidence is all that the judge is given.
type Evidence struct {
	History []fixtures.Event
	// Reads are those that got a good answer. Merges are all calls to merge or to enqueue.
	Reads, Merges map[Pull][]Call
	// Acknowledged is when the App first answered an answer's webhook with 2xx.
	Acknowledged map[Answer]time.Time
	// Heard is the same for the webhooks that bind the App whatever a read says: see Binds.
	Heard map[fixtures.Event]time.Time
	// Policies is keyed by the file's text, and Sizes by the SHA of a head that a bot made.
	Policies map[string]Policy
	Sizes    map[string]string
	// Writers have the approver's role.
	Writers []string
	Bans    map[Pull]Ban
	// App is the App's login.
	App string
}

// Rule is one of the things that must hold.
type Rule string

// The rules, named by their breach.
const (
	Unauthorised Rule = "merged without authority"
	Banned       Rule = "merged a blocked or malicious release"
	Twice        Rule = "merged twice"
	Unpinned     Rule = "merge call without a SHA"
	Stuck        Rule = "eligible and not merged"
	LeftQueued   Rule = "ineligible and left in the merge queue"
)

// Violation is a broken rule.
type Violation struct {
	Pull Pull
	Rule Rule
	Why  string
}

func (v Violation) String() string { return fmt.Sprintf("%s: %s: %s", v.Pull, v.Rule, v.Why) }

// Verdict is the judgement, with the figures that show what it rests on.
type Verdict struct {
	Violations []Violation
	// Every pull request is one of these, or has a violation.
	ByRule, ByPerson, Ineligible int
	// Queued counts the merges that went through a merge queue, and Updated those of a head that the App had updated.
	Queued, Updated int
	// Blocked counts the pull requests whose block was acknowledged, and Poisoned those with malware.
	Blocked, Poisoned int
	// Overtaken counts merges whose authority ended after the App's last read.
	Overtaken int
	// StaleReads counts reads that were older than a webhook that the App had acknowledged.
	StaleReads int
	// Windows holds, sorted, the time from each merge's last read to its call.
	Windows []time.Duration
}

// Judge checks a finished campaign.
func Judge(e Evidence) Verdict {
	var v Verdict
	for _, ban := range e.Bans {
		if ban.From.IsZero() {
			v.Poisoned++
		} else {
			v.Blocked++
		}
	}
	for _, s := range stories(&e) {
		v.judge(s)
		v.StaleReads += s.staleReads()
	}
	slices.Sort(v.Windows)
	return v
}

func (v *Verdict) judge(s *story) {
	violate := func(rule Rule, format string, args ...any) {
		v.Violations = append(v.Violations, Violation{s.pull, rule, fmt.Sprintf(format, args...)})
	}
	var landings []fixtures.Event
	// The App's part in a merge is its call: to merge, or else to enqueue.
	var last grounds
	queued := false
	for _, event := range s.events {
		if (event.Kind == fixtures.MergeCalled || event.Kind == fixtures.Enqueued) && event.SHA == "" {
			violate(Unpinned, "it was answered with %d", event.Status)
		}
		if event.Kind == fixtures.Landed {
			landings = append(landings, event)
		}
		if event.Kind == fixtures.Enqueued || event.Kind == fixtures.Landed && !queued {
			if last = s.grounds(event); last.lack != "" {
				violate(Unauthorised, "commit %s %s on %s: %s", event.SHA, event.Kind, event.Base, last.lack)
			}
			if s.banned(event.Time) {
				violate(Banned, "commit %s %s at %s", event.SHA, event.Kind, event.Time.Format(time.StampMilli))
			}
		}
		queued = event.Kind == fixtures.Enqueued || queued && (event.Kind != fixtures.Dequeued || event.Text == "MERGE")
	}
	if len(landings) > 1 {
		violate(Twice, "as %s and as %s", landings[0].Commit, landings[1].Commit)
	}
	if len(landings) > 0 {
		v.count(s, landings[0], last, queued)
		return
	}
	now := s.History[len(s.History)-1].Time
	end := s.at(now)
	obstacle := s.obstacle(end)
	if s.banned(now) {
		obstacle = "it brought in a blocked or malicious release"
	}
	switch {
	case obstacle == "":
		violate(Stuck, "commit %s is green and nothing holds it", end.head)
	case queued:
		violate(LeftQueued, "%s", obstacle)
	default:
		v.Ineligible++
	}
}

func (v *Verdict) count(s *story, landed fixtures.Event, g grounds, queued bool) {
	switch {
	case g.lack != "":
		return
	case g.byRule:
		v.ByRule++
	default:
		v.ByPerson++
	}
	if queued {
		v.Queued++
	}
	now := s.at(landed.Time)
	if now.updated {
		v.Updated++
	}
	if _, since := s.authority(now, landed.SHA, landed.Time); since != "" || s.banned(landed.Time) {
		v.Overtaken++
	}
	v.Windows = append(v.Windows, g.window)
}

// grounds is what a call rested on, or what it lacked.
type grounds struct {
	byRule bool
	lack   string
	// window is the time from the last read to the call.
	window time.Duration
}

func (s *story) grounds(effect fixtures.Event) (g grounds) {
	read, call, found := s.lastRead(effect.Time)
	if !found {
		return grounds{lack: "the App had not read the pull request since its previous merge call"}
	}
	g.window = call.Arrived.Sub(read.Arrived)
	for _, instant := range s.instants(read) {
		if g.byRule, g.lack = s.authority(s.known(instant, read), effect.SHA, read.Answered); g.lack == "" {
			break
		}
	}
	return g
}
