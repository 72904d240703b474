package scan

import (
	"math/rand/v2"
	"strings"
	"testing"
)

// noise is the same random letters and digits on every run.
func noise(n int) string {
	const alphabet = "BCDFGHJKLMNPQRSTVWXZbcdfghjklmnpqrstvwxz0123456789"
	random := rand.New(rand.NewPCG(3, 4))
	text := make([]byte, n)
	for i := range text {
		text[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(text)
}

var (
	token      = "ghp" + "_" + noise(36)
	privateKey = "-----BEGIN RSA PRIVATE" + " KEY-----\n" + noise(64) + "\n" + noise(64) + "\n-----END RSA PRIVATE" + " KEY-----"
)

func TestEveryRuleCompilesAndCanBeReached(t *testing.T) {
	set := rules()
	if len(set.Rules) < 200 {
		t.Fatalf("only %d rules", len(set.Rules))
	}
	for _, r := range set.Rules {
		patterns := []pattern{r.Regex, r.Path}
		for _, a := range append(r.Allowlists, set.Allowlist) {
			patterns = append(append(patterns, a.Paths...), a.Regexes...)
		}
		for _, p := range patterns {
			if p.source != "" {
				p.compiled()
			}
		}
		if r.Regex.source != "" && len(r.Keywords) == 0 {
			t.Errorf("%s has no keyword", r.ID)
		}
		for _, word := range r.Keywords {
			if len(set.candidates("x "+strings.ToUpper(word)+"=", false)[r]) == 0 {
				t.Errorf("%q does not wake %s", word, r.ID)
			}
		}
	}
}

func TestSecrets(t *testing.T) {
	found := Secrets("ls\nexport T=" + token)
	if len(found) != 1 || !found[0].Deny || found[0].Line != 2 || !strings.Contains(found[0].Message, "github-pat") {
		t.Errorf("got %+v", found)
	}
	if found := Secrets("go test ./api/..."); len(found) != 0 {
		t.Errorf("got %+v", found)
	}
}

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		"Bump auth-token from 1.0.0 to 1.0.1":               "",
		"Support bearer tokens in the authorization server": "",
		"https://example.com:8080/a@b":                      "",
		"a " + token + " b " + token:                        "a [redacted] b [redacted]",
		"ghs" + "_aaaaaaaaaaaa":                             "[redacted]",
		"id AKIA" + "QZ3XJ7WNR2PLK5TD":                      "id [redacted]",
		"a\n" + privateKey + "\nb":                          "a\n[redacted]\nb",
		"a " + privateKey[:70]:                              "a [redacted]",
		"postgres://app:p@ss@db/x":                          "postgres://app:[redacted]@db/x",
		`curl -H "Authorization: Basic abc" x`:              `curl -H "Authorization: Basic [redacted]" x`,
		`{"authorization":"abc"}`:                           `{"authorization":"[redacted]"}`,
		"send Bearer abc123 now":                            "send Bearer [redacted] now",
		"API_KEY=" + noise(32) + " make":                    "API_KEY=[redacted] make",
	} {
		if want == "" {
			want = text
		}
		if got := Redact(text); got != want || Redact(got) != got {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func BenchmarkLoadRules(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		loadRules()
	}
}

func BenchmarkRedactTitle(b *testing.B) {
	Redact("")
	for b.Loop() {
		Redact("chore(deps): bump github.com/acme/api from 1.4.0 to 1.4.1")
	}
}

func BenchmarkPullLockFile(b *testing.B) {
	entry := "+    \"node_modules/a\": {\n+      \"version\": \"1.0.0\",\n+      \"resolved\": \"https://packages.example.com/a/-/a-1.0.0.tgz\",\n+      \"integrity\": \"sha512-" + noise(86) + "==\"\n+    },\n"
	in := change("package-lock.json", strings.Repeat(entry, 1<<20/len(entry))).bumping("npm")
	b.SetBytes(1 << 20)
	for b.Loop() {
		Pull(in)
	}
}
