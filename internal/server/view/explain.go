package view

import (
	"fmt"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// Explanation answers "why has this not merged?". What is not known is left out.
type Explanation struct {
	Repo   string `json:"repo"`
	Number int    `json:"number"`
	// Reason and Text are the answer. The rest is the evidence.
	Reason reason.Code `json:"reason"`
	Text   string      `json:"text"`

	// Seen reports that the pull request has been read.
	Seen    bool         `json:"seen"`
	Open    bool         `json:"open"`
	Merged  bool         `json:"merged"`
	Managed bool         `json:"managed"`
	Title   string       `json:"title,omitempty"`
	URL     string       `json:"url,omitempty"`
	Author  string       `json:"author,omitempty"`
	Head    string       `json:"head,omitempty"`
	Base    string       `json:"base,omitempty"`
	CI      checks.State `json:"ci,omitempty"`

	Policy   *Policy        `json:"policy,omitempty"`
	Request  *desk.Request  `json:"request,omitempty"`
	Verdict  *desk.Verdict  `json:"verdict,omitempty"`
	Findings []desk.Finding `json:"findings,omitempty"`
	// Unmet lists the permitting rules that came nearest to matching, under today's policy.
	Unmet    []desk.Unmet `json:"unmet,omitempty"`
	Approval *Approval    `json:"approval,omitempty"`
	// Holds are the pending items that hooks raised for the pull request.
	Holds  []*Approval `json:"holds,omitempty"`
	Pauses []Pause     `json:"pauses,omitempty"`
	// Notice is the refusal of the last click or review.
	Notice string `json:"notice,omitempty"`
	Retry  *Retry `json:"retry,omitempty"`
}

// Policy says which policy governs a repository today.
type Policy struct {
	Source   string `json:"source"`
	URL      string `json:"url,omitempty"`
	Revision string `json:"revision"`
	Level    int    `json:"level"`
	Enabled  bool   `json:"enabled"`
	Problem  string `json:"problem,omitempty"`
}

// Explain answers from the database alone, so it costs no call to GitHub.
// An unknown repository or pull request is an answer too, and not an error.
func Explain(q store.Querier, policies *lookup.Finder, repo string, number int) (*Explanation, error) {
	e := &Explanation{Repo: repo, Number: number}
	known, err := state.RepoByName(q, repo)
	if err != nil {
		return nil, err
	}
	if known == nil {
		e.Reason, e.Text = reason.UnknownRepo, "approvebot does not know this repository. Check the name, and that the App is installed on it."
		return e, nil
	}
	governing, err := policies.Stored(q, known.Name, known)
	if err != nil {
		return nil, err
	}
	suspended, err := state.Suspended(q, known.Installation)
	if err != nil {
		return nil, err
	}
	pull, err := state.FindPull(q, known.ID, number)
	if err != nil {
		return nil, err
	}
	if e.Retry, err = retryOf(q, known.PullTask(number).Key); err != nil {
		return nil, err
	}
	pauses, err := state.Pauses(q)
	if err != nil {
		return nil, err
	}
	var stop *stored.Pause
	for _, pause := range pauses {
		if pause.Covers(known.Target()) {
			stop, e.Pauses = pause, append(e.Pauses, PauseOf(pause))
		}
	}
	e.Repo = known.Name
	if known.Policy != nil {
		e.Policy = &Policy{governing.Source, governing.URL, governing.Revision(), governing.Desk.Level, governing.Enabled(), governing.Broken}
	}
	if pull != nil {
		e.describe(pull, governing)
		if err := e.addRecords(q, pull); err != nil {
			return nil, err
		}
	}
	status := e.answer(known.Active && !suspended, pull, stop)
	e.Reason, e.Text = status.Reason, status.Text
	return e, nil
}

func (e *Explanation) describe(pull *stored.Pull, governing lookup.Governing) {
	e.Seen, e.Open, e.Merged, e.Managed = true, pull.Open, pull.Merged, pull.Managed
	e.Title, e.URL, e.Author, e.Head, e.Base, e.CI = pull.Title, pull.URL, pull.Author, pull.Head, pull.Base, pull.CI
	e.Request, e.Verdict = pull.Request, pull.Verdict
	if pull.Open {
		e.Notice = pull.Notice
	}
	if pull.Request == nil {
		return
	}
	e.Findings = findings(pull.Request)
	if pull.Open && pull.Verdict != nil && pull.Verdict.Reason == reason.NoRule {
		e.Unmet = governing.Desk.Unmet(*pull.Request)
	}
}

func (e *Explanation) addRecords(q store.Querier, pull *stored.Pull) error {
	records, err := state.ApprovalsOf(q, pull.RepoID, pull.Number)
	for _, a := range records {
		switch {
		case a.Kind == approval.KindHook && a.State == desk.Pending:
			e.Holds = append(e.Holds, Of(a))
		case a.Subject == stored.PullSubject(pull.RepoID, pull.Number):
			e.Approval = Of(a)
		}
	}
	return err
}

// answer puts first what holds whatever the pull request's last reading said, since that reading may be old.
func (e *Explanation) answer(reachable bool, pull *stored.Pull, stop *stored.Pause) stored.Status {
	status := func(code reason.Code, format string, args ...any) stored.Status {
		return stored.Status{Reason: code, Text: fmt.Sprintf(format, args...)}
	}
	read := pull != nil && pull.Status.Reason != ""
	switch {
	case read && !pull.Open:
		return pull.Status
	case e.Merged:
		return status(reason.Merged, "It is merged.")
	case !reachable:
		return status(reason.Closed, "The App cannot act in %s: the repository is archived or removed, or the installation is suspended. Check the App's installation.", e.Repo)
	case e.Seen && !e.Open:
		return status(reason.Closed, "It is closed.")
	case e.Policy != nil && e.Policy.Problem != "":
		return status(reason.PolicyInvalid, "Nothing merges while %s is broken: %s. Fix it on the default branch.", e.Policy.Source, e.Policy.Problem)
	case e.Policy != nil && !e.Policy.Enabled:
		return status(reason.NotEnabled, "approvebot does nothing in %s: no policy enables it. Commit the file that approvebot policy init writes.", e.Repo)
	case stop != nil && e.Managed:
		return *pausedBy(stop)
	case read:
		return pull.Status
	case e.Retry != nil:
		return status(reason.NotSeen, "approvebot has heard of this pull request, and has yet to read it. It will try by itself.")
	}
	return status(reason.NotSeen, "approvebot has not read this pull request. Check the number. It merges only the pull requests of listed bots, and those with the queue label.")
}
