package operator

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/cli/client"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/server/api"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/testkit/harness"
	"github.com/approvebot/approvebot/store"
)

var major = fixtures.Bump{Name: "react", From: "18.3.1", To: "19.0.0"}

// start points the commands at a new server, from an empty directory.
func start(t *testing.T, options ...harness.Option) *harness.World {
	w := harness.Start(t, options...)
	t.Chdir(t.TempDir())
	t.Setenv(client.URLVariable, w.URL)
	t.Setenv(client.OwnerToken, harness.OwnerToken)
	for _, name := range []string{databaseVariable, "APPROVEBOT_ACMM_LEVEL", "APPROVEBOT_CONFIG"} {
		t.Setenv(name, "")
	}
	return w
}

func run(t *testing.T, args ...string) (stdout, stderr string, err error) {
	root := &cobra.Command{Use: "approvebot", SilenceErrors: true}
	root.AddCommand(append(Commands(), group("policy", "", Replay()))...)
	var out, errOut bytes.Buffer
	root.SetOut(&out)
	root.SetErr(&errOut)
	root.SetArgs(args)
	err = root.ExecuteContext(t.Context())
	return out.String(), errOut.String(), err
}

// says runs a command line that must succeed and print each of want, however it is spaced.
func says(t *testing.T, line string, want ...string) string {
	t.Helper()
	stdout, stderr, err := run(t, strings.Fields(line)...)
	t.Logf("$ %.200s\n%.2000s%s", line, stdout, stderr)
	if err != nil {
		t.Fatalf("%.200s: %v", line, err)
	}
	for _, part := range want {
		if !strings.Contains(strings.Join(strings.Fields(stdout+stderr), " "), part) {
			t.Errorf("%.200s does not say %q", line, part)
		}
	}
	return stdout
}

// fails runs a command line that must fail, and say want on the way.
func fails(t *testing.T, line, want string) {
	t.Helper()
	if _, stderr, err := run(t, strings.Fields(line)...); err == nil || !strings.Contains(stderr+err.Error(), want) {
		t.Errorf("%s: %s%v, want a failure with %q", line, stderr, err, want)
	}
}

func TestButtonAPIAndCommandRacingGiveOneDecisionAndOneMerge(t *testing.T) {
	w := start(t)
	repo := w.Repo("acme/shop", fixtures.ManualPolicy)
	for round := range 5 {
		pr := repo.OpenBump(fixtures.Bump{Name: fmt.Sprint("package-", round), From: "1.0.0", To: "2.0.0"})
		pr.PassCI()
		id, check := w.Asks(pr).ID, pr.Check()
		var told atomic.Int32
		var racers sync.WaitGroup
		racers.Go(func() { check.Click("maintainer", "Approve") })
		racers.Go(func() {
			if status, answer := w.Call(harness.OwnerToken, http.MethodPost, "/api/approvals/resolve", fmt.Sprintf(`{"id": %q, "decision": "approve"}`, id)); status == http.StatusOK {
				told.Add(1)
			} else if status != http.StatusConflict {
				t.Error(answer)
			}
		})
		racers.Go(func() {
			if _, _, err := run(t, "approvals", "approve", id); err == nil {
				told.Add(1)
			} else if !strings.HasSuffix(err.Error(), "reason=already_decided") {
				t.Error(err)
			}
		})
		racers.Wait()
		w.Merges(pr)
		votes, decisions := w.Record(pr).Votes, w.Audit(store.AuditFilter{Approval: id, Action: "approval_approved"})
		if len(votes) != 1 || len(decisions) != 1 || len(pr.History(fixtures.MergeCalled)) != 1 {
			t.Fatalf("votes %+v, %d decisions, merge calls %+v", votes, len(decisions), pr.History(fixtures.MergeCalled))
		}
		if want := map[bool]int32{true: 1}[votes[0].Token]; told.Load() != want {
			t.Errorf("%d callers were told that they won, and the vote is %+v", told.Load(), votes[0])
		}
	}
}

