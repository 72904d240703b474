-- +goose Up
CREATE TABLE deployments (
    subject     TEXT PRIMARY KEY,
    received_at BIGINT NOT NULL,
    doc         TEXT NOT NULL
);
CREATE INDEX deployments_time ON deployments (received_at);
