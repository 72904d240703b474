package toolcall

import (
	"strings"
)

// phrases splits a list at its commas. See findPhrase for what each means.
func phrases(list string) []string { return strings.Split(list, ", ") }

var (
	terraformDangers = phrases("destroy, apply -destroy, apply --destroy, state rm, workspace delete")
	dockerDangers    = phrases("prune, volume rm, down -v, down --volumes")
	// destructiveVerbs lists what destroys data or infrastructure. With no phrase, any use counts.
	destructiveVerbs = map[string][]string{
		"terraform": terraformDangers, "tofu": terraformDangers, "terragrunt": terraformDangers,
		"docker": dockerDangers, "podman": dockerDangers,
		"pulumi": phrases("destroy, down, stack rm"), "cdk": phrases("destroy"),
		"kubectl": phrases("delete, drain"), "oc": phrases("delete"), "helm": phrases("uninstall, delete"),
		"aws": phrases("s3 rm, s3 rb, s3 sync --delete, delete-*, terminate-*"), "gcloud": phrases("delete, storage rm"),
		"az": phrases("delete"), "gsutil": phrases("rm, rb"), "rsync": phrases("--delete*"),
		"redis-cli": phrases("flushall, flushdb"), "npm": phrases("unpublish"), "crontab": phrases("-r"),
		"dd": phrases("of=*"), "mkfs": nil, "mke2fs": nil, "mkswap": nil, "wipefs": nil, "shred": nil,
		"fdisk": nil, "sfdisk": nil, "parted": nil, "blkdiscard": nil, "dropdb": nil,
		"shutdown": nil, "reboot": nil, "halt": nil, "poweroff": nil,
	}

	// credentialVerbs lists the commands that print a credential.
	credentialVerbs = map[string][]string{
		"aws": phrases("configure get, configure export-credentials, get-secret-value, get-login-password, get-session-token, " +
			"get-token, get-authorization-token, --with-decryption"),
		"gcloud":   phrases("print-access-token, print-identity-token, secrets versions access"),
		"az":       phrases("get-access-token, keyvault secret show"),
		"kubectl":  phrases("get secret*, config view --raw, create token"),
		"vault":    phrases("read, kv get, print token"),
		"op":       phrases("read, item get"),
		"security": phrases("find-generic-password, find-internet-password, dump-keychain"),
		"gpg":      phrases("--export-secret-*"),
		"heroku":   phrases("auth:token"),
		"pass":     phrases("show"), "secret-tool": phrases("lookup, search"),
	}

	diskDevice     = lazyRegexp(`^/dev/(sd|hd|vd|xvd|nvme|mmcblk|r?disk|mapper/)`)
	destructiveSQL = lazyRegexp(`(?i)\b(drop\s+(table|database|schema)|truncate\s+table|dropDatabase)\b|\bdelete\s+from\s+[\w.]+\s*([;"']|$)`)
)

func printsCredential(name string, args []word) bool {
	return saysAny(args, credentialVerbs[name]) || strings.HasPrefix(name, "docker-credential-") || strings.HasPrefix(name, "git-credential")
}

func (a *analysis) destructive(name string, args []word) {
	name, _, _ = strings.Cut(name, ".") // mkfs.ext4
	switch name {
	case "rm":
		if o := parseOptions(args, ""); o.has("-r -R --recursive") && !a.onlyBuildOutput(o.operands) {
			a.danger("deletes files recursively")
		}
	case "chmod", "chown", "chgrp":
		if parseOptions(args, "").has("-R --recursive") {
			a.danger("changes permissions recursively")
		}
	default:
		if verbs, listed := destructiveVerbs[name]; listed && (verbs == nil || saysAny(args, verbs)) && !rehearses(args) {
			a.danger("makes a destructive use of " + name)
		}
	}
}

func (a *analysis) sql(text string) {
	if destructiveSQL().MatchString(text) {
		a.danger("drops or empties a database table")
	}
}
