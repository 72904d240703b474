package bump

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// size orders readings by severity, so that max combines them.
type size int

const (
	// silent is no reading at all.
	silent size = iota
	patch
	minor
	lockfile
	digest
	major
	prerelease
	// unknown is a pair of versions that cannot be compared.
	unknown
	downgrade
)

func (s size) String() string {
	return [...]string{Unknown, Patch, Minor, Lockfile, Digest, Major, Prerelease, Unknown, Unknown}[s]
}

// measured reports whether the size is a distance between two readable versions.
func (s size) measured() bool { return s != silent && s != digest && s != unknown }

var (
	digestPattern  = regexp.MustCompile(`^(?:sha256:)?([0-9a-f]{7,64})$`)
	versionPattern = regexp.MustCompile(`^v?(\d+(?:\.\d+)*)(?:\.[x*])*([-._a-z][-._a-z0-9]*)?(?:\+[-._a-z0-9]+)?$`)
	boundPattern   = regexp.MustCompile(`(\^|~>|~=|~|[<>]=?|={1,3}|!=)?\s*([^\s,|<>=~^!]+)`)
	// A Go pseudo-version ends in the time and hash of a commit.
	pseudoPattern = regexp.MustCompile(`[-.](\d{14})-[0-9a-f]{12}$`)
	// A Jenkins release ends in a commit hash, broken up by underscores.
	commitSuffix  = regexp.MustCompile(`\.v[0-9a-f_]{12,}$`)
	earlyPattern  = regexp.MustCompile(`(?:^|[^a-z])(?:(?:alpha|beta|rc|cr|pre|preview|prerelease|dev|snapshot|canary|next|nightly|milestone|ea|eap|experimental|insiders|unstable|edge)(?:$|[^a-z])|[abcm]\d)`)
	revisionOnly  = regexp.MustCompile(`^(?:[-._](?:post|r)?\d+)*$`)
	postRelease   = regexp.MustCompile(`^\.post\d+$`)
	numberPattern = regexp.MustCompile(`\d+`)
)

// strictEcosystems give every suffix the meaning of a pre-release.
var strictEcosystems = []string{"npm", "bun", "gomod", "cargo", "nuget", "bundler", "terraform", "helm", "mix", "pub", "swift"}

type version struct {
	// numbers stay text, so that none can overflow.
	numbers []string
	suffix  string
	// commitTime is set for a pseudo-version.
	commitTime string
}

func parseVersion(text string) (version, bool) {
	m := versionPattern.FindStringSubmatch(strings.ToLower(text))
	if m == nil || isDigest(text) {
		return version{}, false
	}
	v := version{numbers: strings.Split(m[1], "."), suffix: commitSuffix.ReplaceAllString(m[2], "")}
	if pseudo := pseudoPattern.FindStringSubmatch(v.suffix); pseudo != nil {
		v.commitTime, v.suffix = pseudo[1], ""
	}
	return v, true
}

func isDigest(text string) bool {
	return digestPattern.MatchString(text) && strings.ContainsAny(text, "abcdef")
}

func (v version) early(ecosystem string) bool {
	if v.suffix == "" || postRelease.MatchString(v.suffix) {
		return false
	}
	if earlyPattern.MatchString(v.suffix) || slices.Contains(strictEcosystems, ecosystem) {
		return true
	}
	// Semantic versioning reads "-3" as a pre-release; only these ecosystems read it as a rebuild.
	return revisionOnly.MatchString(v.suffix) && !slices.Contains([]string{"maven", "gradle", "docker", "docker-compose"}, ecosystem)
}

// number returns the i'th number without leading zeros, so that zero is empty.
func number(numbers []string, i int) string {
	if i >= len(numbers) {
		return ""
	}
	return strings.TrimLeft(numbers[i], "0")
}

// distance sizes the first place in which two lists of numbers differ.
func distance(from, to []string) size {
	for i := range max(len(from), len(to)) {
		a, b := number(from, i), number(to, i)
		switch order := cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)); {
		case order > 0:
			return downgrade
		case order < 0:
			return place(from, i)
		}
	}
	return silent
}

func place(numbers []string, i int) size {
	switch {
	case i == 0, i == 1 && number(numbers, 0) == "":
		return major
	case i == 1:
		return minor
	}
	return patch
}

