package process

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// patience bounds every wait. It is generous because it only matters when a test fails.
const patience = 60 * time.Second

// Process is approvebot serve, in an empty folder of its own. Use it from the test's goroutine.
type Process struct {
	// Binary and Env take effect at the next start.
	Binary string
	Env    Env

	t       testing.TB
	dir     string
	logPath string
	cmd     *exec.Cmd
	exited  chan struct{}
}

// New prepares a process without starting it. The end of the test kills it.
func New(t testing.TB, env Env) *Process {
	t.Helper()
	p := &Process{Binary: Binary(t), Env: env, t: t, dir: t.TempDir(), logPath: filepath.Join(t.TempDir(), "log")}
	t.Cleanup(func() {
		if p.Kill(); t.Failed() && p.cmd != nil {
			log := p.Log()
			t.Logf("the end of the log of %s:\n%s", p.URL(), log[max(0, len(log)-4000):])
		}
	})
	return p
}

// Start starts the process and waits until it is ready.
func (p *Process) Start() {
	p.t.Helper()
	p.Launch()
	for deadline := time.Now().Add(patience); !p.Ready(); time.Sleep(10 * time.Millisecond) {
		if !p.Running() || time.Now().After(deadline) {
			p.t.Fatal("approvebot did not become ready")
		}
	}
}

// Launch starts the process and does not wait for it.
func (p *Process) Launch() {
	p.t.Helper()
	if p.Running() {
		p.t.Fatal("approvebot is running already")
	}
	log, err := os.OpenFile(p.logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(p.t, err)
	cmd, exited := exec.Command(p.Binary, "serve"), make(chan struct{})
	// Through a pipe, so that a limit on the process's files does not cut its log.
	output := io.MultiWriter(log)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.Env = p.dir, output, output, []string{}
	for name, value := range p.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	must(p.t, cmd.Start())
	p.cmd, p.exited = cmd, exited
	go func() {
		_ = cmd.Wait()
		_ = log.Close()
		close(exited)
	}()
}

// Ready reports whether /readyz answers 200.
func (p *Process) Ready() bool {
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(p.URL() + "/readyz")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// Running reports whether the process has started and not ended.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return p.cmd != nil
	}
}

// Wait waits for the process to end and returns its exit status, which is -1 after a fatal signal.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Fatal("approvebot did not end")
	}
	return p.cmd.ProcessState.ExitCode()
}

// Kill is kill -9. It returns once the process is gone.
func (p *Process) Kill() {
	if p.Running() {
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
}

// Terminate sends SIGTERM and returns the exit status.
func (p *Process) Terminate() int {
	p.t.Helper()
	must(p.t, p.cmd.Process.Signal(syscall.SIGTERM))
	return p.Wait()
}

// Restart kills the process and starts it again, on the same address and database.
func (p *Process) Restart() {
	p.t.Helper()
	p.Kill()
	p.Start()
}

// PID is the id of the newest start.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// URL is where the process serves.
func (p *Process) URL() string { return "http://" + p.Env["APPROVEBOT_LISTEN"] }

// HookURL is where the process takes webhooks.
func (p *Process) HookURL() string { return p.URL() + "/api/github/hook" }

// Log is all that every start has written to standard output and error.
func (p *Process) Log() string {
	p.t.Helper()
	log, err := os.ReadFile(p.logPath)
	must(p.t, err)
	return string(log)
}
