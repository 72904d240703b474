// Package gate owns the caller's side of a request: ask, wait, claim, act and
// report. It gates a program that cooperates, and confines nothing.
package gate

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/cli/client"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/request/protocol"
	"github.com/approvebot/approvebot/internal/text"
)

// The gate's own exit statuses, from sysexits.h and the shell. With each, the command did not run.
const (
	ExitUnreachable = 69
	ExitPending     = 75
	ExitDenied      = 77
	ExitCannotStart = 126
	ExitNotFound    = 127
)

const (
	repoFlag = "repo"
	waitFlag = "wait"
)

// exit is an error with an exit status. With no text, nothing is printed.
type exit struct {
	status int
	text   string
}

func (e exit) Error() string { return e.text }
func (e exit) ExitCode() int { return e.status }

func (e exit) orNil() error {
	if e.status == 0 {
		return nil
	}
	return e
}

// Exit returns an error with an exit status. With no text, nothing is printed.
func Exit(status int, text string) error { return exit{status, text} }

// Failure gives an error from the server, or from the way to it, its exit status.
func Failure(err error) error {
	_, refused := errors.AsType[*reason.Refusal](err)
	switch {
	case unavailable(err):
		return exit{ExitUnreachable, err.Error()}
	case refused:
		return exit{ExitDenied, err.Error()}
	}
	return err
}

func unavailable(err error) bool {
	refusal, refused := errors.AsType[*reason.Refusal](err)
	return client.Unreachable(err) || refused && refusal.Code == reason.Unavailable
}

// AddFlags declares --server, --repo and --wait. A command without them gets their defaults.
func AddFlags(cmd *cobra.Command) {
	client.AddFlags(cmd)
	cmd.Flags().String(repoFlag, "", "the repository, as owner/name (default: the checkout's origin)")
	cmd.Flags().Duration(waitFlag, 0, "how long to wait for a person, such as 10m; 0 does not wait (default: until the request ends)")
}

// Run asks whether argv may run, waits if it must, and runs it once.
// Its error has a method ExitCode, which is the command's own status if it ran.
func Run(cmd *cobra.Command, argv []string) error {
	if len(argv) == 0 {
		return errors.New("there is no command to run; write it after --, as in: approvebot gate -- make deploy")
	}
	return RunAs(cmd, argv[0], exec.Command(argv[0], argv[1:]...))
}

// RunAs is Run for a program that the server knows by a name other than its path.
func RunAs(cmd *cobra.Command, name string, child *exec.Cmd) error {
	argv := append([]string{name}, child.Args[1:]...)
	// JSON would change such bytes, and then what runs would not be what was approved.
	if slices.ContainsFunc(argv, func(arg string) bool { return !utf8.ValidString(arg) }) {
		return Failure(reason.ArgumentsInvalid.Refuse("The command did not run: an argument is not UTF-8. Put such data in a file."))
	}
	here, err := whereabouts(cmd, strings.Contains(strings.Join(argv, " "), "push"))
	if err != nil {
		return Failure(reason.ArgumentsInvalid.Refuse("The command did not run: where it would run cannot be told (%s). Change to another directory.", text.Plain(err.Error())))
	}
	repos := reposOf(cmd, argv)
	arguments, err := json.Marshal(struct {
		Argv  []string `json:"argv"`
		Repos []string `json:"repos,omitempty"`
		place
	}{argv, repos[1:], here})
	if err != nil {
		return err
	}
	s, err := Open(cmd, client.AgentToken)
	if err != nil {
		return err
	}
	request := protocol.Request{Tool: "exec", Arguments: arguments, Repo: repos[0], Checkout: here.checkout}
	if _, missing := exec.LookPath(child.Args[0]); missing != nil {
		return exitForMissing(s, request, missing)
	}
	answer, err := s.Obtain(request, true)
	if err != nil {
		return err
	}
	result := execute(cmd, child)
	if record := answer.Approval; record != nil {
		report := protocol.Report{Use: record.Used, Outcome: protocol.Done, Note: fmt.Sprintf("Exit status %d.", result.status)}
		if result.status != 0 {
			report.Outcome = protocol.Failed
		}
		if _, err := s.Report(record.ID, report); err != nil {
			cmd.PrintErrf("The command ran, but its outcome may not be in record %s. %v\n", record.ID, err)
		}
	}
	return result.orNil()
}

// exitForMissing still asks, since a denial says more than "not found", but spends no approval.
func exitForMissing(s *Session, request protocol.Request, missing error) error {
	answer, err := s.post(protocol.Requests, request)
	switch {
	case err != nil:
		return Failure(err)
	case answer.Next == protocol.Stop:
		return exit{ExitDenied, text.Plain(answer.Message)}
	}
	return exit{ExitNotFound, text.Plain(missing.Error())}
}
