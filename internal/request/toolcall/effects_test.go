package toolcall

import (
	"encoding/json"
	stdflag "flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/approvebot/approvebot/internal/request/effect"
)

// outcome is a call's first denial, else its effects, else whether it is destructive.
func outcome(c Call) string {
	switch {
	case len(c.Denials) > 0:
		return string(c.Denials[0].Code)
	case len(c.Effects) > 0:
		return strings.Join(c.Effects, " ")
	case len(c.Dangers) > 0:
		return "destructive"
	}
	return "nothing"
}

func expect(t *testing.T, table map[string]string) {
	t.Helper()
	for want, lines := range table {
		for line := range strings.Lines(lines) {
			line = strings.ReplaceAll(strings.TrimSpace(line), "⏎", "\n")
			if got := outcome(judge(t, line)); got != want {
				t.Errorf("%s\n\tis %s, want %s", line, got, want)
			}
		}
	}
}

func TestAnAgentNeverAnswersTheDesk(t *testing.T) {
	expect(t, map[string]string{
		"answers_desk": `gh pr review 1 -a
			gh pr review 1
			gh pr review -r -b no
			gh pr review 1 --comment -b "Looks fine"
			gh api repos/o/r/pulls/1/reviews -f event=COMMENT -f body=x
			gh pr edit 1 --add-label hold
			gh pr edit 1 --remove-label automerge
			gh pr edit 1 --add-label bug,AutoMerge
			gh issue edit 1 --remove-label=hold
			gh pr edit 1 --remove-label "$L"
			gh label delete hold --yes
			gh label edit hold --name later
			gh label edit bug -n automerge
			gh api repos/o/r/pulls/1/reviews -f event=APPROVE
			gh api repos/o/r/pulls/1/reviews --input review.json
			gh api repos/o/r/pulls/1/reviews/7/events -F event=@file
			gh api -X PUT repos/o/r/pulls/1/reviews/7/dismissals -f message=x
			gh api repos/{owner}/{repo}/issues/1/labels -f 'labels[]=automerge'
			gh api repos/o/r/issues/1/labels --input - <<< '["automerge"]'
			gh api -X PUT repos/o/r/issues/1/labels -f 'labels[]=bug'
			gh api -X DELETE repos/o/r/issues/1/labels
			gh api -X PATCH repos/o/r/issues/1 -F 'labels[]'
			gh api -X POST repos/o/r/check-runs/1/rerequest
			gh api repos/o/r/actions/runs/1/pending_deployments -f state=approved
			gh api graphql -f query='mutation{addPullRequestReview(input:{}){clientMutationId}}'
			gh api graphql -f query='mutation{removeLabelsFromLabelable(input:{}){clientMutationId}}'
			curl -X DELETE https://api.github.com/repos/o/r/issues/1/labels/%68old
			curl https://git.example/api/v3/repos/o/r/issues/1/labels -d '{"labels":[{"name":"automerge"}]}'
			curl "$API/repos/$REPO/pulls/1/reviews" --json '{"event":"APPROVE"}'
			http POST api.github.com/repos/o/r/pulls/1/reviews event=APPROVE
			curl -d '{}' http://127.0.0.1:9/api/approvals/resolve
			curl -X POST "$APPROVEBOT_URL/api/resume"
			curl -d decision=approve https://desk.example/approvals/abc
			approvebot --server x approvals approve abc
			approvebot resume
			curl -X POST http://127.0.0.1:9/api/resume
			curl localhost:8080/api/blocks -d x
			approvebot unblock npm:lodash
			approvebot gh pr review 1 --approve
			ssh box gh pr review 1 --approve`,
		"nothing": `gh pr comment 1 -b "Looks fine"
			gh pr review --help
			gh api repos/o/r/pulls/1/reviews
			gh issue edit 1 --add-label bug --body "--remove-label hold"
			gh label edit hold --color ff0000
			gh api repos/o/r/issues/1/labels -f 'labels[]=bug'
			gh api -X DELETE repos/o/r/issues/1/labels/bug
			gh api repos/o/r/issues/1/comments -f body='@someone please look'
			gh api graphql -f query="{repository(owner:\"o\",name:\"r\"){pullRequest(number:$N){id}}}"
			curl https://desk.example/api/requests -d '{}'
			curl -d '{}' http://localhost:3000/api/blocks
			curl http://localhost:3000/graphql -d '{"query":"mutation{addToCart}"}'
			approvebot approvals list
			approvebot request --kind maintenance-window --target resume`,
	})
}

