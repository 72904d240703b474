package gate

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/cli/client"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/request/protocol"
	"github.com/approvebot/approvebot/internal/text"
)

const (
	// pollFor stays under the idle limit of common proxies.
	pollFor     = 25 * time.Second
	callTimeout = time.Minute
	retryEvery  = 500 * time.Millisecond
	// outage and reportPatience are how long a server may be away during a wait, and after the action.
	outage         = 5 * time.Minute
	reportPatience = 30 * time.Second
)

// Session is one command's conversation with the server. Its errors carry an exit status.
type Session struct {
	cmd    *cobra.Command
	server *client.Client
	// giveUp is when to stop waiting for a person. Zero is never.
	giveUp time.Time
	// announced is the record that the user was last told about, and why is the reason that it waits.
	announced, why string
	silent         bool
}

// Open finds the server and the token in tokenVariable. It sends nothing.
func Open(cmd *cobra.Command, tokenVariable string) (*Session, error) {
	server, err := client.New(cmd, tokenVariable)
	if err != nil {
		return nil, Failure(err)
	}
	s := &Session{cmd: cmd, server: server}
	if wait, err := cmd.Flags().GetDuration(waitFlag); err == nil && cmd.Flags().Changed(waitFlag) {
		s.giveUp = time.Now().Add(wait)
	}
	return s, nil
}

// WaitSilently bounds the wait for a person, and keeps it from being announced on standard error.
func (s *Session) WaitSilently(wait time.Duration) { s.giveUp, s.silent = time.Now().Add(wait), true }

// Obtain asks until the request is permitted. With claim it also spends a use of the approval, if there is one.
func (s *Session) Obtain(request protocol.Request, claim bool) (protocol.Answer, error) {
	var ask func() (protocol.Answer, error)
	ask = func() (protocol.Answer, error) {
		answer, err := s.post(protocol.Requests, request)
		if err != nil || answer.Next != protocol.ClaimIt || !claim {
			return answer, err
		}
		answer, err = s.post(recordPath(answer.Approval.ID)+"/claim", protocol.Claim{Request: request})
		if refusal, refused := errors.AsType[*reason.Refusal](err); refused && refusal.Code == reason.Superseded {
			return ask()
		}
		return answer, err
	}
	return s.pursue(ask)
}

// Submit asks until the App proposes the head.
func (s *Session) Submit(submission protocol.Submission) (protocol.Answer, error) {
	return s.pursue(func() (protocol.Answer, error) { return s.post(protocol.Pulls, submission) })
}

// Report tells the outcome of a claim, even after an interrupt, and outlasts a restart of the server.
func (s *Session) Report(id string, report protocol.Report) (protocol.Answer, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.context()), reportPatience)
	defer cancel()
	for {
		answer, err := client.Do[protocol.Answer](ctx, s.server, http.MethodPost, recordPath(id)+"/report", report)
		if !unavailable(err) || !pause(ctx) {
			return answer, Failure(err)
		}
	}
}

// pursue repeats ask, which the server answers from the same record, and waits in between.
func (s *Session) pursue(ask func() (protocol.Answer, error)) (protocol.Answer, error) {
	answer, err := ask()
	var heard time.Time
	for {
		switch {
		case err == nil:
			heard = time.Now()
		// A server that never answered is not waited for.
		case !unavailable(err) || time.Since(heard) > outage || s.patience() <= 0 || !pause(s.context()):
			if s.context().Err() != nil && s.announced != "" {
				return answer, s.stillPending()
			}
			return answer, Failure(err)
		default:
			answer, err = s.poll(ask)
			continue
		}
		switch {
		case answer.Next == protocol.Act || answer.Next == protocol.ClaimIt:
			return answer, nil
		case answer.Next != protocol.Wait || answer.Approval == nil:
			return answer, exit{ExitDenied, text.Plain(answer.Message)}
		}
		fresh := s.announced != answer.Approval.ID
		if s.announced, s.why = answer.Approval.ID, answer.Verdict.Rationale; s.patience() <= 0 {
			return answer, s.stillPending()
		}
		if fresh && !s.silent {
			s.cmd.PrintErrln(text.Plain(answer.Message))
		}
		answer, err = s.poll(ask)
	}
}

// poll waits on the record. Unless it is still pending or has ended for good, the request is put again.
func (s *Session) poll(ask func() (protocol.Answer, error)) (protocol.Answer, error) {
	wait := max(s.patience(), 0).Round(time.Millisecond)
	answer, err := s.call(http.MethodGet, fmt.Sprintf("%s?wait=%s", recordPath(s.announced), wait), nil)
	if err != nil || answer.Next == protocol.Wait || answer.Next == protocol.Stop {
		return answer, err
	}
	return ask()
}

func (s *Session) patience() time.Duration {
	if s.giveUp.IsZero() {
		return pollFor
	}
	return min(time.Until(s.giveUp), pollFor)
}

func (s *Session) stillPending() error {
	return exit{ExitPending, reason.StillPending.Line(text.Plain(fmt.Sprintf(
		"Nothing was done: record %s still waits for a person. %s Run the same command again to go on waiting.", s.announced, s.why)))}
}

func (s *Session) post(path string, body any) (protocol.Answer, error) {
	return s.call(http.MethodPost, path, body)
}

func (s *Session) call(method, path string, body any) (protocol.Answer, error) {
	ctx, cancel := context.WithTimeout(s.context(), callTimeout)
	defer cancel()
	answer, err := client.Do[protocol.Answer](ctx, s.server, method, path, body)
	if err == nil && (answer.Next == "" || answer.Next == protocol.ClaimIt && answer.Approval == nil) {
		err = reason.Unavailable.Refuse("Nothing was done: what answers at %s is not approvebot. Check the address.", s.server.URL)
	}
	return answer, err
}

func (s *Session) context() context.Context { return contextOf(s.cmd) }

func contextOf(cmd *cobra.Command) context.Context {
	if ctx := cmd.Context(); ctx != nil {
		return ctx
	}
	return context.Background()
}

func recordPath(id string) string { return protocol.Requests + "/" + url.PathEscape(id) }

// pause reports whether ctx outlasted the time between two attempts.
func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(retryEvery):
		return true
	}
}
