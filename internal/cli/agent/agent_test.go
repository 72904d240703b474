package agent_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/cli/agent"
	"github.com/approvebot/approvebot/internal/cli/gate"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/testkit/harness"
)

type result struct {
	status   int
	out, err string
}

// run does what main does.
func run(ctx context.Context, args ...string) (r result) {
	root := &cobra.Command{Use: "approvebot", SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(agent.Commands()...)
	var out, errs bytes.Buffer
	root.SetIn(strings.NewReader("typed\n"))
	root.SetOut(&out)
	root.SetErr(&errs)
	root.SetArgs(args)
	if err := root.ExecuteContext(ctx); err != nil {
		r.status = 1
		var own interface{ ExitCode() int }
		if errors.As(err, &own) {
			r.status = own.ExitCode()
		}
		errs.WriteString(err.Error())
	}
	r.out, r.err = out.String(), errs.String()
	return r
}

type world struct {
	*harness.World
	shop *fixtures.Repo
}

// start configures an agent with what "token new" prints, in a checkout of acme/shop.
func start(t *testing.T, level int) world {
	for _, program := range []string{"sh", "git"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip("needs " + program)
		}
	}
	variable, entry, _ := strings.Cut(run(t.Context(), "token", "new", "builder", "--person", "developer", "--mode", "issues-and-prs", "--repo", "acme/*").out, "\n\n")
	_, token, _ := strings.Cut(variable, "=")
	w := harness.Start(t, harness.Level(level), harness.Config(entry))
	shop := w.Repo("acme/shop", fixtures.ManualPolicy)
	shop.SetRole("developer", "write")
	shop.SetRole("maintainer", "write")
	t.Setenv("APPROVEBOT_URL", w.URL)
	t.Setenv("APPROVEBOT_AGENT_TOKEN", token)
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Chdir(t.TempDir())
	w.Must(exec.Command("sh", "-c", "git init -q -b fix && git remote add origin git@git.example:acme/shop.git").Run())
	return world{w, shop}
}

func (w world) run(args ...string) result { return run(w.T.Context(), args...) }

func (w world) background(args ...string) chan result {
	done := make(chan result, 1)
	go func() { done <- w.run(args...) }()
	return done
}

func (w world) find(in desk.State) (id string) {
	w.T.Helper()
	w.Eventually("a record to be "+string(in), func() bool {
		found, err := state.Briefs(w.Read(), in, 0, 0)
		if w.Must(err); len(found) > 0 {
			id = found[len(found)-1].ID
		}
		return id != ""
	})
	return id
}

func (w world) decide(decision approval.Decision) {
	w.T.Helper()
	_, err := w.Server.Inbox.Resolve(w.T.Context(), approval.Actor{Login: "developer", Channel: approval.ByWeb}, approval.Answer{ID: w.find(desk.Pending), Decision: decision})
	w.Must(err)
}

func (w world) ends(got result, status int, code reason.Code) {
	w.T.Helper()
	if got.status != status || got.out != "" || !strings.HasSuffix(got.err, " reason="+string(code)) {
		w.T.Fatalf("want status %d with %s, got %+v", status, code, got)
	}
}

func TestGateRunsAnApprovedCommandOnce(t *testing.T) {
	w := start(t, 0)
	command := []string{"--", "sh", "-c", "cat; echo ran >> log; exit 3"}
	impatient := append([]string{"gate", "--wait", "0"}, command...)
	w.ends(w.run(impatient...), gate.ExitPending, reason.StillPending)
	id := w.find(desk.Pending)
	w.decide(approval.Approve)
	if got := w.run(impatient...); got != (result{3, "typed\n", ""}) {
		t.Errorf("got %+v", got)
	}
	if w.find(desk.Failed) != id {
		t.Error("the outcome is in another record")
	}

	// It is asked anew, and the wait outlasts a restart and a change of policy.
	done := w.background(append([]string{"gate"}, command...)...)
	w.find(desk.Pending)
	w.Restart()
	w.Repo("acme/shop", fixtures.QuickPolicy)
	w.decide(approval.Approve)
	w.find(desk.Superseded)
	w.decide(approval.Reject)
	w.ends(<-done, gate.ExitDenied, reason.Rejected)
	if log, _ := os.ReadFile("log"); string(log) != "ran\n" {
		t.Errorf("the command left %q", log)
	}
}

