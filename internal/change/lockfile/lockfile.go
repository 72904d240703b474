// Package lockfile reads whole lock files and manifests into the packages that they list.
//
// github.com/git-pkgs/manifests does the reading wherever it gives every package.
// It takes most garbage for an empty file and seldom knows what is direct, so
// a format's reader adds a check of the file's shape, and the direct dependencies.
package lockfile

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/git-pkgs/manifests"

	"github.com/approvebot/approvebot/internal/change/deps"
)

// Revision is part of the key under which results are remembered. Raise it when a reader changes.
const Revision = "2"

const (
	// MaxSize is the largest file that is read.
	MaxSize = 20 << 20
	// A TOML parser takes many times its input in memory.
	maxTOML     = 8 << 20
	maxManifest = 2 << 20
	maxPackages = 100_000
	maxCopies   = 1000
	maxName     = 256
)

// Format is a kind of file that can be read whole.
type Format struct {
	// Name is the usual name of such a file.
	Name      string
	Ecosystem string
	// Manifest names the file beside a lock file that lists the direct dependencies, where the lock file may not.
	Manifest string
	// Limit is the largest size, in bytes.
	Limit int
	// also is a glob for other names, in lower case.
	also string
	read func(name string, text []byte) (deps.File, error)
}

var formats = []Format{
	{"package-lock.json", "npm", "package.json", MaxSize, "npm-shrinkwrap.json", readNPM},
	{"yarn.lock", "npm", "package.json", MaxSize, "", readYarn},
	{"pnpm-lock.yaml", "npm", "package.json", MaxSize, "", readPNPM},
	{"bun.lock", "bun", "", MaxSize, "", readBun},
	{"bun.lockb", "bun", "", MaxSize, "", readBinary},
	{"go.sum", "gomod", "", MaxSize, "go.work.sum", readGoSum},
	{"Cargo.lock", "cargo", "Cargo.toml", maxTOML, "", readCargo},
	{"uv.lock", "uv", "pyproject.toml", maxTOML, "", readUV},
	{"poetry.lock", "pip", "pyproject.toml", maxTOML, "", readPoetry},
	{"pdm.lock", "pip", "pyproject.toml", maxTOML, "", readPoetry},
	{"pylock.toml", "pip", "pyproject.toml", maxTOML, "pylock.*.toml", readPylock},
	{"Pipfile.lock", "pip", "Pipfile", MaxSize, "", readPipenv},
	{"Gemfile.lock", "bundler", "", MaxSize, "{*.gemfile.lock,gems.locked}", readBundler},
	{"composer.lock", "composer", "composer.json", MaxSize, "", readComposer},
	{"packages.lock.json", "nuget", "", MaxSize, "", readNuGet},
	{"gradle.lockfile", "gradle", "", MaxSize, "*gradle.lockfile", readGradle},
	{"verification-metadata.xml", "gradle", "", MaxSize, "", marked("<verification-metadata")},
	{"mix.lock", "mix", "", MaxSize, "", readMix},
	{"pubspec.lock", "pub", "", MaxSize, "", readPub},
	{"Package.resolved", "swift", "", MaxSize, "", marked(`"pins"`)},

	{"package.json", "npm", "", maxManifest, "", library},
	{"go.mod", "gomod", "", maxManifest, "", library},
	{"Cargo.toml", "cargo", "", maxManifest, "", readCargoManifest},
	{"pyproject.toml", "pip", "", maxManifest, "", library},
	{"Pipfile", "pip", "", maxManifest, "", library},
	{"requirements.txt", "pip", "", maxManifest, "*requirements*.txt", library},
	{"Gemfile", "bundler", "", maxManifest, "gems.rb", library},
	{"composer.json", "composer", "", maxManifest, "", library},
	{"pom.xml", "maven", "", maxManifest, "", library},
	{"project.csproj", "nuget", "", maxManifest, "*.{cs,fs,vb}proj", library},
	{"packages.config", "nuget", "", maxManifest, "", library},
}

// FormatOf finds the format by the file's name.
func FormatOf(file string) (Format, bool) {
	name := strings.ToLower(path.Base(file))
	for _, f := range formats {
		if strings.EqualFold(f.Name, name) || f.also != "" && doublestar.MatchUnvalidated(f.also, name) {
			return f, true
		}
	}
	return Format{}, false
}

// TooLarge stands for a file over the format's limit.
func (f Format) TooLarge() deps.File {
	return deps.File{Unreadable: fmt.Sprintf("it is larger than %d MB", f.Limit>>20)}
}

// problem is an error that quotes nothing from the file, which could hold a secret.
type problem string

func (p problem) Error() string { return string(p) }

var errShape = errors.New("the file has another shape")