// measure sizes a move between two versions, ranges or digests.
func measure(from, to, ecosystem string) size {
	fromTag, fromDigest, _ := strings.Cut(from, "@")
	toTag, toDigest, _ := strings.Cut(to, "@")
	switch {
	case from == to:
		return silent
	case fromTag == toTag && fromDigest != toDigest:
		return digest
	case digestPattern.MatchString(from) && digestPattern.MatchString(to) && (isDigest(from) || isDigest(to)):
		return digest
	}
	return measureRange(bounds(fromTag), bounds(toTag), ecosystem)
}

// bound is one term of a range. An exact version has no operator.
type bound struct{ operator, version string }

func bounds(text string) []bound {
	var list []bound
	for _, m := range boundPattern.FindAllStringSubmatch(text, -1) {
		if strings.HasPrefix(m[1], "=") {
			m[1] = ""
		}
		list = append(list, bound{m[1], m[2]})
	}
	return list
}

func measureRange(from, to []bound, ecosystem string) size {
	if len(from) == 0 || len(to) == 0 {
		return unknown
	}
	if !slices.EqualFunc(from, to, func(a, b bound) bool { return a.operator == b.operator }) {
		// A range of another shape may admit anything, unless it was pinned or plainly went far.
		s := measureVersion(from[len(from)-1].version, to[len(to)-1].version, ecosystem)
		pinned := len(from) == 1 && len(to) == 1 && to[0].operator == "" && !strings.HasPrefix(from[0].operator, "<")
		if pinned || s == major || s == prerelease {
			return s
		}
		return unknown
	}
	result := silent
	for i, old := range from {
		if old == to[i] {
			continue
		}
		result = max(result, measureVersion(old.version, to[i].version, ecosystem))
		if v, ok := parseVersion(old.version); ok && old.operator == "<" {
			// Lifting "<2.0" to "<2.1" lets 2.0 in, which is a new major version.
			last := len(v.numbers) - 1
			for last > 0 && number(v.numbers, last) == "" {
				last--
			}
			result = max(result, place(v.numbers, last))
		}
	}
	return result
}

func measureVersion(fromText, toText, ecosystem string) size {
	from, fromOK := parseVersion(fromText)
	to, toOK := parseVersion(toText)
	if !fromOK || !toOK {
		return unknown
	}
	core := distance(from.numbers, to.numbers)
	switch {
	case core == downgrade, to.commitTime != "" && to.commitTime < from.commitTime:
		return downgrade
	case to.early(ecosystem):
		if core == silent && from.commitTime == "" && !from.early(ecosystem) {
			return downgrade
		}
		if core == silent && letters(from.suffix) == letters(to.suffix) && suffixDistance(from, to) == downgrade {
			return downgrade
		}
		return prerelease
	case to.commitTime != "":
		return max(core, digest)
	case from.commitTime != "":
		// A pseudo-version on 0.0.0 follows no release, so the first one can be any distance away.
		if distance(from.numbers, nil) == silent {
			return major
		}
		return max(core, patch)
	case from.early(ecosystem):
		if core == major {
			return major
		}
		return prerelease
	case from.suffix == to.suffix:
		return core
	case revisionOnly.MatchString(from.suffix) && revisionOnly.MatchString(to.suffix):
		if step := suffixDistance(from, to); core == silent && step != downgrade {
			return patch
		}
		return cmp.Or(core, downgrade)
	case letters(from.suffix) == letters(to.suffix):
		// The same variant on a newer base, as from -alpine3.19 to -alpine3.20.
		return max(core, suffixDistance(from, to))
	case core == major:
		return major
	}
	return unknown
}

func letters(suffix string) string { return numberPattern.ReplaceAllString(suffix, "") }

func suffixDistance(from, to version) size {
	return distance(numberPattern.FindAllString(from.suffix, -1), numberPattern.FindAllString(to.suffix, -1))
}

// bare strips what two sources may write differently around the same version.
func bare(text string) string { return strings.TrimLeft(text, "^~=> v") }

// reaches reports whether a version is the target, or starts with it: Renovate writes "v6" for 6.0.1.
func reaches(version, target string) bool {
	version, target = strings.TrimPrefix(bare(version), "sha256:"), bare(target)
	rest, ok := strings.CutPrefix(version, target)
	return ok && target != "" && (rest == "" || rest[0] == '.' || rest[0] == '@' || isDigest(target))
}
