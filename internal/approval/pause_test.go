package approval_test

import (
	"database/sql"
	"slices"
	"testing"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

func (s stand) pause(actor approval.Actor, scope string) error {
	_, err := s.Pause(s.Context(), actor, scope, "an incident", false)
	return err
}

func (s stand) resume(actor approval.Actor, scope string) error {
	return s.Resume(s.Context(), actor, scope)
}

// stopped checks which repositories are paused, under the names that they now have.
func (s stand) stopped(want ...string) {
	s.Helper()
	repos, err := state.Repos(s.q())
	s.must(err)
	for _, repo := range repos {
		if err := approval.NotPaused(s.q(), repo.Target()); (err != nil) != slices.Contains(want, repo.Name) {
			s.Fatalf("want only %q paused; for %s got %v", want, repo.Name, err)
		}
	}
}

func (s stand) rename(repo stored.Repo, name string) {
	s.Helper()
	repo.Name = name
	s.write(func(tx *store.Tx) error { return state.SaveRepo(tx, repo) })
}

func TestAPauseCoversItsScopeAndNoMore(t *testing.T) {
	onEach(t, func(s stand) {
		for scope, want := range map[string][]string{
			"*": {shop.Name, billing.Name, faraway.Name}, "acme": {shop.Name, billing.Name}, " Acme/Shop ": {shop.Name}, "acme/sho": nil,
		} {
			s.must(s.pause(token, scope))
			s.stopped(want...)
			s.must(s.resume(token, scope))
			s.stopped()
		}
		for _, scope := range []string{"", "acme/", "acme/*", "a/b/c", "acme shop"} {
			s.refused(s.pause(token, scope), reason.InvalidRequest)
		}
	})
}

func TestAPauseHoldsAnApprovalUntilEveryPauseOverItIsLifted(t *testing.T) {
	onEach(t, func(s stand) {
		id := s.recordIn(desk.Approved)
		s.must(s.pause(token, "acme"))
		s.refused(s.resume(token, shop.Name), reason.NotPaused)
		s.must(s.pause(token, shop.Name))
		s.must(s.resume(token, "acme"))
		s.refused(s.begin(id), reason.Paused)
		s.must(s.resume(token, shop.Name))
		s.must(s.begin(id))
	})
}

func TestWhoMayPauseAndResume(t *testing.T) {
	onEach(t, func(s stand) {
		s.refused(s.pause(person("reader"), shop.Name), reason.RoleTooLow)
		s.refused(s.pause(person("admin"), faraway.Name), reason.RoleTooLow)
		for _, scope := range []string{"*", "acme", "acme/unknown"} {
			s.refused(s.pause(person("admin"), scope), reason.OwnerOnly)
			s.must(s.pause(person("operator"), scope))
			s.refused(s.resume(person("admin"), scope), reason.OwnerOnly)
			s.must(s.resume(token, scope))
		}

		s.must(s.pause(person("writer"), shop.Name))
		s.refused(s.resume(person("writer"), shop.Name), reason.RoleTooLow)
		s.must(s.resume(person("maintainer"), shop.Name))
		s.stopped()

		// Pausing it again does not make an owner's pause the repository's to lift.
		s.must(s.pause(token, shop.Name))
		s.must(s.pause(person("admin"), shop.Name))
		s.refused(s.resume(person("admin"), shop.Name), reason.OwnerOnly)
		s.stopped(shop.Name)
	})
}

func TestAPauseCanRevokeWhatIsPendingOrGrantedInItsScope(t *testing.T) {
	onEach(t, func(s stand) {
		ends := map[string]desk.State{
			s.recordIn(desk.Pending): desk.Revoked, s.recordIn(desk.Approved): desk.Revoked,
			s.recordIn(desk.Executed): desk.Executed, s.recordIn(desk.Approved, about(billing, 1)): desk.Approved,
		}
		_, err := s.Pause(s.Context(), person("writer"), shop.Name, "", true)
		s.refused(err, reason.RoleTooLow)
		revoked, err := s.Pause(s.Context(), person("maintainer"), shop.Name, "", true)
		if s.must(err); revoked != 2 {
			s.Errorf("%d were revoked, want 2", revoked)
		}
		s.must(s.resume(token, shop.Name))
		for id, want := range ends {
			s.is(id, want)
		}
	})
}

func TestAPauseFollowsARename(t *testing.T) {
	onEach(t, func(s stand) {
		s.must(s.pause(token, shop.Name))
		s.rename(shop, "acme/store")
		s.stopped("acme/store")
		s.must(s.resume(token, "acme/store"))
		s.stopped()

		s.must(s.pause(token, "acme-labs"))
		s.rename(faraway, "research/shop")
		s.stopped("research/shop")
	})
}

func TestOneResumeLiftsARepositorysPausesUnderBothItsNames(t *testing.T) {
	onEach(t, func(s stand) {
		s.must(s.pause(token, shop.Name))
		s.rename(shop, "acme/store")
		s.must(s.pause(token, "acme/store"))
		s.must(s.resume(token, "acme/store"))
		s.stopped()
	})
}

func TestARepositoryThatTakesAnOldNameCannotLiftThePauseOfTheRenamedOne(t *testing.T) {
	onEach(t, func(s stand) {
		s.must(s.pause(token, shop.Name))
		s.rename(shop, "acme/store")
		s.rename(billing, shop.Name)
		s.must(s.pause(person("writer"), shop.Name))
		s.stopped("acme/store", shop.Name)
	})
}

func TestAPauseHoldsThoughItsRevocationsFailAndATaskFinishesThem(t *testing.T) {
	onEach(t, func(s stand) {
		id := s.recordIn(desk.Approved)
		rename := func(from, to string) {
			s.must(s.DB.Write(s.Context(), func(tx *store.Tx) error { return tx.Exec("ALTER TABLE " + from + " RENAME TO " + to) }))
		}
		rename("approvals", "approvals_away")
		if _, err := s.Pause(s.Context(), token, shop.Name, "", true); err == nil {
			s.Error("the failure was not reported")
		}
		rename("approvals_away", "approvals")
		s.stopped(shop.Name)
		var task store.Task
		s.must(s.q().Each(`SELECT payload FROM tasks WHERE key LIKE 'pause:%'`, func(rows *sql.Rows) error { return rows.Scan(&task.Payload) }))
		_, err := s.FinishPause(s.Context(), task)
		s.must(err)
		s.is(id, desk.Revoked)
	})
}
