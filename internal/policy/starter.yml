# Small dependency bumps merge once CI and the scan are green. Other bumps wait for a person.
# After an edit, run: approvebot policy check .github/approvebot.yml
acmm_level: 3 # can only lower the server's level
dry_run: false # true: decide, show and audit, but never merge
releases: # sends the names and versions of public packages to deps.dev and OSV
  min_age: 72h # of every release that a bump brings in; a security fix does not wait
  advisories: true # deny malware, and ask a person about a new vulnerability
  trusted: [] # your own packages, such as "@acme/*": never looked up, and never kept waiting
scan:
  version_swaps: true # a bump may also swap its version in pin files, configuration and docs
tool_approval:
  enabled: true
  rules:
    - name: small-bumps
      expr: request.kind == "self-merge" && request.update_type in ["patch", "minor"]
      action: auto-approve # or security-scan, operator-approve, deny
      priority: 0
