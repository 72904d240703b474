package request

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/cli/client"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/request/protocol"
	"github.com/approvebot/approvebot/internal/request/ruling"
	"github.com/approvebot/approvebot/internal/request/toolcall"
	"github.com/approvebot/approvebot/internal/server/route"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// alone has a real database, one repository and no GitHub.
func alone(t testing.TB, level int) *ruling.Config {
	db := must(store.Open(t.Context(), filepath.Join(t.TempDir(), "approvebot.db")))
	t.Cleanup(func() { db.Close() })
	server := must(config.ParseServer(fmt.Appendf(nil,
		"agents: [{name: builder, token_hash: %q, person: maintainer, mode: issues-and-prs, repositories: [acme/shop]}]", config.HashToken("builder-token"))))
	policy := "tool_approval:\n  enabled: true\nhooks: [{name: alert, on: scan_finding, action: enqueue-approval}]\n"
	if err := db.Write(t.Context(), func(tx *store.Tx) error {
		if err := state.SaveRepo(tx, stored.Repo{ID: 1, Installation: 1, Name: "acme/shop", Active: true}); err != nil {
			return err
		}
		return state.SavePolicy(tx, 1, stored.PolicyFile{Branch: "main", Path: fixtures.PolicyPath, Text: policy})
	}); err != nil {
		t.Fatal(err)
	}
	settings := config.Settings{Level: level, Server: server}
	return &ruling.Config{Settings: settings, DB: db, Policies: lookup.NewFinder(settings), Log: slog.New(slog.DiscardHandler), OnVerdict: func(desk.Lane) {}}
}

func runner(t testing.TB, routes []route.Route) func(command string) protocol.Answer {
	mux := http.NewServeMux()
	for _, r := range routes {
		mux.Handle(r.Method+" "+r.Path, r.Handler)
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	c := must(client.At(server.URL, "builder-token"))
	return func(command string) protocol.Answer {
		request := protocol.Request{Tool: "Bash", Repo: "acme/shop", Arguments: must(json.Marshal(map[string]string{"command": command}))}
		return must(client.Do[protocol.Answer](t.Context(), c, http.MethodPost, protocol.Requests, request))
	}
}

func auditOf(t testing.TB, s *ruling.Config, action string) (rows []string) {
	if err := store.EachAudit(s.DB.Reader(t.Context()), store.AuditFilter{Action: action}, func(row store.AuditRow) error {
		rows = append(rows, string(row.Data))
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	return rows
}

func TestLevelSixApprovesWithoutTheScannerAndScansAfterwards(t *testing.T) {
	s, afterwards := alone(t, 6), make(chan func(), 1)
	a := &api{Config: s, scan: func(toolcall.Call, json.RawMessage, []string) desk.Scan {
		t.Error("the scanner was called on the path")
		return desk.Scan{}
	}, later: func(work func()) { afterwards <- work }}
	secret := "ghp_" + "k3Jx9QmZ7vLp2RtY8wNc4HbF6sDg1AeU5oXi"

	if answer := runner(t, a.routes())("report " + secret); answer.Next != protocol.Act || answer.Approval != nil {
		t.Fatalf("got %+v", answer)
	}
	if records := must(state.Briefs(s.DB.Reader(t.Context()), "", 0, 0)); len(records) != 0 {
		t.Errorf("the inbox has %v", records)
	}
	if verdicts := auditOf(t, s, stored.ActionVerdict); len(verdicts) != 1 || !strings.Contains(verdicts[0], "report [redacted]") {
		t.Errorf("the audit has %v", verdicts)
	}

	a.scan = toolcall.Scan
	(<-afterwards)()
	if alerts := auditOf(t, s, "scan_finding"); len(alerts) != 1 || !strings.Contains(alerts[0], "secret_found") {
		t.Errorf("the alerts are %v", alerts)
	}
	if raised := must(state.Briefs(s.DB.Reader(t.Context()), "", 0, 0)); len(raised) != 1 || raised[0].Rule != "alert" {
		t.Errorf("the hook raised %v", raised)
	}
	if all := strings.Join(auditOf(t, s, ""), "\n"); strings.Contains(all, secret) {
		t.Errorf("the audit holds the secret: %s", all)
	}
	if owed := owedScans(t, s); len(owed) != 0 {
		t.Errorf("a scan that finished is still owed: %v", owed)
	}
}

func owedScans(t *testing.T, s *ruling.Config) (tasks []store.Task) {
	if err := s.DB.Reader(t.Context()).Each(`SELECT key, payload FROM tasks WHERE key LIKE $1`, func(rows *sql.Rows) error {
		var task store.Task
		err := rows.Scan(&task.Key, &task.Payload)
		tasks = append(tasks, task)
		return err
	}, state.TaskLostScan+":%"); err != nil {
		t.Fatal(err)
	}
	return tasks
}

func TestAScanThatNeverRanRaisesOneAlert(t *testing.T) {
	s := alone(t, 6)
	secret := "ghp_" + "k3Jx9QmZ7vLp2RtY8wNc4HbF6sDg1AeU5oXi"
	crash := func(func()) {}
	runner(t, (&api{Config: s, scan: toolcall.Scan, later: crash}).routes())("report " + secret)

	owed := owedScans(t, s)
	if len(owed) != 1 || strings.Contains(owed[0].Payload, secret) {
		t.Fatalf("want one task without the secret, got %v", owed)
	}
	if backlog := must(store.ReadBacklog(s.DB.Reader(t.Context()))); backlog.Due != 0 {
		t.Error("the alert is due before the scan could have finished")
	}
	for range 2 {
		must(ruling.LostScanHandler(s)(t.Context(), owed[0]))
	}
	if alerts := auditOf(t, s, "scan_finding"); len(alerts) != 1 || !strings.Contains(alerts[0], "scan_lost") {
		t.Errorf("the alerts are %v", alerts)
	}
	if raised := must(state.Briefs(s.DB.Reader(t.Context()), "", 0, 0)); len(raised) != 1 || raised[0].Rule != "alert" {
		t.Errorf("the hook raised %v", raised)
	}
}

func TestABrokenScannerNeverApproves(t *testing.T) {
	a := &api{Config: alone(t, 3), scan: func(toolcall.Call, json.RawMessage, []string) desk.Scan { panic("broken") }}
	if answer := runner(t, a.routes())("make"); answer.Next != protocol.Wait || answer.Reason != reason.ScannerFailed {
		t.Errorf("got %+v", answer)
	}
}

// BenchmarkAutoApproval includes loopback HTTP, the audit's commit, and the scans that run behind it.
func BenchmarkAutoApproval(b *testing.B) {
	ask := runner(b, Routes(alone(b, 6), new(errgroup.Group)))
	var took []time.Duration
	for b.Loop() {
		start := time.Now()
		if answer := ask(fmt.Sprintf("go build -o bin/shop-%d ./cmd/shop", len(took))); answer.Next != protocol.Act {
			b.Fatalf("got %+v", answer)
		}
		took = append(took, time.Since(start))
	}
	slices.Sort(took)
	b.ReportMetric(took[len(took)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(took[len(took)*99/100].Seconds()*1000, "p99-ms")
}
