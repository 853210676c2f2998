"""The faults. Each ends by itself, and returns whether the service or its clients felt it."""

import asyncio
import sqlite3
import time
from contextlib import closing, suppress

from nodgate import NodgateError
from nodgate.protocol.retention import Pruned


async def _within(seconds, condition):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(0.05)
    return bool(condition())


def _grows(counts, name, seconds=30):
    before = counts[name]
    return _within(seconds, lambda: counts[name] > before)


async def kill(run, chance):
    await asyncio.sleep(chance.random() / 5)
    async with run.a_node(chance) as node:
        await node.kill()
        if chance.random() < 0.1:
            await node.spawn()
            await asyncio.sleep(chance.random() * 2)
            await node.kill()
            run.ledger.counts["more kills, while starting"] += 1
        await node.start()
    return True


async def freeze(run, chance):
    """Calls that hang on it go to the other node, and it finds their first tries when it wakes."""
    async with run.a_node(chance) as node:
        with node.freeze():
            await asyncio.sleep(0.2)
            if len(run.service.nodes) > 1:
                node.cut_wires()
            await asyncio.sleep(chance.choice(run.plan.freezes))
    return True


async def lost_replies(run, chance):
    run.service.loss = chance.uniform(0.05, 0.4)
    felt = await _grows(run.service.felt, "replies cut")
    await asyncio.sleep(chance.random())
    run.service.loss = 0
    return felt


async def _spoil(run, chance, fault):
    """A kind of call may be rare, so one fault on each platform may stay due."""
    for phones in run.platforms:
        phones.spoil(fault, chance.randint(1, 2))
    return await _within(30, lambda: all(phones.faults_due() <= 1 for phones in run.platforms))


async def lost_chat_replies(run, chance):
    return await _spoil(run, chance, "lose_reply")


async def too_many_requests(run, chance):
    return await _spoil(run, chance, "rate_limit")


async def repeated_updates(run, chance):
    with suppress(TimeoutError):
        async with asyncio.timeout(30):
            await asyncio.gather(*(phones.repeat_updates(chance.randint(1, 3)) for phones in run.platforms))
            return True
    return False


async def chat_outage(run, chance):
    """The platforms come back one by one."""
    for phones in run.platforms:
        phones.down = True
        phones.interrupt()
    for phones in chance.sample(run.platforms, len(run.platforms)):
        await asyncio.sleep(chance.uniform(0.3, 1.5))
        phones.down = False
    return True


async def receiver_outage(run, chance):
    felt = True
    for fault in ("refuse", "lose_reply"):
        run.receiver.fault = fault
        felt &= await _grows(run.ledger.counts, "webhooks spoilt")
    run.receiver.fault = None
    return felt


def _move_clock(run, seconds):
    run.service.change(skew=run.service.conditions["skew"] + seconds * 1000)


async def clock_ahead(run, chance):
    """Short of, and past, the time to consume an approval and the time to answer."""
    _move_clock(run, chance.choice([5, 295, 305, 3595, 3605, 86400]))
    return True


async def clock_back(run, chance):
    """Only for a while, or what should expire would wait in real time."""
    _move_clock(run, -(seconds := chance.choice([5, 400, 7200, 86400])))
    await asyncio.sleep(chance.uniform(0.5, 2))
    _move_clock(run, seconds)
    return True


async def locked_database(run, chance):
    """Another program holds the write lock until the service gives up on a write."""
    path = run.service.nodes[0].state / "nodgate.db"
    with closing(sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)) as rival:
        await asyncio.to_thread(rival.execute, "BEGIN IMMEDIATE")
        return await _grows(run.service.felt, "refusals as locked")


async def full_disk(run, chance):
    """The limit falls inside the write-ahead log, so that a commit may be cut off halfway."""
    log = run.service.nodes[0].state / "nodgate.db-wal"
    run.service.change(room=int(chance.random() * (log.stat().st_size if log.exists() else 0)))
    felt = await _grows(run.service.felt, "refusals as full", 10)
    await asyncio.sleep(chance.random())
    run.service.change(room=None)
    return felt


async def lost_commit_reply(run, chance):
    """The node cannot know whether its write was made."""
    with suppress(TimeoutError):
        async with asyncio.timeout(30):
            while not await _loses_commit_reply(run):
                pass
            return True
    return False


def _loses_commit_reply(run):
    run.relay.lose_reply_after = b"consumed"
    return _grows(run.service.felt, "commits in doubt", 2)


async def database_crash(run, chance):
    """PostgreSQL stops with no checkpoint, and recovers from its log."""
    run.relay.cut = True
    await run.cluster.crash()
    await run.cluster.start()
    run.relay.cut = False
    return True


async def pruning(run, chance):
    """No fault, but it too must survive them, and break nothing."""
    try:
        for _ in range(10):
            stretch = await run.operator.call("prune", Pruned, older_than="2h", after=run.pruned_until)
            run.ledger.expect(not stretch.damaged, "A stored request is damaged", stretch.damaged)
            run.ledger.counts["pruned"] += stretch.pruned
            run.pruned_until = stretch.after or run.pruned_until
    except NodgateError as refusal:
        assert refusal.code == "unavailable", refusal
        return False
    return True


ANYWHERE = (
    *(freeze, lost_replies, lost_chat_replies, repeated_updates, too_many_requests, chat_outage),
    *(receiver_outage, clock_ahead, clock_back, pruning),
)
ON_SQLITE = (*ANYWHERE, locked_database, full_disk)
ON_POSTGRES = (*ANYWHERE, lost_commit_reply, database_crash)
