-- +goose Up
CREATE INDEX tasks_lane ON tasks (lane, priority, due_at);

-- Repositories number their new records side by side.
CREATE SEQUENCE approvals_seq;
SELECT setval('approvals_seq', max(seq)) FROM approvals;
