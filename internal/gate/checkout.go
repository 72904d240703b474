package gate

import (
	"os/exec"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
)

// remote matches a URL or an scp-like address that ends in owner/name. A path on disk is neither.
var remote = regexp.MustCompile(`^(?:(?:https?|ssh|git)://[^/]+/(?:.*/)?|[^/:]+:/?)([\w.-]+/[\w.-]+?)(?:\.git)?/?$`)

// Repo is the repository that --repo names, else the checkout's origin, else empty.
func Repo(cmd *cobra.Command) string {
	address := ""
	if flag := cmd.Flag(repoFlag); flag != nil && flag.Changed {
		if address = strings.TrimSpace(flag.Value.String()); !remote.MatchString(address) {
			return address
		}
	} else {
		address = Git(cmd, "remote", "get-url", "origin")
	}
	if match := remote.FindStringSubmatch(address); match != nil {
		return match[1]
	}
	return ""
}

// Git returns what git prints about the checkout. It is empty when there is no git, checkout or answer.
func Git(cmd *cobra.Command, args ...string) string {
	out, err := exec.CommandContext(contextOf(cmd), "git", args...).Output()
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(out))
}
