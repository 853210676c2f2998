"""Quickly fills a new SQLite store with a month of made-up requests and a valid audit log.

python -m benchmarks.big_store STATE_DIR 1000000
"""

import asyncio
import random
import sqlite3
import sys
from contextlib import closing
from itertools import islice
from pathlib import Path

from nodgate import app
from nodgate.config.settings import Settings
from nodgate.core import ids, times
from nodgate.core.history import audit, results
from nodgate.core.request import Request, call_digest
from nodgate.core.track_record import Agent, TrackRecord
from nodgate.store.sqlite import FILE_NAME
from nodgate.store.transaction import AUDIT_HEAD
from nodgate.text import jsonvalue

AGENTS = ("builder", "support", "researcher", "release")
# The tool, its risk, its share of the calls, and its arguments.
CALLS = (
    ("read", "low", 58, lambda n: {"path": f"src/shop/module_{n % 97}.py"}),
    ("search", "low", 22, lambda n: {"pattern": f"order_{n % 53}", "path": "src"}),
    ("shell.execute", "high", 9, lambda n: {"command": f"make deploy BUILD={n}"}),
    ("file.write", "medium", 6, lambda n: {"path": f"notes/{n % 31}.md", "content": "Done."}),
    ("refund", "medium", 4, lambda n: {"order": f"A-{n}", "amount": n % 400}),
    ("db.delete", "critical", 1, lambda n: {"table": "carts", "older_than_days": n % 90}),
)
SESSION_LENGTH = 60
_BATCH = 20_000


def _code(number):
    """Never the same twice, and with a digit and a letter, as real ones have."""
    number, digit = divmod(number, 8)
    rest = "".join(ids.CODE_ALPHABET[number // 31**place % 31] for place in range(4))
    return f"z{ids.CODE_ALPHABET[digit]}{rest}"


def _life(chance, at, risk):
    """How a request ended, and the events after its first."""
    status, wait = "approved", 0
    fields, events = {"cause": "rule"}, []
    if risk != "low":
        status = chance.choices(("approved", "denied", "expired"), (80, 13, 7))[0]
        wait = 300_000 if status == "expired" else int(chance.triangular(2000, 120_000, 9000))
        fields = {"cause": "timeout"} if status == "expired" else {"cause": "person", "approver": "admin"}
        events = [(status, "nodgate" if status == "expired" else "approver:admin", dict(fields))]
    if status == "approved":
        fields |= {"expires_at": at + wait + 300_000, "consumed_at": at + wait, "consume_key": "key"}
        if risk != "low":
            fields["outcome"] = "failed" if chance.random() < 0.08 else "succeeded"
            events += [("consumed", None, {}), (fields["outcome"], None, {})]
    return {**fields, "status": status, "decided_at": at + wait}, events


def _rows(count, agents, end, days):
    """For each request: its row, its arguments' row, and its events without their numbers and hashes."""
    chance, length = random.Random(1), days * 86_400_000
    kinds = chance.choices(CALLS, [share for _, _, share, _ in CALLS], k=count)
    # Some stretches of the month are busier than others.
    weights = [chance.uniform(0.3, 1) for _ in range(days * 4)]
    stretches = chance.choices(range(len(weights)), weights, k=count)
    moments = sorted(end - length + int((n + chance.random()) * length / len(weights)) for n in stretches)
    for number, (at, (tool, risk, _, make)) in enumerate(zip(moments, kinds, strict=True)):
        session = number // SESSION_LENGTH
        agent, arguments = agents[session % len(agents)], make(number)
        fields, later = _life(chance, at, risk)
        r = Request(
            id=ids.new_id(at),
            agent_id=agent.id,
            agent=agent.name,
            tool=tool,
            digest=call_digest(agent.id, tool, arguments, None),
            risk_level=risk,
            created_at=at,
            deadline_at=at + 300_000,
            code=_code(number) if later else None,
            session_id=f"session-{session}",
            entry=f'tools."{tool}"',
            **fields,
        )
        first = {"agent": r.agent, "tool": tool, "digest": r.digest, "risk": risk, "entry": r.entry}
        first |= {"code": r.code, "status": "pending"} if later else {"status": "approved", "cause": "rule"}
        events = [(at, "requested", f"agent:{agent.id}", r.id, jsonvalue.dumps(first))]
        events += [
            (r.decided_at, kind, actor or f"agent:{agent.id}", r.id, jsonvalue.dumps(data))
            for kind, actor, data in later
        ]
        row = (
            r.id,
            agent.id,
            r.code,
            r.kind,
            tool,
            r.session_id,
            r.status,
            jsonvalue.dumps(r),
            results.beyond_status(r),
        )
        yield row, (r.id, jsonvalue.dumps(arguments), "{}"), events


async def _create(path):
    """A first start, which makes the tables, the default agent and the token files."""
    settings = Settings.model_validate({"server": {"listen": False, "state_dir": path.parent.absolute()}})
    async with app.running(settings, terminal=False):
        pass


def fill(state_dir, count, days=30):
    """The store must be new. Call this outside an event loop."""
    path = Path(state_dir, FILE_NAME)
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    path.touch(0o600, exist_ok=False)
    asyncio.run(_create(path))
    end = times.now() - 600_000
    agents = [Agent(ids.new_id(end), name, end, TrackRecord(0)) for name in AGENTS]
    with closing(sqlite3.connect(path)) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -200000")
        db.executemany(
            "INSERT INTO agents VALUES (?, ?, 0, ?)", [(a.id, a.name, jsonvalue.dumps(a)) for a in agents]
        )
        source, (seq, head) = _rows(count, agents, end, days), db.execute(AUDIT_HEAD).fetchone()
        while batch := list(islice(source, _BATCH)):
            log = []
            for event in (event for _, _, events in batch for event in events):
                seq += 1
                head = audit.link(head, seq, *event)
                log.append((seq, *event, head))
            db.executemany(
                """INSERT INTO requests (id, agent_id, code, kind, tool, session_id, status, state, result)
                VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)""",
                [row for row, _, _ in batch],
            )
            db.executemany("INSERT INTO arguments VALUES (?, ?, ?)", [row for _, row, _ in batch])
            db.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", log)
        db.commit()


if __name__ == "__main__":
    fill(sys.argv[1], int(sys.argv[2]))
