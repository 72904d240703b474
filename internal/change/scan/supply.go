package scan

import (
	"path"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/change/diff"
	"github.com/approvebot/approvebot/internal/reason"
)

var (
	// A value that starts like a version belongs to a dependency that has a script's name.
	manifestScript = lazy(`"((?:pre|post)?(?:install|prepare)|prepublish|(?:pre|post)-(?:install|update)-cmd|post-autoload-dump)"\s*:\s*("(?:[^"\\]|\\.)*"|\[|$)`)
	versionValue   = lazy(`^"[~^]?\d[\d.x]*"$`)
	lockedScript   = lazy(`"hasInstallScript"\s*:\s*true|requiresBuild: true`)
	lockedPackage  = lazy(`^\s*"(?:[^"]*node_modules/)([^"]+)": \{|^  '?/?(@?[^@\s]+)[@/]\d\S*:\s*$`)

	// address captures the scheme, the host and the first segment of the path.
	address    = lazy(`(?i)\b([a-z][a-z0-9+]*)://(?:[^\s/\\?#"']*@)?([^\s/\\?#"',}]+)/?([\w.-]*)`)
	shorthand  = lazy(`\b(github|gitlab|bitbucket):([\w.-]+)/`)
	scpAddress = lazy(`(?:^|[\s"'])git@([\w.-]+):`)
	// Links to read, as opposed to download.
	linkKey     = lazy(`^\s*"?(?:funding|deprecated|homepage|description|license|notification-url|issues|docs|documentation|wiki|forum|chat|irc|rss|security|source|_readme)"?: +[^\s{\[]|^\s*(?:#|<|"Read more about it)`)
	sectionLine = lazy(`^\s*"([^"]+)": [\[{]\s*$`)
)

// defaultSources are where each package manager downloads from unless told otherwise.
var defaultSources = map[string][]string{
	"package-lock.json": npmSources, "npm-shrinkwrap.json": npmSources, "yarn.lock": npmSources, "pnpm-lock.yaml": npmSources, "bun.lock": npmSources,
	"poetry.lock": pythonSources, "pipfile.lock": pythonSources, "pdm.lock": pythonSources, "uv.lock": pythonSources, "pylock.toml": pythonSources,
	"cargo.lock":          {"github.com/rust-lang", "index.crates.io"},
	"gemfile.lock":        {"rubygems.org"},
	"gems.locked":         {"rubygems.org"},
	"pubspec.lock":        {"pub.dev"},
	".terraform.lock.hcl": {"registry.terraform.io", "registry.opentofu.org"},
	"composer.lock":       {"api.github.com", "github.com"},
}

var (
	npmSources    = []string{"registry.npmjs.org", "registry.yarnpkg.com"}
	pythonSources = []string{"pypi.org", "files.pythonhosted.org"}
	// Anyone can publish on these, so a source is the host with the account.
	forges = []string{"github.com", "codeload.github.com", "raw.githubusercontent.com", "gitlab.com", "bitbucket.org"}
)

// installScripts reports a script that the removed lines do not already hold, as they would for one that only moved.
func (r *report) installScripts(f diff.File) {
	name := path.Base(f.Path)
	manifest := name == "package.json" || name == "composer.json"
	if !manifest && !bump.IsLockFile(f.Path) {
		return
	}
	type script struct {
		identity string
		line     int
	}
	var added []script
	removed := map[string]int{}
	note := func(line diff.Line, identity string) {
		if line.Op == diff.Added {
			added = append(added, script{identity, line.Number})
		} else {
			removed[identity]++
		}
	}
	var oldPackage, newPackage string
	for line := range f.Lines() {
		switch {
		case line.Op == diff.Hunk:
			oldPackage, newPackage = "", ""
		case manifest:
			for _, m := range manifestScript.compiled().FindAllStringSubmatch(line.Text, -1) {
				if line.Changed() && !versionValue.compiled().MatchString(m[2]) {
					note(line, m[1]+m[2])
				}
			}
		case strings.Contains(line.Text, "true") && lockedScript.compiled().MatchString(line.Text):
			switch line.Op {
			case diff.Added:
				note(line, newPackage)
			case diff.Removed:
				note(line, oldPackage)
			}
		default:
			if m := lockedPackage.compiled().FindStringSubmatch(line.Text); m != nil {
				if line.Op != diff.Added {
					oldPackage = m[1] + m[2]
				}
				if line.Op != diff.Removed {
					newPackage = m[1] + m[2]
				}
			}
		}
	}
	for _, s := range added {
		if removed[s.identity]--; removed[s.identity] < 0 {
			r.add(reason.InstallScript, f.Path, s.line, "A new or changed script will run when packages are installed. Review what it does.")
		}
	}
}

