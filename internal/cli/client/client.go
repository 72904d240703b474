// Package client owns how the command line finds a server and calls its API.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/server/httpjson"
	"github.com/approvebot/approvebot/internal/text"
)

// The variables that a client reads. A token can also be in the file named by its variable with _FILE.
const (
	URLVariable = "APPROVEBOT_URL"
	OwnerToken  = "APPROVEBOT_OWNER_TOKEN"
	AgentToken  = "APPROVEBOT_AGENT_TOKEN"
)

// UserAgent tells the server that a call comes from the command line.
const UserAgent = "approvebot-cli"

const (
	serverFlag    = "server"
	defaultListen = "127.0.0.1:8080"
	// patience is how long an answer may take to begin, when the context sets no deadline.
	patience     = 5 * time.Minute
	maxErrorBody = 1 << 20
)

// Client calls one server with one token.
type Client struct {
	// URL has no slash at its end.
	URL   string
	token string
	http  *http.Client
}

// AddFlags gives a command and those under it the --server flag.
func AddFlags(cmd *cobra.Command) {
	cmd.PersistentFlags().String(serverFlag, "", "the server's address (default $"+URLVariable+", else the server's own settings)")
}

// Named returns the address that --server or APPROVEBOT_URL gives, or "".
func Named(cmd *cobra.Command, getenv func(string) string) string {
	if flag := cmd.Flag(serverFlag); flag != nil && flag.Value.String() != "" {
		return strings.TrimSpace(flag.Value.String())
	}
	return strings.TrimSpace(getenv(URLVariable))
}

// New finds the server and reads the token from tokenVariable.
func New(cmd *cobra.Command, tokenVariable string) (*Client, error) {
	getenv, err := config.Environment()
	if err != nil {
		return nil, err
	}
	token, err := readToken(getenv, tokenVariable)
	if err != nil {
		return nil, err
	}
	return At(cmp.Or(Named(cmd, getenv), strings.TrimSpace(getenv("APPROVEBOT_PUBLIC_URL")), listening(getenv)), token)
}

// At returns a client for an address. One on this machine may leave out "http://".
func At(address, token string) (*Client, error) {
	if host, _, err := net.SplitHostPort(address); err == nil && (host == "localhost" || net.ParseIP(host).IsLoopback()) {
		address = "http://" + address
	}
	u, err := url.Parse(strings.TrimRight(address, "/"))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, fmt.Errorf("the server's address is not a plain web address; write --%s or %s like https://host.example", serverFlag, URLVariable)
	}
	return &Client{URL: u.String(), token: token, http: &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: 10 * time.Second}).DialContext, ResponseHeaderTimeout: patience, IdleConnTimeout: time.Minute},
		// A redirect would turn a decision into a GET, or carry the token elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

func listening(getenv func(string) string) string {
	address := cmp.Or(strings.TrimSpace(getenv("APPROVEBOT_LISTEN")), defaultListen)
	if host, port, err := net.SplitHostPort(address); err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		address = net.JoinHostPort("127.0.0.1", port)
	}
	return "http://" + address
}

func readToken(getenv func(string) string, variable string) (string, error) {
	token := getenv(variable)
	if path := getenv(variable + "_FILE"); path != "" {
		if token != "" {
			return "", fmt.Errorf("%s and %[1]s_FILE are both set; keep one", variable)
		}
		saved, err := os.ReadFile(path)
		if err != nil {
			// The path is left out, since the token is sometimes put in its place.
			return "", fmt.Errorf("%s_FILE: cannot read the file: %w", variable, errors.Unwrap(err))
		}
		token = strings.TrimPrefix(string(saved), "\ufeff")
	}
	if token = strings.TrimSpace(token); token == "" {
		return "", reason.Unauthorized.Refuse("Nothing was asked: there is no token. Set %s, or %[1]s_FILE.", variable)
	}
	if text.Plain(token) != token {
		return "", reason.Unauthorized.Refuse("Nothing was asked: %s holds a line break or a control character. Set it to the token alone.", variable)
	}
	return token, nil
}

// Error is an answer that is not a success. It unwraps to its Refusal.
type Error struct {
	Status  int
	Refusal *reason.Refusal
	// Body is the whole answer, which can hold more than the refusal.
	Body []byte
}

func (e *Error) Error() string { return e.Refusal.Error() }
func (e *Error) Unwrap() error { return e.Refusal }

// UnreachableError means that no answer came from approvebot. The call may still have taken effect.
type UnreachableError struct {
	URL string
	Err error
}

func (e *UnreachableError) Error() string {
	return reason.Unavailable.Line(fmt.Sprintf("No answer from approvebot at %s: %s. Check that it runs, or set --%s or %s.", e.URL, text.Plain(e.Err.Error()), serverFlag, URLVariable))
}

func (e *UnreachableError) Unwrap() error { return e.Err }

// Unreachable reports whether err is an *UnreachableError.
func Unreachable(err error) bool {
	_, is := errors.AsType[*UnreachableError](err)
	return is
}

// Do sends body, which may be nil, as JSON and decodes the answer.
// It fails with an *Error or an *UnreachableError.
func Do[Out any](ctx context.Context, c *Client, method, path string, body any) (out Out, err error) {
	answer, err := c.Open(ctx, method, path, body)
	if err != nil {
		return out, err
	}
	defer answer.Close()
	if err := json.NewDecoder(answer).Decode(&out); err != nil {
		return out, &UnreachableError{c.URL, fmt.Errorf("the answer is not the API's JSON (%w)", err)}
	}
	return out, nil
}

// Open is Do for an answer that is read as a stream. The caller closes it.
func (c *Client) Open(ctx context.Context, method, path string, body any) (io.ReadCloser, error) {
	var encoded bytes.Buffer
	if body != nil {
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, &encoded)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("User-Agent", UserAgent)
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, &UnreachableError{c.URL, errors.Unwrap(err)}
	}
	if response.StatusCode/100 == 2 {
		return response.Body, nil
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxErrorBody))
	var problem httpjson.Problem
	if err != nil || json.Unmarshal(answer, &problem) != nil || problem.Reason == "" {
		return nil, &UnreachableError{c.URL, fmt.Errorf("something else answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))}
	}
	line := strings.TrimSuffix(problem.Error, " reason="+string(problem.Reason))
	refusal := &reason.Refusal{Code: reason.Code(text.Plain(string(problem.Reason))), Text: text.Plain(line)}
	return nil, &Error{response.StatusCode, refusal, answer}
}
