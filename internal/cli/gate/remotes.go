package gate

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// reposOf lists the repositories that a command is judged in: the request's own, which may be empty, and then any others.
// The server reads those that the text names. These are the ones that the checkout or the environment chooses.
func reposOf(cmd *cobra.Command, argv []string) []string {
	var chosen []string
	switch filepath.Base(argv[0]) {
	case "gh":
		chosen = []string{ghDefault(cmd)}
	case "git":
		chosen = gitTargets(cmd, argv[1:])
	}
	chosen = slices.DeleteFunc(chosen, func(name string) bool { return name == "" })
	if len(chosen) == 0 || cmd.Flags().Changed(repoFlag) {
		own := Repo(cmd)
		return append([]string{own}, slices.DeleteFunc(chosen, func(name string) bool { return strings.EqualFold(name, own) })...)
	}
	return chosen
}

// ghDefault is the repository that gh uses without -R.
func ghDefault(cmd *cobra.Command) string {
	if named := os.Getenv("GH_REPO"); named != "" {
		return cmp.Or(repoAt(named), withoutHost(named))
	}
	remotes := strings.Fields(Git(cmd, "remote"))
	preference := func(name string) int {
		return slices.Index([]string{"origin", "github", "upstream"}, strings.ToLower(name))
	}
	slices.SortStableFunc(remotes, func(a, b string) int { return cmp.Compare(preference(b), preference(a)) })
	first := ""
	for _, name := range remotes {
		repo := repoAt(Git(cmd, "remote", "get-url", "--", name))
		// gh repo set-default writes this.
		switch resolved := Git(cmd, "config", "--get", "remote."+name+".gh-resolved"); resolved {
		case "":
			first = cmp.Or(first, repo)
		case "base":
			return repo
		default:
			return withoutHost(resolved)
		}
	}
	return first
}

// withoutHost shortens gh's HOST/OWNER/NAME.
func withoutHost(name string) string {
	if _, rest, _ := strings.Cut(name, "/"); strings.Count(rest, "/") == 1 {
		return rest
	}
	return name
}

// gitTargets is where a push goes, or for another verb the origin of the checkout that git is pointed at.
func gitTargets(cmd *cobra.Command, args []string) (repos []string) {
	var checkout []string
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		name, _, joined := strings.Cut(args[0], "=")
		length := 1
		if !joined && slices.Contains([]string{"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env"}, name) {
			length = min(2, len(args))
		}
		// Nothing is approved yet, so no other flag is passed on.
		if name == "-C" || name == "--git-dir" {
			checkout = append(checkout, args[:length]...)
		}
		args = args[length:]
	}
	if len(args) == 0 {
		return nil
	}
	git := func(args ...string) string { return Git(cmd, slices.Concat(checkout, args)...) }
	if args[0] != "push" {
		return []string{repoAt(git("remote", "get-url", "origin"))}
	}
	target := pushRemote(args[1:])
	if target == "" {
		setting := func(key string) string { return git("config", "--get", key) }
		branch := "branch." + git("branch", "--show-current")
		target = cmp.Or(setting(branch+".pushRemote"), setting("remote.pushDefault"), setting(branch+".remote"), "origin")
	}
	// What is no remote's name is an address, which url.<base>.insteadOf may rewrite.
	addresses := git("remote", "get-url", "--push", "--all", "--", target)
	if addresses == "" {
		addresses = git("ls-remote", "--get-url", "--", target)
	}
	for address := range strings.SplitSeq(addresses, "\n") {
		repos = append(repos, repoAt(address))
	}
	return repos
}

// valuedInPush matches the flags of git push that take the next word. -o may end a cluster.
var valuedInPush = regexp.MustCompile(`^(-[^-o]*o|--(push-option|repo|receive-pack|exec|recurse-submodules))$`)

// pushRemote is the remote that the arguments of git push name, or empty.
func pushRemote(args []string) (remote string) {
	for i := 0; i < len(args); i++ {
		name, value, joined := strings.Cut(args[i], "=")
		if !strings.HasPrefix(name, "-") {
			return args[i]
		}
		if valuedInPush.MatchString(name) && !joined && i+1 < len(args) {
			i++
			value = args[i]
		}
		if name == "--repo" {
			remote = value
		}
	}
	return remote
}
