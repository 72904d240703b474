package web

import (
	"slices"
	"strconv"
	"strings"

	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
)

// scope reads the form's scope. The refusal is the same for a repository that is hidden and for one that is unknown.
func (v *visit) scope() (string, error) {
	scope := strings.TrimSpace(text.Plain(v.r.PostForm.Get("scope")))
	switch {
	case scope == "":
		return "", reason.InvalidRequest.Refuse("Nothing was changed: no scope is chosen. Go back and choose one.")
	case v.viewer.Owner:
		return scope, nil
	case !strings.Contains(scope, "/"):
		return "", reason.OwnerOnly.Refuse("Nothing was changed: only an owner of this server can switch more than one repository. Choose a repository.")
	}
	repo, err := state.RepoByAnyName(v.q, scope)
	if err != nil {
		return "", err
	}
	if repo != nil {
		if can, err := v.accessTo(repo.ID); err != nil || can.has(repo.ID, policy.RoleRead) {
			return repo.Name, err
		}
	}
	return "", errNotVisible
}

func (v *visit) pause() (receipt, error) {
	scope, err := v.scope()
	if err != nil {
		return receipt{}, err
	}
	name, revoke := stored.ScopeName(scope), v.r.PostForm.Has("revoke")
	if question, label := pauseQuestion(scope, revoke); label != "" && v.ask(&question, label) {
		return question, nil
	}
	revoked, err := v.Inbox.Pause(v.r.Context(), v.viewer.Actor, scope, v.r.PostForm.Get("why"), revoke)
	done := receipt{Title: "Paused " + name, Text: "Nothing is merged or carried out there until someone resumes it."}
	if revoked > 0 {
		done.Text += " The pause revoked " + count(revoked, "record", "records") + "."
	} else if revoke {
		done.Text += " Nothing there is pending or approved any more."
	}
	return done, err
}

// pauseQuestion has no label for a plain pause of one repository, which is quickly undone.
func pauseQuestion(scope string, revoke bool) (question receipt, label string) {
	switch name := stored.ScopeName(scope); {
	case revoke:
		return receipt{Title: "Pause " + name + ", and revoke all there?",
			Text: "Every request that is pending or approved there is revoked. Resuming does not bring them back: each must be asked for again."}, "Pause and revoke"
	case scope == stored.Everything:
		return receipt{Title: "Pause everything?", Text: "Nothing is merged or carried out in any repository until an owner resumes."}, "Pause everything"
	case !strings.Contains(scope, "/"):
		return receipt{Title: "Pause all of " + name + "?", Text: "Nothing is merged or carried out in any repository of that account until an owner resumes."}, "Pause them all"
	}
	return question, ""
}

// resume lifts only the pause that the page showed, and not one that was made since.
func (v *visit) resume() (receipt, error) {
	scope, err := v.scope()
	if err != nil {
		return receipt{}, err
	}
	pauses, err := state.Pauses(v.q)
	if err != nil {
		return receipt{}, err
	}
	seen, _ := strconv.ParseInt(v.r.PostForm.Get("at"), 10, 64) // a form without it takes whichever there is
	repo, err := state.RepoByName(v.q, scope)
	if err != nil {
		return receipt{}, err
	}
	// A renamed repository can be paused under both names, and resuming lifts both.
	lifted := func(p *stored.Pause) bool {
		return strings.EqualFold(p.Scope, scope) || repo != nil && p.RepoID == repo.ID
	}
	if seen != 0 && slices.ContainsFunc(pauses, func(p *stored.Pause) bool { return lifted(p) && p.At.UnixMilli() > seen }) {
		return receipt{}, reason.WrongState.Refuse("Nothing was resumed: %s was paused again after you opened the page. Go back, and read why.", stored.ScopeName(scope))
	}
	if err := v.Inbox.Resume(v.r.Context(), v.viewer.Actor, scope); err != nil && !refusedFor(err, reason.NotPaused) {
		return receipt{}, err
	}
	return receipt{Title: "Resumed " + stored.ScopeName(scope), Text: "That pause is lifted. Any other pause stays in force."}, nil
}
