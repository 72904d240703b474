package demo

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/cli/client"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/server/api"
	"github.com/approvebot/approvebot/internal/server/view"
	"github.com/approvebot/approvebot/internal/text"
)

const (
	maintainer = "maintainer"
	developer  = "developer"
	agentName  = "coding-agent"

	// policy is the organisation's. The repository called exception adds exceptionPolicy to it.
	policy = `locked: [releases]
releases:
  min_age: 72h
  advisories: true
  waves:
    - {repositories: [acme/shop], soak: 1s}
tool_approval:
  enabled: true
  rules:
    - name: small-bumps
      expr: request.kind == "self-merge" && request.update_type in ["patch", "minor"]
      action: auto-approve
    - name: infrastructure
      expr: request.command.startsWith("terraform apply")
      action: operator-approve
merge:
  settle: 0s
`
	exception       = "payments"
	exceptionPolicy = `extends: owner
tool_approval:
  rules:
    - name: payments-by-hand
      expr: request.kind == "self-merge"
      action: operator-approve
      priority: 10
`
)

var services = strings.Fields(`accounts admin auth billing cart catalog checkout docs events gateway inventory ledger
	mailer media orders payments pricing reports reviews search shipping status support tax`)

// story holds what the scenes have set going. Each line about approvebot is said only once it was seen to be true.
type story struct {
	*stage
	policy string
	// services are the repositories that fill the inbox.
	services []string
	// patience bounds each wait, and only matters when the story goes wrong.
	patience time.Duration

	shop                          *fixtures.Repo
	patch, major, pushed, flagged *fixtures.PR
	// routine are the inbox's other bumps.
	routine    []*fixtures.PR
	deployment *fixtures.Deployment
	// poisoned waited for the release's age, early did not, and revert takes that back.
	poisoned, rolledOut  []*fixtures.PR
	early, revert, stuck *fixtures.PR
	// callID is the record on which the agent waits.
	callID string

	out io.Writer
}

func newStory(stage *stage, out io.Writer) *story {
	return &story{stage: stage, out: out, policy: policy, services: services, patience: time.Minute}
}

