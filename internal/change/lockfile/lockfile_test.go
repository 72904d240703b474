package lockfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/internal/change/deps"
)

// In each sample the project uses a 2.0.0, which needs b. A "*" in want marks what is direct.
var samples = []struct{ name, text, want string }{
	{"package-lock.json", `{"lockfileVersion":3,"packages":{"":{"dependencies":{"alias":"npm:a@^2"}},"web":{"devDependencies":{"b":"1"}},
"node_modules/web":{"link":true},"node_modules/alias":{"name":"a","version":"2.0.0"},"node_modules/b":{"version":"1.0.0"},
"node_modules/alias/node_modules/b":{"version":"3.0.0"}}}`, "a@2.0.0* b@1.0.0* b@3.0.0"},
	{"npm-shrinkwrap.json", `{"lockfileVersion": 1, "dependencies": {"alias": {"version": "npm:a@2.0.0", "dependencies": {"b": {"version": "3.0.0"}}}}}`, "a@2.0.0 b@3.0.0"},
	{"yarn.lock", `# yarn lockfile v1

"alias@npm:@s/a@^2":
  version "2.0.0"
  dependencies:
    b "^3"
    version "^1"

b@^1, b@~1.0:
  version "1.0.0"

b@^3:
  version "3.0.0"

version@^1:
  version "1.1.1"
`, "@s/a@2.0.0 b@1.0.0 b@3.0.0 version@1.1.1"},
	{"yarn.lock", `__metadata:
  version: 8

"a@npm:^2":
  version: 2.0.0
  resolution: "a@npm:2.0.0"
  dependencies:
    b: "npm:^3"

"app@workspace:.":
  version: 0.0.0-use.local
  resolution: "app@workspace:."
  dependencies:
    a: "npm:^2"
    b: "npm:^1"

"b@npm:^1, b@npm:~1.0":
  version: 1.0.0
  resolution: "b@npm:1.0.0"

"b@npm:^3":
  version: 3.0.0
  resolution: "b@npm:3.0.0"
`, "a@2.0.0* b@1.0.0* b@3.0.0"},
	{"pnpm-lock.yaml", `lockfileVersion: '9.0'

importers:

  .:
    dependencies:
      alias:
        specifier: npm:@s/a@^2
        version: '@s/a@2.0.0(b@1.0.0)'
      web:
        specifier: workspace:*
        version: link:web

packages:

  '@s/a@2.0.0':
    resolution: {integrity: sha512-a}

  b@1.0.0:
    resolution: {integrity: sha512-b}

  b@3.0.0:
    resolution: {integrity: sha512-c}

snapshots:

  b@1.0.0: {}
`, "@s/a@2.0.0* b@1.0.0 b@3.0.0"},
	{"pnpm-lock.yaml", `lockfileVersion: '6.0'
dependencies:
  a:
    specifier: ^2
    version: 2.0.0(@s/b@1.0.0)
packages:
  /@s/b@1.0.0:
    resolution: {integrity: sha512-b}
  /a@2.0.0(@s/b@1.0.0):
    resolution: {integrity: sha512-a}
`, "@s/b@1.0.0 a@2.0.0*"},
	{"pnpm-lock.yaml", "lockfileVersion: 5.4\ndependencies:\n  a: 2.0.0_b@1.0.0\npackages:\n  /a/2.0.0_b@1.0.0:\n    dev: false\n", "a@2.0.0*"},
	{"bun.lock", `{
  "lockfileVersion": 1,
  "workspaces": {"": {"name": "app", "dependencies": {"a": "^2",},},},
  "packages": {
    "a": ["a@2.0.0", "", {}, "sha512-a"],
    "b": ["b@1.0.0", "", {}, "sha512-b"],
    "a/b": ["b@3.0.0", "", {}, "sha512-c"],
    "web": ["web@workspace:web"],
  }
}`, "a@2.0.0* b@1.0.0 b@3.0.0"},
	{"go.sum", "example.com/a v2.0.0+incompatible h1:a=\nexample.com/long/name v1.0.0/go.mod h1:bbbbbbbbbb=\n", "example.com/a@v2.0.0+incompatible"},
	{"Cargo.lock", `version = 4

[[package]]
name = "a"
version = "2.0.0"
source = "registry+https://packages.example.com/index"
dependencies = [
 "b 3.0.0",
]

[[package]]
name = "app"
version = "0.1.0"
dependencies = [
 "a",
 "b 1.0.0",
]

[[package]]
name = "b"
version = "1.0.0"
source = "registry+https://packages.example.com/index"

[[package]]
name = "b"
version = "3.0.0"
source = "registry+https://packages.example.com/index"
`, "a@2.0.0* b@1.0.0* b@3.0.0"},
	{"uv.lock", `version = 1

[[package]]
name = "a"
version = "2.0.0"
source = { registry = "https://packages.example.com/simple" }
dependencies = [{ name = "b" }]

[[package]]
name = "app"
source = { editable = "." }

[package.dev-dependencies]
dev = [{ name = "a" }]

[[package]]
name = "b"
version = "1.0.0"
source = { git = "https://git.example.com/b" }
`, "a@2.0.0* b@1.0.0"},
	{"poetry.lock", "[[package]]\nname = \"a\"\nversion = \"2.0.0\"\n\n[[package]]\nname = \"b\"\nversion = \"1.0.0\"\n\n[metadata]\nlock-version = \"2.1\"\n", "a@2.0.0 b@1.0.0"},
	{"Gemfile.lock", "GEM\n  remote: https://packages.example.com/\n  specs:\n    a (2.0.0-x86_64-linux)\n      b (~> 1)\n    b (1.0.0)\n\nDEPENDENCIES\n  a (~> 2)\n", "a@2.0.0* b@1.0.0"},
	{"composer.lock", `{"packages":[{"name":"s/a","version":"v2.0.0"}],"packages-dev":[{"name":"s/b","version":"1.0.0"}]}`, "s/a@v2.0.0 s/b@1.0.0"},
	{"packages.lock.json", `{"version":1,"dependencies":{"net6.0":{"A":{"type":"Direct","resolved":"2.0.0"},"B":{"type":"Transitive","resolved":"1.0.0"}},
"net8.0":{"B":{"type":"Transitive","resolved":"3.0.0"},"web":{"type":"Project"}}}}`, "A@2.0.0* B@1.0.0 B@3.0.0"},
	{"buildscript-gradle.lockfile", "# generated\ns:a:2.0.0=classpath\ns:b:1.0.0=classpath\nempty=\n", "s:a@2.0.0 s:b@1.0.0"},
	{"pdm.lock", "[metadata]\nlock_version = \"4.5.0\"\n\n[[package]]\nname = \"a\"\nversion = \"2.0.0\"\n\n[[package]]\nname = \"b\"\nversion = \"1.0.0\"\n", "a@2.0.0 b@1.0.0"},
	{"pylock.dev.toml", "lock-version = '1.0'\n\n[[packages]]\nname = 'a'\nversion = '2.0.0'\n\n[[packages]]\nname = 'b'\nversion = '1.0.0'\n", "a@2.0.0 b@1.0.0"},
	{"Pipfile.lock", `{"_meta": {"pipfile-spec": 6}, "default": {"a": {"version": "==2.0.0"}}, "develop": {}, "docs": {"b": {"version": "==1.0.0"}}}`, "a@2.0.0 b@1.0.0"},
	{"mix.lock", `%{
  "alias": {:hex, :a, "2.0.0", "aa", [:mix], [{:b, "~> 1.0", [hex: :b, repo: "hexpm", optional: false]}], "hexpm", "ab"},
  "b": {:hex, :b, "1.0.0", "ba", [:mix], [], "hexpm"},
}
`, "a@2.0.0 b@1.0.0"},
	{"pubspec.lock", `packages:
  a:
    dependency: "direct main"
    description:
      name: a
    source: hosted
    version: "2.0.0"
  b:
    dependency: transitive
    source: hosted
    version: "1.0.0"
  flutter:
    description: flutter
    source: sdk
    version: "0.0.0"
sdks:
  dart: ">=3.0.0 <4.0.0"
`, "a@2.0.0* b@1.0.0"},
	{"Package.resolved", `{"pins": [{"identity": "a", "state": {"version": "2.0.0"}}, {"identity": "b", "state": {"version": "1.0.0"}}], "version": 3}`, "a@2.0.0 b@1.0.0"},
	{"Cargo.toml", "[package]\nversion.workspace = true\n[dependencies]\na = \"2\"\n", "a@2*"},
}

