package bump

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/approvebot/approvebot/internal/change/diff"
)

// Actions is the ecosystem of workflows.
const Actions = "github-actions"

const preCommit = "pre-commit"

type ecosystem struct {
	name string
	// branch is Dependabot's word in a branch name, where that differs.
	branch string
	// manifests and locks are globs for the end of a path, in lower case.
	manifests, locks string
}

const (
	npmManifests    = "package.json pnpm-workspace.yaml"
	pythonManifests = "pyproject.toml pipfile setup.py setup.cfg *requirements*.{txt,in} *constraints*.{txt,in} *requirements*/**/*.{txt,in}"
	composeFiles    = "{docker-,}compose*.{yml,yaml}"
)

// The first ecosystem to list a file gives it its name.
var ecosystems = []ecosystem{
	{"npm", "npm_and_yarn", npmManifests, "package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml"},
	{"bun", "", npmManifests, "bun.lock bun.lockb"},
	{"gomod", "go_modules", "go.mod go.work", "go.sum go.work.sum"},
	{"pip", "", pythonManifests, "poetry.lock pipfile.lock pdm.lock pylock.toml pylock.*.toml"},
	{"uv", "", pythonManifests, "uv.lock"},
	{"cargo", "", "cargo.toml", "cargo.lock"},
	{"bundler", "", "gemfile gems.rb *.gemspec *.gemfile", "gemfile.lock gems.locked *.gemfile.lock"},
	{"maven", "", "pom.xml .mvn/extensions.xml", ""},
	{"gradle", "", "*.gradle *.gradle.kts *.versions.toml gradle.properties", "*gradle.lockfile gradle/verification-metadata.xml"},
	{"nuget", "", "*.{cs,fs,vb}proj *.props *.targets packages.config dotnet-tools.json", "packages.lock.json"},
	{"dotnet-sdk", "dotnet_sdk", "global.json", ""},
	{"composer", "", "composer.json", "composer.lock"},
	{"mix", "hex", "mix.exs", "mix.lock"},
	{"pub", "", "pubspec.yaml", "pubspec.lock"},
	{"swift", "", "package.swift", "package.resolved"},
	{"elm", "", "elm.json", ""},
	{"terraform", "", "*.tf terragrunt.hcl", ".terraform.lock.hcl"},
	{"helm", "", "chart.yaml", "chart.lock"},
	{"devcontainers", "", "{.,}devcontainer.json", "{.,}devcontainer-lock.json"},
	{preCommit, "pre_commit", ".pre-commit-config.{yml,yaml}", ""},
	{"bazel", "", "module.bazel *.module.bazel workspace{,.bazel}", "module.bazel.lock"},
	{"conda", "", "environment.{yml,yaml}", ""},
	{"deno", "", "deno.json{,c}", "deno.lock"},
	{"julia", "", "{julia,}project.toml", "{julia,}manifest{,-v*}.toml"},
	{"nix", "", "flake.nix", "flake.lock"},
	{"rust-toolchain", "rust_toolchain", "rust-toolchain{,.toml}", ""},
	{"sbt", "", "*.sbt project/build.properties project/{dependencies,versions}.scala", ""},
	{"vcpkg", "", "vcpkg.json vcpkg-configuration.json", ""},
	{"docker-compose", "docker_compose", composeFiles, ""},
	{"docker", "", "{docker,container}file {docker,container}file[.-]* *.{docker,container}file " + composeFiles, ""},
	{"gitsubmodule", "submodules", "", ""},
	{Actions, "github_actions", ".github/workflows/*.{yml,yaml} action.{yml,yaml}", ""},
}

// sharesManifests holds the ecosystems that differ from another only in their lock file.
var sharesManifests = map[string]string{"uv": "pip", "bun": "npm"}

var (
	submoduleLine = regexp.MustCompile(`^Subproject commit [0-9a-f]+$`)
	imageLine     = regexp.MustCompile(`^\s*(?:- )?image: +\S+\s*(?:#.*)?$`)
)

