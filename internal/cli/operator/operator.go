// Package operator owns the operator's commands: the inbox, pull requests, the kill
// switch, releases and blocks, the audit and policy replay.
package operator

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/cli/client"
	"github.com/approvebot/approvebot/internal/text"
)

const (
	jsonFlag   = "json"
	titleWidth = 70
)

// Commands returns the operator's top-level commands.
func Commands() []*cobra.Command {
	commands := []*cobra.Command{
		approvalsCommand(), pullsCommand(), explainCommand(), reportCommand(), pauseCommand(), resumeCommand(), pausesCommand(),
		releaseCommand(), blockCommand(), unblockCommand(), blocksCommand(), recallCommand(), auditCommand(),
	}
	for _, command := range commands {
		addCommonFlags(command)
	}
	return commands
}

func addCommonFlags(command *cobra.Command) {
	client.AddFlags(command)
	command.PersistentFlags().Bool(jsonFlag, false, "print JSON, for scripts")
	for _, c := range append(command.Commands(), command) {
		c.SilenceUsage = true
		if c.ValidArgsFunction == nil && !c.HasSubCommands() {
			c.ValidArgsFunction = cobra.NoFileCompletions
		}
	}
}

// group fails on a misspelt subcommand, for which cobra would print help and succeed.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	command.AddCommand(commands...)
	return command
}

// takes checks the number of arguments, and shows the usage line when it is wrong.
func takes(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if check(cmd, args) != nil {
			return fmt.Errorf("wrong number of arguments; write it as: %s", cmd.UseLine())
		}
		return nil
	}
}

// call makes one call as the owner.
func call[Out any](cmd *cobra.Command, method, path string, body any) (out Out, err error) {
	c, err := client.New(cmd, client.OwnerToken)
	if err != nil {
		return out, err
	}
	return client.Do[Out](cmd.Context(), c, method, path, body)
}

func wantsJSON(cmd *cobra.Command) bool { return cmd.Flag(jsonFlag).Value.String() == "true" }

// show prints an answer as JSON or for people, as the flag asks.
func show[T any](cmd *cobra.Command, answer T, forPeople func(*printer)) error {
	if wantsJSON(cmd) {
		encoder := json.NewEncoder(cmd.OutOrStdout())
		encoder.SetIndent("", "  ")
		return encoder.Encode(answer)
	}
	p := newPrinter(cmd.OutOrStdout())
	forPeople(p)
	return p.table.Flush()
}

// printer is the only way to the terminal for text that users wrote. It lines up neighbouring rows.
type printer struct{ table *tabwriter.Writer }

func newPrinter(out io.Writer) *printer { return &printer{tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)} }

func (p *printer) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = text.Plain(cell)
	}
	fmt.Fprintln(p.table, strings.Join(cells, "\t"))
}

func (p *printer) line(format string, args ...any) { p.row(fmt.Sprintf(format, args...)) }

// field prints a named value, unless it is empty.
func (p *printer) field(name, value string) {
	if value != "" {
		p.row(name, value)
	}
}

func (p *printer) heading(title string) {
	p.row()
	p.row(title)
}

// note goes to standard error, so that a script's input stays clean.
func note(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), text.Plain(fmt.Sprintf(format, args...)))
}

func moment(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

func age(d time.Duration) string {
	switch d = max(d, 0); {
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%dd", d/(24*time.Hour))
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}
