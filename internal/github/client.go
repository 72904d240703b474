// Package github owns every conversation with GitHub: credentials, queries and
// calls. It reports what GitHub says, and decides nothing.
package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/go-github/v62/github"
	"github.com/palantir/go-githubapp/githubapp"
	"golang.org/x/sync/singleflight"

	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/ratelimit"
)

const (
	requestTimeout = 15 * time.Second
)

// Client talks to GitHub as the App. Every request passes the rate limiter.
type Client struct {
	settings config.Settings
	limiter  *ratelimit.Limiter
	network  http.RoundTripper

	mu      sync.Mutex
	clients map[int64]*github.Client

	slug       atomic.Pointer[string]
	askSlug    singleflight.Group
	noStacks   atomic.Bool
	batchSizes batchSizes
}

// New makes a client. It sends nothing yet.
func New(settings config.Settings, limiter *ratelimit.Limiter) *Client {
	network := http.DefaultTransport.(*http.Transport).Clone()
	network.MaxIdleConnsPerHost = 64
	return &Client{settings: settings, limiter: limiter, network: network, clients: map[int64]*github.Client{}}
}

// REST returns the client of an installation, or with 0 the App's own.
func (c *Client) REST(installation int64) (client *github.Client, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if client := c.clients[installation]; client != nil {
		return client, nil
	}
	creator := githubapp.NewClientCreator(c.settings.RESTURL, c.settings.GraphQLURL, c.settings.AppID, c.settings.PrivateKey,
		githubapp.WithClientUserAgent("approvebot"),
		githubapp.WithClientTimeout(requestTimeout),
		githubapp.WithTransport(c.paceTokens(installation)),
		githubapp.WithClientMiddleware(func(next http.RoundTripper) http.RoundTripper {
			return c.guardToken(installation, noteFieldErrors(c.limiter.Transport(installation, next)))
		}))
	if installation == 0 {
		client, err = creator.NewAppClient()
	} else {
		client, err = creator.NewInstallationClient(installation)
	}
	if err == nil {
		c.clients[installation] = client
	}
	return client, err
}

// Forget drops an installation's token, so that the next request gets one with today's permissions.
func (c *Client) Forget(installation int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.clients, installation)
}

// paceTokens lies below the layer that asks for tokens, whose requests pass no middleware, so that a Retry-After on one is heeded.
func (c *Client) paceTokens(installation int64) roundTripper {
	return func(request *http.Request) (*http.Response, error) {
		if request.Method == http.MethodPost && strings.HasSuffix(request.URL.Path, fmt.Sprintf("/app/installations/%d/access_tokens", installation)) {
			return c.limiter.Transport(installation, c.network).RoundTrip(request)
		}
		return c.network.RoundTrip(request)
	}
}

// guardToken keeps the token from following a redirect elsewhere, and drops one that GitHub refuses.
func (c *Client) guardToken(installation int64, next http.RoundTripper) roundTripper {
	return func(request *http.Request) (*http.Response, error) {
		if api, err := url.Parse(c.settings.RESTURL); err != nil || request.URL.Host != api.Host {
			return nil, fmt.Errorf("refusing to send credentials to %s", request.URL.Host)
		}
		response, err := next.RoundTrip(request)
		if err == nil && response.StatusCode == http.StatusUnauthorized {
			c.Forget(installation)
		}
		return response, err
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// Login is the App's own login, such as "approvebot[bot]". It is asked for once.
func (c *Client) Login(ctx context.Context) (string, error) {
	if slug := c.slug.Load(); slug != nil {
		return *slug + botSuffix, nil
	}
	slug, err, _ := c.askSlug.Do("", func() (any, error) {
		app, _, err := c.App(ctx)
		return &app.Slug, err
	})
	if err != nil {
		return "", fmt.Errorf("asking GitHub who the App is: %w", err)
	}
	c.slug.Store(slug.(*string))
	return c.Login(ctx)
}

// Repo is the client for one repository.
type Repo struct {
	*Client
	stored.Repo
	owner, name string
}

// In narrows the client to a repository.
func (c *Client) In(repo stored.Repo) Repo {
	owner, name, _ := strings.Cut(repo.Name, "/")
	return Repo{c, repo, owner, name}
}

// Call sends one REST request to a path below the repository. body may be nil.
// Text from users must be escaped by the caller.
func Call[Out any](ctx context.Context, r Repo, method, path string, body any) (out Out, err error) {
	out, _, err = send[Out](ctx, r.Client, r.Installation, method, r.path(path), body)
	return out, err
}

// send makes one REST request as an installation, or with 0 as the App. The response is nil if GitHub did not answer.
func send[Out any](ctx context.Context, c *Client, installation int64, method, path string, body any) (out Out, response *github.Response, err error) {
	rest, err := c.REST(installation)
	if err != nil {
		return out, nil, err
	}
	request, err := rest.NewRequest(method, path, body)
	if err != nil {
		return out, nil, err
	}
	response, err = rest.Do(ctx, request, &out)
	return out, response, err
}

// eachPage reads a REST list to its end.
func eachPage[Page any](ctx context.Context, c *Client, installation int64, path string, take func(Page)) error {
	for number := 1; number != 0; {
		page, response, err := send[Page](ctx, c, installation, http.MethodGet, fmt.Sprintf("%s?per_page=100&page=%d", path, number), nil)
		if err != nil {
			return err
		}
		take(page)
		number = response.NextPage
	}
	return nil
}

// Nothing is the answer of a call whose body does not matter.
type Nothing struct{}

func (r Repo) path(below string) string {
	return fmt.Sprintf("repos/%s/%s/%s", url.PathEscape(r.owner), url.PathEscape(r.name), below)
}

// EscapePath escapes each segment of a file path or branch name.
func EscapePath(path string) string { return strings.ReplaceAll(url.PathEscape(path), "%2F", "/") }