func read(name, text string) deps.File {
	format, _ := FormatOf("web/" + name)
	return format.Read([]byte(text))
}

func listing(file deps.File) string {
	var words []string
	for _, p := range file.Packages {
		word := p.Name + "@" + p.Version
		for _, use := range file.Direct {
			if use.Name == p.Name && use.Version == p.Version {
				word = strings.TrimSuffix(word, "*") + "*"
			}
		}
		words = append(words, word)
	}
	return strings.Join(words, " ") + file.Unreadable
}

func TestEveryCopyOfEveryPackageIsListedHoweverTheFileWasSaved(t *testing.T) {
	for _, s := range samples {
		for _, text := range []string{s.text, "\ufeff" + strings.ReplaceAll(s.text, "\n", "\r\n")} {
			if file := read(s.name, text); listing(file) != s.want || file.Partial {
				t.Errorf("%s: got %s, want %s: %+v", s.name, listing(file), s.want, file)
			}
		}
	}
}

func TestGarbageIsNeverAnEmptyFile(t *testing.T) {
	for _, s := range samples[:len(samples)-1] {
		for _, text := range []string{"not a lock file", "<html>\n</html>\n", "{}", "null", "\x00\x01", "key: value\n", "key = 1\n", s.text + "\n<<<<<<< HEAD\n"} {
			if file := read(s.name, text); file.Unreadable == "" {
				t.Errorf("%s: %q was read as %+v", s.name, text, file)
			}
		}
	}
}