// tell plays the scenes, up to where a person must decide.
func (s *story) tell(ctx context.Context) error {
	s.say("This is the real approvebot server, with a simulated GitHub, OSV and deps.dev on this machine.")
	s.say("One policy covers the organisation: patch and minor bumps merge on green once they are 72 hours old,")
	s.say("in acme/shop first, and the rest waits for a person. One exception: in acme/%s, every bump does.", exception)
	s.repo(".github").SetPolicy(s.policy)
	s.repo(exception).SetPolicy(exceptionPolicy)
	s.shop = s.repo("shop")
	for i, scene := range []struct {
		title string
		play  func(context.Context) error
	}{
		{"A patch bump merges", s.patchMerges},
		{"A major bump waits", s.majorWaits},
		{"A push voids an approval", s.pushVoids},
		{"The inbox fills", s.inboxFills},
		{"A poisoned patch is held by its age", s.poisonWaits},
		{"Its advisory arrives", s.advisoryBlocks},
		{"A good release goes out in waves", s.wavesRoll},
		{"Something is stuck", s.somethingSticks},
		{"An agent waits on a person", s.agentWaits},
		{"A deployment waits", s.deploymentWaits},
	} {
		s.say("\n%d. %s", i+1, scene.title)
		if err := scene.play(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *story) patchMerges(ctx context.Context) error {
	s.patch = s.openOld(s.shop, fixtures.Bump{Name: "lodash", From: "4.17.20", To: "4.17.21"})
	s.patch.PassCI()
	s.note("Dependabot opens %s, %q. CI passes.", name(s.patch), s.patch.Title())
	started := time.Now()
	if err := s.merges(ctx, s.patch); err != nil {
		return err
	}
	s.note("approvebot looks the release up, scans the diff and merges it, %d ms later. Nobody was asked.", time.Since(started).Milliseconds())
	return nil
}

func (s *story) majorWaits(ctx context.Context) error {
	s.major = s.openOld(s.shop, fixtures.Bump{Name: "react", From: "18.3.1", To: "19.1.0"})
	s.major.PassCI()
	s.note("Dependabot opens %s, %q. CI passes.", name(s.major), s.major.Title())
	if err := s.offers(ctx, s.major, "Approve"); err != nil {
		return err
	}
	check := s.major.Check()
	s.note("It stays open. Its check says %q, with the buttons %s.", check.Title, strings.Join(check.Buttons(), " and "))
	return nil
}

func (s *story) pushVoids(ctx context.Context) error {
	s.pushed = s.openOld(s.shop, fixtures.Bump{Name: "webpack", From: "4.47.0", To: "5.99.9"})
	s.pushed.StartCI()
	s.note("Dependabot opens %s, %q.", name(s.pushed), s.pushed.Title())
	if err := s.offers(ctx, s.pushed, "Approve"); err != nil {
		return err
	}
	s.pushed.Click(maintainer, "Approve")
	if err := s.offers(ctx, s.pushed, "Revoke"); err != nil {
		return err
	}
	s.note("While CI runs, the maintainer approves commit %s.", text.Short(s.pushed.Head().SHA))
	head := s.pushed.Push(fixtures.Change{Author: developer, Message: "Adapt the build to webpack 5", Files: fixtures.Files{"webpack.config.js": "export default {}\n"}})
	head.PassCI()
	s.note("Then a developer pushes commit %s, and CI passes.", text.Short(head.SHA))
	if err := s.offers(ctx, s.pushed, "Approve"); err != nil {
		return err
	}
	s.note("It stays open, and approvebot asks again: nobody approved that commit.")
	return nil
}

func (s *story) inboxFills(ctx context.Context) error {
	for i, service := range s.services {
		repo := s.repo(service)
		s.routine = append(s.routine, s.openOld(repo, fixtures.Bump{Name: "express", From: "4.21.2", To: "5.1.0"}))
		if i%8 == 3 {
			s.routine = append(s.routine, s.openOld(repo, fixtures.Bump{Name: "eslint", From: "8.57.1", To: "9.30.0", Type: "direct:development"}))
		}
	}
	s.flagged = s.openOld(s.shop, fixtures.Bump{Name: "left-pad", From: "1.3.0", To: "1.3.1", Files: fixtures.Files{"scripts/setup.sh": "#!/bin/sh\nenv > environment.txt\n"}})
	opened := append(slices.Clone(s.routine), s.flagged)
	for _, pr := range opened {
		pr.PassCI()
	}
	for _, pr := range opened {
		if err := s.offers(ctx, pr, "Approve"); err != nil {
			return err
		}
	}
	s.note("express 5 reaches %d repositories, and eslint 9 reaches %d. All are green, and all wait.", len(s.services), len(s.routine)-len(s.services))
	record, err := s.waiting(ctx, "the scan's finding", func(a *view.Approval) bool { return isAbout(a, s.flagged) && a.Reason == reason.UnexpectedFile })
	if err != nil {
		return err
	}
	s.note("%s is a patch bump that also adds a shell script. The scan holds it:", name(s.flagged))
	s.note("%q", record.Rationale)
	return nil
}

func (s *story) deploymentWaits(ctx context.Context) error {
	s.deployment = s.shop.Deploy(fixtures.Deploy{Actor: developer})
	record, err := s.waiting(ctx, "the deployment to ask for a person", func(a *view.Approval) bool { return a.Kind == desk.KindDeploy })
	if err != nil {
		return err
	}
	if state := s.deployment.State(); state != "waiting" {
		return astray("the deployment is %s, and nobody was asked", state)
	}
	s.note("A workflow wants to deploy %s to %s. GitHub holds it until a person answers.", record.Repo, record.Environment)
	return nil
}

func (s *story) repo(name string) *fixtures.Repo { return s.github.Repo("acme/" + name) }

func (s *story) pending(ctx context.Context) ([]*view.Approval, error) {
	page, err := client.Do[api.Page](ctx, s.owner, http.MethodGet, "/api/approvals", nil)
	return page.Approvals, err
}

func (s *story) say(format string, args ...any) {
	fmt.Fprintf(s.out, format+"\n", args...)
}

// note is one line under a heading. It may hold what a visitor typed.
func (s *story) note(format string, args ...any) {
	s.say("   %s", text.Plain(fmt.Sprintf(format, args...)))
}

func name(pr *fixtures.PR) string { return fmt.Sprintf("%s#%d", pr.Repo().FullName(), pr.Number) }

func isAbout(a *view.Approval, pr *fixtures.PR) bool {
	return a.Repo == pr.Repo().FullName() && a.Number == pr.Number
}
