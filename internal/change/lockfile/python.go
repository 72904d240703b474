package lockfile

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/approvebot/approvebot/internal/change/deps"
)

// The library does not say where these formats take a package from, and a private name must not be looked up.

type download struct{ URL string }

func firstURL(downloads []download) string { return append(downloads, download{})[0].URL }

// readPoetry reads PDM's lock file too.
func readPoetry(name string, text []byte) (deps.File, error) {
	var lock struct {
		Metadata *struct {
			Poetry string `toml:"lock-version"`
			PDM    string `toml:"lock_version"`
		}
		Package []struct {
			Groups []string
			// Only PDM writes these.
			Git, Path, URL string
			Files          []download
		}
	}
	if err := toml.Unmarshal(text, &lock); err != nil || lock.Metadata == nil && len(lock.Package) == 0 {
		return deps.File{}, errShape
	}
	file, err := library(name, text)
	if err != nil {
		return file, err
	}
	for i, entry := range lock.Package {
		p := &file.Packages[i]
		// The library calls a package development even if the main group needs it too.
		p.Development = len(entry.Groups) > 0 && !slices.Contains(entry.Groups, "main") && !slices.Contains(entry.Groups, "default")
		if p.Source = cmp.Or(p.Source, entry.URL, firstURL(entry.Files)); entry.Git+entry.Path != "" {
			p.Source = deps.Elsewhere
		}
	}
	if file.Partial = lock.Metadata == nil; file.Partial {
		return file, nil
	}
	if file.Format = cmp.Or(lock.Metadata.Poetry, lock.Metadata.PDM); file.Format == "" {
		return file, nil
	}
	return file, knownFormat(file.Format, "1", "2", "3", "4")
}

func readPylock(_ string, text []byte) (deps.File, error) {
	var lock struct {
		Version  string `toml:"lock-version"`
		Packages []struct {
			Name, Version, Index string
			Sdist, Archive       download
			Wheels               []download
			VCS, Directory       *struct{}
		}
	}
	if err := toml.Unmarshal(text, &lock); err != nil {
		return deps.File{}, err
	}
	file := deps.File{Format: lock.Version}
	for _, p := range lock.Packages {
		source := cmp.Or(p.Index, p.Archive.URL, p.Sdist.URL, firstURL(p.Wheels))
		if p.VCS != nil || p.Directory != nil {
			source = deps.Elsewhere
		}
		file.Packages = append(file.Packages, deps.Package{Name: p.Name, Version: p.Version, Source: source})
	}
	return file, knownFormat(file.Format, "1")
}

// readPipenv reads every category. The library knows only "default" and "develop".
func readPipenv(_ string, text []byte) (file deps.File, err error) {
	var sections map[string]json.RawMessage
	var meta struct{ Sources []struct{ Name, URL string } }
	if json.Unmarshal(text, &sections) != nil || json.Unmarshal(sections["_meta"], &meta) != nil {
		return file, errShape
	}
	delete(sections, "_meta")
	indexes := map[string]string{"": ""}
	for _, index := range slices.Backward(meta.Sources) {
		// A package that names no index comes from the first.
		indexes[index.Name], indexes[""] = index.URL, index.URL
	}
	for category, section := range sections {
		var packages map[string]struct{ Version, Index, File, Git, Path string }
		if err := json.Unmarshal(section, &packages); err != nil {
			return file, err
		}
		for name, p := range packages {
			source, listed := indexes[p.Index]
			if !listed || p.Git+p.Path != "" {
				source = deps.Elsewhere
			}
			file.Packages = append(file.Packages, deps.Package{
				Name: name, Version: strings.TrimLeft(p.Version, "="), Source: cmp.Or(p.File, source), Development: category == "develop",
			})
		}
	}
	return file, nil
}
