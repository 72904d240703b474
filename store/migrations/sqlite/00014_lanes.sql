-- +goose Up
CREATE INDEX tasks_lane ON tasks (lane, priority, due_at);
