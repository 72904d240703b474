package toolcall

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
)

var (
	// repoRoute captures the repository's name or else its id, if one is given, and what follows it.
	repoRoute    = regexp.MustCompile(`(?i)(?:^|/|\$)(?:repos/([^/]+/[^/]+)|repos/\$|(repositories/\d+))(/.*)?$`)
	pullRoute    = regexp.MustCompile(`(?i)(?:^|/)(?:repos|repositories)/.+/pulls(?:/[^/]+/merge(?:-async)?)?$|^\$.*/pulls(?:/[^/]+/merge)?$`)
	pullMutation = regexp.MustCompile(`\b(createPullRequest|mergePullRequest|enablePullRequestAutoMerge|enqueuePullRequest|revertPullRequest)\b`)
)

// route notes what a call to GitHub's REST API does, and returns the path below the repository.
func (a *analysis) route(method, target string) string {
	target, query, _ := strings.Cut(target, "?")
	target, _, _ = strings.Cut(target, "#")
	if unescaped, err := url.PathUnescape(target); err == nil {
		target = unescaped
	}
	if unescaped, err := url.QueryUnescape(query); err == nil {
		a.repoQualifiers(unescaped)
	}
	target = path.Clean(target)
	a.usesGraphQL = a.usesGraphQL || strings.EqualFold(path.Base(target), "graphql")
	a.call.DirectPull = a.call.DirectPull || method != "GET" && method != "HEAD" && pullRoute.MatchString(target)
	match := repoRoute.FindStringSubmatch(target)
	if match == nil {
		return ""
	}
	// An id is listed as it stands, which no allowlist passes by mistake.
	a.repo(match[2])
	below := match[3]
	// gh fills in {owner}/{repo} from the checkout.
	if match[1] != "" && match[1] != "{owner}/{repo}" && match[1] != ":owner/:repo" {
		a.repo(match[1])
	}
	if method == "DELETE" && (below == "" || strings.HasPrefix(below, "/git/refs") || strings.Contains(below, "/protection")) {
		a.danger("deletes or archives something on GitHub")
	}
	if file, ok := strings.CutPrefix(below, "/contents/"); ok && method == "GET" {
		a.mention(word{text: file}, contents)
	} else if ok {
		a.mayWrite(file)
	}
	a.credentialIf(strings.HasPrefix(below, "/secret-scanning/alerts"))
	return below
}

// methodOf is the last method given, or else the one that a body implies.
func methodOf(given []word, hasBody bool) string {
	switch {
	case len(given) > 0:
		return strings.ToUpper(given[len(given)-1].text)
	case hasBody:
		return "POST"
	}
	return "GET"
}

const (
	apiFields = "-f -F --field --raw-field"
	apiValued = apiFields + " -X -H -q -t -p --method --header --jq --template --preview --input --hostname --cache"
)

func (a *analysis) ghAPI(args []word) {
	o := parseOptions(args, apiValued)
	a.effectIf(len(o.operands) != 1 || o.has("--hostname") || !o.only(apiValued+" -i --include --paginate --slurp --silent"))
	for _, header := range o.values("-H --header") {
		name, _, _ := strings.Cut(strings.ToLower(header.text), ":")
		a.effectIf(name != "accept" && name != "x-github-api-version")
	}
	for _, filter := range o.values("-q --jq") {
		a.jqFilter(filter.text)
	}
	files := o.values("--input")
	for _, field := range o.values("-F --field") {
		if _, file, ok := strings.Cut(field.text, "=@"); ok {
			files = append(files, word{text: file, dynamic: field.dynamic})
		}
	}
	for _, file := range files {
		a.read(file, contents)
	}
	method := methodOf(o.values("-X --method"), o.has(apiFields+" --input"))
	for _, operand := range o.operands {
		endpoint := strings.TrimPrefix(operand.text, "https://api.github.com")
		a.effectIf(strings.Contains(endpoint, "://") || endpoint != operand.text && !strings.HasPrefix(endpoint, "/"))
		below := a.route(method, endpoint)
		switch {
		case strings.TrimPrefix(endpoint, "/") == "graphql":
			a.effectIf(len(files) > 0)
			a.graphQL(o.values(apiFields))
		case method == "GET" || method == "HEAD":
			for _, field := range o.values(apiFields) {
				a.repoQualifiers(field.text)
			}
		case (below == "/issues" || strings.HasPrefix(below, "/issues/")) && (method == "POST" || method == "PATCH"):
			a.issues = true
		default:
			a.effects = true
		}
	}
}

func (a *analysis) graphQL(fields []word) {
	const maxTokens = 5000
	variables := map[string]string{}
	for _, field := range fields {
		name, value, _ := strings.Cut(field.text, "=")
		_, repeated := variables[name]
		a.effectIf(repeated)
		variables[name] = value
	}
	document, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: variables["query"]}, maxTokens)
	if err != nil || len(document.Operations) == 0 {
		a.effects = true
		return
	}
	argument := func(field *ast.Field, name string) string {
		switch found := field.Arguments.ForName(name); {
		case found == nil:
			return ""
		case found.Value.Kind == ast.Variable:
			return variables[found.Value.Raw]
		default:
			return found.Value.Raw
		}
	}
	for _, operation := range document.Operations {
		a.effectIf(operation.Operation != ast.Query)
		for _, selection := range operation.SelectionSet {
			field, ok := selection.(*ast.Field)
			if !ok {
				a.effects = true
				continue
			}
			a.call.DirectPull = a.call.DirectPull || pullMutation.MatchString(field.Name)
			if name := argument(field, "owner") + "/" + argument(field, "name"); field.Name == "repository" && name != "{owner}/{repo}" {
				a.repo(name)
			}
		}
	}
}

const (
	curlBodies = "-d -F -T --data --data-raw --data-binary --data-ascii --data-urlencode --json --form --upload-file"
	wgetBodies = "--post-data --post-file --body-data --body-file"
)

// download handles HTTP clients. They are never read-only, since even a GET sends data out.
func (a *analysis) download(name string, args []word) {
	a.effects, a.downloads = true, true
	var method string
	var outputs []word
	switch name {
	case "curl":
		o := parseOptions(args, curlBodies+" -X -H -o -u -A --request --header --output --user")
		method, outputs = methodOf(o.values("-X --request"), o.has(curlBodies) && !o.has("-G --get")), o.values("-o --output")
		for _, body := range o.values(curlBodies) {
			a.embedded(body, contents)
		}
	case "wget":
		o := parseOptions(args, wgetBodies+" -O --method --output-document")
		method, outputs = methodOf(o.values("--method"), o.has(wgetBodies)), o.values("-O --output-document")
	default:
		o := parseOptions(args, "-a -A --auth")
		if method = strings.ToUpper(o.operand(0)); !listed("GET HEAD POST PUT PATCH DELETE", method) {
			method = methodOf(nil, slices.ContainsFunc(o.operands, func(w word) bool { return strings.Count(w.text, "=") == 1 }))
		}
	}
	for _, output := range outputs {
		if output.text != "-" {
			a.write(output)
		}
	}
	for _, arg := range args {
		if slices.Contains(outputs[:min(len(outputs), 8)], arg) {
			continue
		}
		a.embedded(arg, contents)
		if target := strings.TrimPrefix(arg.text, "--url="); strings.Contains(target, "/") && !strings.ContainsAny(target, " \n") {
			a.route(method, target)
			if isGitHubURL(target) {
				a.repoURL(target)
			}
		}
	}
}
