// Package policycmd owns the policy commands that need no server: init, check, test and schema.
package policycmd

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/cli/input"
	"github.com/approvebot/approvebot/internal/policy"
	"github.com/approvebot/approvebot/internal/text"
)

const (
	// starterLevel is the level that `approvebot setup` gives a server.
	starterLevel = 3
	maxLevel     = 6
)

// Commands returns the subcommands of `approvebot policy`.
func Commands() []*cobra.Command {
	commands := []*cobra.Command{initCommand(), checkCommand(), testCommand(), schemaCommand()}
	for _, command := range commands {
		command.SilenceUsage = true
	}
	return commands
}

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [FILE]",
		Short: "Write the starter policy",
		Long:  "Write the starter policy to FILE, by default " + policy.Paths[0] + " at the top of the clone, or to standard output for -.",
		Args:  oneFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			path := pathFrom(args)
			if path == "-" {
				_, err := io.WriteString(cmd.OutOrStdout(), policy.Starter)
				return err
			}
			if err := create(path, policy.Starter); errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s already exists; edit it, or see the starter with `approvebot policy init -`", path)
			} else if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s. It takes effect once it is on the default branch.\n", path)
			return nil
		},
	}
}

func create(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

func checkCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "check [FILE]",
		Short:             "Check a policy file for mistakes",
		Args:              oneFile,
		ValidArgsFunction: yamlFiles,
		RunE: func(cmd *cobra.Command, args []string) error {
			path := pathFrom(args)
			p, _, err := Load(cmd, path)
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s is valid: %s, %s, %s.\n", path,
				count(len(p.ToolApproval.Rules), "rule"), count(len(p.Hooks), "hook"), count(len(p.Tests), "test"))
			noteIfOff(cmd, p)
			return nil
		},
	}
}

func testCommand() *cobra.Command {
	var level int
	command := &cobra.Command{
		Use:               "test [FILE]",
		Short:             "Run the tests in a policy file",
		Args:              oneFile,
		ValidArgsFunction: yamlFiles,
		RunE: func(cmd *cobra.Command, args []string) error {
			if level < 0 || level > maxLevel {
				return fmt.Errorf("--level is %d; give a number from 0 to %d", level, maxLevel)
			}
			path := pathFrom(args)
			p, _, err := Load(cmd, path)
			if err != nil {
				return err
			}
			if p.Level != nil && (!cmd.Flags().Changed("level") || *p.Level < level) {
				level = *p.Level
			}
			noteIfOff(cmd, p)
			return report(cmd.OutOrStdout(), path, level, p.RunTests(desk.Desk{Level: level}))
		},
	}
	command.Flags().IntVar(&level, "level", starterLevel, "the server's level to assume; without the flag, the policy's acmm_level comes first")
	return command
}

func report(out io.Writer, path string, level int, results []policy.TestResult) error {
	if len(results) == 0 {
		fmt.Fprintf(out, "%s is valid, but has no tests; add them under the key \"tests\".\n", path)
		return nil
	}
	failed := 0
	for _, result := range results {
		if result.Passed {
			fmt.Fprintf(out, "ok  %q\n", result.Name)
			continue
		}
		failed++
		fmt.Fprintf(out, "%s:%d:1: FAIL %q: %s\n", path, result.Line, result.Name, result.Detail)
	}
	if failed > 0 {
		return fmt.Errorf("%d of %s failed", failed, count(len(results), "test"))
	}
	fmt.Fprintf(out, "%s passed, with the server at level %d.\n", count(len(results), "test"), level)
	return nil
}

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of the policy file, for editors",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			schema, err := policy.Schema()
			if err != nil {
				return err
			}
			_, err = cmd.OutOrStdout().Write(schema)
			return err
		},
	}
}

func oneFile(cmd *cobra.Command, args []string) error {
	if len(args) > 1 {
		return fmt.Errorf("name one file at a time; write it as: %s", cmd.UseLine())
	}
	return nil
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

// Load reads a policy and its text. It prints each of the file's mistakes in the form that editors jump to.
func Load(cmd *cobra.Command, path string) (*policy.Policy, string, error) {
	src, err := input.Read(cmd, path, policy.MaxSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "", fmt.Errorf("%s does not exist; name a policy file, or write one with `approvebot policy init`", path)
	} else if err != nil {
		return nil, "", err
	}
	p, err := policy.Parse([]byte(src))
	if faults, ok := errors.AsType[policy.Errors](err); ok {
		for _, fault := range faults {
			fmt.Fprintf(cmd.ErrOrStderr(), "%s:%d:%d: %s\n", path, fault.Line, fault.Column, text.Plain(fault.Message))
		}
		return nil, "", fmt.Errorf("%s is not a valid policy", path)
	}
	return p, src, err
}

func noteIfOff(cmd *cobra.Command, p *policy.Policy) {
	if !p.ToolApproval.Enabled {
		fmt.Fprintln(cmd.ErrOrStderr(), "Note: tool_approval.enabled is not true, so the App does nothing under this policy.")
	}
}

func yamlFiles(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return []string{"yml", "yaml"}, cobra.ShellCompDirectiveFilterFileExt
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
