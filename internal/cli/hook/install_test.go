package hook

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func read(t *testing.T, file string) string {
	t.Helper()
	saved, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(saved)
}

func TestAnInstallIsDoneOnceAndWritesNoToken(t *testing.T) {
	project(t)
	t.Setenv("APPROVEBOT_AGENT_TOKEN", "abt_secret")
	shell(t, "mkdir web")
	t.Chdir("web")
	for i, a := range agents {
		file := "../" + a.settings
		printed := run(t.Context(), nil, "install", a.name, "--print", "--wait", "2m")
		if _, err := os.Stat(file); err == nil {
			t.Errorf("--print wrote %s", file)
		}
		run(t.Context(), nil, "install", a.name, "--wait", "2m")
		saved := read(t, file)
		if again := run(t.Context(), nil, "install", a.name); saved != printed.out || read(t, file) != saved || !strings.Contains(again.out, "already") {
			t.Errorf("%s: printed %+v, saved %s, then %+v", a.name, printed, saved, again)
		}
		timeout := map[string]string{"copilot": `"timeoutSec": 180`, "gemini": `"timeout": 180000`}[a.name]
		if strings.Contains(saved, "abt_") || !strings.Contains(saved, timeout) || timeout == "" && !strings.Contains(saved, `"timeout": 180`+"\n") {
			t.Errorf("%s has a token or the wrong timeout: %s", a.name, saved)
		}

		// The installed command blocks even where approvebot is missing.
		var settings struct{ Hooks map[string][]entry }
		if err := json.Unmarshal([]byte(saved), &settings); err != nil || len(settings.Hooks) != len(a.after)+1 {
			t.Fatalf("%v in %s", err, saved)
		}
		before := settings.Hooks[a.before][0]
		if len(before.Hooks) > 0 {
			before = before.Hooks[0]
		}
		var out, errs bytes.Buffer
		missing := exec.Command("sh", "-c", before.Command+before.Bash)
		missing.Env, missing.Stdout, missing.Stderr = []string{"PATH=" + t.TempDir()}, &out, &errs
		_ = missing.Run()
		makers[i].blocks(t, result{missing.ProcessState.ExitCode(), out.String(), strings.TrimSpace(errs.String())}, "approvebot")
	}
}

func TestAnInstallKeepsWhatIsThere(t *testing.T) {
	project(t)
	shell(t, "mkdir .claude")
	const file = ".claude/settings.json"
	start := "{\n\t\"z\": 12345678901234567890,\n\t\"hooks\": {\n\t\t\"PreToolUse\": [\n\t\t\t{\n\t\t\t\t\"command\": \"a && b > é\"\n\t\t\t}"
	end := "\n\t},\n\t\"a\": []\n}\n"
	if err := os.WriteFile(file, []byte("\ufeff"+start+"\n\t\t]"+end), 0o600); err != nil {
		t.Fatal(err)
	}
	run(t.Context(), nil, "install", "claude-code", "--repo", "acme/shop; x")
	if saved := read(t, file); !strings.HasPrefix(saved, start+",") || !strings.HasSuffix(saved, end) || !strings.Contains(saved, `--repo 'acme/shop; x' --wait`) {
		t.Errorf("it became %s", saved)
	}

	for saved, want := range map[string]string{
		"{\n// mine\n}": "line 2 is not plain JSON", "[]": "not a JSON object", `{"hooks":[]}`: `"hooks"`, `{"hooks":{"PreToolUse":{}}}`: "not a list",
	} {
		if err := os.WriteFile(file, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := run(t.Context(), nil, "install", "claude-code"); got.status != 1 || !strings.Contains(got.err, want) || read(t, file) != saved {
			t.Errorf("%s: got %+v", saved, got)
		}
	}
	if got := run(t.Context(), nil, "install", "codex", "--server", "https://me:password@desk.example"); got.status != 1 {
		t.Errorf("an address with a password was taken: %+v", got)
	}
}
