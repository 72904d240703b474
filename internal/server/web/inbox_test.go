package web_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

const groupIDs = `name="group" value="([^"]+)"`

func TestAnEmptyInboxHasNoCount(t *testing.T) {
	newStand(t).owner().get("/").has("Nothing waits for you", "<title>Inbox").lacks(`id="pending"`, "level 6")
}

func TestChipsFilter(t *testing.T) {
	s := newStand(t)
	shop, bank := s.repo("acme/shop", heldPolicy), s.repo("acme/bank", heldPolicy)
	ids := s.raise(s.bump(shop, "@scope/a&b", "1.0.0", "2.0.0"), s.bump(bank, "react", "18.0.0", "19.0.0"), s.command(shop, "make release"))
	p := s.owner()
	for label, want := range map[string][]string{"@scope/a&amp;b": ids[:1], "acme/bank": ids[1:2], "majors-need-a-person": ids[:2], "no rule": ids[2:]} {
		link := p.get("/").all(`class="chip" href="([^"]+)"><span>` + label)[0]
		if got := p.get(link).has(`id="pending">3<`, "Clear the filters").tickable(); !slices.Equal(got, want) {
			t.Errorf("the chip %s shows %v, want %v", label, got, want)
		}
	}
	if got := p.get("/?q=+REACT&page=-3&state=nonsense").tickable(); !slices.Equal(got, ids[1:2]) {
		t.Errorf("a search shows %v", got)
	}
}

func TestOneSearchFindsWhatTheRowsShow(t *testing.T) {
	s := newStand(t)
	shop := s.repo("acme/shop", heldPolicy)
	drafts := []stored.Approval{s.bump(shop, "lodash", "4.0.0", "5.0.0"), s.bump(shop, "react", "18.0.0", "19.0.0"), s.command(shop, "make release")}
	drafts[0].Title, s.pulls = "Spring cleaning", 19
	ids, p := s.raise(append(drafts, s.bump(shop, "react-dom", "18.0.0", "19.0.0"))...), s.owner()
	for typed, want := range map[string][]string{
		"cleaning": ids[:1], "RELEASE make": ids[2:3], "acme/shop#2": ids[1:2], "#20": ids[3:], "shop lodash": ids[:1], "lodash react": nil, "agent": ids[2:3],
	} {
		if got := p.get("/?q=" + url.QueryEscape(typed)).tickable(); !slices.Equal(got, want) {
			t.Errorf("%q finds %v, want %v", typed, got, want)
		}
	}
	p.get("/?repo=ACME/Shop&q=React").has(`<span>ACME/Shop</span> <b>2<`, `name="repo" value="ACME/Shop"`, `value="React"`,
		`href="/?q=React&amp;repo=ACME%2FShop&amp;state=rejected"`, `href="/?dependency=react&amp;q=React&amp;repo=ACME%2FShop"`)
}

func TestPackagesOfOneNameInTwoEcosystemsAreNoGroup(t *testing.T) {
	s := newStand(t)
	shop := s.repo("acme/shop", heldPolicy)
	gem := s.bump(shop, "redis", "4.0.0", "5.0.0")
	gem.Bump.Ecosystem = "bundler"
	s.raise(gem, s.bump(shop, "redis", "4.0.0", "5.0.0"))
	s.owner().get("/").lacks(`name="group"`)
}

func TestDecidedTabsShowTheLatestDecisionFirst(t *testing.T) {
	s := newStand(t)
	shop, p := s.repo("acme/shop", heldPolicy), s.owner()
	ids := s.raise(s.command(shop, "first"), s.command(shop, "second"))
	for _, id := range slices.Backward(ids) {
		time.Sleep(2 * time.Millisecond)
		p.post("/approvals/"+id, url.Values{"action": {"reject"}})
	}
	if got := p.get("/?state=rejected").all(`id="row-(\w+)"`); !slices.Equal(got, ids) {
		t.Errorf("the order is %v, want %v", got, ids)
	}
}

