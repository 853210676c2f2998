-- Plain SQL that SQLite and PostgreSQL both accept. A `state` column is JSON that no query looks into;
-- the columns beside it repeat what queries need.

CREATE TABLE requests (
    id TEXT PRIMARY KEY,
    agent_id TEXT NOT NULL,
    idempotency_key TEXT,
    code TEXT,
    kind TEXT NOT NULL,
    tool TEXT NOT NULL,
    session_id TEXT,
    status TEXT NOT NULL,
    due_at BIGINT,
    rejected_subject TEXT,
    size BIGINT NOT NULL DEFAULT 0,
    state TEXT NOT NULL
);
CREATE UNIQUE INDEX requests_by_key ON requests (agent_id, idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE UNIQUE INDEX requests_by_code ON requests (code) WHERE code IS NOT NULL;
CREATE INDEX requests_asked ON requests (id) WHERE code IS NOT NULL;
CREATE INDEX requests_by_agent ON requests (agent_id, id);
CREATE INDEX requests_by_tool ON requests (tool, id);
CREATE INDEX requests_by_session ON requests (session_id, id) WHERE session_id IS NOT NULL;
CREATE INDEX requests_by_kind ON requests (kind, id) WHERE kind <> 'call';
-- Each index costs a call one more page to commit, so these leave out the approved, which are most calls.
-- A query must name its status as a literal. Without the ORs, SQLite would not see that they hold it.
CREATE INDEX requests_by_status ON requests (status, id)
    WHERE status = 'pending' OR status = 'denied' OR status = 'expired' OR status = 'cancelled';
CREATE INDEX requests_by_agent_and_status ON requests (agent_id, status, id)
    WHERE status = 'pending' OR status = 'denied' OR status = 'expired' OR status = 'cancelled';
CREATE INDEX requests_by_tool_and_status ON requests (tool, status, id)
    WHERE status = 'denied' OR status = 'expired' OR status = 'cancelled';
CREATE INDEX requests_due ON requests (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX requests_rejected ON requests (rejected_subject, id) WHERE rejected_subject IS NOT NULL;

CREATE TABLE arguments (
    request_id TEXT PRIMARY KEY,
    arguments TEXT NOT NULL,
    context TEXT NOT NULL
);

CREATE TABLE events (
    seq ROW_NUMBER_KEY,
    at BIGINT NOT NULL,
    type TEXT NOT NULL,
    actor TEXT NOT NULL,
    request_id TEXT,
    data TEXT NOT NULL,
    hash TEXT NOT NULL
);
CREATE INDEX events_by_request ON events (request_id, seq);

-- The outbox: each copy of a card, with how many changes it is behind, and notices still to be sent.
CREATE TABLE cards (
    request_id TEXT NOT NULL,
    channel TEXT NOT NULL,
    address TEXT NOT NULL,
    behind BIGINT NOT NULL,
    show_at BIGINT NOT NULL,
    face TEXT NOT NULL DEFAULT '',
    message TEXT,
    twin TEXT,
    list_message TEXT,
    whole_in_list BIGINT NOT NULL DEFAULT 0,
    whole_at BIGINT,
    failed BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (request_id, channel, address)
);
CREATE INDEX cards_behind ON cards (channel, address, request_id) WHERE behind > 0;
CREATE INDEX cards_by_message ON cards (message) WHERE message IS NOT NULL;
CREATE INDEX cards_by_list ON cards (list_message) WHERE list_message IS NOT NULL;

CREATE TABLE notices (
    channel TEXT NOT NULL,
    address TEXT NOT NULL,
    folds BIGINT NOT NULL,
    id TEXT NOT NULL,
    state TEXT NOT NULL,
    PRIMARY KEY (channel, address, folds, id)
);

CREATE TABLE agents (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    removed BIGINT NOT NULL,
    state TEXT NOT NULL
);
CREATE INDEX agents_by_name ON agents (name);

CREATE TABLE tokens (
    hash TEXT PRIMARY KEY,
    role TEXT NOT NULL,
    name TEXT NOT NULL
);

CREATE TABLE grants (
    id TEXT PRIMARY KEY,
    agent_id TEXT NOT NULL,
    denies BIGINT NOT NULL,
    match_key TEXT NOT NULL,
    expires_at BIGINT,
    state TEXT NOT NULL
);
CREATE INDEX grants_by_match ON grants (denies, agent_id, match_key);

CREATE TABLE budget_uses (
    entry TEXT NOT NULL,
    number BIGINT NOT NULL,
    at BIGINT NOT NULL,
    PRIMARY KEY (entry, number)
);

-- Small facts by name: the controls, a moved chat, a handled update. One with an expiry is swept after it.
CREATE TABLE facts (
    name TEXT PRIMARY KEY,
    state TEXT NOT NULL,
    expires_at BIGINT
);
CREATE INDEX facts_expiring ON facts (expires_at) WHERE expires_at IS NOT NULL;

-- Each text that an agent's document has ever had, once, as a JSON string.
CREATE TABLE identity_texts (
    agent_id TEXT NOT NULL,
    document TEXT NOT NULL,
    hash TEXT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (agent_id, document, hash)
);

CREATE TABLE identity_snapshots (
    agent_id TEXT NOT NULL,
    number BIGINT NOT NULL,
    state TEXT NOT NULL,
    PRIMARY KEY (agent_id, number)
);

CREATE TABLE identity_names (
    agent_id TEXT NOT NULL,
    name TEXT NOT NULL,
    number BIGINT NOT NULL,
    PRIMARY KEY (agent_id, name)
);

-- Calls counted from the audit log, by the hour or the day (`span`) in which they were made.
CREATE TABLE call_counts (
    topic TEXT NOT NULL,
    span BIGINT NOT NULL,
    start BIGINT NOT NULL,
    name TEXT NOT NULL,
    calls BIGINT NOT NULL,
    PRIMARY KEY (topic, span, start, name)
);
