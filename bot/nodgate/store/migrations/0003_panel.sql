CREATE INDEX requests_by_kind ON requests (kind, id) WHERE kind <> 'call';

-- Calls counted from the audit log, by the hour or the day (`span`) in which they were made.
CREATE TABLE call_counts (
    topic TEXT NOT NULL,
    span BIGINT NOT NULL,
    start BIGINT NOT NULL,
    name TEXT NOT NULL,
    calls BIGINT NOT NULL,
    PRIMARY KEY (topic, span, start, name)
);
