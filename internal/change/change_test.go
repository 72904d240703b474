package change_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/git-pkgs/purl"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/change"
	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/change/deps"
	"github.com/approvebot/approvebot/internal/change/diff"
	"github.com/approvebot/approvebot/internal/change/scan"
)

// pull is a pull request, with each file's text before and after.
type pull struct {
	// message is the bot's, and empty for a person's pull request.
	message, branch string
	files           files
	settings        scan.Settings
}

type files map[string][2]string

// result is a reading with its scan.
type result struct {
	change.Reading
	desk.Scan
}

// complete reads and scans a change, with the function to give each file.
func complete(in change.Input, supply func(change.Need) deps.Edit) (r result) {
	for {
		var needs []change.Need
		if r.Reading, needs = change.Read(in); len(needs) == 0 {
			r.Scan, _ = change.Scan(in, r.Bump)
			return r
		}
		for _, need := range needs {
			in.Files[need.File.Path] = supply(need)
		}
	}
}

func (p pull) read() result {
	in := change.Input{Settings: p.settings, Files: map[string]deps.Edit{}}
	if p.message != "" {
		in.Bot = &bump.Input{Bot: "renovate[bot]", Messages: []string{p.message}, Branch: p.branch}
	}
	for path, text := range p.files {
		if text[0] != text[1] {
			f := diff.File{Path: path, Status: "modified", Binary: strings.Contains(text[1], "\x00")}
			in.Diff.Files = append(in.Diff.Files, f.WithContents([]byte(text[0]), []byte(text[1])))
		}
	}
	slices.SortFunc(in.Diff.Files, func(a, b diff.File) int { return strings.Compare(a.Path, b.Path) })
	return complete(in, func(need change.Need) deps.Edit {
		text := p.files[need.File.Path]
		return deps.Edit{Before: need.Format.Read([]byte(text[0])), After: need.Format.Read([]byte(text[1]))}
	})
}

// outcome is the update type and the codes of the findings.
func (p pull) outcome() string {
	reading := p.read()
	words := []string{reading.Bump.UpdateType}
	for _, f := range reading.Findings {
		words = append(words, string(f.Code))
	}
	return strings.Join(words, " ")
}

// edit expands each «before|after» in a text.
func edit(text string) (sides [2]string) {
	for part := range strings.SplitSeq(text, "«") {
		choice, rest, found := strings.Cut(part, "»")
		before, after, _ := strings.Cut(choice, "|")
		if !found {
			before, after = part, part
		}
		sides[0], sides[1] = sides[0]+before+rest, sides[1]+after+rest
	}
	return sides
}

const rollup = "Bump rollup from 4.1.0 to 4.1.1"

func pnpm(format, rollup, tailwind string) [2]string {
	return edit(fmt.Sprintf(`lockfileVersion: '%s'
importers:
  .:
    devDependencies:
      rollup: {specifier: ^4, version: %s}
      tailwindcss: {specifier: '>=3', version: %s}
packages:
  rollup@%[2]s:
    resolution: {integrity: a}
  tailwindcss@%[3]s:
    resolution: {integrity: b}
snapshots: {}
`, format, rollup, tailwind))
}

// npm writes a lock file in which the project uses rollup, which moves by a patch.
func npm(others string) [2]string {
	return edit(`{"lockfileVersion": 3, "packages": {` + "\n" + `"": {"dependencies": {"rollup": "^4"}},` + "\n" + others + "\n" + `"node_modules/rollup": {"version": "4.1.«0|1»"}}}` + "\n")
}

