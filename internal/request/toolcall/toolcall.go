// Package toolcall works out what an agent's tool call does from its name and
// arguments alone. It runs nothing and reads no file.
//
// Being read-only, or touching only issues, is an allowlist: whatever is not
// understood has side effects. The other marks catch what the text shows, and
// cannot see into a script, an alias or a symbolic link.
package toolcall

import (
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/request/effect"
)

// Call is what a tool call does. Its text is as the caller sent it, so it may
// hold secrets: see [RedactText].
type Call struct {
	// Command is the shell command, or an argument vector quoted as one.
	Command string
	// Files holds the paths read or written, cleaned.
	Files []string
	// Repos holds each "owner/name" that the call names.
	Repos []string
	// ReadRepos holds those of Repos that it only reads.
	ReadRepos []string

	ReadOnly, IssuesOnly, ReadsCredentials, DirectPull bool

	// Writes holds the paths that may be written, which includes any given to an unknown program.
	Writes []string
	// Dangers names the destructive things that the call does.
	Dangers []string
	// Opaque marks a command that cannot be parsed, or that runs text made at run time.
	Opaque bool
	// Effects names what it does outside the checkout, and Denials what no level permits. [Call.In] completes both.
	Effects []string
	Denials []desk.Finding
	// CheckedOut names the branches that it pushes to only because they are checked out.
	CheckedOut string

	pushes []push
	// labels are those that it puts on, takes off, renames or deletes.
	labels []string
	// edits marks a tool that does nothing but write its files, and plain one that does nothing but run its command.
	edits, plain bool
	// atRoot marks a call made from the checkout's root.
	atRoot bool
}

// Setting is what is known of a call besides its text. Any of it may be empty.
type Setting struct {
	// Root is the checkout's path on the caller's machine, and Dir the working directory, relative to Root if inside it.
	Root, Dir string
	// Branch is checked out. Upstream is where a bare `git push` goes.
	Branch, Upstream string
	// Commands are the server's additions to the table of effects.
	Commands  []effect.Command
	ServerURL string
}

// Classify works out what a call does. Its errors are refusals of the arguments.
func Classify(tool string, args json.RawMessage, setting Setting) (Call, error) {
	fields, err := readFields(args)
	if err != nil {
		return Call{}, err
	}
	delete(fields, "askedfrom") // it binds an approval to a place, and is not the tool's
	if setting.Root != "" {
		setting.Root = resolve("", setting.Root)
	}
	a := &analysis{Setting: setting, rootGiven: setting.Root != "", ownBranch: setting.Branch, fuel: maxSteps}
	a.startIn(setting.Dir)
	a.tool(strings.ToLower(tool), fields)
	return a.result(), nil
}

// An analysis gathers what is learnt of one call.
type analysis struct {
	Setting
	call Call
	// changedRepos are those of the call's repositories that it may do more to than read, which it is doing while reading is set.
	changedRepos []string
	reading      bool
	// rootGiven is set if the caller named its checkout, so that rules can see paths as they are from its root.
	rootGiven bool
	// ownBranch is the one that the agent works on. leftProtected is a protected one that it may still be on.
	ownBranch, leftProtected string
	// effects is set by any side effect, except that one on issues sets issues.
	effects, issues bool

	// dir is the working directory, and dirs all that it may be, since a cd can fail or be skipped.
	dir, start string
	dirs       []string
	// stdin is the here-document of the statement in hand.
	stdin       string
	fuel, depth int

	// These count in pairs, wherever in the command each half is found.
	namesCredential, readsUnnamed bool
	downloads, runsInput          bool
	usesGraphQL, runsUnknown      bool
	runsSQL, unknownToolUsed      bool
	// inProduction is set once a variable names production.
	inProduction bool
	// A loop with both of these in it waits on CI.
	sleeps, readsCI int
}

func (a *analysis) result() Call {
	if a.downloads && a.runsInput {
		a.danger("runs a downloaded script")
	}
	if a.runsUnknown {
		a.sql(a.call.Command)
	}
	if a.runsSQL && auditSQL().MatchString(a.call.Command) {
		a.deletesEvidence()
	}
	if a.usesGraphQL && answerMutation().MatchString(a.call.Command) {
		a.answers("changes reviews, labels or checks through GraphQL")
	}
	c := a.call
	c.DirectPull = c.DirectPull || a.usesGraphQL && pullMutation().MatchString(c.Command)
	c.ReadsCredentials = c.ReadsCredentials || a.namesCredential && a.readsUnnamed
	other := a.effects || c.Opaque || c.DirectPull || len(c.Dangers)+len(c.Effects) > 0
	c.ReadOnly, c.IssuesOnly = !other && !a.issues, !other && a.issues
	start, _ := a.within(resolve("", a.start))
	c.atRoot = start == "."
	for _, files := range [][]string{c.Files, c.Writes} {
		for i := 0; a.rootGiven && i < len(files); i++ {
			files[i], _ = a.within(files[i])
		}
	}
	for _, list := range []*[]string{&c.Files, &c.Repos, &c.Writes, &c.Dangers, &c.Effects} {
		*list = sorted(*list)
	}
	c.ReadRepos = slices.DeleteFunc(slices.Clone(c.Repos), func(name string) bool {
		return !c.ReadOnly && slices.ContainsFunc(a.changedRepos, func(changed string) bool { return strings.EqualFold(changed, name) })
	})
	return c
}

