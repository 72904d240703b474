package bump

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/internal/change/deps"
	"github.com/approvebot/approvebot/internal/change/diff"
)

// commit writes Dependabot's message. Each entry is a name, with an update type after a space if it has one.
func commit(prose string, entries ...string) string {
	message := "Bump things\n\n" + prose + "\n\n---\nupdated-dependencies:\n"
	for _, entry := range entries {
		name, word, typed := strings.Cut(entry, " ")
		message += fmt.Sprintf("- dependency-name: %q\n  dependency-type: direct:production\n", name)
		if typed {
			message += "  update-type: version-update:semver-" + word + "\n"
		}
	}
	return message + "...\n"
}

// by builds a pull request. The files are paths and patches in turn.
func by(bot, message string, files ...string) Input {
	in := Input{Bot: bot + "[bot]", Messages: []string{message}}
	for file := range slices.Chunk(files, 2) {
		in.Diff.Files = append(in.Diff.Files, diff.File{Path: file[0], Status: "modified", Patch: file[1]})
	}
	return in
}

func (in Input) titled(title string) Input { in.Title = title; return in }
func (in Input) saying(body string, trusted bool) Input {
	in.Body, in.BodyTrusted = body, trusted
	return in
}

func npm(name, from, to string) string {
	return fmt.Sprintf("-    %q: %q,\n+    %q: %q,\n", name, from, name, to)
}

// locking adds a lock file in which packages move. Each is a name and two versions.
func (in Input) locking(moves ...string) Input {
	lock := deps.Edit{Path: "package-lock.json", Ecosystem: "npm"}
	for m := range slices.Chunk(moves, 3) {
		lock.Before.Packages = append(lock.Before.Packages, deps.Package{Name: m[0], Version: m[1]})
		lock.After.Packages = append(lock.After.Packages, deps.Package{Name: m[0], Version: m[2]})
	}
	in.Locks, in.Diff.Files = append(in.Locks, lock), append(in.Diff.Files, diff.File{Path: lock.Path, Status: "modified"})
	return in
}

var lodash = commit("Bumps [lodash](https://example.com/lodash) from 4.17.20 to 4.17.21.", "lodash patch")

const (
	table     = "This PR contains the following updates:\r\n\r\n| Package | Change | Age |\r\n|---|---|---|\r\n"
	lodashRow = "| [lodash](https://example.com) ([source](https://example.com)) | [`4.17.20` → `4.17.21`](https://example.com) | [![age](https://example.com)](https://example.com) |\r\n"
	toLodash  = "chore(deps): update dependency lodash to v4.17.21"
)

