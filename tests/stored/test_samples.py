"""Every version must read the stores that earlier ones wrote."""

import ast
import importlib
import itertools
import json
import re
import shutil
import sqlite3
import tomllib
from contextlib import closing
from typing import get_args

import pyotp
import pytest

from nodgate import Approver, NodgateError
from nodgate.core.actor import Role
from nodgate.core.grants import Scope
from nodgate.core.history import results
from nodgate.core.request_fields import Kind, Outcome, Status
from nodgate.protocol.accounts import Credential
from nodgate.protocol.audit import Verified
from nodgate.protocol.wire import Nothing
from nodgate.service.accounts import sign_in, tokens
from nodgate.service.admin import backup
from nodgate.service.audit import retention
from nodgate.service.outbox import routing
from nodgate.service.requests import ledger
from nodgate.store.records import Record
from nodgate.store.restores import WITNESS_FILE
from nodgate.store.schema import MIGRATIONS, VERSION
from nodgate.text import secrets
from stored.sample import SAMPLES, hook, load_into_postgres, receiver, send, with_receiver, world_at
from support.processes import ROOT
from support.telegram import TOKEN, Message
from support.world import ADMIN, GROUP, until, write_config

RULE = (
    "People have stores like the samples. A later format needs a new migration and a further sample, never a "
    "regenerated one: extend tests/stored/story.py and run `PYTHONPATH=tests python -m stored NEW_VERSION`."
)
STORES = sorted(SAMPLES.glob("*.db"))
STAGES = {*get_args(Status), *get_args(Outcome), "answered", "started", "never_ran"}
STAGES |= {"rolled_back", "rollback_failed"}
SINCE_FORMAT_2 = [store for store in STORES if store.stem != "0.1.0"]
ONLY_AMONG_NODES = {"nodes", "settings_differ"}
NOTICES = tomllib.loads((ROOT / "templates/locales/en.toml").read_text("utf-8"))["notice"]
NOTICE_KINDS = NOTICES.keys() - {"unnamed_message"} | {"reply"}  # That is a second wording of "message".
TABLES = "SELECT name FROM sqlite_master WHERE type = 'table'"


def rows(file, query):
    with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as connection:
        return connection.execute(query).fetchall()


@pytest.fixture
def stored(tmp_path):
    """The values that a query finds in any of the samples."""
    copies = [tmp_path / store.name for store in STORES]
    for copy in copies:
        shutil.copyfile(SAMPLES / copy.name, copy)

    def stored(column, table):
        having = [copy for copy in copies if (table,) in rows(copy, TABLES)]
        return {value for copy in having for (value,) in rows(copy, f"SELECT {column} FROM {table}")}

    return stored


def put_in_place(sample, state):
    """As if the sample had been written here, which is what an upgrade finds.

    The stamp names the inode of the witness, which no checkout keeps. That number alone is replaced, in both.
    """
    shutil.copyfile(sample, state / "nodgate.db")
    if sample in SINCE_FORMAT_2:
        witness, written = state / WITNESS_FILE, sample.with_suffix(".witness").read_text("ascii")
        witness.touch()
        old, new = re.match(r'"\d+/', written)[0], f'"{witness.stat().st_ino}/'
        witness.write_text(written.replace(old, new), "ascii")
        with closing(sqlite3.connect(state / "nodgate.db")) as connection, connection:
            connection.execute(
                "UPDATE facts SET state = REPLACE(state, ?, ?) WHERE name = 'stamp'", (old, new)
            )


def only(stores):
    return pytest.mark.parametrize("store", stores, ids=lambda store: store.stem)


@pytest.fixture(params=STORES, ids=lambda store: store.stem)
def store(request):
    return request.param


@pytest.fixture
async def world(unstarted):
    return await unstarted.start()


