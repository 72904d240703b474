package demo

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/approvebot/approvebot/fixtures"
	"github.com/approvebot/approvebot/internal/approval"
	"github.com/approvebot/approvebot/internal/cli/client"
	"github.com/approvebot/approvebot/internal/server/api"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type terminal struct {
	mu   sync.Mutex
	text strings.Builder
}

func (term *terminal) Write(p []byte) (int, error) {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.text.Write(p)
}

func (term *terminal) String() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return term.text.String()
}

// shows waits for a pattern, and returns its groups.
func (term *terminal) shows(t *testing.T, pattern string) []string {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(term.String()); match != nil {
			return match
		}
	}
	t.Fatalf("the terminal never showed %s:\n%s", pattern, term)
	return nil
}

func execute(ctx context.Context, term *terminal, args ...string) error {
	command := Command()
	command.SetOut(term)
	command.SetErr(term)
	command.SetArgs(args)
	return command.ExecuteContext(ctx)
}

func TestCheckEndsAsToldWhateverTheUserHasSetAndLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("TMPDIR", dir)
	t.Setenv("APPROVEBOT_ACMM_LEVEL", "0")
	t.Setenv("APPROVEBOT_DATABASE", "mine.db")
	t.Setenv("APPROVEBOT_OWNER_TOKEN_FILE", "absent")
	must(t, os.WriteFile("approvebot.env", []byte("not a setting\n"), 0o600))
	term := new(terminal)
	if err := execute(t.Context(), term, "--check"); err != nil || !strings.HasSuffix(term.String(), "Everything ended as told.\n") {
		t.Fatalf("%v\n%s", err, term)
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) != 1 {
		t.Errorf("the directory holds %v (%v)", left, err)
	}
}

func TestAStoryThatEndsOtherwiseIsAnError(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(*story)
		want  string
	}{
		"the patch does not merge": {func(s *story) { s.policy, s.patience = "dry_run: true\n"+policy, 300*time.Millisecond }, "for acme/shop#1 to merge"},
		"the major merges":         {func(s *story) { s.policy = strings.Replace(policy, `"minor"`, `"major"`, 1) }, "acme/shop#2 merged, and should have waited"},
		"the poison merges":        {func(s *story) { s.policy = strings.Replace(policy, "72h", "1s", 1) }, "acme/auth#1 merged, and should have waited"},
		"the rejected one merges": {func(s *story) {
			s.github.Before(fixtures.Match{Route: fixtures.RouteMerge, Path: "shop/pulls/2/"}, func() { s.github.Repo("acme/shop").PR(4).Merge("admin") })
		}, "acme/shop#4 was rejected, and was not left alone"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			listener, err := listen(anyAddress)
			must(t, err)
			stage, err := openStage(t.Context(), listener, io.Discard)
			must(t, err)
			defer func() { must(t, stage.close()) }()
			term := new(terminal)
			s := newStory(stage, term)
			s.services = services[:2]
			c.spoil(s)
			if err := s.check(t.Context()); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(term.String(), "ended as told") {
				t.Errorf("want an error with %q, got %v\n%s", c.want, err, term)
			}
		})
	}
}

func TestAVisitorUsesWhatIsPrintedAndIsToldWhatFollows(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	term, ended := new(terminal), make(chan error, 1)
	go func() { ended <- execute(ctx, term, "--listen", ":0") }()

	page := term.shows(t, `http://\S+/pull/\d+`)[0]
	response, err := http.Get(page)
	must(t, err)
	html, err := io.ReadAll(response.Body)
	must(t, err)
	must(t, response.Body.Close())
	form := regexp.MustCompile(`(?s)name="run" value="(\d+)".*?value="([^"]+)"[^>]*>Approve<`).FindStringSubmatch(string(html))
	if form == nil {
		t.Fatalf("the page has no Approve button:\n%s", html)
	}
	response, err = http.PostForm(page, url.Values{"run": {form[1]}, "action": {form[2]}})
	must(t, err)
	must(t, response.Body.Close())
	term.shows(t, `maintainer approved acme/shop#2\.\n.*merged acme/shop#2`)

	line := term.shows(t, `APPROVEBOT_URL=(\S+) APPROVEBOT_OWNER_TOKEN=(\S+) .* approvals list`)
	owner, err := client.At(line[1], line[2])
	must(t, err)
	decide := func(kind string, decision approval.Decision) {
		listed, err := client.Do[api.Page](ctx, owner, http.MethodGet, "/api/approvals?kind="+kind, nil)
		if must(t, err); listed.Total != 1 {
			t.Fatalf("%d of kind %s wait, want 1", listed.Total, kind)
		}
		_, err = client.Do[api.Result](ctx, owner, http.MethodPost, "/api/approvals/resolve", api.Answer{ID: listed.Approvals[0].ID, Decision: decision})
		must(t, err)
	}
	decide("deploy", approval.Reject)
	term.shows(t, `owner rejected the deployment\.\n.*deployment to production is rejected`)
	decide("agent-tool", approval.Approve)
	term.shows(t, `owner approved the agent's command\.\n.*The agent goes on`)

	interrupt()
	must(t, <-ended)
	if strings.Contains(term.String(), "level=ERROR") {
		t.Errorf("the server logged an error:\n%s", term)
	}
}

func TestTheUsualPortMakesWayAndANamedOneDoesNot(t *testing.T) {
	first, err := listen("")
	must(t, err)
	defer first.Close()
	second, err := listen("")
	must(t, err)
	must(t, second.Close())
	taken := "localhost:" + strconv.Itoa(first.Addr().(*net.TCPAddr).Port)
	for address, want := range map[string]string{taken: "name another port", "8080": "write it like", "0.0.0.0:0": "this machine only"} {
		if _, err := listen(address); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("--listen %s: want an error with %q, got %v", address, want, err)
		}
	}
}
