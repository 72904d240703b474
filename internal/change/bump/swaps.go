package bump

import (
	"regexp"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/internal/change/diff"
)

// swappable lists the files that hold no program, as globs for the end of a path in lower case.
const swappable = "*.{yml,yaml,json,jsonc,json5,toml,ini,cfg,conf,config,properties,env,xml,hcl,tf,tfvars,txt,md,mdx,rst,adoc,mk,dockerfile,version,versions} " +
	"{.,}*[-_]version{,s} {.,}version{,s} .nvmrc .npmrc .sdkmanrc .bazelversion .bazeliskrc .env .env.* rust-toolchain {.,}mise*.lock readme " +
	"{gnu,}makefile makefile.{common,defs,inc,vars} justfile earthfile {docker,container}file {docker,container}file[.-]*"

var (
	templateSuffix = regexp.MustCompile(`(?i)\.(?:tpl|tmpl|gotmpl|template|j2|jinja2?|erb|in|dist|example|sample)$`)
	// A word holds all that a version may.
	wordPattern = regexp.MustCompile(`[A-Za-z0-9.+_-]+`)
	versionKey  = regexp.MustCompile(`(?i)^ *(?:- +)?["']?[\w.-]*(?:version|image|container)[\w.-]*["']?: `)
	// usesLine captures all that comes before an action's ref.
	usesLine = regexp.MustCompile(`^( *(?:- +)?uses: +["']?(?:[\w.-]+/[\w./-]+@|docker://[\w./-]+[:@]))\w[\w./+:@-]*["']?(?:[ \t]+#[\t -~]*)?[ \t]*\r?$`)
	// pinned finds the digest that fixes a version: image:1.2@sha256:…, or a commit before "# v1.2".
	pinned = regexp.MustCompile(`@sha256:[0-9a-f]{64}\b|\b[0-9a-f]{40}["']? +#`)
	// goesOn and cameBefore find a version that is only part of a longer one.
	goesOn      = regexp.MustCompile(`^\.?\d`)
	cameBefore  = regexp.MustCompile(`\d\.?$`)
	moreNumbers = regexp.MustCompile(`^(?:\.\d+)*`)
)

// swap is a version that a line replaces with one that the bot names.
type swap struct{ name, from, to string }

// holdsNoProgram reports whether a file is a pin file, configuration, a template of those, or a document.
func holdsNoProgram(file string) bool {
	return !IsLockFile(file) && (matches(swappable, templateSuffix.ReplaceAllString(file, "")) || matches("_*.tpl", file))
}

// eachPair reports whether the file only replaces lines one for one, in ways that the function accepts.
func eachPair(f diff.File, accept func(before, after string) bool) bool {
	if f.Status != "modified" || f.Patch == "" || !f.Whole() {
		return false
	}
	var awaited []string
	for line := range f.Lines() {
		switch {
		case line.Op == diff.Note:
		case line.Op == diff.Removed:
			awaited = append(awaited, line.Text)
		case line.Op == diff.Added && len(awaited) > 0 && accept(awaited[0], line.Text):
			awaited = awaited[1:]
		case line.Op == diff.Added || len(awaited) > 0:
			return false
		}
	}
	return len(awaited) == 0
}

// MovesOnlyRefs reports whether each changed line gives the same action, in the same place, a new ref.
func MovesOnlyRefs(f diff.File) bool { return eachPair(f, sameAction) }

func sameAction(before, after string) bool {
	a, b := usesLine.FindStringSubmatch(before), usesLine.FindStringSubmatch(after)
	return a != nil && b != nil && a[1] == b[1]
}

// swapsIn lists a file's swaps, or nothing if it changes anything else. A workflow of an Actions bump may move refs too.
func swapsIn(f diff.File, named []claim, actions bool) (swaps []swap) {
	workflow := fileEcosystem(f) == Actions
	if !holdsNoProgram(f.Path) || !eachPair(f, func(before, after string) bool {
		if workflow && !versionKey.MatchString(after) {
			return actions && sameAction(before, after)
		}
		found := lineSwaps(before, after, named)
		swaps = append(swaps, found...)
		return len(found) > 0 && len(swaps) <= 10*maxEntries
	}) {
		return nil
	}
	return swaps
}

