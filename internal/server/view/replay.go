package view

import (
	"cmp"
	"slices"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/change/scan"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/policy/lookup"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/clock"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/store"
)

// DefaultSince is how far back a replay looks unless told.
const DefaultSince = "30d"

// RecordedLevel stands in Settings.Level for a server whose level is not known. Replay then takes the highest on record.
const RecordedLevel = -1

const maxLevel = 6

// Trial is a policy to try on recorded decisions.
type Trial struct {
	// Policy is the file's text.
	Policy string `json:"policy"`
	Since  string `json:"since,omitempty"`
	Repo   string `json:"repo,omitempty"`
	// Level replaces the server's.
	Level *int `json:"level,omitempty"`
}

// Replayed says which recorded decisions a policy would change.
type Replayed struct {
	Since time.Time `json:"since"`
	// Level is the server's, as assumed. Enabled is the policy's tool_approval.enabled.
	Level     int      `json:"level"`
	Enabled   bool     `json:"enabled"`
	Decisions int      `json:"decisions"`
	Changes   []Change `json:"changes"`
}

// Change is a decision that would go into another lane.
type Change struct {
	At     time.Time    `json:"at"`
	Target string       `json:"target"`
	Kind   string       `json:"kind"`
	Title  string       `json:"title"`
	Was    desk.Verdict `json:"was"`
	Now    desk.Verdict `json:"now"`
}

// Replay decides recorded requests again, under the trial's policy and the server's limits.
func Replay(q store.Querier, settings config.Settings, trial Trial) (*Replayed, error) {
	if trial.Policy == "" {
		return nil, reason.InvalidRequest.Refuse(`Nothing was replayed: the policy is empty. Give the text of a policy file.`)
	}
	if trial.Level != nil && (*trial.Level < 0 || *trial.Level > maxLevel) {
		return nil, reason.InvalidRequest.Refuse("Nothing was replayed: the level is %d. Give one from 0 to %d.", *trial.Level, maxLevel)
	}
	alone, err := policy.Parse([]byte(trial.Policy))
	if err != nil {
		return nil, reason.PolicyInvalid.Refuse("Nothing was replayed: %s. Check the file with approvebot policy check.", scan.Redact(err.Error()))
	}
	since, err := Since(cmp.Or(trial.Since, DefaultSince), clock.Now())
	if err != nil {
		return nil, err
	}
	if trial.Repo != "" {
		repo, err := state.RepoByName(q, text.Plain(trial.Repo))
		if err != nil {
			return nil, err
		}
		if repo == nil {
			return nil, reason.UnknownRepo.Refuse("Nothing was replayed: approvebot does not know the repository %q. Write it as owner/name.", text.Clip(trial.Repo, 140))
		}
		trial.Repo = repo.Name
	}
	if trial.Level != nil {
		settings.Level = *trial.Level
	} else if settings.Level == RecordedLevel {
		settings.Level = 0
		err := state.EachDecisionPage(q, trial.Repo, since, func(page []policy.Recorded) {
			for _, r := range page {
				settings.Level = max(settings.Level, r.Verdict.Level)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	tried, err := lookup.NewFinder(settings).Try(q, trial.Policy)
	if err != nil {
		return nil, err
	}
	result := &Replayed{Since: since, Level: settings.Level, Changes: []Change{}}
	var failed error
	err = state.EachDecisionPage(q, trial.Repo, since, func(page []policy.Recorded) {
		changes, err := tried.Replay(page)
		failed, result.Decisions = cmp.Or(failed, err), result.Decisions+len(page)
		for _, c := range changes {
			result.Changes = append(result.Changes, Change{c.At, c.Subject, c.Request.Kind, cmp.Or(c.Request.Title, c.Request.Command, c.Request.Tool), c.Verdict, c.Now})
		}
	})
	// With nothing to replay it is not known which file it extends.
	result.Enabled = tried.Enabled || alone.Extends != "" && result.Decisions == 0
	slices.Reverse(result.Changes)
	return result, cmp.Or(err, failed)
}
