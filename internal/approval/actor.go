package approval

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/ratelimit"
	"github.com/approvebot/approvebot/store"
)

// The channels through which people answer.
const (
	ByButton = stored.ByButton
	ByReview = stored.ByReview
	ByWeb    = "web"
	ByAPI    = "api"
	ByCLI    = "cli"
)

// Actor is who answers.
type Actor struct {
	Login string
	// Token marks the holder of the owner token.
	Token   bool
	Channel string
	// inBulk marks one of many answers, whose merges take their turn like any other.
	inBulk bool
}

// OwnerToken is the one approver behind the owner token.
func OwnerToken(channel string) Actor { return Actor{Login: "owner", Token: true, Channel: channel} }

func (actor Actor) cast(v stored.Vote) bool {
	return v.Token == actor.Token && strings.EqualFold(v.By, actor.Login)
}

func (actor Actor) urgency() store.Priority {
	if actor.inBulk {
		return store.Normal
	}
	return store.Urgent
}

// Directory asks GitHub about people.
type Directory interface {
	// Role is empty for someone without access.
	Role(ctx context.Context, repo stored.Repo, login string) (policy.Role, error)
	InTeam(ctx context.Context, installation int64, org, team, login string) (bool, error)
}

// IsOwner reports whether the actor has every role everywhere.
func (in *Inbox) IsOwner(actor Actor) bool { return actor.Token || in.Server.IsOwner(actor.Login) }

// Authorize checks with GitHub, now, that the actor has the role and team that terms ask for.
func (in *Inbox) Authorize(ctx context.Context, actor Actor, target stored.Target, terms stored.Terms) error {
	if in.IsOwner(actor) {
		return nil
	}
	repo, err := state.RepoByID(in.DB.Reader(ctx), target.RepoID)
	if err != nil {
		return err
	}
	if repo == nil || !repo.Active {
		return reason.OwnerOnly.Refuse("%s cannot do this: it belongs to no repository that the App is installed on. Ask an owner of this server.", actor.Login)
	}
	if actor.Channel != "" {
		ctx = ratelimit.WithPriority(ctx, ratelimit.Click)
	}
	role, err := in.directory(ctx).Role(ctx, *repo, actor.Login)
	if err != nil {
		return fmt.Errorf("checking the role of %s: %w", actor.Login, err)
	}
	if !role.AtLeast(terms.Role) {
		return reason.RoleTooLow.Refuse("%s cannot do this: it takes the %s role in %s. Ask someone who has it.", actor.Login, terms.Role, repo.Name)
	}
	for _, teams := range terms.TeamLists() {
		if err := in.inOneOf(ctx, actor, *repo, teams); err != nil {
			return err
		}
	}
	return nil
}

func (in *Inbox) inOneOf(ctx context.Context, actor Actor, repo stored.Repo, teams []string) error {
	for _, team := range teams {
		org, slug, qualified := strings.Cut(team, "/")
		if !qualified {
			org, slug = repo.Owner(), team
		}
		member, err := in.directory(ctx).InTeam(ctx, repo.Installation, org, slug, actor.Login)
		if err != nil || member {
			return err
		}
	}
	return reason.NotInTeam.Refuse("%s cannot do this: it takes a member of %s. Ask one of them.", actor.Login, strings.Join(teams, " or "))
}

func notOwnRequest(a *stored.Approval, actor Actor) error {
	switch {
	case actor.Token:
		return nil
	case slices.ContainsFunc(a.Terms.Excluded, func(login string) bool { return strings.EqualFold(login, actor.Login) }):
		return reason.SelfApproval.Refuse("%s cannot approve this, having taken part in it. Ask another approver.", actor.Login)
	case a.Terms.OwnerOnly:
		return reason.OwnerOnly.Refuse("%s cannot approve this: GitHub does not list all of its commits, so their authors are unknown. Squash them, or use the owner token.", actor.Login)
	}
	return nil
}
