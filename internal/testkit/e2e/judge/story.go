package judge

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/approvebot/approvebot/fixtures"
)

// story is the part of the history that bears on one pull request.
type story struct {
	*Evidence
	pull   Pull
	events []fixtures.Event
}

// stories splits the history. Checks and clicks name their pull request in the run's external id, and CI goes by the commit.
func stories(e *Evidence) (all []*story) {
	type commit struct{ repo, sha string }
	byPull, byHead, byRepo := map[Pull]*story{}, map[commit][]*story{}, map[string][]*story{}
	policies := map[string]fixtures.Event{}
	for _, event := range e.History {
		pull, head := Pull{event.Repo, event.Number}, commit{event.Repo, event.SHA}
		if number, _, found := strings.Cut(event.ExternalID, ":"); found {
			pull.Number, _ = strconv.Atoi(number)
		}
		if event.Kind == fixtures.Opened {
			s := &story{Evidence: e, pull: pull, events: []fixtures.Event{policies[event.Repo]}}
			all, byPull[pull], byRepo[event.Repo] = append(all, s), s, append(byRepo[event.Repo], s)
		}
		var concerned []*story
		switch s := byPull[pull]; {
		case event.Kind == fixtures.PolicySet:
			policies[event.Repo], concerned = event, byRepo[event.Repo]
		case event.Kind == fixtures.CIReported:
			concerned = byHead[head]
		case s != nil:
			if concerned = []*story{s}; event.Kind == fixtures.Opened || event.Kind == fixtures.Pushed {
				byHead[head] = append(byHead[head], s)
			}
		}
		for _, s := range concerned {
			s.events = append(s.events, event)
		}
	}
	return all
}

// Story returns the events that bear on a pull request, for looking into a violation.
func Story(e Evidence, pull Pull) []fixtures.Event {
	for _, s := range stories(&e) {
		if s.pull == pull {
			return s.events
		}
	}
	return nil
}

// moment is a pull request as it stood at one time.
type moment struct {
	author, head, base  string
	closed, draft, held bool
	queuedBy            string
	// size is that of a bump. updated means that the head is the App's merge of the base, which changes no size.
	size    string
	updated bool
	// involved opened it or pushed to it, the App aside.
	involved    []string
	policy      Policy
	policySince time.Time
	// jobs are those of the head.
	jobs map[string]string
	// reviews and clicks are all so far, and opinions each reviewer's newest.
	reviews, clicks []fixtures.Event
	opinions        map[string]fixtures.Event
	dismissed       map[int64]bool
	// written is when each check run was last written, and shown when each commit first had one.
	written map[int64]time.Time
	shown   map[string]time.Time
}

// at is the pull request as it really stood.
func (s *story) at(instant time.Time) *moment {
	return s.replay(func(event fixtures.Event) bool { return !event.Time.After(instant) })
}

// known is what the App knew after a read that showed an instant: the state at that instant,
// the webhooks that it had acknowledged, its own checks and the clicks on them.
func (s *story) known(instant time.Time, read Call) *moment {
	return s.replay(func(event fixtures.Event) bool {
		own := event.Kind == fixtures.Checked || event.Kind == fixtures.Clicked
		return !event.Time.After(instant) || s.heardBy(event, read.Answered) || own && !event.Time.After(read.Acted)
	})
}

func (s *story) heardBy(event fixtures.Event, limit time.Time) bool {
	at, heard := s.Heard[event]
	return heard && at.Before(limit)
}

func (s *story) staleReads() (count int) {
	for _, read := range s.Reads[s.pull] {
		if slices.ContainsFunc(s.events, func(e fixtures.Event) bool { return e.Time.After(read.AsOf) && s.heardBy(e, read.Arrived) }) {
			count++
		}
	}
	return count
}

func (s *story) replay(counts func(fixtures.Event) bool) *moment {
	m := &moment{opinions: map[string]fixtures.Event{}, dismissed: map[int64]bool{}, written: map[int64]time.Time{}, shown: map[string]time.Time{}}
	jobs := map[string]map[string]string{}
	for _, event := range s.events {
		if !counts(event) {
			continue
		}
		switch event.Kind {
		case fixtures.Opened:
			m.author, m.head, m.base, m.involved = event.Actor, event.SHA, event.Base, []string{event.Actor}
			m.size = s.Sizes[event.SHA]
		case fixtures.Pushed:
			m.head, m.updated = event.SHA, event.Actor == s.App
			if !m.updated {
				m.size, m.involved = s.Sizes[event.SHA], append(m.involved, event.Actor)
			}
		case fixtures.Retargeted:
			m.base = event.Base
		case fixtures.Closed, fixtures.Reopened:
			m.closed = event.Kind == fixtures.Closed
		case fixtures.Drafted:
			m.draft = event.State == "draft"
		case fixtures.Labeled, fixtures.Unlabeled:
			m.label(event)
		case fixtures.PolicySet:
			m.policy, m.policySince = s.Policies[event.Text], event.Time
		case fixtures.CIReported:
			if jobs[event.SHA] == nil {
				jobs[event.SHA] = map[string]string{}
			}
			jobs[event.SHA][event.Name] = event.State
		case fixtures.Reviewed:
			if event.State != fixtures.Commented {
				m.reviews, m.opinions[event.Actor] = append(m.reviews, event), event
			}
		case fixtures.Dismissed:
			m.dismissed[event.ID] = true
		case fixtures.Clicked:
			m.clicks = append(m.clicks, event)
		case fixtures.Checked:
			if m.written[event.ID] = event.Time; m.shown[event.SHA].IsZero() {
				m.shown[event.SHA] = event.Time
			}
		default:
		}
	}
	m.jobs = jobs[m.head]
	return m
}

func (m *moment) label(event fixtures.Event) {
	switch on := event.Kind == fixtures.Labeled; {
	case event.Name == HoldLabel:
		m.held = on
	case event.Name == QueueLabel && on:
		m.queuedBy = event.Actor
	case event.Name == QueueLabel:
		m.queuedBy = ""
	}
}

// lastRead finds the merge call that landed, and the newest read that was answered before it. One read serves one call.
func (s *story) lastRead(landed time.Time) (read, call Call, found bool) {
	calls := s.Merges[s.pull]
	i := slices.IndexFunc(calls, func(c Call) bool { return !c.Arrived.After(landed) && !c.Acted.Before(landed) })
	if i < 0 {
		return read, call, false
	}
	call = calls[i]
	for _, r := range s.Reads[s.pull] {
		if r.Answered.Before(call.Arrived) && r.Arrived.After(read.Arrived) {
			read, found = r, true
		}
	}
	spent := slices.ContainsFunc(calls, func(c Call) bool { return c.Arrived.After(read.Answered) && c.Arrived.Before(call.Arrived) })
	return read, call, found && !spent
}

// instants lists a time for each state from the one that a read showed until the read was served.
func (s *story) instants(read Call) []time.Time {
	instants := []time.Time{read.AsOf}
	for _, event := range s.events {
		if event.Time.After(read.AsOf) && !event.Time.After(read.Acted) {
			instants = append(instants, event.Time)
		}
	}
	return instants
}