var readings = []struct {
	name        string
	in          Input
	want, label string
}{
	{"plain", by("dependabot", lodash, "package.json", npm("lodash", "4.17.20", "4.17.21")), Patch, "lodash 4.17.20 to 4.17.21"},
	{"terse patch", by("dependabot", lodash, "package.json", "-old\n+new", "package-lock.json", ""), Patch, ""},
	{"subject alone", by("dependabot", "build(deps): bump a from 1.0.0 to 1.1.0 in /web (#7)"), Minor, "a 1.0.0 to 1.1.0"},
	{"CRLF", by("dependabot", strings.ReplaceAll(lodash, "\n", "\r\n")), Patch, "lodash 4.17.20 to 4.17.21"},
	{"metadata too small", by("dependabot", commit("Bumps a from 1.0.0 to 1.1.0.", "a patch")), Minor, ""},
	{"metadata larger", by("dependabot", commit("Bumps a from 1.0.0 to 1.0.1.", "a major")), Major, ""},
	{"metadata alone", by("dependabot", commit("", "a minor")), Minor, "a"},
	{"metadata cannot excuse versions", by("dependabot", commit("Bumps a from 1.0.0 to tip.", "a patch")), Unknown, ""},
	{"metadata version further", by("dependabot", strings.Replace(lodash, "  dependency-type", "  dependency-version: 5.0.0\n  dependency-type", 1)), Major, ""},
	{"metadata version stale", by("dependabot", strings.Replace(lodash, "  dependency-type", "  dependency-version: 4.17.19\n  dependency-type", 1)), Patch, "lodash 4.17.20 to 4.17.21"},
	{"one entry without a size", by("dependabot", commit("Updates `a` from 1.0.0 to 1.0.1", "a patch", "b")), Unknown, "a and b"},
	{"pre-release", by("dependabot", commit("Bumps rails from 6.1.0 to 6.2.0.pre.1.", "rails minor")), Prerelease, ""},
	{"group table", by("dependabot", commit("| Package | From | To |\n| --- | --- | --- |\n| a | `1.0.0` | `1.0.1` |\n| b | `2.0.0` | `2.1.0` |\n| c | `3.0.0` | `3.0.1` |", "a", "b", "c")), Minor, "a, b and 1 more"},
	{"listed twice", by("dependabot", commit("Updates `a` from 3.1.2 to 3.1.5\n\nUpdates `a` from 9.0.5 to 9.0.9", "a", "a")), Patch, "a (2 versions)"},
	{"removal", by("dependabot", commit("Removes `a`\n\nUpdates `b` from 1.0.0 to 1.1.0", "a", "b")), Minor, "a and b"},
	{"removal alone", by("dependabot", commit("Removes `a`", "a")), Unknown, "a removed"},
	{"range", by("dependabot", "Update acme/cloud requirement from ~> 4.1 to ~> 4.2 in /infra"), Minor, "acme/cloud ~> 4.1 to ~> 4.2"},
	{"range of two terms", by("dependabot", "Update a requirement from ~> 3.1 to >= 3.1, < 5.0 in /x"), Major, "a ~> 3.1 to >= 3.1, < 5.0"},
	{"range of alternatives", by("dependabot", "Update a requirement from ^1.0 to ^1.0 || ^2.0."), Major, "a ^1.0 to ^1.0 || ^2.0"},
	{"title with a remark", by("dependabot", lodash).titled("Bump lodash from 4.17.20 to 4.17.21 (security fix)"), Patch, ""},
	{"submodule", by("dependabot", commit("Bumps [lib](https://example.com) from `0a1b2c3` to `4d5e6f7`.", "lib")), Digest, ""},
	{"digest among patches", by("dependabot", commit("Updates `a` from 1.0.0 to 1.0.1\nUpdates `b` from 0a1b2c3 to 4d5e6f7")), Digest, ""},
	{"another bot", by("github-actions", lodash), Unknown, ""},
	{"no verified commit", Input{Bot: "dependabot[bot]", Title: "Bump a from 1.0.0 to 1.0.1"}, Unknown, ""},

	{"title cannot establish", by("dependabot", commit("", "a")).titled("Bump a from 1.0.0 to 1.0.1"), Unknown, ""},
	{"title cannot lower", by("dependabot", commit("Bumps a from 1.0.0 to 2.0.0.")).titled("Bump a from 1.0.0 to 1.0.1"), Major, "a 1.0.0 to 2.0.0"},
	{"title raises", by("dependabot", lodash).titled("Bump lodash from 4.17.20 to 5.0.0"), Major, ""},
	{"quoted release notes", by("dependabot", lodash).saying("<details><details></details>\nBump x from 1.0.0 to 9.0.0\n</details>", true), Patch, ""},

	{"manifest further", by("dependabot", lodash, "package.json", npm("lodash", "^4.17.20", "^5.0.0")), Major, "lodash 4.17.20 to ^5.0.0"},
	{"manifest from earlier", by("dependabot", lodash, "package.json", npm("lodash", "^3.0.0", "^4.17.21")), Major, ""},
	{"manifest downgrade", by("dependabot", lodash, "package.json", npm("lodash", "4.17.20", "4.17.1")), Unknown, ""},
	{"manifest floor catches up", by("dependabot", lodash, "package.json", npm("lodash", "^4.0.0", "^4.17.21")), Patch, ""},
	{"manifest moves another", by("dependabot", lodash, "package.json", npm("lodash", "4.17.20", "4.17.21")+npm("react", "17.0.0", "18.0.0")), Major, "lodash and react"},
	{"one-line manifest", by("dependabot", lodash, "package.json", `-{"dependencies": {"lodash": "4.17.20"}}`+"\n"+`+{"dependencies": {"lodash": "5.0.0"}}`), Major, ""},
	{"lock further", by("dependabot", lodash).locking("lodash", "4.17.20", "5.0.0"), Major, ""},
	{"lock transitive", by("dependabot", lodash).locking("lodash", "4.17.20", "4.17.21", "b", "1.0.0", "2.0.0"), Patch, ""},
	{"go indirect", by("dependabot", commit("Bumps example.com/a from 1.0.0 to 1.0.1."), "go.mod",
		"-\texample.com/a v1.0.0\n+\texample.com/a v1.0.1\n-\texample.com/b v0.1.0 // indirect\n+\texample.com/b v0.2.0 // indirect"), Patch, ""},
	{"go further", by("dependabot", commit("Bumps example.com/a from 1.0.0 to 1.0.1."), "go.mod", "-require example.com/a v1.0.0\n+require example.com/a v1.3.0"), Minor, ""},
	{"maven property", by("dependabot", commit("Bumps org.acme:core from 1.0.0 to 1.0.1."), "pom.xml", "-<acme.version>1.0.0</acme.version>\n+<acme.version>2.0.0</acme.version>"), Major, ""},
	{"pinned action", by("dependabot", commit("Bumps acme/act from 4.1.0 to 4.1.1."), ".github/workflows/ci.yml",
		"-  uses: acme/act@"+strings.Repeat("a", 40)+"\n+  uses: acme/act@"+strings.Repeat("b", 40)), Patch, ""},

	{"renovate body", by("renovate", toLodash).saying(table+lodashRow, true), Patch, "lodash 4.17.20 to 4.17.21"},
	{"renovate edited body", by("renovate", toLodash).saying(table+lodashRow, false), Unknown, "lodash to v4.17.21"},
	{"renovate edited body and diff", by("renovate", toLodash, "package.json", npm("lodash", "3.0.0", "4.17.21")).saying(table+lodashRow, false), Major, ""},
	{"renovate stale body", by("renovate", "Update dependency lodash to v5").saying(table+lodashRow, true), Major, ""},
	{"renovate lock only", by("renovate", toLodash).locking("lodash", "4.16.0", "4.17.21"), Minor, "lodash 4.16.0 to 4.17.21"},
	{"renovate unreadable row", by("renovate", "Update all").saying(table+lodashRow+"| b | soon | |\n", true), Unknown, ""},
	{"renovate escaped name", by("renovate", "Update all").saying(table+"| @&#8203;a/b | `^1.0.0 \\|\\| ^2.0.0` -> `^1.0.0 \\|\\| ^2.1.0` | |", true), Minor, "@a/b ^1.0.0 || ^2.0.0 to ^1.0.0 || ^2.1.0"},
	{"renovate group by diff", by("renovate", "Update react monorepo to v18.3.1", "package.json", npm("react", "18.3.0", "18.3.1")+npm("react-dom", "18.2.0", "18.3.1")), Minor, "react and react-dom"},
	{"renovate group half read", by("renovate", "Update all", "package.json", npm("a", "1.0.0", "1.0.1")+npm("b", "next", "latest")), Unknown, ""},
	{"renovate group with indirect", by("renovate", "Update all", "go.mod", "-\texample.com/a v1.0.0\n+\texample.com/a v1.0.1\n-\texample.com/b v0.1.0 // indirect\n+\texample.com/b v0.2.0 // indirect"), Patch, ""},
	{"renovate maven", by("renovate", "Update dependency org.acme:core to v1.1", "pom.xml", " <artifactId>core</artifactId>\n-<version>1.0</version>\n+<version>1.1</version>"), Minor, "org.acme:core 1.0 to 1.1"},
	{"renovate gradle", by("renovate", "Update dependency org.acme:core to v1.0.2", "gradle/libs.versions.toml", "-acme = \"1.0.1\"\n+acme = \"1.0.2\""), Patch, "org.acme:core 1.0.1 to 1.0.2"},
	{"renovate nuget", by("renovate", "Update dependency A.B to v2.1.0", "a.csproj", `-<PackageReference Include="A.B" Version="2.0.0" />`+"\n"+`+<PackageReference Include="A.B" Version="2.1.0" />`), Minor, ""},
	{"renovate cargo", by("renovate", "Update Rust crate rand to 0.9.0", "Cargo.toml", "-rand = { version = \"0.8.5\" }\n+rand = { version = \"0.9.0\" }"), Major, "rand 0.8.5 to 0.9.0"},
	{"renovate pip", by("renovate", "Update dependency my-lib to v2.0.1", "requirements.txt", "-My_Lib[x]==2.0.0 \\\n+My_Lib[x]==2.0.1 \\"), Patch, ""},
	{"renovate bundler", by("renovate", "Update dependency rack to v3.1.0", "Gemfile", "-gem 'rack', '~> 3.0.0'\n+gem 'rack', '~> 3.1.0'"), Minor, ""},
	{"renovate docker", by("renovate", "Update postgres Docker tag to v16.2", "Dockerfile", "-FROM postgres:16.1 AS db\n+FROM postgres:16.2 AS db"), Minor, "postgres 16.1 to 16.2"},
	{"renovate terraform", by("renovate", "Update Terraform aws to v5.2.0", "main.tf", " source = \"hashicorp/aws\"\n-version = \"5.1.0\"\n+version = \"5.2.0\""), Minor, ""},
	{"renovate action", by("renovate", "Update acme/act action to v4", ".github/workflows/ci.yml", "-  - uses: acme/act/init@v3\n+  - uses: acme/act/init@v4"), Major, "acme/act v3 to v4"},
	{"renovate digest", by("renovate", "Update example.com/a digest to 4d5e6f7"), Digest, ""},
	{"renovate replacement", by("renovate", "Replace dependency a with b 1.0.1", "package.json", npm("a", "1.0.0", "1.0.1")), Unknown, ""},
	{"maintenance", by("renovate", "Lock file maintenance").locking("a", "1.0.0", "2.0.0"), Lockfile, "lock file maintenance"},
	{"maintenance of a manifest", by("renovate", "Lock file maintenance", "package.json", "-a\n+b"), Unknown, ""},
	{"maintenance by title", by("renovate", "Update all", "package-lock.json", "-a\n+b").titled("Lock file maintenance"), Unknown, ""},
}

