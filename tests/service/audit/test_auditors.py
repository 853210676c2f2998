"""The role that only reads, and the exports that it comes for."""

import csv
import io
import json
import re
from datetime import UTC, datetime, timedelta

import aiohttp
import pytest

from nodgate.protocol.accounts import Credential
from nodgate.protocol.panel import SignInLink
from nodgate.service.operations import OPERATIONS
from nodgate.web import site
from support.panel import Visitor
from support.world import TEAM
from web.scenery import CHANNELS, POLICY, furnish

SECRET = "hunter2hunter2"


@pytest.fixture
async def world(start):
    return await start(CHANNELS + POLICY, approvers=TEAM)


async def test_no_operation_or_page_shows_a_secret_or_takes_a_change(world, http):
    pages = await furnish(world, f"DB_PASSWORD={SECRET}")
    admin, line = await world.approver(), f"mysql --password={SECRET}"
    await admin.grant(await world.gate.submit("refund", {"command": line}, session_id="s"), "call")
    await admin.edit(await world.gate.submit("refund", {"password": "a"}), {"password": SECRET})
    await world.gate.submit("Write", {"file_path": "/app/.env", "content": f"X={SECRET}\n" * 2000})
    await world.gate.notify(line)
    token = (await world.operator.call("auditor_token", Credential, name="eve")).token
    requests = await world.operator.history()
    assert SECRET in str(requests)

    for name, operation in OPERATIONS.items():
        if "auditor" in operation.roles:
            by_id = "id" in operation.takes.__struct_fields__
            for body in [{"id": r.id} for r in requests] if by_id else [{}]:
                reply = await http(
                    world, f"POST /api/{name}", body | {"seconds": 0} if name == "wait" else body, token=token
                )
                assert reply.status == 200 and SECRET.encode() not in reply.body, (name, reply.body)

    async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as browser:
        eve = Visitor(world, browser)
        await eve.redeem((await world.operator.call("invite_auditor", SignInLink, name="eve")).code)
        for name, path in (pages | {r.id: f"/request?id={r.id}" for r in requests}).items():
            page = await eve.page(path, 403 if name in ("identity", "snapshot", "compare") else 200)
            assert SECRET not in page, name
            assert not re.search(r'<form(?! id="picked")[^>]* action="do/', page), name
        head, waiting = (await world.operator.status()).audit_head, (await world.pending())[0]
        for action in site.ACTIONS:
            assert not (await eve.send("POST", f"/do/{action}", {"id": waiting.code})).ok, action
            assert not (await eve.send("POST", f"/do/{action}", {})).ok, action
        assert (await world.operator.status()).audit_head == head

        await world.operator.call("remove_auditor", object, name="eve")
        assert not (await eve.send("GET", "/history")).ok
    assert (await http(world, "POST /api/history", {}, token=token)).status == 401


async def test_a_row_tells_the_whole_of_its_request(world, cli, monkeypatch):
    admin, lead = await world.approver("admin"), await world.approver("lead")
    deploy = await world.gate.submit("deploy", {"password": SECRET}, reason="=1+1", on_behalf_of="third")
    await admin.approve(deploy, "looks right")
    await lead.approve(deploy)
    await (await world.gate.wait(deploy)).report("failed", "disk full")
    await lead.reject(await world.gate.submit("refund"), "too much")
    await lead.grant(await world.gate.submit("remember", session_id="s"), "tool")
    await world.gate.submit("remember", {"n": 2}, session_id="s")
    monkeypatch.setenv("NODGATE_TOKEN", (await cli(world, "audit", "token", "eve")).out.strip())

    rows = list(map(json.loads, (await cli(world, "audit", "export", "--requests")).out.splitlines()))

    assert [(r["tool"], r["status"], r["cause"], r["decided_by"], r["note"]) for r in rows] == [
        ("deploy", "approved", "person", "admin, lead", "looks right"),
        ("refund", "denied", "person", "lead", "too much"),
        ("remember", "approved", "person", "lead", None),
        ("remember", "approved", "grant", "lead", None),
    ]
    first = rows[0]
    assert (first["arguments"], first["on_behalf_of"]) == ({"password": "⟦secret⟧"}, "third")
    assert (first["outcome"], first["outcome_note"]) == ("failed", "disk full")
    assert [(v["approver"], v["note"]) for v in first["votes"]] == [("admin", "looks right"), ("lead", None)]
    assert first["time"] <= first["decided_at"] <= first["started_at"] <= first["ended_at"]

    table = (await cli(world, "audit", "export", "--requests", "--format", "csv")).out.lstrip("\ufeff")
    cells = next(csv.DictReader(io.StringIO(table)))
    assert (list(cells), cells["reason"], len(json.loads(cells["votes"]))) == (list(first), "'=1+1", 2)


async def test_text_stays_text_in_a_spreadsheet(world, cli):
    changed = ["007", "2345e6", "3-4", "5dec23", "TRUE", "50%", "$5", "9:30 pm", "1" * 19, "-1", "@a"]
    kept = ["may", "e", "4f2a9c1", "2 people agreed"]
    for text in changed + kept:
        await world.gate.submit("read", session_id=text)

    table = (await cli(world, "audit", "export", "--requests", "--format", "csv")).out
    rows = list(csv.DictReader(io.StringIO(table)))

    assert [row["session_id"] for row in rows] == [f"'{text}" for text in changed] + kept
    assert rows[0]["second_factor"] == "false" and datetime.fromisoformat(rows[0]["time"])


async def test_since_and_until_bound_each_export_and_the_history(world, cli):
    days = []
    for day in range(3):
        await world.advance(86400)
        request = await world.gate.submit("read", {"day": day})
        days.append(datetime.fromtimestamp(request.created_at / 1000, UTC).astimezone())
    span = "--since", days[1].date(), "--until", days[1].date()

    history = json.loads((await cli(world, "approval", "history", "--json", *span)).out)
    [row] = (await cli(world, "audit", "export", "--requests", *span)).out.splitlines()
    events = list(map(json.loads, (await cli(world, "audit", "export", *span)).out.splitlines()))

    found = [*history, json.loads(row), *(event["call"] for event in events if event["call"])]
    assert [each["arguments"] for each in found] == [{"day": 1}] * 3
    until = days[2] - timedelta(hours=1)
    assert [row.arguments["day"] async for row in world.operator.export(until=until)] == [0, 1]
    assert len(await world.operator.history(until=until)) == 2
    for bad, told in {
        ("--until", "soon"): "take a span",
        ("--since", "1h", "--until", "2h"): "later than",
    }.items():
        assert told in (await cli(world, "audit", "export", *bad)).err
