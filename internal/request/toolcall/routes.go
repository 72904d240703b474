package toolcall

import (
	"encoding/json"
	"strings"

	"github.com/approvebot/approvebot/internal/request/effect"
)

// A body is what a request to an API sends, as far as the command shows it.
type body struct {
	values map[string][]string
	// hidden is set if part of it comes from a file or is made at run time.
	hidden bool
}

// field adds key=value, where the key may be written as a list's, such as labels[].
func (b *body) field(w word) {
	key, value, _ := strings.Cut(w.text, "=")
	key, _, _ = strings.Cut(strings.TrimSuffix(key, ":"), "[")
	b.hidden = b.hidden || strings.HasPrefix(value, "@") && listed("labels branch base ref", key) || strings.Contains(key, "$")
	var list []string
	if json.Unmarshal([]byte(value), &list) != nil {
		list = []string{value}
	}
	b.add(key, list)
}

func (b *body) add(key string, values []string) {
	if b.values == nil {
		b.values = map[string][]string{}
	}
	b.values[fold(key)] = append(b.values[fold(key)], values...)
}

// document adds a JSON text. GitHub takes a bare list for labels.
func (b *body) document(text string) {
	if text = strings.TrimSpace(text); strings.HasPrefix(text, "[") {
		text = `{"labels":` + text + `}`
	}
	f, err := readFields(json.RawMessage(text))
	b.hidden = b.hidden || err != nil || text == ""
	for key := range f {
		b.add(key, f.texts(key))
	}
}

func (b *body) has(key string) bool {
	_, given := b.values[key]
	return given
}

// changes gives the effect of changing what lies at a path of the API, by the first pattern that matches. An empty effect is routine work.
var changes = []struct{ patterns, effect string }{
	{"*/secrets */secrets/* /keys /keys/*", effect.Secret},
	{"/issues /issues/* /pulls /pulls/* /labels /labels/* /milestones* /comments/* /commits/*/comments /forks /git/blobs /git/trees /git/commits " +
		"/releases/generate-notes", ""},
	{"/actions/runs/* /actions/workflows/* /actions/jobs/* /actions/caches* /actions/artifacts/* /dispatches", effect.WorkflowRun},
	{"/releases* /git/tags /git/refs/tags/*", effect.Release},
	{"/deployments* /pages/builds /pages/deployments*", effect.Deploy},
	{"/ /actions/* /branches/* /collaborators/* /environments/* /hooks* /invitations/* /pages /rulesets* /topics /transfer /autolinks* " +
		"/properties/* /vulnerability-alerts /automated-security-fixes", effect.Settings},
}

var (
	reviewRoute = lazyRegexp(`^/pulls/[^/]+/reviews(/[^/]+/(events|dismissals))?$`)
	labelsRoute = lazyRegexp(`^(/issues/[^/]+)?/labels(?:/(.+))?$`)
	issueRoute  = lazyRegexp(`^/issues(/[^/]+)?$`)
	// answerMutation matches GraphQL that reviews, labels by id, or works a check or a deployment's gate.
	answerMutation = lazyRegexp(`\b((add|submit|dismiss)PullRequestReview|(addLabelsTo|removeLabelsFrom|clearLabelsFrom)Labelable|labelIds|` +
		`(update|delete)Label|rerequestCheckSuite|(create|update)CheckRun|(approve|reject)Deployments)\b`)
)

// changeBelow notes a request other than a read to a path below a repository.
func (a *analysis) changeBelow(method, below string, b body) {
	route := strings.ToLower(below)
	if labels := labelsRoute().FindStringSubmatch(route); labels != nil {
		a.changeLabels(method, labels[1] != "", labels[2], b)
		return
	}
	switch {
	case reviewRoute().MatchString(route):
		a.review()
	case matchesAny(strings.Fields("/check-runs* /check-suites* */pending_deployments */deployment_protection_rule"), route):
		a.answers("works a check or a deployment's gate")
	case issueRoute().MatchString(route) && route == "/issues":
		a.label(b.values["labels"]...)
	case issueRoute().MatchString(route) && b.has("labels"):
		a.unknownLabels()
	case issueRoute().MatchString(route) && b.hidden:
		a.outside(effect.UnknownGitHub)
	case strings.HasPrefix(route, "/contents/"):
		a.commitsTo(b.values["branch"], b.hidden)
	case route == "/merges":
		a.commitsTo(b.values["base"], b.hidden)
	case route == "/git/refs" && len(b.values["ref"]) == 1:
		a.pushTo(b.values["ref"][0], false, false)
	case strings.HasPrefix(route, "/git/refs/heads/"):
		a.pushTo(below[len("/git/"):], b.has("force"), false)
	default:
		for _, change := range changes {
			if matchesAny(strings.Fields(change.patterns), "/"+strings.TrimPrefix(route, "/")) {
				a.outside(change.effect)
				return
			}
		}
		a.outside(effect.UnknownGitHub)
	}
}

// changeLabels notes a change to an issue's labels, or else to the repository's. name is the label in the path, if there is one.
func (a *analysis) changeLabels(method string, onIssue bool, name string, b body) {
	switch {
	case name != "":
		// To rename a label takes it off everything that has it, and puts the new name there.
		if onIssue || method == "DELETE" || b.has("newname") || b.has("name") || b.hidden {
			a.label(name)
			a.label(append(b.values["newname"], b.values["name"]...)...)
		}
	case !onIssue:
	case method != "POST" || b.hidden:
		a.unknownLabels()
	default:
		for _, names := range b.values {
			a.label(names...)
		}
	}
}

// commitsTo notes a commit made through the API, which goes to the default branch unless another is named.
func (a *analysis) commitsTo(branches []string, hidden bool) {
	if hidden || len(branches) == 0 || branches[0] == "" {
		branches = []string{anyBranch}
	}
	for _, branch := range branches {
		a.pushTo(branch, false, false)
	}
}
