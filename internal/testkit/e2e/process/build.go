// Package process builds the real binary and runs it for tests and benchmarks:
// start, kill, terminate and restart, with a captured log.
package process

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

const command = "github.com/approvebot/approvebot/cmd/approvebot"

var (
	folder string
	binary = sync.OnceValues(func() (string, error) {
		var err error
		if folder, err = os.MkdirTemp("", "approvebot-binary-"); err != nil {
			return "", err
		}
		return build(folder)
	})
)

// Main runs a package's tests and then removes the binary. Call it from TestMain.
func Main(m *testing.M) {
	m.Run()
	if folder != "" {
		_ = os.RemoveAll(folder)
	}
}

// Binary returns the path of approvebot, which is built on first use.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := binary()
	must(t, err)
	return path
}

// Build builds another approvebot, with further flags for go build.
func Build(t testing.TB, flags ...string) string {
	t.Helper()
	path, err := build(t.TempDir(), flags...)
	must(t, err)
	return path
}

func build(folder string, flags ...string) (string, error) {
	path := filepath.Join(folder, "approvebot")
	// Without debugging tables the link is much quicker.
	arguments := append([]string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", path}, flags...)
	if output, err := exec.Command("go", append(arguments, command)...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	return path, nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
