-- What pruning and replay go by, in the tables that grow with traffic.

-- +goose Up
CREATE INDEX deliveries_age ON deliveries (received_at);
CREATE INDEX ci_units_age ON ci_units (changed_at);
CREATE INDEX check_runs_age ON check_runs (saved_at);
CREATE INDEX hook_events_age ON hook_events (at);
CREATE INDEX pulls_closed ON pulls (saved_at) WHERE NOT open;
CREATE INDEX audit_verdicts ON audit (repo, seq) WHERE action = 'verdict';
