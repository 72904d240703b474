-- +goose Up
-- Notifications that wait to go out as one message for one release.
CREATE TABLE gathered_notifications (batch TEXT NOT NULL, subject TEXT NOT NULL, doc TEXT NOT NULL, PRIMARY KEY (batch, subject));
