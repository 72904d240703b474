-- What the lists and the report filter, sort and count by.

-- +goose Up
ALTER TABLE pulls ADD COLUMN managed BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE pulls ADD COLUMN title TEXT NOT NULL DEFAULT '';
-- Why it waits, and since when that has been so for its head.
ALTER TABLE pulls ADD COLUMN reason TEXT NOT NULL DEFAULT '';
ALTER TABLE pulls ADD COLUMN since BIGINT NOT NULL DEFAULT 0;
ALTER TABLE pulls ADD COLUMN denied_by TEXT NOT NULL DEFAULT '';
-- When a dry run first said that it would merge.
ALTER TABLE pulls ADD COLUMN would_merge_at BIGINT NOT NULL DEFAULT 0;

-- The text that a search looks in.
ALTER TABLE approvals ADD COLUMN words TEXT NOT NULL DEFAULT '';
ALTER TABLE approvals ADD COLUMN ecosystem TEXT NOT NULL DEFAULT '';
-- What asked for a person, under which revision of the policy.
ALTER TABLE approvals ADD COLUMN held_by TEXT NOT NULL DEFAULT '';
ALTER TABLE approvals ADD COLUMN revision TEXT NOT NULL DEFAULT '';
ALTER TABLE approvals ADD COLUMN created_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE approvals ADD COLUMN answered_at BIGINT NOT NULL DEFAULT 0;

UPDATE pulls SET
    managed = coalesce(summary ->> 'managed', FALSE),
    title = substr(coalesce(doc ->> 'title', ''), 1, 300),
    reason = coalesce(summary ->> '$.status.reason', ''),
    since = saved_at,
    denied_by = CASE WHEN doc ->> '$.verdict.lane' = 'deny' AND doc ->> '$.verdict.reason' NOT IN ('paused', 'held')
        THEN coalesce(doc ->> '$.verdict.rule', replace(doc ->> '$.verdict.reason', '_', ' ')) ELSE '' END;
UPDATE approvals SET
    words = concat_ws(' ', substr(doc ->> 'title', 1, 300), substr(doc ->> '$.request.command', 1, 300), doc ->> 'requester',
        doc ->> '$.target.environment', doc ->> '$.target.name', doc ->> '$.request.update_type', substr(doc ->> '$.target.head', 1, 7)),
    ecosystem = coalesce(doc ->> '$.bump.ecosystem', ''),
    held_by = coalesce(nullif(rule, ''), replace(doc ->> '$.verdict.reason', '_', ' ')),
    revision = doc ->> '$.verdict.policy_revision';
UPDATE pulls SET would_merge_at = saved_at WHERE reason = 'dry_run';
UPDATE approvals SET
    created_at = coalesce((SELECT min(at) FROM audit WHERE approval = approvals.id AND approval <> ''), updated_at),
    answered_at = coalesce((SELECT min(at) FROM audit WHERE approval = approvals.id AND approval <> ''
        AND action IN ('approval_approved', 'approval_rejected') AND actor <> 'approvebot'), 0);

CREATE INDEX pulls_listed ON pulls (since, repo_id, number, reason, line, title, open, managed) WHERE open AND managed;
CREATE INDEX pulls_would_merge ON pulls (would_merge_at, repo_id) WHERE would_merge_at > 0;
CREATE INDEX pulls_denied ON pulls (since, repo_id, denied_by) WHERE denied_by <> '';
CREATE INDEX approvals_raised ON approvals (created_at, repo_id, subject, held_by, state, answered_at);

-- The result of each form that the pages were sent, so that it survives a reload.
CREATE TABLE receipts (key TEXT PRIMARY KEY, person TEXT NOT NULL, at BIGINT NOT NULL, doc TEXT NOT NULL);
CREATE INDEX receipts_person ON receipts (person, at);

-- Links in old check runs and messages still name a repository as it was called then.
CREATE TABLE former_names (name_key TEXT PRIMARY KEY, repo_id BIGINT NOT NULL);
-- +goose StatementBegin
CREATE TRIGGER repos_renamed AFTER UPDATE OF name_key ON repos WHEN old.name_key <> new.name_key
BEGIN
    DELETE FROM former_names WHERE name_key = old.name_key;
    INSERT INTO former_names VALUES (old.name_key, old.id);
END;
-- +goose StatementEnd

-- Lists of records are read from these two alone.
DROP INDEX approvals_inbox;
CREATE INDEX approvals_inbox ON approvals (state, seq, repo_id, number, repo, rule, held_by, revision, ecosystem, dependency, bump, kind, policy_bug, id, words);
CREATE INDEX approvals_decided ON approvals (state, updated_at, repo_id, number, repo, held_by, revision, ecosystem, dependency, bump, kind, policy_bug, id, words)
    WHERE state <> 'pending';
