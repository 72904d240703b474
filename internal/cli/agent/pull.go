package agent

import (
	"cmp"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/cli/client"
	"github.com/approvebot/approvebot/internal/cli/gate"
	"github.com/approvebot/approvebot/internal/cli/input"
	"github.com/approvebot/approvebot/internal/request/protocol"
	"github.com/approvebot/approvebot/internal/request/toolcall"
	"github.com/approvebot/approvebot/internal/text"
)

func openCommand() *cobra.Command {
	var submission protocol.Submission
	var bodyFile string
	cmd := &cobra.Command{
		Use:   "open",
		Short: "Have the App open a pull request from a pushed branch, or submit its new head",
		Long: `Have the App open a pull request from a branch that you have pushed, and print its address.
After each further push, run it again: a head that was not submitted waits for a person.`,
		Example: `  git push origin HEAD && approvebot pr open --title "Retry failed uploads"`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if bodyFile != "" {
				if submission.Body, err = input.Read(cmd, bodyFile, toolcall.MaxArguments); err != nil {
					return err
				}
			}
			if !utf8.ValidString(submission.Body) {
				return errors.New("nothing was opened: the description is not UTF-8; save it as that")
			}
			if err := fromCheckout(cmd, &submission); err != nil {
				return err
			}
			session, err := gate.Open(cmd, client.AgentToken)
			if err != nil {
				return err
			}
			answer, err := session.Submit(submission)
			if err != nil {
				return err
			}
			if answer.Pull == nil {
				return errors.New(text.Plain(answer.Message))
			}
			cmd.PrintErrln(text.Plain(answer.Message))
			_, err = fmt.Fprintln(cmd.OutOrStdout(), text.Plain(answer.Pull.URL))
			return err
		},
	}
	gate.AddFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&submission.Branch, "branch", "", "the branch on GitHub (default: the current one)")
	flags.StringVar(&submission.Head, "head", "", "the commit to submit, which must be the branch's tip on GitHub (default: the local tip)")
	flags.StringVarP(&submission.Base, "base", "B", "", "the branch to merge into (default: the repository's default branch)")
	flags.StringVarP(&submission.Title, "title", "t", "", "the title (default: the commit's subject)")
	flags.StringVarP(&submission.Body, "body", "b", "", "the description")
	flags.StringVarP(&bodyFile, "body-file", "F", "", "read the description from a file, or with - from standard input")
	flags.BoolVarP(&submission.Draft, "draft", "d", false, "open it as a draft")
	cmd.MarkFlagsMutuallyExclusive("body", "body-file")
	return cmd
}

// fromCheckout fills in what the flags left out.
func fromCheckout(cmd *cobra.Command, s *protocol.Submission) error {
	commit := func(revision string) string {
		return gate.Git(cmd, "rev-parse", "--verify", "--quiet", "--end-of-options", revision+"^{commit}")
	}
	if s.Branch == "" {
		s.Branch = gate.Git(cmd, "branch", "--show-current")
	}
	if s.Head == "" {
		s.Head = cmp.Or(commit("refs/heads/"+s.Branch), commit("HEAD"))
	} else {
		s.Head = cmp.Or(commit(s.Head), s.Head)
	}
	if s.Title == "" && s.Head != "" {
		s.Title = gate.Git(cmd, "log", "-1", "--no-show-signature", "--format=%s", "--end-of-options", s.Head)
	}
	s.Repo = gate.Repo(cmd)
	for _, needed := range [][2]string{{"repo", s.Repo}, {"branch", s.Branch}, {"head", s.Head}, {"title", s.Title}} {
		if needed[1] == "" {
			return fmt.Errorf("nothing was opened: this directory does not tell the %s; run it in a checkout, on a branch, or pass --%[1]s", needed[0])
		}
	}
	return nil
}