@pytest.fixture
async def unstarted(store, telegram, tmp_path, new_database):
    """The service on a sample, at the moment at which that was written."""
    lines = store.with_suffix(".jsonl").read_text("ascii").splitlines()
    sample, *readings = map(json.loads, lines)
    telegram.moved[sample["settings"]["group"]["chat_id"]] = GROUP
    cards = [Message(GROUP, entities=[], **message) for message in sample["held"]["messages"]]
    telegram.messages += cards
    telegram._message_ids[GROUP] = itertools.count(1000)
    settings = sample["settings"] | {"database": new_database()}
    world = world_at(sample["time"], tmp_path / "service", telegram, settings)
    if settings["database"]:
        load_into_postgres(store, settings["database"])
    else:
        put_in_place(store, world.state)
    world.head, world.held, world.readings, world.cards = sample["head"], sample["held"], readings, cards
    world.settings = settings
    yield world
    await world.close()


def known(found, expected):
    """What was found, less the fields that later versions have added."""
    if isinstance(found, dict) and isinstance(expected, dict):
        exact = ("arguments", "context")
        kept = [name for name in found if name in expected]
        return {name: found[name] if name in exact else known(found[name], expected[name]) for name in kept}
    if isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        return list(map(known, found, expected))
    return found


def logged_types():
    """Those that the source names, and a request's endings, which are logged under their own names."""
    found = {*get_args(Status), *get_args(Outcome)} - {"pending"}
    for path in (ROOT / "bot").rglob("*.py"):
        source = path.read_text("utf-8")
        for node in ast.walk(ast.parse(source)) if re.search(r"\b(log|record)\(", source) else ():
            if isinstance(node, ast.Call):
                name = getattr(node.func, "attr", getattr(node.func, "id", None))
                given = {"log": node.args[:1], "record": node.args[3:4]}.get(name, [])
                parts = [part for argument in given for part in (argument, *_branches(argument))]
                found |= {part.value for part in parts if isinstance(part, ast.Constant)}
    return found


def record_kinds():
    sources = (path.read_text("utf-8") for path in (ROOT / "bot").rglob("*.py"))
    return {"stamp"} | {kind for source in sources for kind in re.findall(r'\bRecord\(\s*"(\w+)"', source)}


def _branches(node):
    return (node.body, node.orelse) if isinstance(node, ast.IfExp) else ()


@pytest.mark.sqlite_only
async def test_the_samples_hold_every_kind_of_record(start, stored):
    tables = [name for (name,) in rows((await start()).state / "nodgate.db", TABLES)]
    requests = list(map(ledger.decode, stored("state", "requests")))
    records = {name.partition(":")[0] for name in stored("name", "facts")}
    kinds = {
        "tables": (tables, {table for table in tables if stored("1", table)}),
        "formats": (range(1, len(MIGRATIONS) + 1), stored("MAX(version)", "migrations")),
        "events": (logged_types() - ONLY_AMONG_NODES, stored("type", "events")),
        "requests": (get_args(Kind), {request.kind for request in requests}),
        "stages": (STAGES, {request.stage for request in requests}),
        "grants": (get_args(Scope), stored("json_extract(state, '$.scope')", "grants")),
        "notices": (NOTICE_KINDS, stored("json_extract(state, '$.kind')", "notices")),
        "tokens": ([*get_args(Role), *get_args(tokens.Anchor)], stored("role", "tokens")),
        "facts": (record_kinds() - ONLY_AMONG_NODES, records),
    }
    missing = {name: lacking for name, (wanted, has) in kinds.items() if (lacking := set(wanted) - has)}
    assert not missing, f"No sample has {missing}. {RULE}"
    assert stored("type", "events") <= logged_types(), "The search of the source misses an event."
    assert records <= record_kinds(), "The search of the source misses a record."


@pytest.mark.sqlite_only
async def test_a_sample_ends_up_with_the_tables_and_indexes_of_a_new_store(world, start):
    def layout(world):
        found = rows(world.state / "nodgate.db", "SELECT sql FROM sqlite_master WHERE sql IS NOT NULL")
        return {" ".join(sql.split()) for (sql,) in found}

    assert layout(world) == layout(await start()), RULE


