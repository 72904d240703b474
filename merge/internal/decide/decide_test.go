package decide

import (
	"encoding/json"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/github/ghdata"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
)

const (
	bot        = "dependabot[bot]"
	smallBumps = `
tool_approval:
  enabled: true
  rules:
    - {name: small, expr: 'request.update_type == "patch"', action: auto-approve}
    - {name: frozen, expr: 'request.title == "frozen"', action: deny, priority: 9}
`
)

var noon = time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)

// world is a snapshot, and what the executor would find if it were asked for more.
type world struct {
	Snapshot
	live   *ghdata.Pull
	change stored.Change
	// changes are all that its decisions have committed.
	changes []Change
}

// mergeable is a green patch bump that a rule permits.
func mergeable() *world {
	live := &ghdata.Pull{
		Number: 1, Open: true, Head: "a", Base: "main", Author: ghdata.Actor{Type: "Bot", Name: "dependabot"}, CreatedAt: noon.Add(-time.Hour),
		Commits:    []ghdata.Commit{{SHA: "a", Author: bot, SignedByGitHub: true}},
		Protection: ghdata.Protection{Methods: []string{policy.MethodSquash}},
		Surface:    ghdata.Surface{UpdatedAt: noon.Add(-time.Minute), Results: []checks.Result{{ID: 1, Suite: 1, App: 2, Name: "test", Outcome: checks.Passed}}},
	}
	w := &world{live: live, change: stored.Change{
		Paths: []string{"package.json"}, Scan: new(desk.Scan),
		Bump: &bump.Bump{Ecosystem: "npm", UpdateType: "patch", Dependencies: []bump.Dependency{{Name: "lodash", From: "1.0.0", To: "1.0.1"}}},
	}}
	w.Snapshot = Snapshot{
		Now: noon, Server: Server{AppID: 1}, Repo: stored.Repo{ID: 1, Name: "acme/shop", Active: true},
		Read: &Read{At: noon, Pull: live, Whole: true}, Identity: &Identity{Login: "approvebot[bot]"}, Base: new(Base), QueueCommit: new(""), MayPush: new(true), Budget: true,
	}
	w.under("")
	w.Pull.PullSummary = stored.PullSummary{RepoID: 1, Number: 1, Open: true, Managed: true, Head: "a", Base: "main", Revision: w.Read.Policy.Desk.Revision}
	w.Pull.HeadSeenAt = noon.Add(-time.Hour)
	return w
}

func (w *world) under(more string) {
	p, err := policy.Parse([]byte(smallBumps + more))
	if err != nil {
		panic(err)
	}
	w.Read.Policy = Policy{Effective: config.Settings{Level: 3}.Effective("acme/shop", p), Enabled: true}
}

// record makes it a major bump with a record of the exact request.
func (w *world) record(in desk.State, code reason.Code) *stored.Approval {
	w.change.Bump.UpdateType = "major"
	e := &evaluation{Snapshot: w.Snapshot, pull: w.Pull, live: w.live, policy: w.Read.Policy, kind: desk.KindSelfMerge}
	a := e.draft()
	a.ID, a.State, a.ExpiresAt, a.Verdict.Revision, a.Note = "r", in, noon.Add(time.Hour), e.revision(), &stored.Note{Reason: code}
	w.Facts.Records = append(w.Facts.Records, &a)
	return &a
}

func (w *world) signal(s stored.Signal) {
	s.ID = string(rune('a' + len(w.Facts.Signals)))
	w.Facts.Signals = append(w.Facts.Signals, &s)
	w.Read.Before = w.Facts
}

func (w *world) claim(c stored.Claim) {
	c.At, c.HeardAt = noon.Add(-time.Second), noon.Add(-time.Second)
	w.signal(stored.Signal{Claim: &c})
}

func (w *world) refused(message string) {
	w.Outcomes, w.Recorded = []Outcome{{Effect: Merge{}, Failure: &Failure{Refusal: &ghdata.Refusal{Status: 405, Message: message}}}}, 1
}

