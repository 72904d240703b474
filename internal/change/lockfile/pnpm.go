package lockfile

import (
	"cmp"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/approvebot/approvebot/internal/change/deps"
)

var (
	// Version 5 writes a package as /name/1.2.3_peers.
	oldPNPMKey  = regexp.MustCompile(`^/((?:@[^/]+/)?[^/@]+)/(\d[^_/]*)(?:_.*)?$`)
	pnpmAddress = regexp.MustCompile(`\b(?:tarball|repo): ['"]?([^\s,'"}]+)`)
)

// fields walks a YAML map. Decoding one would compare each of its keys with all the others.
func fields(node *yaml.Node) map[string]*yaml.Node {
	values := map[string]*yaml.Node{}
	for i := 0; node != nil && node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
		values[node.Content[i].Value] = node.Content[i+1]
	}
	return values
}

// readPNPM reads each document of the file: pnpm can lock its own version in one before the project's.
// The library reads no importers, and misreads a package with scoped peers or an address.
func readPNPM(_ string, text []byte) (file deps.File, err error) {
	for document := range strings.SplitSeq(strings.TrimPrefix(string(text), "---\n"), "\n---\n") {
		if strings.TrimSpace(document) == "" && file.Format != "" {
			continue
		}
		if err := readPNPMDocument(&file, document); err != nil {
			return file, err
		}
	}
	return file, nil
}

func readPNPMDocument(file *deps.File, document string) error {
	sections, err := entries(document, "")
	if err != nil {
		return err
	}
	// The two long sections go by lines, since a YAML parser would take a gigabyte for the largest files.
	var head strings.Builder
	var packages string
	hasSnapshots := false
	for _, section := range sections {
		switch key, value := section.pair(); {
		case key == "snapshots":
			hasSnapshots = true
		case key == "packages" && value == "":
			packages = section.body
		case key == "packages" && value != "{}":
			return errShape
		default:
			head.WriteString(section.heading + "\n" + section.body + "\n")
		}
	}
	top := []byte(head.String())
	if count(top, "\n,") > maxTreeParts/2 {
		return errIntricate
	}
	var parsed yaml.Node
	if err := yaml.Unmarshal(top, &parsed); err != nil || len(parsed.Content) == 0 {
		return errShape
	}
	lock := fields(parsed.Content[0])
	if lock["lockfileVersion"] == nil {
		return errShape
	}
	file.Format = lock["lockfileVersion"].Value
	if err := knownFormat(file.Format, "5", "6", "7", "9"); err != nil {
		return err
	}
	file.Partial = file.Partial || file.Format[0] == '9' && packages != "" && !hasSnapshots
	if err := readPNPMPackages(file, packages); err != nil {
		return err
	}
	importers := fields(lock["importers"])
	if len(importers) == 0 {
		importers["."] = parsed.Content[0]
	}
	readPNPMImporters(file, importers)
	return nil
}

func readPNPMPackages(file *deps.File, section string) error {
	list, err := entries(section, "  ")
	if err != nil {
		return err
	}
	for _, e := range list {
		key, ok := strings.CutSuffix(strings.TrimSuffix(e.heading, " {}"), ":")
		lines, err := entries(e.body, "    ")
		if !ok || err != nil || strings.Count(e.body, "{") > strings.Count(e.body, "}") {
			return errShape
		}
		var p deps.Package
		if p.Name, p.Version = pnpmRelease(unquote(key)); isLocal(p.Version) || isLocal(p.Name) {
			continue
		}
		for _, field := range lines {
			switch key, value := field.pair(); key {
			case "name":
				p.Name = value
			case "version":
				p.Version = value
			case "dev":
				p.Development = value == "true"
			case "requiresBuild":
				p.InstallScript = value == "true"
			case "resolution":
				if m := pnpmAddress.FindStringSubmatch(value + field.body); m != nil {
					p.Source = m[1]
				}
			}
		}
		file.Packages = append(file.Packages, p)
	}
	return nil
}

func pnpmRelease(key string) (name, version string) {
	if m := oldPNPMKey.FindStringSubmatch(key); m != nil {
		return m[1], m[2]
	}
	key, _, _ = strings.Cut(strings.TrimPrefix(key, "/"), "(")
	return cutVersion(key)
}

func readPNPMImporters(file *deps.File, importers map[string]*yaml.Node) {
	listed := map[string]bool{}
	for _, p := range file.Packages {
		listed[p.Name] = true
	}
	for member, importer := range importers {
		for _, list := range []string{"devDependencies", "dependencies", "optionalDependencies"} {
			for name, got := range fields(fields(importer)[list]) {
				file.ListsDirect = true
				// Up to format 5 it is the bare version.
				version, _, _ := strings.Cut(cmp.Or(fields(got)["version"], got).Value, "(")
				if isLocal(version) {
					continue
				}
				if version != "" && '0' <= version[0] && version[0] <= '9' {
					version, _, _ = strings.Cut(version, "_")
				} else if !strings.Contains(version, ":") {
					// An alias gives the real name before the version.
					target, targetVersion := pnpmRelease(version)
					if targetVersion != "" {
						name = target
					}
					version = cmp.Or(targetVersion, version)
				}
				file.Direct = append(file.Direct, deps.Use{By: member, Name: name, Version: version, Development: list == "devDependencies"})
				file.Partial = file.Partial || !listed[name]
			}
		}
	}
}
