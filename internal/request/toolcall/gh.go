package toolcall

import (
	"slices"
	"strings"

	"github.com/approvebot/approvebot/internal/request/effect"
)

var (
	ghReads = map[string]set{
		"pr":       setOf("view list ls checks diff status"),
		"issue":    setOf("view list ls status"),
		"run":      setOf("view list ls watch"),
		"workflow": setOf("view list ls"),
		"release":  setOf("view list ls"),
		"repo":     setOf("view list ls"),
		"label":    setOf("list ls"),
		"cache":    setOf("list ls"),
		"ruleset":  setOf("view list ls check"),
		"search":   setOf("code commits issues prs repos"),
		"secret":   setOf("list ls"),
		"variable": setOf("list ls"),
		"auth":     setOf("status"),
		"status":   {"": true},
		"version":  {"": true},
		"":         {"": true},
	}
	ghIssueVerbs = setOf("create new comment edit close reopen lock unlock pin unpin")
	ghPullVerbs  = setOf("create new merge revert")
	// ghOtherVerbs are built in too, so that no alias or extension can have their names.
	ghOtherVerbs = map[string]set{
		"pr":       setOf("checkout close comment edit lock ready reopen review unlock"),
		"issue":    setOf("delete develop transfer"),
		"run":      setOf("cancel download rerun"),
		"workflow": setOf("disable enable run"),
		"release":  setOf("create delete download edit upload"),
		"repo":     setOf("archive clone create delete edit fork rename set-default sync"),
		"label":    setOf("clone create delete edit"),
		"api":      {},
	}
	// ghRoutine has the everyday verbs that are neither reads nor about issues. Any verb in no list goes to a person.
	ghRoutine = map[string]set{
		"pr":          setOf("checkout co close comment edit lock ready reopen review unlock update-branch"),
		"issue":       setOf("develop"),
		"run":         setOf("download"),
		"release":     setOf("download verify verify-asset"),
		"repo":        setOf("clone fork set-default gitignore license"),
		"label":       setOf("clone create edit"),
		"gist":        setOf("list ls view clone"),
		"project":     setOf("list ls view field-list item-list item-add item-create item-edit"),
		"config":      setOf("get list ls"),
		"alias":       setOf("list ls"),
		"extension":   setOf("list ls search"),
		"org":         setOf("list ls"),
		"attestation": setOf("verify download"),
	}
	// ghCopies only read the repository that they name.
	ghCopies = setOf("download clone checkout")
)

const ghValuedFlags = "-R -b -t -q -F --repo --body --title --jq --template --json --body-file --notes --notes-file " +
	"--repos --branch-repo --issue-repo"

// ghCommand finds the command words as gh does, where a flag before them takes the next word.
func ghCommand(args []word) (group, verb string, rest []word, plain bool) {
	plain = true
	var found []string
	for i := 0; i < len(args); i++ {
		arg := args[i]
		switch {
		case len(found) == 2 || len(found) == 1 && (found[0] == "api" || found[0] == "status"):
			rest = append(rest, arg)
		case !isFlag(arg):
			found = append(found, arg.text)
		default:
			rest = append(rest, arg)
			plain = plain && parseOptions([]word{arg}, "-R").only("-R --repo --version --help")
			takesValue := !strings.Contains(arg.text, "=") && (len(arg.text) == 2 || arg.text[1] == '-') && arg.text != "--help"
			if takesValue && i+1 < len(args) {
				i++
				rest = append(rest, args[i])
			}
		}
	}
	found = append(found, "", "")
	return found[0], found[1], rest, plain
}

// asksForHelp knows `gh help COMMAND` and `gh COMMAND --help`, with nothing else, for a command that is built in.
func asksForHelp(args []word) bool {
	switch last := len(args) - 1; {
	case last >= 0 && args[0].text == "help":
		args = args[1:]
	case last >= 0 && args[last].text == "--help":
		args = args[:last]
	default:
		return false
	}
	words := options{operands: args}
	group, verb := words.operand(0), words.operand(1)
	return len(args) <= 2 && (verb == "" && (ghReads[group] != nil || ghOtherVerbs[group] != nil) || ghReads[group][verb] ||
		ghOtherVerbs[group][verb] || group == "pr" && ghPullVerbs[verb] && verb != "revert" || group == "issue" && ghIssueVerbs[verb])
}

