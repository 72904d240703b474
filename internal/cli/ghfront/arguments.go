package ghfront

import (
	"slices"
	"strconv"
	"strings"
)

// action is what to do with a command line.
type action int

const (
	askGate action = iota
	compact
	passThrough
	refuseWait
	showFields
	showHelp
)

// option is one of gh's flags. It is listed if it takes a value, or if its short form matters.
type option struct {
	long   string
	short  byte
	valued bool
}

var (
	everywhere = []option{
		{"repo", 'R', true}, {"help", 'h', false}, {"web", 'w', false},
		{"json", 0, true}, {"jq", 'q', true}, {"template", 't', true},
	}
	onLists = []option{
		{"app", 0, true}, {"assignee", 'a', true}, {"author", 'A', true}, {"label", 'l', true},
		{"limit", 'L', true}, {"search", 'S', true}, {"state", 's', true},
	}
	// options has every verb that does not go to the gate.
	options = map[string][]option{
		"pr view":    {{"comments", 'c', false}},
		"pr list":    slices.Concat(onLists, []option{{"base", 'B', true}, {"head", 'H', true}}),
		"pr checks":  {{"interval", 'i', true}},
		"issue view": {{"comments", 'c', false}},
		"issue list": slices.Concat(onLists, []option{{"mention", 0, true}, {"milestone", 'm', true}, {"type", 0, true}}),
		"run view":   {{"attempt", 'a', true}, {"job", 'j', true}, {"verbose", 'v', false}},
		"run watch":  {{"interval", 'i', true}},
	}
	aliases = map[string]string{"pr ls": "pr list", "issue ls": "issue list"}
	waits   = map[string]struct{ typed, instead string }{
		"pr checks": {"pr checks --watch", "pr checks"},
		"run watch": {"run watch", "run view"},
	}
)

// call is a command line, read as gh would read it.
type call struct {
	verb     string            // such as "pr view"
	args     []string          // as typed, without --full and --fields
	rest     []string          // args without the verb's words
	operands []string          // rest without its flags
	flags    map[string]string // by long name; the last of each counts
	// doubtful is set if a flag before the verb could make gh choose another.
	doubtful bool
}

func parse(args []string) call {
	c := call{flags: map[string]string{}}
	words := commandWords(args)
	var names []string
	for _, i := range words {
		// A word with a space in it is no part of a verb.
		names = append(names, strings.ReplaceAll(args[i], " ", "_"))
	}
	if c.verb = strings.Join(names, " "); aliases[c.verb] != "" {
		c.verb = aliases[c.verb]
	}
	known, isRead := options[c.verb]
	if !isRead {
		// Which flags take a value is unknown here, so ours count only before all else.
		for len(args) > 0 && isOwn(args[0]) {
			c.readFlag(args[0], nil)
			args = args[1:]
		}
		c.args = args
		return c
	}
	known = slices.Concat(everywhere, known)
	awaited, flagsEnded := "", false
	for i, arg := range args {
		switch {
		case slices.Contains(words, i):
			c.args = append(c.args, arg)
			continue
		case awaited != "":
			c.flags[awaited], awaited = arg, ""
		case flagsEnded || !strings.HasPrefix(arg, "-") || arg == "-":
			c.operands = append(c.operands, arg)
		case arg == "--":
			flagsEnded = true
		default:
			c.doubtful = c.doubtful || i < words[1] && !mayLead(arg)
			if awaited = c.readFlag(arg, known); isOwn(arg) {
				continue
			}
		}
		c.args, c.rest = append(c.args, arg), append(c.rest, arg)
	}
	return c
}

// commandWords finds the first two words that are no flag. As in gh, a flag before them takes the next word.
func commandWords(args []string) (positions []int) {
	for i := 0; i < len(args) && len(positions) < 2 && args[i] != "--"; i++ {
		switch arg := args[i]; {
		case arg == "" || isOwn(arg) || arg == "--help":
		case arg[0] != '-':
			positions = append(positions, i)
		case !strings.Contains(arg, "=") && (len(arg) == 2 || strings.HasPrefix(arg, "--")):
			i++
		}
	}
	return positions
}

func isOwn(arg string) bool {
	name, _, _ := strings.Cut(arg, "=")
	return name == "--full" || name == "--fields"
}

func mayLead(flag string) bool {
	name, _, _ := strings.Cut(flag, "=")
	return isOwn(flag) || name == "--repo" || name == "--help" || strings.HasPrefix(flag, "-R")
}

// readFlag notes a long flag or a cluster of short ones, and names the flag whose value is the next word.
func (c call) readFlag(arg string, known []option) (awaited string) {
	if long, isLong := strings.CutPrefix(arg, "--"); isLong {
		name, value, joined := strings.Cut(long, "=")
		if c.flags[name] = value; joined {
			return ""
		}
		if slices.ContainsFunc(known, func(o option) bool { return o.long == name && o.valued }) {
			return name
		}
		return ""
	}
	for cluster := arg[1:]; cluster != ""; cluster = cluster[1:] {
		o := option{long: "-" + cluster[:1]}
		if i := slices.IndexFunc(known, func(o option) bool { return o.short == cluster[0] }); i >= 0 {
			o = known[i]
		}
		value, joined := strings.CutPrefix(cluster[1:], "=")
		if c.flags[o.long] = ""; !joined && !o.valued {
			continue
		}
		if c.flags[o.long] = value; len(cluster) == 1 {
			return o.long
		}
		break
	}
	return ""
}

func (c call) has(name string) bool {
	_, given := c.flags[name]
	return given
}

// on reports whether a switch is given, and not as --name=false.
func (c call) on(name string) bool {
	value, err := strconv.ParseBool(c.flags[name])
	return c.has(name) && (value || err != nil)
}

func (c call) action() action {
	_, isRead := options[c.verb]
	only := func(arg string) bool { return slices.Equal(c.args, []string{arg}) }
	switch {
	case c.on("fields"):
		return showFields
	case len(c.args) == 0, only("--help"), only("-h"):
		return showHelp
	case only("--version"), c.on("help") && !c.doubtful:
		return passThrough
	case !isRead:
		return askGate
	case c.verb == "run watch", c.verb == "pr checks" && c.on("watch"):
		return refuseWait
	case c.doubtful:
		return askGate
	case slices.ContainsFunc([]string{"json", "jq", "template"}, c.has),
		slices.ContainsFunc([]string{"full", "web", "comments", "log", "log-failed"}, c.on):
		return passThrough
	}
	return compact
}

// selecting is the flag and operands that name the same thing as c does, for another verb.
func (c call) selecting(operands ...string) (args []string) {
	if c.has("repo") {
		args = append(args, "--repo="+c.flags["repo"])
	}
	return slices.Concat(args, []string{"--"}, operands)
}
