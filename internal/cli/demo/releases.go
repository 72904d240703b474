package demo

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/fixtures/upstream"
	"github.com/approvebot/approvebot/internal/change/deps"
	"github.com/approvebot/approvebot/internal/cli/client"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/release"
	"github.com/approvebot/approvebot/internal/server/api"
	"github.com/approvebot/approvebot/internal/server/view"
)

// The poisoned packages and their advisory are made up.
var (
	stowaway     = deps.New("npm", "@example/crypto-helper", "4.2.1")
	poisonedBump = fixtures.Bump{
		Name: "@example/http-client", From: "1.14.0", To: "1.14.1", Public: true,
		Brings: []fixtures.Bump{{Name: stowaway.Name, To: stowaway.Version, Public: true}},
	}
	goodBump  = fixtures.Bump{Name: "zod", From: "3.24.1", To: "3.24.2"}
	stuckBump = fixtures.Bump{Name: "nodemailer", From: "6.9.15", To: "6.9.16"}
)

// openOld opens a bump to a release that is a month old.
func (s *story) openOld(repo *fixtures.Repo, b fixtures.Bump) *fixtures.PR {
	s.upstream.Publish(upstream.NPM(b.Name, b.To), time.Now().AddDate(0, -1, 0))
	b.Public = true
	return repo.OpenBump(b)
}

func (s *story) poisonWaits(ctx context.Context) error {
	s.upstream.Publish(upstream.NPM(poisonedBump.Name, poisonedBump.From), time.Now().AddDate(0, -1, 0))
	s.upstream.Publish(upstream.NPM(poisonedBump.Name, poisonedBump.To), time.Now().Add(-5*time.Minute))
	s.upstream.Publish(upstream.NPM(stowaway.Name, stowaway.Version), time.Now().Add(-4*time.Minute))
	for _, service := range []string{"auth", "billing", "gateway"} {
		s.poisoned = append(s.poisoned, s.repo(service).OpenBump(poisonedBump))
	}
	s.early = s.repo(exception).OpenBump(poisonedBump)
	for _, pr := range append(slices.Clone(s.poisoned), s.early) {
		pr.PassCI()
	}
	s.note("%s %s is five minutes old. It reaches %d repositories, and CI passes.", poisonedBump.Name, poisonedBump.To, len(s.poisoned)+1)
	if err := s.waitFor(ctx, reason.ReleaseYoung, s.poisoned...); err != nil {
		return err
	}
	s.note("Its lock file also brings in a new package, %s. Both are under 72 hours old, so %d wait.", stowaway.Name, len(s.poisoned))
	if err := s.offers(ctx, s.early, "Approve"); err != nil {
		return err
	}
	s.early.Click(maintainer, "Approve")
	if err := s.merges(ctx, s.early); err != nil {
		return err
	}
	s.note("%s has the exception: a person decides. The maintainer is shown the ages, approves anyway, and it merges.", name(s.early))
	return nil
}

func (s *story) advisoryBlocks(ctx context.Context) error {
	const advisory = "MAL-0000-1"
	s.upstream.Advise(upstream.Advisory{ID: advisory, Affects: upstream.NPM(stowaway.Name, stowaway.Version), Summary: "Malicious code in " + stowaway.Name})
	s.note("OSV lists %s as malware.", stowaway)
	if err := s.waitFor(ctx, reason.Malware, s.poisoned...); err != nil {
		return err
	}
	list, err := client.Do[api.Releases](ctx, s.owner, http.MethodGet, "/api/releases?name="+stowaway.Name, nil)
	if err != nil {
		return err
	}
	if len(list.Releases) != 1 || list.Releases[0].Block == nil || list.Releases[0].Block.Advisory != advisory {
		return astray("%s did not block itself", stowaway)
	}
	var landed []string
	for _, pull := range list.Releases[0].Pulls {
		if pull.State == release.Merged {
			landed = append(landed, pull.Repo)
		}
	}
	if !slices.Equal(landed, []string{s.early.Repo().FullName()}) {
		return astray("%s is listed as merged in %v", stowaway, landed)
	}
	s.note("It blocks itself in every repository, and the %d that waited are denied. approvebot lists where it landed: %s.", len(s.poisoned), landed[0])
	return s.recall(ctx)
}

func (s *story) recall(ctx context.Context) error {
	recalled, err := client.Do[api.Recalled](ctx, s.owner, http.MethodPost, "/api/recall", api.Order{ID: stowaway})
	if err != nil {
		return err
	}
	if len(recalled.Results) != 1 || recalled.Results[0].Recall == nil || recalled.Results[0].Recall.Revert == 0 {
		return astray("the recall opened no revert")
	}
	s.revert = s.early.Repo().PR(recalled.Results[0].Recall.Revert)
	s.revert.PassCI()
	if err := s.offers(ctx, s.revert, "Approve"); err != nil {
		return err
	}
	s.note("The owner recalls it. approvebot opens the revert, %s, which waits for a person.", name(s.revert))
	s.note("The release's page: %s/releases?id=%s", s.url, stowaway)
	return nil
}

func (s *story) wavesRoll(ctx context.Context) error {
	canary := s.openOld(s.shop, goodBump)
	canary.StartCI()
	if err := s.waitFor(ctx, reason.CIPending, canary); err != nil {
		return err
	}
	var rest []*fixtures.PR
	for _, service := range []string{"cart", "catalog", "search"} {
		rest = append(rest, s.openOld(s.repo(service), goodBump))
		rest[len(rest)-1].PassCI()
	}
	if err := s.waitFor(ctx, reason.WaveWait, rest...); err != nil {
		return err
	}
	s.note("%s %s is green in %d repositories. They wait for the canary, %s.", goodBump.Name, goodBump.To, len(rest), name(canary))
	canary.PassCI()
	if err := s.merges(ctx, canary); err != nil {
		return err
	}
	if slices.ContainsFunc(rest, (*fixtures.PR).Merged) {
		return astray("the later wave did not wait for the canary's base")
	}
	canary.MergeCommit().PassCI()
	s.note("The canary merges, and its base turns green.")
	for _, pr := range rest {
		if err := s.merges(ctx, pr); err != nil {
			return err
		}
	}
	s.rolledOut = append(rest, canary)
	s.note("It stays green for the soak, which is one second here, and the other %d merge.", len(rest))
	return nil
}

func (s *story) somethingSticks(ctx context.Context) error {
	s.stuck = s.openOld(s.repo("mailer"), stuckBump)
	s.stuck.FailCI()
	if err := s.waitFor(ctx, reason.CIFailed, s.stuck); err != nil {
		return err
	}
	list, err := client.Do[api.Pulls](ctx, s.owner, http.MethodGet, "/api/pulls?stuck=true", nil)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(list.Pulls, func(p view.Pull) bool { return p.Repo == s.stuck.Repo().FullName() && p.Number == s.stuck.Number })
	if i < 0 {
		return astray("%s is red, and is not listed as stuck", name(s.stuck))
	}
	s.note("CI fails on %s, %q. It will not move by itself, and asks nobody.", name(s.stuck), s.stuck.Title())
	s.note("So it is listed as stuck, with what would free it: %q", list.Pulls[i].Remedy)
	s.note("All that is stuck: %s/pulls?stuck=true", s.url)
	return nil
}
