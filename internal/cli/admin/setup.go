package admin

import (
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/cli/setup"
)

func setupCommand() *cobra.Command {
	var options setup.Options
	var noBrowser bool
	cmd := &cobra.Command{
		Use:     "setup",
		Short:   "Register the GitHub App in the browser and save its credentials",
		Long:    "Register the GitHub App in the browser and save its credentials in approvebot.env.\nWithout --public-url, a form in the browser asks for the details.",
		Example: "  approvebot setup --org acme --public-url https://approvebot.example.com",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.Out = cmd.OutOrStdout()
			if info, err := os.Stdout.Stat(); !noBrowser && err == nil && info.Mode()&os.ModeCharDevice != 0 {
				options.Open = openBrowser
			}
			// An interrupt or a closed terminal must not take unsaved credentials with it.
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			return setup.Run(ctx, options)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.PublicURL, "public-url", "", "where GitHub and people reach the server (default APPROVEBOT_PUBLIC_URL)")
	flags.StringVar(&options.Organization, "org", "", "the organisation that owns the App (default your personal account)")
	flags.StringVar(&options.GitHubURL, "github-url", "", "your Enterprise host (default APPROVEBOT_GITHUB_URL, or https://github.com)")
	flags.StringVar(&options.Name, "name", "", "the App's name, unique on GitHub")
	flags.Uint16Var(&options.Port, "port", 0, "the loopback port of the set-up page (default a free one)")
	flags.BoolVar(&noBrowser, "no-browser", false, "only print the page's address")
	return cmd
}

// openBrowser may fail unseen, since the address is printed too.
func openBrowser(address string) {
	opener := exec.Command("xdg-open", address)
	switch runtime.GOOS {
	case "darwin":
		opener = exec.Command("open", address)
	case "windows":
		opener = exec.Command("rundll32", "url.dll,FileProtocolHandler", address)
	}
	go func() { _ = opener.Run() }()
}
