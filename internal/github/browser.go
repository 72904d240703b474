package github

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/google/go-github/v62/github"
	"golang.org/x/oauth2"
)

// These calls finish what a person began in the browser. They carry none of the App's tokens, so they are not paced.

var unpaced = &http.Client{Timeout: 30 * time.Second, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// Identify trades a sign-in's code for the person's token, asks for their login, and drops the token.
func Identify(ctx context.Context, restURL string, flow *oauth2.Config, code, verifier string) (string, error) {
	token, err := flow.Exchange(context.WithValue(ctx, oauth2.HTTPClient, unpaced), code, oauth2.VerifierOption(verifier))
	if err != nil {
		return "", err
	}
	client := *unpaced // WithAuthToken changes the client that it is given
	api := github.NewClient(&client).WithAuthToken(token.AccessToken)
	if api.BaseURL, err = url.Parse(restURL); err != nil {
		return "", err
	}
	user, _, err := api.Users.Get(ctx, "")
	if err == nil && user.GetLogin() == "" {
		err = errors.New("the answer names no user")
	}
	return user.GetLogin(), err
}

// Credentials are those of an App that was just registered.
type Credentials struct {
	ID                                                  int64
	HTMLURL, PEM, WebhookSecret, ClientID, ClientSecret string
}

// FinishRegistration spends a manifest's code. It outlasts ctx, since the answer comes only once.
func FinishRegistration(ctx context.Context, restURL, code string) (_ Credentials, err error) {
	api := github.NewClient(unpaced)
	if api.BaseURL, err = url.Parse(restURL); err != nil {
		return Credentials{}, err
	}
	app, _, err := api.Apps.CompleteAppManifest(context.WithoutCancel(ctx), url.PathEscape(code))
	return Credentials{app.GetID(), app.GetHTMLURL(), app.GetPEM(), app.GetWebhookSecret(), app.GetClientID(), app.GetClientSecret()}, err
}
