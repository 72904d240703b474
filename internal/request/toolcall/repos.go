package toolcall

import (
	"net/url"
	"path"
	"strings"
)

var (
	repoName      = lazyRegexp(`^[\w.-]+/[\w.-]+$`)
	repoQualifier = lazyRegexp(`(?:^|[\s=+(])repo:([\w.-]+/[\w.-]+)`)

	withScheme = lazyRegexp(`^(?i:(?:https?::)?(?:https?|ssh|git|git\+ssh|ssh\+git))://(?:[^/?#]*@)?(\[[^/\]]+\]|[^/:]+)(?::\d*)?/([^?#]*)`)
	scpLike    = lazyRegexp(`^([^/@:\s]+@)?([\w.-]+):(/?[^/:\s][^:\s]*)$`)
)

// An address is a URL, or git's [user@]host:path.
type address struct {
	host string
	// path is unescaped, and has no slash at either end.
	path string
	// bare marks host:path, which is also how a refspec is written.
	bare bool
}

func parseAddress(text string) (at address, ok bool) {
	if !strings.Contains(text, ":") {
		return at, false
	}
	if match := withScheme().FindStringSubmatch(text); match != nil {
		at = address{host: match[1], path: match[2]}
	} else if match := scpLike().FindStringSubmatch(text); match != nil {
		at = address{host: match[2], path: match[3], bare: match[1] == ""}
	}
	if unescaped, err := url.PathUnescape(at.path); err == nil {
		at.path = unescaped
	}
	at.path = strings.Trim(at.path, "/")
	return at, at.path != ""
}

func (at address) onGitHub() bool {
	return strings.TrimPrefix(strings.ToLower(at.host), "www.") == "github.com"
}

// split divides the path into owner/name, which is empty if the path is shorter, and what is below.
func (at address) split() (name, below string) {
	parts := append(strings.SplitN(at.path, "/", 3), "")
	if len(parts) < 3 {
		return "", ""
	}
	return parts[0] + "/" + parts[1], parts[2]
}

// readings has the address as typed and without its dot segments, since some programs resolve them and some do not.
func (at address) readings() []address {
	resolved := at
	resolved.path = path.Clean("/" + at.path)[1:]
	return []address{at, resolved}
}

func isGitHubURL(text string) bool {
	at, ok := parseAddress(text)
	name, _ := at.split()
	return ok && name != "" && at.onGitHub()
}

func (a *analysis) repo(name string) {
	if name = strings.TrimSuffix(name, ".git"); name == "" {
		return
	}
	a.call.Repos = append(a.call.Repos, name)
	if !a.reading {
		a.changedRepos = append(a.changedRepos, name)
	}
}

// repoArgument takes OWNER/NAME, HOST/OWNER/NAME or a URL. What it cannot read
// is listed as it stands, so that no allowlist passes it by mistake.
func (a *analysis) repoArgument(text string) {
	if at, ok := parseAddress(text); ok && !at.bare {
		if name, _ := at.split(); name != "" {
			text = at.host + "/" + name
		}
	}
	if host, name, _ := strings.Cut(text, "/"); repoName().MatchString(name) {
		// gh would send its token to that host.
		a.effectIf(!strings.EqualFold(host, "github.com"))
		text = name
	}
	a.repo(text)
}

// repoURL notes the repository of a clone URL, or of a page on GitHub.
func (a *analysis) repoURL(text string) {
	if at, ok := parseAddress(text); ok && !at.bare {
		a.repoAt(at)
	}
}

func (a *analysis) repoAt(typed address) {
	for _, at := range typed.readings() {
		name, below := at.split()
		if page, _, _ := strings.Cut(below, "/"); at.onGitHub() || page == "" || page == "pull" || page == "issues" {
			a.repo(name)
		}
	}
}

// pushTarget notes where git would write. An address that is not owner/name is listed with its host, as it stands.
func (a *analysis) pushTarget(text string) {
	typed, ok := parseAddress(text)
	if !ok {
		return
	}
	for _, at := range typed.readings() {
		if name, below := at.split(); name != "" && below == "" {
			a.repo(name)
		} else {
			a.repo(at.host + "/" + at.path)
		}
	}
}

func (a *analysis) repoQualifiers(query string) {
	for _, match := range repoQualifier().FindAllStringSubmatch(query, -1) {
		a.repo(match[1])
	}
}
