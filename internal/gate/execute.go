package gate

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/text"
)

// The shell's statuses for a program that cannot start, and the base for one that a signal ended.
const (
	exitCannotStart = 126
	exitSignal      = 128
)

// execute runs the child with the gate's streams, and outlives it so as to report.
func execute(cmd *cobra.Command, child *exec.Cmd) exit {
	child.Stdin, child.Stdout, child.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, os.Interrupt, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP)
	defer close(signals)
	defer signal.Stop(signals)
	if err := child.Start(); err != nil {
		return exit{exitCannotStart, text.Plain(err.Error())}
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
