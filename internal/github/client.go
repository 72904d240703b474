// Package github owns every conversation with GitHub: credentials, queries and
// calls. It reports what GitHub says, and decides nothing.
package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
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
	// LongestCall is a little over the ten seconds after which GitHub gives up on a request.
	LongestCall    = 11 * time.Second
	requestTimeout = 15 * time.Second
)

// Client talks to GitHub as the App. Every request passes the rate limiter.
type Client struct {
	settings config.Settings
	limiter  *ratelimit.Limiter
	network  http.RoundTripper

	mu      sync.Mutex
	clients map[int64]*github.Client

	slug     atomic.Pointer[string]
	askSlug  singleflight.Group
	noStacks atomic.Bool
}

// New makes a client. It sends nothing yet.
func New(settings config.Settings, limiter *ratelimit.Limiter) *Client {
	network := http.DefaultTransport.(*http.Transport).Clone()
	network.MaxIdleConnsPerHost = 64
	return &Client{settings: settings, limiter: limiter, network: network, clients: map[int64]*github.Client{}}
}

// REST returns the client of an installation, or with 0 the App's own.
func (c *Client) REST(installation int64) (*github.Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if client := c.clients[installation]; client != nil {
		return client, nil
	}
	api, err := url.Parse(c.settings.RESTURL)
	if err != nil {
		return nil, err
	}
	creator := githubapp.NewClientCreator(c.settings.RESTURL, c.settings.GraphQLURL, c.settings.AppID, c.settings.PrivateKey,
		githubapp.WithClientUserAgent("approvebot"),
		githubapp.WithClientTimeout(requestTimeout),
		githubapp.WithTransport(tokenPacer{c.network, c.limiter.Transport(installation, c.network)}),
		githubapp.WithClientMiddleware(func(next http.RoundTripper) http.RoundTripper {
			return credentialGuard{c, installation, api.Host, c.limiter.Transport(installation, next)}
		}))
	var client *github.Client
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

// tokenPacer lies below the layer that asks for tokens, whose requests pass no middleware, so that a Retry-After on one is heeded.
type tokenPacer struct{ direct, paced http.RoundTripper }

func (t tokenPacer) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodPost && tokenPath.MatchString(request.URL.Path) {
		return t.paced.RoundTrip(request)
	}
	return t.direct.RoundTrip(request)
}

var tokenPath = regexp.MustCompile(`/app/installations/\d+/access_tokens$`)

// credentialGuard keeps the token from following a redirect elsewhere, and drops one that GitHub refuses.
type credentialGuard struct {
	client       *Client
	installation int64
	host         string
	next         http.RoundTripper
}

func (g credentialGuard) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Host != g.host {
		return nil, fmt.Errorf("refusing to send credentials to %s", request.URL.Host)
	}
	response, err := g.next.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		g.client.Forget(g.installation)
	}
	return response, err
}

// Login is the App's own login, such as "approvebot[bot]". It is asked for once.
func (c *Client) Login(ctx context.Context) (string, error) {
	if slug := c.slug.Load(); slug != nil {
		return *slug + botSuffix, nil
	}
	_, err, _ := c.askSlug.Do("", func() (any, error) {
		rest, err := c.REST(0)
		if err != nil {
			return nil, err
		}
		app, _, err := rest.Apps.Get(ctx, "")
		if err == nil {
			c.slug.Store(github.String(app.GetSlug()))
		}
		return nil, err
	})
	if err != nil {
		return "", fmt.Errorf("asking GitHub who the App is: %w", err)
	}
	return *c.slug.Load() + botSuffix, nil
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
	rest, err := r.REST(r.Installation)
	if err != nil {
		return out, err
	}
	request, err := rest.NewRequest(method, r.path(path), body)
	if err != nil {
		return out, err
	}
	_, err = rest.Do(ctx, request, &out)
	return out, err
}

// Nothing is the answer of a call whose body does not matter.
type Nothing struct{}

func (r Repo) path(below string) string {
	return fmt.Sprintf("repos/%s/%s/%s", url.PathEscape(r.owner), url.PathEscape(r.name), below)
}

// EscapePath escapes each segment of a file path or branch name.
func EscapePath(path string) string {
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		segments[i] = url.PathEscape(segment)
	}
	return strings.Join(segments, "/")
}
