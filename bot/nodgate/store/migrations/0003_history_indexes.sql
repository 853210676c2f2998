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
