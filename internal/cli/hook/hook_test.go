package hook

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/config"
	"github.com/approvebot/approvebot/internal/state"
	"github.com/approvebot/approvebot/internal/state/stored"
	"github.com/approvebot/approvebot/internal/testkit/harness"
	"github.com/approvebot/approvebot/store"
)

// A maker holds events in the shapes that an agent's documentation gives. DIR, COMMAND and ARGS are filled in.
type maker struct{ name, before, done, failed string }

const (
	claudeCall  = `{"session_id":"s1","transcript_path":"/t.jsonl","cwd":DIR,"permission_mode":"default","tool_name":"Bash","tool_input":ARGS,"tool_use_id":"toolu_1",`
	codexCall   = `{"session_id":"s1","turn_id":"t1","transcript_path":null,"cwd":DIR,"model":"model-7","permission_mode":"default","tool_name":"Bash","tool_input":{"command":COMMAND},"tool_use_id":"call_1",`
	copilotCall = `{"sessionId":"s1","timestamp":1704614600000,"cwd":DIR,"toolName":"bash",`
	geminiCall  = `{"session_id":"s1","transcript_path":"/t.json","cwd":DIR,"timestamp":"2026-01-01T00:00:00Z","tool_name":"run_shell_command","tool_input":ARGS,`
)

var makers = []maker{
	{
		"claude-code", claudeCall + `"hook_event_name":"PreToolUse"}`,
		claudeCall + `"hook_event_name":"PostToolUse","tool_response":{"stdout":"ok","stderr":"","interrupted":false}}`,
		claudeCall + `"hook_event_name":"PostToolUseFailure","error":"Exit code 1","is_interrupt":false}`,
	},
	// Codex CLI has no event for a failure, and gives a command's output without its status.
	{"codex", codexCall + `"hook_event_name":"PreToolUse"}`, codexCall + `"hook_event_name":"PostToolUse","tool_response":"ok"}`, ""},
	{
		"copilot", copilotCall + `"toolArgs":QUOTED}`,
		copilotCall + `"toolArgs":ARGS,"toolResult":{"resultType":"success","textResultForLlm":"ok"}}`,
		copilotCall + `"toolArgs":ARGS,"error":"it failed"}`,
	},
	{
		"gemini", geminiCall + `"hook_event_name":"BeforeTool"}`,
		geminiCall + `"hook_event_name":"AfterTool","tool_response":{"llmContent":"Output: ok","returnDisplay":"ok"}}`,
		geminiCall + `"hook_event_name":"AfterTool","tool_response":{"llmContent":"Output: no\nExit Code: 1","returnDisplay":"no"}}`,
	},
}

func quoted(text string) string { return string(encode(text)) }

func fill(shape, command, description string) string {
	dir, _ := os.Getwd()
	args := fmt.Sprintf(`{"command":%s,"description":%s}`, quoted(command), quoted(description))
	return strings.NewReplacer("DIR", quoted(dir), "COMMAND", quoted(command), "QUOTED", quoted(args), "ARGS", args).Replace(shape)
}

type result struct {
	status   int
	out, err string
}

// run does what main does.
func run(ctx context.Context, stdin io.Reader, args ...string) (r result) {
	root := &cobra.Command{Use: "approvebot", SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(Command())
	var out, errs bytes.Buffer
	root.SetIn(stdin)
	root.SetOut(&out)
	root.SetErr(&errs)
	root.SetArgs(append([]string{"hook"}, args...))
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

func (m maker) send(t testing.TB, event string, flags ...string) result {
	return run(t.Context(), strings.NewReader(event), append([]string{m.name}, flags...)...)
}

// refusal reads an answer as the agent would. It is empty if the agent would go on.
func (m maker) refusal(r result) string {
	if m.name != "copilot" {
		if r.status == 2 {
			return r.err
		}
		return ""
	}
	var answer struct{ PermissionDecision, PermissionDecisionReason string }
	if r.status != 0 || json.Unmarshal([]byte(r.out), &answer) != nil || answer.PermissionDecision != "deny" {
		return ""
	}
	return answer.PermissionDecisionReason
}

func (m maker) blocks(t testing.TB, r result, fragment string) {
	t.Helper()
	if why := m.refusal(r); !strings.Contains(why, fragment) || strings.Contains(why, "\n") {
		t.Fatalf("%s: want a refusal of one line with %q, got %+v", m.name, fragment, r)
	}
}

// permits also checks that no decision is given, which would override the agent's own settings.
func (m maker) permits(t testing.TB, r result) {
	t.Helper()
	if r.status != 0 || r.err != "" || r.out != "" && r.out != "{}\n" {
		t.Fatalf("%s: want silence, got %+v", m.name, r)
	}
}

func shell(t testing.TB, script string) {
	t.Helper()
	if out, err := exec.Command("sh", "-c", script).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", script, err, out)
	}
}

// project is a checkout of acme/shop in a temporary folder, with a home of its own and no server.
func project(t testing.TB) {
	for _, program := range []string{"sh", "git"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip("needs " + program)
		}
	}
	home := t.TempDir()
	closed := httptest.NewServer(nil)
	closed.Close()
	for name, value := range map[string]string{
		"HOME": home, "XDG_CACHE_HOME": home, "GIT_CONFIG_GLOBAL": os.DevNull, "APPROVEBOT_URL": closed.URL, "APPROVEBOT_AGENT_TOKEN": "builder",
	} {
		t.Setenv(name, value)
	}
	t.Chdir(t.TempDir())
	shell(t, "git init -q -b fix && git remote add origin git@git.example:acme/shop.git")
}

