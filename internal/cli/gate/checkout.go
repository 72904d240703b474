package gate

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/approvebot/approvebot/internal/request/protocol"
)

// remote matches a URL or an scp-like address that ends in owner/name. A path on disk is neither.
var remote = regexp.MustCompile(`^(?:(?:https?|ssh|git)://[^/]+/(?:.*/)?|[^/:]+:/?)([\w.-]+/[\w.-]+?)(?:\.git)?/?$`)

// Repo is the repository that --repo names, else the checkout's origin, else empty.
func Repo(cmd *cobra.Command) string { return repoIn(cmd, ".") }

func repoIn(cmd *cobra.Command, dir string) string {
	if flag := cmd.Flag(repoFlag); flag != nil && flag.Changed {
		named := strings.TrimSpace(flag.Value.String())
		return cmp.Or(repoAt(named), named)
	}
	return repoAt(Git(cmd, "-C", dir, "remote", "get-url", "origin"))
}

// Locate describes the checkout around an absolute directory, and gives what Repo would there.
// Its branches are read only for a call that may push, since each question starts a process.
func Locate(cmd *cobra.Command, dir string, mayPush bool) (checkout *protocol.Checkout, repo string) {
	checkout = &protocol.Checkout{Dir: filepath.ToSlash(dir)}
	git := func(args ...string) string { return Git(cmd, append([]string{"-C", dir}, args...)...) }
	remoteBranch := func(ref string) string {
		_, branch, _ := strings.Cut(strings.TrimPrefix(ref, "refs/remotes/"), "/")
		return branch
	}
	var asked sync.WaitGroup
	asked.Go(func() { repo = repoIn(cmd, dir) })
	if mayPush {
		asked.Go(func() { checkout.Branch = git("branch", "--show-current") })
		asked.Go(func() { checkout.Upstream = remoteBranch(git("rev-parse", "--symbolic-full-name", "@{push}")) })
		asked.Go(func() { checkout.DefaultBranch = remoteBranch(git("symbolic-ref", "refs/remotes/origin/HEAD")) })
	}
	if root, below, _ := strings.Cut(git("rev-parse", "--show-toplevel", "--show-prefix"), "\n"); root != "" {
		below = strings.TrimSuffix(below, "/")
		// Git resolves symbolic links, and the caller's other paths may not.
		if typed, ok := strings.CutSuffix(path.Clean(checkout.Dir), path.Join("/", below)); below == "" {
			root = path.Clean(checkout.Dir)
		} else if ok {
			root = typed
		}
		checkout.Root, checkout.Dir = root, below
	}
	asked.Wait()
	return checkout, repo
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

	checkout *protocol.Checkout
}

func whereabouts(cmd *cobra.Command, mayPush bool) (place, error) {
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
	checkout, _ := Locate(cmd, dir, mayPush)
	here := place{Dir: checkout.Dir, AskedFrom: host + ":" + dir, checkout: checkout}
	checkout.Dir = "" // the arguments have it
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
