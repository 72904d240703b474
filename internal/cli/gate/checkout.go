package gate

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
)

// remote matches a URL or an scp-like address that ends in owner/name. A path on disk is neither.
var remote = regexp.MustCompile(`^(?:(?:https?|ssh|git)://[^/]+/(?:.*/)?|[^/:]+:/?)([\w.-]+/[\w.-]+?)(?:\.git)?/?$`)

// Repo is the repository that --repo names, else the checkout's origin, else empty.
func Repo(cmd *cobra.Command) string {
	if flag := cmd.Flag(repoFlag); flag != nil && flag.Changed {
		named := strings.TrimSpace(flag.Value.String())
		return cmp.Or(repoAt(named), named)
	}
	return repoAt(Git(cmd, "remote", "get-url", "origin"))
}

// repoAt is the owner/name in a remote's address, or empty.
func repoAt(address string) string {
	if match := remote.FindStringSubmatch(address); match != nil {
		return match[1]
	}
	return ""
}

// place is where a command would run. It is among the arguments, so an approval holds only there.
type place struct {
	// Dir is relative to the checkout's root if there is one, so that rules see the repository's own paths.
	Dir       string `json:"cwd,omitempty"`
	AskedFrom string `json:"asked_from"`
}

func whereabouts(cmd *cobra.Command) (place, error) {
	host, err := os.Hostname()
	if err != nil {
		return place{}, err
	}
	dir, err := os.Getwd()
	if err != nil {
		return place{}, err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return place{}, err
	}
	if !utf8.ValidString(dir) {
		return place{}, errors.New("the directory's name is not UTF-8")
	}
	here := place{Dir: dir, AskedFrom: host + ":" + dir}
	if below, err := filepath.Rel(Git(cmd, "rev-parse", "--show-toplevel"), dir); err == nil && filepath.IsLocal(below) {
		here.Dir = below
	}
	if here.Dir = filepath.ToSlash(here.Dir); here.Dir == "." {
		here.Dir = ""
	}
	return here, nil
}

// Git returns what git prints about the checkout. It is empty when there is no git, checkout or answer.
func Git(cmd *cobra.Command, args ...string) string {
	out, err := exec.CommandContext(contextOf(cmd), "git", args...).Output()
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(out))
}