type world struct{ *harness.World }

func start(t testing.TB, level int) world {
	w := harness.Start(t, harness.Level(level), harness.Config(fmt.Sprintf(
		`agents: [{name: builder, token_hash: %q, person: maintainer, mode: issues-and-prs, repositories: ["acme/*"]}]`, config.HashToken("builder"))))
	w.Repo("acme/shop", fixtures.ManualPolicy).SetRole("maintainer", "write")
	project(t)
	t.Setenv("APPROVEBOT_URL", w.URL)
	return world{w}
}

// decide answers the one request that waits.
func (w world) decide(decision approval.Decision) (id string) {
	w.T.Helper()
	w.Eventually("a request to wait", func() bool {
		found, err := state.Briefs(w.Read(), desk.Pending, 0, 0)
		if w.Must(err); len(found) == 1 {
			id = found[0].ID
		}
		return id != ""
	})
	_, err := w.Server.Inbox.Resolve(w.T.Context(), approval.Actor{Login: "maintainer", Channel: approval.ByWeb}, approval.Answer{ID: id, Decision: decision})
	w.Must(err)
	return id
}

func (w world) is(id string, want desk.State) *stored.Approval {
	w.T.Helper()
	record, err := state.ApprovalByID(w.Read(), id)
	if w.Must(err); record.State != want {
		w.T.Fatalf("the record is %s, want %s", record.State, want)
	}
	return record
}

func TestEachAgentIsAnsweredInItsOwnProtocol(t *testing.T) {
	w := start(t, 3)
	for _, m := range makers {
		waiting := func(command string) chan result {
			done := make(chan result, 1)
			go func() { done <- m.send(t, fill(m.before, command, "Ship it")) }()
			return done
		}
		t.Log(m.name, "permitted and denied")
		m.permits(t, m.send(t, fill(m.before, "rm -rf dist && npm test", "Test")))
		m.permits(t, m.send(t, fill(m.done, "rm -rf dist && npm test", "Test")))
		m.blocks(t, m.send(t, fill(m.before, "gh pr review 1 --approve", "Approve")), "reason=answers_desk")

		t.Log(m.name, "approved after a wait")
		publish := "npm publish --tag " + m.name
		done := waiting(publish)
		id := w.decide(approval.Approve)
		m.permits(t, <-done)
		w.is(id, desk.Executing)
		m.permits(t, m.send(t, fill(m.done, publish, "Ship it")))
		if record := w.is(id, desk.Executed); record.Target.Repo != "acme/shop" || m.name == "codex" && record.Verdict.Model != "model-7" {
			t.Errorf("the record is %+v", record)
		}

		t.Log(m.name, "timed out, approved later, and retried with another description")
		m.blocks(t, m.send(t, fill(m.before, publish, "Ship it"), "--wait", "50ms"), "Run the same command again to go on waiting. reason=still_pending")
		id = w.decide(approval.Approve)
		m.permits(t, m.send(t, fill(m.before, publish, "Try again"), "--wait", "0"))
		if m.failed != "" {
			m.permits(t, m.send(t, fill(m.failed, publish, "Try again")))
			w.is(id, desk.Failed)
		}

		t.Log(m.name, "rejected")
		done = waiting("terraform apply " + m.name)
		w.decide(approval.Reject)
		m.blocks(t, <-done, "reason=rejected")
		m.blocks(t, m.send(t, fill(m.before, "terraform apply "+m.name, "In other words")), "reason=rejected")
	}
	w.Stop()
	for _, m := range makers {
		m.blocks(t, m.send(t, fill(m.before, "ls", "List")), "reason=unavailable")
	}
}

