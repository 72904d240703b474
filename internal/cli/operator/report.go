package operator

import (
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/server/view"
)

func reportCommand() *cobra.Command {
	var since, repo string
	command := &cobra.Command{
		Use:     "report",
		Short:   "Sum up what merged, and what needed a person",
		Long:    "Say what merged or would have in a dry run, what needed a person and how long that took, and which rules and findings held the most.",
		Example: "  approvebot report --since 30d --repo acme",
		Args:    takes(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := call[view.Report](cmd, http.MethodGet, "/api/report?"+url.Values{"since": {since}, "repo": {repo}}.Encode(), nil)
			if err != nil {
				return err
			}
			return show(cmd, report, func(p *printer) { printReport(p, report) })
		},
	}
	command.Flags().StringVar(&since, "since", view.DefaultReportSince, "how far back to look, such as 30d or 2026-01-31")
	command.Flags().StringVar(&repo, "repo", "", "only this owner or owner/name")
	return command
}

func printReport(p *printer, r view.Report) {
	p.field("Since", moment(r.Since))
	p.field("Merged", fmt.Sprintf("%d, %d of them without a person", r.Merged, r.Automatic))
	p.field("Would have merged", fmt.Sprintf("%d, in dry runs", r.WouldMerge))
	p.field("Needed a person", fmt.Sprintf("%d: %d answered, %d still waiting", r.NeededPerson, r.Answered, r.StillWaiting))
	if r.Answered > 0 {
		p.field("Time to answer", fmt.Sprintf("%s at the median, %s at the 90th percentile", age(time.Duration(r.MedianWait)*time.Second), age(time.Duration(r.Wait90)*time.Second)))
	}
	if len(r.HeldBy) > 0 {
		p.row()
		p.row("HELD BY", "SENT TO A PERSON", "DENIED")
	}
	for _, holder := range r.HeldBy {
		p.row(holder.Name, fmt.Sprint(holder.Asked), fmt.Sprint(holder.Denied))
	}
}
