package bump

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/internal/change/deps"
	"github.com/approvebot/approvebot/internal/change/diff"
)

// A bump's manifests are read from the patch, line by line. That costs no request, and finds
// versions in properties, catalogs and other places that no parser of whole files lists.

// maxLine is longer than any line that declares a version.
const maxLine = 1000

// move is a version that a file replaces with another. In a lock file, from is empty for a further copy.
type move struct {
	name, from, to string
	ecosystem      string
	// loose marks a name that is only the text before the version, as for a build property.
	loose    bool
	indirect bool
	// caret marks a range that admits every later minor version.
	caret bool
}

// concerns reports whether the move is one of the named dependency.
func (m move) concerns(name string) bool {
	_, artifact, _ := strings.Cut(name, ":")
	return sameName(m.name, name) || m.name == artifact || strings.HasSuffix(m.name, "/"+name) && !strings.HasPrefix(m.name, "@") && m.loose
}

// changes is what the diff says about versions.
type changes struct {
	manifests []move
	// locked holds every move in the lock files by lockKey, and direct those of direct dependencies.
	locked map[string][]move
	direct []move
	// toolchain holds the moves of go.mod's own lines.
	toolchain []move
	// beyondLocks reports a file that is no lock file.
	beyondLocks bool
	// partial reports that some manifest may be unseen, and unexplained a changed line that is no move.
	partial, unexplained bool
}

func (c changes) hasDirect() bool {
	return slices.ContainsFunc(c.manifests, func(m move) bool { return !m.indirect })
}

// versions holds those of one name that a file drops and gains.
type versions struct {
	like           move
	removed, added []string
}

func (v *versions) pairs() []move {
	var moves []move
	for i, to := range v.added {
		if len(v.removed) == 0 {
			break
		}
		m := v.like
		m.from, m.to = v.removed[min(i, len(v.removed)-1)], to
		if m.from != m.to {
			moves = append(moves, m)
		}
	}
	return moves
}

// syntax finds a name, a version or both in a line. A version alone belongs to the last name above it.
type syntax struct {
	pattern *regexp.Regexp
	loose   bool
}

func exact(pattern string) syntax { return syntax{pattern: regexp.MustCompile(pattern)} }
func loose(pattern string) syntax { return syntax{regexp.MustCompile(pattern), true} }

var (
	goSyntax   = []syntax{exact(`^(?:require )?(?P<name>[^\s/]+\.\S+) (?P<version>v\d[^\s/]*)(?:$|\s|/go\.mod)`)}
	jsonSyntax = []syntax{
		exact(`^"(?:version|node|npm|yarn|pnpm|php)": `),
		exact(`^"(?P<name>[^"]+)": ?"(?P<version>[~^<>=v ]*\d[^"]*)"`),
	}
	imageSyntax = []syntax{
		loose(`(?i)^(?:FROM(?: --\S+)*|(?:- )?image:) +["']?(?P<name>\S+?):(?P<version>[\w.-]+(?:@sha256:\w+)?)(?:$|[\s"'])`),
	}
	pythonSyntax = []syntax{
		exact(`^["']?(?P<name>[\w.-]+)(?:\[[^\]]*\])? ?(?P<version>(?:[=~!]=|[<>]=?) ?\d[^;#"'\\]*)`),
	}
	tomlSyntax = []syntax{
		exact(`^\[(?:\S+\.)?(?:dev-|build-)?dependencies\.(?P<name>[\w-]+)\]`),
		exact(`^version ?= ?"(?P<version>[^"]+)"`),
		exact(`^(?P<name>[\w.-]+) ?= ?(?:\{.*\bversion ?= ?)?"(?P<version>[~^<>= ]*\d[^"]*)"`),
	}
	manifestSyntax = map[string][]syntax{
		"npm": jsonSyntax, "composer": jsonSyntax, "gomod": goSyntax, "cargo": tomlSyntax,
		"docker": imageSyntax, "docker-compose": imageSyntax,
		"pip":     slices.Concat(pythonSyntax, tomlSyntax),
		"bundler": {exact(`^(?:gem|\w+\.add_\w*dependency)[ (]["'](?P<name>[^"']+)["'], *(?P<version>["'][~<>= ]*\d[^:#)]*["'])`)},
		"maven":   {exact(`^(?:<groupId>.*)?<artifactId>(?P<name>[^<]+)</artifactId>(?:\s*<version>(?P<version>\d[^<]*))?`), exact(`^<version>(?P<version>\d[^<]*)<`)},
		"gradle":  {exact(`["'](?P<name>[\w.-]+:[\w.-]+):(?P<version>\d[^"':@]*)`)},
		"nuget":   {exact(`(?:Include|Update|id)="(?P<name>[^"]+)".*\b[Vv]ersion="(?P<version>\d[^"]*)"`)},
		"github-actions": {
			exact(`uses: +["']?(?P<name>[^/\s]+/[^/@\s]+)[^@\s]*@[0-9a-f]{40}["']? +# *(?:tag=)?(?P<version>v?\d\S*)`),
			exact(`uses: +["']?(?P<name>[^/\s]+/[^/@\s]+)[^@\s]*@(?P<version>[^\s"']+)`),
		},
		"terraform":    {exact(`^source *= *"(?P<name>[^"?]+)"`), exact(`^provider "[^/"]+/(?P<name>[^"]+)"`), exact(`^version *= *"(?P<version>[^"]+)"`)},
		"helm":         {exact(`^(?:- )?name: *["']?(?P<name>[\w.-]+)`), exact(`^version: *["']?(?P<version>[^"'#]+)`)},
		"gitsubmodule": {exact(`^Subproject commit (?P<version>[0-9a-f]+)`)},
	}
	// anyVersion covers properties, version catalogs and the formats not listed above.
	anyVersion = loose(`^\W*(?P<name>[A-Za-z].*?)[\s"'=:>@(]+(?P<version>[~^]?v?\d+\.\d[\w.+-]*)`)

	toolchainSyntax = []syntax{loose(`^(?P<name>go|toolchain) (?:go)?(?P<version>\d\S*)`)}
)

