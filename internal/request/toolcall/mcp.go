package toolcall

import (
	"encoding/json"
	"slices"
	"strings"
)

const githubServer = "mcp__github"

var (
	// Without the server's prefix, only the nouns of GitHub's own tools are trusted to be reads.
	githubRead = lazyRegexp(`^(get|list|search)_(me|file_contents|code|users|orgs|teams?|team_members|(sub_)?issues?|` +
		`issue_(comments|types)|pull_requests?|pull_request_(comments|diff|files|reviews|review_comments|status)|commits?|` +
		`branch(es)?|tags?|labels?|(latest_)?releases?|release_by_tag|repository|repositories|repository_tree|workflows?|` +
		`workflow_(runs?|jobs|run_logs|run_artifacts|run_usage)|job_logs|notifications?|discussions?|discussion_comments|` +
		`(code_scanning|dependabot)_alerts?)$|^(issue|pull_request)_read$`)
	anyRead    = lazyRegexp(`^(get|list|search)_`)
	secretTool = lazyRegexp(`(^|_)(get|read|reveal|fetch)_(\w+_)?(secrets?|token|credentials?|password)(_value)?$|secret_scanning_alert`)
	pullTool   = lazyRegexp(`(create|merge|open)pullrequest(withcopilot)?$|automerge$`)
	issueTools = setOf("createissue updateissue closeissue addissuecomment issuewrite subissuewrite addsubissue removesubissue reprioritizesubissue")
	reviewTool = lazyRegexp(`(pullrequest|pr)review(write)?$|^(create|submit|dismiss|add)review$|^(approve|review)(pullrequest|pr)$`)
	// routineTool matches the other tools of GitHub's server that do everyday work.
	routineTool  = lazyRegexp(`comment|review|label|notification|_read$|_(get|list)$|^(update_pull_request(_branch)?|create_branch|fork_repository|download_\w+)$`)
	contentTools = setOf("createorupdatefile pushfiles")
)

// githubTool handles the tools of GitHub's MCP server, and says whether it knew this one.
func (a *analysis) githubTool(server, name string, f fields) bool {
	a.credentialIf(secretTool().MatchString(name))
	a.answeringTool(server, fold(name), f)
	switch key := fold(name); {
	case pullTool().MatchString(key) && !strings.HasPrefix(key, "disable"):
		a.call.DirectPull = true
	case issueTools[key]:
		a.issues = true
	case contentTools[key]:
		a.write(word{text: f.text("path")})
		a.commitsTo(f.texts("branch"), false)
		var files []map[string]json.RawMessage
		if f["files"] != nil && json.Unmarshal(f["files"], &files) != nil {
			a.call.Opaque = true
		}
		for _, file := range files {
			for key := range file {
				if fold(key) == "path" {
					a.write(word{text: fields(file).text(key)})
				}
			}
		}
	case key == "deleterepository" || key == "deletebranch":
		a.danger("deletes or archives something on GitHub")
	case githubRead().MatchString(name),
		server == githubServer && anyRead().MatchString(name) && !strings.Contains(name, "_and_") && !strings.Contains(name, "_or_"):
		a.read(word{text: f.text("path")}, contents)
		a.repoQualifiers(f.text("query") + " " + f.text("q"))
	default:
		return false
	}
	return true
}

// answeringTool notes the reviews, labels and decisions of a tool with this folded name, on whatever server.
func (a *analysis) answeringTool(server, key string, f fields) {
	method := strings.ToLower(f.text("method"))
	does := func(verbs string) bool {
		return slices.ContainsFunc(strings.Fields(verbs), func(verb string) bool { return strings.Contains(key, verb) || strings.HasPrefix(method, verb) })
	}
	labels := slices.Concat(f.texts("labels"), f.texts("label"), f.texts("labelname"))
	onGitHub := f["repo"] != nil || f["repository"] != nil || strings.Contains(server, "github")
	switch {
	case strings.HasPrefix(key, "get") || strings.HasPrefix(key, "list") || strings.HasPrefix(key, "search") || strings.HasSuffix(key, "read"):
	case strings.Contains(server, "approvebot") && does("approve reject resolve revoke settle pause resume block recall decide"):
		a.answers("uses a tool of approvebot that decides")
	case reviewTool().MatchString(key):
		a.review()
	case !onGitHub:
	case does("checkrun checksuite pendingdeployment"):
		a.answers("works a check or a deployment's gate")
	case strings.Contains(key, "label") && does("remove delete"), strings.Contains(key, "label") && f["newname"] != nil:
		labels = append(labels, f.texts("name")...)
		if a.label(labels...); len(labels) == 0 {
			a.unknownLabels()
		}
		a.label(f.texts("newname")...)
	case f["labels"] != nil && string(f["labels"]) != "null" && !does("add create"):
		a.unknownLabels() // the list replaces those that are there
	default:
		a.label(labels...)
	}
}

// namedRepos notes the repositories in any tool's arguments.
func (a *analysis) namedRepos(f fields) {
	owner := f.text("owner")
	for _, key := range []string{"repo", "repository", "reponame", "repos", "repositories"} {
		if f[key] == nil {
			continue
		}
		for _, name := range f.texts(key) {
			if !a.stepPath(owner, name) {
				return
			}
			if owner != "" && !strings.HasPrefix(name, owner+"/") {
				a.repo(owner + "/" + name)
			} else {
				a.repoArgument(name)
			}
		}
	}
}
