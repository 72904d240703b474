package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/cli/client"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/text"
	"github.com/approvebot/approvebot/store"
)

const narrateEvery = 250 * time.Millisecond

// host tells the story, hands over to the visitor, and narrates until ctx ends.
func (s *story) host(ctx context.Context) error {
	if err := s.tell(ctx); err != nil {
		return err
	}
	n := narrator{story: s, events: len(s.github.History()), since: time.Now()}
	pending, err := s.pending(ctx)
	if err != nil {
		return err
	}
	s.say(`
Your turn. %d requests wait for you.

   Press Approve on a pull request:
      %s

   Open the inbox. Press "Sign in with GitHub", which is the simulated one, and pick %q:
      %s
      The owner token signs you in too: %s

   List them from another terminal:
      %s=%[4]s %[7]s=%[5]s %[8]s approvals list

On the real GitHub merges come more slowly, to stay inside its limits on writes.
What you do shows below. Ctrl-C ends the demo and deletes its data.
`, len(pending), s.major.URL(), maintainer, s.url, s.ownerToken, client.URLVariable, client.OwnerToken, program())

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	agent := make(chan error, 1)
	go func() { agent <- s.agentGoesOn(ctx) }()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(narrateEvery):
		}
		agentEnded := len(agent) > 0
		if err := n.catchUp(ctx); err != nil {
			return err
		}
		if agentEnded {
			s.tellOfAgent(<-agent)
		}
	}
}

// program is how the visitor can start this binary again.
func program() string {
	if strings.Contains(os.Args[0], "go-build") {
		return "go run ./cmd/approvebot"
	}
	if quoted, err := syntax.Quote(os.Args[0], syntax.LangPOSIX); err == nil {
		return quoted
	}
	return "approvebot"
}

// narrator reads people's decisions from the audit, and their effects from the simulator.
type narrator struct {
	*story
	since time.Time
	// events and row are how far it has told of each.
	events int
	row    int64
}

var (
	deeds = map[string]string{
		"approval_approved": "approved", "approval_rejected": "rejected", "approval_revoked": "revoked",
		"approval_pending": "asked again about", "paused": "paused", "resumed": "resumed",
	}
	places = map[string]string{
		approval.ByButton: "On the pull request", approval.ByReview: "In a review", approval.ByWeb: "In the inbox",
		approval.ByAPI: "Through the API", approval.ByCLI: "On the command line",
	}
)

func (n *narrator) catchUp(ctx context.Context) error {
	// Effects are read first and told last, so that none is told before its cause.
	events := n.github.History()[n.events:]
	n.events += len(events)
	if err := n.decisions(ctx); err != nil {
		return err
	}
	for _, event := range events {
		if event.Kind == fixtures.Landed {
			pr := n.github.Repo(event.Repo).PR(event.Number)
			n.note("approvebot merged %s, %q.", name(pr), pr.Title())
		} else if event.Kind == fixtures.Deployed && event.State != "" {
			n.note("GitHub has its answer: the deployment to %s is %s.", event.Name, event.State)
		}
	}
	return nil
}

// decisions tells many of a kind in one line.
func (n *narrator) decisions(ctx context.Context) error {
	var clauses []string
	objects := map[string][]string{}
	err := store.EachAudit(n.server.DB.Reader(ctx), store.AuditFilter{Since: n.since}, func(row store.AuditRow) error {
		if row.Seq <= n.row || deeds[row.Action] == "" || row.Actor == stored.Self {
			return nil
		}
		n.row = row.Seq
		var detail stored.Detail
		if err := json.Unmarshal(row.Data, &detail); err != nil {
			return err
		}
		clause := fmt.Sprintf("%s, %s %s", places[detail.Channel], row.Actor, deeds[row.Action])
		if !slices.Contains(clauses, clause) {
			clauses = append(clauses, clause)
		}
		objects[clause] = append(objects[clause], n.object(row, detail.Target))
		return nil
	})
	for _, clause := range clauses {
		n.note("%s %s.", clause, text.List(objects[clause]))
	}
	return err
}

func (n *narrator) object(row store.AuditRow, target stored.Target) string {
	switch {
	case row.Approval == "":
		return stored.ScopeName(target.Name)
	case target.Number > 0:
		return target.String()
	case target.Environment != "":
		return "the deployment"
	}
	return "the agent's command"
}
