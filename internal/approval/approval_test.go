package approval_test

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

func TestADecisionIsAuditedAndWakesItsWork(t *testing.T) {
	onEach(t, func(s stand) {
		task := shop.PullTask(1)
		id := s.raise(func(a *stored.Approval) { a.Task = task })
		s.refused(s.decide(token, id, "maybe"), reason.InvalidRequest)
		s.refused(s.approve("writer", "absent"), reason.UnknownApproval)
		secret := "ghp_" + "k3Jx9QmZ7vLp2RtY8w" + "Nc4HbF6sDg1AeU5oXi"
		a, err := s.Resolve(s.Context(), person("writer"), approval.Answer{ID: id, Decision: approval.Approve, Note: "tried with\n\x1b[2J " + secret})
		if s.must(err); !strings.Contains(a.Note.Text, "tried with") || strings.Contains(a.Note.Text, secret) || strings.ContainsAny(a.Note.Text, "\n\x1b") {
			s.Errorf("the note is %q", a.Note.Text)
		}
		if got := s.audit(id); !slices.Equal(got, []string{"approvebot approval_pending", "writer approval_approved"}) {
			s.Errorf("the audit has %q", got)
		}
		woken, err := store.FindTask(s.q(), task.Key)
		if s.must(err); woken == nil {
			s.Error("nothing will act on the decision")
		}
	})
}

func TestASecondDecisionGetsTheFirstOutcomeAndChangesNothing(t *testing.T) {
	onEach(t, func(s stand) {
		id := s.raise()
		got, errs := make([]*stored.Approval, 12), make([]error, 12)
		var racers sync.WaitGroup
		for i := range got {
			racers.Go(func() {
				actor := []approval.Actor{token, person("writer"), person("admin")}[i%3]
				got[i], errs[i] = s.Resolve(s.Context(), actor, approval.Answer{ID: id, Decision: []approval.Decision{approval.Approve, approval.Reject}[i%2]})
			})
		}
		racers.Wait()
		first := slices.Index(errs, nil)
		for i := range got {
			if i != first {
				s.refused(errs[i], reason.AlreadyDecided)
			}
			s.is(id, got[i].State)
		}
		if audit := s.audit(id); first < 0 || len(audit) != 2 {
			s.Errorf("the audit has %q", audit)
		}
	})
}

func TestEachActionAppliesOnlyInItsOwnStates(t *testing.T) {
	type ends = map[desk.State]desk.State
	onEach(t, func(s stand) {
		ctx := s.Context()
		for name, c := range map[string]struct {
			do   func(actor approval.Actor, id string) (*stored.Approval, error)
			ends ends
		}{
			"approve": {func(actor approval.Actor, id string) (*stored.Approval, error) {
				return s.Resolve(ctx, actor, approval.Answer{ID: id, Decision: approval.Approve})
			}, ends{desk.Pending: desk.Approved}},
			"reject": {func(actor approval.Actor, id string) (*stored.Approval, error) {
				return s.Resolve(ctx, actor, approval.Answer{ID: id, Decision: approval.Reject})
			}, ends{desk.Pending: desk.Rejected}},
			"revoke": {func(actor approval.Actor, id string) (*stored.Approval, error) { return s.Revoke(ctx, actor, id, "") },
				ends{desk.Pending: desk.Revoked, desk.Approved: desk.Revoked}},
			"settle as done": {func(actor approval.Actor, id string) (*stored.Approval, error) {
				return s.Settle(ctx, actor, id, true, "")
			},
				ends{desk.Uncertain: desk.Executed}},
			"settle as not done": {func(actor approval.Actor, id string) (*stored.Approval, error) {
				return s.Settle(ctx, actor, id, false, "")
			},
				ends{desk.Uncertain: desk.Failed}},
			"ask again": {func(actor approval.Actor, id string) (*stored.Approval, error) { return s.AskAgain(ctx, actor, id) },
				ends{desk.Rejected: desk.Pending, desk.Revoked: desk.Pending, desk.Expired: desk.Pending, desk.Failed: desk.Pending}},
		} {
			for from := range routes {
				id := s.recordIn(from)
				shown, err := c.do(person("reader"), id)
				if s.refused(err, reason.RoleTooLow); shown != nil {
					s.Errorf("%s shows the record to someone without the role", name)
				}
				got, err := c.do(person("writer"), id)
				want, applies := c.ends[from]
				if !applies {
					want = from
				}
				if (err == nil) != applies || got.State != want {
					s.Errorf("%s from %s gives %s, %v; want %s", name, from, got.State, err, want)
				}
				s.is(got.ID, want)
			}
		}
	})
}

