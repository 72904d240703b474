package ghfront

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/gate"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/text"
)

const (
	pathVariable = "APPROVEBOT_GH"
	// runningVariable lists the verbs of every `approvebot gh` above this process.
	runningVariable = "APPROVEBOT_GH_RUNNING"

	// The shell's statuses for a program that cannot start, and the base for one that a signal ended.
	exitCannotStart = 126
	exitSignal      = 128

	maxWrapperBytes = 8 << 10
)

// program is the real gh.
type program struct {
	cmd     *cobra.Command
	path    string
	running string
}

// find locates the real gh. A hook or an extension that gh runs may call us
// again, so only the same verb coming back is taken for a loop.
func find(cmd *cobra.Command, verb string) (program, error) {
	running, mark := os.Getenv(runningVariable), "<"+verb+">"
	if strings.Contains(running, mark) {
		return program{}, exit{exitCannotStart, reason.GHLoop.Line(
			"gh did not run: the program taken for it calls approvebot gh again. Set " + pathVariable + " to the path of the real gh.")}
	}
	path, err := locate()
	if err != nil {
		return program{}, exit{gate.ExitNotFound, reason.GHMissing.Line(
			"gh did not run: " + text.Plain(err.Error()) + ". Install gh, or set " + pathVariable + " to its path.")}
	}
	path, err = filepath.Abs(path)
	return program{cmd, path, running + mark}, err
}

func locate() (string, error) {
	if named := os.Getenv(pathVariable); named != "" {
		return exec.LookPath(named)
	}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		// A relative entry would run whatever the checkout holds.
		if path, err := exec.LookPath(filepath.Join(dir, "gh")); err == nil && filepath.IsAbs(dir) && !isWrapper(path) {
			return path, nil
		}
	}
	return "", errors.New("it is not on PATH")
}

// isWrapper reports whether a file is a script that puts us on PATH as gh.
func isWrapper(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, maxWrapperBytes)) // if it fails, the check for a loop remains
	return bytes.HasPrefix(start, []byte("#!")) && bytes.Contains(start, []byte("approvebot"))
}

// run gives gh the caller's own streams.
func (p program) run(args []string) error { return p.execute(args, p.cmd.OutOrStdout()) }

// capture returns what gh prints, as it prints for a pipe.
func (p program) capture(args []string) ([]byte, error) {
	var out bytes.Buffer
	err := p.execute(args, &out, "GH_FORCE_TTY=", "CLICOLOR_FORCE=")
	return out.Bytes(), err
}

func (p program) execute(args []string, stdout io.Writer, env ...string) error {
	ctx, stop := signal.NotifyContext(contextOf(p.cmd), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	child := exec.CommandContext(ctx, p.path, args...)
	child.Cancel = func() error { return child.Process.Signal(syscall.SIGTERM) }
	child.Env = slices.Concat(os.Environ(), env, []string{runningVariable + "=" + p.running})
	child.Stdin, child.Stdout, child.Stderr = p.cmd.InOrStdin(), stdout, p.cmd.ErrOrStderr()
	err := child.Run()
	failed, ran := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil:
		return nil
	case !ran:
		return exit{exitCannotStart, text.Plain(err.Error())}
	}
	if status, ok := failed.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return exit{status: exitSignal + int(status.Signal())}
	}
	return exit{status: failed.ExitCode()}
}

// gated asks about "gh", the name that the server classifies, and has that name lead to the real one.
func (p program) gated(args []string) error {
	asking, err := asker(p.cmd)
	if err != nil {
		return err
	}
	if first, _ := exec.LookPath("gh"); first != p.path {
		dir, err := os.MkdirTemp("", "approvebot-gh-")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		if err := os.Symlink(p.path, filepath.Join(dir, "gh")); err != nil {
			return err
		}
		defer setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))()
	}
	defer setenv(runningVariable, p.running)()
	return gate.Run(asking, append([]string{"gh"}, args...))
}

// setenv ignores errors, which come only from a NUL that no argument or variable can hold.
func setenv(name, value string) (restore func()) {
	before := os.Getenv(name)
	_ = os.Setenv(name, value)
	return func() { _ = os.Setenv(name, before) }
}
