# Small dependency bumps merge once CI and the scan are green. Other bumps wait for a person.
# After an edit, run: approvebot policy check .github/approvebot.yml
acmm_level: 3 # can only lower the server's level
dry_run: false # true: decide, show and audit, but never merge
tool_approval:
  enabled: true
  rules:
    - name: small-bumps
      expr: request.kind == "self-merge" && request.update_type in ["patch", "minor"]
      action: auto-approve # or security-scan, operator-approve, deny
      priority: 0