func TestABumpIsWhatItsFilesShow(t *testing.T) {
	crate := func(name, version string) string {
		return fmt.Sprintf("[[package]]\nname = %q\nversion = \"%s\"\nsource = \"registry+https://example.com\"\n", name, version)
	}
	yarn := func(other string) [2]string {
		return edit("# yarn lockfile v1\nrollup@^4:\n  version \"4.1.«0|1»\"\n" + other + "@*:\n  version \"«3|4».0.0\"\n")
	}
	manifest := edit(`{"dependencies": {"rollup": "^4", "tailwindcss": ">=3"}}`)
	goMod := func(lines string) files {
		return files{"go.mod": edit("module m\n" + lines + "\nrequire example.com/a v1.0.«0|1»\n")}
	}
	const goBump, script = "Bump example.com/a from 1.0.0 to 1.0.1", `{"version": "1.0.0", "hasInstallScript": true},`
	for name, c := range map[string]struct {
		message string
		files   files
		want    string
	}{
		"only the named one moves":    {rollup, files{"pnpm-lock.yaml": pnpm("9.0", "4.1.«0|1»", "3.4.17")}, "patch"},
		"a direct major comes along":  {rollup, files{"pnpm-lock.yaml": pnpm("9.0", "4.1.«0|1»", "«3.4.17|4.1.5»")}, "major"},
		"another moves in its place":  {rollup, files{"pnpm-lock.yaml": pnpm("9.0", "4.1.0", "3.4.«17|18»")}, "unknown"},
		"the format is lowered":       {rollup, files{"pnpm-lock.yaml": pnpm("«9|6».0", "4.1.«0|1»", "3.4.17")}, "unknown"},
		"a transitive major":          {rollup, files{"package-lock.json": npm(`"node_modules/b": {"version": "«1|2».0.0"},`)}, "patch"},
		"direct by the manifest":      {rollup, files{"yarn.lock": yarn("tailwindcss"), "package.json": manifest}, "major"},
		"transitive by the manifest":  {rollup, files{"yarn.lock": yarn("b"), "package.json": manifest}, "patch"},
		"the manifest is broken":      {rollup, files{"yarn.lock": yarn("b"), "package.json": edit("{")}, "major"},
		"a group without a list":      {"Update all non-major", files{"pnpm-lock.yaml": pnpm("9.0", "4.1.«0|1»", "3.«4|5».0")}, "minor"},
		"a refresh after an emoji":    {"⬆️ Lock file maintenance", files{"pnpm-lock.yaml": pnpm("9.0", "4.1.«0|1»", "3.4.17")}, "lockfile"},
		"a refresh by another name":   {"Update lock files", files{"pnpm-lock.yaml": pnpm("9.0", "4.1.«0|1»", "3.4.17")}, "unknown"},
		"a newer Go":                  {goBump, goMod("go 1.«21|22»"), "major"},
		"a toolchain is added":        {goBump, goMod("go 1.22«|\ntoolchain go1.22.3»"), "major"},
		"Go is only spelled out":      {goBump, goMod("go 1.22«|.0»"), "patch"},
		"Go is what the bot names":    {"Update go toolchain directive to v1.22.4", files{"go.mod": edit("toolchain go1.22.«3|4»\n")}, "patch"},
		"a second copy with a script": {rollup, files{"package-lock.json": npm(`"node_modules/esbuild": ` + script + "«|\n" + `"node_modules/b/node_modules/esbuild": ` + script + "»")}, "patch"},
		"a new package with a script": {rollup, files{"package-lock.json": npm(`«|"node_modules/b": ` + script + "»")}, "patch install_script"},
		"a broken lock file":          {rollup, files{"package-lock.json": {npm("")[0], npm("")[1][:60]}}, "patch lockfile_unreadable"},
		"one that was broken":         {rollup, files{"package-lock.json": {"garbage", npm("")[1]}}, "patch lockfile_unreadable"},
		"one that is cut at a line":   {goBump, files{"Gemfile.lock": edit("GEM\n  specs:\n«\nDEPENDENCIES\n|»")}, "patch lockfile_unreadable"},
		"two package managers": {rollup, files{"pnpm-lock.yaml": pnpm("9.0", "4.1.«0|1»", "3.4.17"),
			"docs/bun.lock": edit(`{"lockfileVersion": 1, "packages": {"rollup": ["rollup@4.1.«0|1»"]}}`)}, "patch"},
		"a direct crate goes back": {"Bump a from 1.0.0 to 1.1.0", files{"Cargo.lock": edit(
			"version = 4\n[[package]]\nname = \"app\"\ndependencies = [\"a\", \"b\"]\n" + crate("a", "1.«0|1».0") + crate("b", "1.0.«3|0»"))}, "unknown"},
		"a property that is not named": {"Bump s:a from 1.0.0 to 1.0.1", files{"pom.xml": edit("<a.version>1.0.«0|1»</a.version>\n<b.version>«2|3».0</b.version>\n")}, "major"},
	} {
		if got := (pull{message: c.message, files: c.files}).outcome(); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAMoveThatTheBotLeavesOutIsAnUpdateButNoPartOfTheKey(t *testing.T) {
	alone := pull{message: rollup, files: files{"pnpm-lock.yaml": pnpm("9.0", "4.1.«0|1»", "3.4.17")}}.read()
	mixed := pull{message: rollup, files: files{"pnpm-lock.yaml": pnpm("9.0", "4.1.«0|1»", "«3.4.17|4.1.5»")}}.read()
	want := []desk.Update{
		{Ecosystem: "npm", Name: "rollup", From: "4.1.0", To: "4.1.1", UpdateType: "patch", Direct: true, Development: true},
		{Ecosystem: "npm", Name: "tailwindcss", From: "3.4.17", To: "4.1.5", UpdateType: "major", Direct: true, Development: true},
	}
	if !slices.Equal(mixed.Updates, want) || mixed.Bump.Key() != alone.Bump.Key() {
		t.Errorf("got %+v", mixed.Updates)
	}
}

func TestARangeKeepsTheTargetThatStoredKeysHave(t *testing.T) {
	b := pull{message: "Bump a from 3.0.0 to 3.1.0", files: files{"pyproject.toml": edit("\"a>=3.«0|1».0,<4\",\n")}}.read().Bump
	if b.UpdateType != bump.Minor || b.Dependencies[0].To != ">=3.1.0,<4" {
		t.Errorf("got %+v", b)
	}
}

func TestALineThatOnlySwapsTheNamedVersionBelongsToTheBump(t *testing.T) {
	const workflow, held, heldWorkflow = ".github/workflows/ci.yml", "patch unexpected_file", "patch protected_path"
	sum := func(c string) string { return strings.Repeat(c, 64) }
	for _, c := range [][3]string{
		{".nvmrc", "v«1.2.3|1.2.4»\n", "patch"},
		{".pre-commit-config.yaml", "  rev: v«1.2.3|1.2.4»\n", "patch"},
		{".mise/config.toml", "tool = \"«1.2.3|1.2.4»\"\r\n", "patch"},
		{"Makefile", "URL = https://example.com/v«1.2.3|1.2.4»/tool_«1.2.3|1.2.4».tar.gz", "patch"},
		{"charts/app/values.yaml", "  tag: «1.2.3|1.2.4»-alpine@sha256:«" + sum("a") + "|" + sum("b") + "»\n", "patch"},
		{"app.yaml.j2", "tag: «1.2.3|1.2.4»\n", "patch"},
		{"README.md", "Use «1.2.3|1.2.4».\n", "patch"},
		{"gradle/wrapper/gradle-wrapper.properties", "distributionUrl=https\\://example.com/gradle-«1.2.3|1.2.4»-bin.zip\n", "patch"},
		{workflow, "with:\n  tool-version: '«1.2.3|1.2.4»'\n", "patch"},

		{".nvmrc", "«0.9.0|1.2.4»\n", "major"},
		{".nvmrc", "«1.3.0|1.2.4»\n", "unknown"},
		{"Makefile", "A = «1.2.3|1.2.4»\nB = «1.2.3|1.2.5»\n", held},
		{"Makefile", "A = «1.2.3|1.2.4»\n«|all: ; true\n»", held},
		{"Makefile", "A = «1.2.3|1.2.4;true»\n", held},
		{"Makefile", "A = «1.2.3|1.2.4-x»\n", held},
		{"Makefile", "A = «1.2.3|1.2.40»\n", held},
		{"Makefile", "A = «11.2.3|11.2.4»\n", held},
		{"Makefile", "A = «a|b».example/«1.2.3|1.2.4»\n", held},
		{"Makefile", "A = «$(B)|1.2.4»\n", held},
		{"Makefile", "«A = 1.2.3\n|»B = 1\n«|A = 1.2.4\n»", held},
		{".pre-commit-config.yaml", "  rev: v«1.2.3|1.2.4»\n  entry: «a|b»\n", held},
		{"version.go", "const v = \"«1.2.3|1.2.4»\"\n", held},
		{"main.go.tmpl", "const v = \"«1.2.3|1.2.4»\"\n", held},
		{"install.sh", "V=«1.2.3|1.2.4»\n", held},
		{workflow, "run: tool «1.2.3|1.2.4»\n", heldWorkflow},
		{".github/approvebot.yml", "# «1.2.3|1.2.4»\n", held + " protected_path"},
		{"deploy/values.yaml", "tag: «1.2.3|1.2.4»\n", held + " protected_path"},
	} {
		p := pull{message: "Bump tool from 1.2.3 to 1.2.4", files: files{c[0]: edit(c[1])}, settings: scan.Settings{VersionSwaps: true, ProtectedPaths: []string{"deploy"}}}
		if got := p.outcome(); !strings.HasSuffix(got, strings.TrimPrefix(c[2], "patch")) || c[2] == "patch" && got != "patch" {
			t.Errorf("%s %q: got %q, want %q", c[0], c[1], got, c[2])
		}
		if p.settings.VersionSwaps = false; len(p.read().Findings) == 0 {
			t.Errorf("%s %q passes without version_swaps", c[0], c[1])
		}
	}
}

func TestDependabotsOwnHookBumpNeedsNoSetting(t *testing.T) {
	p := pull{message: "Bump acme/hooks from v1.2.3 to 1.2.4", branch: "dependabot/pre_commit/acme/hooks-1.2.4", files: files{".pre-commit-config.yaml": edit("rev: v1.2.«3|4»\n")}}
	if got := p.outcome(); got != "patch" {
		t.Error(got)
	}
}

func TestBumpPathsPermitFilesButNoSecretOrProtectedPath(t *testing.T) {
	token := "ghp_" + "Zx8Kq2Lm9Vb4Nc7Rt1Yw6Hs3Jd5Fg0PaEuIo"
	for _, c := range [][3]string{
		{"vendor/a/a.go", "«a|b»", "patch"},
		{"vendor/a/a.jar", "\x00«a|b»", "patch"},
		{"vendor/a/a.go", "«|" + token + "»", "patch secret_found"},
		{"vendor/a/CODEOWNERS", "«a|b»", "patch unexpected_file protected_path"},
		{"vendor/ours/a.go", "«a|b»", "patch unexpected_file protected_path"},
		{"main.jar", "\x00«a|b»", "patch unexpected_file diff_incomplete"},
	} {
		p := pull{message: rollup, files: files{c[0]: edit(c[1])}, settings: scan.Settings{BumpPaths: []string{"vendor/**"}, ProtectedPaths: []string{"vendor/ours"}}}
		if got := p.outcome(); got != c[2] {
			t.Errorf("%s: got %q, want %q", c[0], got, c[2])
		}
	}
	if f := (pull{message: rollup, files: files{"src/main.go": edit("«a|b»")}}).read().Findings[0]; !strings.Contains(f.Message, "src/main.go") {
		t.Errorf("the finding does not name the file: %s", f.Message)
	}
}

func describe(in deps.Incoming) string {
	var lines []string
	for _, a := range in.Releases {
		line := a.String() + " " + a.Replaces
		for i, set := range []bool{a.Named, a.Direct, a.OtherHost, a.MovedToDefaultHost} {
			if set {
				line += " " + []string{"named", "direct", "private", "moved"}[i]
			}
		}
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	for _, u := range in.Unread {
		lines = append(lines, "unread "+u.Ecosystem+":"+u.Path)
	}
	return strings.Join(lines, ", ")
}

func TestAChangeBringsInWhatItsFilesDidNotHaveBefore(t *testing.T) {
	const named = "npm:rollup@4.1.1 4.1.0 named direct"
	public := *purl.TypeInfo("npm").DefaultRegistry
	poetry := func(source string) [2]string {
		return edit("[[package]]\nname = 'a'\nversion = '2.0'\n" + source + "\n[metadata]\ncontent-hash = '«a|b»'\n")
	}
	for _, c := range []struct {
		message string
		files   files
		want    string
	}{
		{rollup, files{"package-lock.json": npm(`«|"node_modules/b": {"version": "1.0.0"},»`)}, "npm:b@1.0.0, " + named},
		{rollup, files{"package-lock.json": npm(`"node_modules/«|a/node_modules/»b": {"version": "1.0.0"},`)}, named},
		{rollup, files{"package-lock.json": npm(`"node_modules/b": {"version": "1.0.«0|1»", "resolved": "https://example.com/b"},`)}, "npm:b@1.0.1 1.0.0 private, " + named},
		{rollup, files{"package-lock.json": npm(`"node_modules/b": {"version": "1.0.0", "resolved": "«https://example.com|` + public + `»/b"},`)}, "npm:b@1.0.0 1.0.0 moved, " + named},
		{"Update dependency rollup to ^4.0.9", files{"package-lock.json": npm(""), "package.json": edit(`"rollup": "^4.0.«0|9»",`)}, named},
		{rollup, files{"package-lock.json": {npm("")[0], "garbage"}}, named + ", unread npm:package-lock.json"},
		{rollup, files{"package-lock.json": {"garbage", "more garbage"}}, named + " private, unread npm:package-lock.json"},
		{rollup, files{"package-lock.json": edit(`{"lockfileVersion": 3, "packages": {"node_modules/rollup": {"version": "4.1.0"«|, "dev": true»}}}`)}, named},
		{"Bump python from 3.12.7-slim to 3.12.8-slim", files{"Dockerfile": edit("FROM python:3.12.«7|8»-slim\n")}, "docker:python@3.12.8-slim 3.12.7-slim named direct"},
		{"Update dependency tool to v1.2.4", files{"Makefile": edit("V = 1.2.«3|4»\n")}, ":tool@1.2.4 1.2.3 named direct"},

		{"", files{"package-lock.json": npm("")}, "npm:rollup@4.1.1 4.1.0 direct"},
		{"", files{"package.json": edit(`{"dependencies":{«|"a":"^1.2"»}}`)}, "npm:a@1.2.0 direct"},
		{"", files{"requirements/dev.txt": edit("«|My_Lib[x]==2.0 \\\n»")}, "pip:my-lib@2.0 direct"},
		{"", files{"go.mod": edit("module m\nrequire (\n«|\texample.com/a v1.0.0 // indirect\n»)\n")}, "gomod:example.com/a@v1.0.0"},
		{"", files{"pom.xml": edit("<project><properties><v>1.«0|1»</v></properties><dependencies><dependency><groupId>s</groupId><artifactId>a</artifactId><version>${v}</version></dependency></dependencies></project>")}, "maven:s:a@1.1 1.0 direct"},
		{"", files{".github/workflows/ci.yml": edit("- uses: acme/act@v«3|4»\n")}, "github-actions:acme/act@v4 v3 direct"},
		{"", files{"poetry.lock": poetry(""), "docs/requirements.txt": edit("a==1.«0|5»\n")}, "pip:a@1.5 1.0 direct"},
		{"", files{"poetry.lock": poetry(""), "docs/requirements.txt": edit("a>=1.«0|5»\n")}, ""},
		{"", files{"api/poetry.lock": poetry("source = {url = 'https://example.com'}"), "docs/requirements.txt": edit("a==1.«0|5»\n")}, "pip:a@1.5 1.0 direct private"},
		{"", files{"go.sum": edit("example.com/a v1.0.«0|1» h1:a=«\n|»")}, "gomod:example.com/a@v1.0.1 v1.0.0, unread gomod:go.sum"},
		{"", files{"deno.lock": edit("«a|b»")}, "unread deno:deno.lock"},
		{"", files{"main.go": edit("«a|b»")}, ""},
	} {
		if got := describe(pull{message: c.message, files: c.files, settings: scan.Settings{VersionSwaps: true}}.read().Incoming); got != c.want {
			t.Errorf("%s %q:\n got %s\nwant %s", c.message, c.files, got, c.want)
		}
	}
}

func TestBothOfPubsHostsAreItsDefault(t *testing.T) {
	pub := purl.TypeInfo("pub")
	if !scan.IsDefaultHost("pub", *pub.DefaultRegistry) || !scan.IsDefaultHost("pub", pub.RegistryConfig.BaseURL) || scan.IsDefaultHost("pub", "https://example.com/") {
		t.Error("a host is misjudged")
	}
}

func TestALockFileThatGitHubLeavesOutIsUnread(t *testing.T) {
	in := change.Input{Diff: diff.Diff{Truncated: true}, Paths: []string{"main.go", "web/yarn.lock"}}
	if reading, _ := change.Read(in); describe(reading.Incoming) != "unread npm:web/yarn.lock" {
		t.Errorf("got %+v", reading.Incoming)
	}
	in.MorePaths = true
	if reading, _ := change.Read(in); !reading.Incoming.Unread[0].Hides("cargo") {
		t.Errorf("got %+v", reading.Incoming)
	}
}
