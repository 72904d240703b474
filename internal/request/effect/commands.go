package effect

import "strings"

// Evidence marks the commands that delete backups or audit evidence. It is no effect
// that a person or a policy can allow: such a call is denied.
const Evidence = "evidence"

// A Command is one row of the table that gives commands and tools their effect.
// In all of its texts, * stands for any characters.
type Command struct {
	Effect   string   `json:"effect" jsonschema:"required"`
	Programs []string `json:"programs,omitempty"`
	// Verbs are phrases whose words appear among the arguments in that order. With none, any use counts.
	Verbs []string `json:"verbs,omitempty"`
	// Except are phrases that make a use harmless: a flag anywhere, or words before the verb.
	Except []string `json:"except,omitempty"`
	// Tools are names of MCP tools, without their server.
	Tools []string `json:"tools,omitempty"`
}

// DryRuns are the flags that make any command a rehearsal.
var DryRuns = strings.Fields("--dry-run --dry-run=client --dry-run=server --dry-run=true --dryrun --what-if --help --version")

func row(effect, programs, verbs, except string) Command {
	list := func(phrases string) []string {
		if phrases == "" {
			return nil
		}
		return strings.Split(phrases, ", ")
	}
	return Command{Effect: effect, Programs: strings.Fields(programs), Verbs: list(verbs), Except: list(except)}
}

func tools(effect, names string) Command {
	return Command{Effect: effect, Tools: strings.Fields(names)}
}

const (
	packageManagers = "npm pnpm yarn bun"
	taskRunners     = "make gmake just task rake mage invoke nx turbo"
	kubectl         = "kubectl oc"
	terraform       = "terraform tofu terragrunt"
	containers      = "docker podman buildah nerdctl"

	packageReads = "install, i, add, remove, test, view, info, why"
	kubectlReads = "get, describe, logs, explain, diff, auth can-i, config, top, wait"
	awsReads     = "describe-*, list-*, get-*, batch-get-*, head-*, validate-*, filter-*, lookup-*, search*, s3 ls, s3 presign, logs tail, " +
		"dynamodb query, dynamodb scan, wait, help, configure, sso, update-kubeconfig"
	cloudReads = "list, list-*, ls, describe, show, show-*, get, get-*, read, tail, cat, logs, view, status, info, version, help, " +
		"validate, what-if, login, auth, config, account, components"
	// platformReads serve platforms whose other commands nearly all change something.
	platformReads = "list, ls, get, show, describe, status, info, logs, version, help, login, whoami"
)

// UsualVerbs give an effect to a program that Commands does not name, if one is its first argument.
var UsualVerbs = []Command{
	row(Publish, "", "publish, unpublish, upload, push", ""),
	row(Deploy, "", "deploy, *-deploy, deploy:*, redeploy, undeploy, promote, rollout, rollback", ""),
	row(Infrastructure, "", "provision, destroy", ""),
}

