-- Webhooks that GitHub could not deliver. A settled row stays, with next_at 0, so that listing it again changes nothing.

-- +goose Up
CREATE TABLE redeliveries (
    guid     TEXT PRIMARY KEY,
    delivery BIGINT NOT NULL,
    urgent   BOOLEAN NOT NULL,
    sent_at  BIGINT NOT NULL,
    asked    INTEGER NOT NULL,
    next_at  BIGINT NOT NULL
);
CREATE INDEX redeliveries_order ON redeliveries (urgent DESC, sent_at, delivery) WHERE next_at > 0;
CREATE INDEX redeliveries_age ON redeliveries (sent_at);