func TestAskingAgainOpensOneFreshRecord(t *testing.T) {
	onEach(t, func(s stand) {
		id := s.raise()
		s.must(s.approve("writer", id))
		s.must(s.begin(id))
		s.must(s.move(id, desk.Failed))
		again, err := s.AskAgain(s.Context(), person("admin"), id)
		s.must(err)
		repeated, err := s.AskAgain(s.Context(), person("writer"), id)
		if s.must(err); again.ID == id || repeated.ID != again.ID || len(again.Votes) > 0 || again.Used > 0 {
			s.Errorf("asking again gave %+v, and then %s", again, repeated.ID)
		}
		if s.is(id, desk.Failed); !slices.Equal(s.audit(again.ID), []string{"admin approval_pending"}) {
			s.Errorf("the audit has %q", s.audit(again.ID))
		}
	})
}

func TestACountAboveOneTakesThatManyPeopleAndOneNoEndsIt(t *testing.T) {
	onEach(t, func(s stand) {
		three := func(a *stored.Approval) { a.Terms.Count = 3 }
		id := s.raise(three)
		s.must(s.approve("writer", id))
		s.refused(s.decide(approval.Actor{Login: "Writer", Channel: approval.ByButton}, id, approval.Approve), reason.AlreadyApproved)
		s.must(s.decide(token, id, approval.Approve))
		s.refused(s.decide(approval.OwnerToken(approval.ByCLI), id, approval.Approve), reason.AlreadyApproved)
		s.is(id, desk.Pending)
		s.must(s.approve("admin", id))
		if s.is(id, desk.Approved); !slices.Equal(s.get(id).Approvers(), []string{"writer", "owner", "admin"}) {
			s.Errorf("the approvers are %q", s.get(id).Approvers())
		}

		id = s.raise(three)
		s.must(s.approve("writer", id))
		s.must(s.decide(person("admin"), id, approval.Reject))
		s.is(id, desk.Rejected)
	})
}

