-- Plain names for the copies of a card.
ALTER TABLE cards RENAME COLUMN behind TO unsent_changes;
ALTER TABLE cards RENAME COLUMN face TO view;
ALTER TABLE cards RENAME COLUMN twin TO duplicate_message_id;
ALTER TABLE cards RENAME COLUMN whole_at TO fully_shown_at;

-- A notice has a place in the outbox's order, and counts against the limit of the agent that wrote it.
ALTER TABLE notices RENAME COLUMN folds TO priority;
ALTER TABLE notices ADD COLUMN agent_id TEXT NOT NULL DEFAULT '';
UPDATE notices SET priority = 3 WHERE priority = 1;
UPDATE notices SET priority = 2 WHERE priority = 0 AND SUBSTR(state, 10, 8) = 'message"';
UPDATE notices SET priority = 1 WHERE priority = 0;
CREATE INDEX notices_by_agent ON notices (agent_id, channel, address, id) WHERE priority = 2;

-- What is known of a chat platform is kept under its name.
UPDATE facts SET name = 'conflict:' || 'telegram' WHERE name = 'conflict';
UPDATE facts SET name = 'bot:' || 'telegram', state = '"' || state || '"' WHERE name = 'bot';
UPDATE facts SET name = 'moved:' || 'telegram:' || SUBSTR(name, 7), state = '"' || state || '"'
    WHERE SUBSTR(name, 1, 6) = 'moved:';
UPDATE facts SET name = 'handled:' || 'telegram:' || SUBSTR(name, 9) WHERE SUBSTR(name, 1, 8) = 'handled:';
UPDATE facts SET state = REPLACE(state, '{"user_id":', '{"platform":"telegram","user_id":')
    WHERE SUBSTR(name, 1, 8) = 'pairing:';

-- Indexes with which one plain query answers any mix of history filters. None costs an unasked call a
-- further page: the first two only grow, so that an agent and a tool are matched without reading rows.
DROP INDEX requests_by_agent;
CREATE INDEX requests_by_agent ON requests (agent_id, id, tool);
DROP INDEX requests_by_tool;
CREATE INDEX requests_by_tool ON requests (tool, id, agent_id);
CREATE INDEX requests_asked_by_agent ON requests (agent_id, id, tool) WHERE code IS NOT NULL;
CREATE INDEX requests_asked_by_tool ON requests (tool, id, agent_id) WHERE code IS NOT NULL;
DROP INDEX requests_by_tool_and_status;
CREATE INDEX requests_by_tool_and_status ON requests (tool, status, id)
    WHERE status = 'pending' OR status = 'denied' OR status = 'expired' OR status = 'cancelled';

-- Of indexes that look equally good, SQLite takes the newest. These two match the fewest rows.
DROP INDEX requests_by_session;
CREATE INDEX requests_by_session ON requests (session_id, id) WHERE session_id IS NOT NULL;
DROP INDEX requests_by_kind;
CREATE INDEX requests_by_kind ON requests (kind, id) WHERE kind <> 'call';

-- What became of a request, where its status does not tell. Few have one, so most calls never touch the index.
ALTER TABLE requests ADD COLUMN result TEXT;
UPDATE requests SET result = CASE
    WHEN state LIKE '%"replaced_by":"%' THEN 'replaced'
    WHEN state LIKE '%"outcome":"failed"%' THEN 'failed'
    WHEN state LIKE '%"ran_locally":true%' THEN 'ran_locally'
    ELSE 'never_ran' END
    WHERE state LIKE '%"replaced_by":"%' OR state LIKE '%"outcome":"failed"%'
    OR state LIKE '%"ran_locally":true%' OR state LIKE '%"voided":"%';
CREATE INDEX requests_by_result ON requests (result, id) WHERE result IS NOT NULL;

-- The chart goes by the same results now, so the log is counted again.
DELETE FROM call_counts;
DELETE FROM facts WHERE name = 'counted_events';

-- Where an agent is called back, and the outbox of those calls.
CREATE TABLE webhooks (
    agent_id TEXT PRIMARY KEY,
    url TEXT NOT NULL,
    secret TEXT NOT NULL
);
CREATE TABLE webhook_events (
    id TEXT PRIMARY KEY,
    agent_id TEXT NOT NULL,
    request_id TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    due_at BIGINT NOT NULL
);
CREATE INDEX webhook_events_due ON webhook_events (agent_id, due_at);

-- A budget counts amounts as well as calls. The totals are decimals as text, which neither database rounds.
ALTER TABLE budget_uses RENAME TO numbered_uses;
CREATE TABLE budget_uses (
    account TEXT NOT NULL,
    at BIGINT NOT NULL,
    total_before TEXT NOT NULL,
    total_after TEXT NOT NULL,
    expires_at BIGINT,
    PRIMARY KEY (account, at)
);
INSERT INTO budget_uses (account, at, total_before, total_after)
    SELECT entry, at, '' || (MIN(number) - 1), '' || MAX(number) FROM numbered_uses GROUP BY entry, at;
DROP TABLE numbered_uses;
