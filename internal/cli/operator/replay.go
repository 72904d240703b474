package operator

import (
	"cmp"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/cli/policycmd"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/server/view"
	"github.com/approvebot/approvebot/internal/text"
)

// Replay returns the command `policy replay`.
func Replay() *cobra.Command {
	var trial view.Trial
	var level int
	command := &cobra.Command{
		Use:               "replay FILE",
		Short:             "Show which recorded decisions a policy would change",
		Long:              "Decide the recorded requests again under the policy in FILE (- is standard input), and list those whose lane changes.\nA file with the key locked is tried as the owner's, and any other as each repository's own.\n" + sources,
		Example:           "  approvebot policy replay .github/approvebot.yml --since 30d --repo acme/shop",
		Args:              takes(cobra.ExactArgs(1)),
		ValidArgsFunction: cobra.FixedCompletions([]string{"yml", "yaml"}, cobra.ShellCompDirectiveFilterFileExt),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if _, trial.Policy, err = policycmd.Load(cmd, args[0]); err != nil {
				return err
			}
			if cmd.Flags().Changed("level") {
				trial.Level = &level
			}
			result, err := replay(cmd, trial)
			if err != nil {
				return err
			}
			if !result.Enabled {
				note(cmd, "Note: tool_approval.enabled is not true, so the App does nothing under this policy. It was replayed without its rules.")
			}
			return show(cmd, result, func(p *printer) { printReplay(p, result) })
		},
	}
	flags := command.Flags()
	flags.StringVar(&trial.Since, "since", view.DefaultSince, "how far back to look, such as 7d or 2026-01-31")
	flags.StringVar(&trial.Repo, "repo", "", "only the decisions in this owner/name; without it, those in every repository")
	flags.IntVar(&level, "level", 0, "assume this level, in place of the server's")
	addDatabaseFlag(command)
	addCommonFlags(command)
	return command
}

func replay(cmd *cobra.Command, trial view.Trial) (*view.Replayed, error) {
	db, err := openDatabase(cmd)
	if err != nil {
		return nil, err
	}
	if db == nil {
		return call[*view.Replayed](cmd, http.MethodPost, "/api/policy/replay", trial)
	}
	defer db.Close()
	getenv, err := config.Environment()
	if err != nil {
		return nil, err
	}
	settings, hasLevel, err := config.Limits(getenv)
	if err != nil {
		return nil, err
	}
	if !hasLevel && trial.Level == nil {
		settings.Level = view.RecordedLevel
		note(cmd, "Note: APPROVEBOT_ACMM_LEVEL is not set here, so the highest level on record is assumed. Give --level for another.")
	}
	return view.Replay(db.Reader(cmd.Context()), settings, trial)
}

func printReplay(p *printer, r *view.Replayed) {
	since := r.Since.Local().Format(time.DateOnly)
	if r.Decisions == 0 {
		p.line("No decision has been recorded since %s, so there is nothing to replay.", since)
		return
	}
	p.line("This policy would change %d of %s since %s, with the server at level %d.", len(r.Changes), count(r.Decisions, "decision", "decisions"), since, r.Level)
	if len(r.Changes) == 0 {
		return
	}
	p.row()
	p.row("WHEN", "TARGET", "WAS", "WOULD BE", "WHY", "TITLE")
	for _, c := range r.Changes {
		p.row(c.At.Local().Format(time.DateOnly), text.Clip(cmp.Or(c.Target, c.Kind), titleWidth), string(c.Was.Lane), string(c.Now.Lane),
			cmp.Or(c.Now.Rule, string(c.Now.Reason)), text.Clip(c.Title, titleWidth))
	}
}
