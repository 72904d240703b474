package ghfront

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/cli/gate"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/text"
)

const (
	pathVariable = "APPROVEBOT_GH"
	fullVariable = "APPROVEBOT_GH_FULL"
	// runningVariable lists the verbs of every `approvebot gh` above this process.
	runningVariable = "APPROVEBOT_GH_RUNNING"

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
		return program{}, gate.Exit(gate.ExitCannotStart, reason.GHLoop.Line(
			"gh did not run: the program taken for it calls approvebot gh again. Set "+pathVariable+" to the path of the real gh."))
	}
	path, err := locate()
	if err != nil {
		return program{}, gate.Exit(gate.ExitNotFound, reason.GHMissing.Line(
			"gh did not run: "+text.Plain(err.Error())+". Install gh, or set "+pathVariable+" to its path."))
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

func (p program) command(args []string) *exec.Cmd {
	child := exec.Command(p.path, args...)
	child.Env = append(os.Environ(), runningVariable+"="+p.running)
	return child
}

// run gives gh the caller's own streams.
func (p program) run(args []string) error { return gate.Execute(p.cmd, p.command(args)) }

// gated asks about "gh", the name that the server classifies.
func (p program) gated(args []string) error { return gate.RunAs(p.cmd, "gh", p.command(args)) }

// capture returns what gh prints, as it prints for a pipe.
func (p program) capture(args []string) ([]byte, error) { return p.captureBoth(args, nil) }

// captureBoth also takes gh's standard error, unless stderr is nil.
func (p program) captureBoth(args []string, stderr io.Writer) ([]byte, error) {
	var out bytes.Buffer
	child := p.command(args)
	child.Stderr = stderr
	child.Stdout, child.Env = &out, append(child.Env, "GH_FORCE_TTY=", "CLICOLOR_FORCE=")
	err := gate.Execute(p.cmd, child)
	return out.Bytes(), err
}