func readChanges(d diff.Diff, locks []deps.Edit) changes {
	c := changes{locked: map[string][]move{}, partial: d.Truncated}
	c.readLocks(locks)
	for _, f := range d.Files {
		if IsLockFile(f.Path) {
			continue
		}
		c.beyondLocks = true
		c.partial = c.partial || !f.Whole()
		ecosystem := fileEcosystem(f)
		syntaxes := append(slices.Clone(manifestSyntax[ecosystem]), anyVersion)
		if ecosystem == "gomod" {
			c.toolchain = append(c.toolchain, toolchainMoves(f)...)
			syntaxes = append(syntaxes, toolchainSyntax...)
		}
		found, unexplained := declared(f, syntaxes)
		c.unexplained = c.unexplained || unexplained
		for _, v := range found {
			c.unexplained = c.unexplained || len(v.added) != len(v.removed) && !v.like.indirect
			for _, m := range v.pairs() {
				m.ecosystem = ecosystem
				m.indirect = m.indirect || ecosystem == "gomod" && m.name == "toolchain"
				m.caret = strings.HasPrefix(m.from, "^") || ecosystem == "cargo" && bare(m.from) == m.from
				// A compiled requirements file lists transitive packages among the direct ones.
				m.indirect = m.indirect || ecosystem == "pip" && path.Ext(f.Path) == ".txt" && strings.Contains(f.Patch, "# via")
				c.manifests = append(c.manifests, m)
			}
		}
	}
	if len(c.manifests) > 10*maxEntries {
		c.manifests, c.partial = c.manifests[:10*maxEntries], true
	}
	return c
}

func toolchainMoves(f diff.File) (moves []move) {
	found, _ := declared(f, toolchainSyntax)
	for _, v := range found {
		if len(v.added) > 0 {
			moves = append(moves, move{name: v.like.name, from: append(v.removed, "")[0], to: v.added[0], ecosystem: "gomod"})
		}
	}
	return moves
}

// declared gathers the versions on a file's changed lines by name, and reports a changed line that has none.
func declared(f diff.File, syntaxes []syntax) (found []*versions, unexplained bool) {
	byName := map[string]*versions{}
	// The name that a lone version would belong to, on each side of the patch.
	var oldName, newName string
	for line := range f.Lines() {
		if line.Op == diff.Hunk {
			oldName, newName = "", ""
			continue
		}
		text := strings.TrimSpace(line.Text)
		name, version, isLoose := match(text, syntaxes)
		if name != "" && version == "" {
			if line.Op != diff.Added {
				oldName = name
			}
			if line.Op != diff.Removed {
				newName = name
			}
		}
		if !line.Changed() {
			continue
		}
		if version == "" {
			unexplained = unexplained || text != "" && !strings.HasPrefix(text, "--hash=") && !strings.HasPrefix(text, "#")
			continue
		}
		above := newName
		if line.Op == diff.Removed {
			above = oldName
		}
		if name = cmp.Or(name, above); name == "" {
			name, isLoose = f.Path, true
		}
		v := byName[name]
		if v == nil {
			v = &versions{like: move{name: name, loose: isLoose, indirect: strings.HasSuffix(text, "// indirect")}}
			byName[name] = v
			found = append(found, v)
		}
		if line.Op == diff.Added {
			v.added = append(v.added, version)
		} else {
			v.removed = append(v.removed, version)
		}
	}
	return found, unexplained
}

var quotes = strings.NewReplacer(`"`, "", `'`, "")

func match(text string, syntaxes []syntax) (name, version string, isLoose bool) {
	if len(text) > maxLine {
		return "", "", false
	}
	for _, s := range syntaxes {
		m := s.pattern.FindStringSubmatch(text)
		if m == nil {
			continue
		}
		if i := s.pattern.SubexpIndex("name"); i > 0 {
			name = m[i]
		}
		if i := s.pattern.SubexpIndex("version"); i > 0 {
			version = strings.TrimSpace(quotes.Replace(m[i]))
		}
		return name, version, s.loose
	}
	return "", "", false
}
