// Package upgrade checks that today's binary carries on with a database that the first release wrote.
package upgrade

import (
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/testkit/dbtest"
	"github.com/approvebot/approvebot/internal/testkit/e2e/process"
)

var release = flag.String("release", "", "the path of the first release's binary")

func TestMain(m *testing.M) { process.Main(m) }

const (
	agentToken = "the-token-of-the-agent"
	toolCall   = `{"tool": "Bash", "repo": "acme/shop", "arguments": {"command": "rm -rf /srv/%s"}}`
)

func TestApprovalsGivenUnderTheFirstReleaseStillHold(t *testing.T) {
	if *release == "" {
		t.Skip("give -release, as `.ci/run upgrade` does")
	}
	dbtest.Each(t, func(t *testing.T, location string) {
		s := newSite(t, location)
		today := s.bot.Binary
		s.bot.Binary = *release
		s.bot.Start()
		s.github.SetWebhookURL(s.bot.HookURL())

		shop, billing := s.github.Repo("acme/shop"), s.github.Repo("acme/billing")
		for _, repo := range []*fixtures.Repo{shop, billing} {
			repo.SetPolicy(fixtures.QuickPolicy)
			repo.SetRole("maintainer", "write")
		}
		s.github.WaitForWebhooks()
		s.call(process.OwnerToken, "POST /api/pause", `{"scope": "acme/billing", "why": "an incident"}`)
		merged, paused := bump(shop, "merged", "1.0.1"), bump(billing, "paused", "1.0.1")
		pending, approved, rejected, landed := bump(shop, "pending", "2.0.0"), bump(shop, "approved", "2.0.0"), bump(shop, "rejected", "2.0.0"), bump(shop, "landed", "2.0.0")
		for _, pr := range []*fixtures.PR{pending, approved, rejected, landed} {
			s.eventually("a button", func() bool { return pr.Check().Offers("Approve") })
		}
		// CI that still runs keeps this one approved and unmerged until after the upgrade.
		approved.StartCI("slow")
		s.github.WaitForWebhooks()
		approved.Click("maintainer", "Approve")
		landed.Click("maintainer", "Approve")
		rejected.Click("maintainer", "Reject")
		s.eventually("the merges", func() bool { return merged.Merged() && landed.Merged() })
		s.waits(paused, "paused")
		for _, decision := range []string{"approve", "reject"} {
			id := s.call(agentToken, "POST /api/requests", fmt.Sprintf(toolCall, decision)).Approval.ID
			s.call(process.OwnerToken, "POST /api/approvals/resolve", fmt.Sprintf(`{"id": %q, "decision": %q}`, id, decision))
		}
		s.eventually("every record", func() bool { return reflect.DeepEqual(s.countByState(), statesInTheStory) })
		before := s.records()
		if status := s.bot.Terminate(); status != 0 {
			t.Fatalf("the release exited with %d", status)
		}
		if *writeDump && !strings.HasPrefix(location, "postgres") {
			dump(t, location)
		}

		s.bot.Binary = today
		s.bot.Start()
		// "Re-run" makes today's code judge each one afresh, where the sweep would see no change.
		for _, pr := range []*fixtures.PR{pending, approved, rejected, paused} {
			pr.Check().Rerequest("maintainer")
		}
		s.idle()
		if after := s.records(); !reflect.DeepEqual(after, before) {
			t.Fatalf("the records were %v, and are %v", before, after)
		}

		approved.PassCI("slow")
		s.eventually("the approved pull request to merge", approved.Merged)
		pending.Click("maintainer", "Approve")
		s.eventually("the pending pull request to merge on one click", pending.Merged)
		id := s.call(agentToken, "POST /api/requests", fmt.Sprintf(toolCall, "approve")).Approval.ID
		if next := s.call(agentToken, "POST /api/requests/"+id+"/claim", fmt.Sprintf(toolCall, "approve")).Next; next != "act" || before[id] != "approved" {
			t.Errorf("the agent's approved call got %q, with a record that was %q", next, before[id])
		}
		if next := s.call(agentToken, "POST /api/requests", fmt.Sprintf(toolCall, "reject")).Next; next != "stop" {
			t.Errorf("the agent's rejected call got %q", next)
		}
		s.idle()
		s.waits(rejected, "rejected")
		s.waits(paused, "paused")
		s.call(process.OwnerToken, "POST /api/resume", `{"scope": "acme/billing"}`)
		s.eventually("the paused pull request to merge", paused.Merged)
		if calls := len(s.github.History(fixtures.MergeCalled)); calls != 5 {
			t.Errorf("five merges took %d calls", calls)
		}
		if !s.call(process.OwnerToken, "GET /api/audit/verify", "").Intact {
			t.Error("the audit does not verify")
		}
	})
}