func TestAFileCutInHalfIsUnreadableOrPartial(t *testing.T) {
	for _, s := range samples[:len(samples)-1] {
		if file := read(s.name, s.text[:len(s.text)/2+2]); file.Unreadable == "" && !file.Partial {
			t.Errorf("%s: half of it was read as %+v", s.name, file)
		}
	}
}

func TestAFileWithNoLastSectionIsPartialIfItEndsMidLine(t *testing.T) {
	for name, text := range map[string]string{"go.sum": "example.com/a v1.0.0 h1:ab", "yarn.lock": "a@^1:\n  version \"1.0.0\"\n  integrity sha512-ab"} {
		if !read(name, text).Partial {
			t.Errorf("%s passed for whole", name)
		}
	}
}

func TestWhatCannotBeReadNamesTheCause(t *testing.T) {
	for _, c := range [][3]string{
		{"package-lock.json", `{"lockfileVersion": 4, "modules": {}}`, `version "4"`},
		{"pnpm-lock.yaml", "lockfileVersion: '12.0'\n", `version "12.0"`},
		{"Cargo.lock", "version = 9\n", `version "9"`},
		{"Cargo.lock", "version = 4\n[[package]]\nname='a'\nversion='1.0.0'\nsource='x'\n", "not a valid"},
		{"bun.lockb", "\x00", "binary"},
		{"yarn.lock", strings.Repeat("#", MaxSize+1), "larger than 20 MB"},
		{"uv.lock", "a = " + strings.Repeat("[ # ]\n", 1<<20), "nested"},
		{"uv.lock", `a = ["""]"""", ` + strings.Repeat("[']',", 1<<10), "nested"},
		{"uv.lock", strings.Repeat("k = 1\n", maxKeys+1), "too many"},
		{"uv.lock", strings.Repeat("[[package]]\n[t]\n", maxKeys+1), "too many"},
		{"uv.lock", "a = {" + strings.Repeat("k = {},", maxKeys+1), "too many"},
		{"package-lock.json", strings.Repeat("{},", maxContainers+1), "too many"},
		{"pnpm-lock.yaml", "x: [" + strings.Repeat("a,", maxTreeParts), "too many"},
		{"pyproject.toml", strings.Repeat("a.", 1<<10) + "a = 1", "nested"},
	} {
		if got := read(c[0], c[1]).Unreadable; !strings.Contains(got, c[2]) {
			t.Errorf("%s: got %q, want %q", c[0], got, c[2])
		}
	}
	broken := Format{Limit: 1, read: func(string, []byte) (deps.File, error) { panic("secret") }}
	if got := broken.Read(nil).Unreadable; got != "its parser broke" {
		t.Errorf("a panic gave %q", got)
	}
}

func TestNoPasswordInAnAddressIsKept(t *testing.T) {
	file := read("package-lock.json", `{"lockfileVersion":1,"dependencies":{"a":{"version":"https://ci:hunter2@example.com/a.tgz"},
"b":{"version":"1.0.0","resolved":"https://ci:hunter2@example.com/hunter2/b.tgz?key=hunter2"}}}`)
	if got := fmt.Sprint(file); strings.Contains(got, "hunter2") || file.Packages[0].Source != deps.Elsewhere || file.Packages[1].Source != "https://example.com/" {
		t.Error(got)
	}
}

