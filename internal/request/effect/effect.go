// Package effect names what a tool call can do outside its checkout that is hard to take back.
package effect

// The effects, as rules read them in request.effects.
const (
	Publish        = "publish"
	Deploy         = "deploy"
	Infrastructure = "infrastructure"
	Secret         = "secret"
	Network        = "network"
	ProtectedPush  = "protected-push"
	Settings       = "repo-settings"
	Release        = "release"
	WorkflowRun    = "workflow-run"
	UnknownGitHub  = "unknown-gh"
)

// An Effect is one such thing.
type Effect struct {
	Name string
	// Does completes "The call …".
	Does string
	// Kind is the kind of request that the server must list as relaxable before a policy may allow the effect.
	// It is empty if a policy needs no such leave.
	Kind string
}

// All lists the effects in the order of the manual.
var All = []Effect{
	{Publish, "publishes a package or an image", ""},
	{Deploy, "deploys, or changes what is running", "deploy"},
	{Infrastructure, "changes infrastructure", "deploy"},
	{Secret, "changes a secret or who has access", "secret-rotation"},
	{Network, "changes a firewall, a route or DNS", "network-change"},
	{ProtectedPush, "writes to a default or protected branch, or to one that cannot be told", ""},
	{Settings, "changes the settings of a repository or an account", ""},
	{Release, "changes a release or a tag", ""},
	{WorkflowRun, "starts, stops or changes a workflow run", ""},
	{UnknownGitHub, "does something on GitHub, or to gh, that is not known to be routine", ""},
}

// Named finds an effect.
func Named(name string) (Effect, bool) {
	for _, e := range All {
		if e.Name == name {
			return e, true
		}
	}
	return Effect{}, false
}

// Names lists the names of All.
func Names() []string {
	names := make([]string, len(All))
	for i, e := range All {
		names[i] = e.Name
	}
	return names
}
