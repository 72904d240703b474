package web

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/internal/release/fleet"
	"github.com/approvebot/approvebot/internal/request/details"
	"github.com/approvebot/approvebot/internal/server/view"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/store"
)

// row is one record in a list.
type row struct {
	*stored.Approval
	Heading, Tag string
	// Command is the start of what an agent wants to run.
	Command string
	CI      ciBadge
	Today   today
	// Status is what it waits for besides an approval, or how it ended.
	Status stored.Status
	// Incomplete marks a request that leaves out details that its kind should give.
	Incomplete bool
	// Warning is the first objection of the scan, or the first doubt.
	Warning string
	// Waives says which releases an approval lets in before their time.
	Waives     string
	Selectable bool
	// OnlyReject says why the viewer, who may select it, cannot approve it.
	OnlyReject string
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
func todayUnder(g lookup.Governing, request desk.Request, verdict desk.Verdict) today {
	if verdict.Revision != g.Revision() && request.Kind != stored.KindHook {
		verdict = g.Desk.Resolve(request)
	}
	return today{Verdict: verdict, Source: g.Source, URL: g.URL, Broken: g.Broken}
}

// Label names the rule, or else what decides in its place, such as a finding of the scan.
func (t today) Label() string {
	if t.Broken != "" {
		return "broken policy"
	}
	return stored.HeldBy(t.Verdict)
}

// item is a group of rows, or one row alone when Label is empty.
type item struct {
	Label, Ecosystem string
	Rows             []*row
	// Elsewhere counts the bump's records on other pages.
	Elsewhere int
	Evidence  []*fleet.Release
}

// Key stays the same while the group's members change.
func (i item) Key() string { return stored.Key(i.Ecosystem, i.Label)[:12] }

// Selectable reports whether the viewer may decide any row.
func (i item) Selectable() bool {
	return slices.ContainsFunc(i.Rows, func(r *row) bool { return r.Selectable })
}

// Approvable lists the ids that the group's button posts.
func (i item) Approvable() (ids []string) {
	for _, r := range i.Rows {
		if r.Selectable && r.OnlyReject == "" {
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

// Obstacles counts the rows that an approval alone would not merge, by the reason.
func (i item) Obstacles() string {
	counts := map[string]int{}
	for _, r := range i.Rows {
		counts[view.Label(r.Status.Reason)]++
	}
	delete(counts, "")
	var parts []string
	for _, label := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, label+": "+number(counts[label]))
	}
	return strings.Join(parts, " · ")
}

// Waivers lists what approving the rows would waive.
func (i item) Waivers() (all []string) {
	for _, r := range i.Rows {
		all = withWaiver(all, r.Approval)
	}
	return all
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
	readers.SetLimit(view.RowsInParallel)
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
		group := item{Label: b.briefs[0].Bump, Ecosystem: b.briefs[0].Ecosystem, Elsewhere: b.total - len(b.briefs)}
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
	record, err := state.ApprovalByID(store.Pipelined(v.q), brief.ID)
	if err != nil || record == nil || record.State != brief.State {
		return nil, err
	}
	facts, err := v.reader.RecordFacts(record)
	if err != nil {
		return nil, err
	}
	facts = can.filter(facts)
	r := &row{
		Approval: facts.Record, Heading: heading(record), Tag: tag(record.Kind, record.Request.UpdateType), Status: facts.Why(), Warning: warning(record),
		Today: today{Verdict: record.Verdict}, Selectable: record.State == desk.Pending && can.decides(facts),
		Incomplete: len(details.Of(record.Kind, record.Arguments, record.Rollback).Missing()) > 0,
	}
	if r.Target.Repo = brief.Repo; r.Selectable {
		r.OnlyReject = can.whyNotApprove(record)
	}
	if record.State == desk.Pending {
		if r.Today = todayUnder(facts.Repo.Governing, record.Request, record.Verdict); r.Status.Reason == record.Verdict.Reason {
			r.Status = stored.Status{}
		}
		r.Status.Text, r.Waives = splitWaiver(r.Status.Text, record)
	}
	if command := record.Request.Command; !strings.Contains(r.Heading, command) {
		r.Command = text.Clip(command, stored.ListedLength)
	}
	if pull := facts.Pull; pull != nil && pull.Head == record.Target.Head {
		r.CI = badge(pull.CI)
	}
	return r, nil
}

func heading(record *stored.Approval) string {
	return text.Clip(cmp.Or(record.Title, record.Target.String(), record.Kind), stored.ListedLength)
}

// tag says in a word what sort of request this is.
func tag(kind, updateType string) string {
	switch kind {
	case desk.KindSelfMerge, desk.KindQueuedMerge:
		if updateType == "" || updateType == "unknown" {
			return "merge"
		}
		return updateType
	case desk.KindAgentTool:
		return "agent"
	case desk.KindPlanApproval, desk.KindPlanFromLabel:
		return "plan"
	}
	return kind
}
