package toolcall

import (
	"path"
	"slices"
	"strings"
)

var (
	// credentialPaths match a run of a path's segments, and so all that lies below.
	credentialPaths = splitPaths(`.ssh .aws .azure .gnupg .kube .oci .password-store .config/gcloud .config/gh .config/hub
		.config/op .config/rclone .config/doctl .config/approvebot .config/git/credentials .config/github-copilot
		.config/containers/auth.json .docker/config.json .cargo/credentials .cargo/credentials.toml .gem/credentials
		.m2/settings.xml .gradle/gradle.properties .composer/auth.json .codex/auth.json .terraform.d/credentials.tfrc.json
		.local/share/keyrings library/keychains gh/hosts.yml run/secrets etc/shadow etc/gshadow etc/ssl/private
		.netrc _netrc .npmrc .pypirc .pgpass .my.cnf .s3cfg .boto .git-credentials .vault-token .dockercfg .htpasswd
		.terraformrc .credentials.json .bash_history .zsh_history .envrc id_rsa id_dsa id_ecdsa id_ed25519`)
	// credentialNames and credentialExtensions match a path's last segment.
	credentialNames      = setOf("credentials.json application_default_credentials.json kubeconfig terraform.tfstate")
	credentialExtensions = setOf(".env .pem .key .p12 .pfx .jks .keystore .ppk")
	// nameSamples stand in for those when the segment is a pattern.
	nameSamples = []string{".env", ".env.local", ".env.production", "approvebot.env", "x.env", "x.pem", "x.key"}
	// publicExtensions mark a template or a public key.
	publicExtensions = setOf(".example .sample .template .dist .pub")

	// credentialRoots are the directories that have credentials somewhere below them.
	credentialRoots = splitPaths(`/ /root /home /home/* /users /users/* ~ /etc /proc /proc/* /run /var/run`)
	homeFolders     = splitPaths(`.config .docker .cargo .gem .m2 .gradle .local .local/share .terraform.d .claude .codex library`)

	secretVariable = lazyRegexp(`(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|APIKEY|` +
		`(API|ACCESS|PRIVATE|SECRET|SIGNING|SSH|DEPLOY|ENCRYPTION)_KEY|_PAT|_PASS|_PWD|DATABASE_URL|APPROVEBOT_DATABASE)$`)
	// environmentRead matches the ways in which inline programs and jq reach the whole environment.
	environmentRead = lazyRegexp(`\bos\.environ\s*($|[),]|\.items)|\$ENV\b|\bENVIRON\b|%ENV\b`)
	jqEnvironment   = lazyRegexp(`\$\s*ENV\b|(^|[^.\w$"])env\b`)
)

func splitPaths(list string) [][]string {
	var paths [][]string
	for p := range strings.FieldsSeq(list) {
		paths = append(paths, strings.Split(strings.TrimSuffix(p, "/"), "/"))
	}
	return paths
}

func hasWildcard(text string) bool { return strings.ContainsAny(text, "*?[") }

// segmentMatches follows the shell, where a wildcard does not match a leading dot.
func segmentMatches(segment, name string, glob bool) bool {
	if segment == name || name == "*" {
		return true
	}
	if !glob || name == "" || !hasWildcard(segment) || name[0] == '.' && segment[0] != '.' {
		return false
	}
	if strings.Contains(segment, "[:") {
		segment = segment[:strings.IndexByte(segment, '[')] + "*" // path.Match has no named classes
	}
	matched, err := path.Match(strings.ReplaceAll(segment, "[!", "[^"), name)
	return matched || err != nil && strings.HasPrefix(name, segment[:strings.IndexAny(segment, "*?[")]) && name[0] == '.'
}

// aimsAt is segmentMatches for a pattern that spells enough of the name to
// mean it. Otherwise every * would be a read of credentials.
func aimsAt(segment, name string, glob bool) bool {
	return segmentMatches(segment, name, glob) &&
		(name[0] == '.' || 2*(len(segment)-strings.Count(segment, "*")) >= len(name))
}

func startsWith(segments, want []string, glob bool) bool {
	return len(segments) >= len(want) &&
		slices.EqualFunc(segments[:len(want)], want, func(s, name string) bool { return segmentMatches(s, name, glob) })
}

