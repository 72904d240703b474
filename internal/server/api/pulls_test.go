package api_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/server/api"
	"github.com/approvebot/approvebot/internal/server/view"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/testkit/harness"
	"github.com/approvebot/approvebot/store"
)

func patch(name string) fixtures.Bump {
	return fixtures.Bump{Name: name, From: "1.0.0", To: "1.0.1", Dir: name}
}

// lists checks the pull requests that a query finds, each as "number reason".
func (c caller) lists(query string, want ...string) {
	c.Helper()
	var got []string
	for after := new(""); after != nil; {
		page := get[api.Pulls](c, "/api/pulls?limit=2&"+query+"&after="+*after)
		for _, p := range page.Pulls {
			if got = append(got, fmt.Sprint(p.Number, " ", p.Reason)); p.Text == "" || p.Stuck && p.Remedy == "" {
				c.Errorf("%s#%d does not say why it waits, or what would free it: %+v", p.Repo, p.Number, p)
			}
		}
		if after = page.Next; page.Total != len(want) {
			c.Errorf("%s: the total is %d, want %d", query, page.Total, len(want))
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		c.Errorf("%s: got %q, want %q", query, got, want)
	}
}

func TestStuckIsWhatWillNotMoveAndIsInNobodysInbox(t *testing.T) {
	w, c := start(t)
	repo := w.Repo("acme/shop", fixtures.QuickPolicy)
	red, conflicted, silent, asked := repo.OpenBump(patch("red")), repo.OpenBump(patch("torn")), repo.OpenBump(patch("quiet")), repo.OpenBump(major)
	merged := repo.OpenBump(patch("fine"))
	repo.OpenPR(fixtures.Pull{Title: "Not managed"})
	conflicted.Conflict()
	red.FailCI()
	for _, pr := range []*fixtures.PR{conflicted, asked, merged} {
		pr.PassCI()
	}
	w.Asks(asked)
	asked.FailCI()
	w.Merges(merged)
	w.Idle()

	c.lists("", "1 ci_failed", "2 conflict", "3 no_checks", "4 ci_failed")
	c.lists("stuck=true", "1 ci_failed", "2 conflict")
	c.lists("reason=ci_failed&repo=ACME", "1 ci_failed", "4 ci_failed")
	c.lists("q=bump+TORN", "2 conflict")
	c.lists("repo=acme/other")

	w.Must(w.Server.DB.Write(t.Context(), func(tx *store.Tx) error {
		return tx.Exec(`UPDATE pulls SET since = since - $1`, (2 * time.Hour).Milliseconds())
	}))
	silent.Review("reviewer", fixtures.Approved)
	w.Sweep()
	c.lists("stuck=true", "1 ci_failed", "2 conflict", "3 no_checks")

	post[api.Paused](c, "/api/pause", api.Switch{Scope: "acme"}, http.StatusOK)
	c.lists("stuck=true")
	// A new reason moves a row to the end, so the pages must not be turned meanwhile.
	w.Idle()
	c.lists("reason=paused", "1 paused", "2 paused", "3 paused", "4 paused")
	for _, query := range []string{"stuck=perhaps", "reason=nonsense", "after=x", "limit=-1"} {
		if status, _ := c.send(http.MethodGet, "/api/pulls?"+query, nil); status != http.StatusBadRequest {
			t.Errorf("%s: %d", query, status)
		}
	}
}

func TestAPullRequestThatCannotBeReadIsStuck(t *testing.T) {
	w, c := start(t)
	task := stored.Repo{ID: w.Repo("acme/shop", fixtures.QuickPolicy).ID}.PullTask(7)
	w.Must(w.Server.DB.Write(t.Context(), func(tx *store.Tx) error {
		if err := tx.Wake(store.Task{Key: task.Key, Due: time.Now().Add(time.Hour)}); err != nil {
			return err
		}
		return tx.Exec(`UPDATE tasks SET failures = 3, last_error = 'GitHub answered 502' WHERE key = $1`, task.Key)
	}))
	c.lists("stuck=true", "7 stalled")
	if e := c.explains("acme/shop", 7, reason.Stalled); !strings.Contains(e.Text, "502") {
		t.Errorf("the error is not named: %s", e.Text)
	}
}

func TestAMergeThatWaitsForABudgetGetsAnEstimate(t *testing.T) {
	w, c := start(t, harness.Env("CONTENT_PER_HOUR", "1"))
	repo := w.Repo("acme/shop", fixtures.QuickPolicy)
	first := repo.OpenBump(patch("zod"))
	first.PassCI()
	w.Merges(first)
	repo.OpenBump(patch("ajv")).PassCI()
	w.Eventually("an estimate", func() bool {
		e := get[view.Explanation](c, "/api/explain/acme/shop/2")
		return e.Reason == reason.RateLimited && strings.Contains(e.Text, "until about")
	})
}

func TestTheReportSaysWhatMergedOrWouldHaveAndWhatNeededAPerson(t *testing.T) {
	w, c := start(t)
	const rules = `    - {name: no-left-pad, expr: '"left-pad" in request.dependencies', action: deny, priority: 9}` + "\nmerge: {settle: 0s}\n"
	live, dry := w.Repo("acme/shop", fixtures.StarterPolicy+rules), w.Repo("beta/site", strings.Replace(fixtures.QuickPolicy, "dry_run: false", "dry_run: true", 1))
	automatic, approved, waiting := live.OpenBump(patch("zod")), live.OpenBump(major), dry.OpenBump(major)
	for _, pr := range []*fixtures.PR{automatic, approved, waiting, live.OpenBump(patch("left-pad")), dry.OpenBump(patch("zod"))} {
		pr.PassCI()
	}
	w.Asks(waiting)
	waiting.Rebase()
	w.Asks(waiting)
	w.Must(w.Server.DB.Write(t.Context(), func(tx *store.Tx) error {
		return tx.Exec(`UPDATE approvals SET created_at = created_at - $1`, time.Hour.Milliseconds())
	}))
	c.approve(w.Asks(approved).ID, http.StatusOK)
	w.Merges(automatic, approved)

	r := get[view.Report](c, "/api/report")
	if got := fmt.Sprint(r.Merged, r.Automatic, r.WouldMerge, r.NeededPerson, r.Answered, r.StillWaiting, r.MedianWait/3600, r.HeldBy); got != "2 1 1 2 1 1 1 [{no rule 2 0} {no-left-pad 0 1}]" {
		t.Errorf("the report is %+v", r)
	}
	if r := get[view.Report](c, "/api/report?repo=beta&since=2h"); r.Merged != 0 || r.WouldMerge != 1 || r.NeededPerson != 1 {
		t.Errorf("one owner's report is %+v", r)
	}
	if status, _ := c.send(http.MethodGet, "/api/report?repo=acme/shpo", nil); status != http.StatusNotFound {
		t.Errorf("a misspelt repository: %d", status)
	}
}