// decide stands in for the executor, up to the first effect on GitHub.
func (w *world) decide(t *testing.T) Decision {
	t.Helper()
	for range 20 {
		before, _ := json.Marshal([]any{w.Pull, w.Facts, w.live, w.Change})
		d := Decide(w.Snapshot)
		if after, _ := json.Marshal([]any{w.Pull, w.Facts, w.live, w.Change}); string(before) != string(after) {
			t.Fatal("the snapshot was changed")
		}
		switch need := d.Need.(type) {
		case NeedChange:
			w.Change = new(w.change)
			w.Change.Key = need.Key
			continue
		case NeedReleases:
			w.Releases = &Releases{Key: need.Key}
			continue
		case NeedRoles:
			if w.Roles = new(Roles); need.Record != nil {
				w.Roles.Record = need.Record.ID
			}
			continue
		case nil:
		default:
			t.Fatalf("it needs %T", need)
		}
		w.changes = append(w.changes, d.Changes...)
		if _, reloads := d.Effect.(Reload); !reloads {
			return d
		}
		w.commit(d)
	}
	t.Fatal("the decisions do not end")
	return Decision{}
}

func (w *world) commit(d Decision) {
	w.Pull = *d.Pull
	for _, change := range d.Changes {
		switch c := change.(type) {
		case OpenRecord:
			c.Draft.ID, c.Draft.State, c.Draft.ExpiresAt = "new", desk.Pending, noon.Add(time.Hour)
			w.Facts.Records = append(w.Facts.Records, &c.Draft)
		case RewordRecord:
			*w.Facts.Records[len(w.Facts.Records)-1] = c.Record
		case MoveRecord:
			for _, a := range w.Facts.Records {
				if a.ID == c.ID {
					a.State, a.Note = c.To, &stored.Note{Reason: c.Why.Reason}
				}
			}
		case DropMerge:
			w.Facts.Intent = nil
		}
	}
}

// reasons lists the codes that a decision shows or records.
func (w *world) reasons(d Decision) []reason.Code {
	codes := []reason.Code{d.Pull.Status.Reason}
	for _, change := range w.changes {
		if entry, is := change.(Audit); is && entry.Action != stored.ActionVerdict {
			codes = append(codes, entry.Reason)
		}
	}
	return codes
}

func merges(d Decision) bool {
	switch d.Effect.(type) {
	case Merge, Enqueue, Approve, PassCheck:
		return true
	}
	return false
}

func byPerson(w *world) { w.live.Author = ghdata.Actor{Type: "User", Name: "developer"} }

func click(w *world, on string) {
	w.signal(stored.Signal{Sender: "maintainer", Head: "a", Button: &checks.Button{Verb: checks.Approve, On: on}})
}

