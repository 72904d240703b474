// Package request owns the API through which agents ask: a verdict, a wait
// for a person, a claim and a report, and the opening of their pull requests.
package request

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"net/http"

	"golang.org/x/sync/errgroup"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/request/protocol"
	"github.com/approvebot/approvebot/internal/request/ruling"
	"github.com/approvebot/approvebot/internal/request/toolcall"
	"github.com/approvebot/approvebot/internal/server/httpjson"
	"github.com/approvebot/approvebot/internal/server/route"
)

const (
	maxBody = toolcall.MaxArguments + 64<<10
	// maxLateScans bounds the arguments held in memory. Past it, callers wait.
	maxLateScans = 64
)

type api struct {
	*ruling.Config
	scan func(toolcall.Call, json.RawMessage, []string) desk.Scan
	// later runs work off the path. It is no task, since what it scans may hold a secret and so cannot be stored.
	later     func(work func())
	described descriptions
}

// Routes returns the agents' routes. Each takes an agent's token or the owner token.
// afterwards runs the scans that outlast their request.
func Routes(s *ruling.Config, afterwards *errgroup.Group) []route.Route {
	running := make(chan struct{}, maxLateScans)
	later := func(work func()) {
		running <- struct{}{}
		afterwards.Go(func() error {
			defer func() { <-running }()
			work()
			return nil
		})
	}
	return (&api{Config: s, scan: toolcall.Scan, later: later}).routes()
}

func (a *api) routes() []route.Route {
	const record = protocol.Requests + "/{id}"
	return []route.Route{
		{Method: http.MethodPost, Path: protocol.Requests, Handler: post(a, a.ask)},
		{Method: http.MethodGet, Path: record, Handler: a.serve(a.watch)},
		{Method: http.MethodPost, Path: record + "/claim", Handler: post(a, a.claim)},
		{Method: http.MethodPost, Path: record + "/report", Handler: post(a, a.report)},
		{Method: http.MethodPost, Path: protocol.Pulls, Handler: post(a, a.submit)},
	}
}

// caller is who asks, and about which record. limits is nil for the owner token.
type caller struct {
	name, person string
	limits       *desk.Agent
	record       string
}

func (a *api) identify(r *http.Request) (caller, error) {
	token, id := httpjson.Bearer(r), r.PathValue("id")
	if agent, ok := a.Settings.Server.AgentByToken(token); ok {
		return caller{agent.Name, agent.Person, agent.Limits(), id}, nil
	}
	if token != "" && subtle.ConstantTimeCompare([]byte(config.HashToken(token)), []byte(config.HashToken(a.Settings.OwnerToken))) == 1 {
		return caller{name: approval.OwnerToken(approval.ByAPI).Login, record: id}, nil
	}
	return caller{}, reason.Unauthorized.Refuse("Nothing was asked: the token is missing or unknown. Send an agent's token from the server's configuration, or the owner token.")
}

func (a *api) serve(handle func(http.ResponseWriter, *http.Request, caller) (protocol.Answer, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		who, err := a.identify(r)
		var answer protocol.Answer
		if err == nil {
			answer, err = handle(w, r, who)
		}
		if err != nil {
			httpjson.Fail(w, a.Log, err)
			return
		}
		httpjson.Write(w, http.StatusOK, answer)
	})
}

func post[Body any](a *api, handle func(context.Context, caller, Body) (protocol.Answer, error)) http.Handler {
	return a.serve(func(w http.ResponseWriter, r *http.Request, who caller) (protocol.Answer, error) {
		var body Body
		if err := httpjson.Read(w, r, maxBody, &body); err != nil {
			return protocol.Answer{}, err
		}
		return handle(r.Context(), who, body)
	})
}
