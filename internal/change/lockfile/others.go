package lockfile

import (
	"bytes"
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
	// hexLine captures the package, its version and, after the last list, its repository.
	hexLine  = regexp.MustCompile(`\{:hex, :"?(\w+)"?, "([^"]+)"(?:.*\], "([^"]+)")?`)
	pubField = regexp.MustCompile(`(?m)^ +(dependency|source|url|version): (.*)$`)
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

// readMix goes by lines: the library takes an alias for the package, and does not say which repository it is from.
func readMix(_ string, text []byte) (file deps.File, err error) {
	if text = bytes.TrimSpace(text); !bytes.HasPrefix(text, []byte("%{")) {
		return file, errShape
	}
	file.Partial = !bytes.HasSuffix(text, []byte("}"))
	for line := range bytes.Lines(text) {
		m := hexLine.FindSubmatch(line)
		if m == nil {
			continue
		}
		p := deps.Package{Name: string(m[1]), Version: string(m[2])}
		if repository := string(m[3]); repository != "" && repository != "hexpm" {
			p.Source = deps.Elsewhere
		}
		file.Packages = append(file.Packages, p)
	}
	if len(file.Packages) != bytes.Count(text, []byte("{:hex,")) {
		return file, errShape
	}
	return file, nil
}

// readPub goes by lines: the library does not say where a package is from, or whether it is direct.
func readPub(_ string, text []byte) (deps.File, error) {
	sections, err := entries(string(text), "")
	at := slices.IndexFunc(sections, func(e entry) bool { return e.heading == "packages:" || e.heading == "packages: {}" })
	if err != nil || at < 0 {
		return deps.File{}, errShape
	}
	file := deps.File{Partial: !bytes.Contains(text, []byte("\nsdks:")), ListsDirect: true}
	list, err := entries(sections[at].body, "  ")
	for _, e := range list {
		values := map[string]string{}
		for _, m := range pubField.FindAllStringSubmatch(e.body, -1) {
			values[m[1]] = unquote(m[2])
		}
		name, _ := e.pair()
		p := deps.Package{Name: name, Version: values["version"], Source: values["url"]}
		switch source := values["source"]; {
		case p.Version == "":
			return file, errShape
		case source == "sdk" || source == "path":
			continue
		case source == "git":
			p.Source = deps.Elsewhere
		}
		file.Packages = append(file.Packages, p)
		if use, direct := strings.CutPrefix(values["dependency"], "direct "); direct {
			file.Direct = append(file.Direct, deps.Use{Name: p.Name, Version: p.Version, Development: use == "dev"})
		}
	}
	return file, err
}

func readComposer(name string, text []byte) (deps.File, error) {
	type entry struct {
		// Composer notifies the repository that a package was found in. It downloads from somewhere else.
		Repository   string `json:"notification-url"`
		Source, Dist *struct{}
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
		if file.Packages[i].Source = e.Repository; e.Repository == "" && (e.Source != nil || e.Dist != nil) {
			file.Packages[i].Source = deps.Elsewhere
		}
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