func TestAnOperatorsMorning(t *testing.T) {
	w := start(t)
	says(t, "approvals list", "No records match.")
	repo := w.Repo("acme/shop", fixtures.QuickPolicy)
	react, vue := repo.OpenBump(major), repo.OpenBump(fixtures.Bump{Name: "vue", From: "2.7.0", To: "3.0.0"})
	react.PassCI()
	first, second := w.Asks(react).ID, w.Asks(vue).ID
	says(t, "approvals list", first+" pending acme/shop#1 "+react.Head().SHA[:7], second)
	if got := says(t, "approvals list --dependency vue -q"); got != second+"\n" {
		t.Errorf("got %q", got)
	}
	for _, name := range []string{"acme/shop#1", "acme/shop 1", react.URL(), react.URL() + "/files?w=1#diff-2"} {
		says(t, "explain "+name, "reason=no_rule", `Rule "small-bumps" would permit it, but needs request.update_type`, "approvals approve "+first)
	}
	if offers := says(t, "__complete approvals approve "+first+" "+second[:3], second+" acme/shop#2 Bump vue"); strings.Contains(offers, first) {
		t.Errorf("offers %q", offers)
	}

	says(t, "approvals reject "+second+" --note later", second+" rejected")
	fails(t, "approvals approve "+second, "owner rejected it: later). reason=already_decided")
	fails(t, "approvals approve "+first+" "+second, "refused: 1 of 2")
	w.Merges(react)
	says(t, "approvals show "+first, "State executed", "approval_approved owner by cli")
	reopened, _, _ := strings.Cut(says(t, "approvals ask-again "+second, "pending"), " ")
	says(t, "approvals revoke --json "+reopened, `"state": "revoked"`)

	says(t, "pause acme/shpo", "covers no repository")
	says(t, "pause --revoke --why incident", "Paused everything (1 repository). Revoked 0 records.")
	says(t, "pauses", "* owner", "incident")
	says(t, "resume", "Still paused:", "acme/shpo")
	fails(t, "resume", "reason=not_paused")
}

func TestMistakesGetOneClearLine(t *testing.T) {
	w := start(t)
	for line, want := range map[string]string{
		"approvals approve":                 "approvebot approvals approve ID...",
		"approvals aprove x":                `unknown command "aprove"`,
		"approvals show none":               "reason=unknown_approval",
		"approvals list --repo=":            "--repo is empty",
		"approvals settle x":                "either --done or --not-done",
		"approvals settle x --done":         "reason=unknown_approval",
		"explain 12":                        "write it like acme/shop#12",
		"audit export --since monday":       "Write it like 30d",
		"audit verify --database absent.db": "absent.db",
	} {
		fails(t, line, want)
	}
	if _, err := os.Stat("absent.db"); err == nil {
		t.Error("verify created a database")
	}
	t.Setenv(client.OwnerToken, "wrong")
	fails(t, "approvals approve x", "reason=unauthorized")
	w.Stop()
	fails(t, "approvals list", "No answer from approvebot at "+w.URL)
	t.Setenv(client.URLVariable, "")
	t.Setenv(client.OwnerToken, "")
	fails(t, "audit verify", "this directory has no approvebot.db")
}

// raise puts n requests in the inbox.
func raise(w *harness.World, n int, title string) {
	w.Must(w.Server.DB.Write(w.T.Context(), func(tx *store.Tx) (err error) {
		for i := 0; i < n && err == nil; i++ {
			_, _, err = approval.Raise(tx, stored.Approval{
				Key: fmt.Sprint(i), Kind: desk.KindDeploy, Title: title, Target: stored.Target{Name: title}, Terms: stored.Terms{Lasts: 1 << 50},
				Verdict: desk.Verdict{Lane: desk.OperatorApprove, Reason: reason.NoRule, Rationale: title},
			})
		}
		return err
	}))
}

func TestMoreThanOnePageAndOneBulkCall(t *testing.T) {
	raise(start(t), approval.MaxBulk+1, "Ship it")
	says(t, "approvals list --limit 2", "the first 2 of 1001")
	var done api.Results
	if err := json.Unmarshal([]byte(says(t, "approvals reject --json "+says(t, "approvals list --quiet"))), &done); err != nil || len(done.Results) != approval.MaxBulk+1 {
		t.Errorf("%d results, %v", len(done.Results), err)
	}
	says(t, "approvals list --json", `"approvals": []`)
}