func lineSwaps(before, after string, named []claim) []swap {
	if len(before) > maxLine || len(after) > maxLine {
		return nil
	}
	if swaps := wordSwaps(before, after, named); swaps != nil {
		return swaps
	}
	// The digest that fixes a swapped version moves with it.
	if len(pinned.FindAllString(after, 2)) != 1 {
		return nil
	}
	return wordSwaps(pinned.ReplaceAllString(before, "\x00"), pinned.ReplaceAllString(after, "\x00"), named)
}

// wordSwaps compares two lines word by word. All that lies between the words must stay.
func wordSwaps(before, after string, named []claim) (swaps []swap) {
	if !slices.Equal(wordPattern.Split(before, -1), wordPattern.Split(after, -1)) {
		return nil
	}
	oldWords, newWords := wordPattern.FindAllString(before, -1), wordPattern.FindAllString(after, -1)
	for i := range min(len(oldWords), len(newWords)) {
		if oldWords[i] == newWords[i] {
			continue
		}
		known := len(swaps)
		for _, c := range named {
			tag, sum, _ := strings.Cut(c.to, "@")
			for _, target := range []string{bare(tag), sum} {
				if from, to := swapped(oldWords[i], newWords[i], strings.TrimPrefix(target, "sha256:")); from != "" {
					swaps = append(swaps, swap{c.name, from, to})
				}
			}
		}
		if len(swaps) == known {
			return nil
		}
	}
	return swaps
}

// swapped finds the target in the new word, and what the old word has in its place, as in gradle-8.5-bin.zip.
func swapped(oldWord, newWord, target string) (from, to string) {
	if isDigest(target) {
		if strings.HasPrefix(newWord, target) && digestPattern.MatchString(newWord) && digestPattern.MatchString(oldWord) {
			return oldWord, newWord
		}
		return "", ""
	}
	if _, ok := parseVersion(target); !ok {
		return "", ""
	}
	for at := range len(newWord) {
		prefix := newWord[:at]
		suffix, found := strings.CutPrefix(newWord[at:], target)
		if !found || cameBefore.MatchString(prefix) {
			continue
		}
		to = target
		// Renovate writes "v6" for 6.0.1.
		if !strings.Contains(target, ".") {
			rest := moreNumbers.FindString(suffix)
			to, suffix = target+rest, suffix[len(rest):]
		}
		from, samePrefix := strings.CutPrefix(oldWord, prefix)
		from, sameSuffix := strings.CutSuffix(from, suffix)
		if _, ok := parseVersion(from); ok && samePrefix && sameSuffix && !goesOn.MatchString(suffix) {
			return from, to
		}
	}
	return "", ""
}

// checkSwaps lists the files that only swap named versions, and counts each old version.
func (r *reading) checkSwaps(in Input, said statements, ecosystem string) (paths []string) {
	named := append(said.all(), said.targets...)
	named = named[:min(len(named), maxEntries)]
	for _, f := range in.Diff.Files {
		// A hook's configuration holds commands, so even its own bump may only swap versions there.
		ownHooks := ecosystem == preCommit && strings.HasPrefix(in.Branch, "dependabot") && fileEcosystem(f) == preCommit
		owned := Bump{Ecosystem: ecosystem}.Owns(f) && fileEcosystem(f) != Actions
		if owned || !in.VersionSwaps && !ownHooks {
			continue
		}
		swaps := swapsIn(f, named, slices.Contains(strings.Split(ecosystem, ","), Actions))
		if len(swaps) > 0 {
			paths = append(paths, f.Path)
		}
		for _, s := range swaps {
			entries := r.named(s.name)
			if len(entries) == 0 {
				entries = reaching(r.entries, s.to)
			}
			step := measure(s.from, s.to, "")
			if len(entries) == 0 {
				r.floor = max(r.floor, step)
			}
			for _, e := range entries {
				if e.from == "" {
					e.from = s.from
				}
				e.size, e.swapped = max(e.size, step), true
			}
		}
	}
	return paths
}
