import asyncio
import csv
import io
import json
import re
import sqlite3
import sys
from contextlib import closing

import pytest

from nodgate.core.history import audit as chain
from nodgate.core.history.audit import Event
from nodgate.errors import NodgateError
from nodgate.protocol import paging
from nodgate.protocol.audit import Exported
from nodgate.protocol.panel import Statistics
from nodgate.protocol.retention import Pruned
from nodgate.service.audit import audit_log
from support.processes import NODGATE, ROOT, process, run
from support.world import until

SECRET = "ghp_" + "a1B2" * 9
SAID = {10: {"reason": "Late"}, 20: {"context": {"ticket": 7}}}


@pytest.fixture
async def world(start, monkeypatch):
    """Its last six events are three requests, each with its approval. The log is several batches long."""
    monkeypatch.setattr(audit_log, "BATCH_SIZE", 3)
    world = await start()
    for amount in (10, 20, 30):
        await world.operator.approve(
            await world.gate.submit("refund", {"amount": amount}, cwd="/shop", **SAID.get(amount, {})), "é\n"
        )
    world.last = (await world.events())[-1]
    return world


def tamper(world, script):
    with closing(sqlite3.connect(world.state / "nodgate.db")) as db:
        db.executescript(script)


async def test_a_true_log_verifies_with_any_earlier_head(world, cli):
    done = await cli(world, "audit", "verify")
    assert (done.status, done.err) == (0, "")
    assert done.out.startswith(f"All {world.last.seq} events verify. The head is {world.last.hash}")
    for event in await world.events():
        assert (await cli(world, "audit", "verify", "--head", f" {event.hash[:16].upper()}")).status == 0
    assert "16 characters" in (await cli(world, "audit", "verify", "--head", "")).err


@pytest.mark.parametrize(
    ("script", "fault"),
    [
        ("UPDATE events SET type = 'denied' WHERE seq = {n}", "Event {n} was changed"),
        ("UPDATE events SET actor = 'approver:lead' WHERE seq = {n}", "Event {n} was changed"),
        ("UPDATE events SET at = at + 1 WHERE seq = {n}", "Event {n} was changed"),
        ("UPDATE events SET data = 'not JSON' WHERE seq = {n}", "Event {n} was changed"),
        ("DELETE FROM events WHERE seq = {n}", "Event {n} is missing"),
        ("DELETE FROM events WHERE seq = 1", "Event 1 is missing"),
        (
            "UPDATE events SET seq = -seq WHERE seq IN ({n}, {n} + 1);"
            "UPDATE events SET seq = 2 * {n} + 1 + seq WHERE seq < 0",
            "Event {n} was changed or moved",
        ),
        ("UPDATE arguments SET arguments = REPLACE(arguments, '20', '2')", "is not what event"),
        ("UPDATE arguments SET arguments = 'not JSON'", "is not what event"),
        ("UPDATE requests SET state = REPLACE(state, '/shop', '/')", "is not what event"),
        ("UPDATE arguments SET context = REPLACE(context, 'Late', 'Lost')", "is not what event"),
        ("UPDATE arguments SET context = '{{}}' WHERE context LIKE '%ticket%'", "is not what event"),
        ("""UPDATE arguments SET context = '{{"reason":"x"}}' WHERE context = '{{}}'""", "is not what event"),
        ("DELETE FROM arguments WHERE arguments LIKE '%30%'", "is not what event"),
    ],
)
@pytest.mark.sqlite_only
async def test_tampering_is_found_and_the_log_still_exports(world, cli, script, fault):
    n = world.last.seq - 2
    tamper(world, script.format(n=n))
    done = await cli(world, "audit", "verify")
    assert done.status == 1 and fault.format(n=n) in done.err
    for form in ("jsonl", "csv"):
        assert world.last.hash in (await cli(world, "audit", "export", "--format", form)).out


@pytest.mark.sqlite_only
async def test_pruning_does_not_wipe_out_a_forged_reason(world, cli):
    tamper(world, "UPDATE arguments SET context = REPLACE(context, 'Late', 'Lost')")
    await world.advance(8 * 86400)
    result = await world.operator.call("prune", Pruned, older_than="7d")
    assert (result.pruned, len(result.damaged)) == (2, 1)
    assert result.damaged[0] in (await cli(world, "audit", "verify")).err


