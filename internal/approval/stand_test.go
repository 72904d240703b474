package approval_test

import (
	"context"
	"crypto/rand"
	"errors"
	"testing"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/store"
)

var (
	token   = approval.OwnerToken(approval.ByAPI)
	shop    = stored.Repo{ID: 1, Installation: 1, Name: "acme/shop", Active: true}
	billing = stored.Repo{ID: 2, Installation: 1, Name: "acme/billing", Active: true}
	faraway = stored.Repo{ID: 3, Installation: 2, Name: "acme-labs/shop", Active: true}
)

func person(login string) approval.Actor {
	return approval.Actor{Login: login, Channel: approval.ByWeb}
}

// directory gives each login one role in all of acme. "writer" alone is in the team acme/platform.
type directory struct {
	roles map[string]policy.Role
	down  error
}

func (d *directory) Role(_ context.Context, repo stored.Repo, login string) (policy.Role, error) {
	if repo.Installation != shop.Installation {
		return "", d.down
	}
	return d.roles[login], d.down
}

func (d *directory) InTeam(_ context.Context, _ int64, org, team, login string) (bool, error) {
	return org == "acme" && team == "platform" && login == "writer", d.down
}

type stand struct {
	*testing.T
	*approval.Inbox
	github *directory
}

// onEach runs a test on both databases. "operator" is an owner of the server.
func onEach(t *testing.T, test func(s stand)) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, location string) {
		s := stand{T: t, github: &directory{roles: map[string]policy.Role{
			"reader": policy.RoleRead, "writer": policy.RoleWrite, "Writer": policy.RoleWrite, "developer": policy.RoleWrite,
			"maintainer": policy.RoleMaintain, "admin": policy.RoleAdmin,
		}}}
		db, err := store.Open(t.Context(), location)
		s.must(err)
		t.Cleanup(func() { s.must(db.Close()) })
		s.Inbox = &approval.Inbox{DB: db, Directory: s.github, Server: &config.Server{Owners: []string{"operator"}}}
		s.write(func(tx *store.Tx) error {
			return errors.Join(
				state.SaveInstallation(tx, stored.Installation{ID: 1, Account: "acme"}), state.SaveInstallation(tx, stored.Installation{ID: 2, Account: "acme-labs"}),
				state.SaveRepo(tx, shop), state.SaveRepo(tx, billing), state.SaveRepo(tx, faraway))
		})
		test(s)
	})
}

func (s stand) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s stand) refused(err error, want reason.Code) {
	s.Helper()
	if refusal, ok := errors.AsType[*reason.Refusal](err); !ok || refusal.Code != want {
		s.Fatalf("want reason=%s, got %v", want, err)
	}
}

func (s stand) q() store.Querier { return s.DB.Reader(s.Context()) }

func (s stand) write(change func(*store.Tx) error) {
	s.Helper()
	s.must(s.DB.Write(s.Context(), change))
}

type change = func(*stored.Approval)

func draft(changes ...change) stored.Approval {
	a := stored.Approval{
		Key: rand.Text(), Kind: desk.KindAgentTool, Target: shop.Target(), Verdict: desk.Verdict{Lane: desk.OperatorApprove},
		Terms: stored.Terms{Role: policy.RoleWrite, Count: 1, Lasts: time.Hour},
	}
	for _, change := range changes {
		change(&a)
	}
	return a
}

func about(repo stored.Repo, number int) change {
	return func(a *stored.Approval) { a.Target = repo.Target(); a.Target.Number = number }
}

func (s stand) raise(changes ...change) (id string) {
	s.Helper()
	s.write(func(tx *store.Tx) error {
		a, _, err := approval.Raise(tx, draft(changes...))
		if err == nil {
			id = a.ID
		}
		return err
	})
	return id
}

// step runs what a worker would on the record as it stands.
func (s stand) step(id string, do func(*store.Tx, *stored.Approval) error) error {
	return s.DB.Write(s.Context(), func(tx *store.Tx) error {
		a, err := approval.Current(tx, id)
		if err != nil {
			return err
		}
		return do(tx, a)
	})
}

func (s stand) move(id string, next desk.State) error {
	return s.step(id, func(tx *store.Tx, a *stored.Approval) error {
		return approval.Move(tx, a, next, reason.Approved, "A test did.")
	})
}

// routes lead from pending to each state.
var routes = map[desk.State][]desk.State{
	desk.Pending: {}, desk.Approved: {desk.Approved}, desk.Rejected: {desk.Rejected}, desk.Expired: {desk.Expired}, desk.Superseded: {desk.Superseded},
	desk.Revoked: {desk.Approved, desk.Revoked}, desk.Executing: {desk.Approved, desk.Executing}, desk.Executed: {desk.Approved, desk.Executing, desk.Executed},
	desk.Failed: {desk.Approved, desk.Executing, desk.Failed}, desk.Uncertain: {desk.Approved, desk.Executing, desk.Uncertain},
}

func (s stand) recordIn(in desk.State, changes ...change) (id string) {
	s.Helper()
	s.write(func(tx *store.Tx) error {
		a, err := approval.Open(tx, draft(changes...))
		for _, next := range routes[in] {
			err = errors.Join(err, approval.Move(tx, a, next, reason.Approved, "A test did."))
		}
		id = a.ID
		return err
	})
	return id
}

func (s stand) get(id string) *stored.Approval {
	s.Helper()
	a, err := state.ApprovalByID(s.q(), id)
	s.must(err)
	return a
}

func (s stand) is(id string, want desk.State) {
	s.Helper()
	if got := s.get(id).State; got != want {
		s.Fatalf("the record is %s, want %s", got, want)
	}
}

func (s stand) decide(actor approval.Actor, id string, decision approval.Decision) error {
	_, err := s.Resolve(s.Context(), actor, approval.Answer{ID: id, Decision: decision})
	return err
}

func (s stand) approve(login, id string) error { return s.decide(person(login), id, approval.Approve) }

func (s stand) begin(id string) error {
	return s.step(id, func(tx *store.Tx, a *stored.Approval) error { return approval.Begin(tx, a, time.Time{}) })
}

func (s stand) audit(id string) (actions []string) {
	s.Helper()
	s.must(store.EachAudit(s.q(), store.AuditFilter{Approval: id}, func(row store.AuditRow) error {
		actions = append(actions, row.Actor+" "+row.Action)
		return nil
	}))
	return actions
}
