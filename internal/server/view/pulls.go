package view

import (
	"cmp"
	"slices"
	"time"

	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
)

// Listed is as much of an open pull request as filters and counts need.
type Listed struct {
	state.PullBrief
	Repo           *Repo
	InInbox, Stuck bool
}

// Pull is a row of the list of pull requests.
type Pull struct {
	Repo   string      `json:"repo"`
	Number int         `json:"number"`
	Title  string      `json:"title,omitempty"`
	URL    string      `json:"url,omitempty"`
	Reason reason.Code `json:"reason"`
	Text   string      `json:"text"`
	// Since is zero for one that could never be read.
	Since   time.Time `json:"since,omitzero"`
	Stuck   bool      `json:"stuck"`
	InInbox bool      `json:"in_inbox"`
	// Remedy says what would free it. It is empty for a wait that ends by itself.
	Remedy string `json:"remedy,omitempty"`
}

// PullFilter selects pull requests. An empty field admits all.
type PullFilter struct {
	Stuck  bool
	Reason reason.Code
	// Repo is a repository, or the owner of several.
	Repo   string
	Search Search
}

// Admits reports whether the filter selects a pull request.
func (f PullFilter) Admits(l *Listed) bool {
	return (l.Stuck || !f.Stuck) && (f.Reason == "" || f.Reason == l.Reason) && InRepo(l.Repo.Name, f.Repo) &&
		(len(f.Search) == 0 || f.Search.Finds(l.Repo.Name, l.Number, l.Title, string(l.Reason), Label(l.Reason)))
}

// CompareWaits orders the list: the longest wait first.
func CompareWaits(a, b state.PullBrief) int {
	return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.RepoID, b.RepoID), cmp.Compare(a.Number, b.Number))
}

// Pulls lists every open managed pull request, and those that keep failing to be read, in the order of CompareWaits.
func (r *Reader) Pulls() ([]*Listed, error) {
	var briefs []*state.PullBrief
	var failing map[state.PullKey]int
	var inInbox map[state.PullKey]bool
	err := r.WithRepos(
		func() (err error) { briefs, err = state.ManagedPulls(r.q); return err },
		func() (err error) { failing, err = state.FailingPulls(r.q, lastingFailures); return err },
		func() (err error) { inInbox, err = state.PullsInInbox(r.q); return err },
	)
	if err != nil {
		return nil, err
	}
	unread, err := r.neverRead(failing)
	if err != nil {
		return nil, err
	}
	rows, all, now := make([]Listed, len(unread)+len(briefs)), make([]*Listed, 0, len(briefs)), clock.Now()
	pull, retry := &stored.Pull{PullSummary: stored.PullSummary{Open: true, Managed: true}}, new(Retry)
	for i, brief := range append(unread, briefs...) {
		repo, err := r.Repo(brief.RepoID)
		if err != nil {
			return nil, err
		}
		pull.Status.Reason, retry.Failures = brief.Reason, failing[brief.PullKey]
		brief.Reason = Facts{Repo: repo, Pauses: repo.Pauses, Pull: pull, Retry: retry}.Why().Reason
		if brief.Reason != reason.Closed && brief.Reason != reason.NotEnabled {
			rows[i] = Listed{PullBrief: *brief, Repo: repo, InInbox: inInbox[brief.PullKey]}
			rows[i].Stuck, all = rows[i].stuck(now), append(all, &rows[i])
		}
	}
	return all, nil
}

func (r *Reader) neverRead(failing map[state.PullKey]int) (unread []*state.PullBrief, err error) {
	for key := range failing {
		known, err := state.FindPullSummary(r.q, key.RepoID, key.Number)
		if err != nil {
			return nil, err
		}
		if known == nil {
			unread = append(unread, &state.PullBrief{PullKey: key})
		}
	}
	slices.SortFunc(unread, func(a, b *state.PullBrief) int { return CompareWaits(*a, *b) })
	return unread, nil
}

// row says why a listed pull request waits, from its facts.
func (l *Listed) row(f Facts) Pull {
	why := f.Why()
	now := *l
	now.Reason = why.Reason
	now.Stuck = now.stuck(clock.Now())
	row := Pull{
		Repo: l.Repo.Name, Number: l.Number, Title: l.Title, Reason: why.Reason, Text: why.Text,
		Since: l.Since, Stuck: now.Stuck, InInbox: l.InInbox, Remedy: now.remedy(),
	}
	if f.Pull != nil {
		row.URL = f.Pull.URL
	}
	return row
}

// Rows reads the rows of some pull requests, with nothing left out.
func (r *Reader) Rows(listed []*Listed) ([]Pull, error) {
	return r.RowsThrough(listed, func(f Facts) Facts { return f })
}

// RowsThrough words each row from what a filter leaves of its facts.
func (r *Reader) RowsThrough(listed []*Listed, filter func(Facts) Facts) ([]Pull, error) {
	keys := make([]state.PullKey, len(listed))
	for i, l := range listed {
		keys[i] = l.PullKey
	}
	facts, err := r.FactsOf(keys)
	if err != nil {
		return nil, err
	}
	rows := make([]Pull, len(listed))
	for i, l := range listed {
		rows[i] = l.row(filter(facts[i]))
	}
	return rows, nil
}
