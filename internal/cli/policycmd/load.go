package policycmd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/cli/input"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/text"
)

const ownerFlag = "owner"

var errNeedsOwner = errors.New("the file extends the owner's; give a copy of that one with --owner FILE")

// withOwnerFlag completes a command that reads one policy file.
func withOwnerFlag(command *cobra.Command) *cobra.Command {
	command.Args, command.ValidArgsFunction = oneFile, yamlFiles
	command.Flags().String(ownerFlag, "", "the policy `FILE` of the owner's .github repository, to combine with; - is standard input")
	return command
}

// pathFrom returns the argument, or else the repository's policy file.
func pathFrom(args []string) string {
	if len(args) > 0 {
		return args[0]
	}
	top := topOfClone()
	for _, path := range policy.Paths {
		if _, err := os.Stat(filepath.Join(top, path)); err == nil {
			return filepath.Join(top, path)
		}
	}
	return filepath.Join(top, policy.Paths[0])
}

// topOfClone is the way up to the only folder whose policy counts. Outside a clone it is the present one.
func topOfClone() string {
	here, err := os.Getwd()
	for up := "."; err == nil; up, here = filepath.Join(up, ".."), filepath.Dir(here) {
		if _, err := os.Stat(filepath.Join(up, ".git")); err == nil {
			return up
		}
		if here == filepath.Dir(here) {
			break
		}
	}
	return "."
}

// Load reads one policy file and its text. It prints each of the file's mistakes in the form that editors jump to.
func Load(cmd *cobra.Command, path string) (*policy.Policy, string, error) {
	return load(cmd, path, policy.Parse)
}

func load(cmd *cobra.Command, path string, parse func([]byte) (*policy.Policy, error)) (*policy.Policy, string, error) {
	src, err := input.Read(cmd, path, policy.MaxSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "", fmt.Errorf("%s does not exist; name a policy file, or write one with `approvebot policy init`", path)
	} else if err != nil {
		return nil, "", err
	}
	p, err := parse([]byte(src))
	if faults, ok := errors.AsType[policy.Errors](err); ok {
		printAt(cmd, path, "", faults)
		return nil, "", fmt.Errorf("%s is not a valid policy", path)
	}
	return p, src, err
}

// loadCombined reads a policy under the file that --owner names, and prints its warnings.
// With errNeedsOwner it returns the file on its own.
func loadCombined(cmd *cobra.Command, path string) (*policy.Policy, error) {
	var owner *policy.Policy
	if flag := cmd.Flags().Lookup(ownerFlag); flag.Changed {
		if flag.Value.String() == "-" && path == "-" {
			return nil, errors.New("only one of the two files can be standard input")
		}
		var err error
		if owner, _, err = load(cmd, flag.Value.String(), policy.ParseOwner); err != nil {
			return nil, err
		}
	}
	p, _, err := load(cmd, path, func(src []byte) (*policy.Policy, error) {
		p, err := policy.Parse(src)
		// On its own, a file that locks is taken for the owner's.
		if err != nil || owner == nil && (p.Extends == "" || len(p.Locked) == 0) {
			return p, err
		}
		return p.Under(owner)
	})
	if err != nil {
		return nil, err
	}
	printAt(cmd, path, "warning: ", p.Warnings(owner))
	if p.Extends != "" && owner == nil {
		return p, errNeedsOwner
	}
	if !p.ToolApproval.Enabled {
		fmt.Fprintln(cmd.ErrOrStderr(), "Note: tool_approval.enabled is not true, so the App does nothing under this policy.")
	}
	return p, nil
}

func printAt(cmd *cobra.Command, path, prefix string, messages []*policy.Error) {
	for _, m := range messages {
		fmt.Fprintf(cmd.ErrOrStderr(), "%s:%d:%d: %s%s\n", path, m.Line, m.Column, prefix, text.Plain(m.Message))
	}
}
