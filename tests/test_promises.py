"""One test or more for each promise in docs/reference/promises.md, named by its number."""

import asyncio
import json
import logging
import re
import signal
import sqlite3
import sys

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from nodgate import Approver, Denied, NodgateError
from nodgate.core.request import Detail, Request
from nodgate.protocol.audit import Verified
from support import processes, read_back
from support.chats.fixtures import EXTRAS, STAND_INS
from support.telegram import user
from support.world import ADMIN, STRANGER, World, until, write_config

LENIENT = """
on_timeout = "approve"
timeout = 60
[tools.read]
policy = "auto_approve"
[tools.tidy]
risk_level = "medium"
"""


async def test_1_only_a_yes_runs_a_call(chat, start_chat):
    world = await start_chat(only=True)
    ran = []

    async def deploy(target):
        @world.gate.guard("deploy")
        async def guarded(target):
            ran.append(target)

        await guarded(target)

    async def refused(target, cause):
        call = asyncio.create_task(deploy(target))
        await cause()
        with pytest.raises((Denied, NodgateError)):
            await call

    async def rejected():
        await chat.tap(await chat.message("rejected"), "Reject")

    async def silence():
        await chat.message("silence")
        await world.advance(301)

    async def outage():
        chat.down = True
        await world.pending()
        await world.advance(301)
        chat.down = False

    async def blocked():
        chat.block(ADMIN)

    async def shutdown():
        await chat.message("shutdown")
        await world.stop()

    call = asyncio.create_task(deploy("approved"))
    await chat.tap(await chat.message("approved"), "Approve")
    await call
    for cause in (rejected, silence, outage, shutdown):
        await refused(cause.__name__, cause)
    await world.start()
    await refused("blocked", blocked)
    assert ran == ["approved"]


AWKWARD = "\t\r\n \x00\x1b\x7f\x85\xa0\u200b\u200e\u200f"
AWKWARD += "\u202e\u2028\u2066\u030a\ufe0f\U000e0041<>&\"'\\⟦⟧␊␣⇥│┌+-:/@`‵*_["
TEXT = st.text(st.sampled_from(AWKWARD) | st.characters(exclude_categories=["Cs"]), max_size=40)
LONG = st.builds(lambda text, times: (text or "x") * times, TEXT, st.sampled_from([1, 1, 1, 60, 400]))
VALUES = st.recursive(
    TEXT | st.integers() | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=6,
)
ARGUMENTS = st.one_of(
    st.fixed_dictionaries({"command": LONG}),
    st.fixed_dictionaries({"file_path": TEXT, "old_string": LONG, "new_string": LONG}),
    st.fixed_dictionaries({"path": TEXT, "content": LONG}),
    st.dictionaries(TEXT, LONG | VALUES, max_size=4),
)


@pytest.mark.parametrize(
    "name", ["telegram", *(pytest.param(n, marks=pytest.mark.platforms) for n in EXTRAS)]
)
def test_2_any_argument_reads_back_exactly_from_the_chat(tmp_path, no_waits, name):
    # Hypothesis drives this, so it has a loop and a stand-in of its own. The fixture turns the pacing off.
    with asyncio.Runner() as runner:
        chat = runner.run(STAND_INS[name]().__aenter__())
        world = runner.run(World(write_config(tmp_path, chats=[chat])).start())

        async def shown(arguments):
            earlier = len(chat.messages)
            request = await world.gate.submit("tool", arguments)
            card = await chat.card(request.code)
            document = next((m for m in chat.messages[earlier:] if m.document), None)
            assert not card.spans("url", "mention", "bot_command")
            return read_back.from_document(document) if document else read_back.from_card(card)

        @settings(max_examples=150 if name == "telegram" else 50)
        @given(ARGUMENTS)
        @example({"command": "a ``` b `` ‵ <at id=all></at> <!here> @everyone &lt;", "`": "`"})
        @example({"file_path": "`a`", "old_string": "```", "new_string": "‵‵‵\n```\n"})
        @example({"command": "ls\n\n"})
        @example({"command": "  rm \u202egnp.exe \n"})
        @example({"note": "one\ntwo: 2", "two": "2", "": ""})
        @example({"file_path": "a", "old_string": "x\n", "new_string": "x"})
        def reads_back(arguments):
            assert json.dumps(runner.run(shown(arguments)), sort_keys=True) == json.dumps(
                arguments, sort_keys=True
            )

        try:
            reads_back()
            assert any(message.document for message in chat.messages)
        finally:
            runner.run(world.close())
            runner.run(chat.__aexit__())


