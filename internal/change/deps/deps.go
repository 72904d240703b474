// Package deps names releases of packages, and says which ones a change brings in.
// It holds plain values only, so that the merge decision can import it.
package deps

import (
	"regexp"
	"strings"
)

// Release is one version of one package.
type Release struct {
	// Ecosystem is a value of request.ecosystem, such as "npm", "gomod" or "uv".
	Ecosystem string `json:"ecosystem"`
	// Name and Version are spelled as the package's registry spells them.
	Name    string `json:"name"`
	Version string `json:"version"`
}

// Arrival is a release that a change brings in.
type Arrival struct {
	Release
	// Replaces is the version that it takes the place of. It is empty for a new package or a further copy.
	Replaces string `json:"replaces,omitempty"`
	// Named marks a release that the bot says it updates, as opposed to one that comes with it.
	Named       bool `json:"named,omitempty"`
	Direct      bool `json:"direct,omitempty"`
	Development bool `json:"development,omitempty"`
	// OtherHost marks a release from anywhere but its ecosystem's default host. Its name may be private.
	OtherHost bool `json:"other_host,omitempty"`
	// MovedToDefaultHost marks a package that came from another host before the change.
	MovedToDefaultHost bool `json:"moved_to_default_host,omitempty"`
}

// Unread is a lock file or manifest whose releases are not known.
type Unread struct {
	// Ecosystem and Path are empty when GitHub left files out of the diff, since those could be of any.
	Ecosystem string `json:"ecosystem,omitempty"`
	Path      string `json:"path,omitempty"`
	// Why completes "It could not be read:".
	Why string `json:"why"`
}

// Incoming is what a change brings in: every release that its files have after and did not have before.
type Incoming struct {
	// Releases is sorted, and has each release once.
	Releases []Arrival `json:"releases,omitempty"`
	Unread   []Unread  `json:"unread,omitempty"`
}

// Hides reports whether the file could hold a release of the ecosystem.
func (u Unread) Hides(ecosystem string) bool {
	return u.Ecosystem == "" || Registry(u.Ecosystem) == Registry(ecosystem)
}

// Registry gives one name to the ecosystems that install the same packages.
func Registry(ecosystem string) string {
	switch ecosystem {
	case "bun":
		return "npm"
	case "uv":
		return "pip"
	case "gradle", "sbt":
		return "maven"
	case "docker-compose":
		return "docker"
	}
	return ecosystem
}

var pythonSeparators = regexp.MustCompile(`[-_.]+`)

// New returns the release with its name and version spelled as its registry spells them.
func New(ecosystem, name, version string) Release {
	switch Registry(ecosystem) {
	case "pip":
		name = pythonSeparators.ReplaceAllString(strings.ToLower(name), "-")
		version = withoutV(version)
	case "composer":
		name = strings.ToLower(name)
	case "gomod":
		if version != "" && isDigit(version[0]) {
			version = "v" + version
		}
	case "npm", "cargo", "bundler", "nuget":
		version = withoutV(version)
	}
	return Release{ecosystem, name, version}
}

// Key is equal for two spellings of one release, such as bun's and npm's, or
// 1.0 and 1.0.0 in Python. Compare and index by it, but never show it.
func (r Release) Key() Release {
	r = New(Registry(r.Ecosystem), r.Name, r.Version)
	r.Version = withoutV(r.Version)
	switch r.Ecosystem {
	case "cargo":
		r.Name = strings.ReplaceAll(strings.ToLower(r.Name), "_", "-")
	case "github-actions":
		r.Name = strings.ToLower(r.Name)
	case "pip", "nuget", "bundler", "composer":
		r.Name, r.Version = strings.ToLower(r.Name), strings.ToLower(r.Version)
		for strings.HasSuffix(r.Version, ".0") {
			r.Version = strings.TrimSuffix(r.Version, ".0")
		}
	}
	return r
}

// String gives the form that commands take, such as "npm:lodash@4.17.21".
func (r Release) String() string {
	if r.Version == "" {
		return r.Ecosystem + ":" + r.Name
	}
	return r.Ecosystem + ":" + r.Name + "@" + r.Version
}

func withoutV(version string) string {
	if len(version) > 1 && version[0] == 'v' && isDigit(version[1]) {
		return version[1:]
	}
	return version
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
