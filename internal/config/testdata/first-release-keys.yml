# Every key of the first release, none at its default.
acmm_level: 5
dry_run: true
tool_approval:
  enabled: true
  rules:
    - {name: Docs & more, expr: 'request.file_path.endsWith(".md") && request.additions < 9', action: security-scan, priority: 3, min_acmm_level: 4}
    - {name: rest, expr: "true", action: operator-approve}
pull_requests: {bots: ["Renovate[bot]", "acme[bot]"], queue_label: " Ship <it> ", hold_label: WIP, manage: all}
approvals: {role: maintain, teams: ["@acme/Web", core], count: 2, expires: 2d, allow_self: true, pin_base: true, carry_over: true}
merge:
  enabled: false
  method: rebase
  settle: 90s
  cooldown: 3d
  required_checks: [build]
  ignore_checks: ["codecov/*"]
  windows:
    - {days: [mon-thu], hours: "09:00-17:00", timezone: Europe/Berlin}
    - {freeze: {from: "2027-12-20", to: "2028-01-02 12:00"}}
  allow_no_checks: true
  update_branch: never
  delete_branch: true
  halt_on_red: false
  max_unverified: 3
  commit_title: "deps: {{title}}"
  commit_body: "{{body}}"
scan: {checks: [CodeQL], protected_paths: [/deploy/]}
plans: {label: Plan, approved_label: go, rejected_label: stop}
hooks:
  - {name: tell, on: merged, action: notify, params: {target: team, message: Done.}}
  - {name: again, on: review_rejected, action: enqueue-approval}
tests: [{request: {kind: deploy}, expect: operator-approve}]
