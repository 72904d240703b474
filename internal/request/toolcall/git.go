package toolcall

import (
	"cmp"
	"slices"
	"strings"
)

var (
	gitReaders = setOf("status log diff show blame grep shortlog describe rev-parse rev-list ls-files ls-tree cat-file " +
		"merge-base show-ref for-each-ref name-rev diff-tree diff-index check-ignore count-objects version")
	// gitListers print names and never contents.
	gitListers = setOf("status ls-files ls-tree check-ignore rev-parse")
	// gitEditors change the files that they name.
	gitEditors = setOf("rm mv checkout restore clean")
	// gitRemotes take a repository's address.
	gitRemotes = setOf("clone fetch pull push send-pack fetch-pack ls-remote remote submodule subtree lfs archive")

	plainGitSetting = lazyRegexp(`^(user\.(name|email)|init\.defaultbranch|core\.\w+|branch\.\S+|remote\.\S+)$`)
	// addressSetting matches the settings whose value is an address, and captures one that is part of the key.
	addressSetting = lazyRegexp(`(?i)^(?:remote\..+\.(?:push)?url|remote\.pushdefault|branch\..+\.(?:push)?remote|url\.(.+)\.(?:push)?insteadof)$`)
)

const (
	gitUnsafeFlags = "--output --ext-diff --filters -O --open-files-in-pager --help --show-signature"
	gitValuedFlags = "-m -e -S -G -L -F --message --grep --author --format --file"
	gitListFlags   = "-a -r -v -l -n --all --remotes --verbose --list --show-current --contains --merged --no-merged " +
		"--points-at --sort --format --no-color"
	gitRemoteValuedFlags = "-o -b -j -P --push-option --server-option --repo --remote --receive-pack --upload-pack --exec " +
		"--branch --origin --depth --deepen --jobs --filter --reference --prefix"
)

func (a *analysis) git(args []word) {
	global := parseLeading(args, "-C -c --git-dir --work-tree --namespace --config-env")
	a.effectIf(!global.only("-C -P --no-pager --no-optional-locks --version") ||
		slices.ContainsFunc(global.values("-C"), func(w word) bool { return w.glob }))
	if len(global.operands) == 0 {
		return
	}
	defer func(dir string) { a.dir = dir }(a.dir)
	for _, dir := range global.values("-C") {
		a.enter(dir)
	}
	verb, args := global.operand(0), global.operands[1:]
	o := parseOptions(args, gitValuedFlags)
	for _, setting := range global.values("-c") {
		key, value, _ := strings.Cut(setting.text, "=")
		a.gitSetting(key, value)
	}
	if gitRemotes[verb] {
		a.reading = listed("clone fetch pull ls-remote archive", verb)
		a.gitAddresses(verb, args)
		a.reading = false
	}
	switch verb {
	case "push":
		a.gitPush(args)
	case "checkout", "switch":
		a.switches(args)
	}
	for i := 1; verb == "config" && i < len(o.operands); i++ {
		a.gitSetting(o.operand(i-1), o.operand(i))
	}
	a.effectIf(!gitReads(verb, args, o) || mayHave(args, gitValuedFlags, gitUnsafeFlags))
	a.credentialIf(strings.HasPrefix(verb, "credential"))
	if danger := gitDanger(verb, o); danger != "" && (verb != "clean" || !a.onlyBuildOutput(o.operands)) {
		a.danger(danger)
	}
	for _, file := range o.values("--output") {
		a.write(file)
	}
	for _, f := range o.flags {
		if f.is("-F -L --file --contents") && f.value.text != "" {
			a.embedded(f.value, contents)
		}
	}
	operands := o.operands
	if verb == "grep" && !o.has("-e -f") && len(operands) > 0 {
		operands = operands[1:]
	}
	how := contents
	if o.has("--no-index") {
		how = tree
		a.mention(word{text: "."}, tree)
	}
	for _, operand := range operands {
		switch {
		case gitEditors[verb]:
			a.mayWrite(operand.text)
		case gitReaders[verb] && !gitListers[verb] && !strings.HasPrefix(operand.text, ":!") && !strings.HasPrefix(operand.text, ":(exclude"):
			// Git expands patterns itself.
			a.embedded(word{text: operand.text, glob: hasWildcard(operand.text)}, how)
		}
	}
	// Only after "--" is an operand sure to be a path and not a revision.
	if i := slices.Index(args, word{text: "--"}); i >= 0 {
		for _, file := range args[i+1:] {
			a.read(file, names)
		}
	}
}

// gitAddresses notes the repositories in the arguments of a verb that takes one.
func (a *analysis) gitAddresses(verb string, args []word) {
	for _, arg := range args {
		a.repoURL(arg.text)
	}
	o := parseOptions(args, gitRemoteValuedFlags)
	// host:path is an address only where no refspec can stand.
	addresses := o.operands[:min(1, len(o.operands))]
	switch verb {
	case "remote", "submodule":
		addresses = o.operands
	case "subtree", "lfs":
		verb, addresses = o.operand(0), []word{{text: o.operand(1)}}
	case "archive":
		addresses = nil
	}
	for _, w := range slices.Concat(addresses, o.values("--repo --remote")) {
		if verb == "push" || verb == "send-pack" {
			a.pushTarget(w.text)
		} else if at, ok := parseAddress(w.text); ok {
			a.repoAt(at)
		}
	}
}

// gitSetting notes the repository that a setting points a remote at.
func (a *analysis) gitSetting(key, value string) {
	if match := addressSetting().FindStringSubmatch(key); match != nil {
		if at, ok := parseAddress(cmp.Or(match[1], value)); ok {
			a.repoAt(at)
		}
	}
}

func gitReads(verb string, args []word, o options) bool {
	if slices.ContainsFunc(args, func(w word) bool { return w.glob }) {
		return gitReaders[verb]
	}
	first := o.operand(0)
	switch verb {
	case "branch", "tag":
		return o.only(gitListFlags) && (len(o.operands) == 0 || o.has("-l --list --contains --merged --no-merged --points-at"))
	case "remote":
		return len(o.operands) == 0 || first == "get-url"
	case "stash":
		return (first == "list" || first == "show") && args[0].text == first
	case "worktree":
		return first == "list"
	case "reflog":
		return len(o.operands) == 0 || first == "show"
	case "config":
		// A whole listing can hold a token.
		return o.only("--get --global --local") && len(o.operands) == 1 && plainGitSetting().MatchString(strings.ToLower(first))
	}
	return gitReaders[verb]
}

func gitDanger(verb string, o options) string {
	anyOperand := func(test func(string) bool) bool {
		return slices.ContainsFunc(o.operands, func(w word) bool { return test(w.text) })
	}
	switch {
	case verb == "reset" && o.has("--hard"),
		verb == "clean" && !o.has("-n --dry-run"),
		(verb == "checkout" || verb == "switch") && o.has("-f --force --discard-changes"),
		(verb == "checkout" || verb == "restore" && !o.has("--staged")) && anyOperand(func(s string) bool { return s == "." }),
		verb == "stash" && listed("clear drop", o.operand(0)):
		return "discards uncommitted work"
	case verb == "branch" && (o.has("-D") || o.has("-d --delete") && o.has("-f --force")):
		return "deletes a branch that may be unmerged"
	case verb == "filter-branch", verb == "filter-repo", verb == "reflog" && o.operand(0) == "expire":
		return "rewrites history"
	}
	return ""
}
