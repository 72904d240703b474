package toolcall

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/approvebot/approvebot/desk"
	"github.com/approvebot/approvebot/internal/reason"
)

func denial(code reason.Code, message string) desk.Finding {
	return desk.Finding{Code: code, Message: message, Deny: true}
}

func (a *analysis) deny(code reason.Code, message string) {
	if finding := denial(code, message); !slices.Contains(a.call.Denials, finding) {
		a.call.Denials = append(a.call.Denials, finding)
	}
}

func answering(what string) string {
	return "The call " + what + ", and an agent never answers the desk or lifts a hold. Leave that to a person."
}

// answers notes that the call does what only an approver may.
func (a *analysis) answers(what string) { a.deny(reason.AnswersDesk, answering(what)) }

// review notes a review of any kind, since it would stand in the name of the agent's person.
func (a *analysis) review() {
	a.deny(reason.AnswersDesk, "The call gives or dismisses a review, and an agent never answers the desk. Leave that to a person, or use gh pr comment.")
}

// unknownLabels notes a change of labels that may include the desk's own.
func (a *analysis) unknownLabels() {
	a.deny(reason.AnswersDesk, "The call changes labels without naming each one, so it could lift a hold or queue a merge. "+
		"Add and remove labels by name, as gh issue edit --add-label does.")
}

// label notes labels that are put on or taken off. Which of them matter is the repository's to say.
func (a *analysis) label(names ...string) {
	for _, name := range names {
		if strings.Contains(name, "$") {
			a.unknownLabels()
		}
		a.call.labels = append(a.call.labels, name)
		for part := range strings.SplitSeq(name, ",") {
			a.call.labels = append(a.call.labels, strings.Trim(part, `" `))
		}
	}
}

func (a *analysis) waitsOnCI() {
	a.deny(reason.BlockingWait, "The call would block until CI ends. Read the state once with gh pr checks or gh run view, and come back after other work.")
}

// decidingCommands are approvebot's own commands that speak for an approver or an owner.
var decidingCommands = phrases("approvals approve, approvals reject, approvals revoke, approvals ask-again, approvals settle, approvals bulk")

func (a *analysis) approvebot(args []word) {
	o := parseOptions(args, "--server")
	if !o.has("--help") && (saysAny(o.operands, decidingCommands) || listed("pause resume block unblock recall", o.operand(0))) {
		a.answers("uses a command of approvebot that decides")
	}
}

var (
	// decidingRoute matches the routes of approvebot that decide, on whatever host they are.
	decidingRoute = lazyRegexp(`(?i)/api/(approvals/(resolve|bulk|revoke|ask-again|settle)|github/hook|pause|resume|unblock|recall)$`)
)

// ownAPI notes a request that changes something on approvebot's server, other than by asking.
func (a *analysis) ownAPI(method, target string) {
	if method == "GET" || method == "HEAD" {
		return
	}
	if !strings.Contains(target, "://") {
		target = "http://" + target
	}
	at, err := url.Parse(target)
	if err != nil {
		return
	}
	route := path.Clean("/" + at.Path)
	server, _ := url.Parse(a.ServerURL)
	// Other services have a route called blocks too, so it counts only at an address that may be ours.
	blocks := strings.HasSuffix(route, "/api/blocks") && (at.Host == "$" || at.Port() == "8080")
	ours := blocks || server != nil && server.Host != "" && strings.EqualFold(server.Host, at.Host) || strings.Contains(at.Host, "approvebot") ||
		at.Host == "$" && strings.Contains(a.call.Command, "APPROVEBOT_")
	if decidingRoute().MatchString(route) || ours && !strings.Contains(route+"/", "/api/requests/") {
		a.answers("calls a route of approvebot that decides")
	}
}

func (a *analysis) deletesEvidence() {
	a.deny(reason.DeletesEvidence, "The call deletes backups or audit evidence, which is denied at every level. Leave them in place, or ask a person to do it by hand.")
}

var (
	databaseClients = setOf("psql pgcli mysql mariadb mycli sqlite3 sqlite litecli duckdb sqlcmd usql clickhouse-client cockroach drop delete truncate")
	// auditSQL matches statements that remove or rewrite the rows of an audit table, or approvebot's whole database.
	auditSQL = lazyRegexp(`(?i)\b(drop\s+(table|trigger)(\s+if\s+exists)?|truncate(\s+table)?|delete\s+from|update)\s+(only\s+)?([\w".]+\s*,\s*)*` +
		`[\\"` + "`" + `]*(\w+"?\."?)?(\w+_)?audit(s|_\w+)?\b|\bdrop\s+database\s+(if\s+exists\s+)?"?approvebot\b`)

	evidenceFile = lazyRegexp(`(^|/)(approvebot\.db[^/]*|audit([._-][^/]*)?\.(log|jsonl)[^/]*|` +
		`[^/]*backup[^/]*\.(tar|tgz|gz|zst|xz|bz2|zip|sql|dump|db|sqlite))$|^/var/log(/(audit(/.*)?|auth\.log.*|secure.*|\*))?$`)
	backupFolder = lazyRegexp(`(^|[/:._-])backups?([/._-]|$)`)
	// backupsHere matches a backup folder at the top of a checkout. Deeper down, the name is as a rule that of source code.
	backupsHere = lazyRegexp(`^\.?backups?(/([^/]*/)*([^/.]*|[^/]*\.(tar|tgz|gz|zst|zip|sql|dump|db|bak)))?$`)
)

// erases notes that a file's contents are removed.
func (a *analysis) erases(w word) {
	if !a.stepPath(a.dir, w.text) {
		return
	}
	file, inside := a.within(resolve(a.dir, w.text))
	if strings.Contains(w.text, ":") {
		file, inside = w.text, false // a bucket, or another host
	}
	file = strings.ToLower(file)
	if inside && (isBuildOutput(path.Dir(file)) || strings.Contains(file, "testdata/")) {
		return
	}
	if evidenceFile().MatchString(file) || inside && backupsHere().MatchString(file) ||
		!inside && !strings.HasPrefix(file, "/tmp/") && backupFolder().MatchString(file) {
		a.deletesEvidence()
	}
}

// overwrites notes a file that is replaced or moved away. That is how a backup is made, so only the server's database and the system's logs count.
func (a *analysis) overwrites(w word) {
	if file := resolve(a.dir, w.text); path.Base(file) == "approvebot.db" || strings.HasPrefix(file, "/var/log/") && evidenceFile().MatchString(file) {
		a.deletesEvidence()
	}
}

// erasers lists the programs that remove what their operands name, and with which verbs.
var erasers = map[string][]string{
	"rm": nil, "unlink": nil, "shred": nil, "truncate": nil, "trash": nil,
	"aws": phrases("s3 rm, s3 rb, s3api delete-*"), "gsutil": phrases("rm, rb"), "gcloud": phrases("storage rm"),
	"az": phrases("storage delete*"), "rclone": phrases("delete, purge, deletefile"), "mc": phrases("rm, rb"),
}

func (a *analysis) erasing(name string, args []word) {
	a.runsSQL = a.runsSQL || databaseClients[name] || interpreters[name] && saysAny(args, phrases("-c, -e")) ||
		slices.ContainsFunc(args, func(w word) bool { return listed("psql mysql sqlite3", w.text) })
	verbs, erases := erasers[name]
	if !erases || verbs != nil && (!saysAny(args, verbs) || rehearses(args)) {
		return
	}
	for _, operand := range parseOptions(args, "").operands {
		if verbs != nil && !strings.Contains(operand.text, ":") {
			operand.text = "bucket:" + operand.text
		}
		a.erases(operand)
	}
}