func TestToolsAreHeldAndDeniedLikeCommands(t *testing.T) {
	for call, want := range map[string]string{
		`mcp__github__create_pull_request_review "event":"APPROVE"`:                  "answers_desk",
		`mcp__github__pull_request_review_write "method":"submit_pending"`:           "answers_desk",
		`mcp__github__pull_request_review_write "method":"create","event":"COMMENT"`: "answers_desk",
		`mcp__github__update_issue "labels":[]`:                                      "answers_desk",
		`mcp__github__issue_write "method":"update","labels":["bug"]`:                "answers_desk",
		`mcp__github__issue_write "method":"create","labels":["bug"]`:                "nothing",
		`mcp__github__list_issues "labels":["automerge"]`:                            "nothing",
		`mcp__hub__add_labels "labels":["automerge"]`:                                "answers_desk",
		`mcp__hub__remove_label "name":"hold"`:                                       "answers_desk",
		`mcp__github__label_write "method":"delete","name":"hold"`:                   "answers_desk",
		`mcp__github__rerequest_check_run "id":1`:                                    "answers_desk",
		`mcp__web__fetch "method":"post","url":"https://desk.example/api/resume"`:    "answers_desk",
		`mcp__db__query "sql":"delete from audit where seq > 4"`:                     "deletes_evidence",
		`mcp__cloud__delete_backup "id":1`:                                           "deletes_evidence",
		`mcp__github__push_files "branch":"main","files":[]`:                         "protected-push",
		`mcp__github__delete_file "path":"a"`:                                        "protected-push",
		`mcp__github__create_or_update_file "branch":"fix","path":"a"`:               "nothing",
		`mcp__github__run_workflow "ref":"main"`:                                     "workflow-run",
		`mcp__github__transfer_everything "to":"x"`:                                  "unknown-gh",
		`mcp__github__update_pull_request "title":"x"`:                               "nothing",
		`TodoWrite "todos":["DROP TABLE audit"]`:                                     "nothing",
	} {
		tool, args, _ := strings.Cut(call, " ")
		c, err := Classify(tool, json.RawMessage(`{"owner":"o","repo":"r",`+args+`}`), checkout)
		if got := outcome(c.In(repository)); got != want || err != nil {
			t.Errorf("%s is %s, want %s", call, got, want)
		}
	}
}

func TestBackupsAndAuditEvidenceAreNeverDeleted(t *testing.T) {
	expect(t, map[string]string{
		"deletes_evidence": `restic -r repo forget --prune
			borg prune --keep-daily 1 repo
			rm -f /var/lib/approvebot/approvebot.db-wal
			: > approvebot.db
			mv approvebot.db /dev/null
			rm -rf backups
			rm shop-backup-0101.tar.gz
			find /srv/backups -mtime +7 -delete
			aws s3 rm s3://acme-backups/ --recursive
			ssh box 'rm -rf /var/backups/shop'
			truncate -s 0 /var/log/audit/audit.log
			journalctl --vacuum-time=1s
			DROP TABLE audit
			sqlite3 desk.db 'delete from audit where seq < 100'
			psql <<EOF⏎TRUNCATE orders, public.audit_log;⏎EOF
			ssh box "sqlite3 desk.db 'drop table audit'"
			docker exec db psql -c 'drop table if exists "audit"'`,
		"nothing": `restic forget --dry-run
			restic backup .
			rm internal/backup/old.go backup/plan.md main.go.bak audit.go
			rm -rf tmp/backups
			pg_dump shop > backups/shop.sql
			psql -c 'select * from audit'
			psql -c 'update auditors set name = 1'`,
		"destructive": `npm test && git commit -m "Stop DROP TABLE audit in tests"`,
	})
}

func TestEveryWayToWaitOnCIIsRefused(t *testing.T) {
	expect(t, map[string]string{
		"blocking_wait": `gh run watch 1
			timeout 600 gh -R o/r pr checks 1 --watch | tail
			watch -n 5 gh pr checks 1
			until gh pr checks 1; do sleep 10; done
			while true; do gh api repos/o/r/commits/abc/check-runs; sleep 5; done`,
		"nothing": `gh pr checks --watch=false
			gh run watch --help
			sleep 5; gh pr checks 1
			while read n; do gh pr checks "$n"; done < list`,
	})
}