// Read never fails: a file that it cannot read comes back with the reason.
func (f Format) Read(content []byte) (file deps.File) {
	if len(content) > f.Limit {
		return f.TooLarge()
	}
	defer func() {
		if recover() != nil {
			file = deps.File{Unreadable: "its parser broke"}
		}
	}()
	file, err := f.parse(bytes.ReplaceAll(bytes.TrimPrefix(content, []byte("\ufeff")), []byte("\r\n"), []byte("\n")))
	if err != nil {
		why := problem("it is not a valid " + f.Name)
		errors.As(err, &why)
		return deps.File{Unreadable: string(why)}
	}
	return file
}

func (f Format) parse(text []byte) (deps.File, error) {
	if bytes.Contains(text, []byte("\n<<<<<<< ")) {
		return deps.File{}, problem("it holds an unresolved merge conflict")
	}
	if isTOML := f.Limit == maxTOML || path.Ext(f.Name) == ".toml" || f.Name == "Pipfile"; intricate(text) || isTOML && intricateTOML(text) {
		return deps.File{}, errIntricate
	}
	file, err := f.read(f.Name, text)
	if err != nil {
		return file, err
	}
	if len(file.Packages)+len(file.Direct) > maxPackages {
		return file, problem(fmt.Sprintf("it lists more than %d packages", maxPackages))
	}
	for i, p := range file.Packages {
		if p.Name == "" || len(p.Name) > maxName || strings.ContainsFunc(p.Name, unicode.IsControl) {
			return file, errShape
		}
		file.Packages[i].Version, file.Packages[i].Source = withoutAddress(p.Version), origin(p.Source)
		if file.Packages[i].Version != p.Version {
			file.Packages[i].Source = deps.Elsewhere
		}
	}
	for i, use := range file.Direct {
		file.Direct[i].Version = withoutAddress(use.Version)
	}
	// Several readers go through maps.
	slices.SortFunc(file.Packages, func(a, b deps.Package) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Version, b.Version), cmp.Compare(a.Source, b.Source))
	})
	slices.SortFunc(file.Direct, func(a, b deps.Use) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.By, b.By), cmp.Compare(a.Version, b.Version))
	})
	file.Packages, file.Direct = slices.Compact(file.Packages), slices.Compact(file.Direct)
	for i := maxCopies; i < len(file.Packages); i++ {
		if file.Packages[i].Name == file.Packages[i-maxCopies].Name {
			return file, problem(fmt.Sprintf("it lists more than %d versions of one package", maxCopies))
		}
	}
	return file, nil
}

// withoutAddress replaces an address that stands in a version's place, since it can hold a password.
func withoutAddress(version string) string {
	if len(version) <= maxName && !strings.ContainsAny(version, ":/") && !strings.ContainsFunc(version, unicode.IsControl) {
		return version
	}
	return fmt.Sprintf("address-%.6x", sha256.Sum256([]byte(version)))
}

// origin cuts an address down to its host, and on GitHub its account.
func origin(address string) string {
	if address == "" {
		return ""
	}
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" {
		return deps.Elsewhere
	}
	start := u.Scheme + "://" + strings.ToLower(u.Host) + "/"
	if u.Host == "github.com" {
		account, _, _ := strings.Cut(strings.TrimPrefix(u.Path, "/"), "/")
		start += account
	}
	return start
}

// library takes the library's word for a file.
func library(name string, text []byte) (deps.File, error) {
	result, err := manifests.Parse(name, text)
	if err != nil {
		return deps.File{}, err
	}
	var file deps.File
	for _, d := range result.Dependencies {
		development := d.Scope == manifests.Development || d.Scope == manifests.Test
		file.Packages = append(file.Packages, deps.Package{Name: d.Name, Version: d.Version, Source: d.RegistryURL, Development: development})
		if d.Direct {
			file.Direct, file.ListsDirect = append(file.Direct, deps.Use{Name: d.Name, Version: d.Version, Development: development}), true
		}
	}
	return file, nil
}

// marked is the library's reading of a file that holds a text which every file of its format has.
func marked(mark string) func(string, []byte) (deps.File, error) {
	return func(name string, text []byte) (deps.File, error) {
		if !bytes.Contains(text, []byte(mark)) {
			return deps.File{}, errShape
		}
		return library(name, text)
	}
}

func readBinary(string, []byte) (deps.File, error) {
	return deps.File{}, problem("it is binary; Bun 1.2 and later write bun.lock in its place")
}

// knownFormat refuses a version of a format outside those that its reader was written for.
func knownFormat(version string, majors ...string) error {
	if major, _, _ := strings.Cut(version, "."); slices.Contains(majors, major) {
		return nil
	}
	if version == "" || len(version) > 8 {
		return errShape
	}
	return problem(fmt.Sprintf("version %q of its format is not known", version))
}

// cutVersion splits "name@version", where the name can start with "@".
func cutVersion(text string) (name, version string) {
	if text == "" {
		return "", ""
	}
	name, version, _ = strings.Cut(text[1:], "@")
	return text[:1] + name, version
}
