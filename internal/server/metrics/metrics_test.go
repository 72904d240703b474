package metrics_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/server/metrics"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

func start(t *testing.T, location string) (*store.DB, *metrics.Metrics, func() string) {
	db, err := store.Open(t.Context(), location)
	if err != nil {
		t.Fatal(err)
	}
	m := metrics.New(db, ratelimit.New(ratelimit.Config{WritesPerMinute: 60}), lookup.NewFinder(config.Settings{Server: new(config.Server)}))
	site := httptest.NewServer(m.Handler())
	t.Cleanup(site.Close)
	return db, m, func() string {
		response, err := http.Get(site.URL)
		if err != nil || response.StatusCode != http.StatusOK {
			t.Fatal(response, err)
		}
		defer response.Body.Close()
		page, _ := io.ReadAll(response.Body)
		return string(page)
	}
}

func TestThePageShowsCountsAndStateAndNoNames(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, location string) {
		db, m, scrape := start(t, location)
		defer db.Close()
		if err := db.Write(t.Context(), func(tx *store.Tx) error {
			return errors.Join(state.SaveInstallation(tx, stored.Installation{ID: 7, Account: "acme"}),
				state.SaveRepo(tx, stored.Repo{ID: 1, Installation: 7, Name: "acme/shop", Active: true}),
				state.SavePull(tx, &stored.Pull{PullSummary: stored.PullSummary{RepoID: 1, Number: 1, Open: true, Managed: true, Status: stored.Status{Reason: reason.Conflict}}}),
				state.SaveApproval(tx, &stored.Approval{ID: "a", Seq: 1, State: desk.Pending}),
				tx.Wake(store.Task{Key: "pull:1:1", Due: time.Now().Add(-1000 * time.Second)}))
		}); err != nil {
			t.Fatal(err)
		}
		m.Delivery("push", "recorded")
		m.Delivery("acme/shop", "refused")
		m.Delivery("\xff", "refused")
		m.Verdict(desk.Deny)
		m.Merge(desk.AutoApprove)
		m.Task("pull", time.Second, true)
		m.Task("pull", time.Second, false)
		page := scrape()
		for _, want := range []string{
			`deliveries_total{event="push",outcome="recorded"} 1`, `deliveries_total{event="other",outcome="refused"} 2`,
			`verdicts_total{lane="deny"} 1`, `merges_total{lane="auto-approve"} 1`, `merges_total{lane="operator-approve"} 0`,
			`task_failures_total{kind="pull"} 1`, `task_duration_seconds_count{kind="pull"} 2`, `approvals{state="pending"} 1`,
			`pulls{reason="conflict",stuck="true"} 1`, `tasks_due 1`, `oldest_task_seconds 10`, `budget_remaining{budget="writes",installation="7"} 60`, `store_up 1`,
		} {
			if !strings.Contains(page, "\napprovebot_"+want) {
				t.Errorf("no %s", want)
			}
		}
		if strings.Contains(page, "acme") {
			t.Error("the page holds a name")
		}

		docs, err := os.ReadFile("../../../docs/operating.md")
		if err != nil {
			t.Fatal(err)
		}
		shown := regexp.MustCompile(`# TYPE (approvebot_\w+)`).FindAllStringSubmatch(page, -1)
		for _, name := range shown {
			if !strings.Contains(string(docs), "| `"+name[1]+"` |") {
				t.Errorf("docs/operating.md lacks %s", name[1])
			}
		}
		if listed := strings.Count(string(docs), "\n| `approvebot_"); listed != len(shown) {
			t.Errorf("docs/operating.md lists %d metrics, and there are %d", listed, len(shown))
		}
	})
}

func TestAnUnreadableStoreIsNotShownAsEmpty(t *testing.T) {
	db, m, scrape := start(t, dbtest.Location(t))
	m.Delivery("push", "failed")
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
	page := scrape()
	if !strings.Contains(page, "approvebot_store_up 0") || !strings.Contains(page, `outcome="failed"} 1`) || strings.Contains(page, "approvebot_tasks_due") {
		t.Fatal(page)
	}
}
