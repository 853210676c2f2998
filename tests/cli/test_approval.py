import asyncio
import json
import signal
from datetime import datetime, timedelta

import pytest

from nodgate.cli import display
from nodgate.core.history.audit import Event
from support.processes import NODGATE, process
from support.world import TEAM, until

POLICY = """
tools.read.policy = "auto_approve"
tools.wipe.policy = "always_deny"
tools.drop = {policy = "require_approval", risk_level = "critical"}
"""
SECRET = "ghp_" + "a1B2" * 9
HOSTILE = "\x1b]0;title\x07\x1b[2J\x9b31m\r[red]x[/red]\u202e\nk7m2qx fake"
LONG = {"command": "echo " + "a" * 200 + "; rm -rf data"}


@pytest.fixture
async def world(start):
    return await start(POLICY, approvers=TEAM)


async def stage(world, request):
    return (await world.operator.get(request)).stage


async def test_list_approve_and_reject(world, cli):
    assert (await cli(world, "approval", "list")).out == "Nothing is waiting.\n"
    first, second = [await world.gate.submit("shell", {"command": c}) for c in ("make deploy", "make clean")]
    _, *rows = (await cli(world, "approval", "list")).out.splitlines()
    assert [row.split()[:2] for row in rows] == [[first.code, "medium"], [second.code, "medium"]]
    assert rows[0].endswith("default  shell $ make deploy")

    approved = await cli(world, "approval", "approve", f"#{first.code.upper()}", "--note", "ok")
    assert (approved.status, approved.out) == (0, f"{first.code}: approved.\n")
    assert (await cli(world, "approval", "reject", second.id, "--reason", "Not now")).status == 0
    decisions = [await world.gate.wait(request) for request in (first, second)]
    assert [(d.status, d.note) for d in decisions] == [("approved", "ok"), ("denied", "Not now")]


async def test_a_batch_goes_on_past_a_refusal(world, cli):
    a, b, c, other = [await world.gate.submit("t", {"n": n}) for n in range(4)]
    await world.operator.reject(b)
    done = await cli(world, "approval", "approve", f"{a.code},", b.code, "zzzzz2", c.code, a.code)
    assert done.status == 1 and "already denied" in done.err and "zzzzz2: No request" in done.err
    assert [await stage(world, r) for r in (a, b, c, other)] == ["approved", "denied", "approved", "pending"]
    assert (await cli(world, "approval", "approve", "")).status == 1


@pytest.mark.parametrize(("tool", "arguments"), [("shell", LONG), ("drop", {"command": "rm -rf data"})])
async def test_what_a_line_cannot_settle_is_shown_whole_and_needs_a_yes(world, cli, tool, arguments):
    request = await world.gate.submit(tool, arguments)
    assert f"{request.code}  +" in (await cli(world, "approval", "list")).out
    refused = await cli(world, "approval", "approve", request.code)
    assert refused.status == 1 and arguments["command"] in refused.err and "--yes" in refused.err
    assert await stage(world, request) == "pending"
    assert (await cli(world, "approval", "approve", request.code, "--yes")).status == 0
    assert await stage(world, request) == "approved"


async def test_at_a_terminal_only_a_yes_after_the_card_counts(world, terminal):
    first, second = [await world.gate.submit("shell", LONG) for _ in range(2)]
    terminal.type("y\ny\n")
    command = (NODGATE, "-c", world.config, "approval", "approve", first.code, second.code)
    async with process(*command, **terminal.streams) as child:
        for request, typed in ((first, "\n"), (second, "y\n")):
            await until(lambda code=request.code: f"Approve {code}?" in terminal.text)
            terminal.type(typed)
        assert await child.wait() == 1
    assert terminal.text.count(LONG["command"]) == 2
    assert [await stage(world, r) for r in (first, second)] == ["pending", "approved"]


async def test_agent_text_is_never_control_codes_and_secrets_are_masked(world, cli):
    text = f"{HOSTILE} {SECRET}"
    said = dict.fromkeys(("reason", "session_id", "cwd", "context_summary", "on_behalf_of"), text)
    request = await world.gate.submit(text, {"command": text, text: [text]}, context={text: text}, **said)
    await world.gate.notify(text)
    outputs = [
        await cli(world, "approval", "approve", request.code),
        await cli(world, "approval", "show", text),
    ]
    views = [("approval", "list"), ("approval", "show", request.code), ("approval", "history")]
    outputs += [await cli(world, *view, *flag) for view in views for flag in ((), ("--json",))]
    outputs += [await cli(world, "grant", "add", request.code, "--for", "1h", "--yes", "--json")]
    await (await world.gate.wait(request)).report("failed", text)
    outputs += [await cli(world, *view) for view in [*views[1:], ("grant", "list"), ("audit", "export")]]
    outputs += [await cli(world, "audit", "export", "--format", "csv")]
    for done in outputs:
        printed = (done.out + done.err).replace("\r\n", "\n").removeprefix("\ufeff")
        assert printed.replace("\n", "").isprintable() and SECRET not in printed and "\nk7m2qx" not in printed
    assert "[red]x[/red]" in outputs[2].out
    assert json.loads(outputs[3].out)[0]["arguments"]["command"] == f"{HOSTILE} ghp_⟦secret⟧"


