package admin

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/cli/doctor"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/store"
)

func emptyFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, v := range config.Variables() {
		t.Setenv(v.Name, "")
		t.Setenv(v.Name+"_FILE", "")
	}
}

func run(t *testing.T, args ...string) (string, error) { return runWith(t, "", args...) }

func runWith(t *testing.T, input string, args ...string) (string, error) {
	root := &cobra.Command{Use: "approvebot", SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(Commands()...)
	var out strings.Builder
	root.SetOut(&out)
	root.SetErr(io.Discard)
	root.SetIn(strings.NewReader(input))
	root.SetArgs(args)
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}

func TestABackupTakenDuringWritesIsWhole(t *testing.T) {
	emptyFolder(t)
	if _, err := run(t, "backup", "copy.db"); err == nil || !strings.Contains(err.Error(), "no database") {
		t.Errorf("without a database: %v", err)
	}
	db, err := store.Open(t.Context(), "approvebot.db")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	const before = 20
	writing, stop := context.WithCancel(t.Context())
	started, stopped := make(chan struct{}), make(chan error)
	go func() {
		for rows := 1; ; rows++ {
			if err := db.Write(writing, func(tx *store.Tx) error { return tx.Audit(store.AuditRow{Action: "merged", Data: []byte("{}")}) }); err != nil {
				stopped <- err
				return
			}
			if rows == before {
				close(started)
			}
		}
	}()
	<-started
	out, err := run(t, "backup", "my copy.db")
	stop()
	if writer := <-stopped; err != nil || !errors.Is(writer, context.Canceled) || !strings.HasPrefix(out, "Wrote my copy.db") {
		t.Fatalf("backup: %s%v; the writer: %v", out, err, writer)
	}
	for _, existing := range []string{"my copy.db", "approvebot.db"} {
		if _, err := run(t, "backup", existing); err == nil || !strings.Contains(err.Error(), "name a new file") {
			t.Errorf("over %s: %v", existing, err)
		}
	}

	// The one file, moved elsewhere, must be enough for a server.
	restored := t.TempDir() + "/approvebot.db"
	if err := os.Rename("my copy.db", restored); err != nil {
		t.Fatal(err)
	}
	copied, err := store.Open(t.Context(), restored)
	if err != nil {
		t.Fatal(err)
	}
	defer copied.Close()
	if last, err := store.VerifyAudit(copied.Reader(t.Context())); err != nil || last.Seq < before {
		t.Errorf("the copy has %d rows: %v", last.Seq, err)
	}
}

func TestABackupWithoutAFileSaysWhatToType(t *testing.T) {
	for _, args := range [][]string{{"backup"}, {"backup", ""}, {"backup", "-"}} {
		if _, err := run(t, args...); err == nil || !strings.Contains(err.Error(), "backup approvebot-backup.db") {
			t.Errorf("%q: got %v", args, err)
		}
	}
}

func TestDoctorFailsOnAProblemInEitherForm(t *testing.T) {
	emptyFolder(t)
	if out, err := run(t, "doctor"); !errors.Is(err, errReported) || !strings.Contains(out, "-> Run `approvebot setup`") {
		t.Errorf("%s%v", out, err)
	}
	out, err := run(t, "doctor", "--json")
	var report doctor.Report
	if !errors.Is(err, errReported) || json.Unmarshal([]byte(out), &report) != nil || report.Problems != 1 {
		t.Errorf("%s%v", out, err)
	}
	if left, _ := os.ReadDir("."); len(left) > 0 {
		t.Errorf("doctor left %v", left)
	}
}

func TestDoctorReportsMistakesInTheFileOfVariables(t *testing.T) {
	emptyFolder(t)
	for saved, want := range map[string]string{"APPROVEBOT_APP_ID: 7\n": "approvebot.env:1: expected NAME=value", "APPROVEBOT_APPID=7\n": "If you meant APPROVEBOT_APP_ID"} {
		if err := os.WriteFile(config.EnvFile, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if out, err := run(t, "doctor", "--json"); !errors.Is(err, errReported) || !json.Valid([]byte(out)) || !strings.Contains(out, want) {
			t.Errorf("%s: %s%v", saved, out, err)
		}
	}
}

func TestTheGuideListsSetupsFlags(t *testing.T) {
	guide, err := os.ReadFile("../../../docs/setup.md")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(setupCommand().Flags().FlagUsages()) {
		if flag := strings.Fields(line)[0]; !strings.Contains(string(guide), "| `"+flag+"` |") {
			t.Errorf("docs/setup.md lacks %s", flag)
		}
	}
}

func TestVersionPrefersTheLinkers(t *testing.T) {
	version = "v1.2.3"
	defer func() { version = "" }()
	if out, err := run(t, "version"); err != nil || !strings.HasPrefix(out, "approvebot v1.2.3 go") {
		t.Errorf("%s%v", out, err)
	}
}
