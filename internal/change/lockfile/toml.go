package lockfile

import (
	"bytes"
	"cmp"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/approvebot/approvebot/internal/change/deps"
)

// graph finds the direct dependencies in a lock file that lists the project's own packages among the others.
type graph struct {
	file     *deps.File
	versions map[string][]string
}

func newGraph(file *deps.File) graph {
	g := graph{file, map[string][]string{}}
	for _, p := range file.Packages {
		g.versions[p.Name] = append(g.versions[p.Name], p.Version)
	}
	return g
}

// own notes a package of the project itself.
func (g graph) own(name string) {
	g.file.ListsDirect = true
	g.versions[name] = append(g.versions[name], "")
}

// need notes a dependency, by one of the project's own packages if By is set. Its version is given only where there are several.
func (g graph) need(use deps.Use) {
	versions := g.versions[use.Name]
	if len(versions) == 0 {
		g.file.Partial = true
	} else if use.Version = cmp.Or(use.Version, versions[0]); use.By != "" && use.Version != "" {
		g.file.Direct = append(g.file.Direct, use)
	}
}

func readCargo(name string, text []byte) (deps.File, error) {
	var lock struct {
		Version int
		Package []struct {
			Name, Version, Source string
			Dependencies          []string
		}
	}
	if err := toml.Unmarshal(text, &lock); err != nil || len(lock.Package) == 0 && lock.Version == 0 {
		return deps.File{}, errShape
	}
	file, err := library(name, text)
	// Formats 1 and 2 state no version.
	file.Format = strconv.Itoa(max(lock.Version, 2))
	if err := cmp.Or(err, knownFormat(file.Format, "2", "3", "4")); err != nil {
		return file, err
	}
	g, fetched := newGraph(&file), 0
	for _, p := range lock.Package {
		if p.Source == "" {
			g.own(p.Name)
		} else {
			fetched++
		}
	}
	// The library goes by lines, and misses a package that is laid out otherwise.
	if fetched != len(file.Packages) {
		return file, errShape
	}
	for _, p := range lock.Package {
		for _, dependency := range p.Dependencies {
			words := append(strings.Fields(dependency), "", "")
			use := deps.Use{Name: words[0], Version: words[1]}
			if p.Source == "" {
				use.By = p.Name
			}
			g.need(use)
		}
	}
	// Cargo always lists the project, and has since the first version that states its format.
	file.Partial = file.Partial || !file.ListsDirect
	return file, nil
}

// readCargoManifest drops the package's own table, where the library refuses what a workspace passes down.
func readCargoManifest(name string, text []byte) (deps.File, error) {
	return library(name, bytes.ReplaceAll(text, []byte("[package]"), []byte("[own]")))
}

type uvDependency struct{ Name, Version string }

func readUV(name string, text []byte) (deps.File, error) {
	var lock struct {
		Version int
		Package []struct {
			Name                 string
			Source               struct{ Registry, Git, URL, Path, Editable, Virtual, Directory string }
			Dependencies         []uvDependency
			OptionalDependencies map[string][]uvDependency `toml:"optional-dependencies"`
			DevDependencies      map[string][]uvDependency `toml:"dev-dependencies"`
		}
	}
	if err := toml.Unmarshal(text, &lock); err != nil || lock.Version == 0 {
		return deps.File{}, errShape
	}
	all, err := library(name, text)
	file := deps.File{Format: strconv.Itoa(lock.Version)}
	if err := cmp.Or(err, knownFormat(file.Format, "1")); err != nil {
		return file, err
	}
	own := map[string]bool{}
	for i, p := range lock.Package {
		if p.Source.Editable+p.Source.Virtual+p.Source.Directory != "" {
			own[p.Name] = true
			continue
		}
		if all.Packages[i].Source = p.Source.Registry; p.Source.Git+p.Source.URL+p.Source.Path != "" {
			all.Packages[i].Source = deps.Elsewhere
		}
		file.Packages = append(file.Packages, all.Packages[i])
	}
	g := newGraph(&file)
	for name := range own {
		g.own(name)
	}
	for _, p := range lock.Package {
		need := func(list []uvDependency, development bool) {
			for _, d := range list {
				use := deps.Use{Name: d.Name, Version: d.Version, Development: development}
				if own[p.Name] {
					use.By = p.Name
				}
				g.need(use)
			}
		}
		need(p.Dependencies, false)
		for _, list := range p.OptionalDependencies {
			need(list, false)
		}
		for _, list := range p.DevDependencies {
			need(list, true)
		}
	}
	file.Partial = file.Partial || !file.ListsDirect
	return file, nil
}
