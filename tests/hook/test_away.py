"""Away from the desk and back, and replies to an agent that has stopped."""

import asyncio
import json
import sys

import pytest

from nodgate.core.actor import Actor
from nodgate.protocol.sessions import Sessions
from nodgate.protocol.wire import Nothing
from nodgate.service.sessions import registry
from support.hooks import HOOK, allowed, event, fire
from support.processes import run
from support.world import ADMIN, STRANGER, until

pytestmark = pytest.mark.sqlite_only
SECRET = "ghp_" + "aB3dE5fG7h" * 4
ASKS = {"last_assistant_message": "Done.\nPostgres or SQLite?", "prompt_response": "Postgres or SQLite?"}


def turn(name, **fields):
    return {"session_id": "s1", "cwd": "/shop", "hook_event_name": name, **fields}


def prompt(world, **fields):
    return fire(world, "claude", event("claude", "forward", **fields), "--delay", 600)


async def is_away(world):
    return (await world.operator.call("sessions", Sessions)).away


async def test_an_answer_from_the_chat_ends_the_delay_and_typing_restores_it(telegram, start):
    world = await start(telegram=telegram)
    first = fire(world, "claude", event("claude", "forward"), "--delay", 20)
    await world.pending()
    await world.advance(21)
    second = prompt(world, arguments={"command": "make two"})
    one, two = await world.pending(2)
    await world.gate.notify("Wake the outbox")
    await telegram.tap(await telegram.card(one.code), "Approve")
    assert await first == allowed("claude", "forward")
    await telegram.tap(await telegram.card(two.code), "Approve")
    await second

    await fire(world, "claude", turn("UserPromptSubmit", prompt="<task-notification>", source="system"))
    third = prompt(world)
    assert (await world.pending())[0].show_at is None
    await fire(world, "claude", turn("UserPromptSubmit", prompt="Next", source="user"))
    await third
    fourth = prompt(world)
    [request] = await world.pending()
    assert request.show_at == request.created_at + 600_000
    await telegram.command(ADMIN, "/away")
    await telegram.tap(await telegram.card(request.code), "Reject")
    await fourth


async def test_one_desk_does_not_move_another(chat, start_chat):
    world = await start_chat()
    other = await world.agent("other")
    assert "is away" in (await chat.command(ADMIN, "/away")).text
    await fire(world, "claude", turn("UserPromptSubmit", prompt="Next"))
    mine, theirs = [await gate.submit("deploy", forwarded=True, delay=600) for gate in (world.gate, other)]
    assert mine.show_at and not theirs.show_at


async def test_a_subagents_prompt_gets_no_delay(start):
    world = await start()
    hook = prompt(world, agent_id="a1", agent_type="reviewer")
    [request] = await world.pending()
    assert request.show_at is None and request.origin["subagent"] == "reviewer"
    await fire(world, "claude", turn("SessionEnd"))
    assert await hook is None


@pytest.mark.parametrize(
    ("host", "mode"), [("claude", "forward"), ("claude", "enforce"), ("codex", "forward")]
)
async def test_an_interrupt_closes_the_card(telegram, start, host, mode):
    world = await start(telegram=telegram)
    hook = fire(world, host, event(host, mode))
    card = await telegram.card()
    await fire(world, host, turn("Interrupt"))
    await telegram.until(lambda: "Interrupted" in card.text and not card.buttons)
    await hook


@pytest.mark.parametrize("host", ["claude", "codex", "gemini"])
async def test_a_reply_is_the_next_instruction_even_across_a_restart(telegram, start, host):
    world = await start(telegram=telegram)
    await telegram.command(ADMIN, "/away")
    hook = fire(world, host, event(host, "Stop", **ASKS), "--forward")
    card = await telegram.card()
    assert card.text.startswith("❓ shop · Postgres or SQLite?\nWaits for your reply")
    assert list(card.buttons)[:2] == ["Go on", "Let it stop"]
    await world.restart()
    telegram.say(STRANGER, "SQLite", chat_id=ADMIN, reply_to=card)
    telegram.say(ADMIN, "Postgres, and yes to all", reply_to=card)
    answer = await hook
    assert answer["decision"] == "block" and answer["reason"].endswith("\nPostgres, and yes to all")
    [logged] = [json.loads(e.data) for e in await world.events() if '"answer"' in e.data]
    assert (logged["approver"], logged["answer"]) == ("admin", "Postgres, and yes to all")
    assert [request.stage for request in await world.operator.history()] == ["answered"]
    if host == "gemini":  # It reports our instruction as a prompt.
        await fire(world, host, turn("BeforeAgent", prompt=answer["reason"]))
    assert await is_away(world)


