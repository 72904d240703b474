//go:build unix

package serve

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/testkit/harness"
)

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) has(part string) func() bool {
	return func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		return strings.Contains(b.text.String(), part)
	}
}

func TestSIGHUPSwapsAnAgentsTokenAndABrokenFileLeavesItInForce(t *testing.T) {
	agents := func(token string) string {
		return fmt.Sprintf("agents: [{name: coder, token_hash: %q, person: maintainer}]\n", config.HashToken(token))
	}
	w := harness.New(t, fixtures.Options{}, harness.Config(agents("old-token")))
	t.Chdir(t.TempDir())
	for name, value := range w.Env {
		t.Setenv(name, value)
	}
	ctx, stop := context.WithCancel(t.Context())
	log, command, ended := new(logBuffer), Command(), make(chan error, 1)
	command.SetErr(log)
	command.SetArgs([]string{})
	go func() { ended <- command.ExecuteContext(ctx) }()
	defer func() { stop(); w.Must(<-ended) }()
	w.Eventually("the server to start", log.has(`"serving"`))

	accepts := func(token string) bool {
		status, _ := w.Call(token, http.MethodPost, "/api/requests", `{"tool": "Read"}`)
		return status != http.StatusUnauthorized
	}
	if !accepts("old-token") || accepts("new-token") {
		t.Fatal("the first file is not in force")
	}
	for _, step := range [][2]string{{agents("new-token"), "reloaded the configuration"}, {agents("old-token") + "targets: [", "the old agents and targets stay in force"}} {
		w.Must(os.WriteFile(w.Env["APPROVEBOT_CONFIG"], []byte(step[0]), 0o600))
		w.Must(syscall.Kill(os.Getpid(), syscall.SIGHUP))
		w.Eventually(step[1], log.has(step[1]))
		if accepts("old-token") || !accepts("new-token") {
			t.Errorf("after %q the new token is not the one in force", step[1])
		}
	}
}