async def test_everything_reads_back(world, store):
    for reading in world.readings:
        route, expected = reading["route"], reading["reply"]
        found = await send(world, route, reading["body"], reading["token"])
        if route == "POST /api/statistics" and store.stem == "0.1.0":
            assert found["calls"] == expected["calls"] - 1  # That version counted the edited call twice.
            continue
        if route == "POST /api/export":
            found = found[: len(expected)]  # The log has gone on, with this start.
        assert known(found, expected) == expected, f"{route} {reading['body']}. {RULE}"
    waiting = await world.operator.get(world.held["waiting"])
    assert (waiting.arguments["text"], waiting.arguments["long"]) == ("第一行\r\n第二行\r\n", 10**30 + 1)
    assert (await world.operator.history(tool="pruned"))[0].pruned


async def test_every_record_has_the_shape_that_its_owner_reads(world):
    records = {}
    for path in (ROOT / "bot").rglob("*.py"):
        if " = Record(" in path.read_text("utf-8"):
            module = importlib.import_module(".".join(path.relative_to(ROOT / "bot").with_suffix("").parts))
            records |= {each._kind: each for each in vars(module).values() if isinstance(each, Record)}
    for name, state in await world.ctx.db.read("SELECT name, state FROM facts WHERE name <> 'stamp'"):
        assert records[name.partition(":")[0]]._value([(state,)]) is not None, name


async def test_the_audit_log_verifies_and_what_waited_can_be_answered(world, telegram):
    card, edit, *_ = world.cards
    await telegram.tap(card, "Approve", by=ADMIN)
    assert await world.gate.wait(world.held["waiting"])
    await telegram.tap(edit, "", by=ADMIN)
    assert (await world.gate.wait(world.held["edited"])).arguments == {"command": "make tidy"}

    waiting = {request.tool: request for request in await world.operator.pending()}
    assert (await (await world.approver("lead")).approve(waiting["deploy"])).status == "approved"
    await world.operator.approve(next(r for r in waiting.values() if r.kind == "identity"))
    assert (await world.gate.identity.read()).instructions == "先问再做。\n"
    for tool, cause in (("unspent", "person"), ("started", "already_consumed")):
        assert (await world.gate.wait((await world.operator.history(tool=tool))[0])).cause == cause

    verified = await world.operator.call("verify", Verified, head=world.head)
    assert (verified.fault, verified.done, verified.head_found) == (None, True, True)


@only([SAMPLES / "0.1.0.db"])
@pytest.mark.sqlite_only
async def test_the_rows_of_a_version_that_did_not_mask_stay_as_they_are(world, store, tmp_path, monkeypatch):
    monkeypatch.setattr(secrets, "mask", lambda *_: secrets.MASK)  # As if all were secret.
    monkeypatch.setattr(secrets, "mask_arguments", lambda *_: {"all": secrets.MASK})
    shutil.copyfile(store, original := tmp_path / "original.db")
    await world.operator.reject(world.held["waiting"])
    new = await world.gate.submit("deploy", {"n": 1}, timeout=60)
    await world.advance(2 * 86400)
    await retention.Keeper(world.ctx).keep_up()
    await backup.write(world.ctx.settings.server, copy := tmp_path / "copy.db")

    assert (await world.operator.get(new.id)).arguments == {"all": secrets.MASK}
    for table, where in (("arguments", ""), ("events", ""), ("requests", "WHERE due_at IS NULL")):
        its_columns = ", ".join(name for _, name, *_ in rows(original, f"PRAGMA table_info({table})"))
        query = f"SELECT {its_columns} FROM {table} {where}"
        for file in (world.state / "nodgate.db", copy):
            assert set(rows(original, query)) <= set(rows(file, query))


async def test_each_request_is_indexed_by_what_became_of_it(world):
    found = await world.ctx.db.read("SELECT result, state FROM requests")
    assert [result for result, _ in found] == [results.beyond_status(ledger.decode(s)) for _, s in found]
    assert {"replaced", "failed", "never_ran"} <= {result for result, _ in found}


