"""The faults. Each ends by itself, and returns whether the service or its clients felt it."""

import asyncio
import sqlite3
import time
from contextlib import closing

from nodgate import NodgateError
from nodgate.protocol.retention import Pruned
from support.telegram_text import Refused

_SENDING = ("sendMessage", "editMessageText", "answerCallbackQuery", "getUpdates")


async def _within(seconds, condition):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(0.05)
    return bool(condition())


def _feels(service, fault, seconds=30):
    before = service.felt[fault]
    return _within(seconds, lambda: service.felt[fault] > before)


async def kill(run, chance):
    await asyncio.sleep(chance.random() / 5)
    await run.service.kill()
    if chance.random() < 0.1:
        await run.service.spawn()
        await asyncio.sleep(chance.random() * 2)
        await run.service.kill()
        run.ledger.counts["more kills, while starting"] += 1
    await run.service.start()
    return True


async def lost_replies(run, chance):
    run.service.loss = chance.uniform(0.05, 0.4)
    felt = await _feels(run.service, "replies cut")
    await asyncio.sleep(chance.random())
    run.service.loss = 0
    return felt


async def _spoil(run, chance, fault):
    for method in _SENDING:
        run.phones.fail(method, fault, chance.randint(1, 2))
    return await _within(30, lambda: sum(not run.phones.will_fail(method) for method in _SENDING) >= 3)


async def lost_telegram_replies(run, chance):
    return await _spoil(run, chance, "lose_reply")


async def too_many_requests(run, chance):
    return await _spoil(run, chance, Refused("Too Many Requests: retry after 1", 429, retry_after=1))


async def repeated_updates(run, chance):
    run.phones.repeats = count = chance.randint(1, 3)
    return await _within(30, lambda: run.phones.repeats < count)


async def telegram_outage(run, chance):
    run.phones.down = True
    run.phones.interrupt_poll()
    await asyncio.sleep(chance.uniform(0.3, 1.5))
    run.phones.down = False
    return True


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
    path = run.service.state / "nodgate.db"
    with closing(sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)) as rival:
        await asyncio.to_thread(rival.execute, "BEGIN IMMEDIATE")
        return await _feels(run.service, "refusals as locked")


async def full_disk(run, chance):
    """The limit falls inside the write-ahead log, so that a commit may be cut off halfway."""
    log = run.service.state / "nodgate.db-wal"
    run.service.change(room=int(chance.random() * (log.stat().st_size if log.exists() else 0)))
    felt = await _feels(run.service, "refusals as full", 10)
    await asyncio.sleep(chance.random())
    run.service.change(room=None)
    return felt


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


OTHERS = (
    *(lost_replies, lost_telegram_replies, repeated_updates, too_many_requests, telegram_outage),
    *(clock_ahead, clock_back, locked_database, full_disk, pruning),
)
