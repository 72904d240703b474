package toolcall

import (
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/approvebot/approvebot/internal/request/effect"
)

// matches compares text with a pattern in which * stands for any characters.
func matches(pattern, text string) bool {
	head, rest, wild := strings.Cut(pattern, "*")
	if !wild {
		return pattern == text
	}
	text, ok := strings.CutPrefix(text, head)
	for ok {
		part, after, more := strings.Cut(rest, "*")
		if !more {
			return strings.HasSuffix(text, part)
		}
		_, text, ok = strings.Cut(text, part)
		rest = after
	}
	return false
}

func matchesAny(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return matches(strings.ToLower(pattern), text) })
}

// findPhrase returns the place of the argument that completes a phrase, or -1. The phrase's words may have
// others between them. A flag matches only a flag, in its own letter case.
func findPhrase(args []word, phrase string) int {
	want, rest, _ := strings.Cut(phrase, " ")
	for i, arg := range args {
		if flag := strings.HasPrefix(want, "-"); flag != isFlag(arg) ||
			flag && !matches(want, arg.text) || !flag && !matches(strings.ToLower(want), strings.ToLower(arg.text)) {
			continue
		}
		if rest == "" {
			return i
		}
		want, rest, _ = strings.Cut(rest, " ")
	}
	return -1
}

func saysAny(args []word, phrases []string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return findPhrase(args, phrase) >= 0 })
}

// rehearses reports a dry run. What follows "--" is for another program.
func rehearses(args []word) bool {
	if end := slices.Index(args, word{text: "--"}); end >= 0 {
		args = args[:end]
	}
	return saysAny(args, effect.DryRuns) && !saysAny(args, []string{"--no-dry-run", "--dry-run=false", "--dry-run=none", "--dry-run false", "--version *"})
}

// applies says whether a row's verbs are among the arguments, and none of its exceptions.
func applies(row *effect.Command, args []word) bool {
	end := len(args)
	if len(row.Verbs) > 0 {
		end = -1
		for _, verb := range row.Verbs {
			if at := findPhrase(args, verb); at >= 0 && (end < 0 || at < end) {
				end = at
			}
		}
		if end < 0 {
			return false
		}
		// A cloud's service is followed by its operation, as in `aws iam list-users`.
		if next := slices.IndexFunc(args[end:], isFlag); next > 0 && isService(row) {
			end += next
		} else if isService(row) {
			end = len(args)
		} else {
			end++
		}
	}
	return !slices.ContainsFunc(row.Except, func(phrase string) bool {
		at := findPhrase(args, phrase)
		return at >= 0 && (at < end || strings.HasPrefix(phrase, "-"))
	})
}

func isService(row *effect.Command) bool {
	return slices.ContainsFunc(row.Programs, func(name string) bool { return name == "aws" || name == "gcloud" || name == "az" })
}

// rowsByProgram indexes the built-in table. Rows that name a program by a pattern are under "*".
var rowsByProgram = sync.OnceValue(func() map[string][]*effect.Command {
	index := map[string][]*effect.Command{}
	for i := range effect.Commands {
		row := &effect.Commands[i]
		for _, name := range row.Programs {
			if strings.Contains(name, "*") {
				name = "*"
			}
			index[name] = append(index[name], row)
		}
	}
	return index
})

// builtInEffect is the effect that the built-in table gives a command, or empty.
func builtInEffect(name string, args []word) string {
	for _, row := range slices.Concat(rowsByProgram()[name], rowsByProgram()["*"]) {
		if matchesAny(row.Programs, name) && applies(row, args) {
			return row.Effect
		}
	}
	return ""
}

// outside notes an effect outside the checkout.
func (a *analysis) outside(name string) {
	switch name {
	case "":
	case effect.Evidence:
		a.deletesEvidence()
	default:
		a.call.Effects = append(a.call.Effects, name)
	}
}

// tabled looks a command up in the built-in table and in the server's, whose rows can only add to it.
func (a *analysis) tabled(name string, args []word) {
	a.fuel -= len(args) / 8
	// npm keeps --dry-run for itself, and runs a script all the same.
	if !a.step() || rehearses(args) && (name != "npm" || !saysAny(args, phrases("run, run-script"))) {
		return
	}
	// Which of gh's arguments are its verb is worked out where gh is read.
	if name != "gh" {
		a.outside(builtInEffect(name, args))
	}
	for i := range a.Commands {
		if row := &a.Commands[i]; matchesAny(row.Programs, name) && applies(row, args) {
			a.outside(row.Effect)
		}
	}
}

// localTools work on files, so a first argument such as deploy names a folder.
var localTools = setOf("pytest jest vitest mocha rspec phpunit mypy pyright pylint flake8 black isort eslint prettier rubocop gofmt goimports " +
	"shellcheck shfmt yamllint ansible-lint hadolint kubeconform tflint tfsec code vim nano open tree fd ag ack")