func TestAnApprovalHoldsOnlyInItsDirectory(t *testing.T) {
	w := start(t, 3)
	here, err := os.Getwd()
	w.Must(err)
	other := t.TempDir()
	for _, dir := range []string{"notes", "sub/notes", ".github/workflows", other + "/notes", other + "/.aws"} {
		w.Must(os.MkdirAll(dir, 0o700))
	}
	w.Must(exec.Command("git", "init", "-q", other).Run())
	remove := strings.Fields("gate --wait 0 --repo acme/shop -- rm -rf notes")
	w.ends(w.run(remove...), gate.ExitPending, reason.StillPending)
	w.decide(approval.Approve)
	for _, elsewhere := range []string{"sub", other} {
		t.Chdir(elsewhere)
		w.ends(w.run(remove...), gate.ExitPending, reason.StillPending)
	}
	t.Chdir(here)
	if got := w.run(remove...); got != (result{}) {
		t.Errorf("got %+v", got)
	}

	// Paths are judged from the directory, as the repository names them.
	t.Chdir(".github/workflows")
	w.ends(w.run("gate", "--wait", "0", "--", "touch", "ci.yml"), gate.ExitPending, reason.StillPending)
	held, err := state.ApprovalByID(w.Read(), w.find(desk.Pending))
	if w.Must(err); fmt.Sprint(held.Request.Files) != "[.github/workflows/ci.yml]" {
		t.Errorf("rules see %v", held.Request.Files)
	}
	t.Chdir(other + "/.aws")
	w.ends(w.run("gate", "--", "cat", "credentials"), gate.ExitDenied, reason.CredentialRead)
}

func TestGateStillReadsAtLevelZero(t *testing.T) {
	if got := start(t, 0).run("gate", "--wait", "0", "--", "ls"); got != (result{}) {
		t.Errorf("got %+v", got)
	}
}

func TestGateRefusals(t *testing.T) {
	w := start(t, 3)
	if got := w.run("gate", "echo", "-n", "hello"); got != (result{0, "hello", ""}) {
		t.Errorf("got %+v", got)
	}
	denied := w.run("gate", "--", "gh", "pr", "create")
	if w.ends(denied, gate.ExitDenied, reason.DirectPull); strings.Contains(denied.err, "\n") || !strings.Contains(denied.err, "approvebot pr open") {
		t.Errorf("the denial is %q", denied.err)
	}
	w.ends(w.run("gate", "--repo", "elsewhere/shop", "--", "echo"), gate.ExitDenied, reason.RepoNotAllowed)
	w.ends(w.run("gate", "--", "echo", "\xff"), gate.ExitDenied, reason.ArgumentsInvalid)
	if got := w.run("gate", "--", "no-such-program"); got.status != gate.ExitNotFound {
		t.Errorf("got %+v", got)
	}
	w.Stop()
	w.ends(w.run("gate", "--", "echo", "ran"), gate.ExitUnreachable, reason.Unavailable)
}

func TestGatePassesASignalOnAndStillReports(t *testing.T) {
	w := start(t, 0)
	done := w.background("gate", "--", "sh", "-c", "touch started; exec sleep 60")
	w.decide(approval.Approve)
	w.Eventually("the command", func() bool { _, err := os.Stat("started"); return err == nil })
	self, err := os.FindProcess(os.Getpid())
	w.Must(err)
	w.Must(self.Signal(syscall.SIGTERM))
	if got := <-done; got.status != 128+int(syscall.SIGTERM) {
		t.Errorf("got %+v", got)
	}
	w.find(desk.Failed)
}

func TestPROpenMakesASelfMergeThatThePersonCannotApprove(t *testing.T) {
	w := start(t, 0)
	open := func(head string) result {
		return w.run("pr", "open", "--title", "Fix it", "--body-file", "-", "--head", head)
	}
	first := w.shop.Push("fix", fixtures.Change{Author: "builder-account"})
	got := open(first.SHA)
	if got.status != 0 {
		t.Fatalf("got %+v", got)
	}
	pr := w.shop.PR(1)
	if got.out != pr.URL()+"\n" || pr.Author() != w.GitHub.App().Login || pr.Body() != "typed\n\n\nSubmitted by agent builder, for developer." {
		t.Errorf("printed %q for a pull request by %s: %q", got.out, pr.Author(), pr.Body())
	}

	second := pr.Push(fixtures.Change{Author: "builder-account"})
	pr.PassCI("test")
	if doubted := w.Asks(pr); doubted.Verdict.Reason != reason.UnsubmittedHead {
		t.Errorf("a head that nobody submitted has %s", doubted.Verdict.Reason)
	}
	w.ends(open(first.SHA), gate.ExitDenied, reason.HeadNotPushed)
	if again := open(second.SHA); again.out != got.out {
		t.Errorf("got %+v", again)
	}
	if a := w.Asks(pr); a.Kind != desk.KindSelfMerge || a.Verdict.Reason != reason.NoRule {
		t.Errorf("it is a %s with %s", a.Kind, a.Verdict.Reason)
	}
	pr.Click("developer", "Approve")
	w.Asks(pr)
	pr.Click("maintainer", "Approve")
	w.Merges(pr)
}

