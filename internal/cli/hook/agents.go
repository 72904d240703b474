package hook

import (
	"fmt"
	"strings"
	"time"
)

// exitBlock blocks a call, with standard error as the reason, for every agent but Copilot CLI.
const exitBlock = 2

// An agent is one maker's hook protocol, as its documentation has it.
type agent struct {
	name, title string
	// settings is the project's file of hooks.
	settings string
	// before is the event that can block a call, and after are those that follow it.
	before string
	after  []string
	// defaultWait and the grace after it end before the agent's default timeout for a hook.
	defaultWait time.Duration
	// blocksByJSON is set where no exit status blocks.
	blocksByJSON bool
	// noDecision is the output that leaves a call to the agent's own settings.
	noDecision string
	// entry is the item of an event's list that runs a command.
	entry func(command string, timeout time.Duration) entry
	// next is what the user must still do after an install.
	next string
}

var agents = []*agent{
	{
		name: "claude-code", title: "Claude Code", settings: ".claude/settings.json",
		before: "PreToolUse", after: []string{"PostToolUse", "PostToolUseFailure"},
		defaultWait: 50 * time.Second, entry: grouped(time.Second),
		next: "Start a new session of Claude Code.",
	},
	{
		name: "codex", title: "Codex CLI", settings: ".codex/hooks.json",
		before: "PreToolUse", after: []string{"PostToolUse"},
		defaultWait: 9 * time.Minute, entry: grouped(time.Second),
		next: "Codex CLI skips a hook until you trust it: start it, and use /hooks.",
	},
	{
		name: "copilot", title: "Copilot CLI", settings: ".github/hooks/approvebot.json",
		before: "preToolUse", after: []string{"postToolUse", "postToolUseFailure"},
		defaultWait: 20 * time.Second, blocksByJSON: true,
		entry: func(command string, timeout time.Duration) entry {
			return entry{Type: "command", Bash: command, TimeoutSec: int64(timeout / time.Second)}
		},
		next: "Start a new session of Copilot CLI. Once this file is on the default branch, Copilot's cloud agent runs it too.",
	},
	{
		name: "gemini", title: "Gemini CLI", settings: ".gemini/settings.json",
		before: "BeforeTool", after: []string{"AfterTool"},
		defaultWait: 50 * time.Second, noDecision: "{}\n", entry: grouped(time.Millisecond),
		next: "Start a new session of Gemini CLI.",
	},
}

// entry is a hook, or a group of them, in an agent's settings.
type entry struct {
	Matcher    string  `json:"matcher,omitempty"`
	Hooks      []entry `json:"hooks,omitempty"`
	Type       string  `json:"type,omitempty"`
	Command    string  `json:"command,omitempty"`
	Bash       string  `json:"bash,omitempty"`
	Timeout    int64   `json:"timeout,omitempty"`
	TimeoutSec int64   `json:"timeoutSec,omitempty"`
}

// grouped makes entries that match every tool, with timeouts in this unit.
func grouped(unit time.Duration) func(string, time.Duration) entry {
	return func(command string, timeout time.Duration) entry {
		return entry{Matcher: "*", Hooks: []entry{{Type: "command", Command: command, Timeout: int64(timeout / unit)}}}
	}
}

func agentNamed(name string) (*agent, error) {
	for _, a := range agents {
		if a.name == name {
			return a, nil
		}
	}
	return nil, unknownAgent(name)
}

func unknownAgent(name string) error {
	return fmt.Errorf("approvebot has no hook for %q; name one of %s", name, agentNames())
}

func agentNames() string {
	names := make([]string, len(agents))
	for i, a := range agents {
		names[i] = a.name
	}
	return strings.Join(names, ", ")
}
