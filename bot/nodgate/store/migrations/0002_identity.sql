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