func TestWhateverGoesWrongBlocksTheCall(t *testing.T) {
	project(t)
	for _, m := range makers {
		good := fill(m.before, "ls", "List")
		for event, want := range map[string]string{
			"":                                    "event_invalid",
			good[:len(good)/2]:                    "event_invalid",
			good + good:                           "event_invalid",
			"[]":                                  "event_invalid",
			"null":                                "event_invalid",
			`{"hook_event_name":"Stop"}`:          "event_invalid",
			`{"toolName":"bash","toolArgs":"ls"}`: "event_invalid",
			strings.Replace(good, "{", `{"cwd":"/",`, 1):     "event_invalid",
			fill(m.before, strings.Repeat("x", 300<<10), ""): "arguments_too_large",
		} {
			m.blocks(t, m.send(t, event), "reason="+want)
		}
		m.blocks(t, m.send(t, good, "--wait", "soon"), "command line is wrong")
		m.blocks(t, m.send(t, good, "extra"), "command line is wrong")
		m.blocks(t, m.send(t, good, "--server", "ftp://"), "address")

		stranger := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("{}")) }))
		m.blocks(t, m.send(t, good, "--server", stranger.URL), "not approvebot")
		stranger.Close()

		// An event that never ends stands for anything that hangs.
		never, _ := io.Pipe()
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		m.blocks(t, run(ctx, never, m.name), "in time")
		cancel()
		_ = never.Close()
	}
	claude := makers[0]
	claude.blocks(t, claude.send(t, strings.Repeat(" ", maxEvent+1)), "over the limit")
	claude.blocks(t, claude.send(t, fill(makers[3].before, "ls", "")), "no tool event of Claude Code")
	claude.blocks(t, run(t.Context(), strings.NewReader(""), "claude"), "claude-code, codex")
	t.Setenv("APPROVEBOT_AGENT_TOKEN", "")
	for _, m := range makers {
		m.blocks(t, m.send(t, fill(m.before, "ls", "List")), "APPROVEBOT_AGENT_TOKEN")
	}
}

func TestTheWaitEndsBeforeTheAgentsOwnTimeout(t *testing.T) {
	for name, timeout := range map[string]time.Duration{"claude-code": time.Minute, "codex": 10 * time.Minute, "copilot": 30 * time.Second, "gemini": time.Minute} {
		if a, _ := agentNamed(name); a.defaultWait+grace >= timeout {
			t.Errorf("%s waits %s", name, a.defaultWait)
		}
	}
}

func TestTheCheckoutDecidesWhatAPathOrAPushMeans(t *testing.T) {
	w, claude := start(t, 3), makers[0]
	ask := func(command string) result { return claude.send(t, fill(claude.before, command, ""), "--wait", "0") }
	root, _ := os.Getwd()
	claude.permits(t, ask("git push --force origin HEAD"))
	shell(t, "mkdir web && git symbolic-ref HEAD refs/heads/main")
	claude.blocks(t, ask("git push"), "protected branch")
	t.Chdir("web")
	claude.permits(t, ask("rm -rf "+root+"/dist ../node_modules"))
	claude.blocks(t, ask("rm -rf ../../dist"), "recursively")

	edit := strings.NewReplacer(`"Bash"`, `"Write"`, "ARGS", `{"file_path":`+quoted(root+"/web/app.js")+`,"content":""}`).Replace(claude.before)
	claude.permits(t, claude.send(t, fill(edit, "", "")))
	if rows, _ := json.Marshal(w.Audit(store.AuditFilter{})); !strings.Contains(string(rows), `"files":["web/app.js"]`) {
		t.Errorf("rules did not see the path from the checkout's root: %s", rows)
	}
}

func TestEachAgentsNameForAnMCPToolIsUnderstood(t *testing.T) {
	start(t, 6)
	const review = `{"owner":"acme","repo":"shop","pullNumber":1,"method":"create","event":"APPROVE"}`
	for i, event := range []string{
		`{"hook_event_name":"PreToolUse","tool_name":"mcp__github__pull_request_review_write","tool_input":` + review + `}`,
		`{"hook_event_name":"PreToolUse","tool_name":"mcp__gh__pull_request_review_write","tool_input":` + review + `}`,
		`{"toolName":"github-mcp-server-pull_request_review_write","toolArgs":` + review + `}`,
		`{"hook_event_name":"BeforeTool","tool_name":"mcp_hub_x","mcp_context":{"server_name":"hub","tool_name":"pull_request_review_write"},"tool_input":` + review + `}`,
	} {
		makers[i].blocks(t, makers[i].send(t, event), "reason=answers_desk")
	}
}

// BenchmarkPermitted times a call that level 3 permits, from the start of the built program to its end.
func BenchmarkPermitted(b *testing.B) {
	program := filepath.Join(b.TempDir(), "approvebot")
	shell(b, "go build -o "+program+" ../../../cmd/approvebot")
	start(b, 3)
	event := fill(makers[0].before, "npm run build && npm test", "Build and test")
	var times []time.Duration
	var cpu time.Duration
	for b.Loop() {
		hook := exec.Command(program, "hook", "claude-code")
		hook.Stdin = strings.NewReader(event)
		began := time.Now()
		if out, err := hook.CombinedOutput(); err != nil {
			b.Fatalf("%v: %s", err, out)
		}
		times = append(times, time.Since(began))
		cpu += hook.ProcessState.UserTime() + hook.ProcessState.SystemTime()
	}
	slices.Sort(times)
	b.ReportMetric(cpu.Seconds()*1000/float64(len(times)), "hook-cpu-ms")
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(times[len(times)*95/100].Seconds()*1000, "p95-ms")
}
