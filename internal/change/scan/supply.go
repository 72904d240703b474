package scan

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/git-pkgs/purl"

	"github.com/approvebot/approvebot/internal/change/bump"
	"github.com/approvebot/approvebot/internal/change/deps"
	"github.com/approvebot/approvebot/internal/change/diff"
	"github.com/approvebot/approvebot/internal/reason"
)

var (
	// A value that starts like a version belongs to a dependency that has a script's name.
	manifestScript = lazy(`"((?:pre|post)?(?:install|prepare)|prepublish|(?:pre|post)-(?:install|update)-cmd|post-autoload-dump)"\s*:\s*("(?:[^"\\]|\\.)*"|\[|$)`)
	versionValue   = lazy(`^"[~^]?\d[\d.x]*"$`)
	lockedScript   = lazy(`"hasInstallScript"\s*:\s*true|requiresBuild: true`)

	// address captures the scheme, the host and the first segment of the path.
	address    = lazy(`(?i)\b([a-z][a-z0-9+]*)://(?:[^\s/\\?#"']*@)?([^\s/\\?#"',}]+)/?([\w.-]*)`)
	shorthand  = lazy(`\b(github|gitlab|bitbucket):([\w.-]+)/`)
	scpAddress = lazy(`(?:^|[\s"'])git@([\w.-]+):`)
	// Links to read, as opposed to download.
	linkKey     = lazy(`^\s*"?(?:funding|deprecated|homepage|description|license|notification-url|issues|docs|documentation|wiki|forum|chat|irc|rss|security|source|_readme)"?: +[^\s{\[]|^\s*(?:#|<|"Read more about it)`)
	sectionLine = lazy(`^\s*"([^"]+)": [\[{]\s*$`)
)

// packageTypes names each ecosystem as a package URL does, which knows its default registry.
var packageTypes = map[string]string{"npm": "npm", "pip": "pypi", "cargo": "cargo", "bundler": "gem", "composer": "composer", "pub": "pub", "mix": "hex"}

// furtherSources are defaults of a package manager that the library does not know. Without them, every package
// in a lock file of Yarn 1, or in a Python one that names only its downloads, would pass for private and go unchecked.
var furtherSources = map[string][]string{
	"npm":      {"registry.yarnpkg.com"},
	"pip":      {"files.pythonhosted.org"},
	"cargo":    {"github.com/rust-lang"},
	"composer": {"api.github.com", "github.com"},
}

var (
	// Anyone can publish on these, so a source is the host with the account.
	forges = []string{"github.com", "codeload.github.com", "raw.githubusercontent.com", "gitlab.com", "bitbucket.org"}
)

// IsDefaultHost reports whether a package's source is where its ecosystem downloads from unless told otherwise.
// So is an empty one: a lock file records no source for the registry that is configured.
func IsDefaultHost(ecosystem, source string) bool {
	return source == "" || slices.ContainsFunc(sourcesIn(source), func(s string) bool { return isDefaultSource(ecosystem, strings.TrimPrefix(s, "http://")) })
}

func isDefaultSource(ecosystem, source string) bool {
	registry := deps.Registry(ecosystem)
	host, _, _ := strings.Cut(source, "/")
	// Pub's downloads have moved to the host that the library knows as its website.
	if registry == "pub" && strings.HasPrefix(purl.TypeInfo("pub").RegistryConfig.BaseURL, "https://"+host+"/") {
		return true
	}
	// The library takes every subdomain for the default, and that of Python's test index is not.
	return slices.Contains(furtherSources[registry], source) || slices.Contains(furtherSources[registry], host) ||
		!strings.HasPrefix(host, "test.") && purl.IsDefaultRegistry(packageTypes[registry], "https://"+host)
}

// installScripts reports a manifest's script that the removed lines do not already hold, as they would for one that only moved.
func (r *report) installScripts(f diff.File) {
	if name := path.Base(f.Path); name != "package.json" && name != "composer.json" {
		return
	}
	type script struct {
		identity string
		line     int
	}
	var added []script
	removed := map[string]int{}
	for line := range f.Lines() {
		for _, m := range manifestScript.compiled().FindAllStringSubmatch(line.Text, -1) {
			switch {
			case versionValue.compiled().MatchString(m[2]):
			case line.Op == diff.Added:
				added = append(added, script{m[1] + m[2], line.Number})
			case line.Op == diff.Removed:
				removed[m[1]+m[2]]++
			}
		}
	}
	for _, s := range added {
		if removed[s.identity]--; removed[s.identity] < 0 {
			r.add(reason.InstallScript, f.Path, s.line, "A new or changed script will run when packages are installed. Review what it does.")
		}
	}
}

// lockedScripts reports a package with an install script, unless some version of it had one before.
func (r *report) lockedScripts(f diff.File, lock deps.Edit) {
	known := map[string]bool{}
	for _, p := range lock.Before.Packages {
		known[p.Name] = known[p.Name] || p.InstallScript
	}
	for _, p := range lock.After.Packages {
		if p.InstallScript && !known[p.Name] {
			known[p.Name] = true
			r.add(reason.InstallScript, f.Path, r.scriptLine(f, p.Name), "%q will now run a script when it is installed. Review what it does.", Redact(p.Name))
		}
	}
}

// scriptLine finds the first added mark of an install script after the package's name, for a finding that will be listed.
func (r *report) scriptLine(f diff.File, name string) (first int) {
	if r.counts[reason.InstallScript] >= maxPerCode {
		return 0
	}
	named := false
	for line := range f.Lines() {
		named = named || strings.Contains(line.Text, "/"+name)
		if line.Op == diff.Added && lockedScript.compiled().MatchString(line.Text) {
			if named {
				return line.Number
			}
			first = cmp.Or(first, line.Number)
		}
	}
	return first
}

// unreadable reports a lock file that hides what the change brings in, or how far a bump goes.
func (r *report) unreadable(lock deps.Edit, isBump bool) {
	switch {
	case lock.After.Unreadable != "":
		r.add(reason.LockfileUnreadable, lock.Path, 0, "%.200q could not be read: %s. What it brings in is not known, so review it.", Redact(lock.Path), lock.After.Unreadable)
	case lock.Before.Unreadable != "" && isBump:
		r.add(reason.LockfileUnreadable, lock.Path, 0, "%.200q could not be read as it was before: %s. How far its packages move is not known, so review it.", Redact(lock.Path), lock.Before.Unreadable)
	}
}

// downloadHosts reports a source that the file did not download from before.
func (r *report) downloadHosts(f diff.File, before deps.File) {
	if !bump.IsLockFile(f.Path) {
		return
	}
	name := strings.ToLower(path.Base(f.Path))
	npmJSON := name == "package-lock.json" || name == "npm-shrinkwrap.json"
	known := map[string]bool{}
	origins := map[string]bool{}
	for _, p := range before.Packages {
		origins[p.Source] = true
	}
	for origin := range origins {
		for _, source := range sourcesIn(origin) {
			known[source] = true
		}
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
		if !known[source] && !isDefaultSource(bump.EcosystemOf(f.Path), source) {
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