func TestUsersTextCannotDriveTheTerminal(t *testing.T) {
	raise(start(t), 1, "red\x1b[31m\rover\u202e\u009b\nnext")
	id := strings.TrimSpace(says(t, "approvals list -q"))
	for _, line := range []string{"approvals list", "approvals show " + id, "__complete approvals reject " + id[:1], "approvals reject " + id} {
		if out := says(t, line, "red"); strings.ContainsAny(out, "\x1b\r\u202e\u009b") || strings.Contains(out, "\nnext") {
			t.Errorf("%s: %q", line, out)
		}
	}
}

func TestVerifyNamesTheAlteredRowWithOrWithoutAServer(t *testing.T) {
	path := filepath.Join(t.TempDir(), "approvebot.db")
	w := start(t, harness.Env("DATABASE", path))
	raise(w, 5, "Ship it")
	rows := w.Audit(store.AuditFilter{})
	says(t, "audit verify", "intact", rows[len(rows)-1].Hash)
	if served, read := says(t, "audit export"), says(t, "audit export --database "+path); served != read || strings.Count(read, "\n") != len(rows) {
		t.Errorf("the server exports %q, and the file %q", served, read)
	}
	tamper := func(statement string) {
		db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(10000)")
		w.Must(err)
		defer db.Close()
		_, err = db.Exec(`DROP TRIGGER IF EXISTS audit_no_update; DROP TRIGGER IF EXISTS audit_no_delete; ` + statement)
		w.Must(err)
	}
	tamper(`UPDATE audit SET data = '{' WHERE seq = 4`)
	fails(t, "audit verify", "audit row 4 was altered")
	fails(t, "audit export", "incomplete")
	fails(t, "audit export --database "+path, "audit row 4")

	w.Stop()
	tamper(`UPDATE audit SET actor = 'maintainer' WHERE seq = 3`)
	t.Setenv(databaseVariable, path)
	fails(t, "audit verify", "audit row 3 was altered")

	tamper(`DELETE FROM audit WHERE seq = 2`)
	t.Setenv(databaseVariable, "")
	t.Chdir(filepath.Dir(path))
	fails(t, "audit verify", "No answer from approvebot")
	t.Setenv(client.URLVariable, "")
	t.Setenv("APPROVEBOT_PUBLIC_URL", w.URL)
	fails(t, "audit verify", "audit row 2 is missing")
}

func TestReplayWithOrWithoutAServer(t *testing.T) {
	w := start(t)
	w.Asks(w.Repo("acme/shop", fixtures.QuickPolicy).OpenBump(major))
	looser := strings.Replace(fixtures.QuickPolicy, `"minor"`, `"major"`, 1)
	for name, content := range map[string]string{
		"same.yml": fixtures.QuickPolicy, "looser.yml": "\ufeff" + strings.ReplaceAll(looser, "\n", "\r\n"), "typo.yml": "dry_run: false\ntool_approvals: {}\n",
		"server.yml": "levels: {acme/shop: 1}\n",
	} {
		w.Must(os.WriteFile(name, []byte(content), 0o600))
	}
	const change = "acme/shop#1 operator-approve auto-approve small-bumps"
	says(t, "policy replay same.yml --since 30d", "change 0 of 1 decision")
	says(t, "policy replay looser.yml --repo acme/shop", "change 1 of 1 decision", change)
	says(t, "policy replay looser.yml --since 2999-01-01", "nothing to replay")
	fails(t, "policy replay typo.yml", "typo.yml:2:1:")

	w.Stop()
	t.Setenv(databaseVariable, w.Env[databaseVariable])
	says(t, "policy replay looser.yml", change, "at level 3", "highest level on record")
	says(t, "policy replay looser.yml --level 2", "change 0 of 1")
	t.Setenv("APPROVEBOT_ACMM_LEVEL", "6")
	t.Setenv("APPROVEBOT_CONFIG", "server.yml")
	says(t, "policy replay looser.yml", "change 0 of 1", "at level 6")
}
