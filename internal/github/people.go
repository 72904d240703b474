package github

import (
	"context"
	"net/http"
	"net/url"

	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/state/stored"
)

// Role returns a person's role in a repository. A custom role counts as the role that it builds on.
func (c *Client) Role(ctx context.Context, repo stored.Repo, login string) (policy.Role, error) {
	access, err := Call[struct {
		Permission policy.Role `json:"permission"`
		RoleName   policy.Role `json:"role_name"`
	}](ctx, c.In(repo), http.MethodGet, "collaborators/"+url.PathEscape(login)+"/permission", nil)
	switch {
	case NotFound(err):
		return "", nil
	case access.RoleName.AtLeast(policy.RoleRead):
		return access.RoleName, err
	}
	return access.Permission, err
}

// InTeam reports whether a person is an active member of a team, or of one below it.
func (c *Client) InTeam(ctx context.Context, installation int64, org, team, login string) (bool, error) {
	rest, err := c.REST(installation)
	if err != nil {
		return false, err
	}
	membership, _, err := rest.Teams.GetTeamMembershipBySlug(ctx, url.PathEscape(org), url.PathEscape(team), url.PathEscape(login))
	if Refused(err) != nil {
		// Without the Members permission nobody can be shown to be a member.
		return false, nil
	}
	return membership.GetState() == "active", err
}