func matches(globs, file string) bool {
	file = strings.ToLower(file)
	for glob := range strings.FieldsSeq(globs) {
		name := file
		if strings.Contains(glob, "/") {
			glob = "**/" + glob
		} else {
			name = path.Base(file)
		}
		if doublestar.MatchUnvalidated(glob, name) {
			return true
		}
	}
	return false
}

// Ecosystems lists the values of request.ecosystem.
func Ecosystems() []string {
	names := make([]string, len(ecosystems))
	for i, e := range ecosystems {
		names[i] = e.name
	}
	return names
}

// EcosystemOf names the ecosystem whose manifest or lock file has this path, if there is one.
func EcosystemOf(path string) string { return fileEcosystem(diff.File{Path: path}) }

// IsLockFile reports whether a package manager generates the file to record exact versions.
func IsLockFile(path string) bool {
	return slices.ContainsFunc(ecosystems, func(e ecosystem) bool { return matches(e.locks, path) })
}

func (e ecosystem) owns(f diff.File) bool {
	// Submodules and Kubernetes manifests can have any name, so they are known by what changed.
	switch {
	case e.name == "gitsubmodule":
		return changesOnly(f, submoduleLine)
	case e.name == "docker" && matches("*.{yml,yaml}", f.Path) && !strings.HasPrefix(f.Path, ".github/") && changesOnly(f, imageLine):
		return true
	}
	listed := func(file string) bool { return matches(e.manifests, file) || matches(e.locks, file) }
	return listed(f.Path) && (f.PreviousPath == "" || listed(f.PreviousPath))
}

func changesOnly(f diff.File, pattern *regexp.Regexp) bool {
	for line := range f.Lines() {
		if line.Changed() && !pattern.MatchString(line.Text) {
			return false
		}
	}
	return f.Patch != "" && f.PreviousPath == ""
}

// Owns reports whether the bump may change the file freely, as a manifest or lock file of its ecosystem.
func (b Bump) Owns(f diff.File) bool {
	for name := range strings.SplitSeq(b.Ecosystem, ",") {
		if slices.ContainsFunc(ecosystems, func(e ecosystem) bool {
			return (e.name == name || sharesManifests[e.name] == name || sharesManifests[name] == e.name) && name != "" && e.name != preCommit && e.owns(f)
		}) {
			return true
		}
	}
	return false
}

func fileEcosystem(f diff.File) string {
	for _, e := range ecosystems {
		if e.owns(f) {
			return e.name
		}
	}
	return ""
}

// ecosystemOf believes Dependabot's branch name, and otherwise goes by the files.
func ecosystemOf(in Input, dependencies []string) string {
	if rest, ok := strings.CutPrefix(in.Branch, "dependabot"); ok && rest != "" {
		for _, e := range ecosystems {
			for _, word := range []string{e.branch, e.name} {
				if word != "" && strings.HasPrefix(rest[1:], word+rest[:1]) {
					return e.name
				}
			}
		}
	}
	// A file that mentions none of the dependencies must not widen what the bump may touch.
	var present, mentioned []string
	for _, f := range in.Diff.Files {
		name := fileEcosystem(f)
		present = append(present, name)
		if name != "" && !slices.Contains(mentioned, name) && slices.ContainsFunc(dependencies, func(d string) bool { return mentions(f, d) }) {
			mentioned = append(mentioned, name)
		}
	}
	for special, general := range sharesManifests {
		if slices.Contains(present, special) {
			for _, list := range [][]string{present, mentioned} {
				for i := range list {
					if list[i] == general {
						list[i] = special
					}
				}
			}
		}
	}
	if len(mentioned) > 0 {
		slices.Sort(mentioned)
		return strings.Join(slices.Compact(mentioned), ",")
	}
	for _, e := range ecosystems {
		if slices.Contains(present, e.name) {
			return e.name
		}
	}
	return ""
}

func mentions(f diff.File, dependency string) bool {
	// Maven writes the group and the artifact on separate lines.
	artifact := dependency[strings.LastIndexByte(dependency, ':')+1:]
	return f.Path == dependency || artifact != "" && strings.Contains(f.Patch, artifact)
}