func TestWhoMayApprove(t *testing.T) {
	terms := func(approvals policy.Approvals, involved ...string) change {
		approvals.Count, approvals.Role = 1, cmp.Or(approvals.Role, policy.RoleWrite)
		return func(a *stored.Approval) {
			a.Terms = stored.TermsOf(approvals, involved...)
			a.Terms.Lasts = time.Hour
		}
	}
	usual := terms(policy.Approvals{}, "Developer", "operator")
	nowhere := func(a *stored.Approval) { a.Target = stored.Target{Name: "a cluster"} }
	onEach(t, func(s stand) {
		for name, c := range map[string]struct {
			record change
			actor  approval.Actor
			want   reason.Code
		}{
			"a writer":                        {usual, person("writer"), ""},
			"a reader":                        {usual, person("reader"), reason.RoleTooLow},
			"a stranger":                      {usual, person("stranger"), reason.RoleTooLow},
			`a GitHub user called "owner"`:    {usual, person("owner"), reason.RoleTooLow},
			"an admin of another repository":  {about(faraway, 1), person("admin"), reason.RoleTooLow},
			"a writer, where it takes more":   {terms(policy.Approvals{Role: policy.RoleMaintain}), person("writer"), reason.RoleTooLow},
			"an admin there":                  {terms(policy.Approvals{Role: policy.RoleMaintain}), person("admin"), ""},
			"the author, in another case":     {usual, person("developer"), reason.SelfApproval},
			"an owner who took part":          {usual, person("operator"), reason.SelfApproval},
			"the author, with allow_self":     {terms(policy.Approvals{AllowSelf: true}, "developer"), person("developer"), ""},
			"anyone, if authors are unknown":  {func(a *stored.Approval) { a.Terms.OwnerOnly = true }, person("admin"), reason.OwnerOnly},
			"a member of the team":            {terms(policy.Approvals{Teams: []string{"platform"}}), person("writer"), ""},
			"a member of the second team":     {terms(policy.Approvals{Teams: []string{"security", "acme/platform"}}), person("writer"), ""},
			"a member without the role":       {terms(policy.Approvals{Role: policy.RoleAdmin, Teams: []string{"platform"}}), person("writer"), reason.RoleTooLow},
			"a member of its namesake":        {terms(policy.Approvals{Teams: []string{"acme-labs/platform"}}), person("writer"), reason.NotInTeam},
			"an admin outside the team":       {terms(policy.Approvals{Teams: []string{"platform"}}), person("admin"), reason.NotInTeam},
			"the owner token, outside it":     {terms(policy.Approvals{Teams: []string{"platform"}}), token, ""},
			"an admin, outside of repository": {nowhere, person("admin"), reason.OwnerOnly},
			"an owner there":                  {nowhere, person("operator"), ""},
		} {
			s.Run(name, func(t *testing.T) {
				s := stand{t, s.Inbox, s.github}
				id := s.raise(c.record)
				if err := s.decide(c.actor, id, approval.Approve); c.want == "" {
					s.must(err)
					s.is(id, desk.Approved)
				} else {
					s.refused(err, c.want)
					s.is(id, desk.Pending)
				}
			})
		}
	})
}

func TestTheRoleIsAskedOfGitHubEachTimeAndSilenceIsNoYes(t *testing.T) {
	onEach(t, func(s stand) {
		approved, pending := s.raise(), s.raise()
		s.must(s.approve("writer", approved))
		recheck := func() error {
			_, err := s.Recheck(s.Context(), s.get(approved))
			return err
		}
		s.must(recheck())
		s.github.down = errors.New("GitHub is down")
		for _, err := range []error{s.approve("writer", pending), recheck()} {
			if !errors.Is(err, s.github.down) {
				s.Errorf("with GitHub down: %v", err)
			}
		}
		s.is(pending, desk.Pending)
		s.github.down, s.github.roles["writer"] = nil, policy.RoleRead
		s.must(recheck())
		s.is(approved, desk.Revoked)
	})
}

func TestABulkCallIsOneOrdinaryDecisionForEachID(t *testing.T) {
	onEach(t, func(s stand) {
		own := s.raise(func(a *stored.Approval) { a.Terms.Excluded = []string{"writer"} })
		ids := []string{s.raise(), "absent", s.raise(about(faraway, 1)), s.recordIn(desk.Rejected), own, s.raise(about(billing, 1))}
		_, err := s.Bulk(s.Context(), token, slices.Repeat(ids[:1], 1001), approval.Approve, "")
		s.refused(err, reason.TooMany)
		s.is(ids[0], desk.Pending)

		results, err := s.Bulk(s.Context(), person("writer"), ids, approval.Approve, "")
		s.must(err)
		for i, want := range []reason.Code{"", reason.UnknownApproval, reason.RoleTooLow, reason.AlreadyDecided, reason.SelfApproval, ""} {
			if results[i].ID != ids[i] {
				s.Fatalf("result %d is about %s, want %s", i, results[i].ID, ids[i])
			}
			if want == "" {
				s.is(ids[i], desk.Approved)
			} else {
				s.refused(results[i].Err, want)
			}
		}
	})
}
