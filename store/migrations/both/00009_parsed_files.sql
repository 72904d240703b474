-- Lock files and manifests as they were parsed, shared between repositories. Any row can be deleted.

-- +goose Up
CREATE TABLE parsed_files (
    key      TEXT PRIMARY KEY,
    saved_at BIGINT NOT NULL,
    content  BYTEA NOT NULL
);
CREATE INDEX parsed_files_age ON parsed_files (saved_at);
