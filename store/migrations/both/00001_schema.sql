-- One schema for both databases. Times are Unix milliseconds. A doc column
-- holds a record as JSON; the columns beside it repeat what queries filter on.

-- +goose Up
CREATE TABLE tasks (
    key          TEXT PRIMARY KEY,
    lane         TEXT NOT NULL,
    installation BIGINT NOT NULL,
    payload      TEXT NOT NULL,
    delivery     TEXT NOT NULL,
    priority     INTEGER NOT NULL,
    due_at       BIGINT NOT NULL,
    lease_until  BIGINT NOT NULL DEFAULT 0,
    lease_token  TEXT NOT NULL DEFAULT '',
    failures     INTEGER NOT NULL DEFAULT 0,
    last_error   TEXT NOT NULL DEFAULT ''
);
CREATE INDEX tasks_due ON tasks (priority, due_at, installation, lane);
CREATE INDEX tasks_leased ON tasks (lease_until, lane, installation) WHERE lease_until > 0;

CREATE TABLE audit (
    seq      BIGINT PRIMARY KEY,
    at       BIGINT NOT NULL,
    action   TEXT NOT NULL,
    actor    TEXT NOT NULL,
    repo     TEXT NOT NULL,
    subject  TEXT NOT NULL,
    approval TEXT NOT NULL,
    data     TEXT NOT NULL,
    hash     TEXT NOT NULL
);
CREATE INDEX audit_subject ON audit (subject, seq) WHERE subject <> '';
CREATE INDEX audit_approval ON audit (approval, seq) WHERE approval <> '';
CREATE INDEX audit_time ON audit (at);

-- The end of the chain, so that missing last rows show too.
CREATE TABLE audit_head (seq BIGINT NOT NULL, hash TEXT NOT NULL);
INSERT INTO audit_head VALUES (0, '');

CREATE TABLE budgets (installation BIGINT PRIMARY KEY, state BYTEA);

CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE deliveries (id TEXT PRIMARY KEY, received_at BIGINT NOT NULL);

CREATE TABLE installations (id BIGINT PRIMARY KEY, account TEXT NOT NULL, suspended BOOLEAN NOT NULL);

CREATE TABLE repos (
    id           BIGINT PRIMARY KEY,
    installation BIGINT NOT NULL,
    name         TEXT NOT NULL,
    name_key     TEXT NOT NULL,
    active       BOOLEAN NOT NULL,
    policy       TEXT NOT NULL DEFAULT ''
);
CREATE INDEX repos_name ON repos (name_key);
CREATE INDEX repos_installation ON repos (installation, id);

CREATE TABLE pulls (
    repo_id  BIGINT NOT NULL,
    number   INTEGER NOT NULL,
    open     BOOLEAN NOT NULL,
    head     TEXT NOT NULL,
    base     TEXT NOT NULL,
    line     TEXT NOT NULL,
    saved_at BIGINT NOT NULL,
    summary  TEXT NOT NULL,
    doc      TEXT NOT NULL,
    PRIMARY KEY (repo_id, number)
);
CREATE INDEX pulls_head ON pulls (repo_id, head);
CREATE INDEX pulls_line ON pulls (repo_id, line, base, number) WHERE line <> '';

CREATE TABLE signals (
    repo_id     BIGINT NOT NULL,
    number      INTEGER NOT NULL,
    id          TEXT NOT NULL,
    received_at BIGINT NOT NULL,
    doc         TEXT NOT NULL,
    PRIMARY KEY (repo_id, number, id)
);

CREATE TABLE reviews (
    repo_id  BIGINT NOT NULL,
    number   INTEGER NOT NULL,
    reviewer TEXT NOT NULL,
    doc      TEXT NOT NULL,
    PRIMARY KEY (repo_id, number, reviewer)
);

CREATE TABLE ci_units (
    repo_id    BIGINT NOT NULL,
    head       TEXT NOT NULL,
    unit       TEXT NOT NULL,
    running    BOOLEAN NOT NULL,
    changed_at BIGINT NOT NULL,
    PRIMARY KEY (repo_id, head, unit)
);

CREATE TABLE ci_failures (
    repo_id BIGINT NOT NULL,
    head    TEXT NOT NULL,
    run_id  BIGINT NOT NULL,
    seen_at BIGINT NOT NULL,
    doc     TEXT NOT NULL,
    PRIMARY KEY (repo_id, head, run_id)
);

CREATE TABLE check_runs (
    repo_id  BIGINT NOT NULL,
    head     TEXT NOT NULL,
    saved_at BIGINT NOT NULL,
    doc      TEXT NOT NULL,
    PRIMARY KEY (repo_id, head)
);

CREATE TABLE approvals (
    id         TEXT PRIMARY KEY,
    seq        BIGINT NOT NULL UNIQUE,
    key        TEXT NOT NULL,
    subject    TEXT NOT NULL,
    state      TEXT NOT NULL,
    kind       TEXT NOT NULL,
    repo_id    BIGINT NOT NULL,
    number     INTEGER NOT NULL,
    repo       TEXT NOT NULL,
    rule       TEXT NOT NULL,
    dependency TEXT NOT NULL,
    bump       TEXT NOT NULL,
    policy_bug BOOLEAN NOT NULL,
    deadline   BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    doc        TEXT NOT NULL
);
CREATE INDEX approvals_key ON approvals (key, seq);
CREATE INDEX approvals_subject ON approvals (subject, seq);
CREATE INDEX approvals_deadline ON approvals (deadline) WHERE deadline > 0;
CREATE INDEX approvals_repo ON approvals (repo_id, number);

CREATE TABLE merges (
    repo_id BIGINT NOT NULL,
    number  INTEGER NOT NULL,
    head    TEXT NOT NULL,
    base    TEXT NOT NULL,
    state   TEXT NOT NULL,
    lane    TEXT NOT NULL,
    bump    TEXT NOT NULL,
    landed  TEXT NOT NULL,
    at      BIGINT NOT NULL,
    doc     TEXT NOT NULL,
    PRIMARY KEY (repo_id, number, head)
);
CREATE INDEX merges_base ON merges (repo_id, base, at);
CREATE INDEX merges_bump ON merges (repo_id, bump);
CREATE INDEX merges_time ON merges (at);

CREATE TABLE bases (
    repo_id BIGINT NOT NULL,
    base    TEXT NOT NULL,
    culprit TEXT NOT NULL,
    PRIMARY KEY (repo_id, base)
);

CREATE TABLE submissions (
    repo_id BIGINT NOT NULL,
    branch  TEXT NOT NULL,
    head    TEXT NOT NULL,
    agent   TEXT NOT NULL,
    person  TEXT NOT NULL,
    at      BIGINT NOT NULL,
    PRIMARY KEY (repo_id, branch, head, agent)
);

CREATE TABLE pauses (scope TEXT PRIMARY KEY, doc TEXT NOT NULL);

CREATE TABLE hook_events (key TEXT PRIMARY KEY, subject TEXT NOT NULL, at BIGINT NOT NULL);
