package merge

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/checks"
	"github.com/approvebot/approvebot/internal/change/scan"
	"github.com/approvebot/approvebot/internal/github"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/store"
)

var errLags = errors.New("GitHub's read is older than its webhooks")

// checkClaims refuses a read that contradicts a webhook and is not newer.
func (p *pass) checkClaims(ctx context.Context) error {
	claims := slices.DeleteFunc(p.pull.Claims, func(c stored.Claim) bool { return p.now.Sub(c.HeardAt) > stored.LagLimit })
	for _, signal := range p.signals {
		if signal.Claim != nil {
			claims = withClaim(claims, *signal.Claim)
		}
	}
	p.pull.Claims = claims
	lags := false
	for i, c := range claims {
		if agrees(p.live, c) {
			claims[i].Shown = c.Shown || !p.live.UpdatedAt.Before(c.At)
		} else if p.live.UpdatedAt.Before(c.At) || p.live.UpdatedAt.Equal(c.At) && p.now.Sub(c.HeardAt) < stored.TieLimit {
			lags = true
		}
	}
	own, err := p.provePolicy(ctx, p.repo, p.repo.Name, p.live.Policy)
	if err == nil && own && p.live.Policy.Path == "" {
		own, err = p.provePolicy(ctx, p.repo, p.repo.Owner()+"/"+github.SharedRepo, p.live.Shared)
	}
	if err == nil && (lags || !own) {
		return errLags
	}
	return err
}

func (p *pass) policyLags(q store.Querier) (bool, error) {
	files := map[string]stored.PolicyFile{p.repo.Name: p.live.Policy}
	if p.live.Policy.Path == "" {
		files[p.repo.Owner()+"/"+github.SharedRepo] = p.live.Shared
	}
	for name, file := range files {
		pushes, err := state.PolicyPushes(q, name)
		if err != nil || slices.ContainsFunc(pushes, func(push stored.PolicyPush) bool { return !push.ShownBy(file, p.now) }) {
			return true, err
		}
	}
	return false, nil
}

func withClaim(claims []stored.Claim, next stored.Claim) []stored.Claim {
	rival := func(c stored.Claim) bool { return c.Topic == next.Topic && strings.EqualFold(c.Name, next.Name) }
	if slices.ContainsFunc(claims, func(c stored.Claim) bool { return rival(c) && c.At.After(next.At) }) {
		return claims
	}
	return append(slices.DeleteFunc(claims, func(c stored.Claim) bool {
		return rival(c) && (c.Shown || next.At.After(c.At) || c.Topic == stored.TopicHead)
	}), next)
}

func agrees(live *github.Pull, c stored.Claim) bool {
	switch c.Topic {
	case stored.TopicHead:
		return live.Head == c.Value
	case stored.TopicBase:
		return live.Base == c.Value
	case stored.TopicOpen:
		return live.Open == c.On
	case stored.TopicDraft:
		return live.Draft == c.On
	case stored.TopicLabel:
		return slices.ContainsFunc(live.Labels, func(label string) bool { return strings.EqualFold(scan.Redact(label), c.Name) }) == c.On
	case stored.TopicReview:
		return c.Value != github.ReviewChangesRequested || slices.ContainsFunc(live.Reviews, func(r github.Review) bool { return strings.EqualFold(r.Author, c.Name) && r.ID >= c.ReviewID })
	}
	return true
}

// withHeardFailures lets a failure that has just come in overrule an older result of the same check, and says until when.
func withHeardFailures(results []checks.Result, failures []*stored.Failure, now time.Time) (_ []checks.Result, until time.Time) {
	results = slices.Clone(results)
	for _, f := range failures {
		ends := f.HeardAt.Add(stored.TieLimit)
		if now.Before(ends) && !slices.ContainsFunc(results, func(r checks.Result) bool { return r.ID == f.ID }) {
			until = earliest(until, now.Add(time.Second))
		}
		for i, r := range results {
			if r.ID == f.ID && r.Name == f.Name && r.Outcome != checks.Failed && !r.EndedAt.After(f.EndedAt) && now.Before(ends) {
				results[i].Outcome, until = checks.Failed, earliest(until, ends)
			}
		}
	}
	return results, until
}