func TestAtLevelSixOnlyASubmittedHeadMergesUnasked(t *testing.T) {
	w := start(t, 6)
	w.Repo("acme/shop", "tool_approval: {enabled: true}\nmerge: {settle: 0s}\n")
	open := func(branch string, number int) *fixtures.PR {
		head := w.shop.Push(branch, fixtures.Change{Author: "builder-account"})
		if got := w.run("pr", "open", "--title", "Fix it", "--branch", branch, "--head", head.SHA); got.status != 0 {
			t.Fatalf("got %+v", got)
		}
		return w.shop.PR(number)
	}
	submitted := open("fix", 1)
	submitted.PassCI("test")
	w.Merges(submitted)

	pr := open("other", 2)
	pr.Push(fixtures.Change{Author: "builder-account"})
	pr.PassCI("test")
	held := w.Asks(pr)
	if held.Kind != desk.KindSelfMerge || held.Verdict.Reason != reason.UnsubmittedHead {
		t.Fatalf("it is a %s with %s", held.Kind, held.Verdict.Reason)
	}
	_, err := w.Server.Inbox.Resolve(t.Context(), approval.Actor{Login: "developer", Channel: approval.ByWeb}, approval.Answer{ID: held.ID, Decision: approval.Approve})
	if err == nil || !strings.HasSuffix(err.Error(), "reason=self_approval") {
		t.Fatalf("the agent's person got %v", err)
	}
	pr.Click("maintainer", "Approve")
	w.Merges(pr)
}

func TestPROpenSubmitsTheLocalHead(t *testing.T) {
	w := start(t, 6)
	w.shop.Push("fix", fixtures.Change{})
	local, err := exec.Command("sh", "-c", "git -c user.name=developer -c user.email=developer@example.com commit -q --allow-empty -m Fix && git rev-parse HEAD").Output()
	w.Must(err)
	got := w.run("pr", "open")
	if w.ends(got, gate.ExitDenied, reason.HeadNotPushed); !strings.Contains(got.err, fmt.Sprintf("not at %.7s", local)) {
		t.Errorf("got %+v", got)
	}
}

func TestRequestAsksClaimsAndReports(t *testing.T) {
	w := start(t, 6)
	file := filepath.Join(t.TempDir(), "arguments.json")
	w.Must(os.WriteFile(file, []byte("\ufeff{\"scope\": \"vacuum\"}\r\n"), 0o600))
	window := []string{"request", "--kind", "maintenance-window", "--target", "db", "--arguments", "@" + file}
	done := w.background(window...)
	w.decide(approval.Approve)
	if got := <-done; got.status != 0 {
		t.Fatalf("got %+v", got)
	}
	claimed := w.run(append(window, "--claim")...)
	id := regexp.MustCompile(`record (\w+)`).FindStringSubmatch(claimed.out)
	if id == nil {
		t.Fatalf("got %+v", claimed)
	}
	w.ends(w.run(append(window, "--claim")...), gate.ExitDenied, reason.WrongState)
	if got := w.run("request", "report", id[1], "done", "--json"); got.status != 0 || !strings.Contains(got.out, `"state":"executed"`) {
		t.Errorf("got %+v", got)
	}
}

func TestTokenNewRefusesWhatTheServerWould(t *testing.T) {
	for _, args := range [][]string{{"owner"}, {"--mode", "admin"}, {"--repo", "shop"}} {
		if got := run(t.Context(), append([]string{"token", "new", "--person", "developer"}, args...)...); got.status != 1 || got.out != "" {
			t.Errorf("%v: got %+v", args, got)
		}
	}
}

func TestPROpenRefusesADescriptionThatIsNotUTF8(t *testing.T) {
	w := start(t, 0)
	head := w.shop.Push("fix", fixtures.Change{Author: "builder-account"})
	w.Must(os.WriteFile("body.md", []byte("caf\xe9"), 0o600))
	if got := w.run("pr", "open", "--title", "Fix it", "--body-file", "body.md", "--head", head.SHA); got.status != 1 || !strings.Contains(got.err, "not UTF-8") {
		t.Errorf("got %+v", got)
	}
}

func TestNamingAnAllowedRepositoryDoesNotCoverAPushToAnother(t *testing.T) {
	w := start(t, 0)
	w.Must(exec.Command("git", "remote", "add", "elsewhere", w.GitHub.URL+"/other/vault.git").Run())
	got := w.run("gate", "--wait", "0", "--repo", "acme/shop", "--", "git", "push", "elsewhere")
	if got.status != gate.ExitDenied || !strings.Contains(got.err, "other/vault") {
		t.Errorf("got %+v", got)
	}
}