@pytest.mark.sqlite_only
async def test_an_earlier_head_shows_a_cut_tail_and_a_rewritten_one(world, cli):
    *_, before, last = await world.events()
    forged = chain.link(before.hash, last.seq, last.at, "denied", last.actor, last.request_id, last.data)
    for script in (
        f"UPDATE events SET type = 'denied', hash = '{forged}' WHERE seq = {last.seq}",
        f"DELETE FROM events WHERE seq = {last.seq}",
    ):
        tamper(world, script)
        assert (await cli(world, "audit", "verify")).status == 0
        done = await cli(world, "audit", "verify", "--head", last.hash, "--json")
        assert done.status == 1 and "tail was cut" in json.loads(done.out)["fault"]


async def test_an_export_is_whole_and_verifies_as_documented(world, cli, tmp_path):
    path = tmp_path / "audit.jsonl"
    assert (await cli(world, "audit", "export", "-o", path)).status == 0
    records = [json.loads(line) for line in path.read_bytes().splitlines()]
    assert [record["hash"] for record in records] == [event.hash for event in await world.events()]
    assert records[-2]["call"] == {"arguments": {"amount": 30}, "cwd": "/shop"}
    recipe = re.search(r"```python\n(.*?)```", (ROOT / "docs/guides/audit.md").read_text(), re.DOTALL)[1]
    assert (await run(sys.executable, "-c", recipe, cwd=tmp_path)).out.strip() == world.last.hash

    assert "File exists" in (await cli(world, "audit", "export", "-o", path)).err
    assert len(path.read_bytes().splitlines()) == len(records) and path.stat().st_mode & 0o077 == 0
    newest = await cli(world, "audit", "export", "--after", world.last.seq - 1)
    assert json.loads(newest.out) == records[-1]


async def test_an_export_that_fails_leaves_no_file(world, cli, tmp_path, monkeypatch):
    read = world.ctx.db.read

    async def fails_after_one_batch(sql, /, **params):
        if params.get("after"):
            raise NodgateError("unavailable", "The database cannot be read.")
        return await read(sql, **params)

    monkeypatch.setattr(world.ctx.db, "read", fails_after_one_batch)
    assert (await cli(world, "audit", "export", "-o", tmp_path / "half.csv")).status == 1
    assert not (tmp_path / "half.csv").exists()


async def test_csv_is_safe_in_a_spreadsheet(start, cli, tmp_path):
    world = await start()
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1", "＝1", "a;=1", 'a;"=1', "a\n=1"]
    for text in formulas:
        await world.gate.submit(text, {"v": text, "token": SECRET}, reason=text, session_id=text, cwd=text)
    await world.gate.submit("部署", {"v": "x" * 40_000})
    await cli(world, "audit", "export", "-o", tmp_path / "audit.CSV")
    raw = (tmp_path / "audit.CSV").read_bytes()
    assert raw.startswith(b"\xef\xbb\xbf") and SECRET.encode() not in raw
    text = raw.decode("utf-8-sig")
    for delimiter in ",;\t":
        for row in csv.reader(io.StringIO(text), delimiter=delimiter):
            assert not any(cell.lstrip().startswith(tuple("=+-@＝")) for cell in row), row
    rows = [row for row in csv.DictReader(io.StringIO(text)) if row["type"] == "requested"]
    assert (rows[0]["tool"], json.loads(rows[0]["arguments"])["v"], rows[-1]["tool"]) == (
        "'=1+1",
        "=1+1",
        "部署",
    )
    assert len(rows) == len(formulas) + 1 and len(rows[-1]["arguments"]) < 32_767


async def test_a_batch_is_bounded_in_bytes(start, monkeypatch):
    monkeypatch.setattr(paging, "ROOM", 2500)
    world = await start()
    before = len(await world.events())
    await asyncio.gather(*(world.gate.submit("t", {"v": "x" * 500}, reason="y" * 1000) for _ in range(5)))
    assert len(await world.operator.call("export", list[Exported], after=before)) == 2
    for _ in range(5):
        await world.gate.notify("z " * 750)
    assert len(await world.operator.call("events", list[Event], after=before + 5)) == 2


async def test_a_terminal_shows_progress(world, terminal):
    command = (NODGATE, "audit", "verify", "-c", world.config)
    async with process(*command, env={"TERM": "xterm"}, **terminal.streams) as child:
        assert await child.wait() == 0
    await until(lambda: "events verify" in terminal.text)
    assert "Verifying" in terminal.text and "100%" in terminal.text


@pytest.mark.sqlite_only
async def test_a_damaged_request_does_not_stop_the_statistics(world):
    tamper(world, "UPDATE requests SET state = '{', due_at = NULL WHERE id = (SELECT MIN(id) FROM requests)")
    assert (await world.operator.call("statistics", Statistics)).calls == 2
