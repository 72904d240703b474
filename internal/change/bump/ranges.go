package bump

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"deps.dev/util/semver"
)

// endless stands for a number that a range leaves open.
const endless = "999999999"

var (
	// spanPattern reads the library's notation for a set, such as {[1.2.0:2.0.0),3.0.0}.
	spanPattern = regexp.MustCompile(`[\[(]([^:]+):([^\])]+)([\])])|([^{},\[(]+)`)
	orPattern   = regexp.MustCompile(`\|+`)
)

// isRange reports whether a requirement is more than one version with an operator that admits it.
func isRange(text string) bool { return strings.ContainsAny(bare(text), "<,| !") }

func lastTerm(text string) string { return text[strings.LastIndexAny(text, "<>=~^,| !")+1:] }

// span is a stretch of versions that a range admits.
type span struct {
	low version
	// high is the numbers of the last version in it.
	high string
}

// parseRange tries the ecosystem's own syntax first. Poetry, Terraform and others borrow theirs.
func parseRange(text, ecosystem string) *semver.Constraint {
	if text == "" || len(text) > maxLine {
		return nil
	}
	syntaxes := []semver.System{semver.RubyGems, semver.NPM, semver.Cargo, semver.PyPI}
	if own, ok := systems[ecosystem]; ok && !strings.HasPrefix(text, "~>") {
		syntaxes = slices.Insert(syntaxes, 0, own)
	} else if text[0] == '[' || text[0] == '(' {
		syntaxes = []semver.System{semver.Maven}
	} else if strings.HasSuffix(text, ".x") {
		syntaxes = syntaxes[1:]
	}
	for _, syntax := range syntaxes {
		if c := parseConstraint(syntax, orPattern.ReplaceAllString(text, "||")); c != nil {
			return c
		}
	}
	return nil
}

func parseConstraint(syntax semver.System, text string) *semver.Constraint {
	// The library can panic on text that is no range.
	defer func() { _ = recover() }()
	c, err := syntax.ParseConstraint(text)
	if err != nil {
		return nil
	}
	return c
}

func spans(text, ecosystem string) []span {
	// Alternatives are read apart, since the library would join those that touch.
	var sets string
	for _, alternative := range orPattern.Split(text, 10) {
		c := parseRange(strings.TrimSpace(alternative), ecosystem)
		if c == nil {
			return nil
		}
		sets += c.Set().String()
	}
	var list []span
	for _, m := range spanPattern.FindAllStringSubmatch(strings.ReplaceAll(sets, "∞", endless), -1) {
		low, lowOK := parseVersion(m[1] + m[4])
		high, highOK := parseVersion(m[2] + m[4])
		if !lowOK || !highOK {
			return nil
		}
		if m[3] == ")" {
			high.core = justBelow(high.core)
		}
		list = append(list, span{low, high.core})
	}
	slices.SortFunc(list, func(a, b span) int { return semver.RubyGems.Compare(a.low.core, b.low.core) })
	return list
}

// justBelow gives the last version under a bound: "<2.0" admits 1.∞.∞.
func justBelow(core string) string {
	numbers := strings.Split(core, ".")
	for i := len(numbers) - 1; i >= 0; i-- {
		if n, _ := strconv.Atoi(numbers[i]); n > 0 {
			numbers[i] = strconv.Itoa(n - 1)
			break
		}
		numbers[i] = endless
	}
	return strings.Join(numbers, ".")
}

// measureRange sizes how far the floor of a range moves, and how much more its ceiling lets in.
func measureRange(fromText, toText, ecosystem string) size {
	from, to := spans(fromText, ecosystem), spans(toText, ecosystem)
	if len(from) == 0 || len(to) == 0 {
		return unknown
	}
	result := silent
	for i := range from {
		if (i == 0 || len(from) == len(to)) && from[i].low != to[i].low {
			result = max(result, measureVersion(from[i].low, to[i].low, ecosystem))
		}
	}
	byHigh := func(a, b span) int { return semver.RubyGems.Compare(a.high, b.high) }
	oldHigh, newHigh := slices.MaxFunc(from, byHigh).high, slices.MaxFunc(to, byHigh).high
	switch step := distance(oldHigh, newHigh); {
	case step == major && strings.HasPrefix(newHigh, endless):
		return max(result, unknown)
	case step != downgrade:
		return max(result, step)
	}
	return result
}

// Lowest gives the version that a manifest's requirement names: itself, or the floor of its range. It is empty if there is none.
func Lowest(requirement, ecosystem string) string {
	text, _, _ := strings.Cut(strings.Trim(requirement, `= \`), "@")
	// npm and Cargo read 1.2 as a range, and publish no such version.
	padded := slices.Contains([]string{"npm", "bun", "cargo"}, ecosystem) && strings.Count(text, ".") < 2
	if _, exact := parseVersion(text); exact && !padded || isDigest(text) {
		return text
	}
	list := spans(text, ecosystem)
	if len(list) == 0 || distance("0", list[0].low.core) == silent {
		return ""
	}
	return list[0].low.core + list[0].low.suffix
}

// Admits reports whether a version meets a requirement.
func Admits(requirement, version, ecosystem string) bool {
	c := parseRange(requirement, ecosystem)
	return version == Lowest(requirement, ecosystem) || c != nil && c.Match(version)
}

// Best gives the highest of the versions that a manifest's requirement admits, or the highest of all if it admits none.
func Best(versions []string, requirement, ecosystem string) string {
	if c := parseRange(requirement, ecosystem); c != nil && slices.ContainsFunc(versions, c.Match) {
		versions = slices.DeleteFunc(slices.Clone(versions), func(v string) bool { return !c.Match(v) })
	}
	return slices.MaxFunc(versions, compareVersions(ecosystem))
}
