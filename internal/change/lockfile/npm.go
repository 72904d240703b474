package lockfile

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"strings"

	"github.com/approvebot/approvebot/internal/change/deps"
)

// requirements are the lists in which a package.json asks for packages.
type requirements struct {
	Dependencies         map[string]string `json:"dependencies"`
	DevDependencies      map[string]string `json:"devDependencies"`
	OptionalDependencies map[string]string `json:"optionalDependencies"`
	PeerDependencies     map[string]string `json:"peerDependencies"`
}

// names maps each name to whether only development needs it.
func (r requirements) names() map[string]bool {
	names := map[string]bool{}
	for i, list := range []map[string]string{r.PeerDependencies, r.DevDependencies, r.OptionalDependencies, r.Dependencies} {
		for name := range list {
			names[name] = i == 1
		}
	}
	return names
}

type npmEntry struct {
	requirements
	// Name is set when the package is installed under an alias.
	Name, Version, Resolved     string
	Dev, Link, HasInstallScript bool
}

// readNPM decodes versions 2 and 3 itself: the library goes by their indentation, and takes an alias for the package.
func readNPM(name string, text []byte) (deps.File, error) {
	var lock struct {
		LockfileVersion json.Number
		Packages        map[string]npmEntry
	}
	if err := json.Unmarshal(text, &lock); err != nil {
		return deps.File{}, err
	}
	format := lock.LockfileVersion.String()
	if err := knownFormat(format, "1", "2", "3"); err != nil {
		return deps.File{}, err
	}
	if lock.Packages == nil {
		return readOldNPM(name, text, format)
	}
	file := deps.File{Format: format}
	installed := map[string]deps.Package{}
	for at, entry := range lock.Packages {
		if folder := strings.LastIndex(at, "node_modules/"); folder >= 0 && !entry.Link {
			installed[at] = deps.Package{
				Name: cmp.Or(entry.Name, at[folder+len("node_modules/"):]), Version: entry.Version,
				Source: entry.Resolved, Development: entry.Dev, InstallScript: entry.HasInstallScript,
			}
			file.Packages = append(file.Packages, installed[at])
		}
	}
	for member, entry := range lock.Packages {
		if strings.Contains(member, "node_modules/") || len(member) > maxName {
			continue
		}
		for alias, development := range entry.names() {
			file.ListsDirect = true
			// Node looks in the member's own folder, and then in each one above.
			for folder := path.Clean("/" + member); ; folder = path.Dir(folder) {
				p, found := installed[path.Join(folder, "node_modules", alias)[1:]]
				if found {
					file.Direct = append(file.Direct, deps.Use{By: member, Name: p.Name, Version: p.Version, Development: development})
				}
				if found || folder == "/" {
					break
				}
			}
		}
	}
	return file, nil
}

func readOldNPM(name string, text []byte, format string) (deps.File, error) {
	file, err := library(name, text)
	if format == "3" && strings.Contains(string(text), `"dependencies"`) {
		return file, errShape
	}
	for i, p := range file.Packages {
		if target, aliased := strings.CutPrefix(p.Version, "npm:"); aliased {
			file.Packages[i].Name, file.Packages[i].Version = cutVersion(target)
		}
	}
	file.Format = format
	return file, err
}

var trailingComma = regexp.MustCompile(`,(\s*[}\]])`)

// readBun decodes the file itself: the library keeps one version of each package.
func readBun(_ string, text []byte) (deps.File, error) {
	var lock struct {
		LockfileVersion json.Number
		Workspaces      map[string]npmEntry
		Packages        map[string][]json.RawMessage
	}
	if err := json.Unmarshal(trailingComma.ReplaceAll(text, []byte("$1")), &lock); err != nil {
		return deps.File{}, err
	}
	file := deps.File{Format: lock.LockfileVersion.String(), ListsDirect: true}
	if err := knownFormat(file.Format, "0", "1", "2"); err != nil {
		return file, err
	}
	installed := map[string]deps.Package{}
	for at, entry := range lock.Packages {
		var release, source string
		if len(entry) == 0 || json.Unmarshal(entry[0], &release) != nil {
			return file, errShape
		}
		if len(entry) > 1 {
			// Only a package from a registry has an address here.
			_ = json.Unmarshal(entry[1], &source)
		}
		if name, version := cutVersion(release); !isLocal(version) {
			installed[at] = deps.Package{Name: name, Version: version, Source: source}
		}
	}
	for p := range maps.Values(installed) {
		file.Packages = append(file.Packages, p)
	}
	for member, entry := range lock.Workspaces {
		for alias, development := range entry.names() {
			if p := cmp.Or(installed[entry.Name+"/"+alias], installed[alias]); p.Name != "" {
				file.Direct = append(file.Direct, deps.Use{By: member, Name: p.Name, Version: p.Version, Development: development})
			}
		}
	}
	return file, nil
}

// isLocal reports whether what stands in a version's place points into the repository.
func isLocal(version string) bool {
	protocol, _, found := strings.Cut(version, ":")
	return found && (protocol == "workspace" || protocol == "link" || protocol == "portal" || protocol == "file" || protocol == "root")
}
