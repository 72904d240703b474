package hook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/cli/gate"
	"github.com/approvebot/approvebot/internal/cli/input"
	"github.com/approvebot/approvebot/internal/reason"
	"github.com/approvebot/approvebot/internal/request/protocol"
	"github.com/approvebot/approvebot/internal/request/toolcall"
)

// maxEvent is far above the limit on arguments, since the event after a call holds all of its output.
const maxEvent = 32 << 20

// An event is a tool call that an agent is about to make, or has made.
type event struct {
	tool string
	// arguments is a JSON object.
	arguments     json.RawMessage
	dir, model    string
	session, call string
	after, failed bool
}

// payload has the fields of every agent's events. Those in camel case are Copilot CLI's.
type payload struct {
	Event     string          `json:"hook_event_name"`
	Session   string          `json:"session_id"`
	SessionID string          `json:"sessionId"`
	Call      string          `json:"tool_use_id"`
	Dir       string          `json:"cwd"`
	Model     string          `json:"model"`
	Tool      string          `json:"tool_name"`
	ToolName  string          `json:"toolName"`
	Input     json.RawMessage `json:"tool_input"`
	ToolArgs  json.RawMessage `json:"toolArgs"`
	MCP       struct {
		Server string `json:"server_name"`
		Tool   string `json:"tool_name"`
	} `json:"mcp_context"`

	Response json.RawMessage `json:"tool_response"`
	Result   *struct {
		Type string `json:"resultType"`
	} `json:"toolResult"`
	Error json.RawMessage `json:"error"`
}

func malformed(format string, args ...any) error {
	return reason.EventInvalid.Refuse("The hook's event is refused: "+format, args...)
}

func (a *agent) readEvent(cmd *cobra.Command) (event, error) {
	text, err := input.Read(cmd, "-", maxEvent)
	if err != nil {
		return event{}, malformed("%v.", err)
	}
	// With a repeated key, the agent and the desk could read different calls.
	if !jsontext.Value(text).IsValid(jsontext.AllowInvalidUTF8(true)) {
		return event{}, malformed("it is not one JSON value without repeated keys. Check that %s runs this hook.", a.title)
	}
	var p payload
	if err := json.Unmarshal([]byte(text), &p); err != nil {
		return event{}, malformed("it does not have the shape of an event of %s. Check the agent's name in the hook's command.", a.title)
	}
	e := event{tool: p.Tool, arguments: p.Input, dir: p.Dir, model: p.Model, session: cmp.Or(p.Session, p.SessionID), call: p.Call}
	if a.blocksByJSON && p.Event == "" {
		// These events have no name. What they hold tells them apart.
		e.tool, e.arguments, p.Event = p.ToolName, p.ToolArgs, a.before
		if p.Result != nil || p.Error != nil {
			p.Event = a.after[0]
		}
	}
	named := func(name string) bool { return strings.EqualFold(name, p.Event) }
	if e.after = slices.ContainsFunc(a.after, named); !e.after && !named(a.before) {
		return event{}, malformed("it is no tool event of %s, such as %s. Check the agent's name and the event in %s.", a.title, a.before, a.settings)
	}
	e.tool, e.arguments, e.failed = p.commonName(e.tool), asObject(e.tool, e.arguments), e.after && p.failed()
	switch {
	case e.after:
	case e.tool == "" || e.arguments == nil:
		return event{}, malformed("it does not name a tool and give its arguments as an object. Check that this version of %s is supported.", a.title)
	case len(e.arguments) > toolcall.MaxArguments:
		return event{}, reason.ArgumentsTooLarge.Refuse("Its arguments take %d bytes, and the limit is %d. Split the call into smaller ones.", len(e.arguments), toolcall.MaxArguments)
	}
	return e, nil
}

// commonName spells an MCP tool's name as the server knows it: mcp__server__tool.
func (p payload) commonName(tool string) string {
	if p.MCP.Server != "" && p.MCP.Tool != "" {
		return "mcp__" + strings.ReplaceAll(p.MCP.Server, " ", "_") + "__" + p.MCP.Tool
	}
	for _, prefix := range []string{"github-mcp-server-", "github-", "mcp_github_"} {
		if name, ok := strings.CutPrefix(tool, prefix); ok {
			return "mcp__github__" + name
		}
	}
	return tool
}

// asObject returns nil unless the arguments are an object. Copilot CLI may send it as a string of JSON, and a patch as plain text.
func asObject(tool string, arguments json.RawMessage) json.RawMessage {
	var text string
	if json.Unmarshal(arguments, &text) == nil {
		if arguments = json.RawMessage(strings.TrimSpace(text)); tool == "apply_patch" && !json.Valid(arguments) {
			arguments, _ = json.Marshal(map[string]string{"patch": text}) // strings always encode
		}
	}
	if !bytes.HasPrefix(arguments, []byte("{")) || !json.Valid(arguments) {
		return nil
	}
	return arguments
}

// exitCodeLine is how Gemini CLI's shell tool says that a command failed.
var exitCodeLine = regexp.MustCompile(`(?m)^Exit Code: [1-9]`)

func (p payload) failed() bool {
	var response struct {
		Error   json.RawMessage `json:"error"`
		IsError bool            `json:"isError"`
		Content string          `json:"llmContent"`
	}
	_ = json.Unmarshal(p.Response, &response) // each tool answers in a shape of its own
	return strings.HasSuffix(p.Event, "Failure") || given(p.Error) || p.Result != nil && p.Result.Type != "success" ||
		given(response.Error) || response.IsError || exitCodeLine.MatchString(response.Content)
}

func given(value json.RawMessage) bool {
	return !slices.Contains([]string{"", "null", `""`}, string(value))
}

// request is the call as the desk is asked about it. As with gate, an approval holds in one directory on one host.
func (e event) request(cmd *cobra.Command) (protocol.Request, error) {
	host, err := os.Hostname()
	if err != nil {
		return protocol.Request{}, err
	}
	if e.dir == "" {
		if e.dir, err = os.Getwd(); err != nil {
			return protocol.Request{}, err
		}
	}
	// The member is added to the text, so that the server sees the rest exactly as the agent wrote it.
	place, _ := json.Marshal(host + ":" + e.dir) // a string always encodes
	rest := bytes.TrimSpace(e.arguments[1:])
	if rest[0] != '}' {
		place = append(place, ',')
	}
	checkout, repo := gate.Locate(cmd, e.dir, bytes.Contains(e.arguments, []byte("push")))
	return protocol.Request{Tool: e.tool, Arguments: slices.Concat([]byte(`{"asked_from":`), place, rest), Repo: repo, Model: e.model, Checkout: checkout}, nil
}
