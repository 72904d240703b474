package doctor

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/internal/cli/setup"
	"github.com/approvebot/approvebot/internal/github"
)

// The App's tokens are dated 30 seconds back, so GitHub refuses those of a clock that is further ahead.
const (
	harmfulSkew = 30 * time.Second
	notableSkew = 10 * time.Second
)

func (e *exam) app(ctx context.Context) {
	key := e.check("key")
	registered, response, err := e.github.App(ctx)
	if response == nil {
		key.add(Problem, fmt.Sprintf("cannot reach GitHub: %v", err), "Check APPROVEBOT_GITHUB_URL, and this machine's network and proxy.")
		return
	}
	e.clock(response.Header.Get("Date"))
	switch {
	case err == nil:
		key.ok("GitHub accepts it for the App %s (id %d)", registered.Slug, e.settings.AppID)
	case response.StatusCode == http.StatusUnauthorized, response.StatusCode == http.StatusNotFound:
		key.add(Problem, fmt.Sprintf("GitHub does not accept it for App %d: %v", e.settings.AppID, err),
			"Check the clock, APPROVEBOT_APP_ID and APPROVEBOT_GITHUB_URL; else generate a key on the App's settings page and put it in APPROVEBOT_PRIVATE_KEY.")
		return
	default:
		key.unreadable("the App", err)
		return
	}
	wanted, err := setup.ReadManifest()
	if err != nil {
		e.check("permissions").add(Problem, "app.yml: "+err.Error(), "Correct app.yml and build again.")
		return
	}
	e.compare(wanted, registered.Grant)
	e.webhook(ctx)
	e.deliveries(ctx)
	if e.only != "" {
		e.reads(ctx)
	}
	e.installations(ctx, wanted, registered)
	e.releases(ctx)
}

func (e *exam) clock(date string) {
	c := e.check("clock")
	theirs, err := http.ParseTime(date)
	if err != nil {
		c.add(Warning, "GitHub's answer has no date to compare with", "Make sure that this machine keeps time by NTP.")
		return
	}
	skew, way := time.Since(theirs).Truncate(time.Second), "ahead of"
	if skew < 0 {
		skew, way = -skew, "behind"
	}
	switch detail := fmt.Sprintf("%v %s GitHub's", skew, way); {
	case skew >= harmfulSkew:
		c.add(Problem, detail, "Set this machine's clock by NTP; GitHub refuses tokens from a wrong one.")
	case skew >= notableSkew:
		c.add(Warning, detail, "Set this machine's clock by NTP.")
	default:
		c.ok("agrees with GitHub's")
	}
}

// gap is a permission or an event that is wanted and not granted.
type gap struct{ name, shown string }

// rate makes a gap a warning if app.yml says that it can be dropped.
func (g gap) rate() (Status, string) {
	if feature := setup.Feature(g.name); feature != "" {
		return Warning, g.shown + " (needed only for " + feature + ")"
	}
	return Problem, g.shown
}

func rank(access string) int { return slices.Index([]string{"read", "write", "admin"}, access) }

func lacking(wanted, granted map[string]string) (gaps []gap) {
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if rank(granted[name]) < rank(wanted[name]) {
			gaps = append(gaps, gap{name, name + ": " + wanted[name]})
		}
	}
	return gaps
}

func unheard(wanted, granted []string) (gaps []gap) {
	for _, event := range wanted {
		if !slices.Contains(granted, event) {
			gaps = append(gaps, gap{event, "the event " + event})
		}
	}
	return gaps
}

func (c check) lacks(gaps []gap) {
	if len(gaps) == 0 {
		c.ok("all that app.yml asks for")
	}
	for _, gap := range gaps {
		status, shown := gap.rate()
		c.add(status, "the App lacks "+shown, `Add it under "Permissions & events" on the App's settings page.`)
	}
}

func (e *exam) compare(wanted setup.Manifest, has github.Grant) {
	e.check("permissions").lacks(lacking(wanted.Permissions, has.Permissions))
	e.check("events").lacks(unheard(wanted.Events, has.Events))
	for _, spare := range lacking(has.Permissions, wanted.Permissions) {
		e.check("permissions").add(Warning, "the App has "+spare.shown+", which is more than app.yml asks for", `Take it away under "Permissions & events" on the App's settings page.`)
	}
}

func (e *exam) installations(ctx context.Context, wanted setup.Manifest, registered github.App) {
	c := e.check("installations")
	all, err := e.github.Grants(ctx)
	if err != nil {
		c.unreadable("the installations", err)
		return
	}
	if len(all) == 0 {
		c.add(Problem, "the App is not installed anywhere", "Install it at "+registered.URL+"/installations/new")
	}
	// What the App itself lacks has been reported, and is not an installation's to accept.
	ofApp := gapsOf(wanted, registered.Grant)
	for _, in := range all {
		if owner, _, _ := strings.Cut(e.only, "/"); owner != "" && !strings.EqualFold(owner, in.Account.Login) {
			continue
		}
		if in.SuspendedAt != nil {
			c.add(Warning, in.Account.Login+" has suspended the App", "If that is not intended, unsuspend it at "+in.URL)
			continue
		}
		worst, unaccepted := Warning, []string(nil)
		for _, gap := range gapsOf(wanted, in.Grant) {
			if gap.name == "members" && in.Account.Type == "User" {
				continue // A personal account has no members to grant.
			}
			if status, shown := gap.rate(); !slices.Contains(ofApp, gap) {
				if unaccepted = append(unaccepted, shown); status == Problem {
					worst = Problem
				}
			}
		}
		if len(unaccepted) > 0 {
			c.add(worst, in.Account.Login+" has not accepted "+strings.Join(unaccepted, ", "), "An owner of the account must accept the App's request at "+in.URL)
		} else {
			c.ok("installed on %s", in.Account.Login)
		}
		e.policies(ctx, in)
	}
}

func gapsOf(wanted setup.Manifest, has github.Grant) []gap {
	return append(lacking(wanted.Permissions, has.Permissions), unheard(wanted.Events, has.Events)...)
}