func TestOnlyAPackageThatItsFileTakesFromAnotherPlaceHasASource(t *testing.T) {
	const host, pdm, pylock = "https://example.com/", "[metadata]\n[[package]]\nname = 'a'\nversion = '1'\n", "lock-version = '1.0'\n[[packages]]\nname = 'a'\nversion = '1'\n"
	const pipenv = `{"_meta": {"sources": [{"name": "own", "url": "https://example.com/simple"}]}, "default": {"a": {"version": "==1"%s}}}`
	const pub = "packages:\n  a:\n    version: '1'\n    description:\n      url: \"https://example.com\"\n    source: "
	for _, c := range [][3]string{
		{"pdm.lock", pdm + "files = [{file = 'a.whl'}]", ""},
		{"pdm.lock", pdm + "files = [{url = 'https://example.com/a.whl'}]", host},
		{"pdm.lock", pdm + "git = 'https://example.com/a'", deps.Elsewhere},
		{"pdm.lock", pdm + "path = '../a'", deps.Elsewhere},
		{"poetry.lock", pdm + "source = {url = 'https://example.com/simple'}", host},
		{"pylock.toml", pylock, ""},
		{"pylock.toml", pylock + "index = 'https://example.com/simple'", host},
		{"pylock.toml", pylock + "wheels = [{url = 'https://example.com/a.whl'}]", host},
		{"pylock.toml", pylock + "vcs = {type = 'git'}", deps.Elsewhere},
		{"Pipfile.lock", fmt.Sprintf(pipenv, ""), host},
		{"Pipfile.lock", fmt.Sprintf(pipenv, `, "index": "gone"`), deps.Elsewhere},
		{"Pipfile.lock", fmt.Sprintf(pipenv, `, "git": "https://example.com/a"`), deps.Elsewhere},
		{"uv.lock", "version = 1\n[[package]]\nname = 'a'\nversion = '1'\n", ""},
		{"uv.lock", "version = 1\n[[package]]\nname = 'a'\nversion = '1'\nsource = {path = 'a.whl'}", deps.Elsewhere},
		{"mix.lock", "%{\n" + `"a": {:hex, :a, "1.0.0", "aa", [:mix], [], "hexpm", "ab"},` + "\n}", ""},
		{"mix.lock", "%{\n" + `"a": {:hex, :a, "1.0.0", "aa", [:mix], [], "hexpm:acme", "ab"},` + "\n}", deps.Elsewhere},
		{"pubspec.lock", pub + "hosted", host},
		{"pubspec.lock", pub + "git", deps.Elsewhere},
		{"composer.lock", `{"packages": [{"name": "s/a", "version": "1"}]}`, ""},
		{"composer.lock", `{"packages": [{"name": "s/a", "version": "1", "source": {"type": "git"}}]}`, deps.Elsewhere},
		{"Gemfile.lock", "GIT\n  remote: https://example.com/a.git\n  specs:\n    a (1.0.0)\n", host},
		{"Cargo.lock", "version = 4\n[[package]]\nname = \"a\"\nversion = \"1.0.0\"\nsource = \"git+https://github.com/rust-lang/a#b\"\n", deps.Elsewhere},
	} {
		if file := read(c[0], c[1]); len(file.Packages) != 1 || file.Packages[0].Source != c[2] {
			t.Errorf("%s %q: got %+v, want the source %q", c[0], c[1], file, c[2])
		}
	}
}

func FuzzNoReaderPanics(f *testing.F) {
	for _, s := range samples {
		f.Add(s.name, s.text)
	}
	f.Fuzz(func(t *testing.T, name, text string) {
		if format, known := FormatOf(name); known {
			_, _ = format.parse([]byte(text))
		}
	})
}

func BenchmarkLargeLockFile(b *testing.B) {
	for name, layout := range map[string][3]string{
		"package-lock.json": {`{"lockfileVersion":3,"packages":{`, `"node_modules/p%d":{"version":"1.0.0","integrity":"%0400d"},` + "\n", `"":{}}}`},
		"pnpm-lock.yaml":    {"lockfileVersion: '9.0'\npackages:\n", "  p%d@1.0.0:\n    resolution: {integrity: %0400d}\n", "snapshots:\n"},
		"uv.lock":           {"version = 1\n", "[[package]]\nname = \"p%d\"\nversion = \"1.0\"\nsdist = { hash = \"%0400d\" }\n", ""},
	} {
		format, _ := FormatOf(name)
		text := []byte(layout[0])
		for i := 0; len(text) < format.Limit-1000; i++ {
			text = fmt.Appendf(text, layout[1], i, 0)
		}
		text = append(text, layout[2]...)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if file := format.Read(text); len(file.Packages) == 0 {
					b.Fatal(file.Unreadable)
				}
			}
		})
	}
}
