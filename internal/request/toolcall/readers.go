package toolcall

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A reader is a program with no side effect, unless given certain flags.
type reader struct {
	// noFiles is set if its operands are not paths.
	noFiles bool
	access  access
	// valued lists flags that take a value in every common implementation.
	valued string
	// unsafe lists flags that write, run something, or read files named elsewhere.
	unsafe string
	// output lists the unsafe flags whose value is a file to write.
	output string
	// recursive lists flags that make it read whole directories.
	recursive string
	// searches is set if the first operand is a pattern.
	searches bool
	// secondIsOutput is set if a second operand would be written.
	secondIsOutput bool
}

var readers = func() map[string]reader {
	table := map[string]reader{}
	for programs, r := range map[string]reader{
		"echo true false : pwd whoami id uname basename dirname seq sleep tr which type nproc uptime": {noFiles: true},
		// In bash, -v evaluates a subscript, which can hold a command.
		"printf": {noFiles: true, unsafe: "-v"},
		"test [": {noFiles: true, unsafe: "-v -R"},

		"ls stat df realpath readlink": {access: names},
		"du":                           {access: names, unsafe: "--files0-from"},
		"tree":                         {access: names, unsafe: "-o -R --fromfile"},

		"cat tac nl rev od hexdump strings cmp comm paste fold column": {access: contents},

		"head tail":                       {access: contents, valued: "-n -c"},
		"cut":                             {access: contents, valued: "-d -f -c -b"},
		"wc":                              {access: contents, unsafe: "--files0-from"},
		"md5sum sha1sum sha256sum shasum": {access: contents},
		"base64":                          {access: contents, valued: "-w", unsafe: "-o --output"},
		"file":                            {access: contents, unsafe: "-C --compile -f --files-from -z -Z --uncompress"},
		"uniq":                            {access: contents, valued: "-f -s -w", secondIsOutput: true},
		"diff":                            {access: tree, valued: "-U -C -x --exclude", unsafe: "-l --paginate"},
		"sort": {
			access: contents, valued: "-k -t -o -S -T --output", output: "-o --output",
			unsafe: "-o --output -T --temporary-directory --compress-program --files0-from",
		},
		"grep egrep fgrep": {
			access: contents, searches: true, recursive: "-r -R -d --recursive --dereference-recursive --directories",
			valued: "-e -f -m -A -B -C -d -D --regexp --file --include --exclude --exclude-dir",
		},
		"rg": {
			access: tree, searches: true, unsafe: "--pre --hostname-bin -z --search-zip",
			valued: "-e -f -m -A -B -C -g -t -T -j -r -M -d -E --regexp --file --glob --iglob --type --type-not --replace",
		},
	} {
		for name := range strings.FieldsSeq(programs) {
			table[name] = r
		}
	}
	return table
}()

func (a *analysis) reader(r reader, args []word) {
	o := parseOptions(args, r.valued)
	a.effectIf(mayHave(args, r.valued, r.unsafe))
	how, files := r.access, o.operands
	if o.has(r.recursive) {
		how = tree
	}
	if r.noFiles {
		for _, operand := range files {
			a.mention(operand, names)
		}
		return
	}
	// An unquoted pattern that the shell expands becomes a pattern and files.
	if r.searches && !o.has("-e -f --regexp --file --files") && len(files) > 0 && !files[0].glob {
		files = files[1:]
	}
	if r.secondIsOutput && len(files) > 0 {
		a.effectIf(files[0].glob)
		for _, file := range files[1:] {
			a.write(file)
		}
		files = files[:1]
	}
	if how == tree && len(files) == 0 {
		a.mention(word{text: "."}, tree)
	}
	for _, file := range files {
		a.read(file, how)
	}
	for _, f := range o.flags {
		switch {
		case f.value.text == "":
		case f.is(r.output):
			a.write(f.value)
		case r.searches && f.is("-g --glob --iglob --include"):
			a.filter(f.value.text)
		case f.value.glob && !strings.HasPrefix(f.name, "--exclude"), !listed("-e --regexp -x --exclude --exclude-dir -d -t", f.name):
			a.mention(f.value, how)
		}
	}
}

var (
	findActions = setOf("-delete -fls -fprint -fprint0 -fprintf -files0-from")
	findRunners = setOf("-exec -execdir -ok -okdir")
)