func TestTheMostSevereSourceGivesTheUpdateType(t *testing.T) {
	for _, c := range readings {
		if got := Read(c.in); got.UpdateType != c.want || c.label != "" && got.Label() != c.label {
			t.Errorf("%s: got %+v (%s), want %s (%s)", c.name, got, got.Label(), c.want, c.label)
		}
	}
}

func TestAKeyIsTheNamesAndTheirTargets(t *testing.T) {
	key := func(prose string, entries ...string) string {
		return Read(by("dependabot", commit(prose, entries...))).Key()
	}
	want := key("Updates a from 1.0.0 to 1.0.2\nUpdates b from 2.0.0 to 2.0.1")
	if want == "" || key("Updates b from 2.0.0 to v2.0.1\nUpdates a from 1.0.1 to 1.0.2") != want {
		t.Error("order and old versions must not count")
	}
	if key("Updates a from 1.0.0 to 1.0.3\nUpdates b from 2.0.0 to 2.0.1") == want {
		t.Error("a target must count")
	}
	if key("Updates a from 1.0.0 to 1.0.2", "b patch") != "" || key("") != "" {
		t.Error("an unknown target must give no key")
	}
}

func TestTheEcosystemComesFromTheBranchOrElseTheFiles(t *testing.T) {
	for _, c := range []struct {
		branch, want string
		files        []string
	}{
		{"dependabot/go_modules/example.com/a-1.0.1", "gomod", []string{"package.json", "+lodash"}},
		{"dependabot-github_actions-acme-act-4", Actions, nil},
		{"dependabot/pre_commit/acme/hooks-1.0.1", "pre-commit", nil},
		{"dependabot/rust_toolchain/rust-toolchain-1.90", "rust-toolchain", nil},
		{"dependabot/bazel/a-1", "bazel", nil}, {"dependabot/conda/a-1", "conda", nil}, {"dependabot/deno/a-1", "deno", nil},
		{"dependabot/julia/a-1", "julia", nil}, {"dependabot/nix/a-1", "nix", nil}, {"dependabot/sbt/a-1", "sbt", nil}, {"dependabot/vcpkg/a-1", "vcpkg", nil},
		{"dependabot_docker_compose_db-2", "docker-compose", nil},
		{"bump", "npm", []string{"Dockerfile", "+RUN true", "package.json", "+new"}},
		{"bump", "npm", []string{"Dockerfile", "+RUN true", "package.json", "+lodash"}},
		{"bump", "docker,npm", []string{"Dockerfile", "+FROM lodash:4", "package.json", "+lodash"}},
		{"bump", "uv", []string{"pyproject.toml", "+lodash", "uv.lock", "+new"}},
		{"bump", "pip", []string{"requirements/dev.txt", "+new"}},
		{"bump", "gitsubmodule", []string{"lib", "-Subproject commit aa\n+Subproject commit bb"}},
		{"bump", "", []string{"README.md", "+lodash"}},
	} {
		in := by("dependabot", lodash, c.files...)
		in.Branch = c.branch
		if got := Read(in).Ecosystem; got != c.want {
			t.Errorf("%s %q: got %q, want %q", c.branch, c.files, got, c.want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range readings {
		if len(c.in.Messages) > 0 {
			file := append(c.in.Diff.Files, diff.File{})[0]
			f.Add(c.in.Bot, c.in.Messages[0], c.in.Title, c.in.Body, file.Path, file.Patch)
		}
	}
	order := []string{Patch, Minor, Lockfile, Digest, Major, Prerelease, Unknown}
	f.Fuzz(func(t *testing.T, bot, message, title, body, path, patch string) {
		in := by(bot, message, path, patch)
		alone, edited := Read(in), Read(in.titled(title).saying(body, false))
		if slices.Index(order, edited.UpdateType) < slices.Index(order, alone.UpdateType) || edited.Key() != alone.Key() {
			t.Errorf("editable text turned %+v into %+v", alone, edited)
		}
		for _, d := range edited.Dependencies {
			if at := slices.Index(order, d.UpdateType); at < 0 || at > slices.Index(order, edited.UpdateType) {
				t.Errorf("%+v is smaller than its part %+v", edited, d)
			}
		}
		if edited.Label() == "" {
			t.Errorf("%+v has no label", edited)
		}
	})
}
