package gate

import (
	"cmp"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/text"
)

// exitSignal is the shell's base for the status of a program that a signal ended.
const exitSignal = 128

// Execute runs a child without asking, as Run would run it.
func Execute(cmd *cobra.Command, child *exec.Cmd) error { return execute(cmd, child).orNil() }

// execute gives the child the gate's streams, but for an output that it has already, and outlives it so as to report.
func execute(cmd *cobra.Command, child *exec.Cmd) exit {
	child.Stdin, child.Stdout, child.Stderr = cmd.InOrStdin(), cmp.Or(child.Stdout, cmd.OutOrStdout()), cmp.Or(child.Stderr, cmd.ErrOrStderr())
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, os.Interrupt, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP)
	defer close(signals)
	defer signal.Stop(signals)
	if err := child.Start(); err != nil {
		return exit{ExitCannotStart, text.Plain(err.Error())}
	}
	go func() {
		for received := range signals {
			// A terminal sends these to the child itself, and many programs take a second one for "abort now".
			fromKeyboard := (received == os.Interrupt || received == syscall.SIGQUIT) && isatty.IsTerminal(os.Stdin.Fd())
			if !fromKeyboard {
				_ = child.Process.Signal(received) // it fails only when the child has ended
			}
		}
	}()
	if err := child.Wait(); child.ProcessState == nil {
		return exit{1, text.Plain(err.Error())}
	}
	if status, ok := child.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return exit{status: exitSignal + int(status.Signal())}
	}
	return exit{status: child.ProcessState.ExitCode()}
}
