-- +goose Up
-- What is known of a release, for all repositories. A time of 0 is never.
CREATE TABLE releases (
    key          TEXT PRIMARY KEY,
    id           TEXT NOT NULL,
    first_seen   BIGINT NOT NULL,
    published_at BIGINT NOT NULL DEFAULT 0,
    age_due      BIGINT NOT NULL DEFAULT 0,
    checked_at   BIGINT NOT NULL DEFAULT 0,
    failed_at    BIGINT NOT NULL DEFAULT 0,
    advisories   TEXT NOT NULL DEFAULT '[]'
);

-- A pull request that brings releases in.
CREATE TABLE tracked_pulls (
    repo_id     BIGINT NOT NULL,
    number      INTEGER NOT NULL,
    state       TEXT NOT NULL,
    since       BIGINT NOT NULL,
    ended_at    BIGINT NOT NULL,
    waves       TEXT NOT NULL,
    -- stale counts the changes to its facts that have yet to be judged.
    stale       INTEGER NOT NULL DEFAULT 0,
    -- moved means that later waves have yet to hear of a change to it.
    moved       BOOLEAN NOT NULL DEFAULT FALSE,
    reverted    BOOLEAN NOT NULL DEFAULT FALSE,
    watch_until BIGINT NOT NULL DEFAULT 0,
    base        TEXT NOT NULL DEFAULT '{}',
    doc         TEXT NOT NULL,
    judged      TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (repo_id, number)
);
CREATE INDEX tracked_pulls_state ON tracked_pulls (state, ended_at, repo_id, number);
CREATE INDEX tracked_pulls_stale ON tracked_pulls (repo_id, number) WHERE stale > 0;
CREATE INDEX tracked_pulls_moved ON tracked_pulls (repo_id, number) WHERE moved;
CREATE INDEX tracked_pulls_waves ON tracked_pulls (waves) WHERE waves <> '';
CREATE INDEX tracked_pulls_watched ON tracked_pulls (repo_id, watch_until) WHERE watch_until > 0;

-- name, version and registry are in the loose form that blocks and searches match by.
CREATE TABLE pull_releases (
    repo_id          BIGINT NOT NULL,
    number           INTEGER NOT NULL,
    key              TEXT NOT NULL,
    role             TEXT NOT NULL,
    name             TEXT NOT NULL,
    version          TEXT NOT NULL,
    registry         TEXT NOT NULL,
    wants_age        BOOLEAN NOT NULL,
    wants_advisories BOOLEAN NOT NULL,
    id               TEXT NOT NULL,
    PRIMARY KEY (repo_id, number, key)
);
CREATE INDEX pull_releases_key ON pull_releases (key, role, repo_id, number);
CREATE INDEX pull_releases_name ON pull_releases (name, version);

CREATE TABLE blocks (key TEXT PRIMARY KEY, doc TEXT NOT NULL);

CREATE TABLE recalls (
    repo_id BIGINT NOT NULL,
    number  INTEGER NOT NULL,
    revert  INTEGER NOT NULL,
    doc     TEXT NOT NULL,
    PRIMARY KEY (repo_id, number)
);