func TestARowShowsTheRuleOfTodaysPolicy(t *testing.T) {
	s := newStand(t)
	draft := s.bump(s.repo("acme/shop", heldPolicy), "lodash", "4.0.0", "5.0.0")
	s.raise(draft)
	s.repo("acme/shop", strings.NewReplacer("majors-need-a-person", "no-majors", "operator-approve", "deny").Replace(heldPolicy))
	p := s.owner()
	p.get("/?rule=no-majors&q=no-majors").has(`<span>no-majors</span> <b>1<`).lacks("majors-need-a-person")
	p.get("/").has(">no-majors</a>", "now deny", "/acme/shop/blob/main/.github/approvebot.yml", "Passed", draft.Target.Head[:7], "just now")
	s.repo("acme/shop", "nonsense: [")
	p.get("/").has("broken policy")
}

func TestAGroupApprovesOnlyWhatItShowed(t *testing.T) {
	s := newStand(t)
	lodash := func(name string) stored.Approval {
		return s.bump(s.repo(name, heldPolicy), "lodash", "4.17.20", "4.17.21")
	}
	shown := s.raise(lodash("acme/a"), lodash("acme/b"))
	flagged := lodash("acme/c")
	flagged.Request.Scan.Findings = []desk.Finding{{Code: reason.InstallScript, Message: "It adds an install script."}, {Code: reason.InstallScript, Message: "And another."}}
	others := []stored.Approval{flagged, s.bump(s.repo("acme/d", heldPolicy), "lodash", "4.17.20", "5.0.0")}
	for _, to := range []string{"2.0.0", "3.0.0"} {
		pair := lodash("acme/e")
		pair.Bump.Dependencies = append(pair.Bump.Dependencies, bump.Dependency{Name: "zod", From: "1.0.0", To: to})
		others = append(others, pair)
	}
	left := s.raise(others...)
	p := s.owner()
	groups := p.get("/").has("lodash 4.17.20 to 4.17.21, 2 repositories", "It adds an install script. Its page has 1 more finding.").all(groupIDs)
	if len(groups) != 1 {
		t.Fatalf("groups: %v", groups)
	}
	left = append(left, s.raise(lodash("acme/late"))...)
	p.post("/decide", url.Values{"group": groups, "id": left[:1]}).has("Approved 2<")
	s.wantState(desk.Approved, shown...)
	s.wantState(desk.Pending, left...)
}

func TestAGroupsButtonLeavesAnUntickedMemberAlone(t *testing.T) {
	s := newStand(t)
	shop := s.repo("acme/shop", heldPolicy)
	ids := s.raise(s.bump(shop, "lodash", "4.0.0", "5.0.0"), s.bump(shop, "lodash", "4.0.0", "5.0.0"), s.bump(shop, "lodash", "4.0.0", "5.0.0"))
	p := s.owner()
	p.post("/decide", url.Values{"group": p.get("/").all(groupIDs), "id": ids[:2]}).has("Approved 2<")
	s.wantState(desk.Pending, ids[2])
}

func TestBulkGivesAResultForEachID(t *testing.T) {
	s := newStand(t)
	shop := s.repo("acme/shop", heldPolicy)
	ids := s.raise(s.bump(shop, "lodash", "4.0.0", "5.0.0"), s.bump(shop, "react", "18.0.0", "19.0.0"))
	p := s.as("maintainer")
	p.post("/decide", url.Values{"id": slices.Repeat(ids, 501), "decision": {"approve"}}).is(http.StatusBadRequest).has("at most 1000", "reason=too_many")
	p.post("/decide", url.Values{"id": {strings.Repeat("x", 1<<20)}, "decision": {"approve"}}).is(http.StatusBadRequest)
	p.post("/decide", url.Values{"decision": {"approve"}}).is(http.StatusBadRequest).has("nothing is selected")
	p.post("/decide", url.Values{"id": ids}).is(http.StatusBadRequest)
	p.post("/decide", url.Values{"id": ids[:1], "decision": {"reject"}, "note": {"not this week"}}).has("Rejected 1<")
	p.post("/decide", url.Values{"id": append(ids, "unknown"), "decision": {"approve"}}).
		has("Approved 1 of 3", "reason=already_decided", "not this week", "Bump react", "<code>unknown</code>")
	p.get("/?state=rejected").has("Bump lodash").lacks("Bump react", `name="id"`)
	p.get("/?state=approved").has("Bump react").lacks("Bump lodash")
}