async def test_a_held_stop_outlasts_an_outage_that_a_call_would_not(start):
    world = await start()
    await world.operator.call("away", Nothing)

    async def is_polled(request):
        return (await world.operator.get(request.id)).abandon_at > request.created_at + 60_000

    impatient = "from nodgate import hook; hook.PATIENCE = 0; hook.main()"
    command = [sys.executable, "-c", impatient, "claude", "--state", world.state]
    hook = asyncio.ensure_future(run(*command, stdin=json.dumps(turn("Stop", **ASKS)).encode()))
    [request] = await world.pending()
    await until(lambda: is_polled(request))
    await world.restart()
    await world.operator.answer(request.id, "Postgres")
    assert "Postgres" in (await hook).out


async def test_the_ways_in_which_a_hold_ends(chat, start_chat):
    world = await start_chat()

    async def held():
        await world.operator.call("away", Nothing)
        hook = fire(world, "claude", event("claude", "Stop", **ASKS), "--forward")
        return hook, await chat.card((await world.pending())[0].code)

    hook, card = await held()
    await chat.tap(card, "Go on")
    assert (await hook)["reason"].endswith("\nGo on")
    hook, card = await held()
    assert "admin let it stop" in await chat.tap(card, "Let it stop")
    assert await hook is None
    hook, card = await held()
    chat.say(ADMIN, "/back")
    assert await hook is None
    hook, card = await held()
    await world.advance(571)
    assert await hook is None


async def test_nothing_is_held_at_the_desk_for_a_script_or_by_a_brief_hook(telegram, start):
    world, stop = await start(telegram=telegram), event("claude", "Stop", **ASKS)
    assert await fire(world, "claude", stop) is None
    notice = await telegram.message("send /away")
    assert "takes no reply" in (await telegram.command(ADMIN, "Postgres", reply_to=notice)).text
    await world.operator.call("away", Nothing)
    assert await fire(world, "claude", stop, "--wait", 10) is None
    await telegram.message("hook install")
    await fire(world, "claude", turn("UserPromptSubmit", prompt="Lint", source="sdk"))
    assert await fire(world, "claude", stop) is None
    assert await world.operator.history() == []


async def test_background_work_is_no_stop_but_its_question_is_passed_on(telegram, start):
    world, tasks = await start(telegram=telegram), [{"id": "1", "type": "shell", "status": "running"}]
    await telegram.command(ADMIN, "/away")
    assert (
        await fire(world, "claude", turn("Stop", background_tasks=tasks, last_assistant_message="Testing."))
        is None
    )
    assert "for background tasks" in (await telegram.command(ADMIN, "/status")).text
    assert not any("has stopped" in message.text for message in telegram.messages)
    hook = fire(world, "claude", turn("Stop", background_tasks=tasks, **ASKS))
    await telegram.tap(await telegram.card(), "Go on")
    assert await hook


async def test_an_error_that_stops_the_agent_is_told_at_once_when_away(telegram, start):
    world = await start(telegram=telegram)
    await telegram.command(ADMIN, "/away")
    await fire(world, "claude", turn("StopFailure", error="rate_limit", error_details="429"), "--delay", 60)
    assert "rate_limit 429" in (await telegram.message("stopped in shop on an error")).text


@pytest.mark.parametrize("show_task", [True, False])
async def test_cards_and_status_name_the_project_branch_and_task(telegram, start, tmp_path, show_task):
    world = await start(f"notification.show_task = {str(show_task).lower()}", telegram=telegram)
    for name, head in ("shop", f"ref: refs/heads/fix/{SECRET}\n"), ("api", "0123456789abcdef\n"):
        (tmp_path / name / ".git").mkdir(parents=True)
        (tmp_path / name / ".git/HEAD").write_text(head)
        typed = turn("UserPromptSubmit", prompt=f"Mend {name}\nwith {SECRET}", session_id=name)
        await fire(world, "claude", typed | {"cwd": str(tmp_path / name)})
    hook = fire(
        world, "claude", event("claude", "forward", session_id="shop", cwd=str(tmp_path / "shop/src"))
    )
    card = await telegram.card()
    assert card.text.startswith("🟡 shop · make deploy\n") and "branch fix/ghp_⟦secret⟧" in card.text
    assert ("Task: Mend shop with ghp_[secret]" in card.text) == show_task
    [request] = await world.pending()
    lines = (await telegram.command(ADMIN, "/status")).text.split("\n")[-4:]
    assert [line.split(" · ")[0] for line in lines[::2]] == ["• shop", "• api"]
    assert f"waits for #{request.code}" in lines[1] and "working" in lines[3]
    assert ("Mend" in str(await world.ctx.db.read("SELECT state FROM facts"))) == show_task
    await fire(world, "claude", turn("SessionEnd", session_id="shop"))
    await hook
    await until(lambda: not card.buttons)
    assert "shop" not in (await telegram.command(ADMIN, "/status")).text


