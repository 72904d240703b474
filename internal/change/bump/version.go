package bump

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"deps.dev/util/semver"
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

// systems holds the ecosystems whose suffixes have a defined order. In the
// others a suffix can also name a variant, as in 3.12-slim or 31.1-jre.
var systems = map[string]semver.System{
	"npm": semver.NPM, "bun": semver.NPM, "deno": semver.NPM, "gomod": semver.NPM, "terraform": semver.NPM,
	"helm": semver.NPM, "mix": semver.NPM, "pub": semver.NPM, "swift": semver.NPM,
	"cargo": semver.Cargo, "nuget": semver.NuGet, "bundler": semver.RubyGems, "pip": semver.PyPI, "uv": semver.PyPI,
}

var (
	digestPattern  = regexp.MustCompile(`^(?:sha256:)?([0-9a-f]{7,64})$`)
	versionPattern = regexp.MustCompile(`^v?(\d+(?:\.\d+)*)([-._a-z][-._a-z0-9]*)?(?:\+[-._a-z0-9]+)?$`)
	// A Go pseudo-version ends in the time and hash of a commit.
	pseudoPattern = regexp.MustCompile(`[-.](\d{14})-[0-9a-f]{12}$`)
	// A Jenkins release ends in a commit hash, broken up by underscores.
	commitSuffix  = regexp.MustCompile(`\.v[0-9a-f_]{12,}$`)
	earlyPattern  = regexp.MustCompile(`(?:^|[^a-z])(?:(?:alpha|beta|rc|cr|pre|preview|prerelease|dev|snapshot|canary|next|nightly|milestone|ea|eap|experimental|insiders|unstable|edge)(?:$|[^a-z])|[abcm]\d)`)
	revisionOnly  = regexp.MustCompile(`^(?:[-._](?:post|r)?\d+)*$`)
	postRelease   = regexp.MustCompile(`^\.post\d+$`)
	numberPattern = regexp.MustCompile(`\d+`)
)

type version struct {
	// core is the leading numbers.
	core, suffix string
	// commitTime is set for a pseudo-version.
	commitTime string
}

func parseVersion(text string) (version, bool) {
	m := versionPattern.FindStringSubmatch(strings.ToLower(text))
	if m == nil || isDigest(text) || strings.HasSuffix(m[2], ".x") {
		return version{}, false
	}
	v := version{core: m[1], suffix: commitSuffix.ReplaceAllString(m[2], "")}
	if pseudo := pseudoPattern.FindStringSubmatch(v.suffix); pseudo != nil {
		v.commitTime, v.suffix = pseudo[1], ""
	}
	return v, true
}

// isDigest takes digits alone for a digest only at the lengths that Git and the bots write, since 20240101 is a date.
func isDigest(text string) bool {
	return digestPattern.MatchString(text) && (strings.ContainsAny(text, "abcdef") || len(text) == 7 || len(text) >= 40)
}

func (v version) early(ecosystem string) bool {
	if v.suffix == "" || postRelease.MatchString(v.suffix) {
		return false
	}
	if _, ordered := systems[ecosystem]; ordered || earlyPattern.MatchString(v.suffix) {
		return true
	}
	// Semantic versioning reads "-3" as a pre-release; only these ecosystems read it as a rebuild.
	return revisionOnly.MatchString(v.suffix) && !slices.Contains([]string{"maven", "gradle", "sbt", "docker", "docker-compose"}, ecosystem)
}

// distance sizes a move between two lists of numbers. A change of the first one that is not zero is major.
func distance(from, to string) size {
	// Only this system takes any count of numbers.
	order, step, err := semver.RubyGems.Difference(from, to)
	_, fromZero, _ := semver.RubyGems.Difference("0", from)
	switch {
	case err != nil:
		return unknown
	case order == 0:
		return silent
	case order > 0:
		return downgrade
	case step == semver.DiffOther:
		return patch
	case step == semver.DiffMajor, fromZero < semver.DiffMajor, step <= fromZero:
		return major
	case step == semver.DiffMinor:
		return minor
	}
	return patch
}

// UpdateType sizes one move.
func UpdateType(from, to, ecosystem string) string { return measure(from, to, ecosystem).String() }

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
	before, fromOK := parseVersion(fromTag)
	after, toOK := parseVersion(toTag)
	if fromOK && toOK {
		return measureVersion(before, after, ecosystem)
	}
	return measureRange(fromTag, toTag, ecosystem)
}

func measureVersion(from, to version, ecosystem string) size {
	core := distance(from.core, to.core)
	switch {
	case core == unknown:
		return unknown
	case core == downgrade, to.commitTime != "" && to.commitTime < from.commitTime:
		return downgrade
	case to.early(ecosystem):
		if core == silent && from.commitTime == "" && cmp.Or(systems[ecosystem], semver.Maven).Compare(from.core+from.suffix, to.core+to.suffix) > 0 {
			return downgrade
		}
		return prerelease
	case to.commitTime != "":
		// A pseudo-version counts from the last tag, so its last number says nothing.
		if lastTag := func(v version) string { return v.core[:strings.LastIndexByte(v.core, '.')+1] }; lastTag(from) == lastTag(to) {
			return digest
		}
		return max(core, digest)
	case from.commitTime != "":
		// A pseudo-version on 0.0.0 follows no release, so the first one can be any distance away.
		if distance(from.core, "0") == silent {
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
	numbers := func(v version) string {
		return cmp.Or(strings.Join(numberPattern.FindAllString(v.suffix, -1), "."), "0")
	}
	return distance(numbers(from), numbers(to))
}

// compareVersions orders two versions of one package.
func compareVersions(ecosystem string) func(a, b string) int {
	system := cmp.Or(systems[ecosystem], semver.Maven)
	return func(a, b string) int {
		return cmp.Or(system.Compare(strings.TrimPrefix(a, "v"), strings.TrimPrefix(b, "v")), cmp.Compare(a, b))
	}
}

// bare strips what two sources may write differently around the same version.
func bare(text string) string { return strings.TrimLeft(text, "^~=> v") }

// reaches reports whether a version is the target, or starts with it: Renovate writes "v6" for 6.0.1.
func reaches(version, target string) bool {
	version, target = strings.TrimPrefix(bare(version), "sha256:"), bare(target)
	rest, ok := strings.CutPrefix(version, target)
	return ok && target != "" && (rest == "" || rest[0] == '.' || rest[0] == '@' || isDigest(target))
}
