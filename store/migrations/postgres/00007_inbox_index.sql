-- An index entry is limited to 2,704 bytes here, which a group's dependencies can exceed.

-- +goose Up
CREATE INDEX approvals_inbox ON approvals (state, seq);