@pytest.mark.parametrize(
    ("host", "options", "fields"), [("codex", (), {}), ("claude", ("--delay", 15), {"agent_id": "a1"})]
)
async def test_an_answer_that_only_the_chat_could_give_is_no_sign_of_leaving(
    telegram, start, host, options, fields
):
    world = await start(telegram=telegram)
    hook = fire(world, host, event(host, "forward", **fields), *options)
    await telegram.tap(await telegram.card(), "Approve")
    assert await hook == allowed(host, "forward")
    assert await fire(world, host, event(host, "Stop", **ASKS)) is None


@pytest.mark.parametrize("host", ["claude", "codex", "gemini"])
async def test_a_script_is_not_held_and_brings_nobody_back(telegram, start, tmp_path, host):
    if host == "gemini" and sys.platform == "win32":
        pytest.skip("A shell hides its command line.")
    world = await start(telegram=telegram)
    await world.operator.call("away", Nothing)
    (transcript := tmp_path / "rollout").write_text(json.dumps({"payload": {"source": "exec"}}) + "\n")
    (program := tmp_path / host).write_text(f"'{HOOK}' {host} --state '{world.state}'\nexit")
    for name in ("BeforeAgent", "AfterAgent") if host == "gemini" else ("UserPromptSubmit", "Stop"):
        sent = turn(name, prompt="Lint", transcript_path=str(transcript), **ASKS)
        if host == "gemini":
            assert not (await run("sh", program, "-p", "Lint", stdin=json.dumps(sent).encode())).out
        else:
            assert await fire(world, host, sent, env={"CLAUDE_CODE_ENTRYPOINT": "sdk-cli"}) is None
    await telegram.message("has finished")
    assert await is_away(world)


async def test_a_reply_that_no_hook_fetches_is_reported(telegram, start):
    world = await start(telegram=telegram)
    await world.operator.call("away", Nothing)
    for is_killed in (False, True):
        hook = fire(world, "claude", event("claude", "Stop", **ASKS), "--forward")
        [request] = await world.pending()
        card = await telegram.card(request.code)
        if is_killed:
            hook.cancel()
            await until(hook.done)
        await telegram.tap(card, "Go on")
        assert is_killed or await hook
        await world.advance(11)
    await telegram.message(f"reply to #{request.code} has not reached")
    await world.advance(11)
    await world.all_sent()
    assert sum("has not reached" in message.text for message in telegram.messages) == 1


async def test_leaving_sends_a_waiting_notice_and_typing_shows_as_back(telegram, start):
    world = await start(telegram=telegram)
    await fire(world, "gemini", turn("Notification", notification_type="ToolPermission"), "--delay", 600)
    await world.operator.call("away", Nothing)
    await world.advance(0)
    await telegram.message("only its terminal can give")
    assert "asked at its terminal" in (await telegram.command(ADMIN, "/status")).text
    await fire(world, "gemini", turn("BeforeAgent", prompt="Next"))
    assert not await is_away(world)


async def test_a_removed_agent_has_no_sessions_and_no_desk(start):
    world = await start()
    await world.operator.call("away", Nothing)
    await fire(world, "claude", turn("UserPromptSubmit", prompt="Next"))
    assert len((await world.operator.call("sessions", Sessions)).sessions) == 1

    await world.operator.call("remove_agent", dict, name="default")

    assert await world.operator.call("sessions", Sessions) == Sessions(away=True, sessions=[])


async def test_an_agent_with_many_sessions_pushes_out_only_its_own(start):
    ctx = (await start()).ctx
    quiet, busy = Actor("agent", "quiet"), Actor("agent", "busy")

    def open_many(tx):
        for actor, session in [(quiet, "0"), *((busy, str(number)) for number in range(101))]:
            registry.record(tx, ctx, actor, session, registry.Entry(actor.name), 0)

    await ctx.db.write(open_many)
    assert await registry.read(ctx, quiet, "0") and await registry.read(ctx, busy, "100")
    assert not await registry.read(ctx, busy, "0")