async def test_grants_budgets_keys_and_sessions_still_hold(world, store):
    await world.operator.resume()
    has_effects = store in SINCE_FORMAT_2
    for tool, arguments, options, cause in (
        ("one_call", {"n": 1}, {"session_id": "s1"}, "grant"),
        ("shell.execute", {"command": "git push origin"}, {}, "grant"),
        ("shell.execute", {"command": "git push upstream"}, {}, None if has_effects else "grant"),
        ("shell.execute", {"command": "git push --force origin"}, {}, None),
        ("shell.execute", {"command": "npm test"}, {"cwd": "/srv/shop"}, "grant" if has_effects else None),
        ("whole_tool", {"n": 2}, {}, "grant"),
        ("shell.execute", {"command": "make wipe"}, {}, "standing_denial"),
        ("forgiven", {}, {}, None),
        ("pay", {"amount": 0.1, "to": "甲"}, {}, "rule" if has_effects else None),
        ("pay", {"amount": 0.1, "to": "甲"}, {}, None),
        ("read", {}, {}, None),
    ):
        assert (await world.gate.submit(tool, arguments, **options)).cause == cause, tool
    assert (await world.gate.submit("rejected")).rejected_before

    asked = await world.operator.get(world.held["waiting"])
    again = await world.gate.submit(
        asked.tool, asked.arguments, reason=asked.reason, key="refund-1", session_id="会话", cwd=asked.cwd
    )
    assert again.id == asked.id
    assert (await sign_in.holder(world.ctx, *world.held["session"][:2])).role == "operator"
    assert await sign_in.redeem(world.ctx, world.held["link"])


async def test_an_upgrade_in_place_is_not_taken_for_a_restore(world):
    [exported] = (reading["reply"] for reading in world.readings if reading["route"] == "POST /api/export")
    since = (await send(world, "POST /api/export", {}))[len(exported) :]
    assert not {"restored", "reopened", "voided"} & {event["type"] for event in since}


@only([SAMPLES / "0.1.0.db"])
async def test_an_upgrade_announces_no_setting_that_nobody_changed(world):
    *_, last = (event for event in await world.events() if event.type == "settings_changed")
    # The sample's story changed the first, the stand-in has another port, and an upgrade can change verdicts.
    assert json.loads(last.data)["changes"].keys() == {
        "server.max_pending",
        "telegram.api_url",
        "policy_version",
    }


@pytest.mark.sqlite_only
async def test_doctor_leaves_a_store_as_its_own_version_can_open_it(unstarted, run_cli):
    file = unstarted.state / "nodgate.db"
    before = rows(file, VERSION)

    assert re.search(r"ok +audit", (await run_cli("doctor", config=unstarted.config)).out)
    assert rows(file, VERSION) == before


@pytest.mark.sqlite_only
async def test_a_backup_before_the_first_start_serves_to_go_back_and_counts_as_a_restore(
    unstarted, run_cli, tmp_path
):
    file, copy = unstarted.state / "nodgate.db", tmp_path / "backup.db"
    assert (await run_cli("backup", copy, config=unstarted.config)).status == 0
    assert rows(copy, VERSION) == rows(file, VERSION)

    for part in unstarted.state.glob("nodgate.db*"):
        part.unlink()
    shutil.copyfile(copy, file)
    world = await unstarted.start()
    assert (await world.operator.get(world.held["waiting"])).restored
    assert not await world.gate.wait((await world.operator.history(tool="unspent"))[0])


@only(SINCE_FORMAT_2)
@pytest.mark.sqlite_only
async def test_a_sample_without_its_witness_is_taken_for_a_restore(unstarted):
    (unstarted.state / WITNESS_FILE).unlink()
    world = await unstarted.start()

    assert (await world.gate.wait((await world.operator.history(tool="unspent"))[0])).cause == "restored"
    assert (await world.operator.get(world.held["waiting"])).restored
    assert {grant.scope for grant in await world.operator.grants()} == {"deny"}


@only(SINCE_FORMAT_2)
async def test_what_was_half_done_in_the_chat_can_be_finished(world, telegram):
    await telegram.tap(await telegram.message("make 排队"), "", by=ADMIN)
    assert (await world.gate.wait(world.held["edited"])).arguments == {"command": "make 排队"}

    second_step = world.cards[2]
    [confirm] = (data for data in second_step.buttons.values() if data.startswith("confirm:"))
    await telegram.tap(second_step, data=confirm, by=ADMIN)
    [critical] = await world.operator.history(tool="launch")
    assert (critical.status, critical.note) == ("approved", "已核对")

    await world.operator.approve(next(r for r in await world.operator.pending() if r.kind == "control"))
    assert (await world.operator.status()).level == 3


