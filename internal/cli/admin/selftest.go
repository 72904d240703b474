package admin

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/cli/doctor"
	"github.com/approvebot/approvebot/internal/config"
)

// repoForms takes a repository as people paste it: by name, or as the address of its page or clone.
var repoForms = regexp.MustCompile(`^(?:https?://[^/]+/|git@[^:]+:)?([\w-]+/[\w.-]*?[\w-])(?:\.git)?/?$`)

func repoName(typed string) (string, error) {
	found := repoForms.FindStringSubmatch(strings.TrimSpace(typed))
	if found == nil {
		return "", fmt.Errorf("%q is not a repository; write it as OWNER/NAME, such as acme/shop", typed)
	}
	return found[1], nil
}

func selfTestCommand() *cobra.Command {
	var confirmed, asJSON bool
	var wait time.Duration
	cmd := &cobra.Command{
		Use:   "selftest OWNER/NAME",
		Short: "Try a check run, merges and a webhook on throwaway branches",
		Long: "Try a check run, a pinned merge, a merge with a stale SHA and webhook delivery in a scratch repository.\n" +
			"It asks first, works on two branches of its own, never touches the default branch, and deletes the two.\n" +
			"The report holds no secret, so it can go into a bug report. It exits 1 on a problem.",
		Example: "  approvebot selftest acme/scratch",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("name one scratch repository, as in: %s acme/scratch", cmd.CommandPath())
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			repo, err := repoName(args[0])
			if err != nil {
				return err
			}
			if wait <= 0 {
				return errors.New("--wait takes a time above zero, such as 30s")
			}
			getenv, err := config.Environment()
			if err != nil {
				return err
			}
			settings, err := config.Load(getenv)
			if err != nil {
				return err
			}
			if !confirmed && !confirm(cmd, repo, settings.GitHubURL) {
				return errors.New("not confirmed, so nothing was done; answer yes, or pass --yes")
			}
			// The first signal ends the test and leaves it to clean up. A second one ends the process.
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			context.AfterFunc(ctx, stop)
			return show(cmd, doctor.SelfTest(ctx, settings, repo, Version(), wait), asJSON)
		},
	}
	cmd.Flags().BoolVarP(&confirmed, "yes", "y", false, "do not ask for confirmation")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report as JSON")
	cmd.Flags().DurationVar(&wait, "wait", 30*time.Second, "how long GitHub may take to show each result")
	return cmd
}

// confirm asks on standard error, so that the report can be sent to a file.
func confirm(cmd *cobra.Command, repo, github string) bool {
	fmt.Fprintf(cmd.ErrOrStderr(), "In %s/%s this will create two branches named %s*, open and merge\n"+
		"a pull request between them, and delete them. The pull request stays in the repository's history.\nGo on? [y/N] ", github, repo, doctor.BranchPrefix)
	line, _ := bufio.NewReader(io.LimitReader(cmd.InOrStdin(), 1000)).ReadString('\n')
	answer := strings.ToLower(strings.TrimSpace(line))
	return answer == "y" || answer == "yes" || answer == strings.ToLower(repo)
}
