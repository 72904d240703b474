package demo

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/approvebot/approvebot/internal/cli/client"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/request/protocol"
)

const (
	harmlessCommand = "git status"
	weightyCommand  = "terraform apply -target=module.queue"
)

func (s *story) toolCall(command string) protocol.Request {
	return protocol.Request{Tool: "Bash", Repo: s.shop.FullName(), Arguments: fmt.Appendf(nil, `{"command":%q}`, command)}
}

func (s *story) post(ctx context.Context, path string, body any) (protocol.Answer, error) {
	return client.Do[protocol.Answer](ctx, s.agent, http.MethodPost, protocol.Requests+path, body)
}

func (s *story) agentWaits(ctx context.Context) error {
	answer, err := s.post(ctx, "", s.toolCall(harmlessCommand))
	if err != nil {
		return err
	}
	if answer.Next != protocol.Act || answer.Reason != reason.ReadOnly {
		return astray("%q did not pass as a read: %s", harmlessCommand, answer.Message)
	}
	s.note("A coding agent asks to run %q. That only reads, so it may at once.", harmlessCommand)
	if answer, err = s.post(ctx, "", s.toolCall(weightyCommand)); err != nil {
		return err
	}
	if answer.Next != protocol.Wait || answer.Approval == nil {
		return astray("the agent was not told to wait: %s", answer.Message)
	}
	s.callID = answer.Approval.ID
	s.note("Next it asks to run %q. The rule %q makes it wait.", weightyCommand, answer.Verdict.Rule)
	return nil
}

// agentGoesOn waits for a person as any agent would. It returns nil once it was let through, and else what stopped it.
func (s *story) agentGoesOn(ctx context.Context) (err error) {
	record := "/" + s.callID
	answer := protocol.Answer{Next: protocol.Wait}
	for err == nil && answer.Next == protocol.Wait {
		answer, err = client.Do[protocol.Answer](ctx, s.agent, http.MethodGet, protocol.Requests+record+"?wait=25s", nil)
	}
	if err == nil && answer.Next == protocol.ClaimIt {
		answer, err = s.post(ctx, record+"/claim", protocol.Claim{Request: s.toolCall(weightyCommand)})
	}
	if err != nil {
		return err
	}
	if answer.Next != protocol.Act {
		return errors.New(answer.Message)
	}
	_, err = s.post(ctx, record+"/report", protocol.Report{Use: answer.Approval.Used, Outcome: protocol.Done, Note: "The demo runs no command."})
	return err
}

func (s *story) tellOfAgent(stopped error) {
	if stopped != nil {
		s.note("The agent stops. It was told: %v", stopped)
		return
	}
	s.note("The agent goes on. Its approval covered that one command, and is now spent.")
}
