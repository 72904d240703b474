package ghfront

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWhatACommandLineAsksFor(t *testing.T) {
	for want, lines := range map[action]string{
		compact: `pr view | pr ls | issue ls | pr checks 1 --required | run view 1 -v | -R o/r pr view | pr --repo o/r view | --repo=o/r pr list
			| -Ro/r issue view 1 | pr list -l --json | pr list --search --web | pr list -S-w | pr list -lweb | pr list -dl -w | pr list -Atq
			| pr view -- --json | pr view --web=false | pr view -c=false | pr view --full=false | pr checks --watch=false
			| pr checks -R --watch | issue list -m --full | issue list --type --fields | run view -j -w | run view -a2 1 | pr list -c`,
		passThrough: `pr view --full | --full pr list | pr --full checks | pr view --json a | pr view --json | pr view --json=a | pr view -q. | pr list -dq .
			| pr list -dw | issue view 1 -c | pr view -cw | pr view --comments=true | issue list -t x | issue list --template=x | pr list --jq .
			| run view --log | run view --log-failed | run view -vw | pr checks -w | pr view --help | run watch -h | --version | pr list -l x --web`,
		refuseWait: `run watch | run watch 1 --full | --full run watch | pr checks --watch | pr checks --watch=true --json a | pr checks --full --watch
			| -R o/r run watch | run -i 3 watch | pr --watch=1 checks | pr checks --watch=false --watch | run watch --help=false | pr checks -i5 --watch -w`,
		askGate: `pr merge 1 | pr diff | --full pr merge | issue comment 1 --body --fields | api user --jq . | pr | co 1 | run list --json a | -R pr view
			| pr merge --body --help | pr --body --full view merge | --version x pr view --full | pr -b view merge | -- pr view | pr edit view`,
		showFields: `--fields | pr view --fields`,
		showHelp:   `| --help | -h | --full`,
	} {
		for line := range strings.SplitSeq(lines, "|") {
			if got := parse(strings.Fields(line)).action(); got != want {
				t.Errorf("%q: got action %d, want %d", line, got, want)
			}
		}
	}
	if got := parse([]string{"pr view", "--full"}).action(); got != askGate {
		t.Errorf("a verb in one word: got action %d", got)
	}
}

