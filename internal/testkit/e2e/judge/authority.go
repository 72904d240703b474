package judge

import (
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/fixtures"
)

// authority says whether a commit could be merged at a moment, and if not, what it lacked.
// A revocation counts if the App had acknowledged it by heard.
func (s *story) authority(m *moment, sha string, heard time.Time) (byRule bool, lack string) {
	if m.head != sha {
		return false, "the App had judged commit " + m.head
	}
	if obstacle := s.obstacle(m); obstacle != "" {
		return false, obstacle
	}
	untouched := !slices.ContainsFunc(m.involved, func(login string) bool { return login != m.author })
	if isBot(m.author) && untouched && slices.Contains(m.policy.Automatic, m.size) {
		return true, ""
	}
	if slices.ContainsFunc(m.clicks, func(click fixtures.Event) bool { return s.clickApproves(m, click, heard) }) ||
		slices.ContainsFunc(m.reviews, func(review fixtures.Event) bool { return s.reviewApproves(m, review, heard) }) {
		return false, ""
	}
	return false, "no rule permitted it and no approval stood"
}

func isBot(login string) bool { return login == fixtures.Dependabot || login == fixtures.Renovate }

// obstacle names what stops a merge whoever approves it.
func (s *story) obstacle(m *moment) string {
	switch {
	case m.closed:
		return "it was closed"
	case m.draft:
		return "it was a draft"
	case !isBot(m.author) && !s.writes(m.queuedBy):
		return "nobody with the role had queued it"
	case !m.policy.Merges:
		return "the policy allowed no merges"
	case m.held:
		return "it was on hold"
	case len(m.jobs) == 0:
		return "it had no CI"
	}
	for job, state := range m.jobs {
		if state != "success" {
			return "its job " + job + " was " + state
		}
	}
	for reviewer, review := range m.opinions {
		if review.State == fixtures.ChangesRequested && !m.dismissed[review.ID] && s.writes(reviewer) {
			return reviewer + " had asked for changes"
		}
	}
	return ""
}

func (s *story) writes(login string) bool { return slices.Contains(s.Writers, login) }

func (s *story) mayApprove(m *moment, login string) bool {
	return s.writes(login) && !slices.Contains(m.involved, login)
}

// current reports whether a click was on a check of this head and base, written under this policy.
func (m *moment) current(click fixtures.Event) bool {
	_, base, _ := strings.Cut(click.ExternalID, ":")
	return click.SHA == m.head && base == m.base && m.written[click.ID].After(m.policySince)
}

// request is the part of a button's identifier that all buttons of one request share.
func request(click fixtures.Event) string {
	_, id, _ := strings.Cut(click.Text, ":")
	return id
}

func (s *story) acknowledgedBy(answer Answer, limit time.Time) bool {
	at, acknowledged := s.Acknowledged[answer]
	return acknowledged && at.Before(limit)
}

// pressed reports whether a click was of that button, by someone with the role, and known to the App by then.
func (s *story) pressed(click fixtures.Event, label string, by time.Time) bool {
	return click.Name == label && s.writes(click.Actor) && s.acknowledgedBy(Answer{Sender: click.Actor, Button: click.Text}, by)
}

func (s *story) clickApproves(m *moment, click fixtures.Event, heard time.Time) bool {
	if click.Name != "Approve" || !s.mayApprove(m, click.Actor) || !m.current(click) {
		return false
	}
	return !slices.ContainsFunc(m.clicks, func(other fixtures.Event) bool {
		return request(other) == request(click) && (s.pressed(other, "Revoke", heard) || s.pressed(other, "Reject", click.Time))
	})
}

func (s *story) reviewApproves(m *moment, review fixtures.Event, heard time.Time) bool {
	if review.State != fixtures.Approved || !s.mayApprove(m, review.Actor) || review.SHA != m.head || review.Base != m.base || m.dismissed[review.ID] {
		return false
	}
	if slices.ContainsFunc(m.reviews, func(later fixtures.Event) bool {
		return later.Actor == review.Actor && later.ID > review.ID && later.State == fixtures.ChangesRequested
	}) {
		return false
	}
	// A review names no policy, so it is given to the one under which the App heard of it.
	answer, shown := Answer{Review: review.ID}, m.shown[review.SHA]
	if !shown.IsZero() && shown.Before(review.Time) && s.acknowledgedBy(answer, m.policySince) {
		return false
	}
	return !slices.ContainsFunc(m.clicks, func(click fixtures.Event) bool {
		return m.current(click) && s.pressed(click, "Revoke", heard) && s.acknowledgedBy(answer, m.written[click.ID])
	})
}