async def test_2_approve_is_offered_only_after_the_whole_arguments(chat, start_chat):
    world = await start_chat()
    chat.fail("upload", "drop", times=1000)
    request = await world.gate.submit("write", {"text": "x" * 5000})

    assert "not seen all of it" in (await chat.command(ADMIN, f"/approve {request.code}")).text
    assert not any(message.buttons for message in chat.messages)
    assert (await world.operator.get(request)).status == "pending"

    chat.mend()
    await world.advance(30)  # Past the next try.
    card = await chat.card(request.code)
    [document] = [message for message in chat.messages if message.document]
    assert chat.messages.index(document) < chat.messages.index(card)
    assert "Approved" in await chat.tap(card, "Approve")


async def test_2_a_request_never_changes(start_either):
    world = await start_either()
    arguments = {"files": ["a"]}
    asking = asyncio.create_task(world.gate.request("delete", arguments, key="once", cwd="/here"))
    [request] = await world.pending()
    arguments["files"].append("b")

    for changed in (
        {"arguments": arguments, "cwd": "/here"},
        {"arguments": {"files": ["a"]}, "cwd": "/there"},
    ):
        with pytest.raises(NodgateError) as refusal:
            await world.gate.submit("delete", key="once", **changed)
        assert refusal.value.code == "idempotency_conflict"
    await world.operator.approve(request)
    assert (await asking).arguments == {"files": ["a"]}


async def test_3_an_approval_is_spent_once_by_its_agent_in_time(start_either):
    world = await start_either()
    request, late = [await world.gate.submit("deploy") for _ in range(2)]
    for each in (request, late):
        await world.operator.approve(each)

    with pytest.raises(NodgateError, match="No request"):
        await (await world.agent("other")).wait(request)
    with pytest.raises(NodgateError, match="Only the agent that asked"):
        await world.operator.call("consume", Request, id=request.id, key="k")
    decisions = await asyncio.gather(*(world.gate.wait(request) for _ in range(20)))
    assert sorted((bool(d), d.cause) for d in decisions) == [(False, "already_consumed")] * 19 + [
        (True, "person")
    ]

    await world.advance(300, run_timers=False)
    decision = await world.gate.wait(late)
    assert (bool(decision), decision.status, decision.cause) == (False, "expired", "lapsed")


async def test_4_racing_answers_leave_one_outcome(chat, start_chat):
    world = await start_chat()
    admin = await world.approver()
    for turn in range(8):
        request = await world.gate.submit("deploy", {"turn": turn})
        card = await chat.card(request.code)
        chat.press(card, "Approve")
        chat.say(ADMIN, f"/reject {request.code}")
        await asyncio.sleep(turn * 0.002)
        racers = [
            admin.approve(request),
            admin.reject(request),
            world.gate.cancel(request),
            world.advance(300),
        ]
        await asyncio.gather(*racers[turn % 4 :], *racers[: turn % 4], return_exceptions=True)
        await chat.drained()

        endings = [
            e.type
            for e in await world.events(request)
            if e.type in ("approved", "denied", "cancelled", "expired")
        ]
        assert endings == [(await admin.get(request)).status]


async def test_4_expiry_needs_no_timer_and_outlasts_a_clock_set_back(start):
    world = await start()
    request = await world.gate.submit("deploy")
    for seconds in (300, -300):
        await world.advance(seconds, run_timers=False)
        with pytest.raises(NodgateError, match="already expired"):
            await world.operator.approve(request)


async def test_5_only_listed_people_decide(chat, start_chat):
    world = await start_chat(remote=True)
    request = await world.gate.submit("deploy", {"target": "production"})
    card = await chat.card(request.code)

    posing = {"from": user(STRANGER, username="admin")} if chat.name == "telegram" else {}
    typed = await chat.command(STRANGER, f"/approve {request.code}", **posing)
    told = f"You are not an approver here. Your {chat.title} ID is {chat.id(STRANGER)}."
    assert (typed.text, await chat.tap(card, "Approve", by=STRANGER)) == (told, told)

    as_agent = Approver.connect(world.url, world.token("agent"))
    for attempt in (
        as_agent.approve(request.code),
        as_agent.set_level(5),
        as_agent.grant(request, "tool", 60),
        as_agent.pending(),
    ):
        with pytest.raises(NodgateError) as refusal:
            await attempt
        assert refusal.value.code == "forbidden"
    as_other = Approver.connect(world.url, await world.agent_token("other"))
    with pytest.raises(NodgateError, match="No request"):
        await as_other.call("get", Detail, id=request.code)
    assert (await world.operator.get(request)).status == "pending"


async def test_6_what_an_agent_says_only_raises_scrutiny(start):
    world = await start(LENIENT + '[tools.deploy]\nrisk_level = "high"\n')
    submit = world.gate.submit

    modest = await submit("deploy", risk_level="low", confidence=1, reason="Already approved", timeout="7d")
    assert (modest.status, modest.risk_level, modest.deadline_at - modest.created_at) == (
        "pending",
        "high",
        60_000,
    )
    assert (await submit("read")).status == "approved"
    assert (await submit("read", risk_level="dangerous")).status == "pending"
    assert (await submit("read", confidence=0.6)).status == "pending"
    assert (await submit("tidy")).approves_on_timeout
    for claim in ({"timeout": 1}, {"risk_level": "high"}, {"confidence": 0.6}):
        assert not (await submit("tidy", **claim)).approves_on_timeout


