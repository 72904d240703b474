package toolcall

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	"github.com/approvebot/approvebot/internal/request/effect"
)

var (
	// repoRoute captures the repository's name or else its id, if one is given, and what follows it.
	repoRoute    = lazyRegexp(`(?i)(?:^|/|\$)(?:repos/([^/]+/[^/]+)|repos/\$|(repositories/\d+))(/.*)?$`)
	pullRoute    = lazyRegexp(`(?i)(?:^|/)(?:repos|repositories)/.+/pulls(?:/[^/]+/merge(?:-async)?)?$|^\$.*/pulls(?:/[^/]+/merge)?$`)
	mutation     = lazyRegexp(`\bmutation\b`)
	pullMutation = lazyRegexp(`\b(createPullRequest|mergePullRequest|enablePullRequestAutoMerge|enqueuePullRequest|revertPullRequest)\b`)
)

// route notes what a call to GitHub's REST API does, and returns the path below the repository.
func (a *analysis) route(method, target string, sent body) string {
	a.ownAPI(method, target)
	reads := method == "GET" || method == "HEAD"
	a.reading = reads
	defer func() { a.reading = false }()
	target, query, _ := strings.Cut(target, "?")
	target, _, _ = strings.Cut(target, "#")
	if unescaped, err := url.PathUnescape(target); err == nil {
		target = unescaped
	}
	if unescaped, err := url.QueryUnescape(query); err == nil {
		a.repoQualifiers(unescaped)
		for pair := range strings.SplitSeq(unescaped, "&") {
			if pair != "" && !reads && a.step() {
				sent.field(word{text: pair})
			}
		}
	}
	target = path.Clean(target)
	a.usesGraphQL = a.usesGraphQL || strings.EqualFold(path.Base(target), "graphql")
	a.call.DirectPull = a.call.DirectPull || !reads && pullRoute().MatchString(target)
	match := repoRoute().FindStringSubmatch(target)
	if match == nil {
		return ""
	}
	if !reads {
		a.changeBelow(method, match[3], sent)
		// One variable may hold both the owner and the name.
		if first, ok := strings.CutPrefix(match[1], "$"); ok {
			a.changeBelow(method, first+match[3], sent)
		}
	} else if matchesAny([]string{"*/check-runs*", "*/status", "/actions/runs*"}, match[3]) {
		a.readsCI++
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
	var sent body
	for _, field := range o.values(apiFields) {
		sent.field(field)
	}
	for _, input := range o.values("--input") {
		sent.document(a.input(input.text))
	}
	for _, operand := range o.operands {
		endpoint := strings.TrimPrefix(operand.text, "https://api.github.com")
		a.effectIf(strings.Contains(endpoint, "://") || endpoint != operand.text && !strings.HasPrefix(endpoint, "/"))
		below := a.route(method, endpoint, sent)
		switch {
		case strings.TrimPrefix(endpoint, "/") == "graphql":
			a.effectIf(len(files) > 0)
			a.graphQL(o.values(apiFields))
			a.mayMutate(sent)
		case method == "GET" || method == "HEAD":
			for _, field := range o.values(apiFields) {
				a.repoQualifiers(field.text)
			}
		case (below == "/issues" || strings.HasPrefix(below, "/issues/")) && (method == "POST" || method == "PATCH"):
			a.issues = true
		default:
			a.effects = true
			a.changeElsewhere(endpoint)
		}
	}
}

// input is the text of a file that a request sends. Only a here-document is known.
func (a *analysis) input(file string) string {
	if file == "-" {
		return a.stdin
	}
	return ""
}

// changeElsewhere notes a change to GitHub at a path that is no repository's.
func (a *analysis) changeElsewhere(endpoint string) {
	switch endpoint, _, _ = strings.Cut(endpoint, "?"); {
	case repoRoute().MatchString(endpoint), listed("markdown notifications", path.Base(endpoint)):
	case matchesAny([]string{"*/secrets/*", "*/keys*", "*/gpg_keys*"}, endpoint):
		a.outside(effect.Secret)
	default:
		a.outside(effect.UnknownGitHub)
	}
}

// mayMutate notes a GraphQL request unless it is plainly a query.
func (a *analysis) mayMutate(sent body) {
	query := strings.TrimSpace(strings.Join(sent.values["query"], " "))
	if !strings.HasPrefix(query, "query") && !strings.HasPrefix(query, "{") || mutation().MatchString(query) {
		a.outside(effect.UnknownGitHub)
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
			a.call.DirectPull = a.call.DirectPull || pullMutation().MatchString(field.Name)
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
	var sent body
	switch name {
	case "curl":
		o := parseOptions(args, curlBodies+" -X -H -o -u -A --request --header --output --user")
		method, outputs = methodOf(o.values("-X --request"), o.has(curlBodies) && !o.has("-G --get")), o.values("-o --output")
		for _, data := range o.values(curlBodies) {
			a.embedded(data, contents)
			if file, inFile := strings.CutPrefix(data.text, "@"); inFile {
				data.text = a.input(file)
			}
			sent.document(data.text)
		}
	case "wget":
		o := parseOptions(args, wgetBodies+" -O --method --output-document")
		method, outputs = methodOf(o.values("--method"), o.has(wgetBodies)), o.values("-O --output-document")
		for _, data := range o.values(wgetBodies) {
			sent.document(data.text)
		}
	default:
		o := parseOptions(args, "-a -A --auth")
		if method = strings.ToUpper(o.operand(0)); !listed("GET HEAD POST PUT PATCH DELETE", method) {
			method = methodOf(nil, slices.ContainsFunc(o.operands, func(w word) bool { return strings.Count(w.text, "=") == 1 }))
		}
		for _, item := range o.operands {
			if strings.Contains(item.text, "=") {
				sent.field(item)
			}
		}
		sent.hidden = sent.hidden || len(sent.values) == 0 && method != "DELETE"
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
			a.request(method, target, sent)
		}
	}
}

// request notes an HTTP request to an address that may be GitHub's or approvebot's.
func (a *analysis) request(method, target string, sent body) {
	a.route(method, target, sent)
	reads := method == "GET" || method == "HEAD"
	if isGitHubURL(target) {
		a.reading = reads
		a.repoURL(target)
		a.reading = false
	}
	switch {
	case reads || !strings.Contains(strings.ToLower(target), "api.github.com/") && !strings.Contains(target, "/api/v3/"):
	case path.Base(target) == "graphql":
		a.mayMutate(sent)
	default:
		a.changeElsewhere(target)
	}
}

// httpTool reads a tool that sends an HTTP request, or calls GitHub's API by a path.
func (a *analysis) httpTool(f fields) {
	method := strings.ToUpper(f.text("method"))
	if !listed("POST PUT PATCH DELETE", method) {
		return
	}
	var sent body
	for _, key := range []string{"body", "data", "json"} {
		if f[key] != nil {
			sent.document(cmp.Or(f.text(key), string(f[key])))
		}
	}
	// Only what is denied or held is taken from it: the tool may mean something else by these words.
	call := a.call
	a.request(method, cmp.Or(f.text("url"), f.text("endpoint"), f.text("path")), sent)
	a.call.Repos = call.Repos
	if strings.Contains(f.text("url"), "graphql") && answerMutation().MatchString(strings.Join(sent.values["query"], " ")) {
		a.answers("changes reviews, labels or checks through GraphQL")
	}
}