// statesInTheStory counts the records that the release leaves behind.
var statesInTheStory = map[string]int{"pending": 1, "approved": 2, "rejected": 2, "executed": 1}

func bump(repo *fixtures.Repo, name, to string) *fixtures.PR {
	pr := repo.OpenBump(fixtures.Bump{Name: name, From: "1.0.0", To: to})
	pr.PassCI()
	return pr
}

// site is a simulator and a process, which is spoken to from outside only.
type site struct {
	*testing.T
	github *fixtures.GitHub
	bot    *process.Process
}

func newSite(t *testing.T, database string) site {
	github := fixtures.New(fixtures.Options{Fatalf: t.Fatalf})
	t.Cleanup(github.Close)
	bot := process.New(t, process.Settings(t, github, database))
	config := filepath.Join(t.TempDir(), "config.yml")
	must(t, os.WriteFile(config, fmt.Appendf(nil, `agents:
  - {name: builder, token_hash: "sha256:%x", person: maintainer, mode: issues-and-prs, repositories: ["acme/*"]}
`, sha256.Sum256([]byte(agentToken))), 0o600))
	bot.Env["APPROVEBOT_CONFIG"] = config
	return site{t, github, bot}
}

type record struct{ ID, State string }

// answer has the fields that these tests read from any route.
type answer struct {
	Approval  record
	Approvals []record
	Pauses    []struct{ Scope string }
	Next      any
	Intact    bool
	Rows      int
}

func (s site) call(token, route, body string) (a answer) {
	s.Helper()
	must(s.T, json.Unmarshal(s.fetch(token, route, body), &a))
	return a
}

func (s site) fetch(token, route, body string) []byte {
	s.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequest(method, s.bot.URL()+path, strings.NewReader(body))
	must(s.T, err)
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	must(s.T, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		s.Fatalf("%s answered %s %s: %v", route, response.Status, content, err)
	}
	return content
}

// records maps each record's id to its state.
func (s site) records() map[string]string {
	s.Helper()
	states := map[string]string{}
	for _, r := range s.call(process.OwnerToken, "GET /api/approvals?state=all", "").Approvals {
		states[r.ID] = r.State
	}
	return states
}

func (s site) countByState() map[string]int {
	s.Helper()
	counts := map[string]int{}
	for _, state := range s.records() {
		counts[state]++
	}
	return counts
}

func (s site) idle() {
	s.Helper()
	s.github.WaitForWebhooks()
	s.eventually("the server to be idle", func() bool {
		metrics := string(s.fetch("", "GET /metrics", ""))
		return strings.Contains(metrics, "\napprovebot_tasks_due 0\n") && strings.Contains(metrics, "\napprovebot_tasks_running 0\n")
	})
}

func (s site) waits(pr *fixtures.PR, code string) {
	s.Helper()
	s.eventually("reason="+code, func() bool { return pr.Merged() || strings.Contains(pr.Check().Summary, "reason="+code) })
	if pr.Merged() {
		s.Fatalf("%s merged, and should wait with reason=%s", pr.URL(), code)
	}
}

func (s site) eventually(what string, happened func() bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting for %s", what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
