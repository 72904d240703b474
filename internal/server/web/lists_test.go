package web_test

import (
	"slices"
	"testing"

	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

// open stores a pull request that needs no approval.
func (s *stand) open(a stored.Approval, code reason.Code, text string) {
	t := a.Target
	s.write(func(tx *store.Tx) error {
		return state.SavePull(tx, &stored.Pull{Title: a.Title, URL: a.URL, PullSummary: stored.PullSummary{
			RepoID: t.RepoID, Number: t.Number, Open: true, Managed: true, Head: t.Head, Status: stored.Status{Reason: code, Text: text},
		}})
	})
}

func TestThePullRequestsPageSaysWhyEachWaitsAndWhatWouldFreeIt(t *testing.T) {
	s := newStand(t)
	shop, p := s.repo("acme/shop", heldPolicy), s.owner()
	s.raise(s.bump(shop, "react", "18.0.0", "19.0.0"))
	s.open(s.bump(shop, "lodash", "4.0.0", "4.0.1"), reason.Conflict, "It has conflicts with main.")
	s.open(s.bump(shop, "zod", "3.0.0", "3.0.1"), reason.CIPending, "It waits for build.")
	all := p.get("/pulls").has("Open <b>3<", "Stuck <b>1<", "Decide it in the inbox.", "It waits for build.")
	all.lacks("restart the check")
	p.get("/pulls?stuck=true").has("Bump lodash", "It has conflicts with main.", "Rebase it").lacks("Bump react", "Bump zod")
	p.get(all.all(`href="([^"]+)"><span>Waiting for CI`)[0]).has("Bump zod").lacks("Bump lodash")
	p.get("/pulls?q=shop%232").has("Bump lodash").lacks("Bump zod")
}

func TestTheRepositoriesPageSaysWhereItIsOffBrokenDryOrPaused(t *testing.T) {
	s := newStand(t)
	policies := map[string]string{"on": heldPolicy, "off": "acmm_level: 3\n", "broken": "nonsense: [", "dry-run": heldPolicy + "dry_run: true\n", "paused": heldPolicy}
	for condition, policy := range policies {
		s.repo("acme/"+condition, policy)
	}
	p := s.owner()
	p.pause("acme/paused", "")
	p.get("/repositories?q=its+own+dry").has("1 item matches")
	for condition := range policies {
		page := p.get("/repositories?condition=" + condition)
		if got := page.all(`class="title" href="[^"]+">([^<]+)`); !slices.Equal(got, []string{"acme/" + condition}) {
			t.Errorf("%s: %v", condition, got)
		}
		page.has("acme/" + condition + "/.github/approvebot.yml")
	}
}

func TestARepositoryThatCannotBeReadSaysSoAndTellsMembersWhy(t *testing.T) {
	s := newStand(t)
	shop := s.repo("acme/shop", heldPolicy)
	s.write(func(tx *store.Tx) error { return state.SaveRepoProblem(tx, shop.ID, "GitHub answered 502.") })
	member, reader := s.as("triager"), s.as("reader")
	for _, path := range []string{"/repositories?condition=failing", "/pulls/acme/shop/1"} {
		member.get(path).has("sweep could not read", "answered 502")
		reader.get(path).has("sweep could not read").lacks("answered 502")
	}
}
