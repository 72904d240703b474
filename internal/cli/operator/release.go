package operator

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/internal/release/fleet"
	"github.com/approvebot/approvebot/internal/server/api"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
)

func releaseCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "release RELEASE",
		Short:   "Show what is known of a release, and where it waits or has landed",
		Long:    "Show a release's age and advisories, what it brings with it, and its pull requests.\n" + releaseForm + " ECOSYSTEM:NAME, or a name alone, shows each version that was seen.",
		Example: "  approvebot release npm:lodash@4.17.21\n  approvebot release lodash",
		Args:    takes(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			id := release.ID{Name: strings.TrimSpace(args[0])}
			if strings.ContainsAny(strings.TrimPrefix(id.Name, "@"), ":@= ") || id.Name == "" {
				if id, err = release.Parse(args[0]); err != nil {
					return err
				}
			}
			list, err := call[api.Releases](cmd, http.MethodGet, "/api/releases?"+url.Values{"ecosystem": {id.Ecosystem}, "name": {id.Name}, "version": {id.Version}}.Encode(), nil)
			if err != nil {
				return err
			}
			return show(cmd, list, func(p *printer) {
				if len(list.Releases) == 0 {
					p.line("No pull request brings in a release of %s.", id.Name)
				}
				for _, r := range list.Releases {
					printRelease(p, r)
					p.row()
				}
				p.line(fleet.Limit)
			})
		},
	}
}

func printRelease(p *printer, r *fleet.Release) {
	p.line("%s", r)
	p.line("%s", r.Summary())
	if block := r.Block; block != nil {
		p.field("Block", strings.TrimSpace(fmt.Sprintf("On %s, by %s at %s. %s", blockedName(block.ID), block.By, moment(block.At), block.Why)))
	}
	for _, advisory := range r.Advisories {
		p.field("Advisory", strings.Join(strings.Fields(advisory.ID+" "+advisory.Severity+" "+advisory.Summary), " "))
	}
	var brings []string
	for _, id := range r.Brings {
		brings = append(brings, id.String())
	}
	p.field("Brings", text.List(brings))
	for i, wave := range r.Waves {
		progress := fmt.Sprintf("%d of %d merged", wave.Merged, wave.Pulls)
		if len(wave.Repositories) > 0 {
			progress += fmt.Sprintf(", %d green for %s", wave.Soaked, wave.Soak)
		}
		p.field(fmt.Sprint("Wave ", i+1), cmp.Or(text.List(wave.Repositories), "All others")+": "+progress)
	}
	if p.row(); len(r.Pulls) == 0 {
		p.line("No pull request brings it in.")
		return
	}
	printReleasePulls(p, r.Pulls)
}

func printReleasePulls(p *printer, pulls []fleet.Pull) {
	p.row("PULL REQUEST", "STATE", "TITLE", "NOTE")
	for _, pull := range pulls {
		remark := ""
		switch {
		case pull.Recall != nil:
			remark = recallResult(pull)
		case pull.State == release.Open:
			remark = string(pull.Reason)
		case pull.State == release.Merged:
			remark = "merged " + moment(pull.MergedAt)
		}
		p.row(pullRef(pull.Repo, pull.Number), string(pull.Standing), text.Clip(pull.Title, titleWidth), remark)
	}
}

func pullRef(repo string, number int) string { return fmt.Sprintf("%s#%d", repo, number) }

func recallResult(pull fleet.Pull) string {
	switch recall := pull.Recall; {
	case recall != nil && recall.State == stored.RecallOpened:
		return "revert: " + cmp.Or(recall.URL, pullRef(pull.Repo, recall.Revert))
	case pull.Standing == fleet.Reverted:
		return "reverted already"
	case recall != nil && recall.State == stored.RecallFailed:
		return recall.Problem
	}
	return "the revert waits for GitHub's limits, or for a pause to end"
}

func recallCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "recall RELEASE",
		Short: "Open a revert for each merge that brought a release in",
		Long: "Open a revert pull request for each merge that brought a release in. The reverts wait in the inbox, as one group.\n" +
			"Running it again opens no second revert, and tries again where GitHub refused. It does not block the release.\n" + releaseForm,
		Args: takes(cobra.ExactArgs(1)),
		RunE: onRelease(func(cmd *cobra.Command, id release.ID) error {
			recalled, err := call[api.Recalled](cmd, http.MethodPost, "/api/recall", api.Order{ID: id})
			if err != nil {
				return err
			}
			failed := 0
			for _, pull := range recalled.Results {
				if pull.Recall != nil && pull.Recall.State == stored.RecallFailed && pull.Standing != fleet.Reverted {
					failed++
				}
			}
			err = show(cmd, recalled, func(p *printer) { printRecalled(p, id, recalled.Results) })
			if failed > 0 {
				return fmt.Errorf("%s of %d could not be reverted; undo that by hand", count(failed, "merge", "merges"), len(recalled.Results))
			}
			return err
		}),
	}
}

func printRecalled(p *printer, id release.ID, merges []fleet.Pull) {
	if len(merges) == 0 {
		p.line("approvebot saw no merge of %s, so there is nothing to revert.", id)
	} else {
		p.row("MERGE", "RESULT")
		for _, pull := range merges {
			p.row(pullRef(pull.Repo, pull.Number), recallResult(pull))
		}
		p.heading("Each revert waits for an approval: see approvebot approvals list.")
	}
	p.line(fleet.Limit)
}