async def test_show_tells_the_whole_story_in_the_configs_language(start, cli):
    world = await start('notification.language = "zh"')
    request = await world.gate.submit("shell", LONG, context_summary="Cleaning up")
    await world.operator.approve(request)
    await (await world.gate.wait(request)).report("failed", "disk full")
    shown = (await cli(world, "approval", "show", request.code)).out
    assert all(part in shown for part in (LONG["command"], "Cleaning up", "disk full", "失败"))
    told = json.loads((await cli(world, "approval", "show", request.code, "--json")).out)
    assert [event["type"] for event in told["events"]] == ["requested", "approved", "consumed", "failed"]
    assert told["stage"] == "failed" and "consume_key" not in told

    world.config.write_text(world.config.read_text().replace('"zh"', '"klingon"'))
    assert "FAILED" in (await cli(world, "approval", "show", request.code)).out


async def test_history_filters(world, cli):
    await world.advance(-7200)
    old = await world.gate.submit("read", session_id="s1")
    await world.advance(7200)
    denied = await world.gate.submit("wipe", session_id="s1")
    others = await (await world.agent("other")).submit("read")
    an_hour_ago = (datetime.now() - timedelta(hours=1)).isoformat(" ", "minutes")
    for options, expected in [
        ((), [others, denied, old]),
        (("--limit", 1), [others]),
        (("--session", "s1"), [denied, old]),
        (("--agent", "other"), [others]),
        (("--tool", "read", "--session", "s1"), [old]),
        (("--status", "denied"), [denied]),
        (("--since", "1h"), [others, denied]),
        (("--since", an_hour_ago), [others, denied]),
    ]:
        found = json.loads((await cli(world, "approval", "history", "--json", *options)).out)
        assert [request["id"] for request in found] == [request.id for request in expected], options
    assert f"{denied.id}  denied" in (await cli(world, "approval", "history")).out
    for unclear in ("01/02/2027", "2027", "30"):
        assert "take a span" in (await cli(world, "approval", "history", "--since", unclear)).err


async def test_edit_shows_the_diff_and_keeps_a_masked_secret(world, cli):
    arguments = {"command": f"deploy --all {SECRET}", "dry": False}
    request = await world.gate.submit("shell", arguments, accept_edits=True)
    edit = ("approval", "edit", request.code, "deploy --one ghp_⟦secret 1⟧")
    unconfirmed = await cli(world, *edit)
    assert unconfirmed.status == 1 and await stage(world, request) == "pending"
    assert "-│ deploy --all" in unconfirmed.err and "+│ deploy --one" in unconfirmed.err
    assert "which is approved" in (await cli(world, *edit, "--yes")).out
    decision = await world.gate.wait(request)
    assert decision and decision.arguments == {"command": f"deploy --one {SECRET}", "dry": False}


async def test_edit_for_a_caller_that_takes_none_is_advice(world, cli):
    request = await world.gate.submit("refund", {"amount": 500, "notify": True})
    assert "changes nothing" in (await cli(world, "approval", "edit", request.code, "50")).err
    done = await cli(world, "approval", "edit", request.code, '{"amount": 50, "notify": null}', "-y")
    assert "cannot take changes" in done.err and "denied" in done.out
    assert (await world.gate.wait(request)).note.endswith('{"amount":50}')


@pytest.mark.parametrize(("typed", "answer"), [(["1"], "staging"), (["3"], "3"), (["not", "yet"], "not yet")])
async def test_answer(world, cli, typed, answer):
    asking = asyncio.ensure_future(world.gate.question("Where?", ["staging", "3", "production"]))
    [question] = await world.pending()
    assert "Answer it instead" in (await cli(world, "approval", "approve", question.code)).err
    assert (await cli(world, "approval", "answer", question.code, *typed)).status == 0
    assert (await asking).text == answer


async def test_approvers_vote_and_delegate_with_their_tokens(start, cli, monkeypatch):
    world = await start(
        'chains.pay = {required_approvals = 2, approvers = ["admin", "lead"]}', approvers=TEAM
    )
    request = await world.gate.submit("pay")
    assert "nodgate approver token" in (await cli(world, "delegate", "third")).err

    async def as_person(name, *arguments):
        monkeypatch.setenv("NODGATE_TOKEN", await world.approver_token(name))
        return await cli(world, *arguments)

    approve = ("approval", "approve", request.code)
    assert "waits for others" in (await as_person("admin", *approve)).out
    for words in (("third",), ("off",)):
        assert (await as_person("lead", "delegate", *words)).status == 0
    assert (await as_person("third", *approve)).status == 1
    await as_person("lead", "delegate", "third", "2h")
    assert (await as_person("third", *approve)).out == f"{request.code}: approved.\n"


async def test_watch_follows_across_a_restart(world):
    early = await world.gate.submit("deploy", {"text": HOSTILE})
    async with process(NODGATE, "approval", "watch", "-c", world.config) as child:

        async def words():
            line = (await child.stdout.readline()).decode().rstrip("\n")
            assert line.isprintable()
            return line.split()[2:5]

        assert await words() == [early.code, "requested", "medium"]
        assert await world.gate.request("read")
        await world.operator.reject(early, HOSTILE)
        assert await words() == [early.code, "denied", "by"]
        await world.restart()
        denied = await world.gate.submit("wipe")
        assert await words() == [denied.id, "requested", "denied"]
        child.send_signal(signal.SIGINT)
        assert await child.wait() == 0


@pytest.mark.parametrize("data", ["cut \x1b[2J", '["cut"]', '{"cut \\u001b[2J": 1}'])
def test_an_event_that_was_edited_in_the_database_is_shown_as_text(data):
    shown = display.facts(Event(1, 0, "approved", "ann", None, data, "hash"))
    assert "cut" in shown and shown.isprintable()