// downloadHosts reports a source that neither the unchanged nor the removed lines download from.
func (r *report) downloadHosts(f diff.File) {
	if !bump.IsLockFile(f.Path) {
		return
	}
	name := strings.ToLower(path.Base(f.Path))
	npmJSON := name == "package-lock.json" || name == "npm-shrinkwrap.json"
	known := map[string]bool{}
	for _, source := range defaultSources[name] {
		known[source] = true
	}
	firstAdded := map[string]int{}
	var order []string
	section := ""
	for line := range f.Lines() {
		if line.Op == diff.Hunk {
			section = ""
			continue
		}
		if m := sectionLine.compiled().FindStringSubmatch(line.Text); m != nil {
			section = m[1]
		}
		sources := sourcesIn(line.Text)
		if len(sources) == 0 || !strings.Contains(line.Text, "resolved") && isLink(line.Text, section, npmJSON) {
			continue
		}
		for _, source := range sources {
			if line.Op != diff.Added {
				known[source] = true
			} else if _, seen := firstAdded[source]; !seen {
				firstAdded[source] = line.Number
				order = append(order, source)
			}
		}
	}
	for _, source := range order {
		if host, _, _ := strings.Cut(source, "/"); !known[source] && !known[host] {
			r.add(reason.NewDownloadHost, f.Path, firstAdded[source], "The lock file now downloads from %.100q. Check that you trust it.", Redact(source))
		}
	}
}

func isLink(text, section string, npmJSON bool) bool {
	text = strings.TrimSpace(text)
	// npm uses "url" and bare addresses only for funding, whose heading may lie outside the hunk.
	if strings.HasPrefix(text, `"url"`) || strings.HasPrefix(text, `"http`) {
		return npmJSON || section == "funding"
	}
	return linkKey.compiled().MatchString(text)
}

func sourcesIn(text string) []string {
	// Terraform names a provider by its registry, without a scheme.
	if provider, ok := strings.CutPrefix(text, `provider "`); ok {
		text = "https://" + provider
	}
	if !strings.Contains(text, "/") || !strings.Contains(text, ":") {
		return nil
	}
	text = strings.ReplaceAll(text, `\/`, "/")
	if strings.Contains(text, "git") || strings.Contains(text, "bitbucket:") {
		text = scpAddress.compiled().ReplaceAllString(text, " ssh://$1/")
		text = shorthand.compiled().ReplaceAllStringFunc(text, func(s string) string {
			forge, account, _ := strings.Cut(s, ":")
			if forge == "bitbucket" {
				return "https://bitbucket.org/" + account
			}
			return "https://" + forge + ".com/" + account
		})
	}
	if !strings.Contains(text, "://") {
		return nil
	}
	var sources []string
	for _, m := range address.compiled().FindAllStringSubmatch(text, -1) {
		// A checksum in Base64 can start with two slashes.
		if hashStart.compiled().MatchString(m[1] + ":") {
			continue
		}
		source := strings.ToLower(m[2])
		if slices.Contains(forges, source) {
			source += "/" + strings.ToLower(m[3])
		}
		// A known host without TLS is not the same source.
		if strings.HasSuffix(strings.ToLower(m[1]), "http") {
			source = "http://" + source
		}
		sources = append(sources, source)
	}
	return sources
}