func TestPagesHoldEveryRecordOnce(t *testing.T) {
	s := newStand(t)
	shop := s.repo("acme/shop", heldPolicy)
	var drafts []stored.Approval
	for i := range 230 {
		drafts = append(drafts, s.bump(shop, "lodash", "4.0.0", "5.0.0"))
		if i < 90 {
			drafts = append(drafts, s.bump(shop, fmt.Sprint("library-", i), "1.0.0", "2.0.0"))
		}
	}
	want, p := s.raise(drafts...), s.owner()
	var got []string
	for next := []string{"/"}; len(next) > 0; {
		list := p.get(next[0])
		got, next = append(got, list.tickable()...), list.all(`rel="next" href="([^"]+)"`)
	}
	last := got[len(got)-1]
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("the pages hold %d of %d records", len(got), len(want))
	}
	p.get("/").has("Approve 100", "130 more on other pages").lacks(last)
	p.get("/?keep=" + last).has(last)
	p.get("/?page=99").has("Page 4 of 4")
}

func TestRuleTodayNamesWhatReallyDecides(t *testing.T) {
	s := newStand(t)
	repo := s.repo("acme/shop", `tool_approval:
  enabled: true
  rules:
    - {name: bumps, expr: 'request.kind == "self-merge"', action: auto-approve}
    - {name: the-rest, expr: "true", action: deny}
`)
	forked := s.bump(repo, "lodash", "4.0.0", "5.0.0")
	forked.Request.Doubts, forked.Verdict.Revision = []desk.Finding{{Code: reason.ForeignCommit, Message: "A commit is not the bot's."}}, "earlier"
	item := s.draft(repo, "A second look", desk.Request{Kind: stored.KindHook})
	item.Verdict.Rule = "second-look"
	ids, p := s.raise(forked, item), s.owner()
	p.get("/").has(">foreign commit</a>", ">second-look</a>").lacks("the-rest", "now deny")
	p.get("/approvals/" + ids[1]).has(">second-look</a>")
}

func TestARecordsLife(t *testing.T) {
	s := newStand(t)
	draft := s.command(s.repo("acme/shop", heldPolicy), "make release\nmake announce")
	draft.Rollback = "make unrelease"
	first, p := s.raise(draft)[0], s.as("maintainer")
	press := func(id, action string) page { return p.post("/approvals/"+id, url.Values{"action": {action}}) }

	p.get("/approvals/"+first).has("<pre>make release\nmake announce</pre>", "make unrelease", "write or above", "<b>base</b>")
	press(first, "approve").has("<h1>Approved<").lacks(`name="action"`)
	p.get("/approvals/"+first).has(`value="revoke"`, "maintainer, by web")
	press(first, "reject").is(http.StatusConflict).has("reason=already_decided")
	press(first, "explode").is(http.StatusBadRequest)
	press(first, "revoke").has("<h1>Revoked<")
	p.get("/approvals/" + first).has(`value="ask-again"`).lacks("tried again")
	second := press(first, "ask-again").all(`<li>\s*<span class="state pending">pending</span><a href="/approvals/(\w+)"`)[0]
	p.get("/approvals/"+first).has("A newer record", second).lacks(`name="action"`)
	s.wantState(desk.Pending, second)
}

