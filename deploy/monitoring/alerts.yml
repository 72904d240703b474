# Prometheus alert rules. Gauges come from the database and are the same on each replica, hence max().
groups:
  - name: approvebot
    rules:
      - alert: ApprovebotIsDown
        expr: absent(approvebot_store_up)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of approvebot answers. Nothing is merged, and required checks do not report.
      - alert: ApprovebotDatabaseUnreachable
        expr: min(approvebot_store_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: approvebot cannot read its database. Webhooks get a 503, and nothing is merged.
      - alert: ApprovebotCannotRecordWebhooks
        expr: sum(rate(approvebot_deliveries_total{outcome="failed"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Webhooks cannot be written to the database. Check whether its disk is full.
      - alert: ApprovebotWorkIsBackingUp
        expr: max(approvebot_oldest_task_seconds) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Work has been due for over five minutes. A wait for a rate limit does not count.
      - alert: ApprovebotTasksKeepFailing
        expr: sum by (kind) (rate(approvebot_task_failures_total[15m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Tasks of the kind {{ $labels.kind }} keep failing. GitHub may be down or refuse the key. Run approvebot doctor.
      - alert: ApprovebotRefusesWebhooks
        expr: sum(rate(approvebot_deliveries_total{outcome="refused"}[15m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Webhooks are refused. The secret may differ from GitHub's. Run approvebot doctor.
      - alert: ApprovebotOutcomeIsUncertain
        expr: max(approvebot_approvals{state="uncertain"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A person must find out whether an action happened. Run approvebot approvals list --state uncertain.
      - alert: ApprovebotPullRequestsAreStuck
        expr: max by (reason) (approvebot_pulls{stuck="true"}) > 0
        for: 1d
        labels: {severity: info}
        annotations:
          summary: Pull requests have been stuck for a day with the reason {{ $labels.reason }}. Run approvebot pulls --stuck.
