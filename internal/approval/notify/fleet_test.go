package notify_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/approval/hooks"
	"github.com/approvebot/approvebot/internal/approval/notify"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/testkit/harness"
	"github.com/approvebot/approvebot/store"
)

type message struct {
	Event, Target, Title, Reason string
	Items                        []hooks.Item
	DetailsURL                   string `json:"details_url"`
	StuckURL                     string `json:"stuck_url"`
}

func (r *receiver) messages(w *harness.World) (all []message) {
	for _, body := range r.got() {
		var m message
		w.Must(json.Unmarshal([]byte(body), &m))
		all = append(all, m)
	}
	return all
}

// skipAhead runs a statement that stands in for the passing of time, makes the sleeping tasks of a kind due, and waits.
func skipAhead(w *harness.World, kind, statement string) {
	w.Idle()
	w.Must(w.Server.DB.Write(context.Background(), func(tx *store.Tx) error {
		if statement != "" {
			w.Must(tx.Exec(statement))
		}
		var keys []string
		w.Must(tx.Each(`SELECT key FROM tasks WHERE key LIKE $1`, func(rows *sql.Rows) error {
			keys = append(keys, "")
			return rows.Scan(&keys[len(keys)-1])
		}, kind+"%"))
		for _, key := range keys {
			w.Must(tx.Wake(store.Task{Key: key}))
		}
		return nil
	}))
	w.Idle()
}

func TestOneReleaseIsOneMessageAndLatecomersFollowADayLater(t *testing.T) {
	w, ledger := startWith(t, 0, "per_release: true, gather: 1h")
	open := func(i int, b fixtures.Bump) *fixtures.PR {
		pr := w.Repo(fmt.Sprint("acme/app-", i), holdAll+"hooks: [{name: tell, on: approval_pending, action: notify, params: {target: ledger}}]").OpenBump(b)
		w.Asks(pr)
		return pr
	}
	open(0, major)
	open(1, fixtures.Bump{Name: "react", From: "17.0.0", To: "19.0.0"})
	open(2, major).Click("maintainer", "Reject")
	skipAhead(w, "notify", "")
	got := ledger.messages(w)
	if len(got) != 1 || got[0].Target != "npm react 19.0.0" || got[0].Title != "in 2 pull requests" || len(got[0].Items) != 2 || got[0].DetailsURL != w.URL+"/?dependency=react" {
		t.Fatalf("got %+v", got)
	}

	open(3, major)
	if skipAhead(w, "notify", ""); len(ledger.got()) != 1 {
		t.Fatalf("a latecomer had a message of its own: %v", ledger.got())
	}
	skipAhead(w, "notify", `UPDATE hook_events SET at = at - 86400000`)
	if got = ledger.messages(w); len(got) != 2 || len(got[1].Items) != 1 || got[1].Items[0].Target != "acme/app-3#1" {
		t.Errorf("got %+v", got)
	}
}

func TestADigestListsWhatWaitsAndWhatIsStuckOnceADay(t *testing.T) {
	w, ledger := startWith(t, 0, `digest: {at: "00:00", repositories: [acme/shop]}`)
	repo := w.Repo("acme/shop", fixtures.QuickPolicy)
	w.Asks(repo.OpenBump(major))
	w.Asks(w.Repo("acme/secret", fixtures.QuickPolicy).OpenBump(major))
	repo.OpenBump(fixtures.Bump{Name: "ms", From: "2.1.2", To: "2.1.3"}).FailCI()
	if w.Idle(); len(ledger.got()) != 0 {
		t.Fatalf("a day with nothing to tell had a digest: %v", ledger.got())
	}
	skipAhead(w, notify.TaskWatch, `DELETE FROM hook_events`)
	w.Restart()
	got := ledger.messages(w)
	if len(got) != 1 || got[0].Event != "digest" || got[0].Title != "1 waiting for a person, 1 stuck" || len(got[0].Items) != 2 ||
		got[0].Items[1].Reason != "ci_failed" || got[0].DetailsURL != w.URL+"/" || got[0].StuckURL != w.URL+"/pulls?stuck=true" {
		t.Errorf("got %+v", got)
	}
}

func TestAHookOnStuckFiresOnceItsTimeHasPassed(t *testing.T) {
	w, ledger := start(t, 0)
	repo := w.Repo("acme/shop", fixtures.QuickPolicy+`hooks:
  - {name: day, on: stuck, after: 24h, action: notify, params: {target: ledger}}
  - {name: week, on: stuck, after: 7d, action: comment, params: {message: Still red.}}
`)
	pr := repo.OpenBump(fixtures.Bump{Name: "ms", From: "2.1.2", To: "2.1.3"})
	pr.FailCI()
	if skipAhead(w, notify.TaskWatch, ""); len(ledger.got()) != 0 {
		t.Fatalf("too early: %v", ledger.got())
	}
	for range 2 {
		skipAhead(w, notify.TaskWatch, `UPDATE pulls SET since = since - 90000000`)
	}
	if got := ledger.messages(w); len(got) != 1 || got[0].Event != "stuck" || got[0].Reason != "ci_failed" || !strings.HasSuffix(got[0].Target, "#1") || len(pr.Comments()) != 0 {
		t.Errorf("got %+v, comments %v", got, pr.Comments())
	}
}

func TestTheHoldOfAHookOnStuckIsShownAndACommitterCannotLiftIt(t *testing.T) {
	w, _ := start(t, 0)
	repo := w.Repo("acme/shop", fixtures.QuickPolicy+"hooks: [{name: look, on: stuck, after: 24h, action: enqueue-approval}]")
	pr := repo.OpenBump(fixtures.Bump{Name: "ms", From: "2.1.2", To: "2.1.3"})
	pr.Push(fixtures.Change{Author: "maintainer"})
	pr.FailCI()
	skipAhead(w, notify.TaskWatch, `UPDATE pulls SET since = since - 90000000`)
	w.Asks(pr)
	pr.Click("maintainer", "Approve")
	w.Waits(pr, "action_required", reason.HookHold)
	if !strings.Contains(pr.Check().Summary, "reason="+string(reason.SelfApproval)) {
		t.Errorf("got %s", pr.Check().Summary)
	}
}
