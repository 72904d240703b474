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

-- PostgreSQL's JSON refuses an escaped NUL, which Go's allows.
UPDATE pulls SET (managed, title, reason, since, denied_by) = (SELECT
    coalesce((s ->> 'managed')::boolean, FALSE),
    substr(coalesce(d ->> 'title', ''), 1, 300),
    coalesce(s #>> '{status,reason}', ''),
    saved_at,
    CASE WHEN d #>> '{verdict,lane}' = 'deny' AND d #>> '{verdict,reason}' NOT IN ('paused', 'held')
        THEN coalesce(d #>> '{verdict,rule}', replace(d #>> '{verdict,reason}', '_', ' ')) ELSE '' END
    FROM CAST(replace(summary, '\u0000', '\u0020') AS JSONB) s, CAST(replace(doc, '\u0000', '\u0020') AS JSONB) d);
UPDATE approvals SET (words, ecosystem, held_by, revision) = (SELECT
    concat_ws(' ', substr(d ->> 'title', 1, 300), substr(d #>> '{request,command}', 1, 300), d ->> 'requester',
        d #>> '{target,environment}', d #>> '{target,name}', d #>> '{request,update_type}', substr(d #>> '{target,head}', 1, 7)),
    coalesce(d #>> '{bump,ecosystem}', ''),
    coalesce(nullif(rule, ''), replace(d #>> '{verdict,reason}', '_', ' ')),
    d #>> '{verdict,policy_revision}'
    FROM CAST(replace(doc, '\u0000', '\u0020') AS JSONB) d);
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
CREATE FUNCTION repos_renamed() RETURNS trigger LANGUAGE plpgsql AS
$$ BEGIN
    INSERT INTO former_names VALUES (old.name_key, old.id) ON CONFLICT (name_key) DO UPDATE SET repo_id = excluded.repo_id;
    RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER repos_renamed AFTER UPDATE OF name_key ON repos
FOR EACH ROW WHEN (old.name_key <> new.name_key) EXECUTE FUNCTION repos_renamed();

CREATE INDEX approvals_waiting ON approvals (state, repo_id, kind, number) WHERE state IN ('pending', 'uncertain');
CREATE INDEX approvals_decided ON approvals (state, updated_at) WHERE state <> 'pending';
