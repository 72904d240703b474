package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/github"
)

func (e *exam) webhook(ctx context.Context) {
	c := e.check("webhook")
	expected := cmp.Or(e.settings.PublicURL, "the server's public address followed by ") + config.HookPath
	remedy := "On the App's settings page, make the webhook active and set its URL to " + expected
	hook, err := e.github.Hook(ctx)
	switch address := hook.GetURL(); {
	case err != nil && !github.NotFound(err):
		c.unreadable("the webhook's settings", err)
	case address == "", address == github.NoHook:
		c.add(Warning, "the App sends no webhooks, so buttons and reviews on GitHub do not count", remedy)
	case hook.GetSecret() == "":
		c.add(Problem, "the App has no webhook secret, so every delivery is refused", "Enter APPROVEBOT_WEBHOOK_SECRET on the App's settings page.")
	case hook.GetInsecureSSL() == "1":
		c.add(Warning, "GitHub does not verify the server's certificate", "Enable SSL verification on the App's settings page.")
	case !strings.HasSuffix(address, config.HookPath), e.settings.PublicURL != "" && !strings.EqualFold(address, expected):
		// A relay may stand in between, so the deliveries have the last word.
		c.add(Warning, "GitHub sends webhooks to "+address, remedy+", unless a relay forwards them.")
	default:
		c.ok("%s", address)
	}
}

func (e *exam) deliveries(ctx context.Context) {
	c := e.check("deliveries")
	recent, _, err := e.github.Deliveries(ctx, "")
	switch {
	case errors.Is(err, github.ErrNoLog):
		c.add(Warning, "GitHub shows no log of deliveries for this App", "If a button does nothing after downtime, click it again.")
		return
	case err != nil:
		c.unreadable("the deliveries", err)
		return
	case len(recent) == 0:
		c.add(Warning, "GitHub has sent no webhook lately", "Make sure that the webhook is active on the App's settings page, and open a pull request.")
		return
	}
	arrived := map[string]bool{}
	for _, d := range recent {
		arrived[d.GUID] = arrived[d.GUID] || d.Arrived()
	}
	total, lost := len(arrived), slices.IndexFunc(recent, func(d github.Delivery) bool { return !arrived[d.GUID] })
	if lost < 0 {
		c.ok("none of the last %d is missing", total)
		return
	}
	newest := recent[lost]
	maps.DeleteFunc(arrived, func(_ string, ok bool) bool { return ok })
	detail := fmt.Sprintf("%d of the last %d failed; the newest, %s at %s, with %q (%d)", len(arrived), total,
		newest.Event, newest.DeliveredAt.UTC().Format("2006-01-02 15:04 MST"), newest.Status, newest.StatusCode)
	if lost > 0 {
		c.add(Warning, detail, "Later ones arrived, and a running server asks for these again by itself. If they stay: "+deliveryRemedy(newest.StatusCode))
		return
	}
	c.add(Problem, detail, deliveryRemedy(newest.StatusCode))
}

func deliveryRemedy(status int) string {
	switch {
	case status == http.StatusBadRequest, status == http.StatusUnauthorized, status == http.StatusForbidden:
		return "Make the App's webhook secret the same as APPROVEBOT_WEBHOOK_SECRET, and let any proxy pass the request unchanged."
	case status/100 == 3, status == http.StatusNotFound, status == http.StatusMethodNotAllowed:
		return "Correct the webhook's URL on the App's settings page; it must end in " + config.HookPath + " and not redirect."
	case status == http.StatusInternalServerError, status == http.StatusServiceUnavailable:
		return "Read the server's log and /readyz; it may be unable to write to its database."
	}
	return "Start `approvebot serve`, and make sure that GitHub can reach the webhook's URL."
}