// untabled judges a program that no table knows by its first argument.
func (a *analysis) untabled(name string, args []word) {
	if len(args) == 0 || localTools[name] || a.knows(name) || rehearses(args) {
		return
	}
	for _, row := range effect.UsualVerbs {
		if saysAny(args[:1], row.Verbs) {
			a.outside(row.Effect)
		}
	}
}

// tabledTool is tabled for an MCP tool.
func (a *analysis) tabledTool(name string) (listed bool) {
	name = strings.ReplaceAll(name, "-", "_")
	for _, row := range slices.Concat(effect.Commands, a.Commands) {
		if slices.ContainsFunc(row.Tools, func(tool string) bool { return matches(strings.ToLower(strings.ReplaceAll(tool, "-", "_")), name) }) {
			a.outside(row.Effect)
			listed = true
		}
	}
	return listed
}

// launchers run a program or a script that is named among their arguments, after one of these verbs if there are any.
var launchers = map[string]string{
	"npx": "", "bunx": "", "pnpx": "", "uvx": "", "dotenv": "", "cross-env": "", "flock": "", "corepack": "", "retry": "",
	"python": "", "python3": "", "node": "", "ruby": "", "tsx": "", "yarn": "", "pnpm": "",
	"npm": "exec x", "bun": "x run", "bundle": "exec", "composer": "exec", "go": "run tool",
	"uv": "run", "poetry": "run", "pipenv": "run", "pipx": "run", "pdm": "run", "hatch": "run", "conda": "run",
	"op": "run", "doppler": "run", "infisical": "run", "aws-vault": "exec", "direnv": "exec", "mise": "exec x", "asdf": "exec",
	"nix": "run develop shell", "docker": "run exec", "podman": "run exec", "docker-compose": "run exec",
}

// launched looks up the program that a launcher runs: the first argument that the tables know.
func (a *analysis) launched(launcher string, args []word) {
	verbs, launches := launchers[launcher]
	if !launches {
		return
	}
	if verbs != "" {
		at := slices.IndexFunc(args, func(w word) bool { return listed(verbs, w.text) })
		if at < 0 {
			return
		}
		args = args[at+1:]
	}
	for i, arg := range args {
		if listed("add install remove test pytest unittest pip vitest jest", arg.text) {
			return // what follows names packages or tests
		}
		// A package or an image may come with a version.
		name, _, _ := strings.Cut(strings.ToLower(path.Base(arg.text)), "@")
		name, _, _ = strings.Cut(strings.TrimSuffix(strings.TrimSuffix(name, "-cli"), "-tools"), ":")
		if !isFlag(arg) && a.knows(name) {
			a.tabled(name, args[i+1:])
			return
		}
	}
}

func (a *analysis) knows(program string) bool {
	named := func(row effect.Command) bool { return matchesAny(row.Programs, program) }
	return a.step() && (rowsByProgram()[program] != nil || slices.ContainsFunc(a.Commands, named) ||
		slices.ContainsFunc(rowsByProgram()["*"], func(row *effect.Command) bool { return named(*row) }))
}

// remotely looks for what is denied in the command that ssh runs. The rest of it is no concern of this checkout.
func (a *analysis) remotely(args []word) {
	o := parseLeading(args, "-b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -R -S -W -w")
	if len(o.operands) < 2 {
		return
	}
	there := &analysis{Setting: Setting{Commands: a.Commands, ServerURL: a.ServerURL}, dir: "~", fuel: a.fuel, depth: a.depth}
	there.call.Command = joinWords(o.operands[1:]).text
	there.script(there.call.Command)
	call := there.result()
	a.fuel = there.fuel
	a.call.Denials, a.call.Effects = append(a.call.Denials, call.Denials...), append(a.call.Effects, call.Effects...)
	a.call.labels = append(a.call.labels, call.labels...)
}

var (
	production  = lazyRegexp(`(?i)\bprod(uction)?\b`)
	changesData = lazyRegexp(`(?i)\b(insert\s+into|update\s+\S+\s+set|delete\s+from|(alter|create)\s+(table|index)|(insert|update|delete)(One|Many))\b|` +
		`(^|\s)(db:(migrate|rollback|drop|reset|seed|schema:load)|migrate|(up|down)grade\s+(head|base|-\d))(:\w+)?(\s|$)`)
)

// productionData notes a statement or a migration that is aimed at something called production.
func (a *analysis) productionData(args []word) {
	text := joinWords(args).text + " " + a.stdin
	if a.stepPath("", text) && (a.inProduction || production().MatchString(text)) && changesData().MatchString(text) && !rehearses(args) {
		a.outside(effect.Deploy)
	}
}
