package toolcall

import (
	"slices"
	"strings"

	"github.com/approvebot/approvebot/internal/request/effect"
)

// anyBranch stands for the default branch, and for a branch that cannot be told and so may be it.
const anyBranch = "*"

// A push is a write to a branch of the remote.
type push struct {
	branch   string
	rewrites bool
}

var (
	usualProtected = strings.Fields("main master trunk develop production prod stable release release/* releases/* gh-pages")
	versionTag     = lazyRegexp(`^refs/tags/|^v\d+(\.\d+)*(-[\w.]+)?$|(^|[/@])v?\d+\.\d+\.\d+(-[\w.]+)?$`)
	currentBranch  = lazyRegexp(`\$\(git (branch --show-current|rev-parse --abbrev-ref HEAD)\)`)
)

// switches follows git checkout and git switch, since a later push goes to the branch that is then checked out.
func (a *analysis) switches(args []word) {
	o := parseOptions(args, "-b -B -c -C --create")
	switch created := o.values("-b -B -c -C --create"); {
	case len(created) > 0:
		a.Branch, a.Upstream, a.ownBranch = created[0].text, "", created[0].text
	case len(o.operands) == 1 && o.operand(0) != "." && !slices.Contains(args, word{text: "--"}):
		// This may name a file, in which case the branch stays.
		if matchesAny(usualProtected, a.Branch) {
			a.leftProtected = a.Branch
		}
		a.Branch, a.Upstream = o.operand(0), ""
	}
}

// gitPush notes where a push writes, and whether it destroys what is there.
func (a *analysis) gitPush(args []word) {
	o := parseOptions(args, "-o --push-option --repo --receive-pack --exec")
	if o.has("-n --dry-run --help") {
		return
	}
	if listed("heroku dokku", o.operand(0)) {
		a.outside(effect.Deploy)
	}
	if o.has("--tags --follow-tags --mirror") {
		a.outside(effect.Release)
	}
	if o.has("--all --branches --mirror") {
		a.call.pushes = append(a.call.pushes, push{anyBranch, o.has("-f --force --force-with-lease --mirror")})
	}
	refspecs := o.operands[min(1, len(o.operands)):]
	if len(refspecs) == 0 && !o.has("--tags --all --branches --mirror") {
		refspecs = []word{{text: "HEAD"}}
		if a.Upstream != "" {
			refspecs[0].text += ":" + a.Upstream
			a.call.CheckedOut = a.Upstream
		}
	}
	for _, refspec := range refspecs {
		spec, forced := strings.CutPrefix(refspec.text, "+")
		source, target, mapped := strings.Cut(spec, ":")
		if !mapped {
			target = source
		}
		if o.has("-d --delete --prune") || mapped && source == "" {
			a.danger("deletes a remote branch or tag")
		}
		// A prefix of --force-with-lease would pass for it.
		lease := slices.ContainsFunc(o.flags, func(f flag) bool { return strings.HasPrefix(f.name, "--force-w") })
		a.pushTo(target, forced || o.has("-f --force"), lease)
	}
}

func (a *analysis) pushTo(target string, forced, lease bool) {
	switch target = strings.TrimPrefix(strings.TrimPrefix(target, "refs/heads/"), "heads/"); {
	case target == "HEAD" || target == "@" || target == "$" && currentBranch().MatchString(a.call.Command):
		if target = a.Branch; !a.staysInside(word{text: "."}, func(string) bool { return true }) {
			target = "" // another checkout's
		}
		a.call.CheckedOut = strings.TrimSpace(a.call.CheckedOut + " " + target)
		if a.leftProtected != "" && strings.Contains(target, ".") {
			a.call.pushes = append(a.call.pushes, push{a.leftProtected, forced || lease})
		}
	case target == "tag" || versionTag().MatchString(target) && target != a.Branch && !matchesAny(usualProtected, target):
		a.outside(effect.Release)
	}
	if target == "" || strings.HasPrefix(target, "$") || target == "-" || hasWildcard(target) {
		target = anyBranch
	}
	// With no branch of its own checked out, a lease is all that can show that the agent saw what it replaces.
	own := target == a.ownBranch || !forced && (a.ownBranch == "" || matchesAny(usualProtected, a.ownBranch))
	if (forced || lease) && !own {
		a.danger("force-pushes")
	}
	a.call.pushes = append(a.call.pushes, push{target, forced || lease})
}
