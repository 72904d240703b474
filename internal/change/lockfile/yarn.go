package lockfile

import (
	"net/url"
	"strings"

	"github.com/approvebot/approvebot/internal/change/deps"
)

// entry is a line of a file with the lines that are indented under it.
type entry struct{ heading, body string }

// entries splits a text at the lines that have exactly the given indentation.
func entries(text, indent string) (list []entry, err error) {
	at, bodyAt := 0, 0
	for line := range strings.Lines(text) {
		at += len(line)
		rest, indented := strings.CutPrefix(strings.TrimRight(line, " \n"), indent)
		switch trimmed := strings.TrimSpace(line); {
		case trimmed == "" || trimmed[0] == '#':
		case indented && rest[0] != ' ' && len(list) < maxPackages:
			list, bodyAt = append(list, entry{heading: rest}), at
		case indented && rest[0] == ' ' && len(list) > 0:
			list[len(list)-1].body = text[bodyAt:at]
		default:
			return nil, errShape
		}
	}
	return list, nil
}

// pair splits a heading such as `name: value`, or Yarn 1's `name "value"`.
func (e entry) pair() (key, value string) {
	key, value, _ = strings.Cut(e.heading, " ")
	return unquote(strings.TrimSuffix(key, ":")), unquote(value)
}

func unquote(text string) string { return strings.Trim(text, `"' `) }

// readYarn reads both Yarn 1's format and the later ones. The library keeps
// one version of each package, and takes an alias for the package.
func readYarn(_ string, text []byte) (deps.File, error) {
	list, err := entries(string(text), "")
	if err != nil || len(list) == 0 && !strings.Contains(string(text), "yarn lockfile v1") {
		return deps.File{}, errShape
	}
	file := deps.File{Format: "1", Partial: endsMidLine(text)}
	// A descriptor is a name with the range that someone asks for.
	byDescriptor, listed := map[string]deps.Package{}, map[string]bool{}
	var wanted []string
	var uses []deps.Use
	for _, e := range list {
		y, err := readYarnEntry(e)
		if err != nil {
			return file, err
		}
		if e.heading == "__metadata:" {
			file.Format, file.ListsDirect = y.version, true
			continue
		}
		for _, descriptor := range y.descriptors {
			name, _ := cutVersion(descriptor)
			listed[name] = true
		}
		p, local := y.release()
		for _, need := range y.needs {
			wanted = append(wanted, need.Name)
			if need.By = y.resolution; strings.Contains(y.resolution, "@workspace:") {
				uses = append(uses, need)
			}
		}
		if !local {
			file.Packages = append(file.Packages, p)
			for _, descriptor := range y.descriptors {
				byDescriptor[descriptor] = p
			}
		}
	}
	for _, name := range wanted {
		file.Partial = file.Partial || !listed[name]
	}
	file.Direct = resolveYarn(uses, byDescriptor, file.Packages)
	return file, nil
}

// resolveYarn finds the version that each range got. A catalog or an override
// changes the descriptor, and then every copy of the package counts.
func resolveYarn(uses []deps.Use, byDescriptor map[string]deps.Package, packages []deps.Package) (direct []deps.Use) {
	copies := map[string][]deps.Package{}
	for _, p := range packages {
		copies[p.Name] = append(copies[p.Name], p)
	}
	for _, use := range uses {
		found := copies[use.Name]
		for _, protocol := range []string{"@", "@npm:"} {
			if p, ok := byDescriptor[use.Name+protocol+use.Version]; ok {
				found = []deps.Package{p}
			}
		}
		for _, p := range found[:min(len(found), maxPackages+1-len(direct))] {
			direct = append(direct, deps.Use{By: use.By, Name: p.Name, Version: p.Version})
		}
	}
	return direct
}

type yarnEntry struct {
	descriptors []string
	// Yarn 1 writes resolved, an address. Later versions write resolution, such as "name@npm:1.2.3".
	version, resolved, resolution string
	needs                         []deps.Use
}

func readYarnEntry(e entry) (y yarnEntry, err error) {
	heading, ok := strings.CutSuffix(e.heading, ":")
	fields, err := entries(e.body, "  ")
	if !ok || err != nil {
		return y, errShape
	}
	for descriptor := range strings.SplitSeq(heading, ", ") {
		y.descriptors = append(y.descriptors, unquote(descriptor))
	}
	for _, field := range fields {
		if strings.Count(field.heading, `"`)%2 != 0 {
			return y, errShape
		}
		switch key, value := field.pair(); key {
		case "version":
			y.version = value
		case "resolved":
			y.resolved = value
		case "resolution":
			y.resolution = value
		case "dependencies":
			needs, err := entries(field.body, "    ")
			if err != nil {
				return y, err
			}
			for _, need := range needs {
				name, wanted := need.pair()
				y.needs = append(y.needs, deps.Use{Name: name, Version: wanted})
			}
		}
	}
	if y.version == "" {
		return y, errShape
	}
	return y, nil
}

func (y yarnEntry) release() (p deps.Package, local bool) {
	p = deps.Package{Version: y.version, Source: y.resolved}
	if y.resolution == "" {
		var wanted string
		p.Name, wanted = cutVersion(y.descriptors[0])
		if target, aliased := strings.CutPrefix(wanted, "npm:"); aliased && strings.LastIndex(target, "@") > 0 {
			p.Name, _ = cutVersion(target)
		}
		return p, isLocal(wanted)
	}
	name, reference := cutVersion(y.resolution)
	p.Name = name
	if _, archive, found := strings.Cut(reference, "__archiveUrl="); found {
		p.Source, _ = url.QueryUnescape(archive)
	} else if !strings.HasPrefix(reference, "npm:") {
		p.Source = deps.Elsewhere
	}
	// A patched package has an entry without the patch as well.
	return p, isLocal(reference) || strings.HasPrefix(reference, "patch:")
}
