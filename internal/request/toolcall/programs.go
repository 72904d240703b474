package toolcall

import (
	"path"
	"slices"
	"strings"
)

var (
	systemDirs   = setOf("/bin/ /usr/bin/ /usr/local/bin/ /sbin/ /usr/sbin/ /opt/homebrew/bin/")
	shells       = setOf("sh bash dash zsh ksh ash")
	interpreters = setOf("python python2 python3 node deno bun perl ruby php")
	// archivers read everything below a directory.
	archivers = setOf("tar zip 7z rsync scp rclone ag ack")
	// nestable programs are looked for among the arguments of an unknown one, which may be a wrapper.
	nestable = setOf("gh hub git rm sh bash curl kubectl terraform printenv")
)

// run analyses one simple command.
func (a *analysis) run(words []word) {
	if len(words) == 0 || !a.step() {
		return
	}
	if a.depth == maxDepth {
		a.call.Opaque = true
		return
	}
	a.depth++
	defer func() { a.depth-- }()

	program, args := words[0], words[1:]
	dir, base := path.Split(program.text)
	// A program from elsewhere may do anything, including what its namesake does.
	name := strings.TrimSuffix(strings.ToLower(base), ".exe")
	a.effectIf(name != base || dir != "" && !systemDirs[dir] || slices.ContainsFunc(words, func(w word) bool { return w.dynamic }))
	if strings.Contains(base, "$") && program.dynamic || program.glob && name != "[" {
		a.call.Opaque = true
	}
	a.destructive(name, args)
	a.erasing(name, args)
	a.tabled(name, args)
	a.launched(name, args)
	if name == "sleep" {
		a.sleeps++
	}
	a.credentialIf(printsCredential(name, args))

	if r, ok := readers[name]; ok {
		a.reader(r, args)
	} else if w, ok := wrappers[name]; ok {
		readsCI := a.readsCI
		if a.wrapper(w, args); name == "watch" && a.readsCI > readsCI {
			a.waitsOnCI()
		}
	} else if !a.special(name, args) && !a.writer(name, args) {
		a.unknown(name, args)
	}
}

func (a *analysis) special(name string, args []word) bool {
	switch name {
	case "git":
		a.git(args)
	case "gh":
		a.gh(args)
	case "hub":
		a.hub(args)
	case "curl", "wget", "http", "https", "xh":
		a.download(name, args)
	case "find":
		a.find(args)
	case "sed":
		a.sed(args)
	case "awk", "gawk":
		a.awk(args)
	case "jq":
		a.jq(args)
	case "date":
		a.date(args)
	case "env":
		a.env(args)
	case "printenv":
		a.printenv(args)
	case "cd", "pushd":
		o := parseOptions(args, "")
		a.effectIf(o.operand(0) == "-" || len(o.operands) > 1)
		a.enter(append(o.operands, word{text: "~"})[0])
	case "eval":
		a.effects = true
		a.evaluate(joinWords(args))
	case "approvebot":
		if len(args) > 0 && args[0].text == "gh" {
			a.gh(args[1:])
		} else if i := slices.Index(args, word{text: "--"}); i >= 0 {
			a.effects = true
			a.run(args[i+1:])
		} else {
			a.approvebot(args)
			return false
		}
	case "ssh":
		a.remotely(args)
		return false
	default:
		if shells[name] {
			a.shell(args)
		}
		return shells[name]
	}
	return true
}

// A wrapper runs the command that follows its own arguments.
type wrapper struct {
	valued string
	// harmless lists the flags with which it adds no effect, if pure.
	harmless string
	pure     bool
	// skip counts its own operands.
	skip int
	// appends is set if it adds arguments of its own finding.
	appends bool
}

var wrappers = map[string]wrapper{
	"time":    {pure: true, valued: "-o -f --output --format", harmless: "-p -v"},
	"timeout": {pure: true, valued: "-k -s --kill-after --signal", harmless: "-k -s --foreground --preserve-status", skip: 1},
	"nice":    {pure: true, valued: "-n --adjustment", harmless: "-n"},
	"stdbuf":  {pure: true, valued: "-i -o -e", harmless: "-i -o -e"},
	"command": {pure: true, harmless: "-p -v -V"},
	"builtin": {pure: true},
	"sudo":    {valued: "-u -g -h -p -C -D -R -T -U -r -t --user --group --host --prompt --chdir"},
	"doas":    {valued: "-u -C"},
	"exec":    {valued: "-a"},
	"watch":   {valued: "-n --interval"},
	"nohup":   {},
	"setsid":  {},
	"busybox": {},
	"xargs":   {valued: "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs", appends: true},
}

func (a *analysis) wrapper(w wrapper, args []word) {
	o := parseLeading(args, w.valued)
	a.effectIf(!w.pure || !o.only(w.harmless))
	if listed(w.harmless, "-V") && o.has("-v -V") {
		return // command -v only looks the name up
	}
	command := o.operands[min(w.skip, len(o.operands)):]
	a.effectIf(slices.ContainsFunc(args[:len(args)-len(command)], func(w word) bool { return w.glob }))
	if w.appends {
		for _, file := range o.values("-a --arg-file") {
			a.read(file, contents)
		}
		if len(command) > 0 {
			command = append(slices.Clip(command), unknownWord)
		}
	}
	if !w.pure {
		command = a.assignments(command)
	}
	a.run(command)
}

// assignments handles leading NAME=value words and returns the rest.
func (a *analysis) assignments(words []word) []word {
	for ; len(words) > 0; words = words[1:] {
		name, value, ok := strings.Cut(words[0].text, "=")
		if !ok {
			break
		}
		a.assign(name, word{text: value})
	}
	return words
}