func (a *analysis) gh(args []word) {
	if asksForHelp(args) {
		return
	}
	group, verb, args, plain := ghCommand(args)
	a.effectIf(!plain || slices.ContainsFunc(args, mayExpandToFlag))
	if group == "api" {
		a.ghAPI(args)
		return
	}
	o := parseOptions(args, ghValuedFlags)
	a.ghVerb(group, verb, args)
	a.reading = ghReads[group][verb] || ghCopies[verb] && group != "label"
	defer func() { a.reading = false }()
	switch {
	case group == "pr" && ghPullVerbs[verb]:
		// Asking for help, or calling an auto-merge off, merges nothing.
		a.call.DirectPull = a.call.DirectPull || len(args) == 0 || !o.only("--help -h --disable-auto") || len(o.flags) == 0 ||
			slices.ContainsFunc(o.flags, func(f flag) bool { return f.value.text != "" })
		a.effects = true
	case group == "issue" && ghIssueVerbs[verb]:
		a.issues = true
	case verb == "delete" || verb == "delete-asset" || group == "repo" && verb == "archive":
		a.danger("deletes or archives something on GitHub")
	case !ghReads[group][verb]:
		a.effects = true
	}
	// These start a browser or an editor. In run list, -w and -e are filters.
	a.effectIf(mayHave(args, ghValuedFlags+" -L -S -l -s -a -A", "--web --editor") ||
		group != "run" && mayHave(args, ghValuedFlags+" -L -S -l -s -a -A", "-w -e") || group == "run" && verb == "view" && o.has("-w"))
	a.credentialIf(group == "auth" && (verb == "token" || verb == "git-credential" || mayHave(args, "-h", "-t --show-token")) ||
		group == "config" && strings.Contains(joinWords(args).text, "oauth_token"))

	for i, arg := range args {
		// Each is tried as a flag, since whether it is a value depends on the verb.
		if isFlag(arg) {
			var one options
			one.takeFlag(args[i:], ghValuedFlags)
			a.ghFlags(group, verb, one)
		}
		a.repoURL(arg.text)
	}
	for _, operand := range o.operands {
		switch {
		case group == "repo" && listed("delete archive unarchive", verb):
			// A name with no owner is one of the signed-in account's.
			a.repoArgument(operand.text)
		case group == "repo" || verb == "transfer" || group == "label" && verb == "clone":
			if strings.Contains(operand.text, "/") && !strings.HasPrefix(operand.text, ".") {
				a.repoArgument(operand.text)
			}
		case group == "search":
			a.repoQualifiers(operand.text)
		case group == "gist" || group == "release":
			a.embedded(operand, contents)
		default:
			if name, _, ok := strings.Cut(operand.text, "#"); ok && repoName().MatchString(name) {
				a.repo(name)
			}
			a.effectIf(strings.Contains(operand.text, "://") && !isGitHubURL(operand.text))
		}
	}
}

// ghVerb notes what a verb does beyond the checkout, and what is denied about it.
func (a *analysis) ghVerb(group, verb string, args []word) {
	o := parseOptions(args, ghValuedFlags+" -l -n -d --label --add-label --remove-label --name --description --color")
	texts := func(flags string) (all []string) {
		for _, f := range o.flags {
			if listed(flags, f.name) {
				all = append(all, f.value.text)
			}
		}
		return all
	}
	on := func(flags string) bool {
		return slices.ContainsFunc(texts(flags), func(value string) bool { return value != "false" && value != "0" })
	}
	command := group + " " + verb
	if command == "pr checks" || group == "run" && ghReads[group][verb] || command == "pr view" && strings.Contains(joinWords(args).text, "statusCheckRollup") {
		a.readsCI++
	}
	switch {
	case command == "run watch", command == "pr checks" && on("--watch"):
		a.waitsOnCI()
		return
	case command == "pr review":
		a.review()
	case command == "pr edit", command == "issue edit":
		a.label(texts("--add-label --remove-label")...)
	case command == "issue create", command == "issue new":
		a.label(texts("-l --label")...)
	case command == "label delete", command == "label edit" && on("-n --name"):
		a.label(o.operand(0))
		a.label(texts("-n --name")...)
	}
	name := builtInEffect("gh", []word{{text: group}, {text: verb}})
	switch {
	case name != "" && (slices.Equal(args, []word{{text: "--help"}}) || o.operand(0) == "list"):
	case name != "":
		a.outside(name)
	case command == "repo sync":
		// With no operand it updates the checkout.
		if len(parseOptions(args, "-b -s --branch --source").operands) > 0 {
			a.call.pushes = append(a.call.pushes, push{branch: anyBranch})
		}
	case !ghReads[group][verb] && !ghRoutine[group][verb] && !listed("browse co", group) &&
		(group != "issue" || !ghIssueVerbs[verb]) && (group != "pr" || !ghPullVerbs[verb]):
		a.outside(effect.UnknownGitHub)
	}
}

func (a *analysis) ghFlags(group, verb string, o options) {
	for _, f := range o.flags {
		if listed("-R --repo --repos --branch-repo --issue-repo", f.name) ||
			group == "repo" && (verb == "sync" && f.name == "--source" || verb == "create" && f.name == "--template") {
			for name := range strings.SplitSeq(f.value.text, ",") {
				a.repoArgument(name)
			}
		}
		switch f.name {
		case "-q", "--jq":
			a.jqFilter(f.value.text)
		case "-F", "--body-file", "--notes-file":
			a.read(f.value, contents)
		}
	}
}

func (a *analysis) hub(args []word) {
	a.effects = true
	o := parseLeading(args, "-C -c")
	switch verb := o.operand(0); {
	case verb == "pull-request", verb == "pr" && o.operand(1) == "merge", verb == "merge" && strings.Contains(joinWords(args).text, "/pull/"):
		a.call.DirectPull = true
	case verb == "api":
		a.ghAPI(o.operands[1:])
	case verb == "release" && listed("create edit delete", o.operand(1)):
		a.outside(effect.Release)
	case verb == "delete":
		a.danger("deletes or archives something on GitHub")
	default:
		a.git(args)
	}
}
