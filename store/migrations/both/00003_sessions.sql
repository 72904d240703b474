-- +goose Up
CREATE TABLE sessions (
    key        TEXT PRIMARY KEY,
    login      TEXT NOT NULL,
    by_token   BOOLEAN NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX sessions_expiry ON sessions (expires_at);