// obstacles has one row for each reason that the decision gives for not merging.
var obstacles = map[reason.Code]func(*world){
	reason.NotEnabled:    func(w *world) { w.Read.Policy.Enabled = false },
	reason.PolicyInvalid: func(w *world) { w.Read.Policy.Broken = "line 1" },
	reason.NotManaged:    byPerson,
	reason.LabelNotAllowed: func(w *world) {
		byPerson(w)
		w.live.Labels, w.Labeler = append(w.live.Labels, w.Read.Policy.Policy.PullRequests.QueueLabels...), &stored.Labeler{Login: "reader"}
	},
	reason.Closed:     func(w *world) { w.live.Open = false },
	reason.Merged:     func(w *world) { w.live.Open, w.live.Merged = false, true },
	reason.Paused:     func(w *world) { w.Facts.Pauses = []*stored.Pause{{Scope: "*"}} },
	reason.Held:       func(w *world) { w.live.Labels = append(w.live.Labels, "Hold") },
	reason.RuleDenies: func(w *world) { w.live.Title = "frozen" },
	reason.NoRule:     func(w *world) { w.change.Bump.UpdateType = "major" },
	reason.Rejected:   func(w *world) { w.record(desk.Rejected, reason.Rejected) },
	reason.Revoked:    func(w *world) { w.record(desk.Revoked, reason.Revoked) },
	reason.Expired:    func(w *world) { w.record(desk.Expired, reason.Expired) },
	reason.AskedAgain: func(w *world) {
		w.record(desk.Pending, "").Reopened = true
		w.change.Bump.UpdateType = "patch"
	},
	reason.HookHold: func(w *world) {
		w.Facts.Records = slices.Insert(w.Facts.Records, 0, &stored.Approval{Subject: "hook", Kind: stored.KindHook, State: desk.Pending})
	},
	reason.Uncertain:       func(w *world) { w.Facts.Intent = &stored.Merge{State: stored.Unknown, ApprovalID: "gone"} },
	reason.MergedButOpen:   func(w *world) { w.Facts.Intent = &stored.Merge{State: stored.Landed} },
	reason.FromFork:        func(w *world) { w.live.Fork = true },
	reason.ForeignCommit:   func(w *world) { w.live.Commits[0].SignedByGitHub = false },
	reason.UnsubmittedHead: func(w *world) { w.live.Author.Name = "approvebot" },
	reason.UntrustedPath:   func(w *world) { w.under(`pull_requests: {trusted: [{login: "dependabot[bot]", paths: [go.mod]}]}`) },
	reason.PolicyChange:    func(w *world) { w.change.Policy = &stored.PolicyCheck{Passed: true} },
	reason.ListTruncated:   func(w *world) { w.live.Truncated = []string{"labels"} },
	reason.BumpReverted:    func(w *world) { w.change.Returned = 7 },
	reason.Draft:           func(w *world) { w.live.Draft = true },
	reason.ChangesRequested: func(w *world) {
		w.live.Reviews = []ghdata.Review{{State: ghdata.ReviewChangesRequested, CanPush: true}}
	},
	reason.CIFailed: func(w *world) {
		w.live.Results = append(w.live.Results, checks.Result{Name: "lint", Outcome: checks.Failed})
	},
	reason.CIPending: func(w *world) {
		w.Facts.Units = []stored.Unit{{Name: "status:e2e", Running: true, At: noon}}
	},
	reason.NoCI: func(w *world) {
		w.live.Results = slices.DeleteFunc(w.live.Results, func(r checks.Result) bool { return r.Outcome == checks.Passed })
	},
	reason.Settling:      func(w *world) { w.Pull.HeadSeenAt = noon },
	reason.Cooldown:      func(w *world) { w.under("merge: {cooldown: 72h}") },
	reason.OutsideWindow: func(w *world) { w.under(`merge: {windows: [{hours: "01:00-02:00"}]}`) },
	reason.DryRun:        func(w *world) { w.under("dry_run: true") },
	reason.GateOnly:      func(w *world) { w.under("merge: {enabled: false}") },
	reason.InMergeQueue:  func(w *world) { w.live.InQueue = true },
	reason.Dequeued: func(w *world) {
		w.Pull.Queued = &stored.Queued{Merge: stored.Merge{Head: "a"}, Confirmed: true, LeftAt: noon.Add(-time.Minute)}
	},
	reason.Conflict:  func(w *world) { w.live.Conflicts = true },
	reason.Stacked:   func(w *world) { w.live.Beneath = true },
	reason.Computing: func(w *world) { w.live.Computing = true },
	reason.BaseRed:   func(w *world) { w.Base.Halted = "c" },
	reason.BaseUnverified: func(w *world) {
		w.under("merge: {max_unverified: 1}")
		w.Base.Ours, w.Base.History = []*stored.Merge{{Commit: "c"}}, []ghdata.Landed{{SHA: "c"}}
	},
	reason.Behind:        func(w *world) { w.live.MergeState, w.Base.Updating = behind, 2 },
	reason.NoMergeMethod: func(w *world) { w.live.Protection.Methods = nil },
	reason.ReviewRequired: func(w *world) {
		w.live.ReviewDecision, w.Pull.Review = "REVIEW_REQUIRED", &stored.OwnReview{ID: 5, Head: "a", Base: "main"}
	},
	reason.SharedCommit: func(w *world) {
		w.live.Protection.Required = []checks.Requirement{{Name: checks.Name}}
		w.Outcomes, w.Recorded = []Outcome{{Effect: PassCheck{}, Shown: checks.Failure}}, 1
	},
	reason.MergeRefused:  func(w *world) { w.refused("No.") },
	reason.MissingAccess: func(w *world) { w.refused("You're not authorized to push to this branch.") },
	reason.RateLimited: func(w *world) {
		w.Budget, w.Failure = false, &Failure{Err: errors.New("limit"), Until: noon.Add(time.Minute)}
	},
	reason.Stalled:    func(w *world) { w.Read.At = noon.Add(-time.Minute) },
	reason.ReadLags:   func(w *world) { w.claim(stored.Claim{Topic: stored.TopicLabel, Name: "hold", On: true}) },
	reason.Superseded: func(w *world) { w.Facts.Signals = append(w.Facts.Signals, &stored.Signal{ID: "after the read"}) },
}