func (a *analysis) env(args []word) {
	o := parseLeading(args, "-u -C -S --unset --chdir --split-string")
	a.effectIf(!o.only("-i -u --unset"))
	if split := o.values("-S --split-string"); len(split) > 0 {
		a.evaluate(joinWords(append(split, o.operands...)))
		return
	}
	dir := a.dir
	for _, to := range o.values("-C --chdir") {
		a.enter(to)
	}
	command := a.assignments(o.operands)
	a.credentialIf(len(command) == 0)
	a.run(command)
	a.dir = dir
}

var plainVariables = setOf("PATH HOME PWD USER SHELL GOPATH")

func (a *analysis) printenv(args []word) {
	o := parseOptions(args, "")
	a.credentialIf(len(o.operands) == 0)
	for _, name := range o.operands {
		a.credentialIf(secretVariable().MatchString(name.text))
		a.effectIf(!plainVariables[name.text] && !harmlessVariables[name.text])
	}
}

func (a *analysis) shell(args []word) {
	o := parseLeading(args, "-o -O --rcfile --init-file")
	a.effectIf(!o.only("-c -e -u -l -o --noprofile --norc") ||
		slices.ContainsFunc(o.values("-o"), func(w word) bool { return w.text != "pipefail" }))
	dir := a.dir
	switch {
	case slices.ContainsFunc(o.flags, func(f flag) bool { return f.name == "-c" }) && len(o.operands) > 0:
		a.evaluate(o.operands[0])
		for _, arg := range o.operands[1:] {
			a.mention(arg, names)
		}
	case len(o.operands) > 0 && !o.has("-s") && o.operand(0) != "-" && o.operand(0) != "/dev/stdin" && o.operands[0] != unknownWord:
		a.tabled(strings.ToLower(path.Base(o.operand(0))), o.operands[1:])
		a.unknown("", o.operands)
	case a.stdin != "":
		a.effects = true
		a.script(a.stdin)
	case o.has("--version"):
	default:
		a.evaluate(unknownWord)
	}
	a.dir = dir
}

// evaluate analyses a word that is run as shell source.
func (a *analysis) evaluate(source word) {
	if source.dynamic {
		a.call.Opaque, a.runsInput = true, true
	}
	a.effectIf(source.glob)
	a.script(source.text)
}

// writer handles the programs whose operands are known to be written.
func (a *analysis) writer(name string, args []word) bool {
	switch name {
	case "rm", "rmdir", "unlink", "shred", "touch", "mkdir", "tee", "truncate", "chmod", "chown", "chgrp":
		a.effects = true
		files := parseOptions(args, "").operands
		if strings.HasPrefix(name, "ch") && len(files) > 1 {
			files = files[1:]
		}
		for _, file := range files {
			a.write(file)
		}
	case "cp", "mv", "ln", "install":
		a.effects = true
		o := parseOptions(args, "-t -m -S --target-directory --mode --suffix")
		sources, targets := o.operands, o.values("-t --target-directory")
		if last := len(sources) - 1; len(targets) == 0 && last > 0 {
			sources, targets = sources[:last], sources[last:]
		}
		for _, source := range sources {
			a.read(source, tree)
			if name == "mv" {
				a.write(source)
				a.overwrites(source)
			}
		}
		for _, target := range targets {
			a.write(target)
			a.overwrites(target)
			for _, source := range sources {
				if !a.stepPath(target.text, source.text) {
					break
				}
				a.mayWrite(target.text + "/" + path.Base(source.text))
			}
		}
	case "dd":
		a.effects = true
		for _, arg := range args {
			if file, ok := strings.CutPrefix(arg.text, "if="); ok {
				a.read(word{text: file, dynamic: arg.dynamic}, contents)
			} else if file, ok := strings.CutPrefix(arg.text, "of="); ok {
				a.write(word{text: file, dynamic: arg.dynamic})
				a.overwrites(word{text: file})
			}
		}
	default:
		return false
	}
	return true
}

func (a *analysis) mayWrite(file string) {
	if file != "" && len(file) <= maxPath && !strings.Contains(file, "\n") && !strings.Contains(file, "://") && a.stepPath(a.dir, file) {
		a.call.Writes = append(a.call.Writes, resolve(a.dir, file))
	}
}

// unknown takes any argument for a path that may be read and written.
func (a *analysis) unknown(name string, args []word) {
	a.effects, a.runsUnknown = true, true
	a.productionData(args)
	a.untabled(name, args)
	how := contents
	if archivers[name] {
		how = tree
	}
	switch o := parseOptions(args, ""); {
	case name == "set":
		a.credentialIf(len(args) == 0)
	case name == "ps":
		a.credentialIf(o.has("-E") || len(args) > 0 && !isFlag(args[0]) && strings.Contains(args[0].text, "e"))
	case name == "source" || name == ".":
		if slices.Contains(args, unknownWord) || o.operand(0) == "/dev/stdin" {
			a.evaluate(unknownWord)
		}
	case interpreters[name]:
		a.runsInput = a.runsInput || a.stdin == "" && (len(args) == 0 || o.operand(0) == "-" || o.operand(0) == "$")
		a.inlineCode(a.stdin)
		if o.has("-c -e -E -p -r --eval") {
			a.inlineCode(joinWords(args).text)
		}
	}
	nested := false
	for i, arg := range args {
		if nestable[arg.text] && !nested && i+1 < len(args) {
			nested = true
			a.run(args[i:])
		}
		if strings.HasPrefix(arg.text, "--exclude") || i > 0 && args[i-1].text == "--exclude" {
			continue
		}
		a.embedded(arg, how)
		if _, value, attached := strings.Cut(arg.text, "="); attached {
			a.mayWrite(value)
		} else if !isFlag(arg) {
			a.mayWrite(arg.text)
		}
	}
}
