package doctor

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	gogithub "github.com/google/go-github/v62/github"

	"github.com/approvebot/approvebot/internal/cli/setup"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/github"
)

func (e *exam) webhook(ctx context.Context) {
	c := e.check("webhook")
	expected := cmp.Or(e.settings.PublicURL, "the server's public address followed by ") + config.HookPath
	remedy := "On the App's settings page, make the webhook active and set its URL to " + expected
	hook, _, err := get[gogithub.HookConfig](ctx, e, "app/hook/config")
	switch address := hook.GetURL(); {
	case err != nil && !github.NotFound(err):
		c.unreadable("the webhook's settings", err)
	case address == "", address == setup.NoHook:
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
	recent, _, err := get[[]*gogithub.HookDelivery](ctx, e, "app/hook/deliveries?per_page=100")
	switch {
	case github.NotFound(err):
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
		arrived[d.GetGUID()] = arrived[d.GetGUID()] || d.GetStatusCode()/100 == 2
	}
	var newest *gogithub.HookDelivery
	lost := map[string]bool{}
	for _, d := range recent {
		if !arrived[d.GetGUID()] {
			lost[d.GetGUID()], newest = true, cmp.Or(newest, d)
		}
	}
	if newest == nil {
		c.ok("none of the last %d is missing", len(arrived))
		return
	}
	detail := fmt.Sprintf("%d of the last %d failed; the newest, %s at %s, with %q (%d)", len(lost), len(arrived),
		newest.GetEvent(), newest.GetDeliveredAt().UTC().Format("2006-01-02 15:04 MST"), newest.GetStatus(), newest.GetStatusCode())
	if newest != recent[0] {
		c.add(Warning, detail, "Later ones arrived, and a running server asks for these again by itself. If they stay: "+deliveryRemedy(newest.GetStatusCode()))
		return
	}
	c.add(Problem, detail, deliveryRemedy(newest.GetStatusCode()))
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