// Commands is the built-in table. Of a program's rows, the first that matches gives the effect.
var Commands = []Command{
	row(Evidence, "restic rustic", "forget, prune", "-n"),
	row(Evidence, "borg borgmatic", "delete, prune, compact", "-n"),
	row(Evidence, "kopia velero wal-g barman tmutil", "delete, deletelocalsnapshots, expire", ""),
	row(Evidence, "pgbackrest", "expire, stanza-delete", ""),
	row(Evidence, "duplicity", "remove-*", ""),
	row(Evidence, "zfs", "destroy *@*", "-n"),
	row(Evidence, "journalctl", "--vacuum-*", ""),
	row(Evidence, "auditctl", "-D, -e 0", ""),
	row(Evidence, "dropdb", "approvebot", ""),
	row(Evidence, kubectl, "delete volumesnapshot*, delete backup, delete backups*", ""),
	row(Evidence, "aws", "delete-*snapshot*, delete-*backup*, delete-recovery-point, cloudtrail delete-*, cloudtrail stop-logging, logs delete-log-*", ""),
	row(Evidence, "gcloud", "backups delete, snapshots delete, logging logs delete, logging buckets delete", ""),
	row(Evidence, "az", "backup delete, snapshot delete, --delete-backup-data", ""),
	tools(Evidence, "delete_*backup* delete_*snapshot* delete_audit* purge_*backup*"),

	row(Secret, "vault bao", "put, patch, write, delete, destroy, undelete, rollback, revoke, enable, disable, create, operator, rotate*", ""),
	row(Secret, "gh", "secret set, secret delete, secret remove, ssh-key add, ssh-key delete, gpg-key add, gpg-key delete, repo deploy-key", ""),
	row(Secret, kubectl, "create secret, delete secret*, patch secret*, edit secret*, create *rolebinding", kubectlReads),
	row(Secret, "aws", "secretsmanager, kms, iam, ssm put-parameter, ssm delete-parameter*", awsReads),
	row(Secret, "gcloud", "secrets, kms, iam, *-iam-policy-binding, set-iam-policy", cloudReads),
	row(Secret, "az", "keyvault, role, credential", cloudReads),
	row(Secret, "op", "item create, item edit, item delete, vault create, vault delete", ""),
	row(Secret, "doppler infisical fly flyctl wrangler supabase", "secret* set, secret* unset, secret* put, secret* delete, secret* import, secret* upload, secret* bulk", ""),
	row(Secret, "heroku netlify vercel", "config:set, config:unset, env:set, env:unset, env:import, env add, env rm", ""),
	row(Secret, containers, "secret create, secret rm", ""),
	row(Secret, packageManagers, "token create, token revoke, owner add, owner rm, access grant, access revoke, access set", ""),
	row(Secret, "cargo gem", "owner --add, owner -a, owner --remove, owner -r", ""),
	tools(Secret, "create_*secret* update_*secret* set_*secret* put_*secret* write_*secret* delete_*secret* rotate_*"),

	row(Network, "iptables ip6tables iptables-restore iptables-nft iptables-legacy ip6tables-restore ebtables", "", "-L, -S, -C, -*L, -L*, --list*, --check"),
	row(Network, "nft", "", "list, -c, --check"),
	row(Network, "ufw", "", "status, show, version, app list"),
	row(Network, "firewall-cmd", "--add-*, --remove-*, --set-*, --change-*, --new-*, --delete-*, --reload, --panic-*", ""),
	row(Network, "pfctl", "-f, -d, -e, -F", "-n"),
	row(Network, "ip route", "add, del, delete, flush, change, replace, set", ""),
	row(Network, "nsupdate", "", ""),
	row(Network, "wg-quick tailscale nmcli netplan", "up, down, modify, apply, funnel", ""),
	row(Network, "aws", "*security-group*, *network-acl*, ec2 *-route*, ec2 *-vpc*, ec2 *-gateway*, route53*, waf*, elb*, network-firewall", awsReads),
	row(Network, "gcloud", "firewall-*, dns, networks, routes, routers", cloudReads),
	row(Network, "az doctl", "network, firewall*, open-port, domain", cloudReads),
	row(Network, "cloudflared", "tunnel create, tunnel delete, tunnel route, tunnel run, --url", "list, show"),
	tools(Network, "create_*firewall* update_*firewall* delete_*firewall* create_dns* update_dns* delete_dns*"),

	row(Publish, packageManagers, "dist-tag add, dist-tag rm, npm tag add", ""),
	row(Publish, packageManagers, "publish, unpublish, deprecate, publish:*, release, release:*", packageReads),
	row(Publish, "lerna changeset jsr deno vsce ovsx cargo poetry uv hatch flit pdm maturin dart flutter swift buf", "publish, yank", "run, test, add"),
	row(Publish, "cargo", "release --execute, release -x", ""),
	row(Publish, "gh-pages", "", ""),
	row(Publish, "semantic-release release-it np", "", "-d, --preview"),
	row(Publish, "twine conan anaconda cabal stack luarocks setup.py", "upload", ""),
	row(Publish, "jfrog jf", "upload, u, push, *publish, *promote, delete, del", ""),
	row(Publish, "gem nuget dotnet pod", "push, yank, nuget delete", ""),
	row(Publish, "mvn mvnw", "deploy, deploy:*, release:perform, jib:build", ""),
	row(Publish, "gradle gradlew sbt", "publish*, *:publish*, uploadArchives, jib, *ReleaseSonatype*", "*ToMavenLocal, publishLocal, publishM2, -m"),
	row(Publish, "mix", "hex.publish, hex.retire", ""),
	row(Publish, containers+" docker-compose", "push, --push, *push=true*, *type=registry*, imagetools create", "run, exec"),
	row(Publish, "helm oras crane skopeo ko", "push, cm-push, copy, cp, publish", ""),
	row(Publish, "goreleaser", "", "--snapshot, --skip*publish*, build, check, init, healthcheck"),
	row(Publish, "fastlane eas", "deliver, pilot, supply, release, beta, submit, update, upload_*", ""),
	row(Publish, taskRunners, "publish*, *-publish, *:publish, push, *-push", "-n"),
	row(Publish, "rake", "release", "-n"),
	row(Publish, "publish publish.* release.sh", "", ""),
	row(Publish, "gh", "gist create, gist new, gist edit", ""),
	tools(Publish, "publish publish_* create_gist update_gist"),

	row(Deploy, kubectl, "apply, create, replace, patch, edit, delete, scale, autoscale, set, expose, run, exec, cp, label, annotate, taint, "+
		"cordon, uncordon, drain, rollout restart, rollout undo, rollout pause, rollout resume, "+
		"rollouts promote, rollouts abort, rollouts undo, rollouts restart", kubectlReads),
	row(Deploy, "helm helmfile", "install, upgrade, rollback, uninstall, delete, apply, sync, destroy", "plugin, diff, template, repo"),
	row(Deploy, "argocd flux", "sync, rollback, create, set, delete, reconcile, bootstrap, suspend, resume", ""),
	row(Deploy, "skaffold nomad kapp istioctl", "run, deploy, apply, install, stop, delete", ""),
	row(Deploy, containers, "stack deploy, stack rm, service create, service update, service scale, service rm", "run, exec"),
	row(Deploy, "vercel", "", "dev, build, ls, list, logs, inspect, pull, link, whoami, env ls, help"),
	row(Deploy, "netlify firebase wrangler serverless sls sam fly flyctl railway kamal cap dep eb amplify sst supabase",
		"deploy, deploy:*, *:deploy, redeploy, publish, rollback, up, push, sync, scale, remove, destroy, delete", ""),
	row(Deploy, "fly flyctl", "launch, create, update, restart, start, stop, run, ssh", platformReads),
	row(Deploy, "heroku", "", platformReads+", apps, ps, releases, addons, domains, config, local, *:info, *:get, *:login, *:whoami, git:*"),
	row(Deploy, "cf kn", "", platformReads+", apps, app, services, routes, target, api"),
	row(Deploy, "consul etcdctl", "put, del, delete, import, write, register, deregister, restore, member remove", platformReads),
	row(Deploy, "kafka-*", "--create, --delete, --alter, --execute", ""),
	row(Deploy, "bq", "rm, mk, load, update, cp, insert, truncate", ""),
	row(Deploy, "dbt", "run prod*, build prod*, seed prod*, snapshot prod*", ""),
	row(Deploy, "ansible-playbook ansible", "", "--check, -C, --syntax-check, --list-*, -m ping"),
	row(Deploy, "salt salt-call salt-ssh puppet chef-client knife", "state.*, cmd.*, apply, agent, upload, bootstrap", "--noop"),
	row(Deploy, "aws", "s3 cp * s3://*, s3 sync * s3://*, s3 mv, ecs, lambda, deploy create-*, elasticbeanstalk, apprunner, cloudfront", awsReads),
	row(Deploy, "gcloud az", "deploy, deployment, up, builds submit, storage cp * gs://*, storage rsync * gs://*", cloudReads),
	row(Deploy, "gsutil", "cp * gs://*, rsync * gs://*, mv", ""),
	row(Deploy, "ssh", "* *", "-T, -G"),
	row(Deploy, "scp rsync rclone", "* *:*", "-n"),
	row(Deploy, "systemctl service", "start, stop, restart, reload, enable, disable, mask", "--user"),
	row(Deploy, "prisma", "migrate deploy", ""),
	row(Deploy, packageManagers, "deploy, deploy:*, deploy-*, *:deploy", packageReads),
	row(Deploy, taskRunners, "deploy, deploy-*, deploy_*, deploy:*, *-deploy, *:deploy", "-n"),
	row(Deploy, "deploy deploy.* deploy-* deploy_*", "", ""),
	tools(Deploy, "deploy deploy_* *_deploy create_deployment kubectl_apply kubectl_create kubectl_patch kubectl_scale kubectl_delete install_helm_chart upgrade_helm_chart"),

	row(Infrastructure, terraform, "apply, destroy, import, taint, untaint, force-unlock, state mv, state rm, state push, workspace delete", "plan, show"),
	row(Infrastructure, "pulumi", "up, update, destroy, down, import, refresh, state", "preview, --preview-only"),
	row(Infrastructure, "cdk aws-cdk cdktf azd", "deploy, destroy, bootstrap, up, down, provision", ""),
	row(Infrastructure, "eksctl kops doctl hcloud linode-cli", "create, delete, update, upgrade, scale, resize, apply", ""),
	row(Infrastructure, "packer", "build", ""),
	row(Infrastructure, "aws", "", awsReads+", s3 cp, s3 sync"),
	row(Infrastructure, "gcloud az", "", cloudReads+", storage cp, storage rsync, bicep"),
	// The words config and account are the tool's own settings only where they come first.
	row(Infrastructure, "gcloud az", "* config set, * config add, * config create, * config update, * account create, * account update, * account renew", ""),
	row(Infrastructure, "oci ibmcloud openstack scw", "", platformReads),
	row(Infrastructure, taskRunners, "apply, *-apply, destroy, *-destroy", "-n"),
	tools(Infrastructure, "terraform_apply terraform_destroy apply_run"),

	row(Settings, "gh", "repo create, repo new, repo edit, repo rename, repo delete, repo archive, repo unarchive, repo autolink, variable set, variable delete", ""),
	tools(Settings, "create_repository update_repository delete_repository *_collaborator update_branch_protection create_*ruleset update_*ruleset"),
	row(Release, "gh", "release create, release new, release edit, release upload, release delete, release delete-asset", ""),
	tools(Release, "create_release update_release delete_release create_tag"),
	row(WorkflowRun, "gh", "workflow run, workflow enable, workflow disable, run rerun, run cancel, run delete, cache delete", ""),
	tools(WorkflowRun, "run_workflow rerun_* cancel_workflow_run delete_workflow_run* actions_run_trigger"),
}