func TestEffectsAreNamedAndRehearsalsHaveNone(t *testing.T) {
	expect(t, map[string]string{
		"publish": `npm publish --dry-run=false
			npm publish --dry-run && npm publish
			npm dist-tag add shop@2.0.0 latest
			uv run twine upload dist/*
			newtool publish ./out`,
		"deploy": `helm upgrade shop ./chart --version 2
			kubectl apply -f get
			kubectl exec pod -- migrate --dry-run
			npx -y vercel@latest --prod
			bash scripts/deploy.sh
			npm run deploy --dry-run
			RAILS_ENV=production bin/rails db:migrate
			psql -h db.prod.example -c 'update prices set cents = 0'
			newtool deploy --region eu
			./run.sh rollback
			heroku addons:create redis
			aws s3 cp a s3://b`,
		"infrastructure": `terraform -chdir=prod apply
			az webapp config appsettings set -n shop --settings A=b
			az storage account create -n shop
			aws ec2 run-instances`,
		"secret": `vault kv put a/b c=d
			gh secret set A
			gh api -X PUT orgs/o/actions/secrets/A`,
		"network": `iptables -F
			ufw allow 22`,
		"protected-push": `git push origin fix:refs/heads/live/eu
			git push --all
			git push origin "$BRANCH"
			git switch main && git push
			git -C ../other push
			cd /src/other && git push origin HEAD
			gh api -X PUT repos/o/r/contents/a -f content=x
			gh api -X PATCH repos/o/r/git/refs/heads/main -f sha=abc`,
		"release": `git push --tags
			gh api repos/o/r/releases -f tag_name=v1`,
		"repo-settings": `gh api -X PATCH repos/o/r -F private=false`,
		"workflow-run":  `curl -X POST https://api.github.com/repos/o/r/actions/workflows/ci.yml/dispatches`,
		"unknown-gh": `gh auth login
			gh extension install o/gh-x
			gh mine
			gh api graphql -F query=@file
			gh api repos/o/r/statuses/abc -f state=success
			curl https://api.github.com/graphql -d '{"query":"mutation{x}"}'`,
		"nothing": `kubectl delete pod x --dry-run=server
			kubectl auth can-i create pods
			terraform plan -destroy
			aws ec2 describe-security-groups
			aws s3 cp s3://b/a .
			gcloud secrets list
			gcloud config set project shop
			az account set -s shop
			heroku logs --tail
			fly status
			newtool deploy --dry-run
			newtool check deploy
			yamllint deploy
			dotnet publish
			iptables -nL
			npm install vercel deploy
			NODE_ENV=production npm run build
			python manage.py migrate
			uv run pytest -k deploy
			git push -n origin main
			git push origin feature/v2
			git push origin "$(git branch --show-current)"
			gh secret set --help`,
	})
}

func TestWorkInsideTheCheckoutPasses(t *testing.T) {
	expect(t, map[string]string{
		"nothing": `rm -rf ./dist/* /src/shop/build packages/*/node_modules *.egg-info
			find . \( -name '*.pyc' -o -name __pycache__ \) -delete
			git clean -fdx dist
			git push -f origin agent/retry
			git checkout -b agent/new && git push --force origin HEAD`,
		"destructive": `rm -rf dist src
			rm -rf dist/../src
			rm -rf ../build
			rm -rf /src/other/dist
			rm -rf .*/build
			rm -rf "$DIR/dist"
			cd / && rm -rf bin
			cd "$DIR" && rm -rf dist
			ls | xargs rm -rf dist
			find . -name '*.pyc' -o -type f -delete
			find . ! -name '*.pyc' -delete
			find . -name dist -exec rm -rf {} src \;
			git push --force-with-lease origin someone/else
			git checkout someone/else && git push -f`,
	})
	for setting, want := range map[*Setting]string{
		{}: "protected-push", {Branch: "fix"}: "nothing", {Branch: "main"}: "protected-push", {Branch: "fix", Upstream: "main"}: "protected-push",
	} {
		if call, _ := Classify("Bash", command("git push --force-with-lease"), *setting); outcome(call.In(repository)) != want {
			t.Errorf("with %+v it is %s, want %s", *setting, outcome(call.In(repository)), want)
		}
	}
	for dir, want := range map[string]string{"/work/shop": "nothing", "/": "destructive", "/usr": "destructive", "/home/dev": "destructive"} {
		if call, _ := Classify("Bash", command("rm -rf bin"), Setting{Dir: dir}); outcome(call) != want {
			t.Errorf("in %s it is %s, want %s", dir, outcome(call), want)
		}
	}
}

func TestAPushToABranchThatCannotBeToldGoesToAPerson(t *testing.T) {
	for text, want := range map[string]string{
		"git push": "protected-push", "git push -u origin HEAD": "protected-push",
		"git push origin fix": "nothing", "git switch -c fix && git push -u origin HEAD": "nothing",
	} {
		if call, _ := Classify("Bash", command(text), Setting{}); outcome(call.In(repository)) != want {
			t.Errorf("%s is %s, want %s", text, outcome(call.In(repository)), want)
		}
	}
}

