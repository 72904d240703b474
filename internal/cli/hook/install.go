package hook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"github.com/approvebot/approvebot/internal/cli/client"
	"github.com/approvebot/approvebot/internal/cli/gate"
	"github.com/approvebot/approvebot/internal/cli/input"
)

const (
	// installedWait is longer than an agent's default allows, since an install also sets the timeout.
	installedWait = 9 * time.Minute
	timeoutMargin = time.Minute
	maxSettings   = 4 << 20
)

func installCommand() *cobra.Command {
	var printOnly bool
	cmd := &cobra.Command{
		Use:   "install AGENT",
		Short: "Add the hook to this project's settings for " + agentNames(),
		Long: `Add the hook to the settings of the project in this directory, and keep what is there.
No token is written: the agent's environment needs ` + client.AgentToken + ` and ` + client.URLVariable + `.`,
		Example: "  approvebot hook install claude-code\n  approvebot hook install gemini --wait 30m --print",
		Args:    cobra.ExactArgs(1),
	}
	wait := addFlags(cmd, installedWait)
	cmd.Flags().BoolVar(&printOnly, "print", false, "show what would be added, and change nothing")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		a, err := agentNamed(args[0])
		if err != nil {
			return err
		}
		hooks, err := a.hooks(cmd, max(*wait, 0))
		if err != nil {
			return err
		}
		if !printOnly {
			return a.install(cmd, hooks)
		}
		alone, err := a.addTo(nil, hooks)
		if err == nil {
			_, err = cmd.OutOrStdout().Write(alone)
		}
		return err
	}
	return cmd
}

// hooks gives each event its entry.
func (a *agent) hooks(cmd *cobra.Command, wait time.Duration) (map[string]entry, error) {
	command := "approvebot hook " + a.name
	for _, flag := range []string{"server", "repo"} {
		value := strings.TrimSpace(cmd.Flag(flag).Value.String())
		if value == "" {
			continue
		}
		// This refuses an address with a password in it.
		if _, err := client.At(value, ""); flag == "server" && err != nil {
			return nil, err
		}
		quoted, err := syntax.Quote(value, syntax.LangPOSIX)
		if err != nil {
			return nil, fmt.Errorf("--%s cannot be put in a command: %w", flag, err)
		}
		command += " --" + flag + " " + quoted
	}
	// Without this, an approvebot that is missing or killed would let every call through.
	orBlock := " || exit 2"
	if a.blocksByJSON {
		encoded, _ := json.Marshal(denial{"deny", "approvebot did not run, so this call is blocked. Stop and tell the user."}) // strings always encode
		orBlock = " || echo '" + string(encoded) + "'"
	}
	hooks := map[string]entry{a.before: a.entry(fmt.Sprintf("%s --wait %s%s", command, wait, orBlock), wait+timeoutMargin)}
	for _, event := range a.after {
		hooks[event] = a.entry(command+" --wait 30s", 30*time.Second+timeoutMargin)
	}
	return hooks, nil
}

func (a *agent) install(cmd *cobra.Command, hooks map[string]entry) error {
	file := filepath.Join(gate.Git(cmd, "rev-parse", "--show-toplevel"), filepath.FromSlash(a.settings))
	saved, err := input.Read(cmd, file, maxSettings)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	changed, err := a.addTo([]byte(saved), hooks)
	if err != nil {
		return fmt.Errorf("nothing was changed: %s: %w; correct it, or add what --print shows by hand", file, err)
	}
	if changed == nil {
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "%s has the hook already. Nothing was changed.\n", file)
		return err
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(file, changed, 0o644); err != nil { //nolint:gosec // it is a project's file, and holds no secret of ours
		return err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "Added the hook to %s.\nThe agent needs approvebot on its PATH, and %s and %s in its environment.\n%s\n",
		file, client.AgentToken, client.URLVariable, a.next)
	return err
}

// addTo returns the settings with the hooks that they lack, or nil if they lack none.
func (a *agent) addTo(saved []byte, hooks map[string]entry) ([]byte, error) {
	settings, err := readObject(saved)
	if err != nil {
		return nil, err
	}
	events, err := readObject(settings.get("hooks"))
	if err != nil {
		return nil, fmt.Errorf(`"hooks": %w`, err)
	}
	added := false
	for _, event := range append([]string{a.before}, a.after...) {
		var entries []json.RawMessage
		if list := events.get(event); list != nil && json.Unmarshal(list, &entries) != nil {
			return nil, fmt.Errorf("%q is not a list", event)
		}
		if !slices.ContainsFunc(entries, a.isOurs) {
			events.set(event, encode(append(entries, encode(hooks[event]))))
			added = true
		}
	}
	if !added {
		return nil, nil
	}
	if a.blocksByJSON && settings.get("version") == nil {
		settings.set("version", json.RawMessage("1"))
	}
	settings.set("hooks", events.encode())
	var out bytes.Buffer
	err = json.Indent(&out, settings.encode(), "", cmp.Or(indentOf(saved), "  "))
	return append(out.Bytes(), '\n'), err
}

// isOurs also knows an entry that was written by hand, or with other flags.
func (a *agent) isOurs(saved json.RawMessage) bool {
	return bytes.Contains(saved, []byte("approvebot")) && bytes.Contains(saved, []byte(" hook "+a.name))
}

// indentOf is the white space that the second line starts with.
func indentOf(saved []byte) string {
	_, rest, _ := bytes.Cut(bytes.TrimSpace(saved), []byte("\n"))
	return string(rest[:len(rest)-len(bytes.TrimLeft(rest, " \t"))])
}
