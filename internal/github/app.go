package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/google/go-github/v62/github"
)

// Grant is what an App asks for, or an installation has accepted. go-github's own type drops newer permissions.
type Grant struct {
	Permissions map[string]string
	Events      []string
	URL         string `json:"html_url"`
}

// App is the App as it is registered.
type App struct {
	Grant
	Slug string
}

// Installation is the App on one account.
type Installation struct {
	Grant
	ID          int64
	Account     struct{ Login, Type string }
	SuspendedAt *time.Time `json:"suspended_at"`
}

// Hook is where the App's webhooks go. Secret is masked, and empty if there is none.
type Hook = github.HookConfig

// Delivery is one attempt to send a webhook. Repeats share its GUID.
type Delivery struct {
	ID                          int64
	GUID, Event, Action, Status string
	Redelivery                  bool
	Repository                  int64     `json:"repository_id"`
	StatusCode                  int       `json:"status_code"`
	DeliveredAt                 time.Time `json:"delivered_at"`
}

// Arrived reports whether the server acknowledged it in time.
func (d Delivery) Arrived() bool { return d.StatusCode/100 == 2 }

// App reads the App's registration. With it comes GitHub's answer, if there was one, for its status and date.
func (c *Client) App(ctx context.Context) (App, *github.Response, error) {
	return send[App](ctx, c, 0, http.MethodGet, "app", nil)
}

// Grants lists the App's installations, with what each has accepted.
func (c *Client) Grants(ctx context.Context) (all []Installation, err error) {
	err = eachPage(ctx, c, 0, "app/installations", func(page []Installation) { all = append(all, page...) })
	return all, err
}

// Hook reads the settings of the App's webhook.
func (c *Client) Hook(ctx context.Context) (Hook, error) {
	hook, _, err := send[Hook](ctx, c, 0, http.MethodGet, "app/hook/config", nil)
	return hook, err
}

// NoHook is the address of a webhook that is off. GitHub wants one all the same.
const NoHook = "https://example.com/approvebot-has-no-address-yet"

// HookIsOff reports whether GitHub says for certain that the App sends no webhooks.
func (c *Client) HookIsOff(ctx context.Context) bool {
	hook, err := c.Hook(ctx)
	if NotFound(err) {
		// That is GitHub's answer for a webhook that is not active, and a proxy's for a path that it does not pass.
		sent, _, err := c.Deliveries(ctx, "")
		return err == nil && len(sent) == 0
	}
	return err == nil && hook.GetURL() == NoHook
}

// ErrNoLog means that GitHub refuses to list deliveries.
var ErrNoLog = errors.New("GitHub shows no log of deliveries for this App")

// Deliveries reads a page of the App's webhook log, newest first. The last page has no next cursor.
func (c *Client) Deliveries(ctx context.Context, cursor string) (page []Delivery, next string, err error) {
	path := "app/hook/deliveries?per_page=100"
	if cursor != "" {
		path += "&cursor=" + url.QueryEscape(cursor)
	}
	page, response, err := send[[]Delivery](ctx, c, 0, http.MethodGet, path, nil)
	switch {
	case cursor == "" && Refused(err) != nil, response != nil && response.StatusCode == http.StatusNotImplemented:
		return nil, "", ErrNoLog
	case err != nil:
		return nil, "", err
	}
	return page, response.Cursor, nil
}

// Redeliver asks GitHub to send a webhook again.
func (c *Client) Redeliver(ctx context.Context, delivery int64) error {
	_, _, err := send[Nothing](ctx, c, 0, http.MethodPost, fmt.Sprintf("app/hook/deliveries/%d/attempts", delivery), nil)
	if _, accepted := errors.AsType[*github.AcceptedError](err); accepted {
		return nil
	}
	return err
}
