package demo

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/cli/client"
	"github.com/approvebot/approvebot/internal/server/api"
)

// check tells the story, takes the visitor's part, and judges the ending.
func (s *story) check(ctx context.Context) error {
	if err := s.tell(ctx); err != nil {
		return err
	}
	s.say("\nThe demo takes your turn")
	for _, step := range []func(context.Context) error{s.pressButtons, s.approveTheRest} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if err := s.judge(); err != nil {
		return err
	}
	s.say("\nEverything ended as told.")
	return nil
}

func (s *story) pressButtons(ctx context.Context) error {
	// Were anything merged by now, the approvals below would hide it.
	for _, pr := range slices.Concat(s.routine, []*fixtures.PR{s.major, s.pushed, s.flagged, s.revert}) {
		if err := s.offers(ctx, pr, "Approve"); err != nil {
			return err
		}
	}
	s.flagged.Click(maintainer, "Reject")
	if err := s.offers(ctx, s.flagged, "Ask again"); err != nil {
		return err
	}
	s.note("The maintainer presses Reject on %s. It stays open.", name(s.flagged))
	for _, pr := range []*fixtures.PR{s.major, s.pushed} {
		pr.Click(maintainer, "Approve")
		if err := s.merges(ctx, pr); err != nil {
			return err
		}
		s.note("The maintainer presses Approve on %s. It merges.", name(pr))
	}
	return nil
}

func (s *story) approveTheRest(ctx context.Context) error {
	pending, err := s.pending(ctx)
	if err != nil {
		return err
	}
	all := api.Answers{IDs: []string{}, Decision: approval.Approve}
	for _, record := range pending {
		all.IDs = append(all.IDs, record.ID)
	}
	if !slices.Contains(all.IDs, s.callID) || s.deployment.State() != "waiting" {
		return astray("the agent or the deployment stopped waiting before anyone answered")
	}
	answered, err := client.Do[api.Results](ctx, s.owner, http.MethodPost, "/api/approvals/bulk", all)
	if err != nil {
		return err
	}
	for _, result := range answered.Results {
		if !result.OK {
			return astray("an approval was refused: %s", result.Error)
		}
	}
	s.note("The owner approves the other %d in one call.", len(answered.Results))
	for _, pr := range append(slices.Clone(s.routine), s.revert) {
		if err := s.merges(ctx, pr); err != nil {
			return err
		}
	}
	s.note("%d bumps merge, and so does the revert.", len(s.routine))
	if err := s.agentGoesOn(ctx); err != nil {
		return astray("the agent was approved, and did not go on: %w", err)
	}
	s.tellOfAgent(nil)
	if err := s.await(ctx, "an answer to the deployment", func() bool { return s.deployment.State() != "waiting" }); err != nil {
		return err
	}
	s.note("The deployment is %s.", s.deployment.State())
	return nil
}

// judge takes the simulator's word alone.
func (s *story) judge() error {
	approved := slices.Concat(s.routine, s.rolledOut, []*fixtures.PR{s.patch, s.major, s.pushed, s.early, s.revert})
	for _, pr := range approved {
		landed := pr.History(fixtures.Landed)
		if len(landed) != 1 || landed[0].Actor != s.github.App().Login {
			return astray("%s was not merged exactly once, by the App", name(pr))
		}
		for _, call := range pr.History(fixtures.MergeCalled) {
			if call.SHA != pr.Head().SHA {
				return astray("a call to merge %s did not name its last commit", name(pr))
			}
		}
	}
	if !s.flagged.IsOpen() || len(s.flagged.History(fixtures.MergeCalled, fixtures.Landed)) > 0 {
		return astray("%s was rejected, and was not left alone", name(s.flagged))
	}
	for _, pr := range append(slices.Clone(s.poisoned), s.stuck) {
		if !pr.IsOpen() || len(pr.History(fixtures.MergeCalled, fixtures.Landed)) > 0 {
			return astray("%s is blocked or red, and was not left alone", name(pr))
		}
	}
	if repo := s.early.Repo(); strings.Contains(repo.Tip("main").File("package-lock.json"), stowaway.Name) {
		return astray("%s still has %s", repo.FullName(), stowaway)
	}
	if answers := s.deployment.Answers(); len(answers) != 1 || s.deployment.State() != "approved" {
		return astray("the deployment is %s after %d answers, and should be approved after one", s.deployment.State(), len(answers))
	}
	return nil
}
