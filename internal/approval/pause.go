package approval

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

var scopePattern = regexp.MustCompile(`^(\*|[a-z0-9_-]{1,100}(/[a-z0-9._-]{1,100})?)$`)

// NotPaused refuses when the kill switch covers a target. It is called just before each side effect.
func NotPaused(q store.Querier, target stored.Target) error {
	pause, err := state.PauseOn(q, target)
	if err != nil || pause == nil {
		return err
	}
	return reason.Paused.Refuse("Nothing was done: %s paused %s. Resume it with approvebot resume.", pause.By, stored.ScopeName(pause.Scope))
}

const whilePaused = "approvebot is paused"

// AfterPause puts a task to sleep until a pause is lifted. The timer covers a resume that comes while the task still runs.
func AfterPause() store.Again { return store.Again{At: clock.Now().Add(time.Minute), Why: whilePaused} }

// Pause throws the kill switch for stored.Everything, an owner or a repository. With revoke
// it also withdraws all that is pending or granted there, and returns how many that were.
// A repository's writers may pause it; all else takes an owner.
func (in *Inbox) Pause(ctx context.Context, actor Actor, scope, why string, revoke bool) (revoked int, err error) {
	needs := policy.RoleWrite
	if revoke {
		needs = policy.RoleMaintain
	}
	pause, err := in.scope(ctx, actor, scope, needs)
	if err != nil {
		return 0, err
	}
	pause.By, pause.Why, pause.At = actor.Login, clean(why), clock.Now().UTC()
	payload, err := json.Marshal(spread{*pause, actor, revoke})
	if err != nil {
		return 0, err
	}
	// The pause holds as soon as it is stored. The task finishes the rest if this process dies first.
	task := store.Task{Key: stored.TaskPause + ":" + rand.Text(), Payload: string(payload), Priority: store.Urgent, Due: clock.Now().Add(time.Minute)}
	err = in.DB.Write(ctx, func(tx *store.Tx) error {
		if err := state.SavePause(tx, pause); err != nil {
			return err
		}
		return errors.Join(auditSwitch(tx, "paused", actor, pause), tx.Wake(task))
	})
	if err != nil {
		return 0, err
	}
	ctx = context.WithoutCancel(ctx)
	if revoked, err = in.spread(ctx, spread{*pause, actor, revoke}); err != nil {
		return revoked, err
	}
	return revoked, in.DB.Write(ctx, func(tx *store.Tx) error {
		_, err := state.CancelTask(tx, task.Key)
		return err
	})
}

// Resume lifts the pause with exactly this scope. A repository's maintainers may resume it; all else takes an owner.
func (in *Inbox) Resume(ctx context.Context, actor Actor, scope string) error {
	wanted, err := in.scope(ctx, actor, scope, policy.RoleMaintain)
	if err != nil {
		return err
	}
	return in.DB.Write(ctx, func(tx *store.Tx) error {
		pauses, err := state.Pauses(tx)
		if err != nil {
			return err
		}
		// A repository that was renamed can be paused under both names.
		pauses = slices.DeleteFunc(pauses, func(p *stored.Pause) bool {
			return p.Scope != wanted.Scope && (p.RepoID == 0 || p.RepoID != wanted.RepoID)
		})
		if len(pauses) == 0 {
			return reason.NotPaused.Refuse("Nothing was resumed: there is no pause on %s itself. List the pauses and name one exactly.", stored.ScopeName(wanted.Scope))
		}
		for _, pause := range pauses {
			if !wanted.ByOwner && (pause.ByOwner || pause.RepoID != wanted.RepoID) {
				return reason.OwnerOnly.Refuse("Nothing was resumed: an owner of this server paused %s, or it was another repository's name then. Ask an owner.", pause.Scope)
			}
			if err := errors.Join(state.DeletePause(tx, pause.Scope), auditSwitch(tx, "resumed", actor, pause), wakePaused(tx, pause)); err != nil {
				return err
			}
		}
		return tx.WakeWaitingFor(whilePaused)
	})
}

// scope resolves what a person typed and checks that they may switch it.
func (in *Inbox) scope(ctx context.Context, actor Actor, typed string, needs policy.Role) (*stored.Pause, error) {
	pause := &stored.Pause{Scope: strings.ToLower(strings.TrimSpace(typed)), ByOwner: in.IsOwner(actor)}
	if !scopePattern.MatchString(pause.Scope) {
		return nil, reason.InvalidRequest.Refuse(`Nothing was changed: the scope must be "*", "owner" or "owner/repository".`)
	}
	q := in.DB.Reader(ctx)
	if strings.Contains(pause.Scope, "/") {
		repo, err := state.RepoByName(q, pause.Scope)
		if err != nil {
			return nil, err
		}
		if repo != nil {
			pause.RepoID = repo.ID
		}
	} else {
		installations, err := state.Installations(q)
		if err != nil {
			return nil, err
		}
		for _, installation := range installations {
			if strings.EqualFold(installation.Account, pause.Scope) {
				pause.Installation = installation.ID
			}
		}
	}
	return pause, in.Authorize(ctx, actor, stored.Target{RepoID: pause.RepoID}, stored.Terms{Role: needs})
}

func auditSwitch(tx *store.Tx, action string, actor Actor, pause *stored.Pause) error {
	detail := stored.Detail{Text: said(actor, action+" "+stored.ScopeName(pause.Scope), ""), Channel: actor.Channel, Target: stored.Target{Name: pause.Scope}}
	repo, err := state.RepoByID(tx, pause.RepoID)
	if err != nil {
		return err
	}
	if repo != nil {
		detail.Target = repo.Target()
	}
	if action == "paused" {
		detail.Reason, detail.Text = reason.Paused, said(actor, "paused "+stored.ScopeName(pause.Scope), pause.Why)
	}
	return state.Audit(tx, stored.Entry{Action: action, Actor: actor.Login, Subject: "pause:" + pause.Scope, Detail: detail})
}

func wakePaused(tx *store.Tx, pause *stored.Pause) error {
	repos, err := coveredRepos(tx, pause)
	for _, repo := range repos {
		if err == nil {
			err = state.WakePullsLater(tx, *repo, store.Normal, reason.Paused)
		}
	}
	return err
}