func TestOnlyOurOwnFlagsAreRemoved(t *testing.T) {
	t.Setenv(pathVariable, script(t, "real", `printf '<%s>' "$@"; echo warning >&2; exit 4`))
	got := front("-R", "o/r", "--full", "pr", "ls", "-S", "--full", "--label=a b", "", "--full", "--", "--full")
	if want := (outcome{"<-R><o/r><pr><ls><-S><--full><--label=a b><><--><--full>", "warning\n", 4}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestFlattening(t *testing.T) {
	t.Setenv(pathVariable, script(t, "real", `printf %s "$ANSWER"`))
	for answer, want := range map[string]string{
		`{"author":{"login":"app/renovate","is_bot":true}}`:                `"author":"renovate[bot]"`,
		`{"author":{"login":"renovate[bot]","is_bot":true}}`:               `"author":"renovate[bot]"`,
		`{"author":{"login":"dependabot","is_bot":false}}`:                 `"author":"dependabot"`,
		`{"author":{"login":"app/","is_bot":true}}`:                        `"author":"ghost"`,
		`{"author":null,"labels":null}`:                                    `"author":"ghost","labels":[]`,
		`{"statusCheckRollup":null}`:                                       `"statusCheckRollup":[]`,
		`{"statusCheckRollup":[{"context":"ci","state":"EXPECTED"}]}`:      `[{"name":"ci","status":"EXPECTED","conclusion":""}]`,
		`{"title":"<a> & é \u001b[2J \u009b \u202e \u007f","body":"a\nb"}`: `"<a> & é \u001b[2J \u009b \u202e \u007f"`,
	} {
		t.Setenv("ANSWER", answer)
		typed("pr view").has(t, 0, want)
	}
	t.Setenv("ANSWER", "title:\tNot JSON")
	typed("pr view").has(t, 1, "--full", "reason=gh_unreadable")
}

func TestTheVariableDoesWhatFullDoes(t *testing.T) {
	t.Setenv(pathVariable, script(t, "real", `printf '{"title":"%s"}' "$*"`))
	t.Setenv(fullVariable, "1")
	typed("pr view 1").has(t, 0, `{"title":"pr view 1"}`)
	typed("pr view 1 --full=false").has(t, 0, `"labels"`)
	typed("run watch 1").has(t, 77, "reason=blocking_wait")
	t.Setenv(fullVariable, "0")
	typed("pr view 1").has(t, 0, `"labels"`)
}

func TestNewerFieldsArePrintedOnlyWhereGhHasThem(t *testing.T) {
	t.Setenv(pathVariable, script(t, "new", `echo '{"stateReason":"NOT_PLANNED","milestone":{"title":"v2"},"attempt":2,"name":"CI"}'`))
	typed("issue view 1").has(t, 0, `"stateReason":"NOT_PLANNED","milestone":"v2","createdAt"`)
	typed("run view 1").has(t, 0, `"name":"CI","attempt":2`)

	t.Setenv(pathVariable, script(t, "old", `case "$*" in *stateReason*) echo 'Unknown JSON field: "stateReason"' >&2; exit 1;; esac; echo '{"milestone":null}'`))
	got := typed("issue view 1")
	if got.has(t, 0, `"milestone":""`); got.stderr != "" || strings.Contains(got.stdout, "stateReason") {
		t.Errorf("got %+v", got)
	}
}

func TestRequiredChecksThatCannotBeReadAreNotPrintedAsNone(t *testing.T) {
	t.Setenv(pathVariable, script(t, "real", `[ "$2" = checks ] && echo "HTTP 502" >&2 && exit 1; echo '{"statusCheckRollup":[{"name":"test"}]}'`))
	if got, want := typed("pr checks --required"), (outcome{"", "HTTP 502\n", 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestWaitsAreRefusedWithoutGhOrAServer(t *testing.T) {
	t.Setenv(pathVariable, filepath.Join(t.TempDir(), "absent"))
	for line, instead := range map[string]string{"pr checks 1 --watch --full": "approvebot gh pr checks", "run watch 1": "approvebot gh run view"} {
		got := typed(line)
		if got.has(t, 77, instead, "reason=blocking_wait\n"); got.stdout != "" || strings.Count(got.stderr, "\n") != 1 {
			t.Errorf("%s: not one line on stderr: %+v", line, got)
		}
	}
	typed("pr view").has(t, 127, "absent", "reason=gh_missing")
}

// TestMain lets a wrapper script start this binary as approvebot.
func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != "gh" {
		os.Exit(m.Run())
	}
	got := front(os.Args[2:]...)
	_, _ = os.Stdout.WriteString(got.stdout)
	_, _ = os.Stderr.WriteString(got.stderr)
	os.Exit(got.status)
}

func TestAWrapperNamedGhDoesNotLoop(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("SELF", self)
	t.Setenv(pathVariable, "")
	genuine := script(t, "gh", "echo real")
	t.Setenv("PATH", filepath.Dir(script(t, "gh", `exec approvebot gh "$@"`))+":"+filepath.Dir(genuine))
	typed("pr view --full").has(t, 0, "real")

	t.Setenv("PATH", filepath.Dir(script(t, "gh", `exec "$SELF" gh "$@"`)))
	for _, line := range []string{"pr view", "pr checks", "--version"} {
		typed(line).has(t, 126, pathVariable, "reason=gh_loop")
	}
	t.Setenv(pathVariable, genuine)
	typed("pr view --full").has(t, 0, "real")
}

func TestTheDocsHoldTheFieldSets(t *testing.T) {
	page, err := os.ReadFile("../../../docs/gh.md")
	if err != nil {
		t.Fatal(err)
	}
	table := typed("--fields").stdout
	if strings.Count(table, "\n") != 6 || !strings.Contains(string(page), table) {
		t.Errorf("docs/gh.md lacks:\n%s", table)
	}
}
