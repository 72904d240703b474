-- Lists of records are read from this index alone.

-- +goose Up
CREATE INDEX approvals_inbox ON approvals (state, seq, repo_id, repo, rule, dependency, bump, kind, policy_bug, id);
