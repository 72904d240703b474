package web

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
)

// rowsInParallel leaves most of the database's connections to the workers.
const rowsInParallel = 3

// row is one record in a list.
type row struct {
	*stored.Approval
	Heading, Tag string
	// Command is the start of what an agent wants to run.
	Command string
	CI      ciBadge
	Today   today
	// Warning is the first objection of the scan, or the first doubt.
	Warning                string
	Selectable, Approvable bool
}

type ciBadge struct {
	State checks.State
	Label string
}

var ciLabels = map[checks.State]string{checks.Green: "Passed", checks.Pending: "Running", checks.Red: "Failed", checks.Absent: "No checks"}

func badge(ci checks.State) ciBadge { return ciBadge{ci, ciLabels[ci]} }

// today is what the policy now in force makes of a request.
type today struct {
	desk.Verdict
	Source, URL, Broken string
}

// todayUnder leaves a hook's item with its verdict, since no rule decides it.
func todayUnder(g lookup.Governing, request desk.Request, recorded *desk.Verdict) today {
	verdict := g.Desk.Resolve(request)
	if request.Kind == approval.KindHook {
		verdict = *recorded
	}
	return today{Verdict: verdict, Source: g.Source, URL: g.URL, Broken: g.Broken}
}

// Label names the rule, or else what decides in its place, such as a finding of the scan.
func (t today) Label() string {
	if t.Broken != "" {
		return "broken policy"
	}
	return cmp.Or(t.Rule, words(string(t.Reason)))
}

// item is a group of rows, or one row alone when Label is empty.
type item struct {
	Label string
	Rows  []*row
	// Elsewhere counts the bump's records on other pages.
	Elsewhere int
}

// Selectable reports whether the viewer may decide any row.
func (i item) Selectable() bool {
	return slices.ContainsFunc(i.Rows, func(r *row) bool { return r.Selectable })
}

// Approvable lists the ids that the group's button posts.
func (i item) Approvable() (ids []string) {
	for _, r := range i.Rows {
		if r.Approvable {
			ids = append(ids, r.ID)
		}
	}
	return ids
}

// Repositories can be fewer than the rows, when one has the bump in several folders.
func (i item) Repositories() int {
	repos := map[int64]bool{}
	for _, r := range i.Rows {
		repos[r.Target.RepoID] = true
	}
	return len(repos)
}

// CI sums up the rows' CI by its worst state.
func (i item) CI() ciBadge {
	counts := map[checks.State]int{}
	for _, r := range i.Rows {
		counts[r.CI.State]++
	}
	for _, ci := range []checks.State{checks.Red, checks.Pending, checks.Absent, checks.Green} {
		if counts[ci] > 0 {
			return ciBadge{ci, number(counts[ci]) + " " + strings.ToLower(ciLabels[ci])}
		}
	}
	return ciBadge{}
}

// Rules names the rules that would decide the rows today.
func (i item) Rules() string {
	var rules []string
	for _, r := range i.Rows {
		rules = append(rules, r.Today.Label())
	}
	slices.Sort(rules)
	return text.List(slices.Compact(rules))
}

// Names names the first few pull requests.
func (i item) Names() string {
	names := make([]string, len(i.Rows))
	for n, r := range i.Rows {
		names[n] = r.Target.String()
	}
	return text.List(names)
}

// Oldest is when the first row was raised.
func (i item) Oldest() time.Time { return i.Rows[0].CreatedAt }

// items reads a page's records. One with an objection leaves its group, so that it is never approved unseen.
func (v *visit) items(batches []batch, can access) (items []item, err error) {
	rows := make([][]*row, len(batches))
	var readers errgroup.Group
	readers.SetLimit(rowsInParallel)
	for i, b := range batches {
		rows[i] = make([]*row, len(b.briefs))
		for j, brief := range b.briefs {
			readers.Go(func() (err error) {
				rows[i][j], err = v.row(brief, can)
				return err
			})
		}
	}
	if err := readers.Wait(); err != nil {
		return nil, err
	}
	for i, b := range batches {
		group := item{Label: b.briefs[0].Bump, Elsewhere: b.total - len(b.briefs)}
		var apart []item
		for _, r := range rows[i] {
			switch {
			case r == nil:
			case r.Warning != "":
				apart = append(apart, item{Rows: []*row{r}})
			default:
				group.Rows = append(group.Rows, r)
			}
		}
		if len(group.Rows) == 1 {
			group.Label = ""
		}
		if len(group.Rows) > 0 {
			items = append(items, group)
		}
		items = append(items, apart...)
	}
	return items, nil
}

// row returns nil for a record that has changed its state since it was listed.
func (v *visit) row(brief *state.Brief, can access) (*row, error) {
	record, err := state.ApprovalByID(v.q, brief.ID)
	if err != nil || record == nil || record.State != brief.State {
		return nil, err
	}
	target := record.Target
	g, err := v.governing(target)
	if err != nil {
		return nil, err
	}
	r := &row{
		Approval: record, Heading: heading(record), Tag: tag(record.Request, record.Kind), Today: todayUnder(g, record.Request, &record.Verdict),
		Selectable: record.State == desk.Pending && can.decides(record),
	}
	r.Approvable = r.Selectable && can.whyNotApprove(record) == ""
	if command := record.Request.Command; !strings.Contains(r.Heading, command) {
		r.Command = text.Clip(command, 300)
	}
	if objections := findings(record.Request); len(objections) > 0 {
		r.Warning = objections[0].Message
	}
	if target.Number == 0 || target.Head == "" {
		return r, nil
	}
	pull, err := state.FindPullSummary(v.q, target.RepoID, target.Number)
	if pull != nil && pull.Head == target.Head {
		r.CI = badge(pull.CI)
	}
	return r, err
}

func (v *visit) governing(target stored.Target) (lookup.Governing, error) {
	repo, err := v.findRepo(target.RepoID)
	if err != nil {
		return lookup.Governing{}, err
	}
	return v.Policies.Stored(v.q, target.Repo, repo)
}

func heading(record *stored.Approval) string {
	return text.Clip(cmp.Or(record.Title, record.Target.String(), record.Kind), 300)
}

// tag says in a word what sort of request this is.
func tag(request desk.Request, kind string) string {
	switch kind {
	case desk.KindSelfMerge, desk.KindQueuedMerge:
		if request.UpdateType == "" || request.UpdateType == "unknown" {
			return "merge"
		}
		return request.UpdateType
	case desk.KindAgentTool:
		return "agent"
	case desk.KindPlanApproval, desk.KindPlanFromLabel:
		return "plan"
	}
	return kind
}

func findings(request desk.Request) []desk.Finding {
	if request.Scan == nil {
		return request.Doubts
	}
	return slices.Concat(request.Doubts, request.Scan.Findings)
}
