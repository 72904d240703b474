package operator

import (
	"cmp"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/server/api"
	"github.com/approvebot/approvebot/internal/server/view"
	"github.com/approvebot/approvebot/internal/text"
)

func pullsCommand() *cobra.Command {
	var stuck bool
	var why, repo, search string
	command := &cobra.Command{
		Use:     "pulls",
		Short:   "List the open pull requests, and why each waits",
		Long:    "List every open pull request that approvebot manages, the longest wait first.\nStuck means that it will not move by itself and is not in the inbox.",
		Example: "  approvebot pulls --stuck\n  approvebot pulls --repo acme --reason ci_failed",
		Args:    takes(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			all, err := allPulls(cmd, url.Values{"stuck": {strconv.FormatBool(stuck)}, "reason": {why}, "repo": {repo}, "q": {search}})
			if err != nil {
				return err
			}
			return show(cmd, all, func(p *printer) { printPulls(p, all.Pulls) })
		},
	}
	flags := command.Flags()
	flags.BoolVar(&stuck, "stuck", false, "only those that are stuck")
	flags.StringVar(&why, "reason", "", "only those that wait for this reason, such as conflict")
	flags.StringVar(&repo, "repo", "", "only those of this owner or owner/name")
	flags.StringVar(&search, "search", "", "only those with these words")
	return command
}

// allPulls joins the pages.
func allPulls(cmd *cobra.Command, query url.Values) (api.Pulls, error) {
	pulls := []view.Pull{}
	for query.Set("limit", "2000"); ; {
		page, err := call[api.Pulls](cmd, http.MethodGet, "/api/pulls?"+query.Encode(), nil)
		if pulls = append(pulls, page.Pulls...); err != nil || page.Next == nil {
			page.Pulls = pulls
			return page, err
		}
		query.Set("after", *page.Next)
	}
}

func printPulls(p *printer, pulls []view.Pull) {
	if len(pulls) == 0 {
		p.line("No open pull request matches.")
		return
	}
	stuck := 0
	p.row("PULL REQUEST", "REASON", "FOR", "TITLE", "WHAT FREES IT")
	for _, pull := range pulls {
		why, waited := string(pull.Reason), "-"
		if pull.Stuck {
			why, stuck = why+" (stuck)", stuck+1
		}
		if !pull.Since.IsZero() {
			waited = age(time.Since(pull.Since))
		}
		p.row(pullRef(pull.Repo, pull.Number), why, waited, text.Clip(pull.Title, titleWidth), cmp.Or(pull.Remedy, "It goes on by itself."))
	}
	p.heading(count(len(pulls), "pull request", "pull requests") + ", " + strconv.Itoa(stuck) + " stuck.")
}
