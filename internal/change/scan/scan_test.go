package scan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/git-pkgs/purl"

	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/change/diff"
	"github.com/approvebot/approvebot/internal/reason"
)

// change builds a pull request. The files are paths and patches in turn.
func change(files ...string) Input {
	var in Input
	for file := range slices.Chunk(files, 2) {
		in.Diff.Files = append(in.Diff.Files, diff.File{Path: file[0], Status: "modified", Patch: file[1]})
	}
	return in
}

func only(f diff.File) Input { return Input{Diff: diff.Diff{Files: []diff.File{f}}} }

func (in Input) bumping(ecosystem string) Input {
	in.Bump = &bump.Bump{Ecosystem: ecosystem}
	return in
}

func TestTheScanFindsWhatAPersonMustSee(t *testing.T) {
	const (
		workflow = ".github/workflows/ci.yml"
		lock     = "package-lock.json"
		uses     = "-  - uses: acme/act@v3\n+  - uses: acme/act@v4"
	)
	resolved := func(op, url string) string { return op + `  "resolved": "` + url + "\",\n" }
	for _, c := range []struct {
		name string
		in   Input
		want string
	}{
		{"ordinary bump", change("web/package.json", "-old\n+new", "web/"+lock, "-old\n+new").bumping("npm"), ""},
		{"secret", change("a.go", "@@ -7,2 +9,3 @@\n a\n-b\n+c\n+x := \""+token+"\""), "secret_found:11"},
		{"secret allowed by the diff", change("a.go", "+"+token+" // gitleaks:allow"), "secret_found:1"},
		{"secret taken out", change("a.go", "-"+token+"\n "+token), ""},
		{"secret by name", change("app.env", "+API_KEY="+noise(32)), "secret_found:1"},
		{"secret on the next line", change("app.yml", "+api_key:\n+  "+noise(32)), "secret_found:2"},
		{"private key", change("id", "+"+strings.ReplaceAll(privateKey, "\n", "\n+")), "secret_found:1"},
		{"key store", only(diff.File{Path: "a.p12", Status: "added"}), "secret_found:0 diff_incomplete:0"},
		{"secret in a lock file", change(lock, `+"x": "`+token+`"`), "secret_found:1"},
		{"secret in vendored code", change("node_modules/a/b.js", "+"+token), "secret_found:1"},
		{"password in a lock file", change(lock, resolved("-", "https://a.example/x")+resolved("+", "https://ci:"+noise(12)+"@a.example/x")), "secret_found:1"},
		{"checksums", change("go.sum", "+example.com/api-key v1.0.0 h1:"+noise(43)+"=", lock, `+"integrity": "sha512-a/EAAA`+noise(40)+`"`+"\n"+`+"auth-token": "`+noise(30)+`"`), ""},
		{"commit hash", change("a.yml", "+uses: sourcegraph/act@0a1b2c3d4e5f60718293a4b5c6d7e8f901234567"), ""},
		{"placeholder", change("a.yml", "+token: ${{ secrets.GITHUB_TOKEN }}"), ""},

		{"source in a bump", change("index.js", "+x").bumping("npm"), "unexpected_file:0"},
		{"another ecosystem", change("go.mod", "+x").bumping("npm"), "unexpected_file:0"},
		{"two ecosystems", change("go.mod", "+x", "package.json", "+x").bumping("gomod,npm"), ""},
		{"no ecosystem", change("go.mod", "+x").bumping(""), "unexpected_file:0"},
		{"source renamed to a manifest", only(diff.File{Path: "go.mod", PreviousPath: "main.go", Status: "renamed"}).bumping("gomod"), "unexpected_file:0"},
		{"submodule", change("lib", "-Subproject commit aa\n+Subproject commit bb").bumping("gitsubmodule"), ""},
		{"Kubernetes image", change("k8s/app.yaml", "-  image: a:1\n+  image: a:2").bumping("docker"), ""},

		{"workflow by a person", change(workflow, uses), "protected_path:0"},
		{"Actions bump", change(workflow, uses+" # v4.0.1\r").bumping(bump.Actions), ""},
		{"Actions bump to another action", change(workflow, "-  - uses: acme/act@v3\n+  - uses: other/act@v4").bumping(bump.Actions), "protected_path:0"},
		{"Actions bump with a command", change(workflow, uses+"\n+  - run: true").bumping(bump.Actions), "protected_path:0"},
		{"Actions bump with one more step", change(workflow, uses+"\n+  - uses: acme/act@v4").bumping(bump.Actions), "protected_path:0"},
		{"Actions bump that moves a step", change(workflow, strings.Replace(uses, "\n", "\n deploy:\n", 1)).bumping(bump.Actions), "protected_path:0"},
		{"workflow in an npm bump", change(workflow, uses).bumping("npm"), "unexpected_file:0 protected_path:0"},
		{"owners renamed away", only(diff.File{Path: "old", PreviousPath: "docs/CODEOWNERS", Status: "renamed"}), "protected_path:0"},

		{"bidirectional", change("a.go", "+a\n+b \u202e c"), "invisible_character:2"},
		{"zero width", change("a.go", "+ad\u200dmin"), "invisible_character:1"},
		{"run of selectors", change("a.go", "+é\ufe0f\ufe0f"), "invisible_character:1"},
		{"in a name", change("a\u200b.go", "+a"), "invisible_character:0"},
		{"ordinary text", change("a.md", "+\ufeffé\t❤\ufe0f\u200d🔥 1\ufe0f\u20e3 می\u200cروم\r"), ""},

		{"install script", change("package.json", `+  "postinstall": "node x.js",`), "install_script:1"},
		{"altered script", change("package.json", `-  "install": "a"`+"\n"+`+  "install": "b"`), "install_script:1"},
		{"script gains a comma", change("package.json", `-  "install": "a"`+"\n"+`+  "install": "a",`), ""},
		{"package named install", change("package.json", `+  "install": "^0.13.0"`), ""},

		{"same host", change(lock, resolved("-", "https://a.example/1")+resolved("+", "https://a.example/2")), ""},
		{"default registry", change(lock, resolved("+", *purl.TypeInfo("npm").DefaultRegistry+"/a")), ""},
		{"new host", change(lock, resolved("-", "https://a.example/1")+resolved("+", "https://b.example/2")), "new_download_host:1"},
		{"known host as a user name", change(lock, resolved("-", "https://a.example/1")+resolved("+", "https://a.example@b.example/2")), "new_download_host:1"},
		{"without TLS", change(lock, resolved("-", "https://a.example/1")+resolved("+", "http://a.example/2")), "new_download_host:1"},
		{"escaped address", change(lock, resolved("+", `https:\/\/b.example\/2`)), "new_download_host:1"},
		{"another account", change(lock, resolved("-", "git+ssh://git@github.com/acme/a")+resolved("+", "github:other/a")), "new_download_host:1"},
		{"funding link", change(lock, `+  "url": "https://b.example/donate"`), ""},
		{"funding link vouches for nothing", change(lock, `   "url": "https://b.example/donate"`+"\n"+resolved("+", "https://b.example/a")), "new_download_host:2"},
		{"checksum like an address", change("go.sum", "+example.com/a v1.0.0 h1://"+noise(41)+"="), ""},
		{"gem source", change("Gemfile.lock", "+  remote: https://b.example/"), "new_download_host:1"},
		{"crate source", change("Cargo.lock", `+source = "git+https://b.example/a"`), "new_download_host:1"},
		{"provider source", change(".terraform.lock.hcl", `-provider "a.example/acme/x" {`+"\n"+`+provider "b.example/acme/x" {`), "new_download_host:1"},

		{"truncated", Input{Diff: diff.Diff{Truncated: true}}, "diff_incomplete:0"},
		{"no patch", only(diff.File{Path: lock, Status: "modified", Additions: 9000}), "diff_incomplete:0"},
		{"cut patch", only(diff.File{Path: "a", Patch: "+a", Additions: 2}), "diff_incomplete:0"},
		{"too much to search", change("a.js", "+"+strings.Repeat("key=1;", searchBudget/5)), "diff_incomplete:0"},
	} {
		var got []string
		for _, f := range Pull(c.in).Findings {
			got = append(got, fmt.Sprintf("%s:%d", f.Code, f.Line))
			if f.Deny != (f.Code == reason.SecretFound) || strings.Contains(f.Message, noise(12)) {
				t.Errorf("%s: %+v", c.name, f)
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestALateSecretLeadsABoundedList(t *testing.T) {
	findings := Pull(change("a", strings.Repeat("+\u202e\n", 500), "z", "+"+token)).Findings
	if len(findings) != maxPerCode+1 || !findings[0].Deny || !strings.Contains(findings[1].Message, "490 more") {
		t.Errorf("got %+v", findings)
	}
}

func TestABrokenScannerIsNeverGreen(t *testing.T) {
	working := rules
	t.Cleanup(func() { rules = working })
	rules = func() *ruleSet { panic(token) }
	for _, f := range slices.Concat(Pull(change("a", "+a")).Findings[:1], Secrets("a")[:1]) {
		if f.Code != reason.ScannerFailed || strings.Contains(f.Message, token) {
			t.Errorf("got %+v", f)
		}
	}
	if got := Redact("a"); got != redacted {
		t.Errorf("got %q", got)
	}
}

func TestAProtectedPathIsKnownInAnySpelling(t *testing.T) {
	extra := []string{"/deploy/", "**/*.sql"}
	for path, want := range map[string]bool{
		".github/workflows/ci.yml": true, ".GitHub/CODEOWNERS": true, "a/b/OWNERS": true, "./.github/approvebot.yaml": true,
		"deploy/a/b": true, "db/1.SQL": true, "a/../.github/workflows/x": true,
		"deployment.go": false, "owners.go": false, "docs/workflows/a.md": false,
	} {
		if got := Protected(path, extra); got != want {
			t.Errorf("%s: got %v", path, got)
		}
	}
	if !Protected("a", []string{"["}) {
		t.Error("a malformed glob must not leave paths open")
	}
}