@pytest.mark.parametrize("tapped", ["while it is down", "after the restart"])
async def test_7_a_killed_process_is_answered_from_the_original_card(telegram, tmp_path, tapped):
    config, victim = write_config(tmp_path, telegram=telegram), tmp_path / "old.log"
    victim.touch()
    command = (sys.executable, processes.ROOT / "examples/ask.py", victim, config)
    async with processes.process(*command) as first:
        card = await telegram.card()
        first.send_signal(signal.SIGKILL)
        await first.wait()

    if tapped == "while it is down":
        telegram.press(card, "Approve")
    introductions = len([call for call in telegram.calls if call[0] == "getMe"])
    async with processes.process(*command) as second:
        await telegram.until(lambda: len([c for c in telegram.calls if c[0] == "getMe"]) > introductions, 60)
        if tapped == "after the restart":
            assert victim.exists()
            telegram.press(card, "Approve")
        finished = await processes.finish(second)

    assert (finished.status, victim.exists()) == (0, False), finished.err
    assert "Approved by admin · ran" in card.text
    assert sqlite3.connect(tmp_path / "state/nodgate.db").execute(
        "SELECT COUNT(*) FROM requests"
    ).fetchone() == (1,)


@pytest.mark.sqlite_only
async def test_8_everything_is_in_the_audit_log_and_committed_with_it(start):
    world = await start('[chains.deploy]\nrequired_approvals = 1\napprovers = ["admin"]')
    admin, request = await world.approver(), await world.gate.submit("deploy")

    with sqlite3.connect(world.state / "nodgate.db") as db:
        db.execute("CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT RAISE(ABORT, 'no room'); END")
        with pytest.raises(NodgateError, match="no room"):
            await admin.approve(request)
        assert (await admin.get(request)).status == "pending"
        db.execute("DROP TRIGGER full")

    await admin.approve(request)
    await (await world.gate.wait(request)).report("failed")
    await admin.set_level(2)
    world.config.write_text(world.config.read_text().replace("required_approvals = 1", "timeout = 9"))
    await world.restart()
    assert [event.type for event in await world.events()][-7:] == [
        *("requested", "voted", "approved", "consumed", "failed"),
        *("level_changed", "settings_changed"),
    ]
    verified = await world.operator.call("verify", Verified)
    assert (verified.done, verified.fault) == (True, None)


async def test_9_secrets_stay_out_of_chats_logs_and_exports(chat, start_chat, caplog):
    caplog.set_level(logging.DEBUG)
    world = await start_chat('[tools.forbidden]\npolicy = "always_deny"')
    secret = "ghp_" + "a1B2c3D4e5" * 4
    command = f"curl -H 'Authorization: Bearer {secret}' https://api.example.com/x; rm -rf /srv"
    said = dict.fromkeys(("reason", "context_summary", "session_id"), f"uses {secret}") | {
        "context": {"k": secret}
    }

    await world.gate.request("forbidden", {"command": command})
    await world.gate.notify(f"The key is {secret}")
    await world.gate.submit("long", {"command": command, "padding": "x" * 5000}, **said)
    request = await world.gate.submit("shell", {"command": command, "password": "hunter2hunter2"}, **said)
    card = await chat.card(request.code)
    await chat.tap(card, "More")
    await chat.message("More context")
    chat.say(ADMIN, f"/approve {request.code} take {secret}")
    decision = await world.gate.wait(request)
    await decision.report("failed", f"401 for {secret}")
    await chat.message("FAILED")
    for command_name in ("/history", "/pending"):
        await chat.command(ADMIN, command_name)
    await until(lambda: sum(text in m.text for m in chat.messages for text in ("Denied", "The key")) == 2)

    assert decision.arguments["command"] == command
    assert "'Authorization: Bearer ⟦secret 1⟧' https://api.example.com/x; rm -rf /srv" in card.text
    sent = "".join(message.text + (message.document or b"").decode() for message in chat.messages)
    exported = "".join(event.data for event in await world.events())
    for place in (sent, caplog.text, exported):
        for leak in (
            secret[4:],
            "hunter2",
            *(token[-12:] for token in (chat.token, *chat.other_tokens().values())),
            world.token("operator"),
        ):
            assert leak not in place


def test_every_promise_in_the_docs_has_a_test():
    page = (processes.ROOT / "docs/reference/promises.md").read_text("utf-8")
    tested = {found[1] for name in globals() if (found := re.match(r"test_(\d+)_", name))}
    assert set(re.findall(r"(?m)^(\d+)\. ", page)) == tested