func TestUncertainRecordsAreSurfacedAndSettled(t *testing.T) {
	s := newStand(t)
	shop, p := s.repo("acme/shop", heldPolicy), s.as("maintainer")
	for action, want := range map[string]desk.State{"done": desk.Executed, "not-done": desk.Failed} {
		var a *stored.Approval
		s.write(func(tx *store.Tx) (err error) {
			a, err = approval.OpenUncertain(tx, s.bump(shop, "lodash", "4.0.0", "5.0.0"), "GitHub did not answer.")
			return err
		})
		p.get("/").has("1 action has an uncertain outcome")
		p.get("/?state=uncertain").has(a.ID)
		p.get("/approvals/" + a.ID).has(`value="` + action + `"`)
		p.post("/approvals/"+a.ID, url.Values{"action": {action}}).is(http.StatusOK)
		s.wantState(want, a.ID)
	}
	p.get("/").lacks("uncertain")
}

func TestWhatPeopleTypeStaysText(t *testing.T) {
	s := newStand(t)
	shop := s.repo("acme/shop", heldPolicy)
	const markup = `"><img src=x>` + "\u202e"
	odd := func() stored.Approval {
		a := s.bump(shop, "name"+markup, "1.0.0", "2.0.0")
		a.Title, a.Target.Base, a.Request.Labels, a.URL = "title"+markup, "branch"+markup, []string{"label" + markup}, "javascript:void(0)"
		return a
	}
	ids, p := s.raise(odd(), odd(), s.command(shop, "command"+markup)), s.owner()
	check := func(answer page, fields ...string) {
		t.Helper()
		answer.is(http.StatusOK).lacks("<img src=x", "\u202e", "javascript:")
		for _, field := range fields {
			answer.has(field + "&#34;&gt;&lt;img src=x&gt;\ufffd")
		}
	}
	check(p.get("/"), "title", "name", "command")
	check(p.get("/?rule=rule"+url.QueryEscape(markup)+"&q=find"+url.QueryEscape(markup)), "rule", "find")
	check(p.get("/approvals/"+ids[0]), "title", "branch", "label")
	check(p.get("/pulls/acme/shop/1"), "title", "branch", "label")
	check(p.get("/approvals/"+ids[2]), "command")
	check(p.post("/decide", url.Values{"id": {ids[0], "id" + markup}, "decision": {"reject"}, "note": {"note" + markup}}), "title", "id")
	check(p.post("/pause", url.Values{"scope": {"*"}, "why": {"why" + markup}}), "why")
	check(p.pause("*", "why"+markup), "why")
	check(p.get("/activity"), "why", "note")
	check(p.get("/pulls?reason=reason"+url.QueryEscape(markup)), "Reason")
	check(p.get("/pulls"), "title")
}

// BenchmarkPages fetches the first page of each list with 10,000 open pull requests that all wait for a person:
// ten bumps in each of 1,000 repositories.
func BenchmarkPages(b *testing.B) {
	s := newStand(b)
	for i := range 1000 {
		repo := s.repo(fmt.Sprint("acme/service-", i), heldPolicy)
		var drafts []stored.Approval
		for j := range 10 {
			drafts = append(drafts, s.bump(repo, fmt.Sprint("library-", j), "1.0.0", "2.0.0"))
		}
		s.raise(drafts...)
	}
	p := s.owner()
	p.get("/pulls").has(`id="pending">10,000<`, "10,000 pull requests")
	for _, page := range [][2]string{
		{"inbox", "/"}, {"inbox-search", "/?q=service-7+library"}, {"pulls", "/pulls"}, {"pulls-search", "/pulls?q=service-7+library"},
		{"repositories", "/repositories"}, {"activity", "/activity"},
	} {
		b.Run(page[0], func(b *testing.B) {
			for b.Loop() {
				p.get(page[1]).is(http.StatusOK)
			}
		})
	}
}