func (a *analysis) find(args []word) {
	for len(args) > 0 && listed("-H -L -P", args[0].text) {
		args = args[1:]
	}
	roots := args
	if end := slices.IndexFunc(args, func(w word) bool { return isFlag(w) || w.text == "(" || w.text == "!" }); end >= 0 {
		roots = args[:end]
	}
	a.mention(word{text: "."}, names)
	for _, root := range roots {
		a.read(root, names)
	}
	// deletes reports whether what is deleted at this argument is more than build output.
	deletes := func(at int) bool {
		if !a.step() || a.findsBuildOutput(roots, args[len(roots):at]) {
			return false
		}
		a.danger("deletes the files that find matches")
		for _, root := range roots {
			a.erases(root)
		}
		return true
	}
	for i := 0; i < len(args); i++ {
		arg, rest := args[i].text, args[i+1:]
		a.effectIf(findActions[arg] || mayExpandToFlag(args[i]))
		switch {
		case arg == "-delete":
			deletes(i)
			for _, root := range roots {
				a.write(root)
			}
		case len(rest) == 0:
		case findActions[arg]:
			a.write(rest[0])
		case listed("-name -iname -path -ipath", arg) && (i == 0 || !listed("! -not", args[i-1].text)):
			a.mention(word{text: rest[0].text, glob: true}, names)
		case findRunners[arg]:
			a.effects = true
			var command []word
			at := i
			for i++; i < len(args) && args[i].text != ";" && args[i].text != "+"; i++ {
				w := args[i]
				w.dynamic = w.dynamic || strings.Contains(w.text, "{}")
				command = append(command, w)
			}
			if len(command) > 0 && command[0].text == "rm" && !deletes(at) {
				// What stands for the matches is judged already. Any other operand is not.
				command = slices.DeleteFunc(command, func(w word) bool { return w.text == "{}" })
				if len(parseOptions(command[1:], "").operands) == 0 {
					continue
				}
			}
			a.run(command)
		}
	}
}

// plainSed matches scripts that only select lines and substitute. A bracket
// expression may not hold the delimiter, where implementations differ.
var plainSed = sync.OnceValue(func() *regexp.Regexp {
	pattern := func(d string) string {
		return `(?:[^` + d + `\\\[\n]|\\.|\[\^?[^` + d + `\\\[\]\n^][^` + d + `\\\[\]\n]*\])*`
	}
	substitute := func(d string) string {
		return `s[` + d + `]` + pattern(d) + `[` + d + `](?:[^` + d + `\\\n]|\\.)*[` + d + `][gIp0-9]*`
	}
	address := `(?:\+?\d+|\$|/` + pattern("/") + `/)`
	command := ` *(?:` + address + `(?:,` + address + `)?!?)? *(?:[pdq=]|` + substitute("/") + `|` + substitute("|") + `|` + substitute("#") + `) *`
	return regexp.MustCompile(`^` + command + `(?:;` + command + `)*;?$`)
})

func (a *analysis) sed(args []word) {
	o := parseOptions(args, "-e -f --expression --file")
	a.effectIf(!o.only("-n -e -E -r -s -z -u --quiet --silent --expression --regexp-extended") || slices.ContainsFunc(args, mayExpandToFlag))
	scripts, files := o.values("-e --expression"), o.operands
	if !o.has("-e -f --expression --file") && len(files) > 0 {
		scripts, files = files[:1], files[1:]
	} else if len(args) > 0 && !isFlag(args[0]) {
		a.effects = true // BSD sed takes this for the script
	}
	for _, script := range scripts {
		if script.glob || !plainSed().MatchString(script.text) {
			a.effects = true
			a.inlineCode(script.text)
		}
	}
	inPlace := o.has("-i -I --in-place")
	for _, file := range files {
		a.read(file, contents)
		if inPlace {
			a.write(file)
		}
	}
}

// plainAwk matches programs that only print fields.
var plainAwk = lazyRegexp(`^\s*(NR\s*(==|[<>]=?)\s*\d+\s*)?(\{\s*print(\s*,?\s*(\$\d+|\$NF|NR|NF))*\s*;?\s*\})?\s*$`)

func (a *analysis) awk(args []word) {
	o := parseLeading(args, "-F -v -f -i")
	files := o.operands
	a.effectIf(!o.only("-F") || slices.ContainsFunc(o.values("-F"), func(w word) bool { return w.glob }))
	if len(files) > 0 && !o.has("-f") {
		a.effectIf(!plainAwk().MatchString(files[0].text))
		a.inlineCode(files[0].text)
		files = files[1:]
	}
	for _, file := range files {
		a.read(file, contents)
		if o.has("-i") {
			a.write(file)
		}
	}
}

func (a *analysis) jq(args []word) {
	o := parseOptions(args, "")
	a.effectIf(!o.only("-r -c -e -s -S -n -j -R -M -C -a --raw-output --compact-output --slurp --sort-keys --tab --arg --argjson") ||
		slices.ContainsFunc(args, mayExpandToFlag))
	// Each --arg is followed by a name and a value.
	filter := min(2*len(o.values("--argjson")), len(o.operands))
	for i, operand := range o.operands {
		if i <= filter {
			a.jqFilter(operand.text)
		}
		if i > filter {
			a.read(operand, contents)
		} else if filter > 0 || o.has("-f --from-file") {
			a.mention(operand, contents)
		}
	}
}

func (a *analysis) jqFilter(text string) {
	a.credentialIf(jqEnvironment().MatchString(text))
	a.effectIf(strings.Contains(text, "import") || strings.Contains(text, "include"))
}

// date sets the clock when given an operand that is not a format.
func (a *analysis) date(args []word) {
	o := parseOptions(args, "-d -f --date --file")
	a.effectIf(!o.only("-u -d -R -I --utc --date --iso-8601 --rfc-3339") ||
		slices.ContainsFunc(o.operands, func(w word) bool { return !strings.HasPrefix(w.text, "+") }))
	for _, file := range o.values("-f --file") {
		a.read(file, contents)
	}
}