// isCredential says whether reading a cleaned path reveals a credential.
func isCredential(file string, glob bool, how access) bool {
	if len(file) > maxPath {
		return false
	}
	segments := strings.Split(strings.TrimSuffix(strings.ToLower(file), "/"), "/")
	last := segments[len(segments)-1]
	if how != contents && holdsCredentials(segments, glob) {
		return true
	}
	if extension := path.Ext(last); publicExtensions[extension] {
		return false
	} else if credentialNames[last] || strings.HasPrefix(last, ".env.") ||
		credentialExtensions[extension] && (last != extension || last == ".env") && !strings.Contains(last, " ") {
		return true
	}
	if glob && slices.ContainsFunc(nameSamples, func(name string) bool { return aimsAt(last, name, true) }) {
		return true
	}
	rooted := segments[0] == "" || segments[0] == ".."
	for i, segment := range segments {
		if (segment == "proc" || rooted && segmentMatches(segment, "proc", glob)) && i+2 < len(segments) && segmentMatches(last, "environ", glob) {
			return true
		}
		for _, want := range credentialPaths {
			if (aimsAt(segment, want[0], glob) || rooted && i == 1 && len(want) > 1) && startsWith(segments[i:], want, glob) {
				return true
			}
		}
	}
	return false
}

// holdsCredentials says whether a directory is a home directory, lies above one, or is one of its settings folders.
func holdsCredentials(segments []string, glob bool) bool {
	if strings.HasPrefix(segments[0], "~") {
		segments = slices.Concat([]string{"~"}, segments[1:])
	}
	// Two steps up from a checkout is usually a home directory or above.
	if len(segments) >= 2 && segments[len(segments)-1] == ".." {
		return true
	}
	for _, root := range credentialRoots {
		if !startsWith(segments, root, glob) {
			continue
		}
		rest := segments[len(root):]
		if len(rest) == 0 || glob && strings.Trim(strings.Join(rest, ""), "*") == "" ||
			slices.ContainsFunc(homeFolders, func(f []string) bool { return len(f) == len(rest) && startsWith(rest, f, glob) }) {
			return true
		}
	}
	return false
}

// filter notes a search's choice of files, in which a wildcard does match a leading dot.
func (a *analysis) filter(pattern string) {
	if strings.HasPrefix(pattern, "!") {
		return
	}
	pattern = strings.NewReplacer("*.{", "*.", ",", " *.", "}", "").Replace(pattern)
	for choice := range strings.FieldsSeq(pattern) {
		choice = strings.Replace(strings.TrimPrefix(choice, "{"), "*..", ".", 1)
		base := path.Base(choice)
		matched, _ := path.Match(base, ".env")
		a.credentialIf(isCredential(path.Clean(choice), true, contents) || matched && strings.Contains(base, "en"))
	}
}

// embedded looks for credential files within a word, as in @.env, --key=id_rsa or HEAD:.env.
func (a *analysis) embedded(w word, how access) {
	if !a.step() || strings.Contains(w.text, "://") && !strings.HasPrefix(w.text, "file:") {
		return
	}
	a.mention(word{text: w.text, glob: w.glob}, how)
	if !strings.ContainsAny(w.text, "=@:<") || strings.ContainsAny(w.text, " \n") {
		return
	}
	for part := range strings.FieldsFuncSeq(w.text, func(r rune) bool { return strings.ContainsRune("=@:<,", r) }) {
		if a.step() {
			a.mention(word{text: part, glob: w.glob}, contents)
		}
	}
}

// inlineCode looks for credentials that a program given as text names outright.
func (a *analysis) inlineCode(code string) {
	a.credentialIf(environmentRead().MatchString(code))
	for token := range strings.FieldsFuncSeq(code, func(r rune) bool { return strings.ContainsRune(" \t\n'\"`()[]{},;+=<>", r) }) {
		// An attribute such as item.key is not a file.
		file := strings.ContainsAny(token, "/.") && (strings.Contains(token, "/") || !strings.HasSuffix(token, ".key"))
		a.credentialIf(file && isCredential(path.Clean(token), false, contents) ||
			strings.Contains(token, "_") && secretVariable().MatchString(token))
	}
}
