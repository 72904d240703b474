package shipping

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/internal/testkit/harness"
	"github.com/approvebot/approvebot/internal/testkit/loopback"
	"github.com/approvebot/approvebot/store"
)

// pgBouncer starts one before a new database, and returns its URL. It does not pass a search path on, so a schema would not do.
func pgBouncer(t *testing.T, mode string) string {
	if _, err := exec.LookPath("pgbouncer"); err != nil {
		t.Skip("needs pgbouncer on the PATH")
	}
	admin, err := pgx.Connect(t.Context(), dbtest.Postgres(t))
	must(t, err)
	name, server := "test_"+strings.ToLower(rand.Text()), admin.Config()
	_, err = admin.Exec(t.Context(), "CREATE DATABASE "+name)
	must(t, err)
	t.Cleanup(func() {
		_, err := admin.Exec(context.Background(), "DROP DATABASE "+name+" WITH (FORCE)")
		must(t, err)
		must(t, admin.Close(context.Background()))
	})
	address := loopback.Address(t)
	host, port, _ := net.SplitHostPort(address)
	target := fmt.Sprintf("host=%s port=%d user=%s", server.Host, server.Port, server.User)
	if server.Password != "" {
		target += " password=" + server.Password
	}
	settings := fmt.Sprintf("[databases]\n%s = %s\n[pgbouncer]\nlisten_addr = %s\nlisten_port = %s\nunix_socket_dir =\nauth_type = any\npool_mode = %s\n", name, target, host, port, mode)
	// A session keeps its connection, and each of three replicas may open 13. Transactions get fewer, so that they really share.
	settings += fmt.Sprintln("default_pool_size =", map[string]int{"session": 3 * 13, "transaction": 5}[mode])
	if os.Geteuid() == 0 {
		settings += "user = nobody\n"
	}
	path := filepath.Join(t.TempDir(), "pgbouncer.ini")
	must(t, os.WriteFile(path, []byte(settings), 0o600))
	bouncer := exec.Command("pgbouncer", path)
	must(t, bouncer.Start())
	t.Cleanup(func() { _ = bouncer.Process.Kill(); _ = bouncer.Wait() })
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			must(t, conn.Close())
			return (&url.URL{Scheme: "postgres", User: url.User(server.User), Host: address, Path: name, RawQuery: "sslmode=disable"}).String()
		} else if time.Now().After(deadline) {
			t.Fatalf("PgBouncer did not start: %v", err)
		}
	}
}

func TestReplicasWorkBehindPgBouncer(t *testing.T) {
	for mode, options := range map[string]string{"session": "", "transaction": "&default_query_exec_mode=cache_describe"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			w := harness.Start(t, harness.Env("DATABASE", pgBouncer(t, mode)+options))
			w.GitHub.SetWebhookURL(w.URL+"/api/github/hook", w.Replica()+"/api/github/hook")
			var prs []*fixtures.PR
			for i := range 4 {
				repo := w.Repo(fmt.Sprint("acme/service-", i), fixtures.QuickPolicy)
				repo.SetRole("maintainer", "write")
				prs = append(prs, repo.OpenBump(fixtures.Bump{Name: "lodash", From: "4.17.20", To: "4.17.21"}))
			}
			major := prs[0].Repo().OpenBump(fixtures.Bump{Name: "react", From: "18.3.1", To: "19.0.0"})
			for _, pr := range append(prs, major) {
				pr.PassCI()
			}
			w.Merges(prs...)

			other, err := store.Open(t.Context(), w.Env["APPROVEBOT_DATABASE"])
			must(t, err)
			defer other.Close()
			woken, cancel := other.WatchAudit(w.Asks(major).ID)
			defer cancel()
			w.Eventually("the watch to begin", func() bool { return len(woken) > 0 })
			<-woken
			major.Click("maintainer", "Approve")
			w.Merges(major)
			w.Eventually("a watcher on another replica to wake", func() bool { return len(woken) > 0 })

			_, err = store.VerifyAudit(w.Read())
			must(t, err)
			if log := w.Log(); strings.Contains(log, "SQLSTATE") {
				t.Errorf("the database refused something:\n%s", log)
			}
		})
	}
}