// asides are the reasons that are only recorded, or given on the way to a merge.
var asides = map[reason.Code]func(*world){
	reason.UnknownApproval: func(w *world) { click(w, "nothing") },
	reason.StaleClick:      func(w *world) { click(w, w.record(desk.Superseded, reason.Superseded).ID) },
	reason.Merging:         func(w *world) { w.live.Protection.Required = []checks.Requirement{{Name: checks.Name}} },
	reason.NotDone: func(w *world) {
		w.Facts.Intent, w.Landing = &stored.Merge{State: stored.Sending, Base: "main"}, &Landing{Complete: true}
	},
}

// prepared has had its change read, so that a row can make a later input fail.
func prepared(t *testing.T, rows ...func(*world)) *world {
	w := mergeable()
	for _, row := range rows {
		row(w)
	}
	e := &evaluation{Snapshot: w.Snapshot, pull: w.Pull, live: w.live, policy: w.Read.Policy, kind: desk.KindSelfMerge}
	if need, is := e.findChange().(NeedChange); is {
		w.Change = new(w.change)
		w.Change.Key = need.Key
	}
	t.Helper()
	return w
}

func TestEachReasonHasItsRow(t *testing.T) {
	for code, row := range obstacles {
		w := prepared(t, row)
		if d := w.decide(t); merges(d) || d.Pull.Status.Reason != code {
			t.Errorf("%s: the effect is %T, and the status %+v", code, d.Effect, d.Pull.Status)
		}
	}
	for code, row := range asides {
		w := prepared(t, row)
		if given := w.reasons(w.decide(t)); !slices.Contains(given, code) {
			t.Errorf("%s: the reasons are %v", code, given)
		}
	}
}

// A new reason to wait without a row fails here.
func TestTheRowsCoverEveryReasonInTheSource(t *testing.T) {
	rows, _ := os.ReadFile("decide_test.go")
	files, _ := filepath.Glob("*.go")
	for _, file := range slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		source, _ := os.ReadFile(file)
		for _, name := range regexp.MustCompile(`\breason\.[A-Z]\w+`).FindAllString(string(source), -1) {
			if name != "reason.Code" && name != "reason.Refusal" && !strings.Contains(string(rows), "\t"+name+":") {
				t.Errorf("%s gives %s, which has no row", file, name)
			}
		}
	}
}

