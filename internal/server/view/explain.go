package view

import (
	"context"
	"slices"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/ratelimit"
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

// Explain takes a repository's name, present or former. An unknown repository or pull request is an answer too, and not an error.
func (r *Reader) Explain(ctx context.Context, limiter *ratelimit.Limiter, name string, number int) (*Explanation, error) {
	e := &Explanation{Repo: name, Number: number}
	known, err := state.RepoByAnyName(r.q, name)
	if err != nil || known == nil {
		e.Reason, e.Text = reason.UnknownRepo, "approvebot does not know this repository. Check the name, and that the App is installed on it."
		return e, err
	}
	repo, err := r.complete(known.ID, known)
	if err != nil {
		return nil, err
	}
	f, err := r.PullFacts(repo, number)
	if err != nil {
		return nil, err
	}
	if err := f.AddEstimate(ctx, limiter, number); err != nil {
		return nil, err
	}
	why, g := f.Why(), repo.Governing
	e.Repo, e.Reason, e.Text, e.Retry, e.Approval, e.Unmet = repo.Name, why.Reason, why.Text, f.Retry, Of(f.Record), f.Unmet()
	for _, pause := range f.Pauses {
		e.Pauses = append(e.Pauses, PauseOf(pause))
	}
	for _, hold := range f.Holds() {
		e.Holds = append(e.Holds, Of(hold))
	}
	if repo.Policy != nil {
		e.Policy = &Policy{g.Source, g.URL, g.Revision(), g.Desk.Level, g.Enabled(), g.Broken}
	}
	if f.Pull != nil {
		e.describe(f.Pull)
	}
	return e, nil
}

func (e *Explanation) describe(pull *stored.Pull) {
	e.Seen, e.Open, e.Merged, e.Managed = true, pull.Open, pull.Merged, pull.Managed
	e.Title, e.URL, e.Author, e.Head, e.Base, e.CI = pull.Title, pull.URL, pull.Author, pull.Head, pull.Base, pull.CI
	e.Request, e.Verdict = pull.Request, pull.Verdict
	if pull.Open {
		e.Notice = pull.Notice
	}
	if pull.Request != nil {
		e.Findings = Findings(pull.Request)
	}
}

// Unmet lists the permitting rules that came nearest to matching an open pull request that none did.
func (f Facts) Unmet() []desk.Unmet {
	if p := f.Pull; p != nil && p.Open && p.Request != nil && p.Verdict != nil && p.Verdict.Reason == reason.NoRule {
		return f.Repo.Governing.Desk.Unmet(*p.Request)
	}
	return nil
}

// Holds lists the hooks' items that wait for a person.
func (f Facts) Holds() []*stored.Approval {
	return slices.DeleteFunc(slices.Clone(f.Hooks), func(a *stored.Approval) bool { return a.State != desk.Pending })
}
