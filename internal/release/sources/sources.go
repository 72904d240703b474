// Package sources asks OSV and deps.dev about releases. It sends names and versions and
// no credential, and takes every answer for a stranger's: bounded, checked and cleaned.
package sources

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/approvebot/approvebot/internal/change/deps"
	"github.com/approvebot/approvebot/internal/release"
)

const (
	// Timeout bounds one request.
	Timeout = 10 * time.Second
	// AtOnce is how many requests go to one service at a time.
	AtOnce    = 8
	maxAnswer = 4 << 20
)

// Client asks both services.
type Client struct {
	osv, depsDev string
	http         *http.Client
}

// New takes each service's address, without a slash at its end. It sends nothing yet.
func New(osvURL, depsDevURL string) *Client {
	network := http.DefaultTransport.(*http.Transport).Clone()
	network.MaxIdleConnsPerHost = AtOnce
	return &Client{osvURL, depsDevURL, &http.Client{
		Transport: network, Timeout: Timeout,
		// The names go to the configured address and nowhere else.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// purlTypes names the registries as package URLs do, from which a library knows each service's own name.
var purlTypes = map[string]string{
	"npm": "npm", "gomod": "golang", "pip": "pypi", "cargo": "cargo", "bundler": "gem", "maven": "maven", "nuget": "nuget",
	"composer": "composer", "mix": "hex", "pub": "pub", "github-actions": "githubactions",
}

func purlType(id release.ID) string { return purlTypes[deps.Registry(id.Ecosystem)] }

// statusError is an answer other than 200.
type statusError int

func (e statusError) Error() string {
	return fmt.Sprintf("the answer is %d %s", int(e), http.StatusText(int(e)))
}

func answered(err error, status int) bool { return errors.Is(err, statusError(status)) }

// call sends body as JSON, or without one a GET.
func call[Out any](ctx context.Context, c *Client, address string, body []byte) (out Out, err error) {
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	request.Header.Set("User-Agent", "approvebot")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return out, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return out, statusError(response.StatusCode)
	}
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	if err != nil {
		return out, err
	}
	if len(answer) > maxAnswer {
		return out, fmt.Errorf("the answer is over %d MiB", maxAnswer>>20)
	}
	if err := json.Unmarshal(answer, &out); err != nil {
		return *new(Out), fmt.Errorf("the answer is not the API's JSON: %w", err)
	}
	return out, nil
}