@only(SINCE_FORMAT_2)
async def test_authenticators_permits_and_invitations_still_hold(world):
    def otp(name):
        return pyotp.TOTP(world.held["authenticators"][name]).at(world.clock() // 1000 + 30)

    third = await world.operator.call("approver_token", Credential, name="third")
    async with Approver.connect(world.url, third.token) as locked_out:
        with pytest.raises(NodgateError, match="Too many wrong codes"):
            await locked_out.approve(world.held["wire"], otp=otp("third"))
    async with Approver.connect(world.url, world.held["approver"]) as lead:
        with pytest.raises(NodgateError, match="six digits"):
            await lead.approve(world.held["wire"])
        assert (await lead.approve(world.held["wire"], otp=otp("lead"))).status == "approved"
    await world.operator.call("confirm_enrolment", Nothing, name="admin", otp=otp("admin"))

    assert (await sign_in.holder(world.ctx, *world.held["session_from_chat"][:2])).from_chat
    invited = await sign_in.redeem(world.ctx, world.held["invitation"])
    assert (await sign_in.holder(world.ctx, invited.cookie)).role == "auditor"


@only(SINCE_FORMAT_2)
@pytest.mark.sqlite_only
async def test_the_webhook_and_the_notifications_that_waited_are_sent(unstarted, telegram):
    async with receiver() as listener:
        write_config(
            unstarted.config.parent, telegram=telegram, **with_receiver(unstarted.settings, listener)
        )
        with closing(sqlite3.connect(unstarted.state / "nodgate.db")) as connection, connection:
            # The receiver has another port now.
            connection.execute("UPDATE webhooks SET url = ?", (listener.origin,))
            address = routing.url_address(listener.url)
            connection.execute("UPDATE notices SET address = ? WHERE channel = 'apprise'", (address,))
        world = await unstarted.start()
        await world.advance(11)
        [request] = await world.operator.history(tool="called_back")

        await until(lambda: any(body.get("request_id") == request.id for body in listener.received))
        await until(lambda: f"#{request.code} ✅ Approved" in str(listener.received))
        await world.stop()


@only(SINCE_FORMAT_2)
async def test_an_unreported_run_and_the_end_of_a_turn_are_remembered(world):
    assert (await world.gate.submit("unreported", will_report=True)).unreported_since

    await hook(world, "PostToolUse", "make release")  # In a later turn than the prompt that was rejected.
    ran = {r.arguments["command"]: r.ran_locally for r in await world.operator.history(tool="Bash")}
    assert ran == {"make deploy": True, "make release": False}


async def test_every_notice_that_waited_is_sent(world, store, telegram, tmp_path):
    shutil.copyfile(store, original := tmp_path / "original.db")
    in_the_chat = "SELECT json_extract(state, '$.kind') FROM notices WHERE channel = 'telegram'"
    kinds = {kind for (kind,) in rows(original, in_the_chat)}
    for wording in (NOTICES[kind] for kind in kinds - {"reply"}):
        await telegram.message(max(re.split(r"\{\w+\}", wording), key=len).strip())
    await telegram.message("备份完成")
    await world.advance(61)
    await telegram.message("已停止")

    async def all_sent():
        return not await world.ctx.db.read("SELECT 1 FROM notices")

    await until(all_sent)


@pytest.mark.parametrize("file", sorted(SAMPLES.glob("[0-9]*")), ids=lambda file: file.name)
def test_a_sample_holds_no_token_and_no_path_of_its_writer(file):
    content = file.read_bytes()
    assert not re.search(rb"nodgate_[0-9a-f]{48}|/(tmp|home|root|Users|var|work)/", content)
    assert TOKEN.encode() not in content
    if file.suffix == ".db":  # Value by value, since neighbouring columns can add up to a bot token's shape.
        with closing(sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True)) as connection:
            content = "\n".join(connection.iterdump()).encode()
    assert not re.search(rb"\d+:[\w-]{35}", content)
