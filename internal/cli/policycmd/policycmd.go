// Package policycmd owns the policy commands that need no server: init, check, show, test and schema.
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
	"github.com/approvebot/approvebot/internal/policy"
)

const (
	// starterLevel is the level that `approvebot setup` gives a server.
	starterLevel = 3
	maxLevel     = 6
)

const whatIsSent = `With it, the server sends the names and versions of the public packages that a bump brings in
to OSV, for advisories, and to deps.dev, for publication times. No credential goes with them.
List your own packages under releases.trusted to keep their names out, or remove releases to send nothing.
`

// Commands returns the subcommands of `approvebot policy`.
func Commands() []*cobra.Command {
	commands := []*cobra.Command{initCommand(), checkCommand(), showCommand(), testCommand(), schemaCommand()}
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
			fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s. It takes effect once it is on the default branch.\n%s", path, whatIsSent)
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
	return withOwnerFlag(&cobra.Command{
		Use:   "check [FILE]",
		Short: "Check a policy file for mistakes",
		RunE: func(cmd *cobra.Command, args []string) error {
			path := pathFrom(args)
			p, err := loadCombined(cmd, path)
			if errors.Is(err, errNeedsOwner) {
				fmt.Fprintf(cmd.ErrOrStderr(), "Note: only this file was checked, since %v.\n", errNeedsOwner)
			} else if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s is valid: %s, %s, %s.\n", path,
				count(len(p.ToolApproval.Rules), "rule"), count(len(p.Hooks), "hook"), count(len(p.Tests), "test"))
			return nil
		},
	})
}

func showCommand() *cobra.Command {
	return withOwnerFlag(&cobra.Command{
		Use:   "show [FILE]",
		Short: "Print a policy with every key, and where each comes from",
		RunE: func(cmd *cobra.Command, args []string) error {
			p, err := loadCombined(cmd, pathFrom(args))
			if err != nil {
				return err
			}
			shown, err := p.Show("this file", "owner")
			if err != nil {
				return err
			}
			_, err = cmd.OutOrStdout().Write(shown)
			return err
		},
	})
}

func testCommand() *cobra.Command {
	var level int
	command := withOwnerFlag(&cobra.Command{
		Use:   "test [FILE]",
		Short: "Run the tests in a policy file",
		RunE: func(cmd *cobra.Command, args []string) error {
			if level < 0 || level > maxLevel {
				return fmt.Errorf("--level is %d; give a number from 0 to %d", level, maxLevel)
			}
			path := pathFrom(args)
			p, err := loadCombined(cmd, path)
			if err != nil {
				return err
			}
			if p.Level != nil && (!cmd.Flags().Changed("level") || *p.Level < level) {
				level = *p.Level
			}
			return report(cmd.OutOrStdout(), path, level, p.RunTests(desk.Desk{Level: level}))
		},
	})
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

func yamlFiles(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return []string{"yml", "yaml"}, cobra.ShellCompDirectiveFilterFileExt
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
