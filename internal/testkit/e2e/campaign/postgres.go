package campaign

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/approvebot/approvebot/internal/testkit/loopback"
)

// postgres is a server of the campaign's own, since it gets stopped and starved.
type postgres struct {
	t                      *testing.T
	programs, folder, port string
}

func startPostgres(t *testing.T, folder string) *postgres {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if onPath, err := exec.LookPath("initdb"); err == nil {
		found = append(found, onPath)
	}
	if len(found) == 0 {
		t.Skip("needs PostgreSQL's initdb and pg_ctl, on PATH or in /usr/lib/postgresql")
	}
	db := &postgres{t: t, programs: filepath.Dir(found[len(found)-1]), folder: folder}
	_, db.port, _ = net.SplitHostPort(loopback.Address(t))
	if os.Geteuid() == 0 {
		must(t, exec.Command("chown", "postgres", folder).Run())
	}
	must(t, db.run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"))
	t.Cleanup(func() { _ = db.run("pg_ctl", "stop", "-m", "immediate") })
	db.start()
	return db
}

func (db *postgres) url() string { return "postgres://postgres@127.0.0.1:" + db.port + "/postgres" }

func (db *postgres) run(program string, arguments ...string) error {
	words := append([]string{filepath.Join(db.programs, program), "-D", "data"}, arguments...)
	if os.Geteuid() == 0 {
		// PostgreSQL refuses to run as root.
		words = append([]string{"runuser", "-u", "postgres", "--"}, words...)
	}
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir = db.folder
	if output, err := cmd.CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(db.folder, "log"))
		return fmt.Errorf("%s: %w\n%s\n%s", program, err, output, log[max(0, len(log)-2000):])
	}
	return nil
}

func (db *postgres) start() {
	must(db.t, db.run("pg_ctl", "start", "-w", "-l", "log", "-o", "-p "+db.port+" -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c max_wal_size=256MB"))
}

func (db *postgres) stop(mode string) { must(db.t, db.run("pg_ctl", "stop", "-w", "-m", mode)) }

// revive starts the server if it has ended.
func (db *postgres) revive() {
	if db.run("pg_ctl", "status") != nil {
		db.start()
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