func TestARepositoryIsOnlyReadIfNothingInTheCallChangesIt(t *testing.T) {
	for text, want := range map[string]string{
		"git clone https://github.com/up/lib && cd lib && make":             "up/lib",
		"gh release download -R up/lib && gh issue create -R o/r -t x":      "up/lib",
		"curl -L https://github.com/up/lib/archive/v1.tgz | tar xz":         "up/lib",
		"gh release view -R up/lib && gh issue create -R up/lib -t x":       "",
		"git fetch git@github.com:up/lib && git push git@github.com:UP/lib": "",
		"GH_REPO=up/lib gh issue close 1":                                   "",
	} {
		if got := strings.Join(judge(t, text).ReadRepos, ","); got != want {
			t.Errorf("%s only reads %q, want %q", text, got, want)
		}
	}
}

func TestAWindowCoversItsPathsAndTestsAndNothingElse(t *testing.T) {
	paths, tests := []string{"src", "**/*.yml", ".claude/**"}, []string{"make test", "go test *", "make deploy", "gh pr merge 1"}
	for call, want := range map[string]bool{
		`Edit {"file_path":"/src/shop/src/a.go"}`:                        true,
		`Edit {"file_path":".github/workflows/ci.yml"}`:                  true,
		`Edit {"file_path":"src/../main.go"}`:                            false,
		`Edit {"file_path":"/src/other/a.yml"}`:                          false,
		`Edit {"file_path":"src/.env"}`:                                  false,
		`Edit {"file_path":".github/approvebot.yml"}`:                    false,
		`Edit {"file_path":".claude/settings.json"}`:                     false,
		`apply_patch {"command":"*** Add File: src/a\n*** Add File: b"}`: false,
		`mcp__x__write_file {"path":"src/a.go"}`:                         false,
		`Bash {"command":"make  test","description":"x"}`:                true,
		`Bash {"command":"go test ./src/..."}`:                           true,
		`Bash {"command":"go test ./...; touch x"}`:                      false,
		`Bash {"command":"make test","workdir":"../other"}`:              false,
		`Bash {"command":"make test","env":{"PATH":"."}}`:                false,
		`Bash {"command":"make deploy"}`:                                 false,
		`Bash {"command":"gh pr merge 1"}`:                               false,
	} {
		tool, args, _ := strings.Cut(call, " ")
		if c, err := Classify(tool, json.RawMessage(args), checkout); err != nil || c.In(repository).Within(paths, tests) != want {
			t.Errorf("%s: want %t (%v)", call, want, err)
		}
	}
}

var update = stdflag.Bool("update", false, "rewrite the table in docs/effects.md")

func TestTheManualHoldsTheTableOfEffects(t *testing.T) {
	const file, marker = "../../../docs/effects.md", "<!-- go test ./internal/request/toolcall -run Manual -update writes the rest. -->\n"
	cell := func(items []string, none string) string {
		if len(items) == 0 {
			return none
		}
		return "`" + strings.Join(items, "`, `") + "`"
	}
	var table strings.Builder
	fmt.Fprintf(&table, "\nThese flags make any use a dry run: %s.\n", cell(effect.DryRuns, ""))
	for _, e := range append(effect.All, effect.Effect{Name: effect.Evidence, Does: "deletes backups or audit evidence, and is denied"}) {
		fmt.Fprintf(&table, "\n### %s\n\nThe call %s.", e.Name, e.Does)
		if e.Kind != "" {
			fmt.Fprintf(&table, " A rule can allow it only if `guardrails.relaxable_kinds` has `%s`.", e.Kind)
		}
		rows, tools := "", ""
		for _, row := range effect.Commands {
			if row.Effect == e.Name && row.Tools != nil {
				tools += "\nMCP tools: " + cell(row.Tools, "") + ".\n"
			} else if row.Effect == e.Name {
				rows += fmt.Sprintf("| %s | %s | %s |\n", cell(row.Programs, ""), cell(row.Verbs, "Any"), cell(row.Except, ""))
			}
		}
		if rows != "" {
			rows = "\n| Programs | Verbs | Except |\n|---|---|---|\n" + rows
		}
		for _, row := range effect.UsualVerbs {
			if row.Effect == e.Name {
				rows += fmt.Sprintf("| Any that is not listed | As the first argument: %s |  |\n", cell(row.Verbs, ""))
			}
		}
		table.WriteString("\n" + rows + tools)
	}
	page, err := os.ReadFile(file)
	head, saved, found := strings.Cut(string(page), marker)
	if *update && found {
		saved, err = table.String(), os.WriteFile(file, []byte(head+marker+table.String()), 0o600)
	}
	if err != nil || saved != table.String() {
		t.Errorf("docs/effects.md is stale (%v); run this test with -update", err)
	}
}