func (a *analysis) effectIf(condition bool) { a.effects = a.effects || condition }
func (a *analysis) credentialIf(condition bool) {
	a.call.ReadsCredentials = a.call.ReadsCredentials || condition
}
func (a *analysis) danger(what string) { a.call.Dangers = append(a.call.Dangers, what) }

// lazyRegexp compiles on first use, since an agent's hook starts this program for every tool call.
func lazyRegexp(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

type set map[string]bool

func setOf(words string) set {
	s := set{}
	for word := range strings.FieldsSeq(words) {
		s[word] = true
	}
	return s
}

// Names of tools and keys are compared after fold.
var (
	shellTools = setOf("bash sh zsh shell exec runcommand runshellcommand runterminalcmd runterminalcommand runinterminal " +
		"executecommand executebash execcommand shellcommand localshell terminal")
	readTools   = setOf("read readfile readtextfile readmanyfiles readmultiplefiles view viewfile notebookread")
	searchTools = setOf("grep grepsearch searchfiles searchfilecontent")
	listTools   = setOf("glob ls listdir listdirectory listfiles filesearch directorytree getfileinfo")
	writeTools  = setOf("write writefile writetofile createfile edit editfile multiedit notebookedit replace replaceinfile " +
		"searchreplace strreplace applydiff applypatch deletefile movefile createdirectory")
	editorTools = setOf("strreplaceeditor strreplacebasededittool texteditor")
	// bookkeepingTools act only on the agent's own session.
	bookkeepingTools = setOf("todowrite todoread writetodos updatetodo updateplan taskcreate taskupdate tasklist taskget enterplanmode exitplanmode " +
		"askuser askuserquestion reportintent updatetopic completetask toolsearch bashoutput taskoutput readbash listbash")

	commandKeys  = []string{"command", "cmd", "script", "argv"}
	dirKeys      = []string{"cwd", "workdir", "workingdirectory", "directory", "dirpath"}
	harmlessKeys = setOf("description explanation justification timeout timeoutms runinbackground isbackground repos " +
		"mode initialwait shellid sessionid yieldtimems maxoutputtokens")
	pathKeys = setOf("path paths filepath filepaths file files filename notebookpath absolutepath targetfile " +
		"targetdirectory relativeworkspacepath directory dirpath source destination")
	// patternKeys hold what a search looks for or leaves out, not where it looks.
	patternKeys = setOf("pattern query regex exclude excludepattern ignore description explanation")

	patchedFile = lazyRegexp(`(?m)^\s*(?:\*\*\* (?:(?:Add|Update|Delete) File|Move to): |\+\+\+ b/|--- a/)([^\t\r\n]+)`)
)

func (a *analysis) tool(name string, f fields) {
	a.namedRepos(f)
	server, bare := "", name
	if i := strings.LastIndex(name, "__"); i >= 0 {
		server, bare = name[:i], name[i+2:]
		// Another server's tool may do anything, whatever it is called.
		a.effectIf(server != githubServer)
	}
	switch key := fold(bare); {
	case bookkeepingTools[key]:
	case shellTools[key]:
		a.call.plain = a.shellTool(f) && server == ""
	case readTools[key], editorTools[key] && f.text("command") == "view":
		a.readTool(f, contents)
	case searchTools[key]:
		a.readTool(f, tree)
	case listTools[key]:
		a.readTool(f, names)
	case writeTools[key], editorTools[key], name == "create" && f.text("path") != "":
		a.writeTool(f)
		a.call.edits = server == "" && len(a.call.Repos) == 0
		if f["owner"] != nil {
			a.commitsTo(f.texts("branch"), false)
		}
	case !a.githubTool(server, bare, f):
		a.unknownTool(f)
	}
	if !a.tabledTool(bare) && strings.Contains(server, "github") && a.unknownToolUsed && !routineTool().MatchString(bare) {
		a.outside(effect.UnknownGitHub)
	}
}

// shellTool reports whether it knew every argument.
func (a *analysis) shellTool(f fields) (known bool) {
	for _, key := range dirKeys {
		if dir := f.text(key); dir != "" {
			a.startIn(dir)
		}
	}
	var commands []string
	for _, key := range commandKeys {
		value, ok := f[key]
		if !ok {
			continue
		}
		command := f.text(key)
		var argv []string
		switch {
		case json.Unmarshal(value, &argv) == nil:
			command = quote(argv)
		case command != "" && f["args"] != nil:
			command += " " + quote(f.texts("args"))
		}
		commands = append(commands, command)
	}
	// With several, there is no telling which would run.
	a.call.Command = strings.Join(commands, "\n")
	a.call.Opaque = a.call.Opaque || len(commands) != 1 || strings.TrimSpace(commands[0]) == ""
	for _, command := range commands {
		a.script(command)
	}
	known = true
	for key := range f {
		known = known && (harmlessKeys[key] || slices.Contains(commandKeys, key) || slices.Contains(dirKeys, key))
	}
	a.effectIf(!known)
	return known
}

func (a *analysis) readTool(f fields, how access) {
	for key := range f {
		for _, text := range f.texts(key) {
			switch {
			case pathKeys[key]:
				a.effectIf(strings.Contains(text, "://"))
				a.read(word{text: text, glob: hasWildcard(text)}, how)
			case !patternKeys[key] && how != names:
				a.filter(text)
			}
		}
	}
}

func (a *analysis) writeTool(f fields) {
	a.effects = true
	for key := range f {
		for _, text := range f.texts(key) {
			switch {
			case key == "source":
				a.read(word{text: text}, tree)
				a.write(word{text: text})
			case pathKeys[key]:
				a.write(word{text: text})
			case key == "patch" || key == "input" || key == "diff" || key == "command":
				for _, match := range patchedFile().FindAllStringSubmatch(text, -1) {
					a.write(word{text: strings.TrimSpace(match[1])})
				}
			}
		}
	}
	a.call.Opaque = a.call.Opaque || len(a.call.Writes) == 0
}

func (a *analysis) unknownTool(f fields) {
	a.effects = true
	if slices.ContainsFunc(commandKeys, func(key string) bool { return f[key] != nil }) {
		a.shellTool(f)
	}
	a.unknownToolUsed = true
	a.httpTool(f)
	for _, key := range slices.Sorted(maps.Keys(f)) {
		for _, text := range f.texts(key) {
			a.sql(text)
			if listed("sql query statement statements", key) && auditSQL().MatchString(text) {
				a.deletesEvidence()
			}
			if pathKeys[key] {
				a.read(word{text: text}, contents)
				a.write(word{text: text})
			}
		}
	}
}

// An access is how much of a path a read reveals.
type access int

const (
	names access = iota
	contents
	tree
)

// maxPath is the longest path that systems open.
const maxPath = 4096

func resolve(dir, file string) string {
	file = strings.ReplaceAll(strings.TrimPrefix(file, "file://"), `\`, "/")
	if strings.HasPrefix(file, "~") {
		// Cleaning would lose a step up from the home directory.
		if cleaned := path.Clean(file); strings.HasPrefix(cleaned, "~") {
			return cleaned
		}
		return path.Clean("/home/" + file)
	}
	if dir == "" || path.IsAbs(file) {
		return path.Clean(file)
	}
	return resolve("", dir+"/"+file)
}

func (a *analysis) enter(dir word) {
	const maxDirs = 16
	if len(a.dirs) == maxDirs || len(a.dir)+len(dir.text) > maxPath {
		a.call.Opaque = true
		return
	}
	a.dir = resolve(a.dir, dir.text)
	a.dirs = append(a.dirs, a.dir)
}

func (a *analysis) read(w word, how access) {
	if w.text == "" || w.text == "-" || !a.stepPath(a.dir, w.text) {
		return
	}
	if !w.dynamic {
		a.call.Files = append(a.call.Files, resolve(a.dir, w.text))
	}
	a.mention(w, how)
}

// mention notes a word that may be a path, without listing it.
func (a *analysis) mention(w word, how access) {
	from := func(dir string, how access) bool {
		return a.stepPath(dir, w.text) && isCredential(resolve(dir, w.text), w.glob || hasWildcard(dir), how)
	}
	found := from(a.dir, how)
	for _, dir := range a.dirs {
		if dir != a.dir && !found {
			found = from(dir, contents)
			// To have passed through a home directory is too little to deny a search for.
			a.effectIf(how == tree && from(dir, tree))
		}
	}
	if how == names {
		a.namesCredential = a.namesCredential || found
		return
	}
	a.credentialIf(found)
	a.readsUnnamed = a.readsUnnamed || w.dynamic
}

func (a *analysis) write(w word) {
	if w.text == "/dev/null" || w.text == "/dev/stdout" || w.text == "/dev/stderr" {
		return
	}
	a.effects = true
	if w.text == "" || !a.stepPath(a.dir, w.text) {
		return
	}
	file := resolve(a.dir, w.text)
	a.call.Writes = append(a.call.Writes, file)
	if !w.dynamic {
		a.call.Files = append(a.call.Files, file)
	}
	if strings.HasPrefix(file, "/dev/") && diskDevice().MatchString(file) {
		a.danger("overwrites a disk")
	}
}
