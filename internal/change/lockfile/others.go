package lockfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/internal/change/deps"
)

var (
	goSumLine   = regexp.MustCompile(`^\S+ v\S+ h1:\S+$`)
	gradleLine  = regexp.MustCompile(`^(?:#|empty=|[^\s:=]+:[^\s:=]+:[^\s=]+=)`)
	bundlerLine = regexp.MustCompile(`^(?:[A-Z][A-Z ]+$| {2,}[^()]+(?:\([^()]*\)[^()]*)?$)`)
)

// byLines is the library's reading of a file whose every line has the given form.
func byLines(name string, text []byte, form *regexp.Regexp) (deps.File, error) {
	for line := range bytes.Lines(text) {
		if line = bytes.TrimRight(line, " \n"); len(line) > 0 && !form.Match(line) {
			return deps.File{}, errShape
		}
	}
	return library(name, text)
}

// endsMidLine is the only sign of a cut in a format that has no last section.
func endsMidLine(text []byte) bool { return len(text) > 0 && text[len(text)-1] != '\n' }

func readGoSum(name string, text []byte) (deps.File, error) {
	file, err := byLines(name, text, goSumLine)
	file.Partial = endsMidLine(text)
	return file, err
}

func readGradle(name string, text []byte) (deps.File, error) {
	file, err := byLines(name, text, gradleLine)
	file.Partial = !bytes.Contains(text, []byte("empty="))
	// The library calls a package development as soon as the tests use it too.
	for i := range file.Packages {
		file.Packages[i].Development = false
	}
	return file, err
}

func readBundler(name string, text []byte) (deps.File, error) {
	if !bytes.Contains(text, []byte("  specs:")) {
		return deps.File{}, errShape
	}
	file, err := byLines(name, text, bundlerLine)
	file.Partial = !bytes.Contains(text, []byte("\nDEPENDENCIES\n"))
	// The project's own gem is listed too.
	file.Packages = slices.DeleteFunc(file.Packages, func(p deps.Package) bool { return p.Source == "." })
	return file, err
}

func readPub(name string, text []byte) (deps.File, error) {
	// The library's YAML parser compares each key of a map with all the others.
	if count(text, ":,-?") > 15*maxKeys {
		return deps.File{}, errIntricate
	}
	return marked("packages:")(name, text)
}

func readComposer(name string, text []byte) (deps.File, error) {
	type entry struct {
		// Composer notifies the repository that a package was found in. It downloads from somewhere else.
		Repository string `json:"notification-url"`
	}
	var lock struct {
		Packages    []entry
		PackagesDev []entry `json:"packages-dev"`
	}
	if err := json.Unmarshal(text, &lock); err != nil || lock.Packages == nil {
		return deps.File{}, errShape
	}
	file, err := library(name, text)
	if err != nil {
		return file, err
	}
	for i, e := range slices.Concat(lock.Packages, lock.PackagesDev) {
		file.Packages[i].Source = cmp.Or(e.Repository, deps.Elsewhere)
	}
	return file, nil
}

// readNuGet decodes the file itself: the library keeps the version of one target framework, picked at random.
func readNuGet(_ string, text []byte) (deps.File, error) {
	var lock struct {
		Version      json.Number
		Dependencies map[string]map[string]struct{ Type, Resolved string }
	}
	if err := json.Unmarshal(text, &lock); err != nil || lock.Dependencies == nil {
		return deps.File{}, errShape
	}
	file := deps.File{Format: lock.Version.String(), ListsDirect: true}
	for framework, packages := range lock.Dependencies {
		for name, p := range packages {
			if !strings.EqualFold(p.Type, "Project") {
				file.Packages = append(file.Packages, deps.Package{Name: name, Version: p.Resolved})
			}
			if strings.EqualFold(p.Type, "Direct") {
				file.Direct = append(file.Direct, deps.Use{By: framework, Name: name, Version: p.Resolved})
			}
		}
	}
	return file, knownFormat(file.Format, "1", "2", "3")
}