func TestNoSnapshotWithAHoldAPauseARedHeadOrAVoidApprovalMerges(t *testing.T) {
	approve := func(w *world) *stored.Approval { return w.record(desk.Approved, reason.Approved) }
	// Each of these leaves a pull request mergeable.
	harmless := []func(*world){
		func(w *world) { w.live.HasQueue = true },
		func(w *world) { w.live.Protection.Reviews = 1 },
		func(w *world) { w.live.Labels = append(w.live.Labels, "dependencies") },
		func(w *world) { w.live.Protection.Required = []checks.Requirement{{Name: checks.Name}} },
		func(w *world) { w.claim(stored.Claim{Topic: stored.TopicLabel, Name: "docs", On: true}) },
		func(w *world) { w.Facts.Pauses = append(w.Facts.Pauses, &stored.Pause{Scope: "other/repo"}) },
		func(w *world) { w.Pull.Report = &checks.Report{Conclusion: checks.Success} },
		func(w *world) { w.FailedPasses = 3 },
		func(w *world) { approve(w) },
	}
	stops := []func(*world){
		obstacles[reason.Held], obstacles[reason.ReadLags], obstacles[reason.Paused], obstacles[reason.CIFailed],
		func(w *world) {
			w.Facts.Failures = []*stored.Failure{{Result: checks.Result{ID: 1, Suite: 1, Name: "test"}, HeardAt: noon}}
		},
		func(w *world) { approve(w).Target.Head = "earlier" },
		func(w *world) { approve(w).Target.Base = "release" },
		func(w *world) { approve(w).Verdict.Revision = "earlier" },
		func(w *world) { approve(w).ExpiresAt = noon },
		func(w *world) { approve(w).Votes = []stored.Vote{{By: "maintainer", ReviewID: 3}} },
	}
	others := slices.Sorted(maps.Keys(obstacles))
	dice := rand.New(rand.NewPCG(1, 2))
	for round := range 600 {
		rows := slices.DeleteFunc(slices.Clone(harmless), func(func(*world)) bool { return dice.IntN(2) == 0 })
		if d := prepared(t, rows...).decide(t); !merges(d) {
			t.Fatalf("round %d: the control does not merge: %T, %+v", round, d.Effect, d.Pull.Status)
		}
		if dice.IntN(2) == 0 {
			rows = append(rows, obstacles[others[dice.IntN(len(others))]])
		}
		stop := dice.IntN(len(stops))
		if d := prepared(t, append(rows, stops[stop])...).decide(t); merges(d) {
			t.Fatalf("round %d: stop %d leads to %T", round, stop, d.Effect)
		}
	}
}

func TestTheSameSnapshotGivesTheSameDecision(t *testing.T) {
	for code, row := range obstacles {
		if w := prepared(t, row); !reflect.DeepEqual(Decide(w.Snapshot), Decide(w.Snapshot)) {
			t.Errorf("%s: the decisions differ", code)
		}
	}
}

func TestAClaimStandsUntilAReadIsAtLeastAsNew(t *testing.T) {
	second := noon.Add(-time.Minute)
	hold := func(on, shown bool, at time.Time, age time.Duration) stored.Claim {
		return stored.Claim{Topic: stored.TopicLabel, Name: "hold", On: on, Shown: shown, At: at, HeardAt: noon.Add(-age)}
	}
	// The read was last updated in second, and shows no hold.
	for name, c := range map[string]struct {
		claims []stored.Claim
		merges bool
	}{
		"the read is older":                   {[]stored.Claim{hold(true, false, second.Add(time.Second), time.Minute)}, false},
		"and stays so past the limit":         {[]stored.Claim{hold(true, false, second.Add(time.Second), time.Hour)}, true},
		"the read is newer":                   {[]stored.Claim{hold(true, false, second.Add(-time.Second), 0)}, true},
		"the same second":                     {[]stored.Claim{hold(true, false, second, time.Second)}, false},
		"the same second, a while ago":        {[]stored.Claim{hold(true, false, second, time.Minute)}, true},
		"taken off in it, after it was shown": {[]stored.Claim{hold(true, true, second, 0), hold(false, false, second, 0)}, true},
		"taken off in it, in unknown order":   {[]stored.Claim{hold(true, false, second, 0), hold(false, false, second, 0)}, false},
		"its removal was delivered first":     {[]stored.Claim{hold(false, false, noon, 0), hold(true, false, second.Add(time.Second), 0)}, true},
	} {
		w := prepared(t)
		for _, claim := range c.claims {
			w.signal(stored.Signal{Claim: &claim})
		}
		if d := w.decide(t); merges(d) != c.merges {
			t.Errorf("%s: the effect is %T, and the status %+v", name, d.Effect, d.Pull.Status)
		}
	}
}
