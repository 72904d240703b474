// Package demo owns approvebot demo: the real server and the GitHub simulator
// on loopback, and a story that is told from what they are seen to do.
package demo

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

const (
	usualAddress = "127.0.0.1:8080"
	anyAddress   = "127.0.0.1:0"
)

// Command returns approvebot demo.
func Command() *cobra.Command {
	var check bool
	var address string
	command := &cobra.Command{
		Use:   "demo",
		Short: "Try approvebot against a simulated GitHub",
		Long: "Run the real server against a simulated GitHub, on this machine only.\n" +
			"It needs no account, reads none of your settings, and leaves nothing behind.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if check && address == "" {
				address = anyAddress
			}
			return run(cmd, address, check)
		},
	}
	command.Flags().BoolVar(&check, "check", false, "play the story unattended, and succeed only if it ends as told")
	command.Flags().StringVar(&address, "listen", "", "the inbox's address on loopback (default "+usualAddress+", or any port if that is taken)")
	return command
}

func run(cmd *cobra.Command, address string, check bool) (err error) {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	listener, err := listen(address)
	if err != nil {
		return err
	}
	stage, err := openStage(ctx, listener, cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stage.close()) }()
	s := newStory(stage, cmd.OutOrStdout())
	if check {
		return s.check(ctx)
	}
	if err := s.host(ctx); ctx.Err() == nil {
		return err
	}
	s.say("\nThe demo has ended. To use approvebot on a real repository, run: %s setup", program())
	return nil
}

// listen keeps to loopback, since the simulator signs anyone in as anyone.
func listen(address string) (net.Listener, error) {
	if address == "" {
		if listener, err := net.Listen("tcp", usualAddress); err == nil {
			return listener, nil
		}
		address = anyAddress
	}
	host, port, err := net.SplitHostPort(address)
	if host == "" || host == "localhost" {
		host = "127.0.0.1"
	}
	if err != nil || !net.ParseIP(host).IsLoopback() {
		return nil, fmt.Errorf("--listen is %q, but the demo serves this machine only; write it like %s", address, usualAddress)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("--listen: %w; name another port, or leave the flag out", err)
	}
	return listener, nil
}
