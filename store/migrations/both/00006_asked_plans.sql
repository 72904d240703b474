-- +goose Up
CREATE TABLE asked_plans (
    repo_id BIGINT NOT NULL,
    number  INTEGER NOT NULL,
    doc     TEXT NOT NULL,
    PRIMARY KEY (repo_id, number)
);
